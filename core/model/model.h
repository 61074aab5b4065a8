/* What a fitted model holds. Most members come from the rows of members.h. */
#ifndef QIPF_MODEL_H
#define QIPF_MODEL_H

#include "batch/batch.h"
#include "feature_table.h"
#include "field/cloud.h"
#include "field/table.h"
#include "members.h"
#include "sequence_head.h"

#include <float.h>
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

typedef struct {
    const char *values;
    size_t count;
} qipf_byte_array;

#define QIPF_NO_LABEL (-DBL_MAX) /* in `centre_labels`, since a file holds no NaN */

/* The `reference` recipe's map from a row to a point: subtract the mean, perhaps project, scale
 * each coordinate, and perhaps scale to unit length. With no mean it is the identity.
 *
 * A projection adds a last coordinate for what it left out. Centres have 0 there, so a row that
 * leaves the kept directions moves away from all of them. */
typedef struct {
    bool
        unit_rows; /* the row is scaled to unit length before all that, as cosine distance has it */
    bool unit_length;
    /* Scaling to unit length would hide a row that is, say, ten times too large. So a row shorter
     * or longer than these is also moved along the last coordinate. */
    double shortest;
    double longest;
    qipf_array mean;
    qipf_float_array projection; /* orthonormal columns, padded with zeros to QIPF_WIDEST */
    qipf_array scale;
} qipf_transform;

/* A Gaussian for each class, all with one covariance. A row's distance is
 *
 *     Σ weights_j u_j²  +  the least over the classes of (|mean|² − 2 u · mean)
 *
 * where u = (row − origin) × whitening. With weights of 1 that is the squared Mahalanobis distance
 * to the nearest class. Smaller weights take off the distance to one Gaussian over all classes. */
typedef struct {
    qipf_array origin; /* empty if the model has no such Gaussians */
    double unit;       /* divides the row, so that floats can hold it */
    qipf_float_array whitening;
    qipf_array weights;
    size_t classes;
    size_t class_axes;      /* the means differ only along this many of the first axes */
    qipf_float_array means; /* a column for each class: −2 × its mean, and then |mean|² */
} qipf_gaussians;

/* What `novelty` is made from; see answers/novelty.h. */
enum { QIPF_SIGN_FIELD, QIPF_SIGN_SPREAD, QIPF_SIGN_BETWEEN, QIPF_SIGNS, QIPF_SIGN_KNOTS = 17 };

/* The most values that are read for a token, and the summaries that a reply is reduced to. */
enum { QIPF_MAX_LOGPROBS = 1024, QIPF_REPLY_SUMMARIES = QIPF_MAX_SUMMARIES };

enum { QIPF_SIGMOID_SUMMARIES = 4 }; /* see recipes/sigmoids.h */

/* A linear score over the features of feature_table.h, each clamped to the range it was fitted
 * on: the log-odds of an error, or for regression the log of a factor on the interval. */
typedef struct {
    double intercept;
    uint8_t features[UINT8_MAX]; /* the QIPF_FEATURE_… that each weight multiplies */
    qipf_array weights;
    qipf_array lows;
    qipf_array highs;
    /* If given, the score then follows the rising broken line through these points. */
    qipf_array knots;
    qipf_array knot_values;
} qipf_linear;

/* Empty unless the model reads sequences; the rest of the model is then about tokens. Each reason
 * to flag a sequence has a score of its own: see sequence_head.h. */
typedef struct {
    qipf_array weights;                   /* of the features; empty with no error probability */
    qipf_array log_lengths;               /* ascending: those at which the marks are stored */
    qipf_array marks[QIPF_REASON_COUNT];  /* a row for each mark, and a column for each length */
    qipf_array tables[QIPF_REASON_COUNT]; /* how far past them the calibration sequences were */
    qipf_array uncertainty_table;
    double error_tail; /* the share of sequences to flag for each reason */
    double novelty_tail;
} qipf_sequence_head;

/* What is still known of a cloud's centres once they are shed: see shed.h. */
typedef struct {
    double *first_centre; /* owned */
    double spread;        /* the mean squared distance between two of them */
    bool labels_are_classes;
} qipf_outline;

struct qipf_model {
    qipf_info info;
    qipf_transform transform;
    qipf_gaussians spread;  /* of the activations */
    qipf_gaussians between; /* of the field's points, relative to all classes together */
    qipf_linear linear;
    qipf_sequence_head sequences;
    QIPF_SETTINGS(QIPF_SKIP, QIPF_DECLARE, QIPF_SKIP)
    QIPF_LEARNT(QIPF_DECLARE, QIPF_SKIP)
    QIPF_ARRAYS(QIPF_DECLARE, QIPF_SKIP)
    json_t *summary; /* what fitting found, for people; owned */

    /* Built by qipf_model_prepare. */
    qipf_field_set fields;
    qipf_field_set token_fields;
    size_t result_row_bytes;
    const qipf_kernel *kernel;
    qipf_cloud cloud;
    const char **id_marks; /* where every so many of `centre_ids` begin; owned */
    qipf_line line;
    qipf_table tables[QIPF_MAX_WIDTHS];

    /* Held by a loaded model. */
    atomic_size_t references;
    unsigned char *file;
    size_t file_size;
    json_t *settings;
    const char **names;
    char *description;
    qipf_outline outline;
};

static inline bool qipf_uses_cloud(const qipf_model *model) {
    return model->info.recipe == QIPF_RECIPE_REFERENCE ||
           (model->info.recipe == QIPF_RECIPE_CENTRES && model->info.dimension > 1);
}

static inline bool qipf_uses_line(const qipf_model *model) {
    return model->info.recipe == QIPF_RECIPE_WEIGHTS ||
           (model->info.recipe == QIPF_RECIPE_CENTRES && model->info.dimension == 1);
}

/* A coordinate of a centre, by its index in all of them. */
static inline double qipf_centre_value(const qipf_model *model, size_t index) {
    return model->centres.count ? model->centres.values[index]
                                : model->grouped_centres.values[index];
}

static inline qipf_grouping qipf_grouping_of(const qipf_model *model) {
    return (qipf_grouping){model->grouped_centres.values, model->leaf_ends.values,
                           model->branch_ends.values,     model->leaf_ends.count,
                           model->branch_ends.count,      model->open_leaves,
                           model->open_branches,          model->shut_weight};
}

/* `qipf_task` is frozen, so only a fit's settings hold this one. A model has `multilabel`, and in
 * its info a classification with no classes. */
#define QIPF_TASK_MULTILABEL ((qipf_task)(QIPF_TASK_REGRESSION + 1))
extern const char *const qipf_task_words[];

static inline qipf_task qipf_task_of(const qipf_model *model) {
    return model->multilabel ? QIPF_TASK_MULTILABEL : model->info.task;
}

/* What labelled centres are sorted by: their class, or else right answers before wrong ones. */
static inline size_t qipf_centre_kinds(const qipf_model *model) {
    return model->right_or_wrong ? 2 : model->info.classes;
}

/* With neither outputs nor activations, the summaries stand in for the outputs in the field. */
static inline bool qipf_field_reads_summaries(const qipf_model *model) {
    return model->reads_outputs && !model->info.output_width;
}

/* Replies with no labels are ranked by their likelihood, which nothing has shown to find errors. */
static inline bool qipf_ranks_by_likelihood(const qipf_model *model) {
    return model->logprob_width && !model->right_or_wrong;
}

/* What info.calibration_rows will hold. */
static inline size_t qipf_calibration_rows(const qipf_model *model) {
    return model->reads_sequences ? model->sequences.uncertainty_table.count
                                  : model->novelty_table.count;
}

/* The least `top_logprobs` that fills `width` columns. That list usually holds the chosen token. */
static inline size_t qipf_top_logprobs_for(size_t width) {
    return width > 1 ? width : 0;
}

static inline size_t qipf_padded_columns(size_t columns) {
    return (columns + QIPF_WIDEST - 1) / QIPF_WIDEST * QIPF_WIDEST;
}

/* 2 for a single sigmoid column, and 0 if there are no outputs. */
static inline size_t qipf_class_count(const qipf_matrix *outputs) {
    return !outputs->data ? 0 : outputs->columns == 1 ? 2 : outputs->columns;
}

/* `spread` sees every column of a narrow row. Of a wider one it sees the projection's coordinates,
 * since its cost grows with the square of the width. */
static inline bool qipf_spread_is_projected(const qipf_model *model) {
    return model->transform.projection.count && model->info.activation_width > 128;
}

static inline size_t qipf_spread_width(const qipf_model *model) {
    return qipf_spread_is_projected(model) ? model->info.dimension : model->info.activation_width;
}

/* For a prepared model that has `centre_ids`. */
const char *qipf_centre_id(const qipf_model *model, size_t centre);
/* QIPF_NO_LABEL if the centre has none. */
double qipf_centre_label(const qipf_model *model, size_t centre);
/* Starts to bring its id and label into the cache, so that the waits for several overlap. */
void qipf_fetch_centre(const qipf_model *model, size_t centre);
/* By `class_ends`, and likewise. */
double qipf_centre_class(const qipf_model *model, size_t centre);

/* The width of the vector that a cloud's query is made from. */
size_t qipf_source_width(const qipf_model *model);

/* Builds the field from the stored members, in place of any earlier one. */
qipf_status qipf_model_prepare(qipf_model *model, qipf_error *error);
void qipf_model_unprepare(qipf_model *model);

/* Refuses a model whose members disagree, so that scoring can trust every size. */
qipf_status qipf_model_validate(const qipf_model *model, qipf_error *error);

/* Writes a draft out as a file in memory and loads that, so what is served is what was stored. */
qipf_status qipf_model_seal(const qipf_model *draft, qipf_model **model, qipf_error *error);
/* Starts on a cache line, and has a byte to spare. NULL if memory ran out. */
unsigned char *qipf_room_for_file(size_t size);
/* Takes ownership of `file`, which came from qipf_room_for_file. */
qipf_status qipf_model_adopt(unsigned char *file, size_t size, qipf_model **model,
                             qipf_error *error);

/* Releases `value`, and returns its text for the caller to free(). NULL if memory ran out. */
char *qipf_json_text(json_t *value);
/* As qipf_model_describe, without the name. */
char *qipf_describe_unnamed(const qipf_model *model);

#endif
