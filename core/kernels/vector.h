/* Vector types and arithmetic at the width VECTOR_BYTES, which the including kernel sets. */
#ifndef QIPF_VECTOR_H
#define QIPF_VECTOR_H

#include "kernel.h"

#include <math.h>
#include <string.h>

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t ints __attribute__((vector_size(VECTOR_BYTES)));
typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES)));

enum { FLOATS = VECTOR_BYTES / 4, DOUBLES = VECTOR_BYTES / 8, SHORTS = VECTOR_BYTES / 2 };
enum { BLOCK_VECTORS = QIPF_BLOCK / FLOATS, PAIR_CELLS = 2 * QIPF_BLOCK };

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

/* Each instruction set supplies these. */
INLINE floats max_floats(floats a, floats b);
INLINE doubles max_doubles(doubles a, doubles b);
INLINE doubles min_doubles(doubles a, doubles b);
INLINE float largest_float(floats v);
INLINE float total_floats(floats v);
INLINE double total_doubles(doubles v);
/* The query's dot product with each centre of a block. Sums wrap around. */
INLINE void dots(const int16_t *cells, size_t pairs, const int16_t *query, ints *out);
/* Turns a block's weights, which sum to less than 2¹⁶, into the form that `weigh` wants. */
INLINE void arrange_weights(ints *weights);
/* Partial sums of weight · cell over two pairs of a block. Lane i is of coordinate i mod 4. */
INLINE ints weigh(const int16_t *cells, const ints *weights);
/* The totals of every fourth lane. */
INLINE void four_totals(floats v, float *out);

INLINE floats load_floats(const float *from) {
    floats v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE doubles load_doubles(const double *from) {
    doubles v;
    memcpy(&v, from, sizeof v);
    return v;
}

/* `x` in every lane. Unlike x + 0, x − 0 is always x (even for −0), so no arithmetic is done. */
INLINE floats all_floats(float x) {
    return x - (floats){0};
}

INLINE doubles all_doubles(double x) {
    return x - (doubles){0};
}

INLINE ints lane_numbers(void) {
    static const int32_t counting[QIPF_WIDEST] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                  8, 9, 10, 11, 12, 13, 14, 15};
    ints numbers;
    memcpy(&numbers, counting, sizeof numbers);
    return numbers;
}

/* The last values of an array, with `filler` in the lanes past its end. */
INLINE doubles load_tail(const double *from, size_t count, double filler) {
    double lanes[DOUBLES];
    for (size_t lane = 0; lane < DOUBLES; lane++) {
        lanes[lane] = lane < count ? from[lane] : filler;
    }
    return load_doubles(lanes);
}

INLINE double largest_double(doubles v) {
    double top = v[0];
    for (size_t lane = 1; lane < DOUBLES; lane++) {
        top = v[lane] > top ? v[lane] : top;
    }
    return top;
}

/* 2^x for x < 127, within 2e-7. It never returns less than 2^−60, so that the square of a result is
 * not a subnormal number, which would be slow. */
INLINE floats exp2_floats(floats x) {
    const float shifter = 0x1.8p23F; /* adding it leaves the nearest integer in the low bits */
    x = max_floats(x, all_floats(-60));
    floats shifted = x + shifter;
    floats r = x - (shifted - shifter);
    /* Interpolates 2^r at the Chebyshev nodes of [−1/2, 1/2]. */
    floats power = r * 0.00133908634F + 0.00967603192F;
    power = power * r + 0.0555035711F;
    power = power * r + 0.240221075F;
    power = power * r + 0.693147188F;
    power = power * r + 1.00000008F;
    typedef uint32_t bits __attribute__((vector_size(VECTOR_BYTES)));
    return (floats)((bits)power + ((bits)shifted << 23));
}

/* e^x for x ≤ 0, within 2e-12. It never returns less than e^−600. That is harmless, since the
 * largest term of each sum is e^0. */
INLINE doubles exp_doubles(doubles x) {
    const double shifter = 0x1.8p52;
    x = max_doubles(x, all_doubles(-600));
    doubles shifted = x * M_LOG2E + shifter;
    doubles r = x - (shifted - shifter) * M_LN2;
    /* Interpolates e^r at the Chebyshev nodes of [−ln 2 / 2, ln 2 / 2]. Even and odd powers are
     * summed apart, so that the CPU can work on both at once. */
    doubles r2 = r * r;
    doubles even = r2 * 2.4876164022625967e-05 + 0.0013888821677630362;
    doubles odd = r2 * 0.00019915866926782682 + 0.008333266097949614;
    even = even * r2 + 0.041666666890957;
    odd = odd * r2 + 0.16666666891045775;
    even = even * r2 + 0.49999999999797934;
    odd = odd * r2 + 0.9999999999797852;
    even = even * r2 + 1;
    return (doubles)((words)(odd * r + even) + ((words)shifted << 52));
}

#endif
