#include "message.h"

#include "proto/json/text.h"

/* protobuf-c spends up to 130 bytes on each field that it meets, known or not, and a field can be
 * two bytes long. Its time goes with that memory, so one allowance bounds both. Tensors need at
 * most 8 times their size, and a list of short ids 16 times. */
enum { FREE_BYTES = 128 * 1024, BYTES_PER_BODY_BYTE = 16, SMALLEST_ALLOCATION = 16 };

typedef struct {
    proto_arena *arena;
    size_t allowance;
} unpacker;

static void *allocate(void *context, size_t size) {
    unpacker *state = context;
    size_t cost = size < SMALLEST_ALLOCATION ? SMALLEST_ALLOCATION : size;
    if (cost > state->allowance) {
        proto_explain(state->arena->fault, PROTO_TOO_LARGE,
                      "the message has too many fields for its size; send tensors packed or in "
                      "raw_input_contents");
        return NULL;
    }
    state->allowance -= cost;
    proto_progress(cost);
    return proto_alloc(state->arena, size, 1);
}

static void leave_to_arena(void *context, void *memory) {
    (void)context;
    (void)memory;
}

void *proto_grpc_unpack(proto_arena *arena, const ProtobufCMessageDescriptor *kind,
                        const char *body, size_t size) {
    unpacker state = {arena, FREE_BYTES + BYTES_PER_BODY_BYTE * size};
    ProtobufCAllocator allocator = {allocate, leave_to_arena, &state};
    void *message = protobuf_c_message_unpack(kind, &allocator, size, (const uint8_t *)body);
    if (!message) {
        proto_explain(arena->fault, PROTO_BAD_REQUEST,
                      "the message: expected this method's request in protobuf, got %zu bytes "
                      "that are not",
                      size);
    }
    return message;
}

void proto_grpc_pack(proto_buffer *out, const ProtobufCMessage *message) {
    char *room =
        out->failed ? NULL : proto_reserve(out, protobuf_c_message_get_packed_size(message));
    if (room) {
        out->size += protobuf_c_message_pack(message, (uint8_t *)room);
    }
}

/* Of the start of the text that is UTF-8. */
static size_t sound_length(const char *text) {
    const unsigned char *at = (const unsigned char *)text;
    for (size_t step = 0; *at && (step = *at < 0x80 ? 1 : proto_utf8_length(at)) > 0;) {
        at += step;
    }
    return (size_t)((const char *)at - text);
}

char *proto_grpc_read_text(proto_arena *arena, const char *field, ProtobufCBinaryData bytes) {
    char *text = proto_copy_text(arena, bytes.data ? (const char *)bytes.data : "", bytes.len);
    if (text && sound_length(text) != bytes.len) {
        proto_explain(arena->fault, PROTO_BAD_REQUEST, "%s: expected UTF-8 with no NUL", field);
        return NULL;
    }
    return text;
}

char *proto_grpc_reply_text(proto_buffer *out, const char *text) {
    if (!text || !text[sound_length(text)]) {
        return (char *)text; /* protobuf-c's structs lack `const`, but packing only reads */
    }
    char *mended = proto_copy_text(out->arena, text, strlen(text));
    out->failed |= !mended;
    for (char *at = mended; at && *(at += sound_length(at));) {
        *at = '?';
    }
    return mended;
}
