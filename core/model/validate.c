/* A checksum catches accidents. This catches the rest, before any size in the file is trusted. */
#include "error.h"
#include "schema.h"

static bool all_within(qipf_array array, double low, double high) {
    for (size_t i = 0; i < array.count; i++) {
        if (!(array.values[i] >= low && array.values[i] <= high)) {
            return false;
        }
    }
    return true;
}

static bool ascending(qipf_array array) {
    for (size_t i = 1; i < array.count; i++) {
        if (array.values[i] < array.values[i - 1]) {
            return false;
        }
    }
    return true;
}

static bool arrays_finite(const qipf_model *model) {
    for (const qipf_stored_array *array = qipf_stored_arrays; array->name; array++) {
        const void *data = qipf_stored_data(model, array);
        size_t count = qipf_stored_count(model, array);
        for (size_t i = 0; array->dtype != QIPF_U8 && i < count; i++) {
            if (!isfinite(array->dtype == QIPF_F32 ? ((const float *)data)[i]
                                                   : ((const double *)data)[i])) {
                return false;
            }
        }
    }
    return true;
}

static bool arrays_shaped(const qipf_model *model) {
    for (const qipf_stored_array *array = qipf_stored_arrays; array->name; array++) {
        qipf_shape shape = qipf_stored_shape(model, array);
        size_t count = qipf_stored_count(model, array);
        size_t columns = shape.columns ? shape.columns : 1;
        size_t rows = shape.rows == QIPF_ANY_ROWS ? count / columns : shape.rows;
        if (count && count != rows * columns) {
            return false;
        }
    }
    return true;
}

static bool replies_agree(const qipf_model *model) {
    if (!model->logprob_width) {
        return !model->summary_count || model->info.output_width;
    }
    return model->info.recipe == QIPF_RECIPE_REFERENCE && !model->info.output_width &&
           !model->reads_sequences && model->summary_count == QIPF_REPLY_SUMMARIES &&
           model->token_surprises.count && ascending(model->token_surprises);
}

static bool labels_agree(const qipf_model *model) {
    const qipf_info *info = &model->info;
    if (!model->multilabel) {
        return info->task != QIPF_TASK_MULTILABEL && !model->label_biases.count;
    }
    return info->task == QIPF_TASK_CLASSIFICATION && info->recipe == QIPF_RECIPE_REFERENCE &&
           info->output_width > 1 && !info->classes && !info->outputs_optional &&
           !model->reads_sequences && !model->interval_factors.count &&
           model->summary_count == (model->right_or_wrong ? QIPF_SIGMOID_SUMMARIES : 0) &&
           (model->right_or_wrong || !model->label_biases.count);
}

/* Right-or-wrong labels take nothing from outputs that say nothing of confidence. */
static bool answers_read_outputs(const qipf_model *model) {
    return model->linear.weights.count &&
           (!model->right_or_wrong || model->info.classes || model->summary_count);
}

static bool rows_agree(const qipf_model *model) {
    const qipf_info *info = &model->info;
    size_t outputs = info->output_width;
    bool fits =
        replies_agree(model) && (!model->right_or_wrong || info->recipe == QIPF_RECIPE_REFERENCE) &&
        (info->classes == 0 || (outputs && info->classes == (outputs == 1 ? 2 : outputs))) &&
        labels_agree(model) &&
        (info->class_names.count == 0 ||
         info->class_names.count == (model->multilabel ? outputs : info->classes)) &&
        (model->output_columns.count == 0 || model->output_columns.count == outputs) &&
        (model->activation_columns.count == 0 ||
         model->activation_columns.count == info->activation_width);
    if (info->recipe == QIPF_RECIPE_SIGNAL) {
        return fits && outputs == 0 && info->activation_width == 0 && !info->either_array;
    }
    if (info->either_array) {
        return fits && info->recipe == QIPF_RECIPE_CENTRES && info->classes == 0 &&
               outputs == info->dimension && info->activation_width == outputs &&
               !model->reads_outputs && !model->linear.weights.count;
    }
    return fits && qipf_source_width(model) > 0 &&
           (info->recipe != QIPF_RECIPE_ACTIVATIONS ||
            (model->reads_outputs && info->activation_width > 0)) &&
           !(info->outputs_optional && (model->reads_outputs || answers_read_outputs(model)));
}

static bool transform_agrees(const qipf_model *model) {
    const qipf_transform *transform = &model->transform;
    size_t width = qipf_source_width(model);
    if (transform->projection.count) {
        return model->info.dimension > 1 && transform->mean.count == width &&
               transform->scale.count;
    }
    return width == model->info.dimension && transform->scale.count == transform->mean.count &&
           !transform->unit_length && !transform->unit_rows;
}

static bool ids_agree(const qipf_model *model) {
    qipf_byte_array ids = model->centre_ids;
    size_t count = 0;
    for (size_t i = 0; i < ids.count; i++) {
        count += ids.values[i] == '\0';
    }
    return !ids.count || (model->info.recipe == QIPF_RECIPE_REFERENCE &&
                          count == model->info.centres && ids.values[ids.count - 1] == '\0');
}

/* Whether `ends` cuts `count` things into groups, none of them empty. */
static bool cuts_up(qipf_array ends, size_t count) {
    double last = 0;
    for (size_t i = 0; i < ends.count; last = ends.values[i++]) {
        if (ends.values[i] <= last || ends.values[i] != floor(ends.values[i])) {
            return false;
        }
    }
    return last == (double)count;
}

static bool groups_agree(const qipf_model *model) {
    if (!model->grouped_centres.count) {
        return !model->leaf_ends.count && !model->branch_ends.count;
    }
    return model->info.recipe == QIPF_RECIPE_REFERENCE && !model->centres.count &&
           model->open_leaves && cuts_up(model->leaf_ends, model->info.centres) &&
           (!model->branch_ends.count ||
            (model->open_branches && cuts_up(model->branch_ends, model->leaf_ends.count)));
}

static bool field_agrees(const qipf_model *model) {
    const qipf_info *info = &model->info;
    if (!groups_agree(model) || model->widths.count < 1 || model->widths.count > QIPF_MAX_WIDTHS ||
        !all_within(model->widths, 1e-150, 1e150) || !all_within(model->silverman, 1e-150, 1e150)) {
        return false;
    }
    if (!qipf_uses_cloud(model) && (model->class_ends.count || model->centre_errors.count)) {
        return false;
    }
    if (!qipf_uses_cloud(model) && !qipf_uses_line(model)) {
        return true;
    }
    return (model->centres.count || model->grouped_centres.count) &&
           all_within(model->log_masses, -700, 0) && ascending(model->class_ends) &&
           all_within(model->class_ends, 0, (double)info->centres) &&
           (qipf_uses_cloud(model) ? transform_agrees(model)
                                   : info->dimension == 1 && ascending(model->centres));
}

static bool gaussians_agree(const qipf_gaussians *gaussians, size_t width) {
    return !gaussians->origin.count ||
           (gaussians->origin.count == width && gaussians->whitening.count &&
            gaussians->means.count && gaussians->weights.count <= width &&
            gaussians->class_axes <= gaussians->weights.count);
}

static bool signs_agree(const qipf_model *model) {
    if (!model->sign_weights.count) {
        return !model->spread.origin.count && !model->between.origin.count &&
               !model->fine_gaussians;
    }
    return model->info.recipe == QIPF_RECIPE_REFERENCE && !model->reads_outputs &&
           model->sign_knots.count && all_within(model->sign_weights, 0, 1) &&
           gaussians_agree(&model->spread, qipf_spread_width(model)) &&
           (!model->fine_gaussians || model->fine_gaussians < model->spread.classes) &&
           gaussians_agree(&model->between, model->info.dimension);
}

static bool answers_agree(const qipf_model *model) {
    const qipf_info *info = &model->info;
    bool errors =
        model->set_thresholds.count > 0 || model->right_or_wrong || qipf_ranks_by_likelihood(model);
    bool intervals = model->interval_factors.count > 0;
    size_t features = model->linear.weights.count;
    size_t targets = intervals ? info->output_width : 0;
    return signs_agree(model) && model->energies.count && model->mode_means.count &&
           all_within(model->energies, -1e300, 1e300) && model->novelty_table.count > 0 &&
           ascending(model->novelty_table) &&
           (info->basis == QIPF_BASIS_NOVELTY) == (model->uncertainty_table.count == 0) &&
           ascending(model->uncertainty_table) && (info->basis != QIPF_BASIS_ERROR || errors) &&
           (info->basis != QIPF_BASIS_INTERVAL || intervals) && !(intervals && info->classes) &&
           (features > 0) == (errors || intervals) && model->linear.lows.count == features &&
           model->linear.highs.count == features && model->linear.knots.count != 1 &&
           model->linear.knot_values.count == model->linear.knots.count &&
           model->interval_factors.count == targets && model->mean_errors.count == targets &&
           model->constant_half_widths.count == targets &&
           (intervals || model->centre_errors.count == 0);
}

static bool sequences_agree(const qipf_model *model) {
    const qipf_sequence_head *head = &model->sequences;
    if (!model->reads_sequences) {
        return true;
    }
    size_t knots = head->log_lengths.count;
    bool fits = model->info.recipe != QIPF_RECIPE_SIGNAL && !model->logprob_width && knots > 1 &&
                head->uncertainty_table.count && ascending(head->uncertainty_table) &&
                all_within(head->weights, -1e6, 1e6) &&
                (head->weights.count > 0) ==
                    (model->linear.weights.count && !model->interval_factors.count);
    for (size_t i = 1; fits && i < knots; i++) {
        fits = head->log_lengths.values[i] - head->log_lengths.values[i - 1] > 1e-9;
    }
    for (size_t reason = 0; fits && reason < QIPF_REASON_COUNT; reason++) {
        size_t marks = head->marks[reason].count / knots;
        fits = marks > 1 && marks <= QIPF_MOST_MARKS && head->tables[reason].count &&
               all_within(head->marks[reason], -1e100, 1e100) && ascending(head->tables[reason]);
    }
    return fits;
}

qipf_status qipf_model_validate(const qipf_model *model, qipf_error *error) {
    const char *fault = !arrays_finite(model)     ? "an array holds a value that is not finite"
                        : !arrays_shaped(model)   ? "an array's size disagrees with its settings"
                        : !rows_agree(model)      ? "its row widths disagree with its recipe"
                        : !field_agrees(model)    ? "its centres disagree with its settings"
                        : !ids_agree(model)       ? "its ids disagree with its centres"
                        : !answers_agree(model)   ? "its calibration disagrees with its settings"
                        : !sequences_agree(model) ? "its calibration of sequences is incomplete"
                                                  : NULL;
    return fault ? QIPF_FAIL(error, QIPF_BAD_MODEL, "not a usable model: %s", fault) : QIPF_OK;
}
