/* qipfd: starts the parts, answers signals, and stops the parts in reverse. */
#include "record/keys.h"
#include "server/grpc/grpc.h"
#include "server/http/api.h"
#include "server/http/proxy.h"
#include "server/models/watcher.h"
#include "server/pipeline/dispatch.h"
#include "server/pipeline/scoring.h"
#include "server/runtime/clock.h"
#include "server/runtime/footprint.h"
#include "server/runtime/log.h"
#include "server/upstream/address.h"
#include "server/upstream/upstream.h"

#include "error.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    EXIT_USAGE = 2,
    DRAIN_CHECK_MILLISECONDS = 10,
    /* After SIGTERM, an idle connection may still bring a request that was on its way. */
    GRACE_MILLISECONDS = 250
};

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};
enum { SIGNAL_COUNT = sizeof handled_signals / sizeof *handled_signals };

typedef struct {
    server server;
    listener listener;
    http_server http;
    listener proxy_listener;
    http_server proxy; /* all zero without --proxy-listen */
    watcher *watcher;
    grpc_server grpc; /* all zero without --grpc-listen */
    uv_loop_t loop;
    uv_signal_t signals[SIGNAL_COUNT];
    uv_timer_t drain;
    uint64_t stop_asked_at;
    uint64_t stop_deadline;
} program;

static void check_drained(uv_timer_t *timer) {
    const program *self = timer->loop->data;
    const connection_table *own = &self->http.connections;
    const connection_table *proxied = &self->proxy.connections;
    size_t idle = connections_idle(own) + connections_idle(proxied);
    size_t busy = connections_unfinished(own) + connections_unfinished(proxied);
    uint64_t now = uv_now(timer->loop);
    grpc_load calls = grpc_peers_load(&self->grpc.peers);
    idle += calls.idle;
    busy += calls.unfinished + self->server.proxy.with_workers;
    bool grace_over = idle == 0 || now >= self->stop_asked_at + GRACE_MILLISECONDS;
    if (busy == 0 ? grace_over : now >= self->stop_deadline) {
        if (busy > 0) {
            log_write(LOG_WARNING, "gave up on %zu unfinished request(s)", busy);
        }
        uv_stop(timer->loop);
    }
}

static void reload(program *self) {
    log_write(LOG_INFO, "reloading on SIGHUP");
    watcher_reread(self->watcher);
    const char *token_file = self->server.options.token_file;
    qipf_error error;
    if (token_file && !token_load(token_file, &self->server.token, &error)) {
        log_write(LOG_ERROR, "%s; the old token holds", error.message);
    }
}

static void on_signal(uv_signal_t *handle, int number) {
    program *self = handle->loop->data;
    uint64_t now = uv_now(&self->loop);
    if (number == SIGHUP) {
        reload(self);
    } else if (self->server.stopping) {
        /* Supervisors may send SIGTERM twice; only a second Ctrl-C means "now". */
        self->stop_deadline = number == SIGINT ? now : self->stop_deadline;
    } else {
        log_write(LOG_INFO, "stopping");
        self->server.stopping = true;
        self->stop_asked_at = now;
        if (self->server.options.grpc_listen) {
            grpc_stop_accepting(&self->grpc);
        }
        self->stop_deadline = now + (uint64_t)(1000 * self->server.options.shutdown_timeout);
        http_stop_accepting(&self->http);
        if (self->proxy.server) {
            http_stop_accepting(&self->proxy);
        }
        uv_timer_start(&self->drain, check_drained, 1, DRAIN_CHECK_MILLISECONDS);
    }
}

static void prepare_process(void) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a worker's write of labels then fails, as on a full disk */
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
    footprint_limit_heap();
    proto_pause = pool_pause;
}

static void start_handles(program *self) {
    self->loop.data = self;
    streams_start(&self->server.streams, &self->loop, self->server.options.stream_timeout);
    uv_timer_init(&self->loop, &self->drain);
    for (size_t i = 0; i < SIGNAL_COUNT; i++) {
        uv_signal_init(&self->loop, &self->signals[i]);
        uv_signal_start(&self->signals[i], on_signal, handled_signals[i]);
    }
}

static qipf_status start_proxy(program *self, qipf_error *error) {
    server *daemon = &self->server;
    const options *settings = &daemon->options;
    listener *socket = &self->proxy_listener;
    qipf_status status = listener_open("--proxy-listen", settings->proxy_listen, socket, error);
    if (status == QIPF_OK) {
        status = upstream_check_address(settings->upstream, socket->socket, error);
    }
    if (status != QIPF_OK) {
        return status;
    }
    daemon->upstream = upstream_start(settings->upstream, settings->upstream_timeout, &self->loop);
    if (!daemon->upstream) {
        return QIPF_OUT_OF_MEMORY(error);
    }
    return http_start(&self->proxy, daemon, &proxy_service, socket, &self->loop, error)
               ? QIPF_OK
               : QIPF_IO_FAILED;
}

static qipf_status start(program *self, qipf_error *error) {
    server *daemon = &self->server;
    const options *settings = &daemon->options;
    daemon->start_time = clock_seconds();
    daemon->budget.limit = settings->max_memory;
    qipf_status status = listener_open("--listen", settings->listen, &self->listener, error);
    status = status == QIPF_OK ? qipf_kernel_name(&daemon->kernel, error) : status;
    if (status != QIPF_OK) {
        return status;
    }
    if ((settings->token_file && !token_load(settings->token_file, &daemon->token, error)) ||
        !http_start(&self->http, daemon, &api_service, &self->listener, &self->loop, error)) {
        return QIPF_IO_FAILED;
    }
    if (settings->upstream && (status = start_proxy(self, error)) != QIPF_OK) {
        return status;
    }
    daemon->draws = key_mix((uint64_t)(daemon->start_time * 1e6), (uint64_t)getpid()) ^ uv_hrtime();
    if (settings->grpc_listen &&
        (status = grpc_start(&self->grpc, daemon, &self->loop, error)) != QIPF_OK) {
        return status;
    }
    status = recorder_start(settings, &daemon->budget, &daemon->recorder, error);
    if (daemon->recorder && !(daemon->labeller = labeller_new(settings, daemon->recorder))) {
        return QIPF_OUT_OF_MEMORY(error);
    }
    status = status == QIPF_OK ? results_log_start(settings, &daemon->results_log, error) : status;
    if (status != QIPF_OK) {
        return status;
    }
    daemon->registry = registry_new(settings->models);
    if (!daemon->registry || !dispatch_start_workers(daemon, &self->loop)) {
        return QIPF_FAIL(error, QIPF_NO_MEMORY, "cannot start %zu workers", settings->workers);
    }
    self->watcher = watcher_start(daemon->registry, settings->models, settings->rescan, error);
    return self->watcher
               ? measurer_start(daemon->registry, settings->record, &daemon->measurer, error)
               : QIPF_IO_FAILED;
}

static void close_handle(uv_handle_t *handle, void *context) {
    (void)context;
    if (!uv_is_closing(handle)) {
        uv_close(handle, NULL);
    }
}

static void stop(program *self) {
    server *daemon = &self->server;
    /* A worker cannot be interrupted, nor libmicrohttpd stopped under it. */
    if (self->http.connections.counts[CONNECTION_WORKING] > 0 ||
        grpc_peers_load(&self->grpc.peers).working > 0 || daemon->proxy.with_workers > 0) {
        _exit(EXIT_FAILURE);
    }
    if (self->watcher) {
        watcher_stop(self->watcher);
    }
    if (self->proxy.server) {
        http_stop(&self->proxy);
    }
    upstream_stop(daemon->upstream);
    if (daemon->pool) {
        pool_stop(daemon->pool);
    }
    if (self->http.server) {
        http_stop(&self->http);
    }
    if (self->grpc.peers.server) {
        grpc_stop(&self->grpc);
    }
    labeller_free(daemon->labeller);
    measurer_stop(daemon->measurer);
    recorder_stop(daemon->recorder);
    results_log_stop(daemon->results_log);
    listener_close(&self->listener);
    listener_close(&self->proxy_listener);
    streams_free(&daemon->streams);
    registry_free(daemon->registry);
    scoring_leave_thread();

    /* Closing the handles restores the default action, and a late signal would then kill. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    uv_walk(&self->loop, close_handle, NULL);
    uv_run(&self->loop, UV_RUN_DEFAULT);
    uv_loop_close(&self->loop);
}

static const char *scheme_of(const listener *socket, const options *settings) {
    return socket->path ? "" : settings->tls_cert ? "https://" : "http://";
}

static int serve(program *self) {
    const options *settings = &self->server.options;
    log_use_json(settings->log_json);
    prepare_process();
    int failure = uv_loop_init(&self->loop);
    if (failure) {
        log_write(LOG_ERROR, "cannot start the event loop: %s", uv_strerror(failure));
        return EXIT_FAILURE;
    }
    start_handles(self);
    qipf_error error;
    qipf_status status = start(self, &error);
    if (status == QIPF_OK && settings->grpc_listen) {
        log_write(LOG_INFO, "serving gRPC on %s", self->grpc.listener.address);
    }
    if (status == QIPF_OK) {
        const char *scheme = scheme_of(&self->listener, settings);
        log_write(LOG_INFO, "listening on %s%s with %zu worker%s and the %s kernel", scheme,
                  self->listener.address, settings->workers, settings->workers == 1 ? "" : "s",
                  self->server.kernel);
        if (settings->upstream) {
            log_write(LOG_INFO, "proxying %s%s to %s", scheme_of(&self->proxy_listener, settings),
                      self->proxy_listener.address, settings->upstream);
        }
        proto_keep_blocks(true);
        uv_run(&self->loop, UV_RUN_DEFAULT);
        proto_keep_blocks(false);
    } else {
        log_write(LOG_ERROR, "%s", error.message);
    }
    stop(self);
    return status == QIPF_OK ? EXIT_SUCCESS : status == QIPF_BAD_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}

int main(int argc, char **argv) {
    static program self = {.proxy_listener.socket = -1};
    qipf_error error;
    if (options_parse(argv + (argc > 0), &self.server.options, &error) != QIPF_OK) {
        fprintf(stderr, "qipfd: %s\nTry 'qipfd --help'.\n", error.message);
        return EXIT_USAGE;
    }
    return serve(&self);
}
