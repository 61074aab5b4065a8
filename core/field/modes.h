/* The modes of the QIPF (eq. 8, 13), for a tile of rows at once so that the loops vectorise. */
#ifndef QIPF_MODES_H
#define QIPF_MODES_H

#include "qipf.h"

enum { QIPF_TILE = 32 };

typedef struct {
    double density[QIPF_TILE]; /* p = ψ², at most 1 */
    double curvature[QIPF_TILE];
    double slope[QIPF_TILE];
} qipf_field_tile;

/* raw[k][row] for k = 0 … modes: V_k before E_k is added. An undamped pole gives NaN. */
void qipf_raw_modes(const qipf_field_tile *fields, size_t rows, size_t modes, double damping,
                    double (*raw)[QIPF_TILE]);

#endif
