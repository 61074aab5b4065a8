/* libmicrohttpd, driven by the libuv loop. */
#ifndef SERVER_HTTP_H
#define SERVER_HTTP_H

#include "connections.h"
#include "listener.h"

#include "server/pipeline/dispatch.h"

/* What a listener does with requests. Returning false closes the connection. */
typedef struct {
    bool needs_target;
    bool (*on_headers)(connection *client, const char *method, const char *path);
    /* Sets `size` to 0, or else is given the same piece again. */
    bool (*on_piece)(connection *client, const char *bytes, size_t *size);
    /* Queues the reply, or else is called again: in the next turn, or when the connection resumes
     * if it was suspended. */
    bool (*on_whole)(connection *client);
    /* After `on_headers`, however the request ended. */
    void (*on_completed)(connection *client);
} http_service;

typedef struct {
    connection_table connections; /* first, so that a table is its server */
    server *server;
    const http_service *service;
    listener *listener;
    struct MHD_Daemon *daemon;
    char *tls_cert;
    char *tls_key;

    uv_poll_t events;
    uv_poll_t socket_news;
    uv_idle_t again;
    uv_check_t resumed;
    bool run_again;
    double spare_nanoseconds;
    dispatch_group group;
} http_server;

/* Whether or not it succeeds, call http_stop. */
bool http_start(http_server *http, server *daemon, const http_service *service, listener *socket,
                uv_loop_t *loop, qipf_error *error);

static inline http_server *http_of(const connection *client) {
    return (http_server *)client->table;
}
/* Call after resuming a connection. */
void http_run_soon(http_server *http);

/* Takes the clients that have already connected, and then no more. */
void http_stop_accepting(http_server *http);
/* No worker may hold a request. */
void http_stop(http_server *http);

#endif
