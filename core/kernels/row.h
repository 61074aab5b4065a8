/* The loops over one row, in plain C. Every kernel includes them, so that the compiler vectorises
 * them for that kernel's instruction set. Sums are kept in lanes, since it may not reorder them. */
#ifndef QIPF_ROW_H
#define QIPF_ROW_H

#include "kernel.h"

enum { SUM_LANES = 16 };

/* Returns the sum of `term`, an expression in j, for j below `count`. */
#define RETURN_SUM(count, term)                                                                    \
    double lanes[SUM_LANES] = {0};                                                                 \
    size_t whole = (count) - (count) % SUM_LANES;                                                  \
    for (size_t first = 0; first < whole; first += SUM_LANES) {                                    \
        _Pragma("GCC unroll 16") for (size_t lane = 0; lane < SUM_LANES; lane++) {                 \
            size_t j = first + lane;                                                               \
            lanes[lane] += (term);                                                                 \
        }                                                                                          \
    }                                                                                              \
    double total = total_of_lanes(lanes);                                                          \
    for (size_t j = whole; j < (count); j++) {                                                     \
        total += (term);                                                                           \
    }                                                                                              \
    return total

static inline double total_of_lanes(const double *lanes) {
    double quarters[4];
    for (size_t i = 0; i < 4; i++) {
        quarters[i] = (lanes[i] + lanes[i + 8]) + (lanes[i + 4] + lanes[i + 12]);
    }
    return (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
}

static double square_length(const double *values, size_t count) {
    RETURN_SUM(count, values[j] * values[j]);
}

static double float_squares(const float *values, size_t count) {
    RETURN_SUM(count, (double)values[j] * values[j]);
}

static double weighted_squares(const float *values, const double *weights, size_t count) {
    RETURN_SUM(count, weights[j] * values[j] * values[j]);
}

static void to_floats(const double *restrict row, double before, const double *restrict origin,
                      double after, size_t count, float *restrict out) {
    for (size_t j = 0; j < count; j++) {
        double value = (row[j] * before - origin[j]) * after;
        value = value > -QIPF_LARGEST_OFFSET ? value : -QIPF_LARGEST_OFFSET;
        out[j] = (float)(value < QIPF_LARGEST_OFFSET ? value : QIPF_LARGEST_OFFSET);
    }
}

static void to_doubles(const float *restrict values, double factor, const double *restrict scales,
                       size_t count, double *restrict out) {
    for (size_t j = 0; j < count; j++) {
        out[j] = values[j] * factor * (scales ? scales[j] : 1);
    }
}

#define ROW_LOOPS                                                                                  \
    .square_length = square_length, .float_squares = float_squares,                                \
    .weighted_squares = weighted_squares, .to_floats = to_floats, .to_doubles = to_doubles

#endif
