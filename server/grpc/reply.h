/* A call's answer as HTTP/2 frames: headers, the message and trailers, or trailers alone. */
#ifndef SERVER_GRPC_REPLY_H
#define SERVER_GRPC_REPLY_H

#include "call.h"

#include <nghttp2/nghttp2.h>

/* Starts as zero, and lives as long as its stream. */
typedef struct {
    const proto_buffer *message; /* set it to NULL if the message is freed before the stream ends */
    char prefix[PROTO_GRPC_PREFIX_BYTES];
    size_t sent; /* of the prefix and the message */
} grpc_reply;

/* Both are false if memory ran out. */
bool grpc_reply_submit(nghttp2_session *http2, int32_t stream, const grpc_call *call,
                       grpc_reply *reply);
bool grpc_reply_submit_failure(nghttp2_session *http2, int32_t stream, unsigned http_status,
                               grpc_code code, const char *message);

/* For nghttp2's send_data callback, whose source is the reply: the next `size` bytes. */
void grpc_reply_take(grpc_reply *reply, char *out, size_t size);

#endif
