/* The connected gRPC clients: it moves bytes between each one's socket and its session, times out
 * the slow and the idle, and makes room for newcomers. For the loop alone. */
#ifndef SERVER_GRPC_PEERS_H
#define SERVER_GRPC_PEERS_H

#include "channel.h"
#include "session.h"

enum { GRPC_INPUT_BYTES = 256 * 1024 };

typedef struct grpc_peer grpc_peer;

typedef struct {
    server *server;
    channel_keys keys;
    TAILQ_HEAD(, grpc_peer) all; /* oldest first */
    LIST_HEAD(, grpc_peer) with_news;
    size_t count;
    size_t surplus_count; /* of those */
    uv_check_t turn_end;
    double spare_nanoseconds;
    /* Shared, so that an idle connection holds no buffer. */
    char input[GRPC_INPUT_BYTES];
    char output[GRPC_OUTPUT_BYTES];
} grpc_peers;

/* The table starts as zero. */
void grpc_peers_start(grpc_peers *peers, server *daemon, uv_loop_t *loop);
/* Takes over an accepted socket. */
void grpc_peers_add(grpc_peers *peers, int descriptor);
/* Does `act` to each session that is still open, and sends what comes of it. */
void grpc_peers_tell(grpc_peers *peers, void (*act)(grpc_session *session));
/* Closes every socket. Run the loop afterwards, to free them. */
void grpc_peers_close(grpc_peers *peers);

typedef struct {
    size_t idle;       /* connections that may still bring a call */
    size_t unfinished; /* calls that have begun to arrive and are not fully answered */
    size_t working;    /* those of them that a worker may hold */
} grpc_load;

grpc_load grpc_peers_load(const grpc_peers *peers);

#endif
