#ifndef QIPF_TRANSFORM_H
#define QIPF_TRANSFORM_H

#include "model/model.h"

/* How many floats qipf_transform_apply needs as scratch. */
static inline size_t qipf_transform_scratch(size_t width, size_t dimension) {
    return width + qipf_padded_columns(dimension);
}

/* Maps a row `width` wide to a point `dimension` wide. A projection also writes `dimension` + 1
 * values in the row's own units to `plain`: its coordinates, its length, and the length of what the
 * projection left out. */
void qipf_transform_apply(const qipf_transform *transform, const qipf_kernel *kernel,
                          const double *row, size_t width, size_t dimension, float *scratch,
                          double *point, double *plain);

#endif
