#include "grid.h"

#include "scratch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Two vectors no longer than this have a dot product that fits 32 bits, with room for rounding. */
static const double longest_vector = 46000;
static const double largest_coordinate = 32700;
static const double farthest_widths = 1e6;

static double step_to_fit(double length, double largest, size_t dimension) {
    double room = fmax(longest_vector - 2 * sqrt((double)dimension), 1);
    return fmax(length / room, largest / largest_coordinate);
}

double qipf_grid_step(const qipf_centres *centres, double *origin) {
    size_t dimension = centres->dimension;
    memset(origin, 0, dimension * sizeof *origin);
    for (size_t i = 0; i < centres->count; i++) {
        for (size_t j = 0; j < dimension; j++) {
            origin[j] += centres->points[i * dimension + j] / (double)centres->count;
        }
    }
    double step = 0x1p-400;
    for (size_t i = 0; i < centres->count; i++) {
        double square = 0;
        double largest = 0;
        for (size_t j = 0; j < dimension; j++) {
            double offset = fabs(centres->points[i * dimension + j] - origin[j]);
            square += offset * offset;
            largest = offset > largest ? offset : largest;
        }
        step = fmax(step, step_to_fit(sqrt(square), largest, dimension));
    }
    return exp2(ceil(log2(step)));
}

/* Uniform on [0, 1). Rounding up with the chance of the fraction makes the errors independent
 * and unbiased even across duplicate centres, and leaves integers as they are. */
static double dither(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (double)(*state >> 40) * 0x1p-24;
}

static void round_centre(qipf_rounded_centres *rounded, const qipf_centres *centres, size_t index,
                         double step, uint64_t *random) {
    size_t lane = index % QIPF_BLOCK;
    int16_t *cells = rounded->grid.cells + 2 * ((index - lane) * rounded->grid.pairs + lane);
    double square = 0;
    double variance = 0;
    for (size_t j = 0; j < centres->dimension; j++) {
        double exact =
            (centres->points[index * centres->dimension + j] - rounded->origin[j]) / step;
        double fraction = exact - floor(exact);
        cells[j / 2 * 2 * QIPF_BLOCK + j % 2] = (int16_t)floor(exact + dither(random));
        square += exact * exact;
        variance += fraction * (1 - fraction);
    }
    double log_mass = centres->log_masses ? centres->log_masses[index] : 0;
    rounded->grid.biases[index] = (float)(-square * rounded->step * rounded->step / 2 * M_LOG2E);
    rounded->grid.log_masses[index] = (float)(log_mass * M_LOG2E);
    rounded->lightest = fmin(rounded->lightest, log_mass);
    rounded->radius = fmax(rounded->radius, sqrt(square) * rounded->step);
    rounded->noise =
        fmax(rounded->noise, sqrt(variance / (double)centres->dimension) * rounded->step);
}

bool qipf_round_centres(qipf_rounded_centres *rounded, const qipf_centres *centres) {
    *rounded = (qipf_rounded_centres){.origin = malloc(centres->dimension * sizeof(double))};
    if (!rounded->origin) {
        return false;
    }
    double step = qipf_grid_step(centres, rounded->origin);
    rounded->step = step * centres->inverse_sigma;
    if (!(rounded->step * longest_vector < farthest_widths)) {
        return true;
    }
    for (size_t j = 0; j < centres->dimension; j++) {
        rounded->origin[j] -= remainder(rounded->origin[j], step);
    }

    qipf_grid *grid = &rounded->grid;
    /* One block more, so that a sweep may prefetch the next one. */
    size_t padded = (centres->count / QIPF_BLOCK + 2) * QIPF_BLOCK;
    grid->pairs = qipf_grid_columns(centres->dimension) / 2;
    size_t bytes = padded * 2 * grid->pairs * sizeof *grid->cells;
    grid->cells = aligned_alloc(QIPF_CACHE_LINE, bytes);
    grid->biases = calloc(padded, sizeof *grid->biases);
    grid->log_masses = calloc(padded, sizeof *grid->log_masses);
    if (!grid->cells || !grid->biases || !grid->log_masses) {
        return false;
    }
    memset(grid->cells, 0, bytes);
    uint64_t random = 1;
    for (size_t i = 0; i < centres->count; i++) {
        round_centre(rounded, centres, i, step, &random);
    }
    return true;
}

void qipf_rounded_centres_free(qipf_rounded_centres *rounded) {
    free(rounded->origin);
    free(rounded->grid.cells);
    free(rounded->grid.biases);
    free(rounded->grid.log_masses);
    *rounded = (qipf_rounded_centres){0};
}

bool qipf_round_query(const qipf_rounded_centres *rounded, const qipf_centres *centres,
                      const double *point, qipf_rounded_query *query) {
    size_t dimension = centres->dimension;
    double square = 0;
    double largest = 0;
    for (size_t j = 0; j < dimension; j++) {
        double offset = (point[j] - rounded->origin[j]) * centres->inverse_sigma;
        query->offset[j] = offset;
        square += offset * offset;
        largest = fabs(offset) > largest ? fabs(offset) : largest;
    }
    query->length = sqrt(square);
    if (!(query->length < farthest_widths && rounded->step > 0x1p-50)) {
        return false;
    }
    /* The kernel holds the scale as a float. The step is worked out again from that rounded value,
     * so that the rounding of the scale adds no error. */
    double step = fmax(step_to_fit(query->length, largest, dimension), 0x1p-50);
    query->query.scale = (float)(step * rounded->step * M_LOG2E);
    step = query->query.scale / (rounded->step * M_LOG2E);

    const double shifter = 0x1.8p52;
    double per_step = 1 / step;
    double residual_square = 0;
    for (size_t j = 0; j < dimension; j++) {
        double nearest = (query->offset[j] * per_step + shifter) - shifter;
        query->query.cells[j] = (int16_t)nearest;
        query->residual[j] = nearest * step - query->offset[j];
        residual_square += query->residual[j] * query->residual[j];
    }
    for (size_t j = dimension; j < qipf_grid_columns(dimension); j++) {
        query->query.cells[j] = 0;
    }
    query->noise = sqrt(residual_square / (double)dimension);
    return true;
}
