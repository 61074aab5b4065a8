/* What the parts of the daemon share. */
#ifndef SERVER_SERVER_H
#define SERVER_SERVER_H

#include "options.h"
#include "pool.h"
#include "recorder.h"
#include "registry.h"
#include "results_log.h"
#include "secret.h"
#include "streams.h"

#include "proto/arena.h"

typedef struct server {
    /* For any thread. */
    options options;
    const char *kernel;
    double start_time; /* seconds since 1970 */
    proto_budget budget;
    registry *registry;
    pool *pool;
    recorder *recorder;       /* NULL without --record */
    results_log *results_log; /* NULL without --results-log */
    event_counts unmatched_events;

    /* For the loop alone. */
    bearer_token token;
    stream_table streams;
    request_stats unmatched; /* requests that name no known model */
    uint64_t refusals[REFUSAL_COUNT];
    size_t connections;
    bool stopping;
} server;

#endif
