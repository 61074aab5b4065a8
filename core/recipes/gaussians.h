/* Distances from the Gaussians that stand beside the field in `novelty`. */
#ifndef QIPF_GAUSSIANS_H
#define QIPF_GAUSSIANS_H

#include "evidence.h"
#include "transform.h"

/* How many floats a distance needs as scratch. `classes` is checked only if there is an origin. */
static inline size_t qipf_gaussian_scratch(const qipf_gaussians *gaussians) {
    return 2 * qipf_padded_columns(gaussians->origin.count + 1) +
           qipf_padded_columns(gaussians->origin.count ? gaussians->classes : 0);
}

typedef struct {
    double spread;
    double between;
    double fine_odds; /* the log-odds that it belongs with the rows marked fine, not with a class */
} qipf_distances;

/* For up to QIPF_TILE rows that have been through the transform. */
void qipf_gaussian_signs(const qipf_model *model, const qipf_mapping *rows, size_t count,
                         qipf_distances *out);

static inline void qipf_set_distances(qipf_evidence *evidence, size_t row, qipf_distances found) {
    evidence->signs[row][QIPF_SIGN_SPREAD] = found.spread;
    evidence->signs[row][QIPF_SIGN_BETWEEN] = found.between;
    evidence->fine_odds[row] = found.fine_odds;
}

#endif
