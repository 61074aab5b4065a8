/* The recipe `reference`: held-out examples are the centres.
 *
 * A calibration row must be as new to the model as a row of traffic is. So the rows that the
 * transform is learnt from never calibrate, and each other row is scored with its own centre and
 * its group left out. Two kinds of reference never make their calibration rows centres at all:
 *
 * - Reduced centres are averages, from which no row can be left out.
 * - With ties, leaving a row out gives its label away. Of 1,000 equal rows with 800 right, a right
 *   one sees 799 right neighbours and a wrong one 800, and the error model would learn just that.
 */
#include "design.h"
#include "fit/centres/effort.h"
#include "fit/centres/grouping.h"
#include "recipes.h"
#include "signs.h"

enum {
    FEWEST_ROWS = 10,
    FEWEST_GIVEN_GROUPS = 4,
    MOST_CALIBRATION_ROWS = 20000,
    MOST_HELD_OUT = 10000,
    MOST_UNGROUPED = 2048 /* to sum these costs little more than to search them */
};

static void describe(fit_job *job, const fit_design *design) {
    const qipf_model *draft = &job->draft;
    fit_note(job,
             "Recipe: reference, with %zu centres of dimension %zu from the %s (%s), and a kernel "
             "width of %.4g.",
             draft->info.centres, draft->info.dimension,
             qipf_field_reads_summaries(draft) ? "summaries of the log-probabilities"
             : draft->reads_outputs            ? "outputs"
                                               : "activations",
             design->words, draft->widths.values[0]);
}

static const uint32_t *arrange(fit_job *job, fit_centre_set *set) {
    bool grouped = set->points.rows > MOST_UNGROUPED && !job->settings.exact;
    return grouped ? fit_group_centres(job, set) : fit_arrange(job, set);
}

static void report_merit(fit_job *job, fit_merit before, fit_merit after) {
    if (job->classes && !isnan(before.auroc)) {
        fit_record(job, "reduction_auroc_change", after.auroc - before.auroc);
        fit_note(job, "Error AUROC on those rows is %.3f with all centres and %.3f reduced.",
                 before.auroc, after.auroc);
    } else if (job->errors) {
        fit_note(job, "Their relative interval score is %.3f with all centres and %.3f reduced.",
                 before.loss, after.loss);
    }
}

static fit_calibration fit_held_out(fit_job *job, size_t most) {
    size_t count = job->rows.count;
    size_t wanted = fit_max(MOST_HELD_OUT, fit_rows_for(job, FIT_MOST_SEQUENCES));
    size_t kept = fit_groups_end(job, 0, count - fit_min(count * 2 / 5, wanted));
    kept = fit_min(kept, job->group_count - 1);
    fit_rows held = fit_first(fit_groups(job, kept, job->group_count), MOST_CALIBRATION_ROWS);
    fit_rows rows = fit_groups(job, 0, kept);
    fit_design design = fit_choose_design(job, fit_groups_aside(job, job->group_count), kept);
    fit_embedding embedding = fit_embed(job, &design, rows);
    /* Centres that will be reduced are scored only once, which repays grouping only for many. */
    if (rows.count <= most || rows.count > FIT_MOST_SUMMED_CENTRES) {
        arrange(job, &embedding.set);
    }
    fit_use_embedding(job, &design, &embedding);
    if (rows.count <= most) {
        describe(job, &design);
    }
    fit_choose_effort(job, &embedding.set, held, NULL, rows.count <= most);
    fit_calibration before = fit_gather(job, &job->data.rows, held, NULL, "scoring held-out rows");
    if (rows.count <= most) {
        fit_name_centres(job, &embedding.set);
        fit_note(
            job, "Reduced %zu centres to %zu just by holding the others out to calibrate on%s.",
            count, rows.count, count > most || !job->has_ties ? "" : ", since many rows are equal");
        fit_signs(job, rows, &before, false);
        return before;
    }
    fit_merit merit = fit_has_labels(job) ? fit_try_labels(job, &before) : (fit_merit){0};

    if (!job->classes && most < 4 * job->draft.info.classes) {
        embedding.set.kinds = NULL; /* predicted classes need not stay apart */
    }
    embedding.set = fit_reduce(job, &embedding.set, most, fit_sigma_of(job, &design, &embedding));
    arrange(job, &embedding.set);
    fit_use_embedding(job, &design, &embedding);
    describe(job, &design);
    fit_choose_effort(job, &embedding.set, held, NULL, true);
    fit_calibration after = fit_gather(job, &job->data.rows, held, NULL, "calibrating");
    fit_name_centres(job, &embedding.set);
    fit_report_reduction(job, job->rows.count, &before, &after);
    if (fit_has_labels(job)) {
        report_merit(job, merit, fit_try_labels(job, &after));
    }
    fit_signs(job, rows, &after, false);
    return after;
}

fit_calibration fit_reference(fit_job *job) {
    if (job->data.groups.data && job->group_count < FEWEST_GIVEN_GROUPS) {
        fit_fail(job, QIPF_BAD_INPUT,
                 "too few different values in {groups} (%zu): whole groups are held out, so bring "
                 "at least %d, and better hundreds",
                 job->group_count, FEWEST_GIVEN_GROUPS);
    }
    if ((job->data.groups.data ? job->rows.count : job->group_count) < FEWEST_ROWS) {
        fit_fail(job, QIPF_BAD_INPUT,
                 "too few different rows (%zu) for a reference: bring at least 300 held-out "
                 "examples, and better a few thousand",
                 job->group_count);
    }
    size_t most = job->settings.max_centres ? job->settings.max_centres : FIT_MOST_GROUPED_CENTRES;
    /* The head of a model of sequences takes the rows past the calibration rows to be no centres.
     */
    bool many_tokens = job->data.sequences && job->rows.count > MOST_CALIBRATION_ROWS;
    if (job->rows.count > most || job->has_ties || many_tokens) {
        return fit_held_out(job, most);
    }
    size_t aside = fit_groups_aside(job, job->group_count);
    fit_design design = fit_choose_design(job, aside, job->group_count);
    fit_embedding embedding = fit_embed(job, &design, job->rows);
    const uint32_t *moved = arrange(job, &embedding.set);
    for (size_t i = 0; i < job->rows.count; i++) {
        embedding.places[i] = moved[embedding.places[i]];
    }
    const qipf_skips *skips = fit_skips(job, job->rows, embedding.places);
    fit_use_embedding(job, &design, &embedding);
    describe(job, &design);
    fit_name_centres(job, &embedding.set);
    fit_rows rows = fit_first(fit_groups(job, aside, job->group_count), MOST_CALIBRATION_ROWS);
    fit_choose_effort(job, &embedding.set, rows, skips, true);
    fit_calibration calibration = fit_gather(job, &job->data.rows, rows, skips, "calibrating");
    fit_signs(job, job->rows, &calibration, true);
    return calibration;
}
