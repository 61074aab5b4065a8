#include "grpc.h"

#include "server/pipeline/admission.h"

#include "error.h"

#include <errno.h>
#include <sys/socket.h>

enum {
    RETRY_MILLISECONDS = 100,
    /* Calls that were sent before the client heard of the stop have this long to arrive. */
    NOTICE_MILLISECONDS = 200
};

/* False if the system has no descriptor or memory for the next client. */
static bool accept_clients(grpc_server *grpc, int most) {
    for (int i = 0; i < most; i++) {
        int descriptor = accept4(grpc->listener.socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (descriptor >= 0) {
            grpc_peers_add(&grpc->peers, descriptor);
        } else if (errno != ECONNABORTED) {
            return errno == EAGAIN;
        }
    }
    return true;
}

static void on_retry(uv_timer_t *handle);

static void on_arrivals(uv_poll_t *handle, int status, int events) {
    (void)events;
    grpc_server *grpc = handle->data;
    if (status < 0 || !accept_clients(grpc, ACCEPT_BURST)) {
        uv_poll_stop(handle); /* the client is still waiting, so the loop would spin */
        uv_timer_start(&grpc->delay, on_retry, RETRY_MILLISECONDS, 0);
    }
}

static void on_retry(uv_timer_t *handle) {
    grpc_server *grpc = handle->data;
    uv_poll_start(&grpc->arrivals, UV_READABLE, on_arrivals);
}

qipf_status grpc_start(grpc_server *grpc, server *daemon, uv_loop_t *loop, qipf_error *error) {
    const options *settings = &daemon->options;
    grpc_peers_start(&grpc->peers, daemon, loop);
    qipf_status status =
        listener_open("--grpc-listen", settings->grpc_listen, &grpc->listener, error);
    if (status != QIPF_OK) {
        return status;
    }
    if (settings->tls_cert &&
        !channel_load_keys(&grpc->peers.keys, settings->tls_cert, settings->tls_key, error)) {
        return QIPF_IO_FAILED;
    }
    int failure = uv_poll_init_socket(loop, &grpc->arrivals, grpc->listener.socket);
    if (failure) {
        return QIPF_FAIL(error, QIPF_IO_FAILED, "cannot start the event loop: %s",
                         uv_strerror(failure));
    }
    uv_timer_init(loop, &grpc->delay);
    grpc->arrivals.data = grpc->delay.data = grpc;
    uv_poll_start(&grpc->arrivals, UV_READABLE, on_arrivals);
    return QIPF_OK;
}

static void close_listener(grpc_server *grpc) {
    if (grpc->arrivals.data && grpc->listener.socket >= 0) {
        uv_close((uv_handle_t *)&grpc->arrivals, NULL);
    }
    listener_close(&grpc->listener);
}

static void on_notice_over(uv_timer_t *handle) {
    grpc_server *grpc = handle->data;
    grpc_peers_tell(&grpc->peers, grpc_session_stop_taking);
}

void grpc_stop_accepting(grpc_server *grpc) {
    accept_clients(grpc, SOMAXCONN);
    close_listener(grpc);
    grpc_peers_tell(&grpc->peers, grpc_session_give_notice);
    uv_timer_start(&grpc->delay, on_notice_over, NOTICE_MILLISECONDS, 0);
}

void grpc_stop(grpc_server *grpc) {
    close_listener(grpc);
    grpc_peers_close(&grpc->peers);
    channel_free_keys(&grpc->peers.keys);
}
