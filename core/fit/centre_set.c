#include "centre_set.h"

#include <string.h>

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
    size_t classes = job->draft.info.classes;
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

/* 0 if every other point is the same as this one. */
static double tenth_neighbour(fit_matrix points, size_t index) {
    enum { NEIGHBOURS = 10 };
    double nearest[NEIGHBOURS + 1];
    size_t found = 0;
    for (size_t i = 0; i < points.rows; i++) {
        double square =
            fit_square_distance(fit_row(points, index), fit_row(points, i), points.columns);
        size_t at = found;
        while (at > 0 && nearest[at - 1] > square) {
            at--;
        }
        if (square > 0 && at < NEIGHBOURS && !(at > 0 && nearest[at - 1] == square)) {
            memmove(nearest + at + 1, nearest + at, (found - at) * sizeof *nearest);
            nearest[at] = square;
            found = fit_min(found + 1, NEIGHBOURS);
        }
    }
    return found ? sqrt(nearest[found - 1]) : 0;
}

double fit_neighbour_distance(fit_job *job, fit_matrix points) {
    enum { PROBES = 201 };
    size_t probes = fit_min(PROBES, points.rows);
    double *distances = FIT_NEW(job, double, probes);
    for (size_t i = 0; i < probes; i++) {
        distances[i] = tenth_neighbour(points, i * points.rows / probes);
    }
    double median = fit_quantile(distances, probes, 0.5);
    return median > 0 ? median : 1;
}
