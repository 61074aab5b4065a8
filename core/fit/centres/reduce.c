/* Fewer centres for the same field (§7.2). Each kind is cut into cells small enough for a
 * codebook, and each code gets the mass of the points nearest to it. */
#include "centre_set.h"
#include "codebook.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_CELL = 1 << 20 }; /* points × codes */

typedef struct {
    fit_job *job;
    const fit_centre_set *from;
    fit_centre_set to;
    double sigma;
    size_t done;
} reduction;

static fit_cell gather_cell(reduction *work, const fit_member *members, size_t count,
                            double *mean) {
    const fit_centre_set *from = work->from;
    size_t width = from->points.columns;
    double *masses = FIT_NEW(work->job, double, count);
    fit_cell cell = {fit_matrix_new(work->job, count, width), masses,
                     FIT_NEW(work->job, uint32_t, count)};
    for (size_t i = 0; i < count; i++) {
        masses[i] = from->masses ? from->masses[members[i].index] : 1;
        for (size_t j = 0; j < width; j++) {
            mean[j] += fit_row(from->points, members[i].index)[j] / (double)count;
        }
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < width; j++) {
            fit_row(cell.points, i)[j] = fit_row(from->points, members[i].index)[j] - mean[j];
        }
    }
    return cell;
}

static void reduce_cell(reduction *work, const fit_member *members, size_t count, size_t budget) {
    fit_job *job = work->job;
    const fit_centre_set *from = work->from;
    fit_centre_set *to = &work->to;
    fit_block *mark = job->blocks;
    double *mean = FIT_NEW(job, double, from->points.columns);
    fit_cell cell = gather_cell(work, members, count, mean);
    fit_matrix codes = fit_matrix_new(job, fit_min(budget, count), from->points.columns);
    codes.rows = job->settings.reduce == QIPF_REDUCE_CHOLESKY
                     ? fit_cholesky_pivots(job, &cell, work->sigma, codes)
                     : fit_quantize(job, &cell, codes);

    size_t *places = FIT_NEW(job, size_t, codes.rows);  /* in `to`, plus one */
    double *closest = FIT_NEW(job, double, codes.rows); /* of each code's own points, squared */
    for (size_t i = 0; i < count; i++) {
        size_t code = cell.nearest[i];
        double square =
            fit_square_distance(fit_row(cell.points, i), fit_row(codes, code), codes.columns);
        if (!places[code]) {
            closest[code] = INFINITY;
            for (size_t j = 0; j < codes.columns; j++) {
                fit_row(to->points, to->points.rows)[j] = fit_row(codes, code)[j] + mean[j];
            }
            to->kinds[to->points.rows] = from->kinds ? from->kinds[members[i].index] : 0;
            places[code] = ++to->points.rows;
        }
        if (from->rows && square < closest[code]) {
            closest[code] = square;
            to->rows[places[code] - 1] = from->rows[members[i].index];
        }
        double share = cell.masses[i] / (to->masses[places[code] - 1] += cell.masses[i]);
        for (size_t j = 0; j < from->errors.columns; j++) {
            double *error = &fit_row(to->errors, places[code] - 1)[j];
            *error += share * (fit_row(from->errors, members[i].index)[j] - *error);
        }
    }
    fit_rewind(job, mark);
    fit_progress(job, "reducing the centres", work->done += count, from->points.rows);
}

static const double *farthest_from(fit_matrix points, const fit_member *members, size_t count,
                                   const double *origin) {
    const double *farthest = origin;
    double most = 0;
    for (size_t i = 0; i < count; i++) {
        const double *point = fit_row(points, members[i].index);
        double square = fit_square_distance(point, origin, points.columns);
        farthest = square > most ? point : farthest;
        most = square > most ? square : most;
    }
    return farthest;
}

/* Halves a large cell across the line between two distant points. */
static void reduce_members(reduction *work, fit_member *members, size_t count, size_t budget) {
    if (budget < 2 || count * fit_min(budget, count) <= LARGEST_CELL) {
        reduce_cell(work, members, count, budget);
        return;
    }
    fit_matrix points = work->from->points;
    const double *one = farthest_from(points, members, count, fit_row(points, members[0].index));
    const double *other = farthest_from(points, members, count, one);
    for (size_t i = 0; i < count; i++) {
        const double *point = fit_row(points, members[i].index);
        members[i].position = fit_square_distance(point, one, points.columns) -
                              fit_square_distance(point, other, points.columns);
    }
    fit_sort_members(members, count);
    reduce_members(work, members, count / 2, budget / 2);
    reduce_members(work, members + count / 2, count - count / 2, budget - budget / 2);
}

fit_centre_set fit_reduce(fit_job *job, const fit_centre_set *set, size_t most, double sigma) {
    size_t count = set->points.rows;
    size_t kinds = 0;
    for (size_t first = 0; first < count; first = fit_kind_end(set, first)) {
        kinds++;
    }
    if (most < kinds) {
        fit_fail(job, QIPF_BAD_USAGE,
                 "{max_centres} %zu is too few to keep %zu classes apart: each needs a centre",
                 most, kinds);
    }
    reduction work = {.job = job, .from = set, .sigma = sigma};
    work.to = (fit_centre_set){.points = fit_matrix_new(job, most, set->points.columns),
                               .masses = FIT_NEW(job, double, most),
                               .kinds = FIT_NEW(job, uint32_t, most),
                               .errors = fit_matrix_new(job, most, set->errors.columns),
                               .rows = set->rows ? FIT_NEW(job, uint32_t, most) : NULL};
    work.to.points.rows = 0;
    fit_member *members = FIT_NEW(job, fit_member, count);
    for (uint32_t i = 0; i < count; i++) {
        members[i].index = i;
    }
    /* One centre for each kind, and the rest in proportion. */
    size_t spare = most - kinds;
    for (size_t first = 0, end = 0; first < count; first = end) {
        end = fit_kind_end(set, first);
        reduce_members(&work, members + first, end - first,
                       1 + spare * end / count - spare * first / count);
    }
    return work.to;
}

static double *ranks_of(fit_job *job, const double *values, size_t count) {
    fit_member *order = FIT_NEW(job, fit_member, count);
    for (uint32_t i = 0; i < count; i++) {
        order[i] = (fit_member){values[i], i};
    }
    fit_sort_members(order, count);
    double *ranks = FIT_NEW(job, double, count);
    for (size_t i = 0; i < count; i++) {
        ranks[order[i].index] = (double)i / (double)count;
    }
    return ranks;
}

void fit_report_reduction(fit_job *job, size_t centres_before, const fit_calibration *before,
                          const fit_calibration *after) {
    fit_matrix log_p = fit_matrix_new(job, 2, before->rows.count);
    size_t count = 0;
    double shift = 0;
    for (size_t i = 0; i < before->rows.count; i++) {
        fit_case old = fit_case_at(before, i);
        fit_case new = fit_case_at(after, i);
        if (!old.tile->faults[old.row] && !new.tile->faults[new.row]) {
            fit_row(log_p, 0)[count] = old.tile->log_p[old.row];
            fit_row(log_p, 1)[count++] = new.tile->log_p[new.row];
            shift += fabs(new.tile->log_p[new.row] - old.tile->log_p[old.row]);
        }
    }
    const double *old_ranks = ranks_of(job, fit_row(log_p, 0), count);
    const double *new_ranks = ranks_of(job, fit_row(log_p, 1), count);
    double change = 0;
    for (size_t i = 0; i < count; i++) {
        change += fabs(new_ranks[i] - old_ranks[i]) / (double)count;
    }
    fit_record(job, "centres_before_reduction", (double)centres_before);
    fit_record(job, "reduction_novelty_change", change);
    fit_note(job,
             "Reduced %zu centres to %zu by %s. The cost in accuracy, on held-out rows: log "
             "density moves by %.2g and novelty by %.2g on average.",
             centres_before, job->draft.info.centres,
             job->settings.reduce == QIPF_REDUCE_CHOLESKY ? "Cholesky pivots" : "quantising",
             shift / (double)count, change);
}
