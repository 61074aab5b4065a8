#include "upstream.h"

#include "sockets.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/queue.h>

enum {
    CONNECT_MILLISECONDS = 3000,
    /* libcurl rounds down, so a connection is reused for under two seconds. Gunicorn closes an idle
     * one after two, and uvicorn and llama.cpp after five. */
    IDLE_SECONDS = 1,
    /* A container that restarts may come back at another address. */
    DNS_SECONDS = 5,
    KEPT_CONNECTIONS = 256,
    SPARE_CALLS = 64,
    UPLOAD_BUFFER_BYTES = 32 * 1024,
    /* They must fit in libmicrohttpd's 32 KB, beside the request's. */
    MAX_HEADER_BYTES = 16 * 1024
};

struct upstream_call {
    upstream *upstream;
    CURL *easy; /* serves one call after another, since setting it up is slow */
    const upstream_owner *callbacks;
    void *owner;

    proto_fault fault;
    proto_arena arena;
    upstream_reply reply;
    unsigned coming_status;
    size_t header_bytes;
    int64_t body_bytes;

    bool sent;
    bool starved; /* `read` had nothing */
    bool held;
    bool has_news;
    uint64_t heard_at;
    TAILQ_ENTRY(upstream_call) link; /* among the running, or the spare */
    TAILQ_ENTRY(upstream_call) news_link;
};

struct upstream {
    const char *url;
    uint64_t silence; /* in milliseconds */
    CURLM *multi;
    upstream_sockets sockets;
    uv_timer_t curl_timer;
    uv_timer_t silence_timer;
    TAILQ_HEAD(, upstream_call) running; /* longest silent first */
    TAILQ_HEAD(, upstream_call) spare;
    TAILQ_HEAD(, upstream_call) news;
    size_t spare_count;
    bool telling;
};

/* ---- News ---- */

static void note_news(upstream_call *call) {
    if (!call->has_news) {
        call->has_news = true;
        TAILQ_INSERT_TAIL(&call->upstream->news, call, news_link);
    }
}

static void note_life(upstream_call *call) {
    upstream *self = call->upstream;
    if (call->reply.state == UPSTREAM_RUNNING) {
        call->heard_at = uv_now(self->sockets.loop);
        TAILQ_REMOVE(&self->running, call, link);
        TAILQ_INSERT_TAIL(&self->running, call, link);
    }
}

/* The first ending stays, since later ones are its consequences. */
static void end(upstream_call *call, upstream_state state, const char *problem) {
    if (call->reply.state == UPSTREAM_RUNNING) {
        call->reply.state = state;
        call->reply.problem = problem;
        TAILQ_REMOVE(&call->upstream->running, call, link);
        note_news(call);
    }
}

static void end_with_result(upstream_call *call, CURLcode result) {
    if (result != CURLE_OK) {
        end(call, result == CURLE_OPERATION_TIMEDOUT ? UPSTREAM_SILENT : UPSTREAM_BROKEN,
            curl_easy_strerror(result));
    } else if (!call->reply.status) {
        end(call, UPSTREAM_BROKEN, "It closed the connection in the middle of its headers");
    } else {
        end(call, UPSTREAM_WHOLE, NULL);
    }
}

/* Owners are told once libcurl has returned, since they may call it. */
static void tell_news(upstream *self) {
    int left = 0;
    for (CURLMsg *message = NULL; (message = curl_multi_info_read(self->multi, &left));) {
        char *call = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
        end_with_result((upstream_call *)(void *)call, message->data.result);
    }
    if (self->telling) {
        return;
    }
    self->telling = true;
    for (upstream_call *call = NULL; (call = TAILQ_FIRST(&self->news));) {
        TAILQ_REMOVE(&self->news, call, news_link);
        call->has_news = false;
        call->callbacks->on_news(call->owner);
    }
    self->telling = false;
}

/* ---- The loop's callbacks ---- */

static void drive(void *context, int descriptor, int events) {
    upstream *self = context;
    int running = 0;
    curl_multi_socket_action(self->multi, descriptor, events, &running);
    tell_news(self);
}

static void on_curl_timer(uv_timer_t *timer) {
    drive(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

/* Never 0 ms, which would starve the sockets in libuv before 1.48. */
static int set_curl_timer(CURLM *multi, long milliseconds, void *context) {
    (void)multi;
    upstream *self = context;
    if (milliseconds < 0) {
        uv_timer_stop(&self->curl_timer);
    } else {
        uv_timer_start(&self->curl_timer, on_curl_timer, (uint64_t)milliseconds + 1, 0);
    }
    return 0;
}

static void end_silent_calls(uv_timer_t *timer) {
    upstream *self = timer->data;
    uint64_t now = uv_now(timer->loop);
    upstream_call *call = NULL;
    while ((call = TAILQ_FIRST(&self->running)) && now >= call->heard_at + self->silence) {
        if (call->held || (call->starved && call->callbacks->expects_more(call->owner))) {
            note_life(call);
        } else {
            end(call, UPSTREAM_SILENT, "It was silent for too long (--upstream-timeout)");
            curl_multi_remove_handle(self->multi, call->easy);
        }
    }
    if (call) {
        uv_timer_start(timer, end_silent_calls, call->heard_at + self->silence - now, 0);
    }
    tell_news(self);
}

/* ---- libcurl's callbacks ---- */

/* If a kept connection dies before any reply, libcurl sends the request again on a new one. But
 * the upstream may have acted on it. */
static int before_sending(void *context, char *to, char *from, int to_port, int from_port) {
    (void)to, (void)from, (void)to_port, (void)from_port;
    upstream_call *call = context;
    if (call->sent) {
        end(call, UPSTREAM_BROKEN, "It closed the connection without a reply");
        return CURL_PREREQFUNC_ABORT;
    }
    call->sent = true;
    return CURL_PREREQFUNC_OK;
}

static size_t on_read(char *out, size_t one, size_t room, void *context) {
    (void)one;
    upstream_call *call = context;
    ssize_t size = call->callbacks->read(call->owner, out, room);
    note_life(call);
    note_news(call);
    call->starved = size == 0;
    return size == BODY_ENDED ? 0 : size == 0 ? CURL_READFUNC_PAUSE : (size_t)size;
}

static bool take_headers(upstream_call *call) {
    upstream_reply *reply = &call->reply;
    const char *length = headers_find(&reply->headers, "Content-Length");
    bool known = length && isdigit((unsigned char)*length) &&
                 !headers_find(&reply->headers, "Transfer-Encoding");
    reply->length = known ? strtoll(length, NULL, 10) : LENGTH_UNKNOWN;
    if (reply->headers.items.failed) {
        return false;
    }
    reply->status = call->coming_status;
    call->callbacks->on_headers(call->owner);
    note_news(call);
    return true;
}

/* Interim replies such as 103 come through here too, and so do trailers. Neither is passed on. */
static size_t on_header_line(char *line, size_t one, size_t size, void *context) {
    (void)one;
    upstream_call *call = context;
    note_life(call);
    if (call->reply.status) {
        return size;
    }
    if ((call->header_bytes += size) > MAX_HEADER_BYTES) {
        end(call, UPSTREAM_BROKEN, "Its headers are longer than 16 KB");
        return 0;
    }
    if (!call->coming_status) {
        long status = 0;
        curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &status);
        call->coming_status = (unsigned)status;
    } else if (*line != '\r' && *line != '\n') {
        headers_add_line(&call->reply.headers, line, size);
    } else if (call->coming_status < 200) {
        call->coming_status = 0;
        call->reply.headers.items.size = 0;
    } else if (!take_headers(call)) {
        return 0;
    }
    return size;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *context) {
    (void)one;
    upstream_call *call = context;
    if (!call->reply.status || call->reply.state != UPSTREAM_RUNNING) {
        return 0;
    }
    /* libcurl would read up to a hundred times before it returned. It keeps this piece for later.
     */
    if (call->callbacks->is_full(call->owner)) {
        call->held = true;
        return CURL_WRITEFUNC_PAUSE;
    }
    call->callbacks->on_body(call->owner, bytes, size);
    note_life(call);
    note_news(call);
    /* libcurl would also wait for the end of an upload that the upstream has answered early. */
    if ((call->body_bytes += (int64_t)size) == call->reply.length) {
        end(call, UPSTREAM_WHOLE, NULL);
    }
    return size;
}

/* ---- Calls ---- */

/* Redirects, .netrc, cookies and decompression are off unless they are asked for. */
static void set_up_handle(upstream *self, upstream_call *call) {
    CURL *easy = call->easy;
    curl_easy_setopt(easy, CURLOPT_URL, self->url);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "*");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_MILLISECONDS);
    curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, (long)IDLE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_DNS_CACHE_TIMEOUT, (long)DNS_SECONDS);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)UPLOAD_BUFFER_BYTES);
    const char *authorities = getenv("SSL_CERT_FILE");
    if (authorities && *authorities) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, authorities);
    }
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Or cancelling a call would hold the loop until its name had been looked up. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    curl_easy_setopt(easy, CURLOPT_PRIVATE, call);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, before_sending);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, call);
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_read);
    curl_easy_setopt(easy, CURLOPT_READDATA, call);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header_line);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, call);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, call);
    upstream_sockets_serve_easy(&self->sockets, easy);
}

static upstream_call *take_call(upstream *self) {
    upstream_call *call = TAILQ_FIRST(&self->spare);
    if (call) {
        TAILQ_REMOVE(&self->spare, call, link);
        self->spare_count--;
    } else if ((call = malloc(sizeof *call)) && (call->easy = curl_easy_init())) {
        set_up_handle(self, call);
    } else {
        free(call);
        return NULL;
    }
    return call;
}

static void free_call(upstream_call *call) {
    curl_easy_cleanup(call->easy);
    free(call);
}

/* To libcurl, `Name;` is an empty header, and `Name:` forbids it to add one of its own. */
static bool list_headers(upstream_call *call, const header_list *headers) {
    static char no_accept[] = "Accept:", no_type[] = "Content-Type:", no_expect[] = "Expect:";
    char *forbidden[] = {no_accept, no_type, no_expect};
    size_t given = headers_count(headers);
    size_t count = given + sizeof forbidden / sizeof *forbidden;
    struct curl_slist *lines = proto_alloc(&call->arena, count, sizeof *lines);
    for (size_t i = 0; lines && i < count; i++) {
        lines[i].next = i + 1 < count ? &lines[i + 1] : NULL;
        if (i >= given) {
            lines[i].data = forbidden[i - given];
            continue;
        }
        const header *each = headers_at(headers, i);
        lines[i].data = proto_alloc(&call->arena, strlen(each->name) + strlen(each->value) + 3, 1);
        if (!lines[i].data) {
            return false;
        }
        stpcpy(stpcpy(stpcpy(lines[i].data, each->name), *each->value ? ": " : ";"), each->value);
    }
    return lines && curl_easy_setopt(call->easy, CURLOPT_HTTPHEADER, lines) == CURLE_OK;
}

/* The target is only written into the request's first line, so it cannot change where that goes. */
static bool describe(upstream_call *call, const upstream_request *request) {
    CURL *easy = call->easy;
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->length);
    curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    if (strcmp(request->method, "HEAD") == 0) {
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    } else if (request->has_body) {
        curl_easy_setopt(easy, CURLOPT_POST, 1L);
    }
    return curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_REQUEST_TARGET, request->target) == CURLE_OK &&
           list_headers(call, request->headers);
}

upstream_call *upstream_prepare(upstream *self, const upstream_request *request,
                                const upstream_owner *callbacks, void *owner) {
    upstream_call *call = take_call(self);
    if (!call) {
        return NULL;
    }
    CURL *easy = call->easy;
    *call = (upstream_call){.upstream = self,
                            .easy = easy,
                            .callbacks = callbacks,
                            .owner = owner,
                            .arena = {.fault = &call->fault},
                            .reply = {.headers.items.arena = &call->arena},
                            .heard_at = uv_now(self->sockets.loop)};
    TAILQ_INSERT_TAIL(&self->running, call, link);
    if (!describe(call, request) || curl_multi_add_handle(self->multi, easy) != CURLM_OK) {
        upstream_close(call);
        return NULL;
    }
    if (!uv_is_active((uv_handle_t *)&self->silence_timer)) {
        uv_timer_start(&self->silence_timer, end_silent_calls, self->silence, 0);
    }
    return call;
}

void upstream_send(upstream_call *call) {
    drive(call->upstream, CURL_SOCKET_TIMEOUT, 0);
}

static void apply_pauses(upstream_call *call) {
    if (call->reply.state == UPSTREAM_RUNNING) {
        note_life(call);
        curl_easy_pause(call->easy,
                        (call->held ? CURLPAUSE_RECV : 0) | (call->starved ? CURLPAUSE_SEND : 0));
        drive(call->upstream, CURL_SOCKET_TIMEOUT, 0);
    }
}

void upstream_feed(upstream_call *call) {
    if (call->starved) {
        call->starved = false;
        apply_pauses(call);
    }
}

void upstream_make_room(upstream_call *call) {
    if (call->held && !call->callbacks->is_full(call->owner)) {
        call->held = false;
        apply_pauses(call);
    }
}

upstream_reply *upstream_reply_of(upstream_call *call) {
    return &call->reply;
}

void upstream_close(upstream_call *call) {
    if (!call) {
        return;
    }
    upstream *self = call->upstream;
    bool went_well = call->reply.state == UPSTREAM_WHOLE && !call->starved && !call->held;
    end(call, UPSTREAM_BROKEN, NULL);
    curl_multi_remove_handle(self->multi, call->easy);
    if (call->has_news) {
        TAILQ_REMOVE(&self->news, call, news_link);
    }
    proto_arena_clear(&call->arena, NULL);
    /* A handle that was stopped midway might carry something over to the next call. */
    if (went_well && self->spare_count < SPARE_CALLS) {
        TAILQ_INSERT_HEAD(&self->spare, call, link);
        self->spare_count++;
    } else {
        free_call(call);
    }
}

/* ---- Starting and stopping ---- */

upstream *upstream_start(const char *url, double silence_seconds, uv_loop_t *loop) {
    upstream *self = calloc(1, sizeof *self);
    if (!self || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK ||
        !(self->multi = curl_multi_init())) {
        free(self);
        return NULL;
    }
    self->url = url;
    self->silence = (uint64_t)(1000 * silence_seconds);
    self->sockets = (upstream_sockets){.loop = loop, .on_ready = drive, .owner = self};
    TAILQ_INIT(&self->running);
    TAILQ_INIT(&self->spare);
    TAILQ_INIT(&self->news);
    uv_timer_init(loop, &self->curl_timer);
    uv_timer_init(loop, &self->silence_timer);
    self->curl_timer.data = self->silence_timer.data = self;
    upstream_sockets_serve_multi(&self->sockets, self->multi);
    curl_multi_setopt(self->multi, CURLMOPT_TIMERFUNCTION, set_curl_timer);
    curl_multi_setopt(self->multi, CURLMOPT_TIMERDATA, self);
    curl_multi_setopt(self->multi, CURLMOPT_MAXCONNECTS, (long)KEPT_CONNECTIONS);
    return self;
}

static void free_upstream(uv_handle_t *handle) {
    free(handle->data);
}

void upstream_stop(upstream *self) {
    if (!self) {
        return;
    }
    while (self->spare_count > 0) {
        free_call(take_call(self));
    }
    curl_multi_cleanup(self->multi);
    upstream_sockets_free(&self->sockets);
    curl_global_cleanup();
    /* libuv finishes closing handles in the reverse order. */
    uv_close((uv_handle_t *)&self->silence_timer, free_upstream);
    uv_close((uv_handle_t *)&self->curl_timer, NULL);
}
