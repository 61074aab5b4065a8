/* Moves one request to the upstream and its reply back, by way of the relay. Each direction has a
 * small window, and whoever fills it waits. For the loop alone. */
#ifndef SERVER_PROXY_FORWARDING_H
#define SERVER_PROXY_FORWARDING_H

#include "server/pipeline/server.h"
#include "server/upstream/upstream.h"

typedef struct forwarding forwarding;

typedef struct {
    unsigned status;
    const header_list *headers;
    int64_t length;
    const char *body; /* if all of it has come; otherwise use forwarding_read */
    bool bodiless;    /* its headers describe a body that is not sent, as for HEAD */
} forwarded_reply;

enum { BODY_BROKEN = -2 };

/* `wake` says that something the caller waits for may have happened. NULL if memory ran out. */
forwarding *forwarding_open(server *daemon, void (*wake)(void *caller), void *caller);
/* The text of the headers, the method and the target must last until forwarding_close. */
void forwarding_add_header(forwarding *self, const char *name, const char *value);
/* After the headers. With a fault, nothing goes to the upstream and the fault is the reply. Returns
 * whether the request is to go on. */
bool forwarding_begin(forwarding *self, const char *method, const char *target,
                      const proto_fault *refused);

/* False if there is no room for the piece yet. */
bool forwarding_upload(forwarding *self, const char *bytes, size_t size);
/* Whether the body is going to the upstream as it comes. */
bool forwarding_is_uploading(const forwarding *self);
/* Call when the request has ended, until it is true. The reply lasts until forwarding_close. */
bool forwarding_reply(forwarding *self, forwarded_reply *reply);
/* How many bytes it gave, which is 0 if there are none yet, or BODY_ENDED or BODY_BROKEN. */
ssize_t forwarding_read(forwarding *self, char *out, size_t room);

/* At any point. It cancels what is unfinished. */
void forwarding_close(forwarding *self);

#endif
