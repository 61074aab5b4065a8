/* The first line is a request, and the rest its reply: whole, or with the option a stream. */
#include "fuzz.h"

#include "proto/openai/sse.h"
#include "proto/openai/stream.h"

#include <jansson.h>

enum { NEEDED = 3, MAX_TOKENS = 40 };

static bool is_json(const char *start, const char *end) {
    json_t *read = json_loadb(start, (size_t)(end - start), JSON_ALLOW_NUL, NULL);
    json_decref(read);
    return read != NULL;
}

/* Edits must leave valid JSON valid. */
static void check_edits(const proto_edits *edits, const proto_scanner *json) {
    proto_buffer out = {.arena = json->arena};
    if (proto_edits_apply(edits, json->start, json->end, &out) && is_json(json->start, json->end)) {
        fuzz_require(is_json(out.data, out.data + out.size));
    }
}

static openai_wish ask(proto_scanner json) {
    proto_edits edits = proto_edits_in(json.arena);
    proto_entries request;
    openai_wish wish = {0};
    if (proto_list_entries(&json, PROTO_OBJECT, "the request", &request)) {
        wish = openai_ask(&request, proto_find_entry(&request, "messages"), NEEDED, &edits);
        check_edits(&edits, &json);
    }
    return wish;
}

static bool binds(fuzz_request *fuzzed) {
    return proto_bind(&fuzzed->arena, fuzzed->info, &fuzzed->request);
}

static bool pass_whole(fuzz_request *fuzzed, proto_scanner json, const openai_wish *wish) {
    bool embeddings = proto_reply_kind_of(&json) == PROTO_EMBEDDINGS;
    proto_edits edits = proto_edits_in(json.arena);
    openai_reply reply;
    if (!openai_open_reply(json, embeddings ? "data" : "choices", &reply)) {
        return false;
    }
    openai_restore(&reply, wish, &edits);
    check_edits(&edits, &json);
    bool taken = embeddings ? openai_take_embeddings(&reply, &fuzzed->request)
                            : openai_take_choices(&reply, MAX_TOKENS, &fuzzed->request);
    if (!taken || !binds(fuzzed)) {
        return false;
    }
    for (size_t i = 0; fuzzed->info && i < reply.list.count; i++) {
        proto_answer answer = fuzz_answer(fuzzed);
        openai_annotate(&reply.items[i], &answer, "id", &edits);
    }
    check_edits(&edits, &json);
    return proto_scan_ok(&json);
}

static size_t valid_events(const char *text, size_t size) {
    proto_arena arena = {.fault = &(proto_fault){0}};
    proto_scanner events = proto_scan(text, size, &arena);
    size_t count = 0;
    for (sse_event event; sse_next_event(&events, &event);) {
        count += is_json(event.data.start, event.data.end);
    }
    proto_arena_clear(&arena, NULL);
    return count;
}

/* Writes the edited events, or after a fault the originals, as the proxy does. */
static void pass_events(const proto_edits *edits, const proto_scanner *events, proto_buffer *out) {
    size_t size = (size_t)(events->end - events->start);
    proto_buffer edited = {.arena = events->arena};
    if (proto_edits_apply(edits, events->start, events->end, &edited)) {
        fuzz_require(valid_events(edited.data, edited.size) >= valid_events(events->start, size));
        proto_write(out, edited.data, edited.size);
    } else {
        proto_write(out, events->start, size);
    }
}

static bool pass_stream(fuzz_request *fuzzed, proto_scanner text, const openai_wish *wish) {
    openai_stream stream = openai_stream_in(&fuzzed->arena, MAX_TOKENS);
    proto_buffer sent = {.arena = text.arena};
    proto_buffer waiting = {.arena = text.arena};
    for (sse_event next; sse_next_event(&text, &next);) {
        proto_arena scratch = {.fault = &(proto_fault){0}, .limit = fuzzed->arena.limit};
        proto_scanner event = proto_scan(next.start, (size_t)(next.end - next.start), &scratch);
        proto_edits edits = proto_edits_in(&scratch);
        bool waits = openai_stream_read(&stream, event, wish, &edits) == OPENAI_WAITS;
        pass_events(&edits, &event, waits ? &waiting : &sent);
        proto_arena_clear(&scratch, NULL);
    }
    if (fuzzed->fault.status || !openai_stream_take(&stream, &fuzzed->arena, &fuzzed->request) ||
        !binds(fuzzed)) {
        return false;
    }
    if (fuzzed->info) {
        proto_answer answer = fuzz_answer(fuzzed);
        proto_scanner events = proto_scan(waiting.data, waiting.size, text.arena);
        proto_edits edits = proto_edits_in(text.arena);
        openai_stream_annotate(&stream, events, &answer, NULL, &edits);
        pass_events(&edits, &events, &sent);
    }
    return !fuzzed->fault.status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_request fuzzed;
    fuzz_request_open(&fuzzed, data, size);
    const char *newline = memchr(fuzzed.body, '\n', fuzzed.size);
    size_t first = newline ? (size_t)(newline + 1 - fuzzed.body) : fuzzed.size;
    proto_arena asking = {.fault = &(proto_fault){0}, .limit = fuzzed.arena.limit};
    openai_wish wish = ask(proto_scan(fuzzed.body, first, &asking));
    proto_arena_clear(&asking, NULL);

    proto_arena passing = {.fault = &(proto_fault){0}};
    proto_scanner reply = proto_scan(fuzzed.body + first, fuzzed.size - first,
                                     fuzzed.option ? &passing : &fuzzed.arena);
    bool accepted = (fuzzed.option ? pass_stream : pass_whole)(&fuzzed, reply, &wish);
    proto_arena_clear(&passing, NULL);
    fuzz_request_close(&fuzzed, accepted);
    return 0;
}
