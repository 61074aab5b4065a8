/* The inputs of a model's linear score. Their order is part of the file format. */
#ifndef QIPF_FEATURES_H
#define QIPF_FEATURES_H

#include "evidence.h"

enum {
    /* The network's own confidence. */
    QIPF_FEATURE_LOG_ODDS,
    QIPF_FEATURE_SOFT_LOG_ODDS,
    QIPF_FEATURE_GAP,
    QIPF_FEATURE_SHARPNESS,
    QIPF_FEATURE_POSITIVE, /* a binary model predicted class 1 */
    /* The field of the predicted class against that of the others: two cross information
     * potentials (eq. 19). */
    QIPF_FEATURE_DENSITY,
    QIPF_FEATURE_RATIO,
    QIPF_FEATURE_SOFT_RATIO,
    QIPF_FEATURE_CLASS_UNSEEN,
    /* Their ground states. */
    QIPF_FEATURE_OWN_CURVATURE,
    QIPF_FEATURE_OTHERS_CURVATURE,
    QIPF_FEATURE_OWN_SLOPE,
    QIPF_FEATURE_OTHERS_SLOPE,
    /* V_0 … V_K of the whole field. */
    QIPF_FEATURE_MODES,
    QIPF_MAX_FEATURES = QIPF_FEATURE_MODES + QIPF_MAX_MODES + 1
};

static inline size_t qipf_feature_count(const qipf_model *model) {
    return QIPF_FEATURE_MODES + model->info.modes + 1;
}

/* Features that do not apply to the model are 0. */
double qipf_feature(const qipf_model *model, const qipf_evidence *evidence, size_t row,
                    size_t feature);
double qipf_linear_score(const qipf_model *model, const qipf_evidence *evidence, size_t row);
double qipf_follow_curve(const qipf_linear *linear, double score);

#endif
