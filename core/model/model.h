/* What a fitted model holds. The stored members are listed, with their names, in schema.c. */
#ifndef QIPF_MODEL_H
#define QIPF_MODEL_H

#include "field/cloud.h"
#include "field/table.h"

#include <jansson.h>
#include <stdatomic.h>

/* Borrowed: from the model's file or, while fitting, from the fit's pool. Empty if unused. */
typedef struct {
    const double *values;
    size_t count;
} qipf_array;

typedef struct {
    const float *values;
    size_t count;
} qipf_float_array;

/* The `reference` recipe's map from a row to a point: subtract the mean, perhaps project, scale
 * each coordinate, and perhaps scale to unit length. With no mean it is the identity.
 *
 * A projection adds a last coordinate for what it left out. Centres have 0 there, so a row that
 * leaves the kept directions moves away from all of them. */
typedef struct {
    bool unit_length;
    /* Unit length would hide scale faults, so a length outside these adds to that coordinate. */
    double shortest;
    double longest;
    qipf_array mean;
    qipf_float_array projection; /* orthonormal columns, padded with zeros to QIPF_WIDEST */
    qipf_array scale;
} qipf_transform;

/* A linear score over the features of score/features.h, each clamped to the range it was fitted
 * on: the log-odds of an error, or for regression the log of a factor on the interval. */
typedef struct {
    double intercept;
    qipf_array weights;
    qipf_array lows;
    qipf_array highs;
    /* If given, the score then follows the rising broken line through these points. */
    qipf_array knots;
    qipf_array knot_values;
} qipf_linear;

struct qipf_model {
    qipf_info info;

    /* The network's outputs. */
    bool checks_output_kind;
    double logit_depth;         /* how far below the top logit a masked class is put */
    double unit_interval_share; /* of a single logit column's reference values */

    /* The field. */
    bool reads_outputs; /* the query comes from the outputs, not from the activations */
    bool exact;
    qipf_query query;
    double damping;
    qipf_array widths;    /* σ; for `activations`, what a row of equal values falls back on */
    qipf_array silverman; /* `activations`: multiples of each row's own width */
    double query_mean;    /* a scalar query is standardised by these */
    double query_deviation;
    double log_density_scale; /* subtracted from log p before the modes */
    qipf_transform transform;
    qipf_array centres;
    qipf_array log_masses;
    qipf_array class_ends;    /* centres are sorted by class, and unlabelled ones come last */
    qipf_array centre_errors; /* regression: |error| of each centre and output */
    double represented_rows;  /* how many rows the centres stand for */

    /* The answers. */
    qipf_statistic statistic;
    qipf_array energies;
    qipf_array mode_means;
    qipf_array novelty_table;     /* ascending scores of the calibration rows */
    qipf_array uncertainty_table; /* empty if the basis is novelty */
    double novelty_tail; /* this last share of novelty's ranks counts as likely unfamiliar */
    qipf_linear linear;
    bool sets_use_error_probability;
    qipf_array set_thresholds; /* the least log-probability at which each class joins a set */
    qipf_array mean_errors;
    qipf_array interval_factors;
    qipf_array constant_half_widths;
    double familiar_distance; /* intervals grow with √(−log p) beyond this */
    json_t *summary;          /* what fitting found, for people; owned */

    /* Built by qipf_model_prepare. */
    const qipf_kernel *kernel;
    qipf_cloud cloud;
    qipf_line line;
    qipf_table tables[QIPF_MAX_WIDTHS];

    /* Held by a loaded model. */
    atomic_size_t references;
    unsigned char *file;
    size_t file_size;
    json_t *settings;
    const char **names;
    char *description;
};

static inline bool qipf_uses_cloud(const qipf_model *model) {
    return model->info.recipe == QIPF_RECIPE_REFERENCE ||
           (model->info.recipe == QIPF_RECIPE_CENTRES && model->info.dimension > 1);
}

static inline bool qipf_uses_line(const qipf_model *model) {
    return model->info.recipe == QIPF_RECIPE_WEIGHTS ||
           (model->info.recipe == QIPF_RECIPE_CENTRES && model->info.dimension == 1);
}

static inline size_t qipf_padded_columns(size_t columns) {
    return (columns + QIPF_WIDEST - 1) / QIPF_WIDEST * QIPF_WIDEST;
}

/* The width of the vector that a cloud's query is made from. */
size_t qipf_source_width(const qipf_model *model);

/* Builds the field from the stored members, in place of any earlier one. */
qipf_status qipf_model_prepare(qipf_model *model, qipf_error *error);
void qipf_model_unprepare(qipf_model *model);

/* Refuses a model whose members disagree, so that scoring can trust every size. */
qipf_status qipf_model_validate(const qipf_model *model, qipf_error *error);

/* Writes a draft out as a file in memory and loads that, so what is served is what was stored. */
qipf_status qipf_model_seal(const qipf_model *draft, qipf_model **model, qipf_error *error);
/* Takes ownership of `file`, which came from malloc. */
qipf_status qipf_model_adopt(unsigned char *file, size_t size, qipf_model **model,
                             qipf_error *error);

/* As qipf_model_describe, without the name. */
char *qipf_describe_unnamed(const qipf_model *model);

#endif
