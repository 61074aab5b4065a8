#include "reply.h"

enum { NUMBER_SIZE = 12 };

static nghttp2_nv field(const char *name, const char *value) {
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value),
                        NGHTTP2_NV_FLAG_NO_COPY_NAME};
}

bool grpc_reply_submit_failure(nghttp2_session *http2, int32_t stream, unsigned http_status,
                               grpc_code code, const char *message) {
    char status_text[NUMBER_SIZE];
    char code_text[NUMBER_SIZE];
    char escaped[3 * sizeof((proto_fault *)NULL)->message];
    snprintf(status_text, sizeof status_text, "%u", http_status);
    snprintf(code_text, sizeof code_text, "%d", (int)code);
    proto_grpc_escape(message, escaped);
    const nghttp2_nv fields[] = {field(":status", status_text),
                                 field("content-type", "application/grpc"),
                                 field("grpc-accept-encoding", GRPC_CODINGS),
                                 field("grpc-status", code_text), field("grpc-message", escaped)};
    return nghttp2_submit_response(http2, stream, fields, sizeof fields / sizeof *fields, NULL) ==
           0;
}

/* Only sizes the next frame. Its bytes go from the job to the output, by grpc_reply_take. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is nghttp2's */
static ssize_t size_next_frame(nghttp2_session *http2, int32_t stream, uint8_t *unused, size_t room,
                               uint32_t *flags, nghttp2_data_source *source, void *context) {
    (void)unused, (void)context;
    const grpc_reply *reply = source->ptr;
    if (!reply->message) {
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    size_t left = PROTO_GRPC_PREFIX_BYTES + reply->message->size - reply->sent;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (left > room) {
        return (ssize_t)room;
    }
    *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    nghttp2_nv success = field("grpc-status", "0");
    return nghttp2_submit_trailer(http2, stream, &success, 1) == 0
               ? (ssize_t)left
               : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

bool grpc_reply_submit(nghttp2_session *http2, int32_t stream, const grpc_call *call,
                       grpc_reply *reply) {
    const job *work = &call->job;
    if (work->fault.status) {
        return grpc_reply_submit_failure(http2, stream, grpc_call_http_status(call),
                                         grpc_call_code(call), work->fault.message);
    }
    if (work->reply.size > UINT32_MAX) {
        return grpc_reply_submit_failure(http2, stream, 200, GRPC_RESOURCE_EXHAUSTED,
                                         "the reply is past gRPC's 4 GB; send fewer rows");
    }
    reply->message = &work->reply;
    proto_grpc_write_prefix(reply->prefix, call->reply_coding != NULL, (uint32_t)work->reply.size);
    const nghttp2_nv fields[] = {
        field(":status", "200"), field("content-type", "application/grpc"),
        field("grpc-accept-encoding", GRPC_CODINGS),
        field("grpc-encoding", call->reply_coding ? call->reply_coding : "identity")};
    nghttp2_data_provider body = {{.ptr = reply}, size_next_frame};
    return nghttp2_submit_response(http2, stream, fields, sizeof fields / sizeof *fields, &body) ==
           0;
}

void grpc_reply_take(grpc_reply *reply, char *out, size_t size) {
    for (; size > 0 && reply->sent < PROTO_GRPC_PREFIX_BYTES; size--) {
        *out++ = reply->prefix[reply->sent++];
    }
    if (size > 0) {
        memcpy(out, reply->message->data + (reply->sent - PROTO_GRPC_PREFIX_BYTES), size);
        reply->sent += size;
    }
}
