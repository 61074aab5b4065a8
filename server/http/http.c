#include "http.h"

#include "server/runtime/log.h"

#include "error.h"

#include <errno.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

/* ---- libmicrohttpd's callbacks ---- */

static connection *client_of(struct MHD_Connection *socket) {
    return MHD_get_connection_info(socket, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void *on_first_line(void *context, const char *target, struct MHD_Connection *socket) {
    const http_server *http = context;
    connection *client = client_of(socket);
    if (client) {
        client->socket.line_arrived = true;
        if (http->service->needs_target) {
            free(client->target);
            client->target = strdup(target);
        }
    }
    return NULL;
}

static bool pass_to_service(const http_service *service, connection *client, const char *path,
                            const char *method, const char *bytes, size_t *size, void **state) {
    if (!*state) {
        *state = client;
        connection_enter(client, CONNECTION_RECEIVING);
        return service->on_headers(client, method, path);
    }
    return *size > 0 ? service->on_piece(client, bytes, size) : service->on_whole(client);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *socket, const char *path,
                                  const char *method, const char *version, const char *bytes,
                                  size_t *size, void **state) {
    const http_server *http = context;
    connection *client = client_of(socket);
    if (!client || client->state == CONNECTION_CUT) {
        return MHD_NO;
    }
    client->socket.has_no_chunks = strcmp(version, MHD_HTTP_VERSION_1_0) == 0;
    bool go_on = pass_to_service(http->service, client, path, method, bytes, size, state);
    return go_on ? MHD_YES : MHD_NO;
}

static void on_completed(void *context, struct MHD_Connection *socket, void **state,
                         enum MHD_RequestTerminationCode code) {
    (void)socket, (void)code;
    const http_server *http = context;
    connection *client = *state;
    *state = NULL;
    if (client) {
        http->service->on_completed(client);
        connection_enter(client, CONNECTION_IDLE);
    }
}

static void on_connection(void *context, struct MHD_Connection *socket, void **state,
                          enum MHD_ConnectionNotificationCode code) {
    http_server *http = context;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = connection_open(&http->connections, socket);
        if (!*state) {
            shutdown(MHD_get_connection_info(socket, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
                     SHUT_RDWR);
        }
    } else if (*state) {
        connection_close(*state);
        http->run_again = true;
    }
}

static size_t keep_escapes(void *context, struct MHD_Connection *socket, char *text) {
    (void)context, (void)socket;
    return strlen(text);
}

/* Later messages are about clients, and may quote what they sent. */
__attribute__((format(printf, 2, 0))) static void
log_while_starting(void *context, const char *format, va_list arguments) {
    const http_server *http = context;
    if (!http->daemon) {
        char message[256];
        vsnprintf(message, sizeof message, format, arguments);
        log_write(LOG_ERROR, "%.*s", (int)strcspn(message, "\n"), message);
    }
}

/* ---- The loop's callbacks ---- */

static void on_again(uv_idle_t *handle);

/* libmicrohttpd has no timeouts to wait for, so when it reports one it wants to run again at once.
 * An idle handle does that, since a timer of 0 ms would starve the sockets in libuv before 1.48. It
 * also runs again after a close: only then does it go back to accepting, if a limit had stopped it.
 */
static void take_turn(http_server *http) {
    http->spare_nanoseconds = DISPATCH_TURN_NANOSECONDS;
    http->group.seen_this_turn = 0;
    http->run_again = false;
    MHD_run(http->daemon);
    sockets_park_handshakes(&http->connections.sockets);
    pool_wake(http->server->pool);
    MHD_UNSIGNED_LONG_LONG wait = 0;
    if (http->run_again || MHD_get_timeout(http->daemon, &wait) == MHD_YES) {
        uv_idle_start(&http->again, on_again);
    } else {
        uv_idle_stop(&http->again);
    }
}

static void on_again(uv_idle_t *handle) {
    take_turn(handle->data);
}

static void on_events(uv_poll_t *handle, int status, int events) {
    (void)status, (void)events;
    take_turn(handle->data);
}

static void on_socket_news(uv_poll_t *handle, int status, int events) {
    http_server *http = handle->data;
    connections_take_news(&http->connections);
    on_events(handle, status, events);
}

static void on_resumed(uv_check_t *handle) {
    uv_check_stop(handle);
    take_turn(handle->data);
}

/* A check handle runs once the loop has seen all that is ready, so one turn sends all the replies.
 * But the loop would sleep first if this is called from a timer, or from a turn; an idle handle
 * keeps it awake. */
void http_run_soon(http_server *http) {
    http->run_again = true;
    uv_idle_start(&http->again, on_again);
    uv_check_start(&http->resumed, on_resumed);
}

/* ---- Starting and stopping ---- */

static struct MHD_Daemon *start_daemon(http_server *http) {
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, http->tls_cert},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, http->tls_key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL}};
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG;
    /* clang-format off */
    return MHD_start_daemon(
        flags | (http->tls_cert ? MHD_USE_TLS : 0), 0, NULL, NULL, on_request, http,
        MHD_OPTION_EXTERNAL_LOGGER, log_while_starting, http,
        MHD_OPTION_LISTEN_SOCKET, http->listener->socket,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)connections_ceiling(&http->server->options),
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
        MHD_OPTION_URI_LOG_CALLBACK, on_first_line, http,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, http,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
        MHD_OPTION_ARRAY, http->tls_cert ? tls : &tls[3],
        MHD_OPTION_END);
    /* clang-format on */
}

bool http_start(http_server *http, server *daemon, const http_service *service, listener *socket,
                uv_loop_t *loop, qipf_error *error) {
    *http = (http_server){.server = daemon, .service = service, .listener = socket};
    if (!connections_start(&http->connections, daemon, loop)) {
        qipf_explain(error, "cannot start the event loop: %s", strerror(errno));
        return false;
    }
    const options *settings = &daemon->options;
    if (settings->tls_cert && (!(http->tls_cert = secret_read(settings->tls_cert, error)) ||
                               !(http->tls_key = secret_read(settings->tls_key, error)))) {
        return false;
    }
    http->daemon = start_daemon(http);
    if (!http->daemon) {
        qipf_explain(error, settings->tls_cert ? "cannot serve TLS: --tls-cert and --tls-key must "
                                                 "be a PEM certificate and its unencrypted key"
                                               : "cannot start the HTTP server");
        return false;
    }
    int events = MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    int failure = uv_poll_init(loop, &http->events, events);
    failure =
        failure ? failure : uv_poll_init(loop, &http->socket_news, http->connections.sockets.epoll);
    if (failure) {
        qipf_explain(error, "cannot start the event loop: %s", uv_strerror(failure));
        return false;
    }
    uv_check_init(loop, &http->resumed);
    uv_idle_init(loop, &http->again);
    http->events.data = http->socket_news.data = http->resumed.data = http->again.data = http;
    uv_poll_start(&http->events, UV_READABLE, on_events);
    uv_poll_start(&http->socket_news, UV_READABLE, on_socket_news);
    return true;
}

void http_stop_accepting(http_server *http) {
    struct pollfd waiting = {.fd = http->listener->socket, .events = POLLIN};
    for (int turn = 0; turn < SOMAXCONN / 8 && poll(&waiting, 1, 0) > 0; turn++) {
        take_turn(http);
    }
    MHD_quiesce_daemon(http->daemon);
    listener_close(http->listener);
}

void http_stop(http_server *http) {
    connections_cut_all(&http->connections);
    if (http->daemon) {
        if (http->events.data) {
            uv_poll_stop(&http->events);
            uv_poll_stop(&http->socket_news);
        }
        /* The listener is ours to close. */
        MHD_quiesce_daemon(http->daemon);
        MHD_stop_daemon(http->daemon);
    }
    close(http->connections.sockets.epoll);
    free(http->tls_cert);
    free(http->tls_key);
}
