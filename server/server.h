/* What the parts of the daemon share. */
#ifndef SERVER_SERVER_H
#define SERVER_SERVER_H

#include "options.h"
#include "pool.h"
#include "registry.h"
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

    /* For the loop alone. */
    bearer_token token;
    stream_table streams;
    request_stats unmatched; /* requests that name no known model */
    uint64_t refusals[REFUSAL_COUNT];
    size_t connections;
    bool stopping;
} server;

#endif
