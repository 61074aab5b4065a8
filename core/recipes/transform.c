#include "transform.h"

#include <string.h>

/* How far to move a row of unusual length away from the centres. A row 1.5 times as long as the
 * longest usual one is moved 2 units, which is as far apart as two rows of unit length can be. */
static double overshoot(const qipf_transform *transform, double length) {
    double excess = length > transform->longest    ? length / transform->longest
                    : length < transform->shortest ? transform->shortest / length
                                                   : 1;
    return 4 * (fmin(excess, 1e6) - 1);
}

static void scale_to_unit_length(const qipf_transform *transform, const qipf_kernel *kernel,
                                 double row_length, size_t kept, double *point) {
    double length = qipf_length(kernel, point, kept);
    double factor = length == 0 ? 0 : isfinite(length) ? 1 / length : NAN;
    for (size_t j = 0; j < kept; j++) {
        point[j] *= factor;
    }
    double left_out = point[kept] / fmax(row_length, transform->longest / 100);
    double excess = overshoot(transform, row_length);
    point[kept] = sqrt(left_out * left_out + excess * excess);
}

/* A projection reads (row / divisor − mean) / unit. */
typedef struct {
    double length; /* of the row */
    double divisor;
    double unit;
} row_scale;

static row_scale prepare(const qipf_transform *transform, const qipf_kernel *kernel,
                         const qipf_mapping *map, size_t width, double mean_length) {
    double length = qipf_length(kernel, map->row, width);
    double divisor = transform->unit_rows && length > 1e-200 ? length : 1;
    /* The projection works in floats. Dividing by a power of two near the row's size first keeps
     * huge and tiny rows within their range, and loses no precision. */
    double size = length / divisor + mean_length;
    double unit = size > 1e-200 ? exp2(logb(size)) : 1;
    kernel->to_floats(map->row, 1 / divisor, transform->mean.values, 1 / unit, width, map->scratch);
    return (row_scale){length, divisor, unit};
}

static void finish(const qipf_transform *transform, const qipf_kernel *kernel,
                   const qipf_mapping *map, size_t width, size_t kept, row_scale scale) {
    const float *projected = map->scratch + qipf_padded_columns(width);
    double *point = map->point;
    kernel->to_doubles(projected, scale.unit, transform->scale.values, kept, point);
    kernel->to_doubles(projected, scale.unit * scale.divisor, NULL, kept, map->plain);
    double left_out = kept < width ? kernel->float_squares(map->scratch, width) -
                                         kernel->float_squares(projected, kept)
                                   : 0;
    left_out = sqrt(left_out > 0 ? left_out : 0) * scale.unit;
    point[kept] = left_out * transform->scale.values[kept];
    map->plain[kept] = scale.length;
    map->plain[kept + 1] = left_out * scale.divisor;
    if (transform->unit_length) {
        scale_to_unit_length(transform, kernel, scale.length, kept, point);
    } else if (transform->unit_rows) {
        point[kept] = hypot(point[kept], overshoot(transform, scale.length));
    }
}

static void project(const qipf_transform *transform, const qipf_kernel *kernel,
                    const qipf_mapping *rows, size_t count, size_t width, size_t dimension) {
    double mean_length = qipf_length(kernel, transform->mean.values, width);
    row_scale scales[QIPF_TILE];
    float *scratch[QIPF_TILE] = {0};
    for (size_t i = 0; i < count; i++) {
        scales[i] = prepare(transform, kernel, &rows[i], width, mean_length);
        scratch[i] = rows[i].scratch;
    }
    kernel->project_rows(scratch, count, transform->projection.values, width,
                         qipf_padded_columns(dimension), qipf_padded_columns(width));
    for (size_t i = 0; i < count; i++) {
        finish(transform, kernel, &rows[i], width, dimension - 1, scales[i]);
    }
}

void qipf_transform_rows(const qipf_transform *transform, const qipf_kernel *kernel,
                         const qipf_mapping *rows, size_t count, size_t width, size_t dimension) {
    if (transform->projection.count) {
        project(transform, kernel, rows, count, width, dimension);
        return;
    }
    for (const qipf_mapping *map = rows; map < rows + count; map++) {
        if (transform->mean.count) {
            for (size_t j = 0; j < width; j++) {
                map->point[j] =
                    (map->row[j] - transform->mean.values[j]) * transform->scale.values[j];
            }
        } else {
            memcpy(map->point, map->row, width * sizeof *map->row);
        }
    }
}
