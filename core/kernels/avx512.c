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

INLINE __m128i fold_lanes(integers v) {
    __m256i half = _mm256_add_epi32(low_half(v), high_half(v));
    return _mm_add_epi32(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));
}

INLINE void add_eight(__m256i values, double unit, double *out) {
    typedef int32_t eight_ints __attribute__((vector_size(32)));
    add_scaled(__builtin_convertvector((eight_ints)values, doubles), unit, out);
}

INLINE void add_interleaved(integers low, integers high, double unit, double *out) {
    integers first =
        _mm512_permutex2var_epi64(low, _mm512_set_epi64(11, 10, 3, 2, 9, 8, 1, 0), high);
    integers second =
        _mm512_permutex2var_epi64(low, _mm512_set_epi64(15, 14, 7, 6, 13, 12, 5, 4), high);
    add_eight(low_half(first), unit, out);
    add_eight(high_half(first), unit, out + 8);
    add_eight(low_half(second), unit, out + 16);
    add_eight(high_half(second), unit, out + 24);
}

INLINE void store_shorts(int16_t *out, ints first, ints second) {
    /* Packing works within 128-bit lanes, so the two vectors come out interleaved. */
    integers packed = _mm512_packs_epi32((integers)first, (integers)second);
    packed = _mm512_permutexvar_epi64(_mm512_set_epi64(7, 5, 3, 1, 6, 4, 2, 0), packed);
    memcpy(out, &packed, sizeof packed);
}

const qipf_kernel qipf_kernel_avx512 = VECTOR_KERNEL("avx512");
