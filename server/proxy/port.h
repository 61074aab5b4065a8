/* What passes between the relay and whoever moves the bytes. See relay.h. */
#ifndef SERVER_PROXY_PORT_H
#define SERVER_PROXY_PORT_H

#include <stddef.h>

typedef struct relay relay;

/* The mover's side. The first three are called only from inside a relay_* function. */
typedef struct {
    const char *(*request_header)(void *mover, const char *name); /* NULL if there is none */
    const char *(*reply_header)(void *mover, const char *name);
    /* Queues a copy of these bytes for the caller. Only from relay_filter. */
    void (*emit)(void *mover, const char *bytes, size_t size);
    /* A relay_end_* that returned false has finished. Never after relay_close. */
    void (*resume)(void *mover);
} relay_port;

enum { RELAY_MAX_HEADERS = 8 };

/* It replaces every header of its name. With no value, it only removes them. */
typedef struct {
    const char *name;
    const char *value;
} relay_header;

/* What to send on. Content-Length is the mover's to set. The bytes last until relay_close. */
typedef struct {
    const char *body;
    size_t size;
    relay_header headers[RELAY_MAX_HEADERS];
    size_t header_count;
} relay_message;

#endif
