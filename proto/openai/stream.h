/* A streamed chat reply or completion on its way through the proxy. Its choices are scored together
 * when it ends, so the chunks that finish them wait until then, to carry the scores. */
#ifndef PROTO_OPENAI_STREAM_H
#define PROTO_OPENAI_STREAM_H

#include "reply.h"

typedef struct {
    proto_reply_reader reader;
    size_t max_tokens;
    const char *id;
    proto_buffer progress; /* a byte for each choice */
    size_t finished;       /* how many of them */
    bool any_waits;
} openai_stream;

typedef enum {
    OPENAI_GOES_NOW,  /* ahead of those that wait, which are of other choices */
    OPENAI_WAITS,     /* it finishes its choices, or belongs after one that does */
    OPENAI_UNSCORABLE /* there will be no scores, so nothing need wait */
} openai_timing;

/* The arena keeps the tokens' numbers, and its fault says why there will be no scores. */
openai_stream openai_stream_in(proto_arena *arena, size_t max_tokens);

/* Reads one event, and takes out what the caller did not ask for. */
openai_timing openai_stream_read(openai_stream *stream, proto_scanner event,
                                 const openai_wish *wish, proto_edits *edits);

/* At the end, and only if every choice has finished: fills in `rows` from `arena`. */
bool openai_stream_take(const openai_stream *stream, proto_arena *arena, proto_request *rows);
/* Adds the scores to the events that waited. */
void openai_stream_annotate(const openai_stream *stream, proto_scanner events,
                            const proto_answer *answer, const char *id, proto_edits *edits);

#endif
