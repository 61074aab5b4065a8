/* The first half of scoring: what the outputs and the field say about a tile of rows, before any
 * calibration. Fitting calibrates on exactly this. */
#ifndef QIPF_EVIDENCE_H
#define QIPF_EVIDENCE_H

#include "outputs.h"

/* The arrays of a batch that the model reads. One that it does not read is absent. */
typedef struct {
    qipf_matrix outputs;
    qipf_matrix activations;
    qipf_matrix summaries; /* of replies, as doubles; see replies.h */
} qipf_network_rows;

static inline size_t qipf_network_row_count(const qipf_network_rows *rows) {
    return rows->outputs.data     ? rows->outputs.rows
           : rows->summaries.data ? rows->summaries.rows
                                  : rows->activations.rows;
}

typedef struct {
    size_t count;
    const qipf_fault *faults[QIPF_TILE];
    int32_t predictions[QIPF_TILE]; /* −1 with no classes or no outputs */
    double log_p[QIPF_TILE];
    qipf_field_tile fields;
    double signs[QIPF_TILE][QIPF_SIGNS]; /* of novelty, if the model has sign_weights */
    double fine_odds[QIPF_TILE];         /* likewise; see qipf_distances */
    /* Only a model with labels has these. */
    qipf_confidence confidences[QIPF_TILE];
    /* A model that is not a classifier may state its confidence as `summary_count` numbers a row,
     * which all become features of the error model. The first is like the log-odds of being right.
     */
    double summaries[QIPF_TILE][QIPF_MAX_SUMMARIES];
    qipf_field own[QIPF_TILE];
    qipf_field others[QIPF_TILE];
    double *local_errors; /* count × outputs: the mean |error| of the centres nearby */

    double raw[QIPF_MAX_MODES + 1][QIPF_TILE];
} qipf_evidence;

/* Scratch arrays for one model, carved from a workspace. */
typedef struct {
    size_t tile_rows; /* fewer than QIPF_TILE where rows are wide */
    double *outputs;  /* the whole tile's */
    double *activations;
    double *logits;
    double *local_errors;
    void *spare;
    /* A cloud has these for each row, and as much of `spare` again for each: see qipf_mapping. */
    double *sources;
    double *plain;
    size_t source_room;
    size_t spare_floats;
    void *results; /* room for a tile of them */
    qipf_probe *probes;
    /* Zero unless the caller then sets them. */
    size_t neighbours; /* to keep track of in each probe */
    bool only_points;  /* find each probe's point, but not the field there */
} qipf_buffers;

/* The row's own confidence in the log-odds, whether it came from classes or from summaries. */
static inline double qipf_own_log_odds(const qipf_model *model, const qipf_evidence *evidence,
                                       size_t row) {
    return model->summary_count  ? evidence->summaries[row][0]
           : model->info.classes ? evidence->confidences[row].log_odds
                                 : 0;
}

/* Fills `raw` from `log_p` and `fields`, for a recipe with one query per row. */
void qipf_evidence_modes(const qipf_model *model, qipf_evidence *evidence);

/* Averages the raw modes and log p of one row over several queries or widths. */
typedef struct {
    qipf_field_tile pending;
    size_t pending_count;
    size_t count;
    double log_p;
    double raw[QIPF_MAX_MODES + 1];
} qipf_average;

void qipf_average_add(const qipf_model *model, qipf_average *average, qipf_field field);
void qipf_average_finish(const qipf_model *model, qipf_average *average, qipf_evidence *evidence,
                         size_t row);

static inline void qipf_set_field(qipf_field_tile *fields, size_t row, double density,
                                  qipf_field field) {
    fields->density[row] = density < 1 ? density : 1;
    fields->curvature[row] = field.curvature;
    fields->slope[row] = field.slope;
}

#endif
