#include "stream.h"

#include "answers.h"
#include "error.h"

#include <stdlib.h>

/* A larger sample would overflow the sums of every later one. */
static const double largest_sample = 1e60;

void qipf_stream_init(qipf_stream *stream, qipf_model *model) {
    *stream = (qipf_stream){.model = model};
    bool exact = model->exact || model->kernel == &qipf_kernel_reference;
    for (size_t i = 0; i < model->widths.count; i++) {
        stream->histories[i] = (qipf_history){.kernel = model->kernel,
                                              .window = model->info.window,
                                              .boxed = !exact && model->info.window == 0};
    }
}

void qipf_stream_clear(qipf_stream *stream) {
    for (size_t i = 0; i < QIPF_MAX_WIDTHS; i++) {
        qipf_history_free(&stream->histories[i]);
    }
}

bool qipf_stream_gather(qipf_stream *stream, const double *values, size_t count,
                        qipf_evidence *evidence, bool *warm) {
    const qipf_model *model = stream->model;
    evidence->count = count;
    for (size_t row = 0; row < count; row++) {
        double standard = (values[row] - model->query_mean) / model->query_deviation;
        size_t earlier = stream->histories[0].seen;
        const qipf_fault *unusable = !isfinite(values[row]) ? &qipf_sample_not_finite
                                     : fabs(standard / model->widths.values[0]) < largest_sample
                                         ? NULL
                                         : &qipf_too_large;
        qipf_average average = {0};
        for (size_t i = 0; !unusable && i < model->widths.count; i++) {
            double sample = standard / model->widths.values[i];
            if (earlier > 0) {
                qipf_average_add(model, &average,
                                 qipf_history_evaluate(&stream->histories[i], sample));
            }
            if (!qipf_history_append(&stream->histories[i], sample)) {
                return false;
            }
        }
        qipf_average_finish(model, &average, evidence, row);
        evidence->faults[row] = unusable ? unusable : earlier > 0 ? NULL : &qipf_no_history;
        evidence->predictions[row] = -1;
        warm[row] = earlier >= QIPF_STREAM_WARM_UP;
    }
    return true;
}

qipf_status qipf_stream_new(qipf_model *model, qipf_stream **stream, qipf_error *error) {
    *stream = NULL;
    if (model->info.recipe != QIPF_RECIPE_SIGNAL) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT,
                         "streams need a signal model, and this one has the recipe '%s'",
                         qipf_recipe_names[model->info.recipe]);
    }
    *stream = malloc(sizeof **stream);
    if (!*stream) {
        return QIPF_OUT_OF_MEMORY(error);
    }
    qipf_stream_init(*stream, qipf_model_retain(model));
    return QIPF_OK;
}

void qipf_stream_free(qipf_stream *stream) {
    if (stream) {
        qipf_stream_clear(stream);
        qipf_model_release(stream->model);
        free(stream);
    }
}

qipf_status qipf_stream_push(qipf_stream *stream, const double *values, size_t count,
                             double flag_rate, qipf_result *results, qipf_error *error) {
    qipf_status status = qipf_resolve_flag_rate(stream->model, &flag_rate, error);
    for (size_t first = 0; status == QIPF_OK && first < count; first += QIPF_TILE) {
        size_t rows = count - first < QIPF_TILE ? count - first : QIPF_TILE;
        qipf_evidence evidence;
        bool warm[QIPF_TILE];
        if (!qipf_stream_gather(stream, values + first, rows, &evidence, warm)) {
            return QIPF_OUT_OF_MEMORY(error);
        }
        qipf_answer(stream->model, &evidence, NULL, flag_rate, results + first);
        for (size_t row = 0; row < rows; row++) {
            qipf_result *result = &results[first + row];
            if (!warm[row] && result->status == QIPF_ROW_OK) {
                result->fields &= ~(uint32_t)(QIPF_FIELD_UNCERTAINTY | QIPF_FIELD_NOVELTY);
                result->flagged = false;
            }
        }
    }
    return status;
}

size_t qipf_stream_bytes(const qipf_stream *stream) {
    size_t bytes = sizeof *stream;
    for (size_t i = 0; i < QIPF_MAX_WIDTHS; i++) {
        bytes += stream->histories[i].bytes;
    }
    return bytes;
}
