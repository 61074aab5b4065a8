#include "centre_set.h"

#include <string.h>

size_t fit_kind_end(const fit_centre_set *set, size_t first) {
    size_t end = first + 1;
    while (end < set->points.rows && (!set->kinds || set->kinds[end] == set->kinds[first])) {
        end++;
    }
    return end;
}

/* In place, since the points are the largest thing that a fit holds. The first row of each cycle is
 * swapped with each of the others in turn. */
static void move_rows(fit_job *job, fit_matrix rows, const uint32_t *places) {
    fit_block *mark = job->blocks;
    size_t bytes = rows.columns * sizeof(double);
    bool *settled = FIT_NEW(job, bool, rows.rows);
    double *spare = FIT_NEW(job, double, rows.columns);
    for (size_t first = 0; first < rows.rows; first++) {
        for (size_t i = places[first]; !settled[first] && i != first; i = places[i]) {
            memcpy(spare, fit_row(rows, i), bytes);
            memcpy(fit_row(rows, i), fit_row(rows, first), bytes);
            memcpy(fit_row(rows, first), spare, bytes);
            settled[i] = true;
        }
    }
    fit_rewind(job, mark);
}

uint32_t *fit_arrange(fit_job *job, fit_centre_set *set) {
    fit_matrix points = set->points;
    uint32_t *places = FIT_NEW(job, uint32_t, points.rows);
    fit_member *order = FIT_NEW(job, fit_member, points.rows);
    for (size_t first = 0, end = 0; first < points.rows; first = end) {
        end = fit_kind_end(set, first);
        double *mean = FIT_NEW(job, double, points.columns);
        for (size_t i = first; i < end; i++) {
            for (size_t j = 0; j < points.columns; j++) {
                mean[j] += fit_row(points, i)[j] / (double)(end - first);
            }
        }
        for (size_t i = first; i < end; i++) {
            double square = fit_square_distance(fit_row(points, i), mean, points.columns);
            order[i] = (fit_member){-square, (uint32_t)i};
        }
        fit_sort_members(order + first, end - first);
    }
    for (size_t i = 0; i < points.rows; i++) {
        places[order[i].index] = (uint32_t)i;
    }
    fit_move_centres(job, set, places);
    return places;
}

void fit_move_centres(fit_job *job, fit_centre_set *set, const uint32_t *places) {
    fit_matrix points = set->points;
    move_rows(job, points, places);
    if (set->masses) {
        move_rows(job, (fit_matrix){set->masses, points.rows, 1}, places);
    }
    if (set->errors.columns) {
        move_rows(job, set->errors, places);
    }
    if (set->rows) {
        uint32_t *rows = FIT_NEW(job, uint32_t, points.rows);
        for (size_t i = 0; i < points.rows; i++) {
            rows[places[i]] = set->rows[i];
        }
        set->rows = rows;
    }
}

static qipf_array log_masses(fit_job *job, const fit_centre_set *set) {
    size_t count = set->points.rows;
    if (!set->masses) {
        return (qipf_array){0};
    }
    double largest = job->draft.kernel->summarise(set->masses, count).high;
    double *logs = FIT_NEW(job, double, count);
    for (size_t i = 0; i < count; i++) {
        logs[i] = fmax(log(set->masses[i] / largest), -700);
    }
    return (qipf_array){logs, count};
}

static qipf_array class_ends(fit_job *job, const fit_centre_set *set) {
    size_t classes = qipf_centre_kinds(&job->draft);
    double *ends = FIT_NEW(job, double, classes);
    size_t end = 0;
    for (size_t c = 0; c < classes; c++) {
        while (end < set->points.rows && set->kinds[end] <= c) {
            end++;
        }
        ends[c] = (double)end;
    }
    return (qipf_array){ends, classes};
}

void fit_use_centres(fit_job *job, const fit_centre_set *set, bool kinds_are_labels) {
    qipf_model *draft = &job->draft;
    size_t count = draft->info.centres = set->points.rows;
    draft->info.dimension = set->points.columns;
    draft->centres = (qipf_array){set->points.values, count * set->points.columns};
    draft->grouped_centres = (qipf_float_array){0};
    draft->leaf_ends = draft->branch_ends = (qipf_array){0};
    draft->shut_weight = 1;
    draft->open_leaves = draft->open_branches = 0;
    draft->log_masses = log_masses(job, set);
    draft->class_ends = kinds_are_labels ? class_ends(job, set) : (qipf_array){0};
    draft->centre_errors = (qipf_array){set->errors.values, count * set->errors.columns};
}

void fit_use_width(fit_job *job, double sigma) {
    if (!(sigma >= 1e-150 && sigma <= 1e150)) {
        fit_fail(job, QIPF_BAD_INPUT, "the data's values are too large or too small: rescale them");
    }
    double *width = FIT_NEW(job, double, 1);
    *width = sigma;
    job->draft.widths = (qipf_array){width, 1};
}
