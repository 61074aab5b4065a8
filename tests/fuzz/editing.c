/* The proxy's edits. With the option, the body is a byte that chooses entries to remove, and JSON.
 * Otherwise it is an Open Inference request, a tab, and a reply; in both, binary data may follow a
 * newline. */
#include "fuzz.h"

#include "proto/oip/amend.h"

#include <jansson.h>

static json_t *parse(const char *text, size_t size) {
    return json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);
}

/* Jansson makes the same changes to a tree. */
static void splice(fuzz_request *fuzzed) {
    unsigned chosen = fuzzed->size ? (unsigned char)*fuzzed->body : 0;
    proto_scanner json = proto_scan(fuzzed->body + (fuzzed->size > 0),
                                    fuzzed->size - (fuzzed->size > 0), &fuzzed->arena);
    json_t *expected = parse(json.start, (size_t)(json.end - json.start));
    bool is_object = proto_scan_peek(&json) == PROTO_OBJECT;
    proto_entries entries;
    proto_edits edits = proto_edits_in(&fuzzed->arena);
    bool listed = proto_list_entries(&json, is_object ? PROTO_OBJECT : PROTO_ARRAY, "", &entries);
    for (size_t i = 0, removed = 0; i < entries.count; i++) {
        bool backwards = chosen & 0x80;
        size_t index = backwards ? entries.count - 1 - i : i;
        if (chosen >> index % 6 & 1) {
            proto_edit_remove(&edits, &entries, &entries.items[index]);
            if (is_object) {
                json_object_del(expected, entries.items[index].key);
            } else {
                json_array_remove(expected, backwards ? index : index - removed++);
            }
        }
    }
    if (listed && chosen & 0x40 && is_object) {
        proto_write_text(proto_edit_set(&edits, &entries, "a"), "true");
        json_object_set_new(expected, "a", json_true());
    } else if (listed && chosen & 0x40) {
        proto_write_text(proto_edit_append(&edits, &entries, NULL), "true");
        json_array_append_new(expected, json_true());
    }
    proto_buffer out = {.arena = &fuzzed->arena};
    if (proto_edits_apply(&edits, json.start, json.end, &out) && expected) {
        json_t *found = parse(out.data, out.size);
        fuzz_require(json_equal(found, expected));
        json_decref(found);
    }
    json_decref(expected);
}

typedef struct {
    proto_scanner body;
    size_t header_length;
    bool was_json;
    proto_edits edits;
} message;

static message message_of(fuzz_request *fuzzed, const char *start, const char *end) {
    size_t size = (size_t)(end - start);
    const char *newline = memchr(start, '\n', size);
    size_t header_length = newline ? (size_t)(newline + 1 - start) : 0;
    json_t *tree = parse(start, header_length ? header_length : size);
    bool was_json = tree != NULL;
    json_decref(tree);
    return (message){proto_scan(start, size, &fuzzed->arena), header_length, was_json,
                     proto_edits_in(&fuzzed->arena)};
}

/* What was JSON stays so, and ends where its header says. */
static bool apply(const message *edited, proto_buffer *out) {
    if (!proto_edits_apply(&edited->edits, edited->body.start, edited->body.end, out)) {
        return false;
    }
    size_t length = edited->header_length;
    fuzz_require(length <= out->size && (!length || out->data[length - 1] == '\n'));
    if (edited->was_json) {
        fuzz_require_json(out->data, length ? length : out->size);
    }
    return true;
}

static void exchange(fuzz_request *fuzzed) {
    const char *end = fuzzed->body + fuzzed->size;
    const char *tab = memchr(fuzzed->body, '\t', fuzzed->size);
    const char *names[MAX_TENSORS];
    qipf_names needed = proto_oip_needed(fuzzed->info, names);
    qipf_names defaults = {(const char *[]){"label", "a"}, fuzzed->size % 3};
    proto_oip_amendment made = {0};
    message request = message_of(fuzzed, fuzzed->body, tab ? tab : end);
    proto_oip_amend(request.body, &request.header_length, needed, defaults, &request.edits, &made);
    if (!apply(&request, &(proto_buffer){.arena = &fuzzed->arena}) || !tab) {
        return;
    }
    message reply = message_of(fuzzed, tab + 1, end);
    proto_answer answer = fuzzed->info ? fuzz_answer(fuzzed) : (proto_answer){0};
    proto_oip_edit_reply(reply.body, &reply.header_length, &made, true,
                         fuzzed->info ? &answer : NULL, &reply.edits);
    proto_buffer out = {.arena = &fuzzed->arena};
    if (!apply(&reply, &out) || !fuzzed->info || !reply.was_json) {
        return;
    }
    /* It has its scores now, and binary data of the sizes that it states. */
    proto_edits again = proto_edits_in(&fuzzed->arena);
    proto_oip_edit_reply(proto_scan(out.data, out.size, &fuzzed->arena), &reply.header_length,
                         &made, false, &answer, &again);
    fuzz_require(fuzzed->fault.status != PROTO_BAD_REQUEST && !proto_edits_any(&again));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_request fuzzed;
    fuzz_request_open(&fuzzed, data, size);
    (fuzzed.option ? splice : exchange)(&fuzzed);
    fuzz_request_close(&fuzzed, fuzzed.fault.status == 0);
    return 0;
}
