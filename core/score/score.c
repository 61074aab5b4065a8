#include "answers.h"
#include "error.h"

#include <stdlib.h>

static size_t interval_bounds(const qipf_info *info) {
    return info->fields & QIPF_FIELD_INTERVALS ? 2 * info->output_width : 0;
}

static size_t set_flags(const qipf_info *info) {
    return info->fields & QIPF_FIELD_PREDICTION_SET ? info->classes : 0;
}

size_t qipf_results_size(const qipf_model *model, size_t count) {
    const qipf_info *info = &model->info;
    size_t row = sizeof(qipf_result) + (info->modes + interval_bounds(info)) * sizeof(double) +
                 set_flags(info) * sizeof(bool);
    size_t size = 0;
    return __builtin_mul_overflow(row, count, &size) ? SIZE_MAX : size;
}

qipf_result *qipf_results_init(const qipf_model *model, size_t count, void *memory) {
    const qipf_info *info = &model->info;
    qipf_result *results = memory;
    size_t row_numbers = info->modes + interval_bounds(info);
    double *numbers = (double *)(results + count);
    bool *flags = (bool *)(numbers + count * row_numbers);
    for (size_t row = 0; row < count; row++, numbers += row_numbers) {
        results[row] = (qipf_result){.modes = numbers,
                                     .intervals = numbers + info->modes,
                                     .prediction_set = flags + row * set_flags(info)};
    }
    return results;
}

qipf_result *qipf_results_new(const qipf_model *model, size_t count) {
    void *memory = malloc(qipf_results_size(model, count ? count : 1));
    return memory ? qipf_results_init(model, count, memory) : NULL;
}

static qipf_status check_array(const char *name, const qipf_matrix *array, size_t width,
                               bool optional, qipf_error *error) {
    if (width && !array->data && !optional) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT,
                         "%s: missing; this model expects rows of %zu value%s", name, width,
                         width == 1 ? "" : "s");
    }
    if (width && array->data && array->columns != width) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT, "%s: expected rows of width %zu, got %zu%s", name,
                         width, array->columns,
                         width == 1 && array->rows == 1
                             ? " (a flat list is one row: write [[a], [b], ...] for several)"
                             : "");
    }
    return QIPF_OK;
}

/* Checks the shapes, and drops the arrays that the model does not read. */
static qipf_status select_arrays(const qipf_info *info, qipf_rows *rows, qipf_error *error) {
    if (info->recipe == QIPF_RECIPE_SIGNAL) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT,
                         "this is a signal model: it scores a stream's values, not rows");
    }
    bool both = rows->outputs.data && rows->activations.data;
    if (both && rows->outputs.rows != rows->activations.rows) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT, "outputs has %zu rows but activations has %zu",
                         rows->outputs.rows, rows->activations.rows);
    }
    if (info->either_array && !rows->outputs.data && !rows->activations.data) {
        return check_array("activations or outputs", &rows->outputs, info->dimension, false, error);
    }
    qipf_status status = QIPF_OK;
    if (!info->output_width || (info->either_array && both)) {
        rows->outputs.data = NULL;
    } else {
        status = check_array("outputs", &rows->outputs, info->output_width,
                             info->outputs_optional || info->either_array, error);
    }
    if (!info->activation_width) {
        rows->activations.data = NULL;
    } else if (status == QIPF_OK) {
        status = check_array("activations", &rows->activations, info->activation_width,
                             info->either_array, error);
    }
    return status;
}

/* One value in [0, 1] may well be a logit. Many different ones, and nothing else, are not. */
static bool sigmoids_for_logits(const qipf_model *model, const qipf_matrix *outputs) {
    enum { FEWEST = 8, MOST = 64 };
    const qipf_info *info = &model->info;
    if (!outputs->data || !model->checks_output_kind || info->output_width != 1 ||
        info->output_kind != QIPF_KIND_LOGITS) {
        return false;
    }
    double seen[MOST];
    size_t different = 0;
    for (size_t row = 0; row < outputs->rows; row++) {
        double value = 0;
        qipf_matrix_row(outputs, row, &value);
        if (value < 0 || value > 1) {
            return false;
        }
        bool fresh = different < MOST && !isnan(value);
        for (size_t i = 0; fresh && i < different; i++) {
            fresh = seen[i] != value;
        }
        if (fresh) {
            seen[different++] = value;
        }
    }
    return different >= FEWEST && pow(model->unit_interval_share, (double)different) < 1e-9;
}

qipf_status qipf_check_rows(const qipf_model *model, const qipf_rows *rows, qipf_error *error) {
    qipf_rows used = *rows;
    qipf_status status = select_arrays(&model->info, &used, error);
    if (status == QIPF_OK && sigmoids_for_logits(model, &used.outputs)) {
        return QIPF_FAIL(
            error, QIPF_BAD_INPUT,
            "outputs: all %zu rows lie in [0, 1] like probabilities, but the model was "
            "fitted on logits: send the values from before the sigmoid",
            used.outputs.rows);
    }
    return status;
}

qipf_status qipf_score(const qipf_model *model, const qipf_rows *rows, double flag_rate,
                       qipf_workspace *workspace, qipf_result *results, qipf_error *error) {
    qipf_rows used = *rows;
    qipf_status status = select_arrays(&model->info, &used, error);
    if (status == QIPF_OK) {
        status = qipf_resolve_flag_rate(model, &flag_rate, error);
    }
    if (status != QIPF_OK) {
        return status;
    }
    qipf_workspace *own = workspace ? NULL : qipf_workspace_new();
    qipf_buffers buffers;
    if ((!workspace && !own) || !qipf_buffers_for(model, own ? own : workspace, &buffers)) {
        qipf_workspace_free(own);
        return QIPF_OUT_OF_MEMORY(error);
    }
    size_t count = qipf_rows_count(&used);
    for (size_t first = 0; first < count; first += buffers.tile_rows) {
        size_t left = count - first;
        qipf_rows tile =
            qipf_rows_slice(&used, first, left < buffers.tile_rows ? left : buffers.tile_rows);
        qipf_evidence evidence;
        qipf_gather(model, &tile, NULL, &buffers, &evidence);
        qipf_answer(model, &evidence, &buffers, flag_rate, results + first);
    }
    qipf_workspace_free(own);
    return QIPF_OK;
}
