/* What gRPC adds to HTTP/2: the prefix of a message, and the forms of its own headers. */
#ifndef PROTO_GRPC_FRAMING_H
#define PROTO_GRPC_FRAMING_H

#include "proto/base/fault.h"

enum { PROTO_GRPC_PREFIX_BYTES = 5 };

/* Finds the one message of a unary call in pieces that may be cut anywhere. Starts as zero. */
typedef struct {
    unsigned char prefix[PROTO_GRPC_PREFIX_BYTES];
    size_t prefix_size;
    bool compressed; /* this and `length` are known once the prefix is whole */
    size_t length;
    size_t received; /* of `length` */
} proto_grpc_reader;

static inline bool proto_grpc_has_prefix(const proto_grpc_reader *reader) {
    return reader->prefix_size == PROTO_GRPC_PREFIX_BYTES;
}

/* Moves `bytes` past what belongs to the prefix, so that the rest is a piece of the message. */
bool proto_grpc_read(proto_grpc_reader *reader, const char **bytes, size_t *size,
                     proto_fault *fault);
/* Call at the end of the request. False unless exactly one whole message came. */
bool proto_grpc_read_end(const proto_grpc_reader *reader, proto_fault *fault);
void proto_grpc_write_prefix(char prefix[PROTO_GRPC_PREFIX_BYTES], bool compressed,
                             uint32_t length);

/* Reads a grpc-timeout, such as 250m. One of more than a century is taken as a century. */
bool proto_grpc_timeout(const char *text, uint64_t *nanoseconds);
/* Whether a content-type stands for protocol buffers over gRPC. */
bool proto_grpc_is_content_type(const char *text);
/* Whether a list such as grpc-accept-encoding names a coding. */
bool proto_grpc_lists(const char *list, const char *coding);
/* Writes text as a grpc-message. `out` has room for three times its length, and a NUL. */
void proto_grpc_escape(const char *text, char *out);

#endif
