/* The data of server-sent events, to be read and edited as JSON. */
#ifndef PROTO_OPENAI_SSE_H
#define PROTO_OPENAI_SSE_H

#include "proto/json/splice.h"

typedef struct {
    bool has_data;      /* a comment has none */
    proto_scanner data; /* a copy, with its lines joined */
    proto_edits edits;  /* to that copy */
    const char *start;  /* of the event in the stream */
    const char *end;
} sse_event;

/* Moves past one event and its blank line. False at the end, or after a fault. */
bool sse_next_event(proto_scanner *stream, sse_event *event);
/* Makes the event's edits, if it has any, edits to the stream. */
void sse_pass_edits(const sse_event *event, proto_edits *stream_edits);

#endif
