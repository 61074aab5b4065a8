#include "sockets.h"

#include <gnutls/gnutls.h>
#include <linux/tcp.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <sys/epoll.h>

enum { NEVER_SECONDS = 24 * 60 * 60 };

static gnutls_session_t tls_session(const watched_socket *client) {
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(client->handle, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    return info ? info->tls_session : NULL;
}

/* Always 0 on a Unix socket, which keeps no count. */
static uint64_t bytes_arrived(const watched_socket *client) {
    struct tcp_info facts = {0};
    socklen_t size = sizeof facts;
    getsockopt(client->descriptor, IPPROTO_TCP, TCP_INFO, &facts, &size);
    return facts.tcpi_bytes_received;
}

/* The socket is reported once, on `events` or when the connection breaks. */
static bool watch_for(socket_watch *watch, int operation, watched_socket *client, uint32_t events) {
    struct epoll_event wanted = {.events = events | EPOLLONESHOT, .data.ptr = client};
    return epoll_ctl(watch->epoll, operation, client->descriptor, &wanted) == 0;
}

bool sockets_start(socket_watch *watch) {
    LIST_INIT(&watch->handshakes);
    watch->epoll = epoll_create1(EPOLL_CLOEXEC);
    return watch->epoll >= 0;
}

static void run_handshake(socket_watch *watch, watched_socket *client) {
    client->handshake = HANDSHAKE_RUNNING;
    LIST_INSERT_HEAD(&watch->handshakes, client, link);
}

bool sockets_add(socket_watch *watch, watched_socket *client, struct MHD_Connection *handle) {
    int descriptor = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    *client = (watched_socket){.handle = handle, .descriptor = descriptor};
    if (!watch_for(watch, EPOLL_CTL_ADD, client, EPOLLRDHUP)) {
        return false;
    }
    if (tls_session(client)) {
        run_handshake(watch, client);
    }
    return true;
}

void sockets_remove(socket_watch *watch, watched_socket *client) {
    epoll_ctl(watch->epoll, EPOLL_CTL_DEL, client->descriptor, NULL);
    if (client->handshake == HANDSHAKE_RUNNING) {
        LIST_REMOVE(client, link);
    }
    client->handshake = HANDSHAKE_NONE;
}

/* ---- Handshakes ---- */

/* GnuTLS describes a session only once its handshake is over. */
static bool has_shaken_hands(gnutls_session_t session) {
    char *description = gnutls_session_get_desc(session);
    bool described = description != NULL;
    gnutls_free(description);
    return described;
}

/* When a handshake has to wait, libmicrohttpd goes on taking its socket for ready, and would retry
 * without pause. So the connection is suspended until the socket really is ready. */
void sockets_park_handshakes(socket_watch *watch) {
    while (!LIST_EMPTY(&watch->handshakes)) {
        watched_socket *client = LIST_FIRST(&watch->handshakes);
        LIST_REMOVE(client, link);
        gnutls_session_t session = tls_session(client);
        if (has_shaken_hands(session)) {
            client->handshake = HANDSHAKE_NONE;
            client->bytes_known = bytes_arrived(client);
            watch_for(watch, EPOLL_CTL_MOD, client, EPOLLRDHUP);
        } else {
            client->handshake = HANDSHAKE_PARKED;
            MHD_suspend_connection(client->handle);
            bool writing = gnutls_record_get_direction(session) == 1;
            watch_for(watch, EPOLL_CTL_MOD, client, writing ? EPOLLOUT : EPOLLIN);
        }
    }
}

void sockets_unpark(socket_watch *watch, watched_socket *client) {
    if (client->handshake == HANDSHAKE_PARKED) {
        MHD_resume_connection(client->handle);
        run_handshake(watch, client);
    }
}

watched_socket *sockets_next(socket_watch *watch) {
    struct epoll_event event;
    if (epoll_wait(watch->epoll, &event, 1, 0) != 1) {
        return NULL;
    }
    watched_socket *client = event.data.ptr;
    client->input_ended = client->handshake == HANDSHAKE_NONE;
    sockets_unpark(watch, client);
    return client;
}

/* ---- Requests ---- */

/* libmicrohttpd reads from a resumed connection before it asks for the reply, and if the client has
 * half-closed, it drops the connection there. But it asks first of those that have a timeout of
 * their own. So a connection has one, too long to run out, from its suspension to its reply. */
void socket_ask_before_reading(watched_socket *client, bool wanted) {
    if (client->asked_first != wanted) {
        client->asked_first = wanted;
        MHD_set_connection_option(client->handle, MHD_CONNECTION_OPTION_TIMEOUT,
                                  wanted ? (unsigned)NEVER_SECONDS : 0U);
    }
}

void socket_suspend(const watched_socket *client) {
    MHD_suspend_connection(client->handle);
}

void socket_resume(const watched_socket *client) {
    MHD_resume_connection(client->handle);
}

/* libmicrohttpd stops reading after a short read, so it misses an end of input that came together
 * with the last bytes. Shutting down a side that has already ended changes nothing, and keeps the
 * unread bytes, but epoll reports the socket afresh. */
void socket_point_out_end(const watched_socket *client) {
    if (client->input_ended) {
        shutdown(client->descriptor, SHUT_RD);
    }
}

/* Without chunks, a close is how a whole reply ends. Connecting to nothing sends a reset instead.
 */
void socket_show_break(const watched_socket *client) {
    if (client->has_no_chunks) {
        struct sockaddr nothing = {.sa_family = AF_UNSPEC};
        (void)connect(client->descriptor, &nothing, sizeof nothing);
    }
}

void socket_end_request(watched_socket *client) {
    client->line_arrived = false;
    client->bytes_known = bytes_arrived(client);
}

/* Asking the kernel takes a system call, so a client is trusted once its bytes have added up. They
 * do not under TLS, or if it sends blank lines between requests. */
void socket_end_request_of(watched_socket *client, size_t body_bytes) {
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(client->handle, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE);
    uint64_t expected = client->bytes_known + (info ? info->header_size : 0) + body_bytes;
    client->line_arrived = false;
    client->bytes_known = client->bytes_add_up ? expected : bytes_arrived(client);
    client->bytes_add_up = client->bytes_known == expected;
}

/* libmicrohttpd says nothing until a whole line has come. Before that, the kernel's count tells. */
bool socket_has_begun_request(const watched_socket *client) {
    return client->line_arrived ||
           (client->handshake == HANDSHAKE_NONE && bytes_arrived(client) > client->bytes_known);
}
