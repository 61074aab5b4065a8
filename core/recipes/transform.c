#include "transform.h"

#include <string.h>

static double square_length(const float *values, size_t count) {
    enum { LANES = 8 };
    double lanes[LANES] = {0};
    size_t j = 0;
    for (; j + LANES <= count; j += LANES) {
        for (size_t lane = 0; lane < LANES; lane++) {
            lanes[lane] += (double)values[j + lane] * values[j + lane];
        }
    }
    for (; j < count; j++) {
        lanes[0] += (double)values[j] * values[j];
    }
    return lanes[0] + lanes[1] + lanes[2] + lanes[3] + lanes[4] + lanes[5] + lanes[6] + lanes[7];
}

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

static void project(const qipf_transform *transform, const qipf_kernel *kernel, const double *row,
                    size_t width, size_t kept, float *scratch, double *point, double *plain) {
    const double *mean = transform->mean.values;
    double length = qipf_length(kernel, row, width);
    double divisor = transform->unit_rows && length > 1e-200 ? length : 1;
    /* The projection works in floats. Dividing by a power of two near the row's size first keeps
     * huge and tiny rows within their range, and loses no precision. */
    double size = length / divisor + qipf_length(kernel, mean, width);
    double unit = size > 1e-200 ? exp2(logb(size)) : 1;
    double per_unit = 1 / unit;
    double per_divisor = 1 / divisor;
    for (size_t j = 0; j < width; j++) {
        scratch[j] = (float)((row[j] * per_divisor - mean[j]) * per_unit);
    }
    float *projected = scratch + width;
    kernel->project(scratch, transform->projection.values, width, qipf_padded_columns(kept + 1),
                    projected);
    for (size_t j = 0; j < kept; j++) {
        point[j] = projected[j] * unit * transform->scale.values[j];
        plain[j] = projected[j] * unit * divisor;
    }
    double left_out =
        kept < width ? square_length(scratch, width) - square_length(projected, kept) : 0;
    left_out = sqrt(left_out > 0 ? left_out : 0) * unit;
    point[kept] = left_out * transform->scale.values[kept];
    plain[kept] = length;
    plain[kept + 1] = left_out * divisor;
    if (transform->unit_length) {
        scale_to_unit_length(transform, kernel, length, kept, point);
    } else if (transform->unit_rows) {
        point[kept] = hypot(point[kept], overshoot(transform, length));
    }
}

void qipf_transform_apply(const qipf_transform *transform, const qipf_kernel *kernel,
                          const double *row, size_t width, size_t dimension, float *scratch,
                          double *point, double *plain) {
    if (transform->projection.count) {
        project(transform, kernel, row, width, dimension - 1, scratch, point, plain);
    } else if (transform->mean.count) {
        for (size_t j = 0; j < width; j++) {
            point[j] = (row[j] - transform->mean.values[j]) * transform->scale.values[j];
        }
    } else {
        memcpy(point, row, width * sizeof *row);
    }
}
