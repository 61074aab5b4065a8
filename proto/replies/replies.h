/* OpenAI-style chat replies and completions, whole or streamed, as one row a choice:
 *
 *     proto_reply_reader reader = proto_reply_reader_of(arena, false);
 *     proto_replies_read_text(&reader, &json);    as often as text arrives
 *     proto_replies_finish(&reader, 0, &replies);
 *
 * The reader keeps nothing that points into the text. Failures go to the arena's fault. */
#ifndef PROTO_REPLIES_H
#define PROTO_REPLIES_H

#include "documents.h"
#include "tokens.h"

typedef struct {
    proto_arena *arena;
    reply_tokens store;
    proto_buffer choices;
    proto_buffer by_index; /* for each `index`, one more than the latest choice that had it */
    size_t replies;        /* begun so far */
    size_t first_open;     /* chunks may add to this choice and later ones */
    size_t unfinished;     /* how many of those have had no finish_reason */
    const char *id;        /* of the latest reply */
    bool keeps_gaps;       /* see proto_replies_read_choice */
} proto_reply_reader;

/* Replies are in the order they came, and the choices of each in the order of their `index`. */
typedef struct {
    qipf_matrix logprobs;    /* as the batch's column of that name */
    const uint64_t *offsets; /* rows + 1 */
    size_t rows;
    const char *const *texts;      /* one for each token, in UTF-8; NULL unless asked for */
    const char *const *custom_ids; /* one for each row; NULL unless all came from a batch */
    bool narrowed; /* some replies list fewer alternatives, so the others' were cut to match */
} proto_replies;

proto_reply_reader proto_reply_reader_of(proto_arena *arena, bool keep_texts);

/* One JSON value: a reply, a chunk, a transcript in a string, or a list of any of them. */
bool proto_replies_read_value(proto_reply_reader *reader, proto_scanner *json);
/* Any number of those, as JSON Lines or as whole server-sent events. */
bool proto_replies_read_text(proto_reply_reader *reader, proto_scanner *json);
/* In place of those two, for a caller that walks one reply by itself: adds to the choice that will
 * be row `index`. `logprobs` may be NULL. A choice that never gets any keeps its row, with one
 * token of NaN, which is scored as that row's error. */
bool proto_replies_read_choice(proto_reply_reader *reader, size_t index, proto_scanner *logprobs);

/* `needed_width` is the model's, or 0 if there is none yet. Call it once. */
bool proto_replies_finish(proto_reply_reader *reader, size_t needed_width, proto_replies *replies);

#endif
