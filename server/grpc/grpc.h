/* The gRPC port: it accepts clients, and sees them off when the daemon stops. */
#ifndef SERVER_GRPC_GRPC_H
#define SERVER_GRPC_GRPC_H

#include "peers.h"

#include "server/http/listener.h"

/* Starts as zero. */
typedef struct {
    grpc_peers peers;
    listener listener;
    uv_poll_t arrivals;
    uv_timer_t delay;
} grpc_server;

/* Listens on --grpc-listen. Whether or not it succeeds, call grpc_stop. */
qipf_status grpc_start(grpc_server *grpc, server *daemon, uv_loop_t *loop, qipf_error *error);
/* Takes the clients that have already connected, and asks all to start no more calls. */
void grpc_stop_accepting(grpc_server *grpc);
/* No worker may hold a call. */
void grpc_stop(grpc_server *grpc);

#endif
