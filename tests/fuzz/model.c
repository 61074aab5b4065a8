/* Model files, with the checksum put right. Whatever loads must describe itself and score. */
#include "fuzz.h"

#include "model/schema.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

enum { ROWS = 5, SAMPLES = QIPF_STREAM_WARM_UP + 4, WIDEST = 1 << 12 };

static void mend_checksum(char *file, size_t size) {
    enum { KEY = sizeof QIPF_CHECKSUM_KEY - 1, DIGITS = sizeof QIPF_BLANK_CHECKSUM - 1 };
    char *key = memmem(file, size - DIGITS, QIPF_CHECKSUM_KEY, KEY);
    if (key) {
        char digits[DIGITS + 1];
        memset(key + KEY, '0', DIGITS);
        snprintf(digits, sizeof digits, "%08" PRIx32, (uint32_t)crc32_z(0, (Bytef *)file, size));
        memcpy(key + KEY, digits, DIGITS);
    }
}

static void require_finite(const qipf_result *result, uint32_t field, const double *values,
                           size_t count) {
    for (size_t i = 0; result->fields & field && i < count; i++) {
        fuzz_require(isfinite(values[i]));
    }
}

static void check_results(const qipf_info *info, const qipf_result *results, size_t count) {
    for (const qipf_result *result = results; result < results + count; result++) {
        fuzz_require(result->status == QIPF_ROW_OK || (result->flagged && result->error));
        require_finite(result, QIPF_FIELD_UNCERTAINTY, &result->uncertainty, 1);
        require_finite(result, QIPF_FIELD_NOVELTY, &result->novelty, 1);
        require_finite(result, QIPF_FIELD_ERROR_PROBABILITY, &result->error_probability, 1);
        require_finite(result, QIPF_FIELD_LOG_DENSITY, &result->log_density, 1);
        require_finite(result, QIPF_FIELD_POTENTIAL, &result->potential, 1);
        require_finite(result, QIPF_FIELD_MODE_MEAN, &result->mode_mean, 1);
        require_finite(result, QIPF_FIELD_MODE_STD, &result->mode_std, 1);
        require_finite(result, QIPF_FIELD_MODES, result->modes, info->modes);
        require_finite(result, QIPF_FIELD_INTERVALS, result->intervals, 2 * info->output_width);
        if (result->fields & QIPF_FIELD_PREDICTION) {
            fuzz_require((size_t)result->prediction < info->classes);
        }
    }
}

/* An ordinary row, probabilities, zeros, a far row and a very far one. */
static double *make_rows(size_t width) {
    static const double scales[ROWS] = {1, 0, 0, 100, 1e30};
    double *values = calloc(ROWS * width + 1, sizeof *values);
    fuzz_require(values != NULL);
    for (size_t i = 0; i < ROWS * width; i++) {
        values[i] = i / width == 1 ? 1 / (double)width : scales[i / width] * sin((double)i + 1);
    }
    return values;
}

static void score_rows(const qipf_model *model, qipf_result *results) {
    const qipf_info *info = qipf_model_info(model);
    double *outputs = make_rows(info->output_width);
    double *activations = make_rows(info->activation_width);
    qipf_rows rows = {
        {info->output_width ? outputs : NULL, ROWS, info->output_width, QIPF_F64},
        {info->activation_width ? activations : NULL, ROWS, info->activation_width, QIPF_F64}};
    if (qipf_score(model, &rows, 0, NULL, results, NULL) == QIPF_OK) {
        check_results(info, results, ROWS);
    }
    free(outputs);
    free(activations);
}

static void score_stream(qipf_model *model, qipf_result *results) {
    double samples[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++) {
        samples[i] = sin((double)i) * (i + 1 == SAMPLES ? 1e30 : 1);
    }
    qipf_stream *stream = NULL;
    if (qipf_stream_new(model, &stream, NULL) == QIPF_OK) {
        if (qipf_stream_push(stream, samples, SAMPLES, 0, results, NULL) == QIPF_OK) {
            check_results(qipf_model_info(model), results, SAMPLES);
        }
        qipf_stream_free(stream);
    }
}

static void use(qipf_model *model) {
    char *description = qipf_model_describe(model, "model");
    fuzz_require(description != NULL);
    fuzz_require_json(description, strlen(description));
    free(description);

    const qipf_info *info = qipf_model_info(model);
    if (info->output_width <= WIDEST && info->activation_width <= WIDEST) {
        qipf_result *results = qipf_results_new(model, SAMPLES);
        fuzz_require(results != NULL);
        score_rows(model, results);
        score_stream(model, results);
        free(results);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *file = fuzz_safetensors(data, size, &size);
    mend_checksum(file, size);
    qipf_model *model = NULL;
    if (qipf_model_parse(file, size, &model, NULL) == QIPF_OK) {
        use(model);
        qipf_model_release(model);
    }
    free(file);
    return 0;
}
