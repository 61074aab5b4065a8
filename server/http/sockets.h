/* Watches the clients' sockets for the two things that libmicrohttpd's own epoll set gets wrong:
 * a TLS handshake that is waiting for its client, and the end of a client's input. For the loop
 * alone. */
#ifndef SERVER_HTTP_SOCKETS_H
#define SERVER_HTTP_SOCKETS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

struct MHD_Connection;

typedef struct watched_socket {
    struct MHD_Connection *handle;
    int descriptor;
    enum { HANDSHAKE_NONE, HANDSHAKE_RUNNING, HANDSHAKE_PARKED } handshake;
    bool input_ended;     /* the client has closed, or has half-closed and awaits its replies */
    bool has_no_chunks;   /* it speaks HTTP/1.0 */
    bool line_arrived;    /* the first line of a request has come, and it is not answered yet */
    bool asked_first;     /* see socket_ask_before_reading */
    bool bytes_add_up;    /* see socket_end_request_of */
    uint64_t bytes_known; /* how many had come when the last request or the handshake ended */
    LIST_ENTRY(watched_socket) link; /* while its handshake is running */
} watched_socket;

typedef struct {
    int epoll; /* readable when `sockets_next` has news */
    LIST_HEAD(, watched_socket) handshakes;
} socket_watch;

/* These two set errno when they fail. */
bool sockets_start(socket_watch *watch);
bool sockets_add(socket_watch *watch, watched_socket *client, struct MHD_Connection *handle);
void sockets_remove(socket_watch *watch, watched_socket *client);

/* Call after each MHD_run. */
void sockets_park_handshakes(socket_watch *watch);
void sockets_unpark(socket_watch *watch, watched_socket *client);
/* A socket that was unparked or whose input has ended, or NULL. Call MHD_run after the last. */
watched_socket *sockets_next(socket_watch *watch);

/* Set it before suspending a whole request, and clear it before queuing the reply. */
void socket_ask_before_reading(watched_socket *client, bool wanted);
void socket_suspend(const watched_socket *client);
void socket_resume(const watched_socket *client);
/* Call before closing in the middle of a reply, so that the reply cannot look whole. */
void socket_show_break(const watched_socket *client);
/* Makes libmicrohttpd read again, if the client's input has ended. No request is lost by it. */
void socket_point_out_end(const watched_socket *client);
/* What arrives after this belongs to the next request. */
void socket_end_request(watched_socket *client);
/* The same, but quicker, for a request whose body came as it is and not in chunks. */
void socket_end_request_of(watched_socket *client, size_t body_bytes);
bool socket_has_begun_request(const watched_socket *client);

#endif
