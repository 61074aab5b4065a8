/* gRPC messages: ModelInfer, or with the option, those of every other method. */
#include "fuzz.h"

#include "proto/grpc/grpc.h"
#include "proto/grpc/inference.pb-c.h"

#include <jansson.h>

/* Each output must have as many bytes as its shape says, or clients cannot read it. */
static void require_sound_reply(const proto_buffer *reply) {
    Oip__InferReply *read = oip__infer_reply__unpack(NULL, reply->size, (uint8_t *)reply->data);
    fuzz_require(read && read->n_outputs > 0 && read->n_outputs == read->n_raw_output_contents);
    for (size_t i = 0; i < read->n_outputs; i++) {
        const Oip__Tensor *output = read->outputs[i];
        const char *type = output->datatype;
        size_t size = strcmp(type, "BOOL") == 0 ? 1 : strcmp(type, "INT64") == 0 ? 8 : 4;
        for (size_t axis = 0; axis < output->n_shape; axis++) {
            size *= (size_t)output->shape[axis];
        }
        size_t sent = read->raw_output_contents[i].len;
        fuzz_require(strcmp(type, "BYTES") == 0 ? sent >= size : sent == size);
    }
    oip__infer_reply__free_unpacked(read, NULL);
}

static bool infer(fuzz_request *fuzzed) {
    proto_grpc_infer message;
    if (!proto_grpc_open_infer(&fuzzed->arena, fuzzed->body, fuzzed->size, &message) ||
        !proto_grpc_decode_infer(&fuzzed->arena, &message, fuzzed->info, &fuzzed->request) ||
        !proto_bind(&fuzzed->arena, fuzzed->info, &fuzzed->request)) {
        return false;
    }
    fuzz_require(fuzzed->fault.status == 0);
    if (fuzzed->info) {
        proto_buffer reply = {.arena = &fuzzed->arena};
        proto_answer answer = fuzz_answer(fuzzed);
        proto_oip_finish_selection(&message.selection, &answer);
        proto_grpc_write_answer(&reply, &answer, &message.selection);
        if (!reply.failed) {
            require_sound_reply(&reply);
        }
    }
    return true;
}

/* Why a model failed to load may quote its file, and must still reach clients as UTF-8. */
static void require_sound_reason(const fuzz_request *fuzzed) {
    proto_arena arena = {0};
    proto_buffer reply = {.arena = &arena};
    const char *reason = proto_copy_text(&arena, fuzzed->body, fuzzed->size);
    proto_grpc_write_index_entry(&reply, &(proto_oip_index_entry){"a", NULL, "READY", reason});
    Oip__Index *read = oip__index__unpack(NULL, reply.size, (uint8_t *)reply.data);
    json_t *text = read ? json_string(read->models[0]->reason) : NULL;
    fuzz_require(text && json_string_length(text) == strlen(reason));
    json_decref(text);
    oip__index__free_unpacked(read, NULL);
    proto_arena_clear(&arena, NULL);
}

static bool other_methods(fuzz_request *fuzzed) {
    require_sound_reason(fuzzed);
    proto_arena *arena = &fuzzed->arena;
    proto_grpc_model model;
    const char *name = NULL;
    bool only_ready = false;
    bool accepted = proto_grpc_decode_model(arena, fuzzed->body, fuzzed->size, &model);
    accepted &= proto_grpc_decode_index(arena, fuzzed->body, fuzzed->size, &only_ready);
    accepted &= proto_grpc_decode_change(arena, fuzzed->body, fuzzed->size, &name);
    accepted &= proto_grpc_decode_health(arena, fuzzed->body, fuzzed->size, &name);
    return accepted;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_request fuzzed;
    fuzz_request_open(&fuzzed, data, size);
    fuzz_request_close(&fuzzed, fuzzed.option ? other_methods(&fuzzed) : infer(&fuzzed));
    return 0;
}
