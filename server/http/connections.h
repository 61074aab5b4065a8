/* Who is connected and what each is waiting for. It times out the slow, notices the vanished and
 * makes room for newcomers, none of which libmicrohttpd does. For the loop alone. */
#ifndef SERVER_HTTP_CONNECTIONS_H
#define SERVER_HTTP_CONNECTIONS_H

#include "sockets.h"

#include "server/pipeline/job.h"

typedef enum {
    CONNECTION_IDLE,      /* waits for a request's headers */
    CONNECTION_RECEIVING, /* waits for its body */
    CONNECTION_SENDING,
    CONNECTION_LINGERING, /* was refused, and what it still sends is thrown away */
    CONNECTION_SURPLUS,   /* came past the limit, and gets one answer */
    CONNECTION_WORKING,
    CONNECTION_PROXYING, /* is suspended until the upstream moves, and is cut if its client leaves
                          */
    CONNECTION_CUT,      /* libmicrohttpd has yet to notice */
    CONNECTION_STATES
} connection_state;

typedef struct connection_table connection_table;

typedef struct connection {
    job call; /* first, so that a job is its connection */
    proto_buffer upload;
    size_t received;
    bool chunked;

    char *target;                  /* for the proxy: the path and the query, as they were sent */
    struct forwarding *forwarding; /* for the proxy, in place of the job */

    connection_table *table;
    watched_socket socket;
    connection_state state;
    uint64_t since;
    bool surplus;
    bool body_unread;
    uv_poll_t leftovers;
    TAILQ_ENTRY(connection) link;
} connection;

struct connection_table {
    server *server;
    socket_watch sockets;
    uv_timer_t sweep;
    TAILQ_HEAD(connection_list, connection) lists[CONNECTION_STATES]; /* longest there first */
    size_t counts[CONNECTION_STATES];
};

/* Sets errno if it fails. Either way, call connections_cut_all and close `sockets.epoll`. */
bool connections_start(connection_table *table, server *daemon, uv_loop_t *loop);
/* The most that can be open, with those past the limit and those being closed. */
size_t connections_ceiling(const options *limits);
/* Cuts all that no worker holds. */
void connections_cut_all(connection_table *table);
/* Call when `sockets.epoll` is readable, and then MHD_run. */
void connections_take_news(connection_table *table);
size_t connections_idle(const connection_table *table);
/* Requests that have begun to arrive and are not fully answered. */
size_t connections_unfinished(const connection_table *table);

/* NULL if memory ran out. */
connection *connection_open(connection_table *table, struct MHD_Connection *handle);
void connection_enter(connection *client, connection_state state);
/* Call while the socket is still open. */
void connection_close(connection *client);

#endif
