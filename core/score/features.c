#include "features.h"

static double confidence_feature(const qipf_model *model, const qipf_evidence *evidence, size_t row,
                                 size_t feature) {
    const qipf_confidence *confidence = &evidence->confidences[row];
    switch (feature) {
    case QIPF_FEATURE_LOG_ODDS: return confidence->log_odds;
    case QIPF_FEATURE_SOFT_LOG_ODDS: return asinh(confidence->log_odds);
    case QIPF_FEATURE_GAP: return confidence->gap;
    case QIPF_FEATURE_SHARPNESS: return model->info.classes > 2 ? confidence->sharpness : 0;
    default: return model->info.classes == 2 && evidence->predictions[row] == 1;
    }
}

static double class_feature(const qipf_evidence *evidence, size_t row, size_t feature) {
    qipf_field own = evidence->own[row];
    qipf_field others = evidence->others[row];
    bool unseen = own.log_p == -INFINITY;
    /* With no centres on one side there is nothing to compare, so both sides count as equal. */
    own = unseen ? others : own;
    others = others.log_p == -INFINITY ? own : others;
    double ratio = own.log_p == others.log_p ? 0 : own.log_p - others.log_p;
    switch (feature) {
    case QIPF_FEATURE_RATIO: return qipf_clamp(ratio, -20, 20);
    case QIPF_FEATURE_SOFT_RATIO: return asinh(ratio);
    case QIPF_FEATURE_CLASS_UNSEEN: return unseen;
    case QIPF_FEATURE_OWN_CURVATURE: return asinh(own.curvature);
    case QIPF_FEATURE_OTHERS_CURVATURE: return asinh(others.curvature);
    case QIPF_FEATURE_OWN_SLOPE: return asinh(sqrt(own.slope));
    default: return asinh(sqrt(others.slope));
    }
}

double qipf_feature(const qipf_model *model, const qipf_evidence *evidence, size_t row,
                    size_t feature) {
    if (feature >= QIPF_FEATURE_MODES) {
        size_t k = feature - QIPF_FEATURE_MODES;
        return asinh(evidence->raw[k][row]);
    }
    if (feature == QIPF_FEATURE_DENSITY) {
        return asinh(evidence->log_p[row]);
    }
    if (feature < QIPF_FEATURE_DENSITY) {
        return model->info.classes ? confidence_feature(model, evidence, row, feature) : 0;
    }
    return model->class_ends.count ? class_feature(evidence, row, feature) : 0;
}

double qipf_linear_score(const qipf_model *model, const qipf_evidence *evidence, size_t row) {
    const qipf_linear *linear = &model->linear;
    double score = linear->intercept;
    for (size_t i = 0; i < linear->weights.count; i++) {
        if (linear->weights.values[i] != 0) {
            score += linear->weights.values[i] * qipf_clamp(qipf_feature(model, evidence, row, i),
                                                            linear->lows.values[i],
                                                            linear->highs.values[i]);
        }
    }
    return linear->knots.count ? qipf_follow_curve(linear, score) : score;
}

double qipf_follow_curve(const qipf_linear *linear, double score) {
    const double *knots = linear->knots.values;
    const double *values = linear->knot_values.values;
    size_t at = 0;
    for (size_t i = 1; i + 1 < linear->knots.count; i++) {
        at += score > knots[i];
    }
    double along = (score - knots[at]) / (knots[at + 1] - knots[at]);
    return values[at] + along * (values[at + 1] - values[at]);
}
