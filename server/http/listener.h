/* The listening socket. */
#ifndef SERVER_HTTP_LISTENER_H
#define SERVER_HTTP_LISTENER_H

#include "qipf.h"

enum { ADDRESS_SIZE = 160 };

typedef struct {
    int socket;                 /* -1 once it is closed */
    const char *path;           /* of a Unix socket, else NULL */
    char address[ADDRESS_SIZE]; /* as given, but with the port that 0 stood for */
} listener;

/* HOST:PORT, [IPV6]:PORT, :PORT for every IPv4 address, or unix:PATH. `flag` is for errors. */
qipf_status listener_open(const char *flag, const char *address, listener *opened,
                          qipf_error *error);
void listener_close(listener *opened);

#endif
