/* Needs AVX-512 F, BW and DQ. */
#include <immintrin.h>

#define VECTOR_BYTES 64
#define WIDE(intrinsic) _mm512_##intrinsic
typedef __m512i integers;

#include "vector_double.h"
#include "vector_grid.h"
#include "x86.h"

INLINE __m256i low_half(integers v) {
    return _mm512_castsi512_si256(v);
}

INLINE __m256i high_half(integers v) {
    return _mm512_extracti64x4_epi64(v, 1);
}

INLINE float largest_float(floats v) {
    return largest_of_eight(
        _mm256_max_ps((__m256)low_half((integers)v), (__m256)high_half((integers)v)));
}

INLINE float total_floats(floats v) {
    return total_of_eight((__m256)low_half((integers)v) + (__m256)high_half((integers)v));
}

INLINE double total_doubles(doubles v) {
    return total_of_four((__m256d)low_half((integers)v) + (__m256d)high_half((integers)v));
}

INLINE void four_totals(floats v, float *out) {
    four_of_eight((__m256)low_half((integers)v) + (__m256)high_half((integers)v), out);
}

INLINE ints widen_bytes(const int8_t *from) {
    return (ints)_mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)from));
}

INLINE ints byte_products(const int8_t *bytes, const int16_t *shorts) {
    integers wide = _mm512_cvtepi8_epi16(_mm256_loadu_si256((const void *)bytes));
    return (ints)_mm512_madd_epi16(wide, load_shorts(shorts));
}

INLINE int_quad total_each(const ints *four) {
    integers quarters = total_quarters(four);
    return four_of_eight_ints(_mm256_add_epi32(low_half(quarters), high_half(quarters)));
}

INLINE unsigned lanes_above(floats a, floats b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ);
}

const qipf_kernel qipf_kernel_avx512 = VECTOR_KERNEL("avx512");
