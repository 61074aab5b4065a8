#include "transform.h"

#include <string.h>

double qipf_length(const qipf_kernel *kernel, const double *values, size_t count) {
    qipf_summary summary = kernel->summarise(values, count);
    return sqrt(summary.squares + (double)count * summary.mean * summary.mean);
}

static void project(const qipf_transform *transform, const qipf_kernel *kernel, const double *row,
                    size_t width, size_t dimension, float *scratch, double *point) {
    /* Scaled by a power of two, so that floats can hold a row of any size. */
    const double *mean = transform->mean.values;
    double size = qipf_length(kernel, row, width) + qipf_length(kernel, mean, width);
    double unit = size > 1e-200 ? exp2(logb(size)) : 1;
    double per_unit = 1 / unit;
    for (size_t j = 0; j < width; j++) {
        scratch[j] = (float)((row[j] - mean[j]) * per_unit);
    }
    float *projected = scratch + width;
    kernel->project(scratch, transform->projection.values, width, qipf_padded_columns(dimension),
                    projected);
    for (size_t j = 0; j < dimension; j++) {
        point[j] = projected[j] * unit;
    }
}

/* 1 for a row of the usual length, and quickly more outside that range. */
static double stretch(const qipf_transform *transform, double length) {
    double excess = length > transform->longest    ? length / transform->longest
                    : length < transform->shortest ? transform->shortest / length
                                                   : 1;
    return excess < 1e3 ? excess * excess : 1e6;
}

void qipf_transform_apply(const qipf_transform *transform, const qipf_kernel *kernel,
                          const double *row, size_t width, size_t dimension, float *scratch,
                          double *point) {
    if (transform->projection.count) {
        project(transform, kernel, row, width, dimension, scratch, point);
    } else if (transform->mean.count) {
        for (size_t j = 0; j < width; j++) {
            point[j] = (row[j] - transform->mean.values[j]) * transform->scale.values[j];
        }
    } else {
        memcpy(point, row, width * sizeof *row);
    }
    if (transform->unit_length) {
        double length = qipf_length(kernel, point, dimension);
        double factor = stretch(transform, qipf_length(kernel, row, width));
        factor = length == 0 ? 0 : isfinite(length) ? factor / length : NAN;
        for (size_t j = 0; j < dimension; j++) {
            point[j] *= factor;
        }
    }
}
