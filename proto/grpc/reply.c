#include "grpc.h"
#include "health.pb-c.h"
#include "inference.pb-c.h"
#include "message.h"

#include "proto/oip/reply.h"

/* A list as protobuf-c wants it, which points into `descriptions`. NULL if `out` has failed. */
static Oip__Tensor **list_tensors(proto_buffer *out, proto_oip_description *descriptions,
                                  size_t count) {
    Oip__Tensor *tensors = proto_alloc(out->arena, count, sizeof *tensors);
    Oip__Tensor **list = (Oip__Tensor **)proto_alloc(out->arena, count, sizeof(Oip__Tensor *));
    if (!tensors || !list) {
        out->failed = true;
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        list[i] = &tensors[i];
        oip__tensor__init(list[i]);
        list[i]->name = proto_grpc_reply_text(out, descriptions[i].name);
        list[i]->datatype = (char *)descriptions[i].datatype;
        list[i]->n_shape = descriptions[i].axes;
        list[i]->shape = descriptions[i].shape;
    }
    return list;
}

typedef struct {
    Oip__TextValue values[PROTO_OIP_REPLY_PARAMETERS];
    Oip__TextParameter entries[PROTO_OIP_REPLY_PARAMETERS];
    Oip__TextParameter *list[PROTO_OIP_REPLY_PARAMETERS];
} parameter_room;

static void fill_envelope(proto_buffer *out, const proto_answer *answer, parameter_room *room,
                          Oip__InferReply *reply) {
    proto_oip_envelope envelope = proto_oip_envelope_of(answer);
    reply->model_name = proto_grpc_reply_text(out, answer->model);
    reply->model_version = proto_grpc_reply_text(out, envelope.version);
    reply->id = proto_grpc_reply_text(out, answer->request->id);
    reply->parameters = room->list;
    for (size_t i = 0; i < PROTO_OIP_REPLY_PARAMETERS; i++) {
        if (envelope.parameters[i].value) {
            oip__text_value__init(&room->values[i]);
            room->values[i].text = proto_grpc_reply_text(out, envelope.parameters[i].value);
            oip__text_parameter__init(&room->entries[i]);
            room->entries[i].key = (char *)envelope.parameters[i].key;
            room->entries[i].value = &room->values[i];
            room->list[reply->n_parameters++] = &room->entries[i];
        }
    }
}

void proto_grpc_write_answer(proto_buffer *out, const proto_answer *answer,
                             const proto_oip_selection *selection) {
    proto_oip_description outputs[PROTO_OIP_MAX_SENT];
    size_t ends[PROTO_OIP_MAX_SENT];
    proto_buffer values = {.arena = out->arena};
    size_t count = proto_oip_write_raw_outputs(&values, answer, selection, outputs, ends);
    if (!proto_reserve(&values, 0) || values.failed) {
        out->failed = true;
        return;
    }
    ProtobufCBinaryData raw[PROTO_OIP_MAX_SENT];
    for (size_t i = 0, start = 0; i < count; start = ends[i++]) {
        raw[i] = (ProtobufCBinaryData){ends[i] - start, (uint8_t *)values.data + start};
    }
    Oip__InferReply reply = OIP__INFER_REPLY__INIT;
    parameter_room parameters;
    fill_envelope(out, answer, &parameters, &reply);
    reply.n_outputs = reply.n_raw_output_contents = count;
    reply.outputs = list_tensors(out, outputs, count);
    reply.raw_output_contents = raw;
    proto_grpc_pack(out, &reply.base);
}

void proto_grpc_write_verdict(proto_buffer *out, bool yes) {
    Oip__Verdict reply = OIP__VERDICT__INIT;
    reply.yes = yes;
    proto_grpc_pack(out, &reply.base);
}

void proto_grpc_write_server_metadata(proto_buffer *out) {
    char *extensions[] = {PROTO_OIP_BINARY_EXTENSION, PROTO_OIP_REPOSITORY_EXTENSION};
    Oip__ServerMetadata reply = OIP__SERVER_METADATA__INIT;
    reply.name = PROTO_OIP_SERVER;
    reply.version = QIPF_VERSION;
    reply.n_extensions = sizeof extensions / sizeof *extensions;
    reply.extensions = extensions;
    proto_grpc_pack(out, &reply.base);
}

void proto_grpc_write_model_metadata(proto_buffer *out, const char *name, const qipf_model *model) {
    proto_oip_signature signature;
    proto_oip_describe_model(model, &signature);
    char *version = proto_grpc_reply_text(out, qipf_model_info(model)->model_version);
    Oip__ModelMetadata reply = OIP__MODEL_METADATA__INIT;
    reply.name = proto_grpc_reply_text(out, name);
    reply.n_versions = version != NULL;
    reply.versions = &version;
    reply.platform = PROTO_OIP_PLATFORM;
    reply.n_inputs = signature.input_count;
    reply.inputs = list_tensors(out, signature.inputs, signature.input_count);
    reply.n_outputs = signature.output_count;
    reply.outputs = list_tensors(out, signature.outputs, signature.output_count);
    proto_grpc_pack(out, &reply.base);
}

/* Protobuf reads messages that follow each other as one, with their lists joined. */
void proto_grpc_write_index_entry(proto_buffer *out, const proto_oip_index_entry *entry) {
    Oip__IndexEntry model = OIP__INDEX_ENTRY__INIT;
    model.name = proto_grpc_reply_text(out, entry->name);
    model.version = proto_grpc_reply_text(out, entry->version);
    model.state = proto_grpc_reply_text(out, entry->state);
    model.reason = proto_grpc_reply_text(out, entry->reason);
    Oip__IndexEntry *models = &model;
    Oip__Index reply = OIP__INDEX__INIT;
    reply.n_models = 1;
    reply.models = &models;
    proto_grpc_pack(out, &reply.base);
}

void proto_grpc_write_change(proto_buffer *out, const char *name) {
    Oip__ChangeReply reply = OIP__CHANGE_REPLY__INIT;
    reply.model_name = proto_grpc_reply_text(out, name);
    reply.done = true;
    proto_grpc_pack(out, &reply.base);
}

void proto_grpc_write_health(proto_buffer *out, bool serving) {
    Health__Reply reply = HEALTH__REPLY__INIT;
    reply.status = serving ? HEALTH__REPLY__STATUS__SERVING : HEALTH__REPLY__STATUS__NOT_SERVING;
    proto_grpc_pack(out, &reply.base);
}
