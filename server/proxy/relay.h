/* What becomes of one proxied request and its reply. Whoever moves the bytes calls all of this, on
 * the loop, in the order of this file. Nothing here refuses anything. The mover itself counts how
 * each request ended, claimed or not, in `daemon->proxy.requests`. */
#ifndef SERVER_PROXY_RELAY_H
#define SERVER_PROXY_RELAY_H

#include "port.h"

#include "server/pipeline/server.h"

/* NULL if the request and its reply are just to stream through. `path` is as it was sent, and may
 * have its query. */
relay *relay_claim(server *daemon, const char *method, const char *path, const relay_port *port,
                   void *mover);

/* ---- The request ---- */

/* Takes a piece of the body. False if it is past a limit and was not taken: then send
 * relay_request's body, this piece and the rest, and do not call relay_end_request. */
bool relay_hold_request(relay *self, const char *bytes, size_t size);
/* True if relay_request is ready. Otherwise wait for `resume`. */
bool relay_end_request(relay *self);
const relay_message *relay_request(const relay *self);

/* ---- The reply ---- */

typedef enum {
    RELAY_PASS,   /* stream it through as it is */
    RELAY_RESEND, /* drop it, send relay_request, which is now the caller's own, and begin again */
    RELAY_HOLD,   /* send nothing yet, and give the body to relay_hold_reply */
    RELAY_FILTER  /* send the headers now, with relay_reply's changes and no length, and give the
                     body to relay_filter */
} relay_plan;

/* Once the headers of the final reply have come. RELAY_RESEND comes at most once. */
relay_plan relay_begin_reply(relay *self, unsigned status);
/* False if the piece was not taken: then send the upstream's headers, relay_reply's body and this
 * piece, and go on as for RELAY_PASS. */
bool relay_hold_reply(relay *self, const char *bytes, size_t size);
/* Emits the events that are whole, but for the last few, which wait for the score. */
void relay_filter(relay *self, const char *bytes, size_t size);
/* After RELAY_HOLD or RELAY_FILTER, if the upstream's reply came whole. True if relay_reply is
 * ready. Otherwise `resume` comes within about --proxy-deadline. */
bool relay_end_reply(relay *self);
/* After RELAY_HOLD, the whole reply. After RELAY_FILTER, its body is the end of the stream; if the
 * upstream broke off, that is what was still held back. */
const relay_message *relay_reply(relay *self);

/* At any point, such as when the caller leaves; also from `resume`. `self` may be NULL. */
void relay_close(relay *self);

#endif
