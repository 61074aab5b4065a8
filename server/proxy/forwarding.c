#include "forwarding.h"

#include "queue.h"
#include "relay.h"
#include "server/runtime/log.h"

#include "proto/native/native.h"

#include <stdlib.h>
#include <strings.h>

enum { WINDOW_BYTES = 32 * 1024, BAD_GATEWAY = 502, GATEWAY_TIMEOUT = 504 };

typedef enum {
    REQUEST_GATHERING, /* in the relay, or in the window */
    REQUEST_STREAMING,
    REQUEST_DRAINING, /* the rest is of no use, but must be read before a reply can go out */
    REQUEST_AMENDING,
    REQUEST_ENDED
} request_phase;

typedef enum { REPLY_AWAITED, REPLY_FLOWING, REPLY_SCORING, REPLY_ENDED, REPLY_BROKEN } reply_phase;

struct forwarding {
    server *server;
    void (*wake)(void *caller);
    void *caller;
    proto_fault fault; /* if there is one, it is the reply */
    proto_arena arena; /* outside the budget, so that nothing is refused: the windows bound it */
    relay *relay;
    upstream_call *call;

    request_phase asking;
    upstream_request request;
    header_list request_headers; /* the caller's own */
    byte_queue upload;
    bool relay_let_go; /* of the body, which is then not amended */
    bool upload_whole;

    reply_phase replying;
    relay_plan plan;
    header_list reply_headers;
    int64_t reply_length;
    byte_queue download;
    bool handed_over; /* whole, and not through forwarding_read */
};

static const upstream_owner as_owner;

static void list_changed(header_list *changed, const header_list *headers,
                         const relay_message *changes) {
    changed->items.size = 0;
    for (size_t i = 0; i < headers_count(headers); i++) {
        headers_add(changed, headers_at(headers, i)->name, headers_at(headers, i)->value);
    }
    for (size_t i = 0; changes && i < changes->header_count; i++) {
        headers_remove(changed, changes->headers[i].name);
        if (changes->headers[i].value) {
            headers_add(changed, changes->headers[i].name, changes->headers[i].value);
        }
    }
}

static void run_out_of_memory(forwarding *self) {
    proto_explain(&self->fault, PROTO_UNAVAILABLE, "out of memory; try again shortly");
}

static bool is_full(void *owner) {
    return queue_size(&((forwarding *)owner)->download) >= WINDOW_BYTES;
}

/* ---- The request ---- */

static void send_request(forwarding *self, const relay_message *changes) {
    header_list headers = {.items.arena = &self->arena};
    list_changed(&headers, &self->request_headers, changes);
    upstream_request request = self->request;
    request.headers = &headers;
    self->call = self->fault.status
                     ? NULL
                     : upstream_prepare(self->server->upstream, &request, &as_owner, self);
    if (self->call) {
        upstream_send(self->call);
    } else {
        run_out_of_memory(self);
    }
}

static bool relay_has_request(const forwarding *self) {
    return self->relay && !self->relay_let_go;
}

static void send_whole(forwarding *self) {
    const relay_message *held = relay_has_request(self) ? relay_request(self->relay) : NULL;
    if (held) {
        self->upload.first = (lent_bytes){held->body, held->size};
    }
    self->request.body = queue_whole(&self->upload);
    self->request.length = (int64_t)queue_size(&self->upload);
    self->asking = REQUEST_ENDED;
    send_request(self, held);
}

static void end_request(forwarding *self) {
    self->upload_whole = self->asking != REQUEST_DRAINING;
    if (self->asking != REQUEST_GATHERING || self->fault.status) {
        self->asking = REQUEST_ENDED;
        if (self->call) {
            upstream_feed(self->call);
        }
        return;
    }
    self->asking = REQUEST_AMENDING;
    if (!relay_has_request(self) || relay_end_request(self->relay)) {
        send_whole(self);
    }
}

/* libmicrohttpd cannot reply in the middle of a body. So if the reply has ended, or cannot go on
 * until some of it is sent, the rest of the body is thrown away. */
static void drain_if_answered(forwarding *self) {
    bool answered = self->fault.status || self->replying >= REPLY_SCORING || is_full(self);
    if (answered && self->asking <= REQUEST_STREAMING) {
        self->asking = REQUEST_DRAINING;
    }
}

/* False if the relay does not want the piece. What it held until then goes first. */
static bool offer_to_relay(forwarding *self, const char *bytes, size_t size) {
    if (!relay_has_request(self)) {
        return false;
    }
    if (!relay_hold_request(self->relay, bytes, size)) {
        const relay_message *held = relay_request(self->relay);
        self->upload.first = (lent_bytes){held->body, held->size};
        self->relay_let_go = true;
    }
    return !self->relay_let_go;
}

bool forwarding_upload(forwarding *self, const char *bytes, size_t size) {
    drain_if_answered(self);
    if (self->asking == REQUEST_DRAINING || offer_to_relay(self, bytes, size)) {
        return true;
    }
    bool streaming = self->asking == REQUEST_STREAMING;
    if (streaming && queue_size(&self->upload) >= WINDOW_BYTES) {
        return false;
    }
    proto_write(&self->upload.own, bytes, size);
    if (streaming) {
        upstream_feed(self->call);
    } else if (queue_size(&self->upload) >= WINDOW_BYTES) {
        self->asking = REQUEST_STREAMING;
        send_request(self, NULL);
    }
    return true;
}

bool forwarding_is_uploading(const forwarding *self) {
    return self->asking == REQUEST_STREAMING;
}

/* ---- The upstream's callbacks ---- */

static ssize_t read_upload(void *owner, char *out, size_t room) {
    forwarding *self = owner;
    size_t size = queue_take(&self->upload, out, room);
    return size == 0 && self->upload_whole && !self->fault.status ? BODY_ENDED : (ssize_t)size;
}

static void on_headers(void *owner) {
    forwarding *self = owner;
    upstream_reply *reply = upstream_reply_of(self->call);
    self->plan = self->relay ? relay_begin_reply(self->relay, reply->status) : RELAY_PASS;
    headers_remove_hop_by_hop(&reply->headers);
    if (self->plan != RELAY_RESEND) {
        bool filtered = self->plan == RELAY_FILTER;
        list_changed(&self->reply_headers, &reply->headers,
                     filtered ? relay_reply(self->relay) : NULL);
        self->reply_length = filtered ? LENGTH_UNKNOWN : reply->length;
        self->replying = REPLY_FLOWING;
    }
}

static void on_body(void *owner, const char *bytes, size_t size) {
    forwarding *self = owner;
    if (self->plan == RELAY_HOLD && !relay_hold_reply(self->relay, bytes, size)) {
        const relay_message *held = relay_reply(self->relay);
        self->download.first = (lent_bytes){held->body, held->size};
        self->plan = RELAY_PASS;
    }
    if (self->plan == RELAY_FILTER) {
        relay_filter(self->relay, bytes, size);
    } else if (self->plan == RELAY_PASS) {
        proto_write(&self->download.own, bytes, size);
    }
}

static void end_reply(forwarding *self, reply_phase ending) {
    self->replying = ending;
    if (self->plan == RELAY_FILTER) {
        const relay_message *rest = relay_reply(self->relay);
        self->download.last = (lent_bytes){rest->body, rest->size};
    } else if (self->plan == RELAY_HOLD) {
        const relay_message *whole = relay_reply(self->relay);
        self->download.first = (lent_bytes){whole->body, whole->size};
        list_changed(&self->reply_headers, &upstream_reply_of(self->call)->headers, whole);
    }
}

/* The headers wait for the first of a known length of bytes, so that both go in one write. */
static bool can_pass_headers(const forwarding *self) {
    return self->replying == REPLY_ENDED ||
           (self->replying != REPLY_AWAITED && self->plan != RELAY_HOLD &&
            (self->reply_length == LENGTH_UNKNOWN || self->download.own.capacity > 0));
}

static void break_off(forwarding *self, const upstream_reply *reply) {
    static log_limit limit;
    if (log_due(&limit)) {
        log_write(LOG_WARNING, "the upstream failed: %s", reply->problem);
    }
    if (can_pass_headers(self)) {
        end_reply(self, REPLY_BROKEN);
    } else {
        self->replying = REPLY_BROKEN;
        proto_explain(&self->fault, reply->state == UPSTREAM_SILENT ? GATEWAY_TIMEOUT : BAD_GATEWAY,
                      "the upstream failed: %s", reply->problem);
    }
}

static void on_news(void *owner) {
    forwarding *self = owner;
    const upstream_reply *reply = upstream_reply_of(self->call);
    bool ended = reply->state != UPSTREAM_RUNNING && self->replying < REPLY_SCORING;
    if (self->plan == RELAY_RESEND) {
        upstream_close(self->call);
        self->plan = RELAY_PASS;
        send_whole(self);
    } else if (ended && reply->state != UPSTREAM_WHOLE) {
        break_off(self, reply);
    } else if (ended) {
        self->replying = REPLY_SCORING;
        if (self->plan == RELAY_PASS || relay_end_reply(self->relay)) {
            end_reply(self, REPLY_ENDED);
        }
    }
    self->wake(self->caller);
}

static bool expects_more(void *owner) {
    return forwarding_is_uploading(owner);
}

static const upstream_owner as_owner = {read_upload, on_headers, is_full,
                                        on_body,     on_news,    expects_more};

/* ---- The relay's callbacks ---- */

static const char *request_header(void *mover, const char *name) {
    return headers_find(&((forwarding *)mover)->request_headers, name);
}

static const char *reply_header_named(void *mover, const char *name) {
    return headers_find(&upstream_reply_of(((forwarding *)mover)->call)->headers, name);
}

static void emit(void *mover, const char *bytes, size_t size) {
    proto_write(&((forwarding *)mover)->download.own, bytes, size);
}

static void resume(void *mover) {
    forwarding *self = mover;
    if (self->asking == REQUEST_AMENDING) {
        send_whole(self);
    } else {
        end_reply(self, REPLY_ENDED);
    }
    self->wake(self->caller);
}

static const relay_port as_mover = {request_header, reply_header_named, emit, resume};

/* ---- The reply ---- */

static void reply_with_fault(forwarding *self, forwarded_reply *reply) {
    self->download = (byte_queue){.own.arena = &self->arena};
    proto_native_write_error(&self->download.own, self->fault.message);
    self->reply_headers.items.size = 0;
    headers_add(&self->reply_headers, "Content-Type", "application/json");
    if (self->fault.status == PROTO_UNAVAILABLE) {
        headers_add(&self->reply_headers, "Retry-After", "1");
    }
    *reply = (forwarded_reply){self->fault.status, &self->reply_headers,
                               (int64_t)queue_size(&self->download), queue_whole(&self->download),
                               false};
    upstream_close(self->call);
    self->call = NULL;
}

bool forwarding_reply(forwarding *self, forwarded_reply *reply) {
    if (self->asking < REQUEST_AMENDING) {
        end_request(self);
    }
    if (self->fault.status) {
        reply_with_fault(self, reply);
        return true;
    }
    if (!can_pass_headers(self)) {
        return false;
    }
    unsigned status = upstream_reply_of(self->call)->status;
    bool bodiless = status == 304 || strcmp(self->request.method, "HEAD") == 0;
    *reply = (forwarded_reply){status, &self->reply_headers, self->reply_length, NULL, bodiless};
    if (self->replying == REPLY_ENDED && self->plan != RELAY_FILTER && !bodiless) {
        reply->body = queue_whole(&self->download);
        reply->length = (int64_t)queue_size(&self->download);
    }
    self->handed_over = reply->body != NULL;
    return true;
}

ssize_t forwarding_read(forwarding *self, char *out, size_t room) {
    upstream_make_room(self->call);
    if (self->fault.status) {
        return BODY_BROKEN;
    }
    size_t size = queue_take(&self->download, out, room);
    if (size > 0 || self->replying < REPLY_ENDED) {
        return (ssize_t)size;
    }
    return self->replying == REPLY_ENDED ? BODY_ENDED : BODY_BROKEN;
}

/* ---- Opening and closing ---- */

forwarding *forwarding_open(server *daemon, void (*wake)(void *caller), void *caller) {
    forwarding *self = malloc(sizeof *self);
    if (self) {
        *self = (forwarding){.server = daemon,
                             .wake = wake,
                             .caller = caller,
                             .arena = {.fault = &self->fault},
                             .request_headers.items.arena = &self->arena,
                             .upload.own.arena = &self->arena,
                             .plan = RELAY_PASS,
                             .reply_headers.items.arena = &self->arena,
                             .download.own.arena = &self->arena};
    }
    return self;
}

void forwarding_add_header(forwarding *self, const char *name, const char *value) {
    if (!is_http_token(name) || strpbrk(value, "\r\n")) {
        proto_explain(&self->fault, PROTO_BAD_REQUEST, "a header is malformed");
    }
    headers_add(&self->request_headers, name, value);
}

/* Of `http://host/path`, only the path counts. NULL if the target is none that HTTP allows. */
static const char *path_and_query(forwarding *self, const char *target) {
    for (const char *each = target; *each; each++) {
        if ((unsigned char)*each <= ' ' || *each == 127) {
            return NULL;
        }
    }
    if (strncasecmp(target, "http://", 7) != 0 && strncasecmp(target, "https://", 8) != 0) {
        return *target == '/' || strcmp(target, "*") == 0 ? target : NULL;
    }
    const char *host = strchr(target, '/') + 2;
    const char *path = host + strcspn(host, "/?");
    proto_buffer rooted = {.arena = &self->arena};
    proto_printf(&rooted, "/%s", path + (*path == '/'));
    return rooted.failed ? NULL : rooted.data;
}

bool forwarding_begin(forwarding *self, const char *method, const char *target,
                      const proto_fault *refused) {
    header_list *headers = &self->request_headers;
    const char *length = headers_find(headers, "Content-Length");
    self->request =
        (upstream_request){.method = method,
                           .target = path_and_query(self, target),
                           .has_body = length || headers_find(headers, "Transfer-Encoding"),
                           .length = length ? strtoll(length, NULL, 10) : LENGTH_UNKNOWN};
    headers_remove_hop_by_hop(headers);
    /* An upstream that routes by name would otherwise let the caller choose the server. */
    headers_remove(headers, "Host");
    /* libmicrohttpd has met it already. */
    headers_remove(headers, "Expect");
    if (refused->status) {
        self->fault = *refused;
    } else if (!self->request.target || !is_http_token(method) || strcmp(method, "CONNECT") == 0) {
        proto_explain(&self->fault, PROTO_BAD_REQUEST,
                      "expected a method other than CONNECT, and a path with no space in it");
    }
    if (!self->fault.status) {
        self->relay = relay_claim(self->server, method, self->request.target, &as_mover, self);
    }
    return !self->fault.status;
}

static proxy_outcome outcome_of(const forwarding *self) {
    unsigned status = self->fault.status;
    if (status == BAD_GATEWAY || status == GATEWAY_TIMEOUT) {
        return status == BAD_GATEWAY ? PROXY_UNREACHABLE : PROXY_TIMED_OUT;
    }
    if (status || self->replying == REPLY_BROKEN) {
        return status ? PROXY_REFUSED : PROXY_CUT_OFF;
    }
    bool taken = self->handed_over || queue_size(&self->download) == 0;
    return self->replying == REPLY_ENDED && taken ? PROXY_ANSWERED : PROXY_CALLER_LEFT;
}

void forwarding_close(forwarding *self) {
    self->server->proxy.requests[outcome_of(self)]++;
    upstream_close(self->call);
    relay_close(self->relay);
    proto_arena_clear(&self->arena, NULL);
    free(self);
}
