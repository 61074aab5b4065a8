#include "answers.h"

#include "error.h"
#include "features.h"

/* The number of calibration rows with a smaller score, over n + 1. Several searches advance
 * together, in registers and without branches, so their cache misses overlap. */
static void rank(qipf_array table, const double *scores, size_t count, double *ranks) {
    enum { ABREAST = 8 };
    for (size_t first = 0; first < count; first += ABREAST) {
        double bounds[ABREAST];
        const double *past[ABREAST];
        _Pragma("GCC unroll 8") for (size_t i = 0; i < ABREAST; i++) {
            double score = scores[first + i < count ? first + i : first];
            bounds[i] = score - qipf_tie_margin(score);
            past[i] = table.values;
        }
        for (size_t left = table.count + 1; left > 1; left -= left / 2) {
            _Pragma("GCC unroll 8") for (size_t i = 0; i < ABREAST; i++) {
                const double *further = past[i] + left / 2;
                past[i] = __builtin_expect_with_probability(further[-1] < bounds[i], 1, 0.5)
                              ? further
                              : past[i];
            }
        }
        _Pragma("GCC unroll 8") for (size_t i = 0; i < ABREAST; i++) {
            ranks[first + i] =
                (double)(past[i] - table.values) / (double)(int64_t)(table.count + 1);
        }
    }
}

/* The odds that a row is unfamiliar: near 0 for most, even where its novelty enters the model's
 * tail, and overwhelming past every calibration row. */
static double unfamiliar_odds(const qipf_model *model, double novelty) {
    double even = model->novelty_tail;
    double rows = (double)model->novelty_table.count;
    double beyond = 1 - novelty * (rows + 1) / rows;
    return beyond < 0.5 / rows ? 1e100 : even * even / (beyond * beyond);
}

double qipf_expected_error(const qipf_model *model, const qipf_evidence *evidence, size_t row,
                           double linear, size_t output) {
    double log_p = evidence->log_p[row];
    double error = model->mean_errors.values[output];
    if (model->centre_errors.count) {
        double neighbours = exp(log_p) * model->represented_rows;
        double nearby = evidence->local_errors[row * model->info.output_width + output];
        error = (neighbours * nearby + error) / (neighbours + 1);
    }
    /* Outside the data, a network's error grows with the distance from it. */
    double distance = sqrt(fmax(0, -log_p)) / model->familiar_distance;
    return error * exp(linear) * qipf_clamp(distance, 1, 1e6);
}

static double relative_width(const qipf_model *model, const qipf_evidence *evidence, size_t row,
                             double linear) {
    double total = 0;
    for (size_t j = 0; j < model->info.output_width; j++) {
        total +=
            qipf_expected_error(model, evidence, row, linear, j) / model->mean_errors.values[j];
    }
    return total / (double)model->info.output_width;
}

static double uncertainty_score(const qipf_model *model, const qipf_evidence *evidence,
                                const qipf_assessment *assessment, size_t row) {
    double linear = assessment->linear[row];
    switch (model->info.basis) {
    case QIPF_BASIS_ERROR:
        return log(exp(fmin(linear, 200)) + unfamiliar_odds(model, assessment->novelty[row]));
    case QIPF_BASIS_INTERVAL:
        return log(relative_width(model, evidence, row, linear)) +
               log1p(unfamiliar_odds(model, assessment->novelty[row]));
    case QIPF_BASIS_MODES:
        return model->statistic == QIPF_STATISTIC_MEAN ? assessment->mode_mean[row]
                                                       : assessment->mode_std[row];
    default: return -evidence->log_p[row];
    }
}

void qipf_assess(const qipf_model *model, qipf_evidence *evidence, qipf_assessment *assessment) {
    size_t count = evidence->count;
    model->kernel->summarise_modes(evidence->raw, model->info.energies, count, model->info.modes,
                                   assessment->mode_mean, assessment->mode_std);
    for (size_t row = 0; row < count; row++) {
        assessment->score[row] = -evidence->log_p[row];
    }
    rank(model->novelty_table, assessment->score, count, assessment->novelty);
    bool labelled = model->linear.weights.count > 0;
    for (size_t row = 0; row < count; row++) {
        if (evidence->faults[row]) {
            continue;
        }
        assessment->linear[row] = labelled ? qipf_linear_score(model, evidence, row) : 0;
        assessment->score[row] = uncertainty_score(model, evidence, assessment, row);
        double field = evidence->log_p[row] + evidence->raw[0][row];
        if (!isfinite(field + assessment->mode_std[row] + assessment->linear[row] +
                      assessment->score[row])) {
            bool pole = model->damping == 0 && fabs(field) < 1e100;
            evidence->faults[row] = pole ? &qipf_on_a_pole : &qipf_too_large;
        }
    }
}

/* The class's share of the chance that the prediction is wrong. */
double qipf_set_score(const qipf_model *model, const qipf_confidence *confidence, double linear,
                      double logit) {
    double error_log_odds = model->sets_use_error_probability ? linear : -confidence->log_odds;
    return logit - confidence->log_rest - qipf_softplus(-error_log_odds);
}

static void answer_classes(const qipf_model *model, const qipf_confidence *confidence,
                           double linear, const double *outputs, double *logits,
                           qipf_result *result) {
    result->error_probability = 1 / (1 + exp(-linear));
    qipf_logits(model, outputs, logits);
    double at_zero = qipf_set_score(model, confidence, linear, 0);
    for (size_t j = 0; j < model->info.classes; j++) {
        result->prediction_set[j] = logits[j] + at_zero >= model->set_thresholds.values[j];
    }
    result->prediction_set[result->prediction] = true;
}

static const qipf_fault *answer_intervals(const qipf_model *model, const qipf_evidence *evidence,
                                          size_t row, double linear, const double *outputs,
                                          double *intervals) {
    for (size_t j = 0; j < model->info.output_width; j++) {
        double half_width = model->interval_factors.values[j] *
                            qipf_expected_error(model, evidence, row, linear, j);
        intervals[2 * j] = outputs[j] - half_width;
        intervals[2 * j + 1] = outputs[j] + half_width;
    }
    return qipf_all_finite(intervals, 2 * model->info.output_width) ? NULL : &qipf_too_large;
}

void qipf_answer(const qipf_model *model, qipf_evidence *evidence, const qipf_buffers *buffers,
                 double flag_rate, qipf_result *results) {
    const qipf_info *info = &model->info;
    qipf_assessment assessment;
    qipf_assess(model, evidence, &assessment);
    double ranks[QIPF_TILE];
    const double *uncertainty = assessment.novelty;
    if (model->uncertainty_table.count) {
        rank(model->uncertainty_table, assessment.score, evidence->count, ranks);
        uncertainty = ranks;
    }
    for (size_t row = 0; row < evidence->count; row++) {
        qipf_result *result = &results[row];
        const qipf_fault *fault = evidence->faults[row];
        if (!fault && info->fields & QIPF_FIELD_INTERVALS) {
            fault =
                answer_intervals(model, evidence, row, assessment.linear[row],
                                 buffers->outputs + row * info->output_width, result->intervals);
        }
        result->status = fault ? fault->status : QIPF_ROW_OK;
        result->error = fault ? fault->message : NULL;
        result->prediction = fault ? -1 : evidence->predictions[row];
        if (fault) {
            result->fields = QIPF_FIELD_FLAGGED;
            result->flagged = true;
            continue;
        }
        result->fields = info->fields & ~(result->prediction < 0 ? QIPF_FIELD_PREDICTION : 0U);
        result->uncertainty = uncertainty[row];
        result->flagged = uncertainty[row] > 1 - flag_rate;
        result->novelty = assessment.novelty[row];
        result->log_density = evidence->log_p[row] < 0 ? evidence->log_p[row] : 0;
        result->potential = evidence->raw[0][row] + info->energies[0];
        result->mode_mean = assessment.mode_mean[row];
        result->mode_std = assessment.mode_std[row];
        for (size_t k = 1; k <= info->modes; k++) {
            result->modes[k - 1] = evidence->raw[k][row] + info->energies[k];
        }
        if (info->fields & QIPF_FIELD_ERROR_PROBABILITY) {
            answer_classes(model, &evidence->confidences[row], assessment.linear[row],
                           buffers->outputs + row * info->output_width, buffers->logits, result);
        }
    }
}

qipf_status qipf_resolve_flag_rate(const qipf_model *model, double *flag_rate, qipf_error *error) {
    if (!(*flag_rate >= 0 && *flag_rate < 1)) {
        return QIPF_FAIL(error, QIPF_BAD_USAGE,
                         "flag_rate: expected a share between 0 and 1, got %g", *flag_rate);
    }
    *flag_rate = *flag_rate > 0 ? *flag_rate : model->info.flag_rate;
    return QIPF_OK;
}
