#include "stream.h"

#include "proto/replies/body.h"
#include "sse.h"

enum {
    GOING_ON,
    FINISHED,
    FINISHED_AND_SENT /* its last chunk could not wait, as another choice went on in it */
};

openai_stream openai_stream_in(proto_arena *arena, size_t max_tokens) {
    return (openai_stream){.reader = proto_reply_reader_of(arena, false),
                           .max_tokens = max_tokens,
                           .progress.arena = arena};
}

/* `[DONE]` is not one, and neither is a comment. */
static bool open_chunk(sse_event *event, openai_reply *chunk) {
    return proto_scan_peek(&event->data) == PROTO_OBJECT &&
           openai_open_reply(event->data, "choices", chunk);
}

/* Whether a choice of this chunk has more to come. */
static bool follow_choices(openai_stream *stream, const openai_reply *chunk) {
    proto_buffer *progress = &stream->progress;
    bool goes_on = false;
    for (size_t i = 0; i < chunk->list.count; i++) {
        const openai_item *choice = &chunk->items[i];
        while (progress->size <= choice->index && !progress->failed) {
            proto_write(progress, &(char){GOING_ON}, 1);
        }
        if (progress->failed) {
            return true;
        }
        goes_on |= !choice->finishes && progress->data[choice->index] == GOING_ON;
    }
    for (size_t i = 0; i < chunk->list.count; i++) {
        char *state = &progress->data[chunk->items[i].index];
        if (chunk->items[i].finishes && *state == GOING_ON) {
            *state = goes_on ? FINISHED_AND_SENT : FINISHED;
            stream->finished++;
            stream->any_waits |= !goes_on;
        }
    }
    return goes_on;
}

static void keep_id(openai_stream *stream, const openai_reply *chunk) {
    const char *id = stream->id ? NULL : openai_reply_id(chunk);
    stream->id = id ? proto_copy_text(stream->reader.arena, id, strlen(id)) : stream->id;
}

openai_timing openai_stream_read(openai_stream *stream, proto_scanner event,
                                 const openai_wish *wish, proto_edits *edits) {
    proto_fault *fault = stream->reader.arena->fault;
    sse_event read;
    openai_reply chunk;
    bool goes_now = sse_next_event(&event, &read) && !read.has_data;
    if (open_chunk(&read, &chunk)) {
        openai_restore(&chunk, wish, &read.edits);
        sse_pass_edits(&read, edits);
        if (openai_gather_tokens(&chunk, stream->max_tokens, &stream->reader)) {
            keep_id(stream, &chunk);
            goes_now = follow_choices(stream, &chunk);
        }
    }
    if (!proto_scan_ok(&event)) { /* tokens may be missing from now on */
        proto_explain(fault, event.arena->fault->status, "%s", event.arena->fault->message);
    }
    if (fault->status) {
        return OPENAI_UNSCORABLE;
    }
    return goes_now || !stream->any_waits ? OPENAI_GOES_NOW : OPENAI_WAITS;
}

bool openai_stream_take(const openai_stream *stream, proto_arena *arena, proto_request *rows) {
    if (stream->finished < stream->progress.size) {
        return PROTO_BAD(arena->fault, "the stream ended before its finish_reason");
    }
    proto_reply_reader reader = stream->reader;
    reader.arena = arena;
    rows->id = stream->id;
    return proto_take_choices(&reader, rows);
}

/* Such a choice comes once more, with no text, in the chunk that finishes another. */
static void add_choices_sent(const openai_stream *stream, openai_reply *chunk,
                             const proto_answer *answer, const char *id, proto_edits *edits) {
    bool chat = proto_find_entry(&chunk->items[0].members, "delta") != NULL;
    for (size_t row = 0; row < answer->count && row < stream->progress.size; row++) {
        if (stream->progress.data[row] == FINISHED_AND_SENT) {
            proto_buffer *out = proto_edit_append(edits, &chunk->list, NULL);
            proto_printf(out, "{\"index\":%zu,%s,\"finish_reason\":null,\"qipf\":", row,
                         chat ? "\"delta\":{}" : "\"text\":\"\"");
            openai_write_score(out, answer, row, id);
            proto_write_text(out, "}");
        }
    }
}

void openai_stream_annotate(const openai_stream *stream, proto_scanner events,
                            const proto_answer *answer, const char *id, proto_edits *edits) {
    bool first = true;
    openai_reply chunk;
    for (sse_event event; sse_next_event(&events, &event);) {
        if (!open_chunk(&event, &chunk) || chunk.list.count == 0) {
            continue;
        }
        for (size_t i = 0; i < chunk.list.count; i++) {
            if (chunk.items[i].finishes) {
                openai_annotate(&chunk.items[i], answer, id, &event.edits);
            }
        }
        if (first) {
            add_choices_sent(stream, &chunk, answer, id, &event.edits);
        }
        first = false;
        sse_pass_edits(&event, edits);
    }
}
