/* The 16-bit pass over a block of centres, written once for every vector width. */
#ifndef QIPF_VECTOR_GRID_H
#define QIPF_VECTOR_GRID_H

#include "vector.h"

enum { BLOCK_VECTORS = QIPF_BLOCK / FLOATS };

/* Fills `q` and `exponents` (q + log mass) for a block, and returns the largest exponent. */
INLINE float block_exponents(const qipf_grid *grid, const qipf_grid_query *query, size_t first,
                             size_t count, floats *q, floats *exponents) {
    _Alignas(VECTOR_BYTES) int32_t products[QIPF_BLOCK];
    if (count < QIPF_BLOCK) {
        memset(products, 0, sizeof products);
    }
    dots(grid->cells + first * grid->stride, grid->stride, count, query->cells, products);
    UNROLL for (size_t v = 0; v < BLOCK_VECTORS; v++) {
        ints product;
        memcpy(&product, products + v * FLOATS, sizeof product);
        q[v] = __builtin_convertvector(product, floats) * query->scale +
               load_floats(grid->biases + first + v * FLOATS);
        exponents[v] = q[v] + load_floats(grid->log_masses + first + v * FLOATS);
    }
    for (size_t i = count; i < QIPF_BLOCK; i++) {
        exponents[i / FLOATS][i % FLOATS] = -INFINITY;
    }
    floats top = exponents[0];
    UNROLL for (size_t v = 1; v < BLOCK_VECTORS; v++) {
        top = max_floats(top, exponents[v]);
    }
    return largest_float(top);
}

static float screen(const qipf_grid *grid, const qipf_grid_query *query, size_t first, size_t count,
                    float *out) {
    floats q[BLOCK_VECTORS];
    floats exponents[BLOCK_VECTORS];
    float top = block_exponents(grid, query, first, count, q, exponents);
    memcpy(out, exponents, sizeof exponents);
    return top;
}

INLINE double power_of_two(int exponent) {
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power = 0;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* Rounds k to integers whose sum fits 16 bits, so that no 32-bit total can overflow. */
INLINE float round_weights(const floats *k, float mass, int16_t *weights) {
    const float shifter = 0x1.8p23F;
    float scale = mass > 2 ? 65000 / mass : 32500;
    floats total = {0};
    UNROLL for (size_t v = 0; v < BLOCK_VECTORS; v += 2) {
        floats first = (k[v] * scale + shifter) - shifter;
        floats second = (k[v + 1] * scale + shifter) - shifter;
        total += first + second;
        store_shorts(weights + v * FLOATS, __builtin_convertvector(first, ints),
                     __builtin_convertvector(second, ints));
    }
    return total_floats(total);
}

/* The caller keeps exponents within ±500, so doubles hold these sums with no running peak. */
static void sweep(const qipf_grid *grid, const qipf_centres *centres, const qipf_grid_query *query,
                  size_t first, size_t count, qipf_grid_sum *sum) {
    floats q[BLOCK_VECTORS];
    floats k[BLOCK_VECTORS];
    float peak = ceilf(block_exponents(grid, query, first, count, q, k));
    double factor = power_of_two((int)peak);
    if (factor < sum->mass * 0x1p-44) {
        return;
    }
    floats masses = {0};
    floats mass_squares = {0};
    floats moments = {0};
    UNROLL for (size_t v = 0; v < BLOCK_VECTORS; v++) {
        k[v] = exp2_floats(k[v] - peak);
        masses += k[v];
        mass_squares += k[v] * k[v];
        moments += k[v] * (q[v] - peak);
    }
    float mass = total_floats(masses);
    sum->mass += factor * mass;
    sum->mass_squares += factor * factor * total_floats(mass_squares);
    sum->moment += factor * ((double)total_floats(moments) + (double)peak * mass);

    _Alignas(VECTOR_BYTES) int16_t weights[QIPF_BLOCK];
    double unit = factor * mass / round_weights(k, mass, weights);
    add_weighted(grid->cells + first * grid->stride, grid->stride, count, weights, unit,
                 sum->centroid);
    for (size_t i = 0; centres->value_count && i < count; i++) {
        qipf_add_values(centres, first + i, factor * k[i / FLOATS][i % FLOATS], sum->values);
    }
}

#define VECTOR_KERNEL(kernel_name)                                                                 \
    {                                                                                              \
        .name = (kernel_name), .line_sum = line_sum, .add_centres = add_centres,                   \
        .summarise = summarise, .bucket = bucket, .project = project, .grid_lanes = SHORTS,        \
        .screen = screen, .sweep = sweep                                                           \
    }

#endif
