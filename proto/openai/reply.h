/* One whole OpenAI-style reply, or one chunk of a stream, on its way through the proxy. Each choice
 * or embedding is a row, numbered by its `index`. Failures go to the arena's fault. */
#ifndef PROTO_OPENAI_REPLY_H
#define PROTO_OPENAI_REPLY_H

#include "logprobs.h"

#include "proto/replies/replies.h"
#include "proto/request.h"

/* A choice or an embedding. */
typedef struct {
    proto_entries members;
    size_t index;
    bool finishes; /* it has a `finish_reason` */
} openai_item;

typedef struct {
    proto_scanner json;
    proto_entries members;
    proto_entries list;
    openai_item *items; /* one for each entry of `list` */
} openai_reply;

/* `list` is "choices" or "data". A reply that lacks it has no items. */
bool openai_open_reply(proto_scanner json, const char *list, openai_reply *reply);
/* NULL if it has none. */
const char *openai_reply_id(const openai_reply *reply);

/* Gives the reader the tokens of every choice. Failures go to the reader's arena. */
bool openai_gather_tokens(const openai_reply *reply, size_t max_tokens, proto_reply_reader *reader);
/* These fill in `rows`. */
bool openai_take_choices(const openai_reply *reply, size_t max_tokens, proto_request *rows);
bool openai_take_embeddings(const openai_reply *reply, proto_request *rows);

/* Takes out what the caller did not ask for. */
void openai_restore(openai_reply *reply, const openai_wish *wish, proto_edits *edits);
/* The value of `qipf`: the row's result, with the `id` and `row` that label it. With no `id`, the
 * reply's own stands in. */
void openai_write_score(proto_buffer *out, const proto_answer *answer, size_t row, const char *id);
/* Adds that to an item. It comes after openai_restore. */
void openai_annotate(openai_item *item, const proto_answer *answer, const char *id,
                     proto_edits *edits);

#endif
