/* What AVX2 and AVX-512 share. The including kernel defines `integers` and WIDE(intrinsic). */
#ifndef QIPF_X86_H
#define QIPF_X86_H

#include "vector_tree.h"

INLINE integers load_shorts(const int16_t *from) {
    integers v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE floats max_floats(floats a, floats b) {
    return WIDE(max_ps)(a, b);
}

INLINE doubles max_doubles(doubles a, doubles b) {
    return WIDE(max_pd)(a, b);
}

INLINE doubles min_doubles(doubles a, doubles b) {
    return WIDE(min_pd)(a, b);
}

INLINE float largest_of_eight(__m256 v) {
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

INLINE float total_of_eight(__m256 v) {
    __m128 four = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
    __m128 two = four + _mm_movehl_ps(four, four);
    return two[0] + two[1];
}

INLINE double total_of_four(__m256d v) {
    __m128d two = _mm256_castpd256_pd128(v) + _mm256_extractf128_pd(v, 1);
    return two[0] + two[1];
}

INLINE void four_of_eight(__m256 v, float *out) {
    _mm_storeu_ps(out, _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1));
}

/* Lane i of each 128 bits gets the total of those bits of vector i. */
INLINE integers total_quarters(const ints *four) {
    integers halves[2];
    UNROLL for (size_t i = 0; i < 2; i++) {
        integers a = (integers)four[2 * i];
        integers b = (integers)four[2 * i + 1];
        halves[i] = WIDE(add_epi32)(WIDE(unpacklo_epi32)(a, b), WIDE(unpackhi_epi32)(a, b));
    }
    return WIDE(add_epi32)(WIDE(unpacklo_epi64)(halves[0], halves[1]),
                           WIDE(unpackhi_epi64)(halves[0], halves[1]));
}

INLINE int_quad four_of_eight_ints(__m256i v) {
    return (int_quad)_mm_add_epi32(_mm256_castsi256_si128(v), _mm256_extracti128_si256(v, 1));
}

INLINE ints add_products(ints totals, integers a, integers b) {
    return (ints)WIDE(add_epi32)((integers)totals, WIDE(madd_epi16)(a, b));
}

INLINE void dots(const int16_t *cells, size_t pairs, const int16_t *query, ints *out) {
    ints totals[BLOCK_VECTORS] = {{0}};
    _Pragma("GCC unroll 2") for (size_t j = 0; j < pairs; j++, cells += PAIR_CELLS) {
        int32_t pair = 0;
        memcpy(&pair, query + 2 * j, sizeof pair);
        integers both = WIDE(set1_epi32)(pair);
        UNROLL for (size_t v = 0; v < BLOCK_VECTORS; v++) {
            totals[v] = add_products(totals[v], both, load_shorts(cells + v * SHORTS));
        }
    }
    UNROLL for (size_t v = 0; v < BLOCK_VECTORS; v++) {
        out[v] = totals[v];
    }
}

/* Interleaving two vectors of centres lets one multiply-add weigh both. */
INLINE void arrange_weights(ints *weights) {
    UNROLL for (size_t v = 0; v < BLOCK_VECTORS; v += 2) {
        integers both = (integers)(weights[v] | weights[v + 1] << 16);
        weights[v] = (ints)WIDE(unpacklo_epi32)(both, both);
        weights[v + 1] = (ints)WIDE(unpackhi_epi32)(both, both);
    }
}

INLINE integers weigh_pair(const int16_t *cells, const ints *weights) {
    ints totals = {0};
    UNROLL for (size_t v = 0; v < BLOCK_VECTORS; v += 2) {
        integers first = load_shorts(cells + v * SHORTS);
        integers second = load_shorts(cells + (v + 1) * SHORTS);
#ifdef __AVX2__
        /* Keeps both in registers; GCC would load each twice. An emulated build cannot do this. */
        __asm__("" : "+x"(first), "+x"(second));
#endif
        integers low = WIDE(unpacklo_epi16)(first, second);
        totals = v == 0 ? (ints)WIDE(madd_epi16)(low, (integers)weights[v])
                        : add_products(totals, low, (integers)weights[v]);
        totals =
            add_products(totals, WIDE(unpackhi_epi16)(first, second), (integers)weights[v + 1]);
    }
    return (integers)totals;
}

INLINE ints weigh(const int16_t *cells, const ints *weights) {
    integers first = weigh_pair(cells, weights);
    integers second = weigh_pair(cells + PAIR_CELLS, weights);
    return (ints)WIDE(add_epi32)(WIDE(unpacklo_epi64)(first, second),
                                 WIDE(unpackhi_epi64)(first, second));
}

#endif
