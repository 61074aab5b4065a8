#include "replies.h"

#include "members.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    size_t reply; /* counted from 1 */
    size_t index;
    size_t number; /* in the order of arrival, as its tokens know it */
    const char *custom_id;
    size_t tokens;
    size_t width; /* of its widest token */
    bool has_logprobs;
    bool finished;
} reply_choice;

/* What one reply or chunk says of one choice. */
typedef struct {
    size_t index;
    bool whole; /* it has a `message`, which no chunk has */
    bool is_chunk;
    bool finishes;
    proto_scanner logprobs; /* with no arena if there are none */
} choice_part;

proto_reply_reader proto_reply_reader_of(proto_arena *arena, bool keep_texts) {
    proto_buffer empty = {.arena = arena};
    return (proto_reply_reader){.arena = arena,
                                .store = {empty, empty, {.arena = keep_texts ? arena : NULL}},
                                .choices = empty,
                                .by_index = empty};
}

static reply_choice *choices_of(const proto_reply_reader *reader, size_t *count) {
    *count = reader->choices.size / sizeof(reply_choice);
    return (reply_choice *)(void *)reader->choices.data;
}

static const reply_token *tokens_of(const proto_reply_reader *reader, size_t *count) {
    *count = reader->store.tokens.size / sizeof(reply_token);
    return (const reply_token *)(void *)reader->store.tokens.data;
}

static void end_reply(void *context) {
    proto_reply_reader *reader = context;
    choices_of(reader, &reader->first_open);
    reader->unfinished = 0;
    reader->id = NULL;
}

static bool scan_part(proto_scanner *json, choice_part *part) {
    bool has_text = false;
    bool reason_is_null = false;
    raw_text name;
    proto_scan_open(json, PROTO_OBJECT, "choices");
    while (raw_member(json, &name)) {
        bool given = proto_scan_peek(json) != PROTO_NULL;
        if (given && raw_is(name, "index")) {
            proto_scan_reply_index(json, &part->index);
            continue;
        }
        if (raw_is(name, "finish_reason")) {
            part->finishes = raw_string(json).length > 0;
            reason_is_null = !part->finishes;
            continue;
        }
        part->logprobs = given && raw_is(name, "logprobs") ? *json : part->logprobs;
        part->whole |= given && raw_is(name, "message");
        part->is_chunk |= given && raw_is(name, "delta");
        has_text |= raw_is(name, "text");
        proto_scan_skip(json);
    }
    /* A legacy chunk looks like a whole reply, but for having no reason to finish yet. */
    part->is_chunk = !part->whole && (part->is_chunk || (has_text && reason_is_null));
    return proto_scan_ok(json);
}

static size_t *latest_with_index(proto_reply_reader *reader, size_t index) {
    proto_buffer *table = &reader->by_index;
    size_t size = (index + 1) * sizeof(size_t);
    if (size > table->size) {
        char *added = proto_reserve(table, size - table->size);
        if (!added) {
            return NULL;
        }
        memset(added, 0, size - table->size);
        table->size = size;
    }
    return (size_t *)(void *)table->data + index;
}

static bool begin_choice(proto_reply_reader *reader, size_t index, const char *custom_id) {
    size_t count = 0;
    choices_of(reader, &count);
    reader->replies += count == reader->first_open;
    reader->unfinished++;
    reply_choice begun = {reader->replies, index, count, custom_id, 0, 0, false, false};
    proto_write(&reader->choices, &begun, sizeof begun);
    return !reader->choices.failed;
}

static bool add_tokens(proto_reply_reader *reader, reply_choice *choice, proto_scanner *logprobs) {
    size_t before = 0;
    size_t after = 0;
    tokens_of(reader, &before);
    if (!proto_scan_logprobs(logprobs, choice->number, &reader->store)) {
        return false;
    }
    const reply_token *tokens = tokens_of(reader, &after);
    for (size_t i = before; i < after; i++) {
        size_t width = 1 + tokens[i].alternatives;
        choice->width = width > choice->width ? width : choice->width;
    }
    choice->has_logprobs = true;
    choice->tokens += after - before;
    return choice->tokens <= QIPF_MAX_TOKENS ||
           PROTO_BAD(reader->arena->fault, "reply %zu has more than the limit of %d tokens",
                     choice->reply, QIPF_MAX_TOKENS);
}

static bool add_part(proto_reply_reader *reader, choice_part *part, const char *custom_id) {
    size_t count = 0;
    size_t *latest = latest_with_index(reader, part->index);
    if (!latest) {
        return false;
    }
    reply_choice *choices = choices_of(reader, &count);
    bool known = *latest > reader->first_open;
    if (known && (part->whole || choices[*latest - 1].finished)) {
        /* Gateways add a chunk for usage or filters after the last. Anything more is a new reply,
         * from a server that repeats or omits its ids. */
        if (!part->whole && !part->finishes && !part->logprobs.arena && reader->id) {
            return true;
        }
        end_reply(reader);
        known = false;
    }
    if (!known) {
        *latest = count + 1;
        if (!begin_choice(reader, part->index, custom_id)) {
            return false;
        }
    }
    reply_choice *choice = &choices_of(reader, &count)[*latest - 1];
    choice->finished = part->finishes || (!part->is_chunk && !known);
    reader->unfinished -= choice->finished;
    return !part->logprobs.arena || add_tokens(reader, choice, &part->logprobs);
}

static bool read_choices(void *context, proto_scanner *json, const char *id,
                         const char *custom_id) {
    proto_reply_reader *reader = context;
    if (id && reader->id && strcmp(id, reader->id) != 0) {
        if (reader->unfinished > 0) {
            return PROTO_BAD(reader->arena->fault,
                             "'%.100s' starts before the stream '%.100s' has finished; keep each "
                             "stream's chunks together, up to its finish_reason",
                             id, reader->id);
        }
        end_reply(reader);
    }
    bool whole = false;
    proto_scan_open(json, PROTO_ARRAY, "choices");
    for (size_t place = 0; proto_scan_item(json); place++) {
        choice_part part = {.index = place};
        if (!scan_part(json, &part)) {
            return false;
        }
        whole |= part.whole;
        add_part(reader, &part, custom_id);
    }
    if (whole) {
        end_reply(reader);
    } else if (id && !reader->id) {
        reader->id = proto_copy_text(reader->arena, id, strlen(id));
    }
    return proto_scan_ok(json);
}

bool proto_replies_read_value(proto_reply_reader *reader, proto_scanner *json) {
    return proto_visit_value(json,
                             &(proto_reply_visitor){"choices", read_choices, end_reply, reader});
}

bool proto_replies_read_text(proto_reply_reader *reader, proto_scanner *json) {
    return proto_visit_text(json,
                            &(proto_reply_visitor){"choices", read_choices, end_reply, reader});
}

bool proto_replies_read_choice(proto_reply_reader *reader, size_t index, proto_scanner *logprobs) {
    size_t count = 0;
    reader->keeps_gaps = true;
    for (choices_of(reader, &count); count <= index; count++) {
        if (!begin_choice(reader, count, NULL)) {
            return false;
        }
    }
    return !logprobs || add_tokens(reader, &choices_of(reader, &count)[index], logprobs);
}

/* ---- From tokens to rows ---- */

static bool check_choice(const reply_choice *choice, size_t needed_width, proto_fault *fault) {
    enum { USUAL_WIDTH = 5 };
    size_t ask = needed_width ? needed_width : USUAL_WIDTH;
    if (choice->tokens > 0 && choice->width >= needed_width) {
        return true;
    }
    char name[64];
    int length = snprintf(name, sizeof name, "reply %zu", choice->reply);
    if (choice->index > 0) {
        snprintf(name + length, sizeof name - (size_t)length, ", choice %zu,", choice->index);
    }
    if (choice->has_logprobs && choice->tokens == 0) {
        return PROTO_BAD(fault, "%s has no tokens in its logprobs: it is empty, or a tool call",
                         name);
    }
    return PROTO_BAD(fault,
                     "%s has %s; ask for \"logprobs\": true and \"top_logprobs\": %zu, or on "
                     "/v1/completions for \"logprobs\": %zu%s",
                     name, choice->tokens ? "too few alternatives" : "no log-probabilities", ask,
                     ask, choice->tokens ? "" : ". Some reasoning models give none");
}

/* The `top_logprobs` that was asked for. A token that was sampled from outside them has one value
 * more, which must not count, or a model would come to need it of every reply. */
static size_t width_asked_for(const proto_reply_reader *reader) {
    const double *values = (const double *)(void *)reader->store.values.data;
    size_t count = 0;
    const reply_token *tokens = tokens_of(reader, &count);
    size_t widest = 1;
    for (size_t i = 0; i < count; i++) {
        const double *own = values + tokens[i].first_value;
        size_t others = tokens[i].alternatives;
        size_t width = others + (*own > own[others]);
        widest = width > widest ? width : widest;
    }
    return widest;
}

static int by_reply_and_index(const void *left, const void *right) {
    const reply_choice *one = left;
    const reply_choice *other = right;
    proto_progress(4);
    return one->reply != other->reply ? (one->reply > other->reply) - (one->reply < other->reply)
                                      : (one->index > other->index) - (one->index < other->index);
}

/* `next_place` says, for each choice, which row of the matrix its next token takes. */
static bool lay_out_tokens(const proto_reply_reader *reader, size_t *next_place, size_t width,
                           proto_replies *replies) {
    const reply_tokens *store = &reader->store;
    const double *values = (const double *)(void *)store->values.data;
    size_t count = 0;
    const reply_token *tokens = tokens_of(reader, &count);
    size_t places = replies->offsets[replies->rows];
    double *matrix = proto_alloc(reader->arena, places, width * sizeof *matrix);
    const char **texts =
        store->texts.arena ? proto_alloc(reader->arena, places, sizeof *texts) : NULL;
    if (!matrix || (store->texts.arena && !texts)) {
        return false;
    }
    for (size_t i = 0; places > count && i < places * width; i++) {
        matrix[i] = NAN;
    }
    for (size_t i = 0; i < count; i++) {
        size_t place = next_place[tokens[i].choice]++;
        for (size_t j = 0; j < width; j++) {
            matrix[place * width + j] =
                j <= tokens[i].alternatives ? values[tokens[i].first_value + j] : -INFINITY;
        }
        if (texts) {
            texts[place] = store->texts.data + tokens[i].text;
        }
        proto_progress(width);
    }
    replies->logprobs = (qipf_matrix){matrix, places, width, QIPF_F64};
    replies->texts = texts;
    return true;
}

bool proto_replies_finish(proto_reply_reader *reader, size_t needed_width, proto_replies *replies) {
    proto_arena *arena = reader->arena;
    size_t rows = 0;
    reply_choice *choices = choices_of(reader, &rows);
    if (arena->fault->status != 0 || rows == 0) {
        return PROTO_BAD(arena->fault, "expected at least one reply with a choice, got none");
    }
    uint64_t *offsets = proto_alloc(arena, rows + 1, sizeof *offsets);
    size_t *next_place = proto_alloc(arena, rows, sizeof *next_place);
    const char **custom_ids = proto_alloc(arena, rows, sizeof *custom_ids);
    if (!offsets || !next_place || !custom_ids) {
        return false;
    }
    qsort(choices, rows, sizeof *choices, by_reply_and_index);
    *replies = (proto_replies){.offsets = offsets, .rows = rows, .custom_ids = custom_ids};
    size_t width = width_asked_for(reader);
    offsets[0] = 0;
    for (size_t row = 0; row < rows; row++) {
        const reply_choice *choice = &choices[row];
        if (choice->tokens == 0 && reader->keeps_gaps && reader->store.tokens.size > 0) {
            offsets[row + 1] = offsets[row] + 1;
            continue;
        }
        if (!check_choice(choice, needed_width, arena->fault)) {
            return false;
        }
        next_place[choice->number] = offsets[row];
        offsets[row + 1] = offsets[row] + choice->tokens;
        custom_ids[row] = choice->custom_id;
        replies->custom_ids = choice->custom_id ? replies->custom_ids : NULL;
        replies->narrowed |= choice->width < width;
        width = choice->width < width ? choice->width : width;
    }
    return lay_out_tokens(reader, next_place, width > needed_width ? width : needed_width, replies);
}
