/* The loops of a search through grouped centres (field/tree.h), written once for every vector
 * width. */
#ifndef QIPF_VECTOR_TREE_H
#define QIPF_VECTOR_TREE_H

#include "vector.h"

typedef float quad __attribute__((vector_size(16)));
typedef int32_t int_quad __attribute__((vector_size(16)));
typedef int16_t narrowed __attribute__((vector_size(VECTOR_BYTES / 2)));

/* Each instruction set supplies these. */
INLINE ints widen_bytes(const int8_t *from);
/* Partial sums of the products of SHORTS bytes and as many shorts. */
INLINE ints byte_products(const int8_t *bytes, const int16_t *shorts);
/* The total of each of four vectors. */
INLINE int_quad total_each(const ints *four);
/* A bit for each lane in which a > b. */
INLINE unsigned lanes_above(floats a, floats b);

INLINE floats load_bytes(const int8_t *from) {
    return __builtin_convertvector(widen_bytes(from), floats);
}

enum { USUAL_WIDTH = 64 }; /* a known width unrolls the loops and keeps the query in registers */

INLINE void view_at_width(const qipf_moves *moves, size_t width, size_t row, const float *from,
                          qipf_view *view) {
    const int8_t *cells = moves->cells + row * width;
    size_t columns = qipf_view_columns(width);
    float *offset = view->offset;
    float step = moves->steps[row];
    floats squares = {0};
    _Pragma("GCC unroll 8") for (size_t j = 0; j < columns; j += FLOATS) {
        floats moved = load_floats(from + j) - load_bytes(cells + j) * step;
        if (j + FLOATS > width) { /* those bytes were the next row's */
            moved = (floats)((ints)moved & (lane_numbers() + (int32_t)j < (int32_t)width));
        }
        memcpy(offset + j, &moved, sizeof moved);
        squares += moved * moved;
    }
    float square = total_floats(squares);
    view->half_square = square / 2;
    view->scale = sqrtf(square) * (1.0F / 32000) + 1e-20F;
    float per_scale = 1 / view->scale;
    int16_t *rounded = view->cells;
    _Pragma("GCC unroll 8") for (size_t j = 0; j < columns; j += FLOATS) {
        ints whole = __builtin_convertvector(load_floats(offset + j) * per_scale, ints);
        narrowed shorts = __builtin_convertvector(whole, narrowed);
        memcpy(rounded + j, &shorts, sizeof shorts);
    }
}

static void move_view(const qipf_moves *moves, size_t row, const float *from, qipf_view *view) {
    if (moves->width == USUAL_WIDTH) {
        view_at_width(moves, USUAL_WIDTH, row, from, view);
    } else {
        view_at_width(moves, moves->width, row, from, view);
    }
}

INLINE void exponents_at_width(const qipf_moves *moves, size_t width, size_t first, size_t count,
                               const qipf_view *view, float boost, float *out) {
    const int8_t *cells = moves->cells + first * width;
    const float *all_steps = moves->steps + first;
    const float *all_biases = moves->biases + first;
    const int16_t *query = view->cells;
    float scale = view->scale;
    float common = boost - view->half_square;
    for (size_t i = 0; i < count; i += QIPF_QUAD, cells += QIPF_QUAD * width) {
        ints products[QIPF_QUAD] = {{0}};
        for (size_t j = 0; j < width; j += SHORTS) {
            UNROLL for (size_t r = 0; r < QIPF_QUAD; r++) {
                products[r] += byte_products(cells + r * width + j, query + j);
            }
        }
        quad steps;
        quad biases;
        memcpy(&steps, all_steps + i, sizeof steps);
        memcpy(&biases, all_biases + i, sizeof biases);
        quad exponents = __builtin_convertvector(total_each(products), quad) * (steps * scale) +
                         (biases + common);
        memcpy(out + i, &exponents, sizeof exponents);
    }
    const quad none = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
    memcpy(out + count, &none, sizeof none);
}

static void move_exponents(const qipf_moves *moves, size_t first, size_t count,
                           const qipf_view *view, float boost, float *out) {
    if (moves->width == USUAL_WIDTH) {
        exponents_at_width(moves, USUAL_WIDTH, first, count, view, boost, out);
    } else {
        exponents_at_width(moves, moves->width, first, count, view, boost, out);
    }
}

static void add_moves(const qipf_moves *moves, const float *k, const uint32_t *quad_rows,
                      const uint32_t *places, size_t count, float *totals) {
    enum { VECTORS = QIPF_VIEW_COLUMNS / FLOATS };
    for (size_t j = 0; j < moves->width; j += QIPF_VIEW_COLUMNS) {
        floats sums[VECTORS];
        memcpy(sums, totals + j, sizeof sums);
        for (size_t i = 0; i < count; i++) {
            size_t row = quad_rows[places[i] / QIPF_QUAD] + places[i] % QIPF_QUAD;
            const int8_t *cells = moves->cells + row * moves->width + j;
            float weight = k[places[i]] * moves->steps[row];
            UNROLL for (size_t v = 0; v < VECTORS; v++) {
                sums[v] += load_bytes(cells + v * FLOATS) * weight;
            }
        }
        memcpy(totals + j, sums, sizeof sums);
    }
}

static float largest(const float *values, size_t count) {
    floats top = all_floats(-INFINITY);
    for (size_t i = 0; i < count; i += FLOATS) {
        top = max_floats(top, load_floats(values + i));
    }
    return largest_float(top);
}

static size_t count_above(const float *values, size_t count, float bar) {
    size_t found = 0;
    for (size_t i = 0; i < count; i += FLOATS) {
        found += (size_t)__builtin_popcount(lanes_above(load_floats(values + i), all_floats(bar)));
    }
    return found;
}

static size_t list_above(const float *values, size_t count, float bar, uint32_t *places) {
    enum { WORD = 64 };
    size_t found = 0;
    for (size_t first = 0; first < count; first += WORD) {
        uint64_t bits = 0;
        for (size_t i = 0; i < WORD && first + i < count; i += FLOATS) {
            bits |= (uint64_t)lanes_above(load_floats(values + first + i), all_floats(bar)) << i;
        }
        for (; bits; bits &= bits - 1) {
            places[found++] = (uint32_t)first + (uint32_t)__builtin_ctzll(bits);
        }
    }
    return found;
}

static qipf_powers powers(float *values, size_t count, float level) {
    floats totals = {0};
    floats moments = {0};
    for (size_t i = 0; i < count; i += FLOATS) {
        floats depths = max_floats(level - load_floats(values + i), (floats){0});
        floats exponents = max_floats(-depths, all_floats(-60));
        floats k = exp2_floats(exponents);
        memcpy(values + i, &k, sizeof k);
        totals += k;
        moments += k * exponents;
    }
    return (qipf_powers){total_floats(totals), total_floats(moments)};
}

#define TREE_LOOPS                                                                                 \
    .move_view = move_view, .move_exponents = move_exponents, .add_moves = add_moves,              \
    .largest = largest, .count_above = count_above, .list_above = list_above, .powers = powers

#endif
