/* The limits that a request meets before it is whole, whichever transport carries it. For the loop
 * alone. Refusals go to the job's fault. */
#ifndef SERVER_PIPELINE_ADMISSION_H
#define SERVER_PIPELINE_ADMISSION_H

#include "job.h"

#define ADMISSION_TOO_MANY_CONNECTIONS                                                             \
    "too many connections (--max-connections, or the limit on open files); try again shortly"

enum {
    /* A listener accepts this many before it closes any. */
    ACCEPT_BURST = 16,
    MAX_SURPLUS = 128,
    /* A client that has kept the daemon waiting this long gives way to a new one. */
    STALE_MILLISECONDS = 1000,
    /* A body this short takes its memory as it comes, and is let in while any is left. */
    SHORT_BODY_BYTES = 64 * 1024
};

/* Of one listener. Surplus connections are past the limit, and only their probes are served. */
typedef struct {
    size_t regular;
    size_t surplus;
} connection_capacity;

connection_capacity admission_capacity(const options *limits);

/* Takes an Authorization header, or NULL. */
bool admission_knows_token(server *daemon, const char *authorization);
/* Whether the job's route is open to this client. A refusal replaces any earlier fault. */
bool admission_check_access(job *call, bool surplus, bool knows_token);

/* Against --max-body. The message puts `qualifier` before the size. */
bool admission_check_size(job *call, size_t size, const char *qualifier);
/* Whether other requests leave the memory for a body of this size. */
bool admission_check_room(job *call, size_t size);
/* For a body whose size is announced. */
bool admission_reserve(job *call, proto_buffer *upload, size_t size);

#endif
