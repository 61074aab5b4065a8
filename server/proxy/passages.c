/* Small steps that are the same for a request, a reply and an event. */
#include "state.h"

#include "proto/oip/oip.h"

passage relay_passage(const relay *self, const char *body, size_t size, proto_arena *arena,
                      proto_edits *edits) {
    *edits = proto_edits_in(arena);
    passage text = {.json = proto_scan(body, size, arena), .edits = edits};
    text.json.max_depth = (unsigned)self->daemon->options.max_depth;
    text.json.allow_non_finite = true;
    return text;
}

void relay_rewrite(relayed_body *body, const passage *edited) {
    body->rewritten = proto_edits_any(edited->edits) &&
                      proto_edits_apply(edited->edits, edited->json.start, edited->json.end,
                                        &body->work.call.reply);
    body->new_header_length = edited->header_length;
}

void relay_note(relay_trouble *trouble, unscored_reason reason, const proto_fault *fault) {
    if (trouble->failed) {
        return;
    }
    trouble->failed = true;
    trouble->fault = fault ? *fault : (proto_fault){0};
    trouble->reason = trouble->fault.status == PROTO_TOO_LARGE     ? UNSCORED_TOO_LARGE
                      : trouble->fault.status == PROTO_UNAVAILABLE ? UNSCORED_BUSY
                                                                   : reason;
}

bool relay_hold(relay *self, proto_buffer *held, const char *bytes, size_t size) {
    if (size > self->daemon->options.max_body - held->size) {
        relay_note(&self->trouble, UNSCORED_TOO_LARGE, NULL);
        return false;
    }
    if (size > 0) {
        proto_write(held, bytes, size);
    }
    if (held->failed) {
        relay_note(&self->trouble, UNSCORED_BUSY, &self->arena_fault);
    }
    return !held->failed;
}

void relay_set_header(relay_message *message, const char *name, const char *value) {
    if (message->header_count < RELAY_MAX_HEADERS) {
        message->headers[message->header_count++] = (relay_header){name, value};
    }
}

void relay_replace_body(relayed_body *body, const proto_buffer *text, size_t header_length,
                        const char *coding) {
    relay_message *message = &body->message;
    body->replaced = true;
    message->body = text->data;
    message->size = text->size;
    relay_set_header(message, "Content-Encoding", coding);
    relay_set_header(message, "Content-Digest", NULL);
    relay_set_header(message, "Content-MD5", NULL);
    if (header_length) {
        snprintf(body->length_text, sizeof body->length_text, "%zu", header_length);
        relay_set_header(message, PROTO_OIP_HEADER_LENGTH, body->length_text);
    }
}
