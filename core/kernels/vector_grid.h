/* The 16-bit pass over the centres, written once for every vector width. */
#ifndef QIPF_VECTOR_GRID_H
#define QIPF_VECTOR_GRID_H

#include "row.h"
#include "tile.h"
#include "vector_tree.h"

typedef struct {
    floats q[BLOCK_VECTORS];
    floats exponents[BLOCK_VECTORS]; /* q + log mass */
    float top;
} block_exponents;

/* For the block that starts at centre `start`. Centres outside `first` … `end` get −∞. */
INLINE block_exponents exponents_of(const qipf_grid *grid, const qipf_grid_query *query,
                                    size_t start, size_t first, size_t end) {
    ints products[BLOCK_VECTORS];
    dots(grid->cells + start * 2 * grid->pairs, grid->pairs, query->cells, products);
    block_exponents block;
    UNROLL for (size_t v = 0; v < BLOCK_VECTORS; v++) {
        block.q[v] = __builtin_convertvector(products[v], floats) * query->scale +
                     load_floats(grid->biases + start + v * FLOATS);
        block.exponents[v] = block.q[v] + load_floats(grid->log_masses + start + v * FLOATS);
    }
    if (start < first || start + QIPF_BLOCK > end) {
        ints index = lane_numbers() + (int32_t)(start - first);
        UNROLL for (size_t v = 0; v < BLOCK_VECTORS; v++, index += FLOATS) {
            ints inside = (index >= 0) & (index < (int32_t)(end - first));
            block.exponents[v] = (floats)(((ints)block.exponents[v] & inside) |
                                          ((ints)all_floats(-INFINITY) & ~inside));
        }
    }
    floats top = block.exponents[0];
    UNROLL for (size_t v = 1; v < BLOCK_VECTORS; v++) {
        top = max_floats(top, block.exponents[v]);
    }
    block.top = largest_float(top);
    return block;
}

static float screen(const qipf_grid *grid, const qipf_grid_query *query, size_t first, size_t count,
                    float *exponents) {
    block_exponents block =
        exponents_of(grid, query, first - first % QIPF_BLOCK, first, first + count);
    memcpy(exponents, block.exponents, sizeof block.exponents);
    return block.top;
}

/* Sums in floats, divided by 2^level to keep them in range. The level is raised only now and then.
 * If it followed the peak, a block's exponentials could not start until its largest exponent was
 * known. */
typedef struct {
    float level;
    floats masses;
    floats light_masses;
    floats mass_squares;
    floats moments; /* Σ k (q − level) */
} run_sum;

/* An exponent may exceed the level by this much before the level is raised, and k² still fits. */
enum { HEADROOM = 24 };
/* Two pairs of coordinates fill eight cache lines. The CPU fetches the last two in time itself. */
enum { PREFETCHED_LINES = 6 };

INLINE double power_of_two(int exponent) {
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power = 0;
    memcpy(&power, &bits, sizeof power);
    return power;
}

INLINE void flush(const run_sum *run, size_t pairs, floats *lanes, qipf_grid_sum *sum) {
    if (run->level == -INFINITY) {
        return;
    }
    double unit = power_of_two((int)run->level);
    double light_mass = total_floats(run->light_masses);
    double mass = total_floats(run->masses) + light_mass;
    sum->mass += unit * mass;
    sum->light_mass += unit * light_mass;
    sum->mass_squares += unit * unit * total_floats(run->mass_squares);
    sum->moment += unit * (total_floats(run->moments) + run->level * mass);
    for (size_t j = 0; mass > light_mass && j < pairs / 2; j++) {
        float totals[4];
        four_totals(lanes[j], totals);
        UNROLL for (size_t i = 0; i < 4; i++) {
            sum->centroid[4 * j + i] += unit * totals[i];
        }
        lanes[j] = (floats){0};
    }
}

/* Rounds k to integers whose sum fits 16 bits, so that no 32-bit total can overflow. */
INLINE void add_centroid(const int16_t *cells, size_t pairs, const floats *k, float mass,
                         float largest, floats *lanes) {
    const float shifter = 0x1.8p23F;
    float scale = 65000 / (mass > 2 * largest ? mass : 2 * largest);
    ints weights[BLOCK_VECTORS];
    floats total = {0};
    UNROLL for (size_t v = 0; v < BLOCK_VECTORS; v++) {
        floats shifted = k[v] * scale + shifter;
        total += shifted - shifter;
        weights[v] = (ints)shifted & 0xffff;
    }
    arrange_weights(weights);
    float unit = mass / total_floats(total);
    /* This block is already in the cache, so memory is idle: use the time to fetch the next. */
    const char *next = (const char *)(cells + pairs * PAIR_CELLS);
    for (size_t j = 0; j < pairs / 2; j++, cells += 2 * PAIR_CELLS) {
        UNROLL for (size_t line = 0; line < PREFETCHED_LINES; line++, next += 64) {
            __builtin_prefetch(next);
        }
        lanes[j] += __builtin_convertvector(weigh(cells, weights), floats) * unit;
    }
}

static void add_values(const qipf_centres *centres, const float *k, size_t first, size_t end,
                       double unit, double *totals) {
    for (size_t j = 0; j < centres->value_count; j++) {
        double total = 0;
        for (size_t i = first; i < end; i++) {
            total += k[i % QIPF_BLOCK] * centres->values[i * centres->value_count + j];
        }
        totals[j] += unit * total;
    }
}

/* The caller keeps exponents within ±500, so doubles hold the sums with no running peak. */
static void sweep(const qipf_grid *grid, const qipf_centres *centres, const qipf_grid_query *query,
                  size_t first, size_t count, qipf_grid_sum *sum) {
    floats *lanes = (floats *)query->lanes;
    size_t end = first + count;
    run_sum run = {.level = -INFINITY};
    for (size_t start = first - first % QIPF_BLOCK; start < end; start += QIPF_BLOCK) {
        block_exponents block = exponents_of(grid, query, start, first, end);
        if (__builtin_expect(sum->shortlist && block.top > sum->shortlist->bar, 0)) {
            size_t from = start < first ? first : start;
            size_t to = start + QIPF_BLOCK < end ? start + QIPF_BLOCK : end;
            qipf_shortlist_offer(sum->shortlist, from, to - from, block.top);
        }
        sum->peak = block.top > sum->peak ? block.top : sum->peak;
        float light = sum->peak - sum->light_depth;
        if (block.top < light - QIPF_DROPPED_DEPTH) {
            sum->dropped_mass += QIPF_BLOCK * power_of_two((int)block.top + 1);
            continue;
        }
        if (block.top > run.level + HEADROOM) {
            flush(&run, grid->pairs, lanes, sum);
            run = (run_sum){.level = ceilf(sum->peak)};
        }
        floats k[BLOCK_VECTORS];
        floats masses = {0};
        UNROLL for (size_t v = 0; v < BLOCK_VECTORS; v++) {
            k[v] = exp2_floats(block.exponents[v] - run.level);
            masses += k[v];
            run.moments += k[v] * (block.q[v] - run.level);
        }
        if (block.top < light) {
            run.light_masses += masses;
        } else {
            run.masses += masses;
            floats top = k[0];
            UNROLL for (size_t v = 0; v < BLOCK_VECTORS; v++) {
                top = max_floats(top, k[v]);
                run.mass_squares += k[v] * k[v];
            }
            add_centroid(grid->cells + start * 2 * grid->pairs, grid->pairs, k,
                         total_floats(masses), largest_float(top), lanes);
        }
        if (centres->value_count) {
            float copy[QIPF_BLOCK];
            memcpy(copy, k, sizeof copy);
            add_values(centres, copy, start < first ? first : start,
                       start + QIPF_BLOCK < end ? start + QIPF_BLOCK : end,
                       power_of_two((int)run.level), sum->values);
        }
    }
    flush(&run, grid->pairs, lanes, sum);
}

#define VECTOR_KERNEL(kernel_name)                                                                 \
    {                                                                                              \
        .name = (kernel_name), .line_sum = line_sum, .add_centres = add_centres,                   \
        .summarise = summarise, .bucket = bucket, .project = project, .screen = screen,            \
        .sweep = sweep, .project_rows = project_rows, ROW_LOOPS, TILE_LOOPS, TREE_LOOPS            \
    }

#endif
