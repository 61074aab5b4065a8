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

const qipf_kernel qipf_kernel_avx2 = VECTOR_KERNEL("avx2");
