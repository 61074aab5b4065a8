/* What AVX2 and AVX-512 share. The including kernel defines `integers` and WIDE(intrinsic). */
#ifndef QIPF_X86_H
#define QIPF_X86_H

#include "vector.h"

/* The sum of a vector's 128-bit lanes. */
INLINE __m128i fold_lanes(integers v);
/* out += unit · values, where each 128-bit lane of `low` comes before that lane of `high`. */
INLINE void add_interleaved(integers low, integers high, double unit, double *out);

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

INLINE void add_scaled(doubles values, double unit, double *out) {
    doubles total = load_doubles(out) + values * unit;
    memcpy(out, &total, sizeof total);
}

/* The total of each of four vectors. */
INLINE __m128i fold_four(const integers *v) {
    integers first =
        WIDE(add_epi32)(WIDE(unpacklo_epi32)(v[0], v[1]), WIDE(unpackhi_epi32)(v[0], v[1]));
    integers second =
        WIDE(add_epi32)(WIDE(unpacklo_epi32)(v[2], v[3]), WIDE(unpackhi_epi32)(v[2], v[3]));
    return fold_lanes(
        WIDE(add_epi32)(WIDE(unpacklo_epi64)(first, second), WIDE(unpackhi_epi64)(first, second)));
}

INLINE void dots_at_stride(const int16_t *cells, size_t stride, size_t count, const int16_t *query,
                           int32_t *out) {
    for (size_t i = 0; i < count; i += 4, cells += 4 * stride) {
        integers totals[4];
        UNROLL for (size_t c = 0; c < 4; c++) {
            totals[c] = WIDE(madd_epi16)(load_shorts(cells + c * stride), load_shorts(query));
        }
        _Pragma("GCC unroll 8") for (size_t j = SHORTS; j < stride; j += SHORTS) {
            integers x = load_shorts(query + j);
            UNROLL for (size_t c = 0; c < 4; c++) {
                totals[c] = WIDE(add_epi32)(
                    totals[c], WIDE(madd_epi16)(load_shorts(cells + c * stride + j), x));
            }
        }
        __m128i folded = fold_four(totals);
        memcpy(out + i, &folded, sizeof folded);
    }
}

/* At the commonest strides the whole query stays in registers. */
INLINE void dots(const int16_t *cells, size_t stride, size_t count, const int16_t *query,
                 int32_t *out) {
    switch (stride) {
    case 32: dots_at_stride(cells, 32, count, query, out); break;
    case 64: dots_at_stride(cells, 64, count, query, out); break;
    case 96: dots_at_stride(cells, 96, count, query, out); break;
    case 128: dots_at_stride(cells, 128, count, query, out); break;
    default: dots_at_stride(cells, stride, count, query, out);
    }
}

/* Interleaving two centres lets one multiply-add weigh both. */
INLINE void add_weighted_columns(const int16_t *cells, size_t stride, size_t count,
                                 const int16_t *weights, size_t vectors, double unit,
                                 double *centroid) {
    ints low[4] = {{0}};
    ints high[4] = {{0}};
    for (size_t i = 0; i < count; i += 2, cells += 2 * stride) {
        int32_t pair = 0;
        memcpy(&pair, weights + i, sizeof pair);
        integers both = WIDE(set1_epi32)(pair);
        UNROLL for (size_t v = 0; v < vectors; v++) {
            integers first = load_shorts(cells + v * SHORTS);
            integers second = load_shorts(cells + stride + v * SHORTS);
            low[v] += (ints)WIDE(madd_epi16)(WIDE(unpacklo_epi16)(first, second), both);
            high[v] += (ints)WIDE(madd_epi16)(WIDE(unpackhi_epi16)(first, second), both);
        }
    }
    UNROLL for (size_t v = 0; v < vectors; v++) {
        add_interleaved((integers)low[v], (integers)high[v], unit, centroid + v * SHORTS);
    }
}

INLINE void add_weighted(const int16_t *cells, size_t stride, size_t count, const int16_t *weights,
                         double unit, double *centroid) {
    size_t j = 0;
    for (; j + 4 * SHORTS <= stride; j += 4 * SHORTS) {
        add_weighted_columns(cells + j, stride, count, weights, 4, unit, centroid + j);
    }
    for (; j + 2 * SHORTS <= stride; j += 2 * SHORTS) {
        add_weighted_columns(cells + j, stride, count, weights, 2, unit, centroid + j);
    }
    if (j < stride) {
        add_weighted_columns(cells + j, stride, count, weights, 1, unit, centroid + j);
    }
}

#endif
