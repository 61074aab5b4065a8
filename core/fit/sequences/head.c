/* Summarises held-out sequences with the code that serves, and calibrates the answers on them. */
#include "answers/score.h"
#include "recipes/gather.h"
#include "sequences.h"

/* ---- Summaries ---- */

/* Walks the calibration rows in order. The error model learnt from the labelled ones, so each of
 * those also has a score from a fit that did not see it. */
typedef struct {
    const fit_calibration *calibration;
    const double *held_out;
    qipf_assessment assessment;
} token_walk;

static void add_calibration_token(fit_job *job, token_walk *walk, size_t index,
                                  fit_sequence *sequence) {
    const fit_calibration *calibration = walk->calibration;
    fit_case at = fit_case_at(calibration, index);
    if (at.row == 0) {
        qipf_assess(&job->draft, &calibration->tiles[index / calibration->tile_rows],
                    &walk->assessment);
    }
    qipf_sequence_add(&job->draft, &sequence->summary, at.tile, &walk->assessment, at.row);
    if (walk->held_out && !at.tile->faults[at.row] && fit_is_labelled(job, at.id)) {
        walk->assessment.linear[at.row] = *walk->held_out++;
    }
    qipf_sequence_add(&job->draft, &sequence->unseen, at.tile, &walk->assessment, at.row);
}

static qipf_sequence summarise_afresh(fit_job *job, qipf_scorer *scorer, fit_span tokens) {
    const qipf_network_rows *rows = &job->data.rows;
    scorer->arrays = (qipf_network_rows){
        .outputs = qipf_matrix_slice(&rows->outputs, tokens.first, tokens.count),
        .activations = qipf_matrix_slice(&rows->activations, tokens.first, tokens.count)};
    scorer->rows = tokens.count;
    qipf_sequence sequence = {0};
    qipf_evidence evidence;
    qipf_assessment assessment;
    for (size_t first = 0; first < tokens.count; first += evidence.count) {
        qipf_scorer_gather(scorer, first, &evidence);
        qipf_assess(&job->draft, &evidence, &assessment);
        for (size_t row = 0; row < evidence.count; row++) {
            qipf_sequence_add(&job->draft, &sequence, &evidence, &assessment, row);
        }
        fit_check_in(job);
    }
    return sequence;
}

/* A few long sequences fill the calibration rows. The job's rows that follow those are no centres
 * either, so they are scored too, without keeping the evidence on their tokens. */
static fit_sequences summarise(fit_job *job, const fit_calibration *calibration,
                               const double *held_out) {
    qipf_scorer scorer = {.model = &job->draft};
    fit_require(job, qipf_model_prepare(&job->draft, job->error));
    if (!qipf_buffers_for(&job->draft, QIPF_TILE, job->workspace, &scorer.buffers)) {
        fit_fail(job, QIPF_NO_MEMORY, "out of memory");
    }
    fit_sequences sequences = {
        FIT_NEW(job, fit_sequence, fit_min(job->data.sequences, FIT_MOST_SEQUENCES)), 0};
    token_walk walk = {.calibration = calibration, .held_out = held_out};
    fit_rows rows = calibration->rows;
    rows.count = (size_t)(job->rows.ids + job->rows.count - rows.ids);
    for (size_t at = 0; at < rows.count && sequences.count < FIT_MOST_SEQUENCES;) {
        fit_span tokens = fit_whole_sequence(job, rows, at);
        size_t end = at + fit_max(tokens.count, 1);
        fit_sequence sequence = {0};
        if (end > calibration->rows.count) {
            sequence.summary = sequence.unseen = summarise_afresh(job, &scorer, tokens);
            fit_progress(job, "scoring held-out sequences", end, rows.count);
        }
        for (size_t i = at; end <= calibration->rows.count && i < end; i++) {
            add_calibration_token(job, &walk, i, &sequence);
        }
        if (tokens.count && !sequence.summary.fault) {
            sequence.group = job->groups[tokens.first];
            sequence.wrong = fit_sequence_is_wrong(job, tokens);
            sequences.items[sequences.count++] = sequence;
        }
        at = end;
    }
    return sequences;
}

/* ---- Calibration ---- */

/* Plots show the modes of sequences, which are means and so lie closer together than tokens'. */
static void store_usual_modes(fit_job *job, fit_sequences sequences) {
    qipf_model *draft = &job->draft;
    size_t modes = draft->info.modes;
    double *means = FIT_NEW(job, double, modes);
    qipf_evidence *mean = FIT_NEW(job, qipf_evidence, 1);
    fit_mode_sample sample = fit_mode_sample_start(job, sequences.count);
    for (size_t i = 0; i < sequences.count; i++) {
        qipf_sequence_field(draft, &sequences.items[i].summary, mean);
        fit_mode_sample_offer(job, &sample, mean, 0);
        for (size_t k = 1; k <= modes; k++) {
            means[k - 1] += (mean->raw[k][0] + draft->info.energies[k]) / (double)sequences.count;
        }
    }
    draft->mode_means = (qipf_array){means, modes};
    fit_store_mode_bands(job, &sample);
}

static qipf_sequence_assessment assess(const fit_job *job, const fit_sequence *sequence) {
    return qipf_assess_sequence(&job->draft, sequence->summary.tokens, sequence->scores);
}

static void store_uncertainty(fit_job *job, fit_sequences sequences) {
    qipf_model *draft = &job->draft;
    double share = job->settings.novelty_share;
    draft->sequences.novelty_tail = share * draft->info.flag_rate;
    draft->sequences.error_tail = (1 - share) * draft->info.flag_rate;
    double *table = FIT_NEW(job, double, sequences.count);
    for (size_t i = 0; i < sequences.count; i++) {
        table[i] = assess(job, &sequences.items[i]).score;
    }
    fit_sort(table, sequences.count);
    draft->sequences.uncertainty_table = (qipf_array){table, sequences.count};
}

/* As fit_effective_rows: sequences of one group count for fewer, if they are alike in novelty. */
static double effective_sequences(const fit_job *job, fit_sequences sequences) {
    double count = (double)sequences.count;
    double above = 0;
    for (size_t i = 0; i < sequences.count; i++) {
        above += (assess(job, &sequences.items[i]).novelty > 0.5) / count;
    }
    fit_group_sum sum = {0};
    for (size_t i = 0; i < sequences.count; i++) {
        const fit_sequence *sequence = &sequences.items[i];
        fit_add_in_group(&sum, sequence->group, (assess(job, sequence).novelty > 0.5) - above);
    }
    double variance = fit_group_variance(&sum);
    return count * (variance > 0 ? fmin(1, count * above * (1 - above) / variance) : 1);
}

static void bound_errors(fit_job *job, fit_sequences sequences) {
    fit_outcome *outcomes = FIT_NEW(job, fit_outcome, sequences.count);
    size_t count = 0;
    for (size_t i = 0; i < sequences.count; i++) {
        fit_sequence unseen = sequences.items[i];
        if (!isnan(unseen.wrong)) {
            unseen.scores[QIPF_REASON_ERROR] = unseen.held_out;
            qipf_sequence_assessment assessment = assess(job, &unseen);
            outcomes[count++] =
                (fit_outcome){qipf_sequence_uncertainty(&job->draft, &assessment),
                              assessment.error_probability, unseen.group, unseen.wrong > 0, 1};
        }
    }
    fit_bound_outcomes(job, outcomes, count);
}

void fit_sequence_head(fit_job *job, const fit_calibration *calibration, fit_verdict verdict) {
    fit_sequences sequences = summarise(job, calibration, verdict.scores);
    if (sequences.count < 2) {
        fit_fail(job, QIPF_BAD_INPUT,
                 "too few whole sequences are left to calibrate on: bring at least 300 different "
                 "held-out ones, with no bad token");
    }
    if (job->classes) {
        fit_sequence_risk(job, sequences);
    }
    for (size_t i = 0; i < sequences.count; i++) {
        qipf_sequence_scores(&job->draft, &sequences.items[i].summary, sequences.items[i].scores);
    }
    fit_length_marks(job, sequences);
    store_uncertainty(job, sequences);
    store_usual_modes(job, sequences);
    job->effective_rows = effective_sequences(job, sequences);
    fit_record(job, "effective_rows", job->effective_rows);
    fit_record(job, "sequences", (double)job->data.sequences);
    if (job->settings.max_error > 0) {
        bound_errors(job, sequences);
    }
}
