#include "grpc.h"
#include "health.pb-c.h"
#include "inputs.h"
#include "message.h"

#include "proto/json/number.h"
#include "proto/oip/request.h"
#include "proto/row_ids.h"

#include <inttypes.h>

/* An id or a version, which is NULL if it is empty. */
static bool read_label(proto_arena *arena, const char *field, ProtobufCBinaryData bytes,
                       const char **label) {
    if (bytes.len > PROTO_MAX_ID_BYTES) {
        return PROTO_BAD(arena->fault, "%s: expected at most %d bytes, got %zu", field,
                         PROTO_MAX_ID_BYTES, bytes.len);
    }
    *label = bytes.len > 0 ? proto_grpc_read_text(arena, field, bytes) : NULL;
    return bytes.len == 0 || *label;
}

static bool read_model(proto_arena *arena, ProtobufCBinaryData name, ProtobufCBinaryData version,
                       proto_grpc_model *model) {
    model->name = proto_grpc_read_text(arena, "the model's name", name);
    return model->name && read_label(arena, "the model's version", version, &model->version);
}

/* ---- ModelInfer ---- */

/* KServe's parameters have no type for a fraction, so its users must write one as text. */
static bool spells_number(const char *key, const char *text) {
    const char *end = text + strlen(text);
    double number = 0;
    return (strcmp(key, "flag_rate") == 0 || proto_names_neighbours(key)) && text < end &&
           proto_parse_double(text, end, &number) == end;
}

/* Writes nothing for a value of no type. */
static bool write_as_json(proto_buffer *json, const char *key, const Oip__Value *value) {
    if (value->has_text) {
        const char *text = proto_grpc_read_text(json->arena, "parameters", value->text);
        if (!text) {
            return false;
        }
        (spells_number(key, text) ? proto_write_text : proto_write_string)(json, text);
    } else if (value->has_real) {
        proto_printf(json, "%.17g", value->real);
    } else if (value->has_integer) {
        proto_write_integer(json, value->integer);
    } else if (value->has_natural) {
        proto_printf(json, "%" PRIu64, value->natural);
    } else if (value->has_flag) {
        proto_write_text(json, value->flag ? "true" : "false");
    }
    return !json->failed;
}

/* Each goes through the reader of JSON requests, so both know the same parameters and limits. */
static bool read_parameters(proto_arena *arena, proto_grpc_infer *infer, proto_request *request) {
    proto_buffer text = {.arena = arena};
    for (size_t i = 0; i < infer->message->n_parameters; i++) {
        const Oip__Parameter *parameter = infer->message->parameters[i];
        const char *key = proto_grpc_read_text(arena, "parameters", parameter->key);
        text.size = 0;
        if (!key || (parameter->n_value > 0 &&
                     !write_as_json(&text, key, parameter->value[parameter->n_value - 1]))) {
            return false;
        }
        if (text.size > 0) {
            proto_scanner json = proto_scan(text.data, text.size, arena);
            proto_oip_scan_parameter(&json, key, request, &infer->selection);
        }
    }
    return !arena->fault->status;
}

static bool check_keys(proto_arena *arena, Oip__Key *const *parameters, size_t count,
                       bool (*check)(proto_fault *, const char *)) {
    for (size_t i = 0; i < count; i++) {
        const char *key = proto_grpc_read_text(arena, "parameters", parameters[i]->key);
        if (!key || !check(arena->fault, key)) {
            return false;
        }
    }
    return true;
}

static bool read_outputs(proto_arena *arena, proto_grpc_infer *infer, proto_request *request) {
    for (size_t i = 0; i < infer->message->n_outputs; i++) {
        const Oip__WantedOutput *output = infer->message->outputs[i];
        const char *name = proto_grpc_read_text(arena, "outputs.name", output->name);
        if (!name ||
            !check_keys(arena, output->parameters, output->n_parameters,
                        proto_oip_check_output_parameter) ||
            !proto_oip_select_output(arena, request, &infer->selection, name, PROTO_OIP_BINARY)) {
            return false;
        }
    }
    return true;
}

bool proto_grpc_open_infer(proto_arena *arena, const char *body, size_t size,
                           proto_grpc_infer *infer) {
    infer->message = proto_grpc_unpack(arena, &oip__infer_request__descriptor, body, size);
    return infer->message && read_model(arena, infer->message->model_name,
                                        infer->message->model_version, &infer->model);
}

bool proto_grpc_decode_infer(proto_arena *arena, proto_grpc_infer *infer, const qipf_info *info,
                             proto_request *request) {
    proto_tensor_set inputs; /* too large to zero for each request */
    inputs.count = 0;
    proto_oip_ids ids = {0};
    proto_oip_begin_selection(&infer->selection);
    if (!read_label(arena, "id", infer->message->id, &request->id) ||
        !read_parameters(arena, infer, request) || !read_outputs(arena, infer, request) ||
        !proto_grpc_read_inputs(arena, infer->message, proto_may_hold_sequences(request, info),
                                &inputs, &ids)) {
        return false;
    }
    if (infer->model.version) {
        request->model_version = infer->model.version;
    }
    return proto_oip_finish_request(arena, &inputs, &ids, &infer->selection, info, request);
}

/* ---- The other methods ---- */

bool proto_grpc_decode_model(proto_arena *arena, const char *body, size_t size,
                             proto_grpc_model *model) {
    const Oip__ModelRequest *message =
        proto_grpc_unpack(arena, &oip__model_request__descriptor, body, size);
    return message && read_model(arena, message->name, message->version, model);
}

bool proto_grpc_decode_index(proto_arena *arena, const char *body, size_t size, bool *only_ready) {
    const Oip__IndexRequest *message =
        proto_grpc_unpack(arena, &oip__index_request__descriptor, body, size);
    *only_ready = message && message->ready;
    return message != NULL;
}

bool proto_grpc_decode_change(proto_arena *arena, const char *body, size_t size,
                              const char **name) {
    const Oip__ChangeRequest *message =
        proto_grpc_unpack(arena, &oip__change_request__descriptor, body, size);
    if (!message || !check_keys(arena, message->parameters, message->n_parameters,
                                proto_oip_check_repository_parameter)) {
        return false;
    }
    *name = proto_grpc_read_text(
        arena, "model_name", message->has_model_name ? message->model_name : message->first_name);
    return *name != NULL;
}

bool proto_grpc_decode_health(proto_arena *arena, const char *body, size_t size,
                              const char **service) {
    const Health__Request *message =
        proto_grpc_unpack(arena, &health__request__descriptor, body, size);
    *service = message ? proto_grpc_read_text(arena, "service", message->service) : NULL;
    return *service != NULL;
}
