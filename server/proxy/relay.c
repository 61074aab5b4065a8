#include "relay.h"

#include "breaker.h"
#include "state.h"

#include "proto/oip/oip.h"
#include "record/keys.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

enum { UNPROCESSABLE = 422, SERVER_ERROR = 500 };

static void on_wake(errand *work);

/* ---- Beginning and end ---- */

static char *decode_path(proto_arena *arena, const char *target) {
    char *path = proto_copy_text(arena, target, strcspn(target, "?"));
    char *out = path;
    for (const char *at = path; at && *at; at++, out++) {
        bool escaped = *at == '%' && isxdigit((unsigned char)at[1]) &&
                       isxdigit((unsigned char)at[2]) && strncmp(at, "%00", 3) != 0;
        *out = (char)(escaped ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
        at += escaped ? 2 : 0;
    }
    if (out) {
        *out = '\0';
    }
    return path;
}

static void free_if_unused(relay *self) {
    if (self->mover || self->request.work.away || self->reply.work.away) {
        return;
    }
    job_free(&self->request.work.call);
    job_free(&self->reply.work.call);
    proto_arena_clear(&self->arena, NULL);
    proto_arena_clear(&self->talk_arena, NULL);
    served_release(self->served);
    free(self);
}

relay *relay_claim(server *daemon, const char *method, const char *path, const relay_port *port,
                   void *mover) {
    relay *self = strcmp(method, "POST") == 0 ? calloc(1, sizeof *self) : NULL;
    if (!self) {
        return NULL;
    }
    self->daemon = daemon;
    self->port = port;
    self->arena = (proto_arena){.fault = &self->arena_fault, .budget = &daemon->budget};
    self->talk_arena = (proto_arena){.fault = &self->talk_fault, .budget = &daemon->budget};
    self->request.held.arena = self->reply.held.arena = &self->arena;
    const char *decoded = decode_path(&self->talk_arena, path);
    for (const dialect *const *each = dialects; decoded && *each && !self->speaks; each++) {
        self->talk =
            (exchange){.arena = &self->talk_arena, .max_tokens = daemon->options.max_tokens};
        self->speaks = (*each)->claims(&self->talk, decoded) ? *each : NULL;
    }
    if (!self->speaks) {
        daemon->proxy.unscored[UNSCORED_BUSY] += self->talk_fault.status != 0;
        free_if_unused(self);
        return NULL;
    }
    self->mover = mover;
    errand_init(&self->request.work, daemon, &relay_request_route, self, on_wake);
    errand_init(&self->reply.work, daemon, &relay_reply_route, self, on_wake);
    if (!self->speaks->read_request) {
        relay_choose_model(self);
        if (!self->name) {
            relay_note(&self->trouble, UNSCORED_NO_MODEL, &self->talk_fault);
        }
    }
    return self;
}

void relay_close(relay *self) {
    if (self) {
        if (self->awaited) {
            errand_give_up(self->awaited);
        }
        self->awaited = NULL;
        self->mover = NULL;
        free_if_unused(self);
    }
}

/* ---- Either body ---- */

static void send_as_held(relayed_body *body) {
    body->message = (relay_message){.body = body->held.data, .size = body->held.size};
}

static bool is_coded(const char *coding) {
    return coding && *coding && strcasecmp(coding, "identity") != 0;
}

/* The job gets its own copy of what it needs from the headers. */
static void describe(relay *self, relayed_body *body,
                     const char *(*header)(void *mover, const char *name)) {
    const char *coding = header(self->mover, "Content-Encoding");
    if (is_coded(coding) &&
        !(body->work.coding = proto_copy_text(&self->arena, coding, strlen(coding)))) {
        relay_note(&self->trouble, UNSCORED_BUSY, &self->arena_fault);
    }
    const char *length = header(self->mover, PROTO_OIP_HEADER_LENGTH);
    body->header_length = length ? strtoull(length, NULL, 10) : 0;
}

static bool run(relay *self, relayed_body *body) {
    body->work.call.body = body->held.data;
    body->work.call.body_size = body->held.size;
    self->awaited = errand_run(&body->work) ? NULL : &body->work;
    return !self->awaited;
}

/* ---- The request ---- */

/* A stream can only be filtered if it is plain, and we can undo only two codings. A caller that
 * names just one of them wants it, as against one that lists all it knows. */
static void ask_for_readable_reply(relay *self) {
    const char *accepted = self->port->request_header(self->mover, "Accept-Encoding");
    if (self->trouble.failed || !accepted) {
        return;
    }
    if (!self->speaks->read_event) {
        self->wanted_coding = strcasecmp(accepted, "gzip") == 0      ? "gzip"
                              : strcasecmp(accepted, "deflate") == 0 ? "deflate"
                                                                     : NULL;
    }
    if (!self->wanted_coding) {
        relay_set_header(&self->request.message, "Accept-Encoding", "identity");
    }
}

static void finish_request(relay *self) {
    relayed_body *request = &self->request;
    const job *call = &request->work.call;
    if (errand_is_late(&request->work)) {
        relay_note(&self->trouble, UNSCORED_DEADLINE, NULL);
        return;
    }
    if (!self->name) {
        relay_note(&self->trouble, call->fault.status ? UNSCORED_UNREADABLE : UNSCORED_NO_MODEL,
                   &call->fault);
    } else if (self->talk_fault.status) {
        relay_note(&self->trouble, UNSCORED_UNREADABLE, &self->talk_fault);
    } else if (call->fault.status && call->fault.status != PROTO_BAD_REQUEST) {
        relay_note(&self->trouble, UNSCORED_BUSY, &call->fault);
    } else if (request->rewritten) {
        self->talk.amended = true;
        relay_replace_body(request, &call->reply, request->new_header_length, NULL);
    }
    ask_for_readable_reply(self);
}

bool relay_hold_request(relay *self, const char *bytes, size_t size) {
    bool held = !self->trouble.failed && relay_hold(self, &self->request.held, bytes, size);
    if (!held) {
        send_as_held(&self->request);
    }
    return held;
}

bool relay_end_request(relay *self) {
    send_as_held(&self->request);
    describe(self, &self->request, self->port->request_header);
    if (self->trouble.failed) {
        return true;
    }
    bool ready = !(self->speaks->read_request || self->speaks->amend) || run(self, &self->request);
    if (ready) {
        finish_request(self);
    }
    return ready;
}

const relay_message *relay_request(const relay *self) {
    return &self->request.message;
}

/* ---- The reply ---- */

static void count_unscored(relay *self) {
    static log_limit limits[UNSCORED_REASON_COUNT];
    unscored_reason reason = self->trouble.reason;
    if ((reason == UNSCORED_UNREADABLE || reason == UNSCORED_MISMATCH) &&
        (self->resent || self->talk.resting)) {
        reason = UNSCORED_REFUSED;
    }
    self->daemon->proxy.unscored[reason]++;
    if (reason != UNSCORED_NO_MODEL && log_due(&limits[reason])) {
        const proto_fault *fault = &self->trouble.fault;
        log_write(LOG_WARNING, "a proxied reply was not scored (%s)%s%s",
                  unscored_reason_names[reason], fault->status ? ": " : "",
                  fault->status ? fault->message : "");
    }
}

static relay_plan plan_for_failure(relay *self, unsigned status) {
    /* If the request's job is still away, the request went as it came. */
    if (self->request.work.away || !self->talk.amended) {
        return RELAY_PASS;
    }
    if (status == PROTO_BAD_REQUEST || status == UNPROCESSABLE) {
        self->talk.amended = false;
        self->resent = true;
        self->daemon->proxy.resent++;
        send_as_held(&self->request);
        ask_for_readable_reply(self);
        return RELAY_RESEND;
    }
    return RELAY_PASS;
}

/* A stream that cannot be filtered must not be held either, as its caller reads it as it comes. */
static void check_reply_headers(relay *self) {
    const char *type = self->port->reply_header(self->mover, "Content-Type");
    const char *length = self->port->reply_header(self->mover, "Content-Length");
    describe(self, &self->reply, self->port->reply_header);
    self->streamed = type && strcasestr(type, "text/event-stream");
    bool in_lines = type && (strcasestr(type, "ndjson") || strcasestr(type, "jsonl"));
    if (in_lines || (self->streamed && (!self->speaks->read_event || self->reply.work.coding))) {
        relay_note(&self->trouble, UNSCORED_UNREADABLE, NULL);
    }
    if (!self->streamed && length && strtoull(length, NULL, 10) > self->daemon->options.max_body) {
        relay_note(&self->trouble, UNSCORED_TOO_LARGE, NULL);
    }
}

relay_plan relay_begin_reply(relay *self, unsigned status) {
    bool failed = status == PROTO_NOT_FOUND || status == SERVER_ERROR;
    if (!self->request.work.away && self->name && (failed || status / 100 == 2)) {
        breaker_report(self->name, self->talk.amended && !self->talk.resting, failed);
    }
    if (status / 100 != 2) {
        return plan_for_failure(self, status);
    }
    if (!self->trouble.failed) {
        check_reply_headers(self);
    }
    if (self->trouble.failed) {
        count_unscored(self);
        return RELAY_PASS;
    }
    if (self->daemon->recorder) {
        snprintf(self->id, sizeof self->id, "qipf-%016" PRIx64,
                 key_mix(atomic_fetch_add(&self->daemon->draws, 1), 1));
    }
    if (self->streamed && self->id[0]) {
        relay_set_header(&self->reply.message, "Qipf-Id", self->id);
    }
    return self->streamed ? RELAY_FILTER : RELAY_HOLD;
}

bool relay_hold_reply(relay *self, const char *bytes, size_t size) {
    bool held = relay_hold(self, &self->reply.held, bytes, size);
    if (!held) {
        count_unscored(self);
    }
    return held;
}

static void finish_reply(relay *self) {
    relayed_body *reply = &self->reply;
    const job *call = &reply->work.call;
    bool late = errand_is_late(&reply->work);
    if (late) {
        relay_note(&self->trouble, UNSCORED_DEADLINE, NULL);
    } else if (self->reply_trouble.failed) {
        self->trouble = self->reply_trouble;
    }
    if (!late && reply->rewritten) {
        relay_replace_body(reply, &call->reply, reply->new_header_length, reply->new_coding);
    } else if (late || !call->state) {
        relay_restore_now(self);
    }
    if (self->trouble.failed) {
        count_unscored(self);
        return;
    }
    for (size_t i = 0; i < call->reply_header_count; i++) {
        relay_set_header(&reply->message, call->reply_headers[i].name,
                         call->reply_headers[i].value);
    }
    *(call->results ? &self->daemon->proxy.scored : &self->daemon->proxy.recorded) += 1;
}

bool relay_end_reply(relay *self) {
    if (self->streamed) {
        relay_end_events(self);
    }
    if (self->trouble.failed) {
        count_unscored(self);
        return true;
    }
    job_choose_model(&self->reply.work.call, self->name);
    bool ready = run(self, &self->reply);
    if (ready) {
        finish_reply(self);
    }
    return ready;
}

const relay_message *relay_reply(relay *self) {
    relayed_body *reply = &self->reply;
    if (!reply->replaced) {
        reply->message.body = reply->held.data;
        reply->message.size = reply->held.size;
    }
    return &reply->message;
}

static void on_wake(errand *work) {
    relay *self = work->owner;
    if (self->awaited != work) {
        free_if_unused(self);
        return;
    }
    self->awaited = NULL;
    (work == &self->request.work ? finish_request : finish_reply)(self);
    self->port->resume(self->mover);
}
