/* The recipes `centres` and `weights`, whose centres come from a file. */
#include "fit/base/neighbours.h"
#include "fit/centres/centre_set.h"
#include "recipes.h"
#include "recipes/scalar_query.h"
#include "widths.h"

#include <stdlib.h>
#include <string.h>

static fit_centre_set read_centres(fit_job *job) {
    const qipf_matrix *centres = &job->data.centres;
    const qipf_matrix *masses = &job->data.masses;
    fit_centre_set set = {.points = fit_matrix_new(job, centres->rows, centres->columns)};
    qipf_to_doubles(centres->data, centres->dtype, centres->rows * centres->columns,
                    set.points.values);
    for (size_t i = 0; i < centres->rows * centres->columns; i++) {
        if (!(fabs(set.points.values[i]) < 1e100)) {
            fit_fail(job, QIPF_BAD_INPUT,
                     "centre %zu holds %g: every value must be finite, and below 1e100",
                     i / centres->columns + 1, set.points.values[i]);
        }
    }
    if (!masses->data) {
        return set;
    }
    if (masses->rows * masses->columns != centres->rows) {
        fit_fail(job, QIPF_BAD_INPUT, "{masses} has %zu values, but there are %zu centres",
                 masses->rows * masses->columns, centres->rows);
    }
    set.masses = FIT_NEW(job, double, centres->rows);
    qipf_to_doubles(masses->data, masses->dtype, centres->rows, set.masses);
    for (size_t i = 0; i < centres->rows; i++) {
        if (!(set.masses[i] > 0 && set.masses[i] < 1e100)) {
            fit_fail(job, QIPF_BAD_INPUT, "{masses}: value %zu is %g, but masses must be positive",
                     i + 1, set.masses[i]);
        }
    }
    return set;
}

static int by_coordinates(const void *left, const void *right, void *matrix) {
    const fit_matrix *points = matrix;
    uint32_t first = *(const uint32_t *)left;
    uint32_t second = *(const uint32_t *)right;
    for (size_t j = 0; j < points->columns; j++) {
        double a = fit_row(*points, first)[j];
        double b = fit_row(*points, second)[j];
        if (a != b) {
            return a < b ? -1 : 1;
        }
    }
    return (first > second) - (first < second);
}

static uint32_t *identity(fit_job *job, size_t count) {
    uint32_t *indices = FIT_NEW(job, uint32_t, count);
    for (uint32_t i = 0; i < count; i++) {
        indices[i] = i;
    }
    return indices;
}

static fit_centre_set pick(fit_job *job, const fit_centre_set *set, fit_rows rows) {
    fit_centre_set picked = {.points = fit_matrix_new(job, rows.count, set->points.columns),
                             .masses = set->masses ? FIT_NEW(job, double, rows.count) : NULL};
    for (size_t i = 0; i < rows.count; i++) {
        memcpy(fit_row(picked.points, i), fit_row(set->points, rows.ids[i]),
               set->points.columns * sizeof(double));
        if (set->masses) {
            picked.masses[i] = set->masses[rows.ids[i]];
        }
    }
    return picked;
}

static uint32_t *sorted_order(fit_job *job, fit_matrix points) {
    uint32_t *order = identity(job, points.rows);
    qsort_r(order, points.rows, sizeof *order, by_coordinates, &points);
    return order;
}

/* Scalar centres are stored in ascending order; others stay as they were given. */
static void sort_if_scalar(fit_job *job, fit_centre_set *set) {
    if (set->points.columns == 1 && set->masses) {
        *set = pick(job, set, (fit_rows){sorted_order(job, set->points), set->points.rows});
    } else if (set->points.columns == 1) {
        fit_sort(set->points.values, set->points.rows);
    }
}

/* For each centre, itself and its duplicates. */
static qipf_skips *duplicates_of(fit_job *job, fit_matrix points) {
    uint32_t *order = points.columns == 1 ? identity(job, points.rows) : sorted_order(job, points);
    qipf_skips *skips = FIT_NEW(job, qipf_skips, points.rows);
    for (size_t first = 0, end = 0; first < points.rows; first = end) {
        while (end < points.rows &&
               fit_square_distance(fit_row(points, order[first]), fit_row(points, order[end]),
                                   points.columns) == 0) {
            end++;
        }
        for (size_t i = first; i < end; i++) {
            skips[order[i]] = (qipf_skips){order + first, end - first};
        }
    }
    return skips;
}

static void standardise(fit_job *job, fit_matrix weights) {
    qipf_model *draft = &job->draft;
    double mean = 0;
    double deviation = fit_deviation(job, weights.values, weights.rows, &mean);
    for (size_t i = 0; i < weights.rows; i++) {
        weights.values[i] = (weights.values[i] - mean) / deviation;
    }
    size_t width = draft->info.output_width;
    size_t per_row = draft->query == QIPF_QUERY_EACH ? width : 1;
    double *outputs = FIT_NEW(job, double, width);
    double *queries = FIT_NEW(job, double, (job->rows.count * per_row + width));
    size_t count = 0;
    for (size_t i = 0; i < job->rows.count; i++) {
        size_t top = 0;
        fit_read_row(job, &job->data.rows.outputs, job->rows.ids[i], outputs);
        qipf_check_outputs(draft, outputs, &top);
        count += qipf_scalar_queries(draft, outputs, width, top, queries + count);
    }
    draft->query_deviation = fit_deviation(job, queries, count, &draft->query_mean);
}

static void choose_widths(fit_job *job, fit_matrix points) {
    const qipf_fit_settings *settings = &job->settings;
    if (points.columns == 1) {
        fit_scalar_widths(job, points.values, points.rows,
                          settings->recipe == QIPF_RECIPE_WEIGHTS ? 1 : 0);
    } else if (settings->silverman.count || job->asked->query) {
        fit_fail(job, QIPF_BAD_USAGE, "{silverman} and {query} apply to centres of one column");
    } else {
        fit_use_width(job, settings->sigma > 0 ? settings->sigma
                                               : 0.35 * fit_neighbour_distance(job, points, NULL));
    }
}

/* What the calibration rows are. */
typedef struct {
    qipf_network_rows source;
    fit_rows rows;
    const qipf_skips *skips;
} held_rows;

static size_t most_calibration_rows(const fit_centre_set *set) {
    return set->points.columns == 1 ? 200000 : 20000;
}

static held_rows centres_as_rows(fit_job *job, const fit_centre_set *set) {
    fit_matrix points = set->points;
    uint32_t *ids = identity(job, points.rows);
    fit_shuffle(job, ids, points.rows);
    held_rows result = {
        .source.activations = {points.values, points.rows, points.columns, QIPF_F64},
        .rows = fit_first((fit_rows){ids, points.rows}, most_calibration_rows(set)),
        .skips = duplicates_of(job, points)};
    if (result.skips[0].count == points.rows) {
        fit_warn(job, "All centres are the same point, so it calibrates against itself. Bring "
                      "{outputs} or {activations} to calibrate on.");
        result.skips = NULL;
    }
    return result;
}

/* A calibration row cannot be left out of reduced centres, which are averages. So the centres that
 * will calibrate are taken out first, with their duplicates. */
static void hold_out(fit_job *job, fit_centre_set *set, held_rows *held) {
    size_t count = set->points.rows;
    bool *is_held = FIT_NEW(job, bool, count); /* by a centre's first duplicate */
    uint32_t *ids = FIT_NEW(job, uint32_t, held->rows.count);
    size_t wanted = fit_min(fit_max(count / 10, fit_min(count / 4, 1000)), 10000);
    size_t taken = 0;
    size_t removed = 0;
    for (size_t i = 0; i < held->rows.count && taken < fit_max(wanted, 1); i++) {
        qipf_skips same = held->skips[held->rows.ids[i]];
        if (is_held[same.indices[0]] || removed + same.count <= count / 2) {
            removed += is_held[same.indices[0]] ? 0 : same.count;
            is_held[same.indices[0]] = true;
        }
        ids[taken++] = held->rows.ids[i];
    }
    uint32_t *kept = FIT_NEW(job, uint32_t, count);
    size_t kept_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!is_held[held->skips[i].indices[0]]) {
            kept[kept_count++] = i;
        }
    }
    *set = pick(job, set, (fit_rows){kept, kept_count});
    held->rows = (fit_rows){ids, taken};
    held->skips = NULL;
}

fit_calibration fit_given_centres(fit_job *job) {
    const qipf_fit_settings *settings = &job->settings;
    fit_centre_set set = read_centres(job);
    if (settings->recipe == QIPF_RECIPE_WEIGHTS && set.points.columns != 1) {
        fit_fail(job, QIPF_BAD_INPUT, "the recipe 'weights' takes one column of weights, not %zu",
                 set.points.columns);
    }
    if (settings->standardise) {
        standardise(job, set.points);
    }
    sort_if_scalar(job, &set);
    choose_widths(job, set.points);
    held_rows held = {job->data.rows, fit_first(job->rows, most_calibration_rows(&set)), NULL};
    if (job->rows.count == 0) {
        held = centres_as_rows(job, &set);
    }
    size_t most = settings->max_centres ? settings->max_centres
                  : settings->reduce    ? FIT_MOST_SUMMED_CENTRES
                                        : SIZE_MAX;
    size_t given = set.points.rows;
    fit_note(job, "Recipe: %s, with %zu centre%s of dimension %zu and a kernel width of %.4g.",
             qipf_recipe_names[settings->recipe], given, given == 1 ? "" : "s", set.points.columns,
             job->draft.widths.values[0]);
    if (given <= most) {
        fit_use_centres(job, &set, false);
        return fit_gather(job, &held.source, held.rows, held.skips, "calibrating");
    }

    if (held.skips) {
        hold_out(job, &set, &held);
    }
    fit_use_centres(job, &set, false);
    fit_calibration before = fit_gather(job, &held.source, fit_first(held.rows, 2000), NULL, NULL);
    set = fit_reduce(job, &set, most, job->draft.widths.values[0]);
    sort_if_scalar(job, &set);
    fit_use_centres(job, &set, false);
    fit_calibration after = fit_gather(job, &held.source, held.rows, NULL, "calibrating");
    fit_report_reduction(job, given, &before, &after);
    return after;
}
