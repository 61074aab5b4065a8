/* Building a model from arrays. Kept apart from libqipf so that the daemon carries no LAPACK. */
#ifndef QIPF_FIT_H
#define QIPF_FIT_H

#include "qipf.h"

/* Rows that hold a NaN or an infinity (masked logits aside) are left out with a warning. */
typedef struct {
    qipf_rows rows;
    /* Per row, one class index or one target per output. NaN marks a row with no label. */
    qipf_matrix labels;
    qipf_matrix centres; /* `centres`: N × d. `weights`: the pooled weights, N × 1 */
    qipf_matrix masses;  /* N × 1, positive, at any scale; equal if absent */
    qipf_matrix signal;  /* N × 1 */
} qipf_fit_data;

/* Zero leaves a setting to fitting, except where a comment gives zero a meaning. */
typedef struct {
    qipf_recipe recipe; /* auto: `centres` or `signal` if those data came, else `reference` */
    qipf_task task;     /* auto: classification, refused for one column with no labels */
    qipf_output_kind output_kind;
    double decision_threshold; /* on the probability of a single sigmoid column */

    double sigma;
    double silverman[QIPF_MAX_WIDTHS];
    size_t silverman_count;
    size_t modes;
    double damping;    /* 0 is eq. 13 exactly */
    int64_t window;    /* 0 is unlimited, negative is the default */
    size_t directions; /* `reference`: the most principal directions to keep */
    qipf_query query;
    qipf_statistic statistic;
    size_t max_centres;
    qipf_reduction reduction;
    bool standardise; /* `weights`: the weights and the query, each by its mean and deviation */
    bool exact;       /* no fast transform and no 16-bit pass */

    double flag_rate;
    double coverage;
    qipf_coverage_by coverage_by;
    qipf_basis basis;

    const char *model_version;
    qipf_names output_tensors;
    qipf_names activation_tensors;
    qipf_names class_names;
} qipf_fit_settings;

qipf_fit_settings qipf_fit_defaults(void);

/* Any callback may be NULL. Notes and warnings are whole sentences for the user, and together
 * they are the summary of the fit: what was assumed and chosen, and how well it works. */
typedef struct {
    void (*progress)(void *context, const char *stage, double share_done);
    void (*note)(void *context, const char *text);
    void (*warning)(void *context, const char *text);
    void *context;
} qipf_fit_listener;

/* Checks every setting's range, and that it applies to the recipe (QIPF_BAD_USAGE). Messages
 * name the flags of `qipf fit`. The same inputs give the same model. */
qipf_status qipf_fit(const qipf_fit_data *data, const qipf_fit_settings *settings,
                     const qipf_fit_listener *listener, qipf_model **model, qipf_error *error);

/* The chance that a positive row scores above a negative one, with ties counted as half.
 * NaN if either kind is missing or memory ran out. */
double qipf_auroc(const double *scores, const bool *positive, size_t count);

#endif
