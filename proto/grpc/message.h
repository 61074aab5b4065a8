/* protobuf-c on an arena. */
#ifndef PROTO_GRPC_MESSAGE_H
#define PROTO_GRPC_MESSAGE_H

#include "proto/base/buffer.h"

#include <protobuf-c/protobuf-c.h>

/* A message of that kind in the arena, or NULL with the fault set. */
void *proto_grpc_unpack(proto_arena *arena, const ProtobufCMessageDescriptor *kind,
                        const char *body, size_t size);
/* Adds the message to `out`. */
void proto_grpc_pack(proto_buffer *out, const ProtobufCMessage *message);

/* A request's text, which is "" if absent. NULL, with the fault set, unless it is UTF-8 with no
 * NUL. */
char *proto_grpc_read_text(proto_arena *arena, const char *field, ProtobufCBinaryData bytes);
/* Text for a reply, or NULL for NULL. A client refuses a whole message for one byte that is not
 * UTF-8, as where a message was cut short, so such bytes become '?'. */
char *proto_grpc_reply_text(proto_buffer *out, const char *text);

#endif
