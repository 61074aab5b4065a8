/* Requests to the one upstream server, over kept connections: libcurl, driven by the libuv loop.
 * For the loop alone. */
#ifndef SERVER_UPSTREAM_UPSTREAM_H
#define SERVER_UPSTREAM_UPSTREAM_H

#include "headers.h"

#include <uv.h>

typedef struct upstream upstream;
typedef struct upstream_call upstream_call;

enum { LENGTH_UNKNOWN = -1, BODY_ENDED = -1 };

typedef struct {
    const char *method;
    const char *target;
    const header_list *headers; /* with none that is hop-by-hop */
    bool has_body;
    const char *body; /* it must outlast the call. If NULL, the owner's `read` gives it */
    int64_t length;
} upstream_request;

typedef enum { UPSTREAM_RUNNING, UPSTREAM_WHOLE, UPSTREAM_BROKEN, UPSTREAM_SILENT } upstream_state;

/* It lasts until upstream_close. */
typedef struct {
    upstream_state state;
    const char *problem; /* if it is broken or silent; never text from a request or reply */
    unsigned status;     /* 0 until all the headers have come */
    header_list headers;
    int64_t length; /* as they give it */
} upstream_reply;

/* Only `on_news` may call the functions below. */
typedef struct {
    /* How many bytes it gave, or BODY_ENDED. After 0, call upstream_feed when there is more. */
    ssize_t (*read)(void *owner, char *out, size_t room);
    void (*on_headers)(void *owner);
    /* If so, the reply waits for upstream_make_room. */
    bool (*is_full)(void *owner);
    void (*on_body)(void *owner, const char *bytes, size_t size);
    /* After any of those, and when the reply's state changes. */
    void (*on_news)(void *owner);
    /* After `read` gave 0: whether more is to come, so that the upstream's silence is no fault. */
    bool (*expects_more)(void *owner);
} upstream_owner;

/* `url` has passed upstream_check_address. NULL if memory ran out. */
upstream *upstream_start(const char *url, double silence_seconds, uv_loop_t *loop);
/* Close every call first, and run the loop afterwards. `self` may be NULL. */
void upstream_stop(upstream *self);

/* NULL if memory ran out. Nothing happens until upstream_send. */
upstream_call *upstream_prepare(upstream *self, const upstream_request *request,
                                const upstream_owner *callbacks, void *owner);
/* These three may call any owner before they return. */
void upstream_send(upstream_call *call);
void upstream_feed(upstream_call *call);
void upstream_make_room(upstream_call *call);

upstream_reply *upstream_reply_of(upstream_call *call);
/* If the reply is unfinished, its connection is closed, which tells the upstream to stop. `call`
 * may be NULL. */
void upstream_close(upstream_call *call);

#endif
