/* Plain double-precision loops: what the vector kernels must agree with. */
#include "row.h"
#include "tile.h"

#include <math.h>

void qipf_sum_raise(qipf_sum *sum, const qipf_centres *centres, double peak) {
    if (peak <= sum->peak) {
        return;
    }
    double shrink = exp(sum->peak - peak);
    sum->peak = peak;
    sum->mass *= shrink;
    sum->square *= shrink;
    for (size_t j = 0; j < centres->dimension; j++) {
        sum->pull[j] *= shrink;
    }
    for (size_t j = 0; j < centres->value_count; j++) {
        sum->values[j] *= shrink;
    }
}

static void add_centre(const qipf_centres *centres, size_t index, const double *query,
                       qipf_sum *sum) {
    const double *centre = centres->points + index * centres->dimension;
    double square = 0;
    for (size_t j = 0; j < centres->dimension; j++) {
        double u = (centre[j] - query[j]) * centres->inverse_sigma;
        square += u * u;
    }
    double exponent = (centres->log_masses ? centres->log_masses[index] : 0) - square / 2;
    if (sum->shortlist) {
        qipf_shortlist_offer(sum->shortlist, index, 1, exponent);
    }
    qipf_sum_raise(sum, centres, exponent);
    double k = exp(exponent - sum->peak);
    sum->mass += k;
    sum->square += k * square;
    for (size_t j = 0; j < centres->dimension; j++) {
        sum->pull[j] += k * (centre[j] - query[j]) * centres->inverse_sigma;
    }
    qipf_add_values(centres, index, k, sum->values);
}

static void add_centres(const qipf_centres *centres, const uint32_t *chosen, size_t count,
                        const double *query, qipf_sum *sum) {
    for (size_t i = 0; i < count; i++) {
        add_centre(centres, chosen[i], query, sum);
    }
}

static qipf_line_sum line_sum(const double *points, const double *log_masses, size_t count,
                              double query, double inverse_sigma) {
    qipf_centres centres = {points, log_masses, NULL, count, 1, 0, inverse_sigma};
    double pull = 0;
    qipf_sum sum = {.peak = -INFINITY, .pull = &pull};
    for (size_t i = 0; i < count; i++) {
        add_centre(&centres, i, &query, &sum);
    }
    return (qipf_line_sum){sum.peak, sum.mass, pull, sum.square};
}

static qipf_summary summarise(const double *values, size_t count) {
    qipf_summary summary = {.low = values[0], .high = values[0]};
    for (size_t i = 0; i < count; i++) {
        summary.mean += values[i];
        summary.low = fmin(summary.low, values[i]);
        summary.high = fmax(summary.high, values[i]);
    }
    summary.mean /= (double)count;
    for (size_t i = 0; i < count; i++) {
        summary.squares += (values[i] - summary.mean) * (values[i] - summary.mean);
    }
    return summary;
}

static void bucket(const double *values, size_t count, double low, double scale, uint8_t *buckets) {
    for (size_t i = 0; i < count; i++) {
        buckets[i] = (uint8_t)ceil((values[i] - low) * scale);
    }
}

static void project(const float *row, const float *matrix, size_t rows, size_t columns,
                    float *out) {
    for (size_t j = 0; j < columns; j++) {
        double total = 0;
        for (size_t i = 0; i < rows; i++) {
            total += (double)row[i] * matrix[i * columns + j];
        }
        out[j] = (float)total;
    }
}

static void project_rows(float *const *starts, size_t count, const float *matrix, size_t rows,
                         size_t columns, size_t out_at) {
    for (size_t i = 0; i < count; i++) {
        project(starts[i], matrix, rows, columns, starts[i] + out_at);
    }
}

const qipf_kernel qipf_kernel_reference = {
    .name = "reference",
    .line_sum = line_sum,
    .add_centres = add_centres,
    .summarise = summarise,
    .bucket = bucket,
    .project = project,
    .project_rows = project_rows,
    ROW_LOOPS,
    TILE_LOOPS,
};
