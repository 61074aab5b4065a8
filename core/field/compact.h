/* Centres in less room than doubles take, for the passes that read only a few of them.
 *
 * Each coordinate is a float. That loses nothing if the centres came as floats, or if a fit put
 * them on the 16-bit grid. Other centres also keep, in 16 bits, the rest that each float leaves
 * out. */
#ifndef QIPF_COMPACT_H
#define QIPF_COMPACT_H

#include "kernels/kernel.h"

typedef struct {
    const char *rows; /* each has a centre's floats, and then its rests; borrowed */
    size_t row_bytes;
    double rest_unit; /* 0 if there are no rests */
} qipf_compact_points;

static inline qipf_compact_points qipf_compact_floats(const float *points, size_t dimension) {
    return (qipf_compact_points){(const char *)points, dimension * sizeof *points, 0};
}

/* Packs the centres' points into the start of `room`, which may be their own memory. Writes nothing
 * and leaves `rows` NULL if a coordinate would move by more than rounding, or if memory ran out. */
qipf_compact_points qipf_compact_pack(const qipf_centres *centres, void *room);

void qipf_compact_unpack(const qipf_compact_points *points, size_t centre, size_t dimension,
                         double *point);

#endif
