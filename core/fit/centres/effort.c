#include "effort.h"

#include "field/nearest.h"
#include "recipes/gather.h"

enum {
    MOST_ROWS = 1500,
    FEWEST_ROWS = 100,
    FEWEST_LEAVES = 10,
    MOST_STRICT_CENTRES = 50000,
    NEIGHBOURS = QIPF_USUAL_NEIGHBOURS
};

/* What a search may lose. The first two must hold for 99% of rows. */
typedef struct {
    double log_p;
    double rank;
    double missed_neighbours;
} errors;

/* Where activations come with classes, the field is under half of `novelty`, and an error in its
 * rank reaches `novelty` only in part. That is made use of where a search costs enough to matter.
 */
static errors allowed_errors(const fit_job *job, const fit_centre_set *set) {
    bool diluted = !job->draft.reads_outputs && job->class_count > 1;
    return diluted && set->points.rows > MOST_STRICT_CENTRES ? (errors){0.25, 0.012, 0.035}
                                                             : (errors){0.15, 0.0075, 0.025};
}

/* What the draft's field says about some rows. */
typedef struct {
    size_t count;
    double *log_p;
    double *ranks;
    qipf_near_centre *nearest; /* NEIGHBOURS for each row */
} findings;

static double *ranks_of(fit_job *job, const double *values, size_t count) {
    double *ranks = FIT_NEW(job, double, count);
    for (size_t i = 0; i < count; i++) {
        size_t below = 0;
        for (size_t other = 0; other < count; other++) {
            below += values[other] < values[i] - qipf_tie_margin(values[i]);
        }
        ranks[i] = (double)below / (double)count;
    }
    return ranks;
}

static findings examine(fit_job *job, fit_rows rows, const qipf_skips *skips) {
    const qipf_model *draft = &job->draft;
    qipf_buffers buffers = fit_buffers(job);
    buffers.neighbours = NEIGHBOURS;
    findings found = {.log_p = FIT_NEW(job, double, rows.count),
                      .nearest = FIT_NEW(job, qipf_near_centre, rows.count * NEIGHBOURS)};
    qipf_evidence *tile = FIT_NEW(job, qipf_evidence, 1);
    double *room = fit_room_for_rows(job, buffers.tile_rows);
    for (size_t done = 0; done < rows.count; done += tile->count) {
        fit_rows next = {rows.ids + done, fit_min(buffers.tile_rows, rows.count - done)};
        fit_gather_tile(job, &job->data.rows, next, skips, &buffers, room, tile);
        for (size_t row = 0; row < tile->count; row++) {
            if (!tile->faults[row]) {
                qipf_near_centre *nearest = found.nearest + found.count * NEIGHBOURS;
                size_t listed = qipf_nearest_centres(&draft->cloud, &buffers.probes[row], nearest);
                while (listed < NEIGHBOURS) {
                    nearest[listed++] = (qipf_near_centre){SIZE_MAX, INFINITY};
                }
                found.log_p[found.count++] = tile->log_p[row];
            }
        }
        fit_progress(job, "checking the groups against the exact sum", done + tile->count,
                     rows.count);
    }
    found.ranks = ranks_of(job, found.log_p, found.count);
    return found;
}

/* A centre as near as the one that was wanted, to within its rounding, does as well. */
static size_t count_missed(const qipf_near_centre *wanted, const qipf_near_centre *found) {
    size_t missed = 0;
    for (size_t i = 0; i < NEIGHBOURS; i++) {
        bool met = false;
        for (size_t other = 0; other < NEIGHBOURS; other++) {
            met |= found[other].centre == wanted[i].centre;
        }
        missed += !met && found[i].distance > wanted[i].distance * 1.001 + 0.01;
    }
    return missed;
}

static errors compare(fit_job *job, const findings *exact, const findings *found) {
    size_t count = exact->count;
    if (found->count != count) {
        return (errors){INFINITY, 1, 1};
    }
    fit_matrix gaps = fit_matrix_new(job, 2, count);
    size_t missed = 0;
    for (size_t i = 0; i < count; i++) {
        /* Far from every centre, log p is huge and only its relative error matters. */
        fit_row(gaps, 0)[i] =
            fabs(found->log_p[i] - exact->log_p[i]) / fmax(1, -exact->log_p[i] / 50);
        fit_row(gaps, 1)[i] = fabs(found->ranks[i] - exact->ranks[i]);
        missed += count_missed(exact->nearest + i * NEIGHBOURS, found->nearest + i * NEIGHBOURS);
    }
    return (errors){fit_quantile(fit_row(gaps, 0), count, 0.99),
                    fit_quantile(fit_row(gaps, 1), count, 0.99),
                    (double)missed / (double)(count * NEIGHBOURS)};
}

static void use_groups(fit_job *job, const fit_centre_set *set) {
    qipf_model *draft = &job->draft;
    float *points = FIT_NEW(job, float, draft->centres.count);
    for (size_t i = 0; i < draft->centres.count; i++) {
        points[i] = (float)qipf_clamp(draft->centres.values[i], -FLT_MAX, FLT_MAX);
    }
    draft->grouped_centres = (qipf_float_array){points, draft->centres.count};
    draft->centres = (qipf_array){0};
    draft->leaf_ends = set->leaf_ends;
    draft->branch_ends = set->branch_ends;
}

static findings search_with(fit_job *job, size_t leaves, double shut_weight, fit_rows rows,
                            const qipf_skips *skips) {
    /* The opened branches hold this many leaves for each that is opened. */
    const double choice = 6;
    qipf_model *draft = &job->draft;
    draft->open_leaves = leaves;
    draft->open_branches = (size_t)ceil(choice * (double)leaves * (double)draft->branch_ends.count /
                                        (double)draft->leaf_ends.count);
    draft->shut_weight = shut_weight;
    qipf_grouping grouping = qipf_grouping_of(draft);
    qipf_tree_set_effort(&draft->cloud.tree, &grouping);
    return examine(job, rows, skips);
}

/* log p is nearly linear in the weight, so its values at weights 1 and 2 give the best by least
 * squares. Rows that are far off for other reasons are left out. */
static double best_shut_weight(const findings *exact, const findings *one, const findings *two) {
    double product = 0;
    double square = 1e-3; /* keeps the weight at 1 where it hardly matters */
    for (size_t i = 0; i < fit_min(exact->count, fit_min(one->count, two->count)); i++) {
        double lacking = exact->log_p[i] - one->log_p[i];
        double gain = two->log_p[i] - one->log_p[i];
        product += fabs(lacking) < 1 ? lacking * gain : 0;
        square += fabs(lacking) < 1 ? gain * gain : 0;
    }
    return qipf_clamp(1 + product / square, 0.5, 3);
}

/* The default keeps so many centres only because a search usually looks at few of them. */
static void warn_if_slow(fit_job *job, double looked_at) {
    if (!job->settings.max_centres && looked_at > 2 * FIT_MOST_SUMMED_CENTRES) {
        fit_warn(
            job,
            "These rows fall into no tight groups, so scoring one looks at about %.0f centres. "
            "With {max_centres} %d it would be up to %.0f times as fast.",
            looked_at, FIT_MOST_SUMMED_CENTRES, looked_at / FIT_MOST_SUMMED_CENTRES);
    }
}

static void report_errors(fit_job *job, errors found, size_t rows) {
    double looked_at = qipf_tree_work(&job->draft.cloud.tree);
    fit_record(job, "search_log_density_error", found.log_p);
    fit_record(job, "search_rank_error", found.rank);
    fit_record(job, "search_recall", 1 - found.missed_neighbours);
    fit_note(
        job,
        "The centres are in %zu groups, and a row looks at about %.0f groups and centres. On "
        "%zu rows, that found %.1f%% of the ten nearest centres, and for 99%% of them log "
        "density was within %.2g of the exact sum and its rank within %.2g. {exact} sums every "
        "centre.",
        job->draft.leaf_ends.count, looked_at, rows, 100 * (1 - found.missed_neighbours),
        found.log_p, found.rank);
    warn_if_slow(job, looked_at);
}

void fit_choose_effort(fit_job *job, const fit_centre_set *set, fit_rows rows,
                       const qipf_skips *skips, bool report) {
    qipf_model *draft = &job->draft;
    if (!set->leaf_ends.count || rows.count < FEWEST_ROWS) {
        return;
    }
    rows = fit_first(rows, MOST_ROWS);
    errors allowed = allowed_errors(job, set);
    fit_require(job, qipf_model_prepare(draft, job->error));
    findings exact = examine(job, rows, skips);
    fit_block *mark = job->blocks;
    use_groups(job, set);
    fit_require(job, qipf_model_prepare(draft, job->error));
    const qipf_tree *tree = &draft->cloud.tree;
    for (size_t leaves = FEWEST_LEAVES; tree->depth && exact.count >= FEWEST_ROWS;
         leaves += leaves / (leaves < 40 ? 4 : 8)) {
        findings one = search_with(job, leaves, 1, rows, skips);
        if (qipf_tree_work(tree) > 0.5 * (double)set->points.rows) {
            break;
        }
        /* No weight makes up for a search that falls far short, so a large step is safe. */
        if (compare(job, &exact, &one).rank > 4 * allowed.rank) {
            leaves += leaves / 4;
            continue;
        }
        findings two = search_with(job, leaves, 2, rows, skips);
        findings found =
            search_with(job, leaves, best_shut_weight(&exact, &one, &two), rows, skips);
        errors lost = compare(job, &exact, &found);
        if (lost.log_p <= allowed.log_p && lost.rank <= allowed.rank &&
            lost.missed_neighbours <= allowed.missed_neighbours) {
            if (report) {
                report_errors(job, lost, exact.count);
            }
            return;
        }
    }
    if (report) {
        fit_note(job, "Every row sums all the centres, since searching groups of them would lose "
                      "too much or save too little. A lower {max_centres} makes scoring faster.");
        warn_if_slow(job, (double)set->points.rows);
    }
    fit_rewind(job, mark);
    fit_use_centres(job, set, draft->class_ends.count > 0);
}
