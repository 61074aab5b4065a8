/* The parts of the `reference` recipe that its search and its final fit share. */
#ifndef QIPF_FIT_REFERENCE_H
#define QIPF_FIT_REFERENCE_H

#include "centre_set.h"

typedef struct {
    const char *words;
    qipf_transform transform;
    size_t dimension;
    double width; /* as a multiple of the distance to the tenth neighbour */
} fit_design;

/* Chooses the transform, learnt from the first `aside` groups, and the width, on the next ones up
 * to `end`. */
fit_design fit_choose_design(fit_job *job, size_t aside, size_t end);
size_t fit_groups_aside(const fit_job *job, size_t groups);

typedef struct {
    fit_centre_set set;
    uint32_t *places; /* of the rows' centres */
    double neighbour_distance;
} fit_embedding;

/* Makes centres of the rows, and puts the transform in the draft. */
fit_embedding fit_embed(fit_job *job, const fit_design *design, fit_rows rows);
/* By row id: the centres that are that row or its copies. `places` is reordered within each run of
 * copies, and the skips point into it. */
qipf_skips *fit_skips(fit_job *job, fit_rows rows, uint32_t *places);
/* Puts the centres in the draft, at the design's width unless --sigma gives one. */
void fit_use_embedding(fit_job *job, const fit_design *design, fit_embedding *embedding);

#endif
