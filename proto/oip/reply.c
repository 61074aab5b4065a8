#include "reply.h"

#include "extras.h"

#include "model/model.h"
#include "proto/row_ids.h"

#include <float.h>
#include <math.h>

typedef enum { AS_BOOL, AS_FP32, AS_INT64, AS_BYTES } datatype;
static const char *const datatype_names[] = {"BOOL", "FP32", "INT64", "BYTES"};
static const size_t datatype_sizes[] = {1, 4, 8, 4};

/* The output tensors are `valid`, then the fields in order, with `error` among them. */
enum {
    VALID_OUTPUT,
    ERROR_OUTPUT = QIPF_FIELDS_BEFORE_ERROR + 1,
    LENGTHS_OUTPUT = PROTO_OIP_OUTPUT_COUNT - 1
};

static bool is_of_tokens(size_t output) {
    return output >= PROTO_OIP_ROW_OUTPUTS && output != LENGTHS_OUTPUT;
}

static size_t field_of(size_t output) {
    return output - (is_of_tokens(output) ? PROTO_OIP_ROW_OUTPUTS : output < ERROR_OUTPUT ? 1 : 2);
}

static bool is_field(size_t output) {
    return output != VALID_OUTPUT && output != ERROR_OUTPUT && output != LENGTHS_OUTPUT;
}

#define AS_TOKEN_NAME(id, name, ...) "tokens." name,
static const char *const token_names[] = {QIPF_RESULT_FIELDS(AS_TOKEN_NAME) "tokens.lengths"};

const char *proto_oip_output_name(size_t output) {
    if (output >= PROTO_OIP_ROW_OUTPUTS) {
        return token_names[output - PROTO_OIP_ROW_OUTPUTS];
    }
    return is_field(output)         ? qipf_fields[field_of(output)].name
           : output == VALID_OUTPUT ? "valid"
                                    : "error";
}

bool proto_oip_output_given(size_t output, qipf_field_set fields, qipf_field_set token_fields) {
    if (!is_field(output)) {
        return output != LENGTHS_OUTPUT || token_fields != 0;
    }
    return qipf_set_has(is_of_tokens(output) ? token_fields : fields, field_of(output));
}

static size_t rows_of(size_t output, const proto_answer *answer) {
    return is_of_tokens(output) ? answer->results->token_offsets[answer->count] : answer->count;
}

static datatype datatype_of(size_t output) {
    if (!is_field(output)) {
        return output == VALID_OUTPUT ? AS_BOOL : output == ERROR_OUTPUT ? AS_BYTES : AS_INT64;
    }
    qipf_dtype dtype = qipf_field_dtype(field_of(output));
    return dtype == QIPF_BOOL ? AS_BOOL : dtype == QIPF_I64 ? AS_INT64 : AS_FP32;
}

static size_t values_per_row(size_t output, const qipf_info *info) {
    return is_field(output) ? qipf_field_width(field_of(output), info) : 1;
}

/* Rows far from every centre have finite scores that FP32 cannot hold. */
static double within_fp32(double value) {
    return fabs(value) > FLT_MAX ? copysign(FLT_MAX, value) : value;
}

static const char *error_of(const qipf_batch *results, size_t row) {
    return results->outcomes[row].fault ? results->outcomes[row].fault->message : "";
}

static bool flag_of(size_t output, const qipf_batch *results, size_t row, size_t index) {
    return is_field(output) ? qipf_flags(results, field_of(output), row)[index]
                            : !results->outcomes[row].fault;
}

static int64_t integer_of(size_t output, const qipf_batch *results, size_t row, size_t index) {
    return is_field(output)
               ? qipf_indices(results, field_of(output), row)[index]
               : (int64_t)(results->token_offsets[row + 1] - results->token_offsets[row]);
}

static void write_json_value(proto_buffer *out, size_t output, datatype type,
                             const qipf_batch *results, size_t row, size_t index) {
    switch (type) {
    case AS_BOOL:
        proto_write_text(out, flag_of(output, results, row, index) ? "true" : "false");
        break;
    case AS_FP32:
        proto_write_double(out, within_fp32(qipf_numbers(results, field_of(output), row)[index]));
        break;
    case AS_INT64: proto_write_integer(out, integer_of(output, results, row, index)); break;
    case AS_BYTES: proto_write_string(out, error_of(results, row)); break;
    }
}

static void write_floats(proto_buffer *out, const double *values, size_t count) {
    char *room = proto_reserve(out, count * sizeof(float));
    if (room) {
        out->size += count * sizeof(float);
        for (size_t i = 0; i < count; i++) {
            float value = (float)within_fp32(values[i]);
            memcpy(room + i * sizeof value, &value, sizeof value);
        }
    }
}

static void write_binary_row(proto_buffer *out, size_t output, const qipf_batch *results,
                             size_t row) {
    if (output == VALID_OUTPUT) {
        proto_write(out, &(uint8_t){flag_of(output, results, row, 0)}, 1);
    } else if (output == LENGTHS_OUTPUT) {
        proto_write(out, &(int64_t){integer_of(output, results, row, 0)}, 8);
    } else if (output == ERROR_OUTPUT) {
        proto_write(out, &(uint32_t){(uint32_t)strlen(error_of(results, row))}, 4);
        proto_write_text(out, error_of(results, row));
    } else {
        size_t field = field_of(output);
        const qipf_matrix *values = &results->columns[field].values;
        if (values->dtype == QIPF_BOOL) {
            proto_write(out, qipf_flags(results, field, row), values->columns);
        } else if (values->dtype == QIPF_I64) {
            proto_write(out, qipf_indices(results, field, row), 8 * values->columns);
        } else {
            write_floats(out, qipf_numbers(results, field, row), values->columns);
        }
    }
}

static void write_json_row(proto_buffer *out, size_t output, const qipf_info *info,
                           const qipf_batch *results, size_t row) {
    datatype type = datatype_of(output);
    for (size_t i = 0, width = values_per_row(output, info); i < width; i++) {
        proto_write(out, ",", row + i > 0);
        write_json_value(out, output, type, results, row, i);
    }
}

static void write_values(proto_buffer *out, size_t output, const proto_answer *answer,
                         bool binary) {
    const qipf_batch *results = is_of_tokens(output) ? answer->results->tokens : answer->results;
    for (size_t row = 0, rows = rows_of(output, answer); row < rows && !out->failed; row++) {
        size_t before = out->size;
        if (binary) {
            write_binary_row(out, output, results, row);
        } else {
            write_json_row(out, output, answer->info, results, row);
        }
        proto_progress(out->size - before);
    }
}

static size_t binary_size(size_t output, const proto_answer *answer) {
    size_t size = rows_of(output, answer) * values_per_row(output, answer->info) *
                  datatype_sizes[datatype_of(output)];
    for (size_t row = 0; output == ERROR_OUTPUT && row < answer->count; row++) {
        size += strlen(error_of(answer->results, row));
    }
    return size;
}

static proto_oip_description describe(size_t output, const qipf_info *info, int64_t rows) {
    qipf_field_shape shape =
        is_field(output) ? qipf_fields[field_of(output)].shape : QIPF_SHAPE_ONE;
    int64_t width = (int64_t)values_per_row(output, info);
    bool paired = shape == QIPF_SHAPE_BOUNDS;
    return (proto_oip_description){proto_oip_output_name(output),
                                   datatype_names[datatype_of(output)],
                                   paired                    ? 3
                                   : shape == QIPF_SHAPE_ONE ? 1
                                                             : 2,
                                   {rows, paired ? width / 2 : width, 2}};
}

/* Leaves the object open. */
static void write_description(proto_buffer *out, size_t output, const qipf_info *info,
                              int64_t rows) {
    proto_oip_description tensor = describe(output, info, rows);
    proto_oip_write_description(out, &tensor);
}

proto_oip_envelope proto_oip_envelope_of(const proto_answer *answer) {
    const qipf_info *info = answer->info;
    return (proto_oip_envelope){info->model_version ? info->model_version
                                                    : answer->request->model_version,
                                {{"revision", info->revision},
                                 {"uncertainty_basis", qipf_basis_names[info->basis]},
                                 {"warning", proto_row_ids_warning(answer->request)}}};
}

static void write_envelope(proto_buffer *out, const proto_answer *answer) {
    proto_oip_envelope envelope = proto_oip_envelope_of(answer);
    proto_write_member(out, "{\"model_name\":", answer->model);
    proto_write_member(out, ",\"model_version\":", envelope.version);
    proto_write_member(out, ",\"id\":", answer->request->id);
    proto_write_text(out, ",\"parameters\":{");
    for (size_t i = 0, written = 0; i < PROTO_OIP_REPLY_PARAMETERS; i++) {
        if (envelope.parameters[i].value) {
            proto_write_member(out, written++ > 0 ? "," : "", envelope.parameters[i].key);
            proto_write_member(out, ":", envelope.parameters[i].value);
        }
    }
    proto_write_text(out, "},\"outputs\":[");
}

static void write_output(proto_buffer *out, size_t output, const proto_answer *answer,
                         bool binary) {
    write_description(out, output, answer->info, (int64_t)rows_of(output, answer));
    if (binary) {
        proto_write_text(out, ",\"parameters\":{\"binary_data_size\":");
        proto_write_integer(out, (int64_t)binary_size(output, answer));
        proto_write_text(out, "}}");
    } else {
        proto_write_text(out, ",\"data\":[");
        write_values(out, output, answer, false);
        proto_write_text(out, "]}");
    }
}

static size_t output_of(size_t field) {
    return field + (field < QIPF_FIELDS_BEFORE_ERROR ? 1 : 2);
}

void proto_oip_write_field(proto_buffer *out, const proto_answer *answer, size_t field,
                           bool binary) {
    write_output(out, output_of(field), answer, binary);
}

void proto_oip_write_field_data(proto_buffer *out, const proto_answer *answer, size_t field) {
    write_values(out, output_of(field), answer, true);
}

size_t proto_oip_write_answer(proto_buffer *out, const proto_answer *answer,
                              const proto_oip_selection *selection) {
    write_envelope(out, answer);
    for (size_t i = 0; i < selection->count; i++) {
        proto_write(out, ",", i > 0);
        write_output(out, selection->items[i].output, answer, selection->items[i].binary);
    }
    proto_oip_write_extras(out, answer, selection);
    proto_write_text(out, "]}");
    size_t json_size = out->size;
    for (size_t i = 0; i < selection->count; i++) {
        if (selection->items[i].binary) {
            write_values(out, selection->items[i].output, answer, true);
        }
    }
    proto_oip_write_binary_extras(out, answer, selection);
    return out->size > json_size ? json_size : 0;
}

size_t proto_oip_write_raw_outputs(proto_buffer *out, const proto_answer *answer,
                                   const proto_oip_selection *selection,
                                   proto_oip_description outputs[PROTO_OIP_MAX_SENT],
                                   size_t ends[PROTO_OIP_MAX_SENT]) {
    size_t count = 0;
    for (; count < selection->count; count++) {
        size_t output = selection->items[count].output;
        outputs[count] = describe(output, answer->info, (int64_t)rows_of(output, answer));
        write_values(out, output, answer, true);
        ends[count] = out->size;
    }
    for (size_t extra = 0; extra < PROTO_OIP_EXTRA_COUNT; extra++) {
        if (proto_oip_write_raw_extra(out, extra, answer, selection, &outputs[count])) {
            ends[count++] = out->size;
        }
    }
    return count;
}

void proto_oip_write_server_metadata(proto_buffer *out) {
    proto_write_text(out, "{\"name\":\"" PROTO_OIP_SERVER "\",\"version\":\"" QIPF_VERSION "\","
                          "\"extensions\":[\"" PROTO_OIP_BINARY_EXTENSION
                          "\",\"" PROTO_OIP_REPOSITORY_EXTENSION "\"]}");
}

/* Only the total width of several tensors is known. */
static void describe_inputs(proto_oip_signature *signature, const char *array, qipf_names names,
                            size_t width, bool of_tokens) {
    names = names.count > 0 ? names : (qipf_names){&array, 1};
    for (size_t i = 0; width > 0 && i < names.count; i++) {
        proto_oip_description *input = &signature->inputs[signature->input_count++];
        *input = (proto_oip_description){names.items[i], "FP32", of_tokens ? 3 : 2, {-1, -1, -1}};
        input->shape[input->axes - 1] = names.count == 1 ? (int64_t)width : -1;
    }
}

void proto_oip_describe_model(const qipf_model *model, proto_oip_signature *signature) {
    const qipf_info *info = qipf_model_info(model);
    signature->input_count = signature->output_count = 0;
    describe_inputs(signature, "outputs", info->output_tensors, info->output_width,
                    model->reads_sequences);
    describe_inputs(signature, "activations", info->activation_tensors, info->activation_width,
                    model->reads_sequences);
    describe_inputs(signature, "logprobs", (qipf_names){0}, model->logprob_width, true);
    if (model->reads_sequences || model->logprob_width > 0) {
        signature->inputs[signature->input_count++] =
            (proto_oip_description){"mask", "INT64", 2, {-1, -1}};
    }
    for (size_t output = 0; output < PROTO_OIP_OUTPUT_COUNT; output++) {
        if (proto_oip_output_given(output, qipf_model_fields(model),
                                   qipf_model_token_fields(model))) {
            signature->outputs[signature->output_count++] = describe(output, info, -1);
        }
    }
}

static void write_descriptions(proto_buffer *out, const proto_oip_description *tensors,
                               size_t count) {
    for (size_t i = 0; i < count; i++) {
        proto_write(out, ",", i > 0);
        proto_oip_write_description(out, &tensors[i]);
        proto_write_text(out, "}");
    }
}

void proto_oip_write_model_metadata(proto_buffer *out, const char *name, const qipf_model *model) {
    proto_oip_signature signature;
    proto_oip_describe_model(model, &signature);
    proto_write_member(out, "{\"name\":", name);
    proto_write_text(out, ",\"versions\":[");
    proto_write_member(out, "", qipf_model_info(model)->model_version);
    proto_write_text(out, "],\"platform\":\"" PROTO_OIP_PLATFORM "\",\"inputs\":[");
    write_descriptions(out, signature.inputs, signature.input_count);
    proto_write_text(out, "],\"outputs\":[");
    write_descriptions(out, signature.outputs, signature.output_count);
    proto_write_text(out, "]}");
}
