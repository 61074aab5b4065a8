#include "compact.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

static const double largest_move = 1e-11; /* in units of σ */

/* The most by which a float would miss a coordinate. */
static double largest_rest(const qipf_centres *centres) {
    double largest = 0;
    for (size_t i = 0; i < centres->count * centres->dimension; i++) {
        double value = centres->points[i];
        double rest = fabs(value) <= FLT_MAX ? fabs(value - (float)value) : INFINITY;
        largest = rest > largest ? rest : largest;
    }
    return largest;
}

static void pack_row(const double *point, size_t dimension, double rest_unit, float *floats) {
    int16_t *rests = (int16_t *)(floats + dimension);
    for (size_t j = 0; j < dimension; j++) {
        floats[j] = (float)point[j];
    }
    for (size_t j = 0; rest_unit > 0 && j < dimension; j++) {
        rests[j] = (int16_t)lrint((point[j] - floats[j]) / rest_unit);
    }
}

qipf_compact_points qipf_compact_pack(const qipf_centres *centres, void *room) {
    size_t dimension = centres->dimension;
    double rest = largest_rest(centres);
    double unit = rest > 0 ? fmax(rest / INT16_MAX, DBL_MIN) : 0;
    /* Rests come in pairs, so that the next row's floats are aligned. */
    size_t row_bytes = (dimension + (unit > 0 ? (dimension + 1) / 2 : 0)) * sizeof(float);
    float *row = unit / 2 * centres->inverse_sigma <= largest_move ? calloc(1, row_bytes) : NULL;
    if (!row) {
        return (qipf_compact_points){0};
    }
    /* A packed row is no longer than its doubles, so it overwrites none that are still to read. */
    for (size_t i = 0; i < centres->count; i++) {
        pack_row(centres->points + i * dimension, dimension, unit, row);
        memcpy((char *)room + i * row_bytes, row, row_bytes);
    }
    free(row);
    return (qipf_compact_points){room, row_bytes, unit};
}

void qipf_compact_unpack(const qipf_compact_points *points, size_t centre, size_t dimension,
                         double *point) {
    const float *floats = (const float *)(points->rows + centre * points->row_bytes);
    const int16_t *rests = (const int16_t *)(floats + dimension);
    double unit = points->rest_unit;
    if (unit > 0) {
        for (size_t j = 0; j < dimension; j++) {
            point[j] = floats[j] + rests[j] * unit;
        }
    } else {
        for (size_t j = 0; j < dimension; j++) {
            point[j] = floats[j];
        }
    }
}
