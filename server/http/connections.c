#include "connections.h"

#include "server/pipeline/admission.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { SWEEP_MILLISECONDS = 500 };

static uint64_t now(const connection_table *table) {
    return uv_now(table->sweep.loop);
}

static void leave_list(connection *client) {
    TAILQ_REMOVE(&client->table->lists[client->state], client, link);
    client->table->counts[client->state]--;
}

static void join_list(connection *client, connection_state state) {
    client->state = state;
    client->since = now(client->table);
    TAILQ_INSERT_TAIL(&client->table->lists[state], client, link);
    client->table->counts[state]++;
}

static void forget(connection *client) {
    leave_list(client);
    client->table->server->connections--;
}

/* ---- Lingering ---- */

static void free_lingering(uv_handle_t *handle) {
    free(handle->data);
}

static void end_lingering(connection *client) {
    forget(client);
    uv_close((uv_handle_t *)&client->leftovers, free_lingering);
    close(client->socket.descriptor);
}

static void discard_leftovers(uv_poll_t *handle, int status, int events) {
    (void)events;
    connection *client = handle->data;
    char bytes[64 * 1024];
    ssize_t size = recv(client->socket.descriptor, bytes, sizeof bytes, MSG_DONTWAIT);
    if (status < 0 || size == 0 || (size < 0 && errno != EAGAIN)) {
        end_lingering(client);
    }
}

/* Closing with unread data resets the connection, and a client that is still writing would see a
 * broken pipe in place of the refusal. So a copy of the socket outlives libmicrohttpd's. */
static bool linger(connection *client) {
    client->socket.descriptor = fcntl(client->socket.descriptor, F_DUPFD_CLOEXEC, 0);
    if (client->socket.descriptor < 0) {
        return false;
    }
    if (uv_poll_init_socket(client->table->sweep.loop, &client->leftovers,
                            client->socket.descriptor) != 0) {
        close(client->socket.descriptor);
        return false;
    }
    client->leftovers.data = client;
    uv_poll_start(&client->leftovers, UV_READABLE, discard_leftovers);
    connection_enter(client, CONNECTION_LINGERING);
    return true;
}

/* ---- Timing out ---- */

/* libmicrohttpd sees the hang-up, and closes the connection in its own way. */
static void cut(connection *client) {
    if (client->state == CONNECTION_LINGERING) {
        end_lingering(client);
        return;
    }
    if (client->state == CONNECTION_PROXYING) {
        socket_resume(&client->socket);
    }
    shutdown(client->socket.descriptor, SHUT_RDWR);
    leave_list(client);
    join_list(client, CONNECTION_CUT);
}

static uint64_t patience(const connection_table *table, connection_state state) {
    const options *limits = &table->server->options;
    return (uint64_t)(1000 * (state == CONNECTION_IDLE ? limits->idle_timeout : limits->timeout));
}

static bool awaits_ended_input(const connection *client) {
    return client->socket.input_ended && client->state != CONNECTION_SENDING &&
           client->state != CONNECTION_LINGERING;
}

static void sweep(uv_timer_t *timer);

static void sweep_within(connection_table *table, uint64_t milliseconds) {
    if (!uv_is_active((uv_handle_t *)&table->sweep) ||
        uv_timer_get_due_in(&table->sweep) > milliseconds) {
        uv_timer_start(&table->sweep, sweep, milliseconds, 0);
    }
}

/* The end of the input is pointed out at every sweep, since libmicrohttpd may miss it again. */
static void plan_sweep(const connection *client) {
    if (awaits_ended_input(client)) {
        socket_point_out_end(&client->socket);
    }
    connection_table *table = client->table;
    uint64_t due = client->since + patience(table, client->state);
    uint64_t left = due > now(table) ? due - now(table) : 0;
    bool soon = awaits_ended_input(client) && left > SWEEP_MILLISECONDS;
    sweep_within(table, soon ? SWEEP_MILLISECONDS : left);
}

static void sweep(uv_timer_t *timer) {
    connection_table *table = timer->data;
    for (connection_state state = 0; state < CONNECTION_WORKING; state++) {
        connection *next = NULL;
        for (connection *client = TAILQ_FIRST(&table->lists[state]); client; client = next) {
            next = TAILQ_NEXT(client, link);
            if (now(table) - client->since >= patience(table, state)) {
                cut(client);
            } else {
                plan_sweep(client);
            }
        }
    }
}

/* ---- Making room ---- */

size_t connections_ceiling(const options *limits) {
    return limits->max_connections + MAX_SURPLUS + 2 * ACCEPT_BURST;
}

static connection *longest_waiting(const connection_table *table, connection_state first,
                                   connection_state last) {
    connection *longest = NULL;
    for (connection_state state = first; state <= last; state++) {
        connection *client = TAILQ_FIRST(&table->lists[state]);
        if (client && (!longest || client->since < longest->since)) {
            longest = client;
        }
    }
    return longest;
}

/* Its request may be on the way, so it is told why, where no TLS or reply is in between. */
static void evict(connection *client) {
    static const char refusal_text[] =
        "HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\nRetry-After: 1\r\n"
        "Connection: close\r\nContent-Length: 33\r\n\r\n{\"error\":\"too many connections\"}\n";
    server *daemon = client->table->server;
    if (client->state != CONNECTION_SENDING && client->state != CONNECTION_LINGERING) {
        daemon->refusals[REFUSED_CONNECTIONS]++;
        if (!daemon->options.tls_cert) {
            send(client->socket.descriptor, refusal_text, strlen(refusal_text),
                 MSG_DONTWAIT | MSG_NOSIGNAL);
        }
    }
    cut(client);
}

/* False if the newcomer is past the limit. Even then the listener stays open, for probes. */
static bool make_room(connection_table *table) {
    connection_capacity room = admission_capacity(&table->server->options);
    size_t open = 0;
    for (connection_state state = 0; state < CONNECTION_CUT; state++) {
        open += table->counts[state];
    }
    size_t leaving = table->counts[CONNECTION_SURPLUS] + table->counts[CONNECTION_LINGERING];
    bool admitted = open - leaving < room.regular;
    connection *stale = longest_waiting(table, CONNECTION_IDLE, CONNECTION_SENDING);
    if (!admitted && stale && now(table) - stale->since >= STALE_MILLISECONDS) {
        evict(stale);
        return true;
    }
    if (leaving > 0 && open >= room.regular + room.surplus) {
        evict(longest_waiting(table, CONNECTION_LINGERING, CONNECTION_SURPLUS));
    }
    return admitted;
}

/* ---- The table ---- */

bool connections_start(connection_table *table, server *daemon, uv_loop_t *loop) {
    *table = (connection_table){.server = daemon};
    for (size_t state = 0; state < CONNECTION_STATES; state++) {
        TAILQ_INIT(&table->lists[state]);
    }
    uv_timer_init(loop, &table->sweep);
    table->sweep.data = table;
    return sockets_start(&table->sockets);
}

void connections_cut_all(connection_table *table) {
    for (connection_state state = 0; state < CONNECTION_CUT; state++) {
        while (state != CONNECTION_WORKING && !TAILQ_EMPTY(&table->lists[state])) {
            cut(TAILQ_FIRST(&table->lists[state]));
        }
    }
    /* libmicrohttpd cannot be stopped while a connection is suspended. */
    connection *client = NULL;
    TAILQ_FOREACH(client, &table->lists[CONNECTION_CUT], link) {
        sockets_unpark(&table->sockets, &client->socket);
    }
}

void connections_take_news(connection_table *table) {
    for (watched_socket *socket = NULL; (socket = sockets_next(&table->sockets));) {
        connection *client = (connection *)((char *)socket - offsetof(connection, socket));
        if (client->state < CONNECTION_WORKING) {
            plan_sweep(client);
        } else if (client->state == CONNECTION_PROXYING) {
            cut(client);
        }
    }
}

size_t connections_idle(const connection_table *table) {
    return table->counts[CONNECTION_IDLE] + table->counts[CONNECTION_SURPLUS];
}

size_t connections_unfinished(const connection_table *table) {
    const size_t *counts = table->counts;
    size_t count = counts[CONNECTION_RECEIVING] + counts[CONNECTION_WORKING] +
                   counts[CONNECTION_PROXYING] + counts[CONNECTION_SENDING];
    const connection *client = NULL;
    TAILQ_FOREACH(client, &table->lists[CONNECTION_IDLE], link) {
        count += socket_has_begun_request(&client->socket);
    }
    return count;
}

connection *connection_open(connection_table *table, struct MHD_Connection *handle) {
    connection *client = calloc(1, sizeof *client);
    if (!client || !sockets_add(&table->sockets, &client->socket, handle)) {
        free(client);
        return NULL;
    }
    client->table = table;
    client->surplus = !make_room(table);
    table->server->connections++;
    join_list(client, client->surplus ? CONNECTION_SURPLUS : CONNECTION_IDLE);
    plan_sweep(client);
    return client;
}

void connection_enter(connection *client, connection_state state) {
    /* One that is on its way out stays so, until it lingers. */
    if (client->state == CONNECTION_CUT || (client->surplus && state != CONNECTION_LINGERING)) {
        return;
    }
    leave_list(client);
    join_list(client, state);
    if (state < CONNECTION_WORKING) {
        plan_sweep(client);
    }
}

void connection_close(connection *client) {
    sockets_remove(&client->table->sockets, &client->socket);
    free(client->target);
    if (!client->body_unread || client->state == CONNECTION_CUT || !linger(client)) {
        forget(client);
        free(client);
    }
}
