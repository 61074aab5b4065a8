#include "score.h"

#include "error.h"
#include "neighbours.h"
#include "recipes/gather.h"
#include "reply_tokens.h"
#include "sequences.h"
#include "tokens.h"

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

/* Picks the arrays that the model reads, and checks their shapes. */
static qipf_status select_arrays(const qipf_model *model, const qipf_batch *inputs,
                                 qipf_network_rows *rows, qipf_error *error) {
    const qipf_info *info = &model->info;
    *rows = (qipf_network_rows){.outputs = qipf_batch_values(inputs, QIPF_OUTPUTS),
                                .activations = qipf_batch_values(inputs, QIPF_ACTIVATIONS)};
    qipf_status status = model->reads_sequences ? qipf_select_tokens(inputs, rows, error) : QIPF_OK;
    if (status != QIPF_OK) {
        return status;
    }
    for (size_t i = 0; !model->reads_sequences && i < inputs->count; i++) {
        if (inputs->columns[i].offsets) {
            return QIPF_FAIL(error, QIPF_BAD_INPUT,
                             "%.100s: this model scores single rows, not sequences of them",
                             inputs->columns[i].name);
        }
    }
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

static qipf_status select_inputs(const qipf_model *model, const qipf_batch *inputs,
                                 qipf_network_rows *rows, qipf_replies *replies,
                                 qipf_error *error) {
    *replies = (qipf_replies){0};
    qipf_status status = qipf_check_neighbours(model, inputs->neighbour_count, error);
    if (status != QIPF_OK) {
        return status;
    }
    if (!model->logprob_width) {
        return select_arrays(model, inputs, rows, error);
    }
    size_t width = model->info.activation_width;
    *rows = (qipf_network_rows){.activations = width ? qipf_batch_values(inputs, QIPF_ACTIVATIONS)
                                                     : (qipf_matrix){0}};
    status = qipf_find_replies(inputs, model->logprob_width, replies, error);
    if (status == QIPF_OK) {
        status = check_array("activations", &rows->activations, width, false, error);
    }
    if (status == QIPF_OK && width && rows->activations.rows != replies->count) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT,
                         "logprobs has %zu replies but activations has %zu rows: send one a reply",
                         replies->count, rows->activations.rows);
    }
    return status;
}

/* A single value in [0, 1] may well be a logit, so one row proves nothing. But if many different
 * values all lie there, where few of the reference's logits did, they are probabilities. */
static bool sigmoids_for_logits(const qipf_model *model, const qipf_matrix *outputs) {
    enum { FEWEST = 8, MOST = 64 };
    const qipf_info *info = &model->info;
    /* A wider row of sigmoids gives itself away, and fails alone. */
    bool sigmoids = info->output_width <= (model->multilabel ? QIPF_FEW_SIGMOIDS : 1);
    if (!outputs->data || !model->checks_output_kind || !sigmoids ||
        info->output_kind != QIPF_KIND_LOGITS) {
        return false;
    }
    double seen[MOST];
    size_t different = 0;
    for (size_t row = 0; row < outputs->rows; row++) {
        double values[QIPF_FEW_SIGMOIDS] = {0};
        qipf_matrix_row(outputs, row, values);
        for (size_t j = 0; j < outputs->columns; j++) {
            if (values[j] < 0 || values[j] > 1) {
                return false;
            }
        }
        double value = values[0];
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

qipf_status qipf_batch_check(const qipf_model *model, const qipf_batch *inputs, qipf_error *error) {
    qipf_network_rows used;
    qipf_replies replies;
    qipf_status status = select_inputs(model, inputs, &used, &replies, error);
    if (status == QIPF_OK && sigmoids_for_logits(model, &used.outputs)) {
        return QIPF_FAIL(
            error, QIPF_BAD_INPUT,
            "outputs: all %zu rows lie in [0, 1] like probabilities, but the model was "
            "fitted on logits: send the values from before the sigmoid",
            used.outputs.rows);
    }
    return status;
}

qipf_status qipf_scorer_start(qipf_scorer *scorer, const qipf_model *model,
                              const qipf_batch *inputs, qipf_workspace *workspace,
                              qipf_error *error) {
    scorer->model = model;
    scorer->flag_rate = inputs->flag_rate;
    qipf_status status = select_inputs(model, inputs, &scorer->arrays, &scorer->replies, error);
    if (status == QIPF_OK) {
        status = qipf_resolve_flag_rate(model, &scorer->flag_rate, error);
    }
    if (status != QIPF_OK) {
        return status;
    }
    scorer->rows =
        model->logprob_width ? scorer->replies.count : qipf_network_row_count(&scorer->arrays);
    scorer->own_workspace = workspace ? NULL : qipf_workspace_new();
    workspace = workspace ? workspace : scorer->own_workspace;
    if (!workspace || !qipf_buffers_for(model, scorer->rows, workspace, &scorer->buffers)) {
        qipf_scorer_finish(scorer);
        return QIPF_OUT_OF_MEMORY(error);
    }
    scorer->buffers.neighbours = inputs->neighbour_count;
    return QIPF_OK;
}

void qipf_scorer_gather(const qipf_scorer *scorer, size_t first, qipf_evidence *evidence) {
    size_t left = scorer->rows - first;
    size_t count = left < scorer->buffers.tile_rows ? left : scorer->buffers.tile_rows;
    qipf_network_rows tile = {.outputs = qipf_matrix_slice(&scorer->arrays.outputs, first, count),
                              .activations =
                                  qipf_matrix_slice(&scorer->arrays.activations, first, count)};
    size_t logprob_width = scorer->model->logprob_width;
    double summaries[QIPF_TILE * QIPF_REPLY_SUMMARIES];
    if (logprob_width) {
        qipf_summarise_replies(&scorer->replies, logprob_width, first, count, summaries);
        tile.summaries = (qipf_matrix){summaries, count, QIPF_REPLY_SUMMARIES, QIPF_F64};
    }
    qipf_gather(scorer->model, &tile, NULL, &scorer->buffers, evidence);
}

size_t qipf_scorer_tile(const qipf_scorer *scorer, size_t first, const qipf_batch *results,
                        size_t place) {
    qipf_evidence evidence;
    qipf_scorer_gather(scorer, first, &evidence);
    qipf_answer(scorer->model, &evidence, &scorer->buffers, scorer->flag_rate, results, place);
    for (size_t row = 0; scorer->buffers.neighbours && row < evidence.count; row++) {
        qipf_answer_neighbours(scorer->model,
                               evidence.faults[row] ? NULL : &scorer->buffers.probes[row], results,
                               place + row);
    }
    bool reply_tokens = scorer->model->logprob_width && results->tokens;
    for (size_t row = 0; reply_tokens && row < evidence.count; row++) {
        qipf_answer_reply_tokens(scorer->model, &scorer->replies, first + row, scorer->flag_rate,
                                 results, place + row);
    }
    return evidence.count;
}

void qipf_scorer_finish(qipf_scorer *scorer) {
    qipf_workspace_free(scorer->own_workspace);
}

static qipf_status score_rows(const qipf_scorer *scorer, const qipf_batch *results,
                              qipf_error *error) {
    const qipf_model *model = scorer->model;
    qipf_status status = qipf_check_room(model, model->fields, results, scorer->rows, error);
    for (size_t first = 0; status == QIPF_OK && first < scorer->rows;) {
        first += qipf_scorer_tile(scorer, first, results, first);
    }
    return status;
}

/* `scorer` has the tokens of `inputs` as its rows. */
static qipf_status score_sequences(const qipf_scorer *scorer, const qipf_batch *inputs,
                                   const qipf_batch *results, qipf_error *error) {
    const qipf_model *model = scorer->model;
    const qipf_column *column =
        qipf_batch_column(inputs, scorer->arrays.outputs.data ? QIPF_OUTPUTS : QIPF_ACTIVATIONS);
    const uint64_t *offsets = column->offsets;
    qipf_status status = qipf_check_room(model, model->fields, results, column->rows, error);
    size_t place = results->tokens ? results->token_offsets[0] : 0;
    if (status == QIPF_OK && results->tokens) {
        status = qipf_check_room(model, model->token_fields, results->tokens, place + scorer->rows,
                                 error);
    }
    qipf_sequence sequence = {0};
    double most_novel = 0;
    qipf_evidence evidence;
    qipf_assessment assessment;
    /* A tile runs on from one sequence into the next, so short ones cost no more a token. */
    for (size_t first = 0, done = 0; status == QIPF_OK && first < scorer->rows;
         first += evidence.count) {
        qipf_scorer_gather(scorer, first, &evidence);
        qipf_assess(model, &evidence, &assessment);
        for (size_t row = 0; row < evidence.count; row++) {
            qipf_sequence_add(model, &sequence, &evidence, &assessment, row);
            if (scorer->buffers.neighbours && sequence.fault) {
                qipf_answer_neighbours(model, NULL, results, done);
            } else if (scorer->buffers.neighbours &&
                       (sequence.tokens == 1 || assessment.surprise[row] > most_novel)) {
                most_novel = assessment.surprise[row];
                qipf_answer_neighbours(model, &scorer->buffers.probes[row], results, done);
            }
            if (offsets[0] + first + row + 1 == offsets[done + 1]) {
                qipf_answer_sequence(model, &sequence, scorer->flag_rate, results, done++);
                sequence = (qipf_sequence){0};
            }
        }
        if (results->tokens) {
            qipf_answer(model, &evidence, &scorer->buffers, scorer->flag_rate, results->tokens,
                        place + first);
        }
    }
    return status;
}

qipf_status qipf_batch_score(const qipf_model *model, const qipf_batch *inputs,
                             qipf_workspace *workspace, qipf_batch *results, qipf_error *error) {
    qipf_scorer scorer;
    qipf_status status = qipf_scorer_start(&scorer, model, inputs, workspace, error);
    if (status != QIPF_OK) {
        return status;
    }
    if (results->neighbour_count != inputs->neighbour_count) {
        status = QIPF_FAIL(error, QIPF_BAD_USAGE,
                           "the results have room for %zu neighbours, not %zu: make them with "
                           "qipf_batch_new_results_for",
                           results->neighbour_count, inputs->neighbour_count);
    } else {
        status = model->reads_sequences ? score_sequences(&scorer, inputs, results, error)
                                        : score_rows(&scorer, results, error);
    }
    qipf_scorer_finish(&scorer);
    return status;
}
