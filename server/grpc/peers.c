#include "peers.h"

#include "server/pipeline/admission.h"
#include "server/pipeline/dispatch.h"
#include "server/runtime/clock.h"

#include <stdlib.h>
#include <unistd.h>

/* So that one long reply does not hold up the loop. */
enum { BATCHES_PER_TURN = 4 };
static const uint64_t linger_nanoseconds = 1000000000;

struct grpc_peer {
    grpc_session session; /* first, so that a session is its peer */
    grpc_peers *table;
    channel channel;
    /* Closing with unread input resets a connection, and the client might lose our last words. So
     * a finished one lingers, and what it still sends is thrown away. A closed one stays in the
     * table, and counts towards the limit, until the workers have returned its jobs. */
    enum { PEER_OPEN, PEER_LINGERING, PEER_CLOSED } state;
    uint64_t stalled_since; /* when its socket filled up or it began to linger; else 0 */

    uv_poll_t poll;
    int events;
    uv_timer_t timer;
    uint64_t timer_due;
    int open_handles;

    bool has_news;
    TAILQ_ENTRY(grpc_peer) link;
    LIST_ENTRY(grpc_peer) news_link;
};

/* ---- Closing ---- */

static void on_handle_closed(uv_handle_t *handle) {
    grpc_peer *peer = handle->data;
    if (--peer->open_handles == 0) {
        free(peer);
    }
}

static void clear_news(grpc_peer *peer) {
    if (peer->has_news) {
        LIST_REMOVE(peer, news_link);
        peer->has_news = false;
    }
}

static void close_peer(grpc_peer *peer) {
    if (peer->state != PEER_CLOSED) {
        peer->state = PEER_CLOSED;
        grpc_session_end(&peer->session);
        uv_timer_stop(&peer->timer);
        /* Not later: libuv would then stop watching whoever has the descriptor's number next. */
        uv_close((uv_handle_t *)&peer->poll, on_handle_closed);
        channel_close(&peer->channel);
    }
    clear_news(peer);
    if (peer->session.streams.count == 0) {
        grpc_peers *peers = peer->table;
        TAILQ_REMOVE(&peers->all, peer, link);
        peers->count--;
        peers->surplus_count -= peer->session.surplus;
        peers->server->connections--;
        uv_close((uv_handle_t *)&peer->timer, on_handle_closed);
    }
}

/* ---- Waiting ---- */

static void on_events(uv_poll_t *handle, int status, int events);
static void on_timer(uv_timer_t *handle);

static uint64_t after(uint64_t start, double seconds) {
    return start + (uint64_t)(1e9 * seconds);
}

/* When the connection as a whole has kept the daemon waiting too long. */
static uint64_t patience_ends(const grpc_peer *peer) {
    const options *limits = &peer->table->server->options;
    const grpc_streams *streams = &peer->session.streams;
    if (peer->stalled_since) {
        return after(peer->stalled_since, limits->timeout);
    }
    double idle_seconds = peer->session.surplus ? limits->timeout : limits->idle_timeout;
    return streams->count > 0 ? UINT64_MAX : after(streams->moved_at, idle_seconds);
}

/* The timer is only ever brought forward, so a busy connection seldom touches it. */
static void wait_for(grpc_peer *peer, int events) {
    if (events != peer->events) {
        peer->events = events;
        uv_poll_start(&peer->poll, events, on_events);
    }
    uint64_t now = clock_nanoseconds();
    uint64_t due = peer->state == PEER_OPEN ? grpc_streams_due(&peer->session.streams)
                                            : now + linger_nanoseconds;
    due = patience_ends(peer) < due ? patience_ends(peer) : due;
    if (due < peer->timer_due) {
        peer->timer_due = due;
        uv_timer_start(&peer->timer, on_timer, (due > now ? due - now : 0) / 1000000 + 1, 0);
    }
}

static void linger(grpc_peer *peer) {
    grpc_session_end(&peer->session);
    channel_end_output(&peer->channel);
    peer->state = PEER_LINGERING;
    peer->stalled_since = clock_nanoseconds();
    peer->timer_due = UINT64_MAX;
    wait_for(peer, UV_READABLE);
}

/* ---- Moving bytes ---- */

/* A client that does not read is not read from either, so it cannot make output pile up. */
static void send_output(grpc_peer *peer) {
    channel *link = &peer->channel;
    char *output = peer->table->output;
    bool more = !link->shaking_hands;
    for (int batch = 0; more && batch < BATCHES_PER_TURN && !channel_is_blocked(link); batch++) {
        size_t size = grpc_session_output(&peer->session, output);
        more = size >= GRPC_BATCH_BYTES;
        peer->stalled_since = 0;
        if (!channel_write(link, output, size)) {
            close_peer(peer);
            return;
        }
    }
    if (peer->session.broken ||
        (!more && !channel_is_blocked(link) && grpc_session_is_over(&peer->session))) {
        linger(peer);
    } else if (channel_is_blocked(link)) {
        peer->stalled_since = peer->stalled_since ? peer->stalled_since : clock_nanoseconds();
        wait_for(peer, UV_WRITABLE);
    } else {
        wait_for(peer, more ? UV_READABLE | UV_WRITABLE : UV_READABLE);
    }
}

/* Runs before the loop next sleeps, so the replies of one turn share their writes. */
static void on_turn_end(uv_check_t *handle) {
    grpc_peers *peers = handle->data;
    uv_check_stop(handle);
    peers->spare_nanoseconds = DISPATCH_TURN_NANOSECONDS;
    pool_wake(peers->server->pool);
    for (grpc_peer *peer = NULL; (peer = LIST_FIRST(&peers->with_news));) {
        clear_news(peer);
        if (peer->state == PEER_OPEN) {
            send_output(peer);
        }
    }
}

static void send_soon(grpc_peer *peer) {
    if (!peer->has_news) {
        peer->has_news = true;
        LIST_INSERT_HEAD(&peer->table->with_news, peer, news_link);
        uv_check_start(&peer->table->turn_end, on_turn_end);
    }
}

static void on_job_returned(grpc_streams *streams) {
    grpc_peer *peer = (grpc_peer *)streams;
    if (peer->state == PEER_CLOSED) {
        close_peer(peer);
    } else {
        send_soon(peer);
    }
}

static void on_events(uv_poll_t *handle, int status, int events) {
    grpc_peer *peer = handle->data;
    grpc_peers *peers = peer->table;
    ssize_t size = status < 0 || !channel_catch_up(&peer->channel) ? -1 : 0;
    if (size == 0 && events & UV_READABLE && !peer->channel.shaking_hands) {
        size = channel_read(&peer->channel, peers->input, sizeof peers->input);
    }
    if (size < 0) {
        close_peer(peer);
    } else if (peer->state == PEER_OPEN) {
        grpc_session_input(&peer->session, peers->input, (size_t)size, &peers->spare_nanoseconds);
        send_soon(peer);
        if (peer->session.broken) {
            linger(peer);
        }
    }
}

static void on_timer(uv_timer_t *handle) {
    grpc_peer *peer = handle->data;
    uint64_t now = clock_nanoseconds();
    bool overdue = now >= patience_ends(peer);
    peer->timer_due = UINT64_MAX;
    if (peer->state == PEER_LINGERING && !overdue && channel_has_unsent(&peer->channel)) {
        wait_for(peer, UV_READABLE);
    } else if (peer->state == PEER_LINGERING ||
               (overdue && (peer->stalled_since || peer->channel.shaking_hands)) ||
               !grpc_streams_expire(&peer->session.streams, now)) {
        close_peer(peer);
    } else {
        if (overdue) {
            grpc_session_hang_up(&peer->session);
        }
        send_output(peer);
    }
}

/* ---- Making room ---- */

/* The GOAWAY tells the client which calls it may safely send again. */
static void dismiss(grpc_peer *peer) {
    if (peer->state == PEER_OPEN && !peer->channel.shaking_hands && !peer->channel.backlog) {
        char *output = peer->table->output;
        grpc_session_hang_up(&peer->session);
        channel_write(&peer->channel, output, grpc_session_output(&peer->session, output));
    }
    close_peer(peer);
}

/* Dismisses the client that has kept the daemon waiting longest, if since before that time. */
static bool evict(grpc_peers *peers, bool surplus, uint64_t waiting_before) {
    grpc_peer *longest = NULL;
    grpc_peer *peer = NULL;
    TAILQ_FOREACH(peer, &peers->all, link) {
        const grpc_streams *streams = &peer->session.streams;
        uint64_t since = streams->working > 0 ? UINT64_MAX : streams->moved_at;
        if (peer->session.surplus == surplus && since < waiting_before) {
            longest = peer;
            waiting_before = since;
        }
    }
    if (longest) {
        peers->server->refusals[REFUSED_CONNECTIONS] += longest->state == PEER_OPEN;
        dismiss(longest);
    }
    return longest != NULL;
}

/* ---- The table ---- */

void grpc_peers_start(grpc_peers *peers, server *daemon, uv_loop_t *loop) {
    peers->server = daemon;
    peers->spare_nanoseconds = DISPATCH_TURN_NANOSECONDS;
    TAILQ_INIT(&peers->all);
    LIST_INIT(&peers->with_news);
    uv_check_init(loop, &peers->turn_end);
    peers->turn_end.data = peers;
}

void grpc_peers_add(grpc_peers *peers, int descriptor) {
    server *daemon = peers->server;
    connection_capacity room = admission_capacity(&daemon->options);
    bool surplus = peers->count - peers->surplus_count >= room.regular &&
                   !evict(peers, false, clock_nanoseconds() - 1000000ULL * STALE_MILLISECONDS);
    bool fits = !surplus || peers->surplus_count < room.surplus || evict(peers, true, UINT64_MAX);
    grpc_peer *peer = fits ? calloc(1, sizeof *peer) : NULL;
    if (!peer || uv_poll_init_socket(peers->turn_end.loop, &peer->poll, descriptor) != 0) {
        daemon->refusals[REFUSED_CONNECTIONS]++;
        free(peer);
        close(descriptor);
        return;
    }
    uv_timer_init(peers->turn_end.loop, &peer->timer);
    peer->poll.data = peer->timer.data = peer;
    peer->timer_due = UINT64_MAX;
    peer->open_handles = 2;
    peer->table = peers;
    TAILQ_INSERT_TAIL(&peers->all, peer, link);
    peers->count++;
    peers->surplus_count += surplus;
    daemon->connections++;
    bool started = grpc_session_start(&peer->session, daemon, surplus, on_job_returned);
    if (channel_open(&peer->channel, descriptor, &peers->keys) && started) {
        wait_for(peer, UV_READABLE);
    } else {
        close_peer(peer);
    }
}

void grpc_peers_tell(grpc_peers *peers, void (*act)(grpc_session *session)) {
    grpc_peer *next = NULL;
    for (grpc_peer *peer = TAILQ_FIRST(&peers->all); peer; peer = next) {
        next = TAILQ_NEXT(peer, link);
        if (peer->state == PEER_OPEN) {
            act(&peer->session);
            send_output(peer);
        }
    }
}

void grpc_peers_close(grpc_peers *peers) {
    grpc_peer *next = NULL;
    for (grpc_peer *peer = TAILQ_FIRST(&peers->all); peer; peer = next) {
        next = TAILQ_NEXT(peer, link);
        dismiss(peer);
    }
}

grpc_load grpc_peers_load(const grpc_peers *peers) {
    grpc_load load = {0};
    const grpc_peer *peer = NULL;
    TAILQ_FOREACH(peer, &peers->all, link) {
        const grpc_streams *streams = &peer->session.streams;
        bool sending = peer->state != PEER_CLOSED && channel_has_unsent(&peer->channel);
        load.idle += peer->state == PEER_OPEN && streams->count == 0;
        load.unfinished += streams->count > 0 ? streams->count : sending;
        load.working += streams->working;
    }
    return load;
}
