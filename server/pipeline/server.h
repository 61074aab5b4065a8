/* What the parts of the daemon share. */
#ifndef SERVER_PIPELINE_SERVER_H
#define SERVER_PIPELINE_SERVER_H

#include "server/models/measurer.h"
#include "server/models/registry.h"
#include "server/models/streams.h"
#include "server/runtime/options.h"
#include "server/runtime/pool.h"
#include "server/runtime/secret.h"
#include "server/telemetry/labeller.h"
#include "server/telemetry/proxy_counts.h"
#include "server/telemetry/recorder.h"
#include "server/telemetry/results_log.h"

#include "proto/base/arena.h"

typedef struct server {
    /* For any thread. */
    options options;
    const char *kernel;
    double start_time; /* seconds since 1970 */
    proto_budget budget;
    registry *registry;
    pool *pool;
    uv_async_t tasks_finished; /* wakes the loop to collect them */
    recorder *recorder;        /* NULL without --record */
    labeller *labeller;        /* likewise */
    measurer *measurer;        /* likewise */
    results_log *results_log;  /* NULL without --results-log */
    event_counts unmatched_events;
    atomic_uint_least64_t draws; /* a random start, and one more for each request */
    atomic_bool stopping;

    /* For the loop alone. */
    struct upstream *upstream; /* NULL without --upstream */
    bearer_token token;
    stream_table streams;
    request_stats unmatched; /* requests that name no known model */
    uint64_t refusals[REFUSAL_COUNT];
    proxy_counts proxy;
    size_t connections;
} server;

#endif
