/* What became of the logger events under one name. Starts as zero, and threads may share it. */
#ifndef SERVER_EVENT_COUNTS_H
#define SERVER_EVENT_COUNTS_H

#include "log.h"

#include "proto/event.h"

typedef struct {
    atomic_uint_least64_t outcomes[PROTO_EVENT_OUTCOMES];
    log_limit complaints[PROTO_EVENT_OUTCOMES];
} event_counts;

#endif
