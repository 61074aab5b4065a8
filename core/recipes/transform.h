#ifndef QIPF_TRANSFORM_H
#define QIPF_TRANSFORM_H

#include "model/model.h"

/* How many floats a row needs as scratch. */
static inline size_t qipf_transform_scratch(size_t width, size_t dimension) {
    return qipf_padded_columns(width) + qipf_padded_columns(dimension);
}

/* A row and what it is mapped to. */
typedef struct {
    const double *row;
    double *point;
    /* A projection also writes `dimension` + 1 values in the row's own units here: its coordinates,
     * its length, and the length of what the projection left out. */
    double *plain;
    float *scratch;
} qipf_mapping;

/* Maps up to QIPF_TILE rows `width` wide to points `dimension` wide. Rows that go together share
 * each read of the projection, and get the same points as they would alone. */
void qipf_transform_rows(const qipf_transform *transform, const qipf_kernel *kernel,
                         const qipf_mapping *rows, size_t count, size_t width, size_t dimension);

static inline void qipf_transform_apply(const qipf_transform *transform, const qipf_kernel *kernel,
                                        const double *row, size_t width, size_t dimension,
                                        float *scratch, double *point, double *plain) {
    qipf_transform_rows(transform, kernel, &(qipf_mapping){row, point, plain, scratch}, 1, width,
                        dimension);
}

#endif
