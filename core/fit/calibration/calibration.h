/* Evidence on the calibration rows, gathered by the code that serves, and the tables made of it. */
#ifndef QIPF_FIT_CALIBRATION_H
#define QIPF_FIT_CALIBRATION_H

#include "answers/answers.h"
#include "fit/base/job.h"
#include "mode_sample.h"

typedef struct {
    fit_rows rows;
    qipf_evidence *tiles;
    size_t tile_count;
    size_t tile_rows;
} fit_calibration;

/* One calibration row. */
typedef struct {
    const qipf_evidence *tile;
    size_t row;
    uint32_t id;
} fit_case;

static inline fit_case fit_case_at(const fit_calibration *calibration, size_t index) {
    return (fit_case){&calibration->tiles[index / calibration->tile_rows],
                      index % calibration->tile_rows, calibration->rows.ids[index]};
}

/* Rebuilds the draft's field and scores `rows` of `source` with it. `skips` is NULL or indexed by
 * row id. A `stage` names the work for a progress display. */
fit_calibration fit_gather(fit_job *job, const qipf_network_rows *source, fit_rows rows,
                           const qipf_skips *skips, const char *stage);

/* Its steps once the field is built. `room` is from fit_room_for_rows. */
qipf_buffers fit_buffers(fit_job *job);
void fit_gather_tile(fit_job *job, const qipf_network_rows *source, fit_rows rows,
                     const qipf_skips *skips, const qipf_buffers *buffers, double *room,
                     qipf_evidence *tile);

/* How many independent rows the calibration rows are worth, given how alike each group's are. */
double fit_effective_rows(fit_job *job, const fit_calibration *calibration);

/* Copies some rows of each array into `room`, which came from fit_room_for_rows. */
qipf_network_rows fit_pick_network_rows(const qipf_network_rows *source, const uint32_t *ids,
                                        size_t count, double *room);
double *fit_room_for_rows(fit_job *job, size_t count);
/* Copies some rows into `room`. */
qipf_matrix fit_pick_rows(const qipf_matrix *source, const uint32_t *ids, size_t count, char *room);

/* The rows that were scored and have a label. Returns their number. */
size_t fit_labelled_cases(fit_job *job, const fit_calibration *calibration, fit_case **cases);

/* Their weights, scaled to add up to the rows that they are worth. NULL if all are 1. */
double *fit_case_weights(fit_job *job, const fit_case *cases, size_t count);

/* These take evidence a tile at a time, so that a long signal need not be kept. */
typedef struct {
    double *energies;
    double *mode_means;
    double *scores;
    size_t count;
    fit_mode_sample modes;
} fit_tally;

fit_tally fit_tally_start(fit_job *job, size_t most_rows);
/* First pass: E_k (eq. 14) and the novelty table. */
void fit_tally_field(fit_job *job, fit_tally *tally, qipf_evidence *tile);
void fit_store_field(fit_job *job, fit_tally *tally);
/* Second pass, once any model of the labels is in place: the uncertainty table. */
void fit_tally_uncertainty(fit_job *job, fit_tally *tally, qipf_evidence *tile);
void fit_store_uncertainty(fit_job *job, fit_tally *tally);

#endif
