/* The first half of scoring: what the outputs and the field say about a tile of rows, before any
 * calibration. Fitting calibrates on exactly this. */
#ifndef QIPF_EVIDENCE_H
#define QIPF_EVIDENCE_H

#include "outputs.h"

typedef struct {
    size_t count;
    const qipf_fault *faults[QIPF_TILE];
    int32_t predictions[QIPF_TILE]; /* −1 with no classes or no outputs */
    double log_p[QIPF_TILE];
    qipf_field_tile fields;
    /* Only a model with labels has these. */
    qipf_confidence confidences[QIPF_TILE];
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
    qipf_probe *probes;
} qipf_buffers;

/* False if memory ran out. */
bool qipf_buffers_for(const qipf_model *model, qipf_workspace *workspace, qipf_buffers *buffers);

/* `rows` are checked, and at most buffers->tile_rows. `skips` is NULL or has an entry per row. */
void qipf_gather(const qipf_model *model, const qipf_rows *rows, const qipf_skips *skips,
                 const qipf_buffers *buffers, qipf_evidence *evidence);

/* Fills `raw` from `log_p` and `fields`, for a recipe with one query per row. */
void qipf_evidence_modes(const qipf_model *model, qipf_evidence *evidence);

/* The vector that a cloud's query is made from: `values` itself, or `logits` filled from it. */
const double *qipf_source_row(const qipf_model *model, const double *values, double *logits);
/* The scalar queries of a row, standardised; `queries` has room for one per value. */
size_t qipf_scalar_queries(const qipf_model *model, const double *values, size_t width, size_t top,
                           double *queries);

/* The recipes. Each fills in the field and the raw modes of rows that have no fault yet. */
void qipf_gather_cloud(const qipf_model *model, const qipf_rows *rows, const qipf_skips *skips,
                       const qipf_buffers *buffers, qipf_evidence *evidence);
void qipf_gather_scalar(const qipf_model *model, const qipf_rows *rows, const qipf_skips *skips,
                        const qipf_buffers *buffers, const qipf_extremes *outputs,
                        qipf_evidence *evidence);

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
