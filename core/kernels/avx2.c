#include <immintrin.h>

#define VECTOR_BYTES 32
#define WIDE(intrinsic) _mm256_##intrinsic
typedef __m256i integers;

#include "vector_double.h"
#include "vector_grid.h"
#include "x86.h"

INLINE float largest_float(floats v) {
    return largest_of_eight(v);
}

INLINE float total_floats(floats v) {
    return total_of_eight(v);
}

INLINE double total_doubles(doubles v) {
    return total_of_four(v);
}

INLINE void four_totals(floats v, float *out) {
    four_of_eight(v, out);
}

INLINE ints widen_bytes(const int8_t *from) {
    return (ints)_mm256_cvtepi8_epi32(_mm_loadu_si64(from));
}

INLINE ints byte_products(const int8_t *bytes, const int16_t *shorts) {
    integers wide = _mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)bytes));
    return (ints)_mm256_madd_epi16(wide, load_shorts(shorts));
}

INLINE int_quad total_each(const ints *four) {
    return four_of_eight_ints(total_quarters(four));
}

INLINE unsigned lanes_above(floats a, floats b) {
    return (unsigned)_mm256_movemask_ps((__m256)(a > b));
}

const qipf_kernel qipf_kernel_avx2 = VECTOR_KERNEL("avx2");
