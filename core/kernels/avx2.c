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

INLINE __m128i fold_lanes(integers v) {
    return _mm_add_epi32(_mm256_castsi256_si128(v), _mm256_extracti128_si256(v, 1));
}

INLINE void add_interleaved(integers low, integers high, double unit, double *out) {
    add_scaled(_mm256_cvtepi32_pd(_mm256_castsi256_si128(low)), unit, out);
    add_scaled(_mm256_cvtepi32_pd(_mm256_castsi256_si128(high)), unit, out + 4);
    add_scaled(_mm256_cvtepi32_pd(_mm256_extracti128_si256(low, 1)), unit, out + 8);
    add_scaled(_mm256_cvtepi32_pd(_mm256_extracti128_si256(high, 1)), unit, out + 12);
}

INLINE void store_shorts(int16_t *out, ints first, ints second) {
    /* Packing works within 128-bit lanes, so the middle quarters come out swapped. */
    integers packed = _mm256_packs_epi32((integers)first, (integers)second);
    packed = _mm256_permute4x64_epi64(packed, _MM_SHUFFLE(3, 1, 2, 0));
    memcpy(out, &packed, sizeof packed);
}

const qipf_kernel qipf_kernel_avx2 = VECTOR_KERNEL("avx2");
