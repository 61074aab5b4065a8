#include "request.h"

#include "ids.h"

#include "proto/row_ids.h"

#include <stdlib.h>

typedef struct {
    proto_scanner *json;
    proto_request *request;
    proto_oip_selection *selection;
    proto_tensor_set inputs;
    proto_binary_tensors binary;
} decoder;

/* Members that are null count as absent. */
static bool next_member(proto_scanner *json, const char **key) {
    while (proto_scan_member(json, key)) {
        if (proto_scan_peek(json) != PROTO_NULL) {
            return true;
        }
        proto_scan_skip(json);
    }
    return false;
}

static bool scan_flag_rate(proto_scanner *json, double *rate) {
    if (!proto_scan_number(json, "parameters.flag_rate", rate)) {
        return false;
    }
    return (*rate > 0 && *rate < 1) ||
           PROTO_BAD(json->arena->fault,
                     "parameters.flag_rate: expected a share between 0 and 1, got %g", *rate);
}

void proto_oip_scan_parameter(proto_scanner *json, const char *key, proto_request *request,
                              proto_oip_selection *selection) {
    if (strcmp(key, heading_fields[ROLE_OUTPUTS]) == 0) {
        proto_scan_heading(json, key, &request->headings[ROLE_OUTPUTS]);
    } else if (strcmp(key, heading_fields[ROLE_ACTIVATIONS]) == 0) {
        proto_scan_heading(json, key, &request->headings[ROLE_ACTIVATIONS]);
    } else if (strcmp(key, "binary_data_output") == 0) {
        proto_scan_boolean(json, "parameters.binary_data_output", &selection->binary_by_default);
    } else if (proto_names_neighbours(key)) {
        proto_scan_neighbours(json, request);
    } else if (strcmp(key, "flag_rate") == 0) {
        scan_flag_rate(json, &request->inputs.flag_rate);
    } else if (strcmp(key, "model_version") == 0) {
        proto_scan_label(json, "parameters.model_version", &request->model_version);
    } else {
        proto_scan_skip(json);
    }
}

static void scan_request_parameters(decoder *state) {
    const char *key = NULL;
    proto_scan_open(state->json, PROTO_OBJECT, "parameters");
    while (next_member(state->json, &key)) {
        proto_oip_scan_parameter(state->json, key, state->request, state->selection);
    }
}

bool proto_oip_check_output_parameter(proto_fault *fault, const char *key) {
    return strcmp(key, "shared_memory_region") != 0 ||
           PROTO_BAD(fault, "outputs: shared memory is not supported");
}

static void scan_output_parameters(proto_scanner *json, proto_oip_form *form) {
    const char *key = NULL;
    proto_scan_open(json, PROTO_OBJECT, "outputs.parameters");
    while (next_member(json, &key)) {
        bool binary = false;
        if (strcmp(key, "binary_data") == 0) {
            proto_scan_boolean(json, "outputs.parameters.binary_data", &binary);
            *form = binary ? PROTO_OIP_BINARY : PROTO_OIP_JSON;
        } else if (proto_oip_check_output_parameter(json->arena->fault, key)) {
            proto_scan_skip(json);
        }
    }
}

static void scan_requested_outputs(decoder *state) {
    proto_scanner *json = state->json;
    proto_scan_open(json, PROTO_ARRAY, "outputs");
    while (proto_scan_item(json) && proto_scan_open(json, PROTO_OBJECT, "outputs")) {
        const char *key = NULL;
        const char *name = "";
        proto_oip_form form = PROTO_OIP_DEFAULT;
        while (next_member(json, &key)) {
            if (strcmp(key, "name") == 0) {
                proto_scan_string(json, "outputs.name", &name);
            } else if (strcmp(key, "parameters") == 0) {
                scan_output_parameters(json, &form);
            } else {
                proto_scan_skip(json);
            }
        }
        if (!proto_scan_ok(json) ||
            !proto_oip_select_output(json->arena, state->request, state->selection, name, form)) {
            return;
        }
    }
}

static bool scan_request(decoder *state) {
    proto_scanner *json = state->json;
    const char *key = NULL;
    proto_scan_open(json, PROTO_OBJECT, "the body");
    while (next_member(json, &key)) {
        if (strcmp(key, "inputs") == 0) {
            proto_oip_scan_tensors(json, PROTO_OIP_INPUTS, &state->inputs, &state->binary);
        } else if (strcmp(key, "outputs") == 0) {
            scan_requested_outputs(state);
        } else if (strcmp(key, "parameters") == 0) {
            scan_request_parameters(state);
        } else if (strcmp(key, "id") == 0) {
            proto_scan_label(json, "id", &state->request->id);
        } else {
            proto_scan_skip(json);
        }
    }
    return proto_scan_ok(json);
}

static bool read_header_length(const char *text, size_t body_size, proto_fault *fault,
                               size_t *length) {
    if (!text[0] || text[strspn(text, "0123456789")]) {
        return PROTO_BAD(fault, PROTO_OIP_HEADER_LENGTH ": expected a number of bytes, got '%.40s'",
                         text);
    }
    *length = strtoull(text, NULL, 10);
    if (*length > body_size || *length == 0) {
        return PROTO_BAD(fault,
                         PROTO_OIP_HEADER_LENGTH ": expected the length of the JSON, from 1 to the "
                                                 "body's %zu bytes, got %.40s",
                         body_size, text);
    }
    return true;
}

static bool only_space(const char *text, const char *end) {
    while (text < end && *text && strchr(" \t\r\n", *text)) {
        text++;
    }
    return text == end;
}

/* The JSON is read without regard to the header, so that a wrong length is named as the cause. */
static bool attach_binary(decoder *state, const char *header_length, const char *body) {
    proto_scanner *json = state->json;
    proto_fault *fault = json->arena->fault;
    if (!header_length) {
        return state->binary.count == 0
                   ? proto_scan_finish(json)
                   : PROTO_BAD(fault, "binary tensors need the " PROTO_OIP_HEADER_LENGTH " header");
    }
    size_t size = (size_t)(json->end - body);
    size_t length = 0;
    if (!read_header_length(header_length, size, fault, &length)) {
        return false;
    }
    if (!only_space(json->at, body + length)) {
        return PROTO_BAD(fault, PROTO_OIP_HEADER_LENGTH " is %zu, but the JSON has %zu bytes",
                         length, (size_t)(json->at - body));
    }
    if (size - length != state->binary.bytes) {
        return PROTO_BAD(fault,
                         "binary_data_size adds up to %zu bytes, but %zu follow the %zu "
                         "of " PROTO_OIP_HEADER_LENGTH,
                         state->binary.bytes, size - length, length);
    }
    proto_oip_attach(&state->binary, body + length);
    return true;
}

/* Triton's raw binary request has no JSON, so the model's metadata must say what the bytes are. As
 * in Triton it is a batch of one: the bytes of two FP32 rows might be one row of FP64. */
static bool decode_raw(const proto_scanner *json, const qipf_info *info, proto_request *request) {
#define RAW_REQUEST "a raw binary request (" PROTO_OIP_HEADER_LENGTH ": 0) "
    proto_arena *arena = json->arena;
    if (!info || (info->output_width > 0) == (info->activation_width > 0) ||
        info->output_tensors.count + info->activation_tensors.count > 1) {
        return PROTO_BAD(arena->fault, RAW_REQUEST "needs a served model with one input; put JSON "
                                                   "that describes the tensors before them");
    }
    size_t width = info->output_width + info->activation_width;
    size_t size = (size_t)(json->end - json->start);
    if (size != width * sizeof(float)) {
        return PROTO_BAD(arena->fault,
                         RAW_REQUEST "is one row of %zu FP32 values: expected %zu bytes, got %zu; "
                                     "for anything else put JSON that describes it first",
                         width, width * sizeof(float), size);
    }
    named_tensor row = {.name =
                            role_names[info->output_width > 0 ? ROLE_OUTPUTS : ROLE_ACTIVATIONS],
                        .values = {json->start, 1, width, QIPF_F32}};
    const named_tensor *items = proto_copy(arena, &row, sizeof row);
    request->tensors = (tensor_list){items, items != NULL};
    return items != NULL;
}

bool proto_oip_finish_request(proto_arena *arena, proto_tensor_set *inputs,
                              const proto_oip_ids *ids, const proto_oip_selection *selection,
                              const qipf_info *info, proto_request *request) {
    if (inputs->count == 0) {
        return PROTO_BAD(arena->fault, "inputs: expected a list of tensors, got none");
    }
    if (selection->names_neighbours && request->inputs.neighbour_count == 0) {
        return PROTO_BAD(arena->fault, "outputs: say how many neighbours in parameters.neighbours");
    }
    return proto_oip_take_ids(arena, ids, inputs, info, request) &&
           proto_set_list(arena, inputs, info, request->model, false, &request->tensors,
                          &request->flaw);
}

bool proto_oip_decode(proto_scanner *json, const char *header_length, const qipf_info *info,
                      proto_request *request, proto_oip_selection *selection) {
    /* Zeroing all of it would take longer than decoding a binary request. */
    decoder state;
    json->allow_sequences = proto_may_hold_sequences(request, info);
    state.json = json;
    state.request = request;
    state.selection = selection;
    proto_oip_begin_selection(selection);
    state.binary.ids.count = 0;
    state.inputs.count = state.binary.count = state.binary.bytes = 0;

    if (header_length && strcmp(header_length, "0") == 0) {
        selection->binary_by_default = true;
        return decode_raw(json, info, request);
    }
    return scan_request(&state) && attach_binary(&state, header_length, json->start) &&
           proto_oip_finish_request(json->arena, &state.inputs, &state.binary.ids, selection, info,
                                    request);
}

bool proto_oip_check_repository_parameter(proto_fault *fault, const char *key) {
    return (strcmp(key, "config") != 0 && strncmp(key, "file:", strlen("file:")) != 0) ||
           PROTO_BAD(fault,
                     "parameters.%.100s is not supported: models are loaded only from the "
                     "model directory",
                     key);
}

static void refuse_inline_model(proto_scanner *json) {
    const char *key = NULL;
    proto_scan_open(json, PROTO_OBJECT, "parameters");
    while (next_member(json, &key)) {
        proto_oip_check_repository_parameter(json->arena->fault, key);
        proto_scan_skip(json);
    }
}

bool proto_oip_decode_repository(proto_scanner *json, bool *only_ready) {
    *only_ready = false;
    if (only_space(json->at, json->end)) {
        return true;
    }
    const char *key = NULL;
    proto_scan_open(json, PROTO_OBJECT, "the body");
    while (next_member(json, &key)) {
        if (strcmp(key, "ready") == 0) {
            proto_scan_boolean(json, "ready", only_ready);
        } else if (strcmp(key, "parameters") == 0) {
            refuse_inline_model(json);
        } else {
            proto_scan_skip(json);
        }
    }
    return proto_scan_finish(json);
}
