/* Centres while they are being chosen, reduced and put into the draft. */
#ifndef QIPF_FIT_CENTRE_SET_H
#define QIPF_FIT_CENTRE_SET_H

#include "fit/base/linalg.h"
#include "fit/calibration/calibration.h"

/* By default. A row's cost grows with every centre that it sums, but little with grouped ones. */
enum { FIT_MOST_SUMMED_CENTRES = 8192, FIT_MOST_GROUPED_CENTRES = 131072 };

typedef struct {
    fit_matrix points;
    double *masses;  /* NULL if equal */
    uint32_t *kinds; /* ascending; centres of different kinds are never merged. NULL for one kind */
    fit_matrix errors;    /* regression with labels; otherwise no columns */
    uint32_t *rows;       /* the row of the data that each stands for; NULL if they were given */
    qipf_array leaf_ends; /* empty unless the set is grouped */
    qipf_array branch_ends;
} fit_centre_set;

size_t fit_kind_end(const fit_centre_set *set, size_t first);
/* Sorts each kind so that its outliers come first. Scoring skips a block of centres that is far
 * from the row, and a block with no outlier is skipped more often. Returns each new index. */
uint32_t *fit_arrange(fit_job *job, fit_centre_set *set);
/* Centre i goes to places[i], which must be of the same kind. */
void fit_move_centres(fit_job *job, fit_centre_set *set, const uint32_t *places);

/* Puts the set in the draft. With `kinds_are_labels`, kinds past qipf_centre_kinds are unlabelled.
 */
void fit_use_centres(fit_job *job, const fit_centre_set *set, bool kinds_are_labels);
void fit_use_width(fit_job *job, double sigma);

/* examples.c. The second puts the ids and labels of the set's rows in the draft. */
void fit_check_ids(fit_job *job);
void fit_name_centres(fit_job *job, const fit_centre_set *set);

/* reduce.c. The kernel width matters only to Cholesky pivots. */
fit_centre_set fit_reduce(fit_job *job, const fit_centre_set *set, size_t most, double sigma);
/* Says what changed between the field of all centres and the reduced one, on the same rows. */
void fit_report_reduction(fit_job *job, size_t centres_before, const fit_calibration *before,
                          const fit_calibration *after);

#endif
