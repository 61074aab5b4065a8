#include "reply.h"

#include "proto/native/native.h"
#include "proto/replies/body.h"

static bool open_item(const proto_entry *entry, size_t place, openai_item *item) {
    proto_scanner json = entry->value;
    *item = (openai_item){.index = place};
    if (!proto_list_entries(&json, PROTO_OBJECT, "a choice or an embedding", &item->members)) {
        return false;
    }
    const char *reason = proto_entry_text(proto_find_entry(&item->members, "finish_reason"));
    item->finishes = reason && *reason;
    const proto_entry *index = proto_find_entry(&item->members, "index");
    json = index ? index->value : json;
    return !index || proto_scan_peek(&json) == PROTO_NULL ||
           proto_scan_reply_index(&json, &item->index);
}

bool openai_open_reply(proto_scanner json, const char *list, openai_reply *reply) {
    json.allow_non_finite = true; /* Python's json module writes -Infinity */
    *reply = (openai_reply){.json = json};
    if (!proto_list_entries(&json, PROTO_OBJECT, "the reply", &reply->members) ||
        !proto_scan_finish(&json)) {
        return false;
    }
    if (proto_list_inside(proto_find_entry(&reply->members, list), PROTO_ARRAY, &reply->list)) {
        reply->items = proto_alloc(json.arena, reply->list.count, sizeof *reply->items);
    }
    for (size_t i = 0; reply->items && i < reply->list.count; i++) {
        open_item(&reply->list.items[i], i, &reply->items[i]);
    }
    return proto_scan_ok(&json);
}

const char *openai_reply_id(const openai_reply *reply) {
    const char *id = proto_entry_text(proto_find_entry(&reply->members, "id"));
    return id && *id && strlen(id) <= PROTO_MAX_ID_BYTES ? id : NULL;
}

/* ---- To rows ---- */

/* Makes the items' indices the numbers of their rows, in case a server counts from 1. */
static bool number_rows(const openai_reply *reply) {
    proto_arena *arena = reply->json.arena;
    size_t count = reply->list.count;
    size_t first = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        first = reply->items[i].index < first ? reply->items[i].index : first;
    }
    bool *seen = proto_alloc(arena, count, sizeof *seen);
    if (!seen) {
        return false;
    }
    memset(seen, 0, count * sizeof *seen);
    for (size_t i = 0; i < count; i++) {
        size_t row = reply->items[i].index -= first;
        if (row >= count || seen[row]) {
            return PROTO_BAD(arena->fault, "index: expected each once, with no gaps");
        }
        seen[row] = true;
    }
    return true;
}

bool openai_gather_tokens(const openai_reply *reply, size_t max_tokens,
                          proto_reply_reader *reader) {
    proto_fault *fault = reader->arena->fault;
    for (size_t i = 0; i < reply->list.count && !fault->status; i++) {
        const proto_entry *entry = proto_find_entry(&reply->items[i].members, "logprobs");
        proto_scanner logprobs = entry ? entry->value : reply->json;
        logprobs.arena = reader->arena;
        bool given = entry && proto_scan_peek(&logprobs) == PROTO_OBJECT;
        proto_replies_read_choice(reader, reply->items[i].index, given ? &logprobs : NULL);
        if (reader->store.tokens.size / sizeof(reply_token) > max_tokens) {
            proto_explain(fault, PROTO_TOO_LARGE, "expected at most %zu tokens (--max-tokens)",
                          max_tokens);
        }
    }
    return !fault->status;
}

bool openai_take_choices(const openai_reply *reply, size_t max_tokens, proto_request *rows) {
    proto_reply_reader reader = proto_reply_reader_of(reply->json.arena, false);
    rows->id = openai_reply_id(reply);
    return number_rows(reply) && openai_gather_tokens(reply, max_tokens, &reader) &&
           proto_take_choices(&reader, rows);
}

bool openai_take_embeddings(const openai_reply *reply, proto_request *rows) {
    proto_scanner json = reply->json;
    rows->id = openai_reply_id(reply);
    return number_rows(reply) && proto_take_embeddings(&json, rows);
}

/* ---- Back to the caller ---- */

void openai_restore(openai_reply *reply, const openai_wish *wish, proto_edits *edits) {
    if (wish->wants == OPENAI_WANTS_NONE) {
        /* Without /v1, llama.cpp answers /completions in a form of its own. */
        proto_edit_remove(edits, &reply->members,
                          proto_find_entry(&reply->members, "completion_probabilities"));
    }
    for (size_t i = 0; i < reply->list.count; i++) {
        openai_take_back(wish, &reply->items[i].members, edits);
    }
}

void openai_write_score(proto_buffer *out, const proto_answer *answer, size_t row, const char *id) {
    proto_native_write_result(out, answer->results, row, answer->request->fields);
    out->size -= !out->failed; /* the closing brace */
    proto_write_member(out, ",\"id\":", id ? id : answer->request->id);
    proto_write_text(out, ",\"row\":");
    proto_write_integer(out, (int64_t)row);
    proto_write_text(out, "}");
}

void openai_annotate(openai_item *item, const proto_answer *answer, const char *id,
                     proto_edits *edits) {
    if (item->index < answer->count) {
        openai_write_score(proto_edit_set(edits, &item->members, "qipf"), answer, item->index, id);
    }
}
