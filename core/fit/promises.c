#include "promises.h"

#include "base/weights.h"
#include "build.h"
#include "calibration/label_doubts.h"
#include "recipes/gather.h"
#include "sequences/sequences.h"

enum { FEWEST_ROWS = 200, MOST_TRIAL_ROWS = 6000, MOST_HELD_ROWS = 3000 };

/* ---- Holding out ---- */

static size_t stratum_of(const fit_job *job, size_t id) {
    return (size_t)(job->draft.right_or_wrong ? job->classes[id] + 1 : fit_class_of(job, id));
}

/* Marks the groups that hold the latest quarter of each class. Taken over the whole file, that
 * quarter would be classes never seen before if the file is sorted by class. */
static bool *latest_groups(fit_job *job) {
    size_t classes = fit_max(job->class_count, 2) + 1;
    double *left = FIT_NEW(job, double, classes);
    fit_member *order = FIT_NEW(job, fit_member, job->group_count);
    for (uint32_t group = 0; group < job->group_count; group++) {
        fit_rows rows = fit_groups(job, group, group + 1);
        order[group] = (fit_member){-(double)rows.ids[0], group};
        left[stratum_of(job, rows.ids[0])] += (double)rows.count / 4;
    }
    fit_sort_members(order, job->group_count);
    bool *held = FIT_NEW(job, bool, job->group_count);
    for (size_t i = 0; i < job->group_count; i++) {
        fit_rows rows = fit_groups(job, order[i].index, order[i].index + 1);
        double *room = &left[stratum_of(job, rows.ids[0])];
        /* By chance where the group does not fit whole, so that rare classes get their share. */
        held[order[i].index] = fit_uniform(job) * (double)rows.count < *room;
        *room -= (double)rows.count;
    }
    return held;
}

/* Leaves the job with only the groups for which `held` is `wanted`, and about `most` rows. */
static void keep_groups(fit_job *job, const bool *held, bool wanted, size_t most) {
    uint32_t *ids = FIT_NEW(job, uint32_t, job->rows.count);
    size_t *starts = FIT_NEW(job, size_t, job->group_count + 1);
    size_t groups = 0;
    for (size_t group = 0; group < job->group_count && starts[groups] < most; group++) {
        fit_rows rows = fit_first(fit_groups(job, group, group + 1), most / 20);
        for (size_t i = 0; held[group] == wanted && i < rows.count; i++) {
            ids[starts[groups] + i] = rows.ids[i];
        }
        if (held[group] == wanted) {
            starts[groups + 1] = starts[groups] + rows.count;
            groups++;
        }
    }
    job->rows = (fit_rows){ids, starts[groups]};
    job->group_starts = starts;
    job->group_count = groups;
}

/* ---- Measuring ---- */

/* How often something happened on the held-out rows, and how often it should have. */
typedef struct {
    double rows;
    double happened;
    double variance; /* if the rows were independent */
    fit_group_sum excess;
    fit_group_sum sizes;
} tally;

enum { FLAGGED, MISSED, WRONG, WRONG_WHEN_SURE, TALLIES };

/* A held-out row's group, and how many rows it stands for. */
typedef struct {
    uint32_t group;
    double weight;
} witness;

static void add(tally *to, witness row, double happened, double chance) {
    to->rows += row.weight;
    to->happened += row.weight * happened;
    to->variance += row.weight * row.weight * chance * (1 - chance);
    fit_add_in_group(&to->excess, row.group, row.weight * (happened - chance));
    fit_add_in_group(&to->sizes, row.group, row.weight);
}

static void tally_error(const qipf_batch *results, size_t row, witness held, bool wrong,
                        tally tallies[TALLIES]) {
    double chance = *qipf_numbers(results, QIPF_RESULT_ERROR_PROBABILITY, row);
    add(&tallies[WRONG], held, wrong, chance);
    if (chance < 0.1) {
        add(&tallies[WRONG_WHEN_SURE], held, wrong, chance);
    }
}

static void tally_row(fit_job *trial, const qipf_batch *results, size_t row, uint32_t id,
                      double *targets, tally tallies[TALLIES]) {
    const qipf_info *info = &trial->draft.info;
    witness held = {trial->groups[id], 1};
    add(&tallies[FLAGGED], held, *qipf_flags(results, QIPF_RESULT_FLAGGED, row), info->flag_rate);
    if (!fit_is_labelled(trial, id)) {
        return;
    }
    held.weight = fit_weight(trial, id);
    double missed = 0;
    if (trial->classes) {
        bool wrong = fit_is_wrong(trial, id);
        tally_error(results, row, held, wrong, tallies);
        if (trial->draft.label_biases.count) {
            add(&tallies[MISSED], held, !fit_doubts_hold(trial, id, results, row),
                1 - info->coverage);
        }
        if (trial->draft.right_or_wrong) {
            return;
        }
        missed = !qipf_flags(results, QIPF_RESULT_PREDICTION_SET, row)[trial->classes[id]];
    } else {
        const double *bounds = qipf_numbers(results, QIPF_RESULT_INTERVALS, row);
        fit_read_row(trial, &trial->data.labels, id, targets);
        for (size_t j = 0; j < info->output_width; j++) {
            bool inside = targets[j] >= bounds[2 * j] && targets[j] <= bounds[2 * j + 1];
            missed += !inside / (double)info->output_width;
        }
    }
    add(&tallies[MISSED], held, missed, 1 - info->coverage);
}

static void score_held_out(fit_job *trial, const qipf_model *model, fit_rows rows,
                           tally tallies[TALLIES]) {
    qipf_buffers buffers;
    if (!qipf_buffers_for(model, QIPF_TILE, trial->workspace, &buffers)) {
        fit_fail(trial, QIPF_NO_MEMORY, "out of memory");
    }
    double *room = fit_room_for_rows(trial, buffers.tile_rows);
    double *targets = FIT_NEW(trial, double, model->info.output_width);
    qipf_batch results;
    qipf_results_place(model, buffers.tile_rows, buffers.results, &results);
    for (size_t first = 0; first < rows.count; first += buffers.tile_rows) {
        size_t count = fit_min(buffers.tile_rows, rows.count - first);
        qipf_network_rows picked =
            fit_pick_network_rows(&trial->data.rows, rows.ids + first, count, room);
        qipf_evidence evidence;
        qipf_gather(model, &picked, NULL, &buffers, &evidence);
        qipf_answer(model, &evidence, &buffers, model->info.flag_rate, &results, 0);
        for (size_t row = 0; row < count; row++) {
            if (!results.outcomes[row].fault) {
                tally_row(trial, &results, row, rows.ids[first + row], targets, tallies);
            }
        }
        fit_progress(trial, "checking on held-out rows", first + count, rows.count);
    }
}

static void score_held_out_sequences(fit_job *trial, const qipf_model *model, fit_rows rows,
                                     tally tallies[TALLIES]) {
    qipf_batch result;
    qipf_results_place(model, 1, fit_alloc(trial, qipf_results_bytes(model, 1), 1), &result);
    for (size_t at = 0; at < rows.count; at++) {
        fit_span tokens = fit_whole_sequence(trial, rows, at);
        if (tokens.count && fit_score_sequence(trial, model, tokens, &result)) {
            witness held = {trial->groups[tokens.first], 1};
            double wrong = fit_sequence_is_wrong(trial, tokens);
            add(&tallies[FLAGGED], held, *qipf_flags(&result, QIPF_RESULT_FLAGGED, 0),
                model->info.flag_rate);
            if (!isnan(wrong)) {
                tally_error(&result, 0, held, wrong > 0, tallies);
            }
            fit_progress(trial, "checking on held-out sequences", at + tokens.count, rows.count);
        }
    }
}

/* Rows enough for a trial: those of a sixth as many sequences, if that is more. */
static size_t trial_rows(const fit_job *job, size_t rows) {
    return fit_max(rows, fit_rows_for(job, rows / 6));
}

typedef struct {
    fit_job job;
    qipf_model *model;
    tally tallies[TALLIES];
} trial_run;

static void run_trial(trial_run *trial) {
    fit_job *job = &trial->job;
    if (setjmp(job->failure) != 0) {
        return;
    }
    const bool *held = latest_groups(job);
    fit_rows rows = job->rows;
    size_t *starts = job->group_starts;
    size_t groups = job->group_count;
    keep_groups(job, held, true, trial_rows(job, MOST_HELD_ROWS));
    fit_rows latest = job->rows;
    job->rows = rows;
    job->group_starts = starts;
    job->group_count = groups;
    keep_groups(job, held, false, trial_rows(job, MOST_TRIAL_ROWS));
    fit_build(job, &trial->model);
    (job->data.sequences ? score_held_out_sequences : score_held_out)(job, trial->model, latest,
                                                                      trial->tallies);
}

/* ---- Judging ---- */

/* +1 or −1 if it happened more or less often than promised, by more than `slack` of the promise
 * and by more than chance explains. Both the held-out rows and the trial's calibration add chance.
 */
static int departure(const trial_run *trial, size_t which, double slack) {
    const tally *found = &trial->tallies[which];
    double excess = found->excess.total;
    double calibration_rows = (double)trial->model->info.calibration_rows;
    double likeness = calibration_rows / trial->job.effective_rows;
    /* What the groups' own sums say, without the part that is due to their common excess. */
    double common = fit_group_variance(&found->sizes) * pow(excess / found->rows, 2);
    double variance = fmax(likeness * found->variance, fit_group_variance(&found->excess) - common);
    variance *= 1 + trial->tallies[FLAGGED].rows / calibration_rows;
    bool real =
        fabs(excess) > 1 + 3 * sqrt(variance) && fabs(excess) > slack * (found->happened - excess);
    return real ? (excess > 0) - (excess < 0) : 0;
}

#define CAUSES                                                                                     \
    " The data may drift along the file: bring rows like today's traffic, give {groups} if rows "  \
    "share sources, or shuffle the file if it is only sorted."

static double seen(const tally *found) {
    return 100 * found->happened / found->rows;
}

static double promised(const tally *found) {
    return 100 * (found->happened - found->excess.total) / found->rows;
}

static void judge(fit_job *job, const trial_run *trial) {
    const tally *flagged = &trial->tallies[FLAGGED];
    const tally *missed = &trial->tallies[MISSED];
    fit_record(job, "held_out_flag_rate", seen(flagged) / 100);
    fit_note(job, "A trial fit without the latest %.0f %s flagged %.1f%% of them, aiming at %g%%.",
             flagged->rows, fit_examples(job), seen(flagged), promised(flagged));
    /* Equal rows are flagged all or none, so with ties the rate is only an upper bound. */
    int flags = departure(trial, FLAGGED, 0.4);
    if (flags > 0 || (flags < 0 && !job->has_ties)) {
        fit_warn(
            job,
            "The flag rate does not hold on the latest rows: %.1f%% were flagged, not %g%%." CAUSES,
            seen(flagged), 100 * job->draft.info.flag_rate);
    }
    if (missed->rows > 0) {
        fit_record(job, "held_out_coverage", 1 - seen(missed) / 100);
    }
    if (departure(trial, MISSED, 0.2) > 0) {
        fit_warn(job,
                 "The coverage does not hold on the latest rows: the %s held the truth for %.1f%%, "
                 "not %g%%." CAUSES,
                 job->classes ? "sets" : "intervals", 100 - seen(missed),
                 100 * job->draft.info.coverage);
    }
    size_t which = departure(trial, WRONG, 0.2) ? WRONG : WRONG_WHEN_SURE;
    if (departure(trial, which, 0.2)) {
        fit_warn(
            job,
            "`error_probability` is not calibrated on the latest rows: it was %.1f%% on average "
            "for rows of which %.1f%% were wrong." CAUSES,
            promised(&trial->tallies[which]), seen(&trial->tallies[which]));
    }
}

void fit_check_promises(fit_job *job) {
    if (job->rows.count < fit_rows_for(job, FEWEST_ROWS)) {
        return; /* a fit on so few rows warns of that instead */
    }
    /* A job of its own, which is silent, and whose failure is not the fit's. */
    qipf_error error;
    trial_run trial = {.job = *job};
    trial.job.blocks = NULL;
    trial.job.error = &error;
    trial.job.settings.message = NULL;
    trial.job.settings.max_error = 0; /* its fewer rows might not reach it */
    trial.job.draft.summary = json_object();
    run_trial(&trial);
    if (trial.job.status == QIPF_OK && trial.tallies[FLAGGED].rows > 0) {
        judge(job, &trial);
    } else {
        fit_note(job, "There are too few usable rows to check the fit on held-out ones.");
    }
    qipf_model_release(trial.model);
    qipf_model_unprepare(&trial.job.draft);
    json_decref(trial.job.draft.summary);
    fit_rewind(&trial.job, NULL);
    if (trial.job.status == QIPF_CANCELLED) {
        fit_fail(job, QIPF_CANCELLED, "%s", error.message);
    }
}
