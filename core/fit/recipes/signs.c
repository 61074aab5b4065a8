#include "signs.h"

#include "covariance.h"
#include "fit/centres/codebook.h"
#include "recipes/gaussians.h"
#include "recipes/transform.h"

#include <string.h>

enum { FOLDS = 5, NO_FOLD = FOLDS, MOST_ROWS = 20000, WIDEST = 512, FEWEST_ROWS = 50 };

/* Some rows, as the two sets of Gaussians see them. */
typedef struct {
    fit_rows rows;
    fit_matrix spread; /* with one more column, for what a projection left out */
    fit_matrix points;
} seen_rows;

static seen_rows see(fit_job *job, fit_rows rows) {
    const qipf_model *draft = &job->draft;
    size_t width = qipf_source_width(draft);
    size_t dimension = draft->info.dimension;
    seen_rows seen = {rows, fit_matrix_new(job, rows.count, qipf_spread_width(draft) + 1),
                      fit_matrix_new(job, rows.count, dimension)};
    double *room = fit_source_room(job);
    double *plain = FIT_NEW(job, double, dimension + 1);
    float *scratch = FIT_NEW(job, float, qipf_transform_scratch(width, dimension));
    bool projected = qipf_spread_is_projected(draft);
    for (size_t i = 0; i < rows.count; i++) {
        const double *row = fit_source_row(job, rows.ids[i], room);
        qipf_transform_apply(&draft->transform, draft->kernel, row, width, dimension, scratch,
                             fit_row(seen.points, i), plain);
        memcpy(fit_row(seen.spread, i), projected ? plain : row,
               (projected ? dimension + 1 : width) * sizeof *row);
    }
    return seen;
}

/* A copy of the first `columns`, with zeros in the rest of `width`. */
static fit_matrix first_columns(fit_job *job, fit_matrix matrix, size_t columns, size_t width) {
    fit_matrix copy = fit_matrix_new(job, matrix.rows, width);
    for (size_t i = 0; i < matrix.rows; i++) {
        memcpy(fit_row(copy, i), fit_row(matrix, i), columns * sizeof(double));
    }
    return copy;
}

typedef struct {
    fit_rows rows;
    fit_matrix spread;
    fit_matrix points;
    int32_t *classes; /* −1 for a row that is not learnt from */
    size_t class_count;
    size_t classes_seen;
    size_t fine_classes; /* after the others */
} lesson;

/* Leaves out rows 100 times as long as most, since one would dominate a covariance. Classes are
 * ignored unless they have three rows on average. */
static void choose_classes(fit_job *job, const seen_rows *seen, lesson *taught) {
    size_t count = seen->rows.count;
    double *lengths = FIT_NEW(job, double, 2 * count);
    bool *present = FIT_NEW(job, bool, job->class_count + 1);
    for (size_t i = 0; i < count; i++) {
        lengths[i] = lengths[count + i] = fmin(
            qipf_length(job->draft.kernel, fit_row(seen->spread, i), seen->spread.columns), 1e100);
        present[fit_class_of(job, seen->rows.ids[i])] = true;
    }
    for (size_t c = 0; c < job->class_count; c++) {
        taught->classes_seen += present[c];
    }
    bool classed = taught->classes_seen > 1 && 3 * taught->classes_seen <= count;
    taught->classes_seen = classed ? taught->classes_seen : 1;
    taught->class_count = classed ? job->class_count : 1;
    double limit = 100 * fit_quantile(lengths + count, count, 0.9);
    for (size_t i = 0; i < count; i++) {
        int32_t kind = classed ? fit_class_of(job, seen->rows.ids[i]) : 0;
        bool usable = (lengths[i] <= limit || limit == 0) && (size_t)kind < taught->class_count;
        taught->classes[i] = usable ? kind : -1;
    }
}

/* Rows marked fine may be of classes that the network lacks, so their predictions say little.
 * They are clustered, and each cluster is a class. */
static void add_fine_classes(fit_job *job, lesson *taught) {
    enum { ROWS_A_CLUSTER = 25, MOST_CLUSTERS = 16 };
    size_t width = taught->points.columns;
    uint32_t *places = FIT_NEW(job, uint32_t, taught->rows.count);
    size_t count = 0;
    for (uint32_t i = 0; i < taught->rows.count; i++) {
        places[count] = i;
        count += taught->classes[i] >= 0 && fit_is_fine(job, taught->rows.ids[i]);
    }
    if (count == 0) {
        return;
    }
    double *masses = FIT_NEW(job, double, count);
    fit_cell cell = {fit_matrix_new(job, count, width), masses, FIT_NEW(job, uint32_t, count)};
    for (size_t i = 0; i < count; i++) {
        masses[i] = 1;
        for (size_t j = 0; j < width; j++) {
            fit_row(cell.points, i)[j] =
                fit_row(taught->points, places[i])[j] - fit_row(taught->points, places[0])[j];
        }
    }
    size_t wanted = fit_min(fit_max(count / ROWS_A_CLUSTER, 1), MOST_CLUSTERS);
    taught->fine_classes = fit_quantize(job, &cell, fit_matrix_new(job, wanted, width));
    for (size_t i = 0; i < count; i++) {
        taught->classes[places[i]] = (int32_t)(taught->class_count + cell.nearest[i]);
    }
}

/* The directions that a projection leaves out count as having one variance. */
static double left_out_weight(const fit_job *job, const seen_rows *seen, const lesson *taught) {
    const qipf_info *info = &job->draft.info;
    double squares = 0;
    double rows = 0;
    for (size_t i = 0; i < seen->rows.count; i++) {
        bool used = taught->classes[i] >= 0;
        squares += used ? pow(fit_row(seen->spread, i)[seen->spread.columns - 1], 2) : 0;
        rows += used;
    }
    if (!qipf_spread_is_projected(&job->draft) || info->dimension > info->activation_width) {
        return 0;
    }
    double variance = squares / rows / (double)(info->activation_width + 1 - info->dimension);
    return 1 / sqrt(variance + 1e-3 * pow(job->draft.spread.unit, 2));
}

static void learn(fit_job *job, const lesson *taught, size_t left_out_fold) {
    int32_t *classes = FIT_NEW(job, int32_t, taught->rows.count);
    size_t class_count = taught->class_count + taught->fine_classes;
    bool *present = FIT_NEW(job, bool, class_count);
    size_t fine = 0;
    for (size_t i = 0; i < taught->rows.count; i++) {
        bool left_out = job->groups[taught->rows.ids[i]] % FOLDS == left_out_fold;
        classes[i] = left_out ? -1 : taught->classes[i];
        if (classes[i] >= (int32_t)taught->class_count && !present[classes[i]]) {
            present[classes[i]] = true;
            fine++;
        }
    }
    job->draft.spread = fit_gaussians(job, taught->spread, classes, class_count, false);
    job->draft.fine_gaussians = fine < job->draft.spread.classes ? fine : 0;
    if (taught->classes_seen > 2) {
        job->draft.between = fit_gaussians(job, taught->points, classes, class_count, true);
    }
}

static void add_signs(fit_job *job, const fit_calibration *calibration, const seen_rows *seen,
                      size_t fold) {
    const qipf_model *draft = &job->draft;
    float *scratch = fit_alloc(
        job, qipf_gaussian_scratch(&draft->spread) + qipf_gaussian_scratch(&draft->between),
        sizeof(float));
    for (size_t i = 0; i < seen->rows.count; i++) {
        if (fold == NO_FOLD || job->groups[seen->rows.ids[i]] % FOLDS == fold) {
            qipf_evidence *tile = &calibration->tiles[i / calibration->tile_rows];
            double *spread = fit_row(seen->spread, i);
            qipf_mapping row = {spread, fit_row(seen->points, i), spread, scratch};
            qipf_distances found;
            qipf_gaussian_signs(draft, &row, 1, &found);
            qipf_set_distances(tile, i % calibration->tile_rows, found);
        }
    }
}

/* The knots reach the last 2% of the rows, or the last ten if that is more. */
static void place_knots(fit_job *job, const fit_calibration *calibration) {
    fit_matrix knots = fit_matrix_new(job, QIPF_SIGNS, QIPF_SIGN_KNOTS);
    double *values = FIT_NEW(job, double, calibration->rows.count);
    double reach = qipf_clamp((double)calibration->rows.count / 10, 2, 50);
    double step = job->draft.sign_step = log(reach) / (QIPF_SIGN_KNOTS - 1);
    for (size_t sign = 0; sign < QIPF_SIGNS; sign++) {
        size_t count = 0;
        for (size_t i = 0; i < calibration->rows.count; i++) {
            fit_case at = fit_case_at(calibration, i);
            values[count] = at.tile->signs[at.row][sign];
            count += !at.tile->faults[at.row];
        }
        for (size_t knot = 0; count && knot < QIPF_SIGN_KNOTS; knot++) {
            fit_row(knots, sign)[knot] = fit_quantile(values, count, -expm1(-step * (double)knot));
        }
    }
    job->draft.sign_knots = (qipf_array){knots.values, QIPF_SIGNS * (size_t)QIPF_SIGN_KNOTS};
}

/* The fewer the classes, the less a network has drawn each row towards a point of its class, and
 * the more SPREAD sees. With two, "between them" only means that the network is unsure. With no
 * classes, one Gaussian is a crude picture, and is there only for gross faults. */
static void weigh(fit_job *job, size_t classes) {
    double *weights = FIT_NEW(job, double, QIPF_SIGNS);
    double spread = classes > 1 ? 1.6 / (double)classes : 0.1;
    weights[QIPF_SIGN_SPREAD] = job->draft.spread.origin.count ? spread : 0;
    weights[QIPF_SIGN_BETWEEN] = job->draft.between.origin.count ? 0.6 * (1 - spread) : 0;
    weights[QIPF_SIGN_FIELD] = 1 - weights[QIPF_SIGN_SPREAD] - weights[QIPF_SIGN_BETWEEN];
    job->draft.sign_weights = (qipf_array){weights, QIPF_SIGNS};
}

void fit_signs(fit_job *job, fit_rows rows, const fit_calibration *calibration, bool among) {
    qipf_model *draft = &job->draft;
    size_t width = qipf_spread_width(draft);
    size_t dimension = draft->info.dimension;
    if (draft->reads_outputs || rows.count < FEWEST_ROWS || fit_max(width, dimension) > WIDEST) {
        return;
    }
    seen_rows seen = see(job, fit_first(rows, MOST_ROWS));
    /* A projection's last coordinate says nothing about classes. */
    size_t class_columns = dimension - (draft->transform.projection.count > 0);
    lesson taught = {.rows = seen.rows,
                     .spread = first_columns(job, seen.spread, width, width),
                     .points = first_columns(job, seen.points, class_columns, dimension),
                     .classes = FIT_NEW(job, int32_t, seen.rows.count)};
    choose_classes(job, &seen, &taught);
    add_fine_classes(job, &taught);
    learn(job, &taught, NO_FOLD);
    draft->left_out_weight = left_out_weight(job, &seen, &taught);

    const qipf_gaussians whole[] = {draft->spread, draft->between};
    size_t fine_gaussians = draft->fine_gaussians;
    fit_block *mark = job->blocks;
    seen = see(job, calibration->rows);
    for (size_t fold = among ? 0 : NO_FOLD; fold < (among ? FOLDS : NO_FOLD + 1); fold++) {
        if (among) {
            learn(job, &taught, fold);
        }
        add_signs(job, calibration, &seen, fold);
        fit_progress(job, "learning the classes' spread", fold + 1, NO_FOLD + 1);
    }
    fit_rewind(job, mark);
    draft->spread = whole[0];
    draft->between = whole[1];
    draft->fine_gaussians = fine_gaussians;
    place_knots(job, calibration);
    weigh(job, taught.classes_seen);
}
