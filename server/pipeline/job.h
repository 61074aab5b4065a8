/* One request and its reply, whatever protocol it speaks and whatever transport carried it. One
 * thread has it at a time. */
#ifndef SERVER_PIPELINE_JOB_H
#define SERVER_PIPELINE_JOB_H

#include "server.h"

#include "proto/json/scanner.h"
#include "proto/json/writer.h"
#include "proto/request.h"

typedef struct job job;

/* A job that fails stays at the stage where it did. Only STAGE_COMMIT changes anything outside the
 * job, so a client can always send a refused request again. */
typedef enum {
    STAGE_DECODE, /* the protocol turns the body into tensors */
    STAGE_BIND,   /* they get their roles, and are checked against the model and the limits */
    STAGE_SCORE,
    STAGE_ENCODE, /* the protocol writes the reply, and the transport compresses it */
    STAGE_COMMIT, /* the rows are appended to their stream, counted, logged and recorded */
    STAGE_DONE
} job_stage;

/* How rows and results are written in a body. All but `decode` are optional. */
typedef struct {
    /* Whether a small body might take long to decode, and so must not be decoded on the loop. */
    bool (*may_be_slow)(const job *call);
    /* Runs before the model is looked for, and may choose it. False if there is nothing to score.
     */
    bool (*open)(job *call);
    /* Fills in `request`. `info` is NULL if the rows are only to be recorded. */
    bool (*decode)(job *call, const qipf_info *info);
    /* A protocol with no `encode` is a sink, whose senders read no answer and cannot mend what they
     * send. Its rows are recorded even if they do not fit the model, since a refit needs them. */
    void (*encode)(job *call, const proto_answer *answer);
    /* Runs last, even after a failure, and may clear the fault. */
    void (*conclude)(job *call);
} protocol;

/* How bodies come and go. */
typedef struct {
    const char *(*header)(const job *call, const char *name); /* NULL if the request has none */
    bool (*inflate)(job *call);                               /* the body, if it is `compressed` */
    void (*compress)(job *call);    /* the reply, if the client asked for that */
    void (*write_fault)(job *call); /* as the reply, which is empty by then */
    void (*resume)(job *call);      /* on the loop: a job that had to wait has its reply */
} transport;

/* Answers a request that has no rows: writes `reply`, or sets `fault`. */
typedef void route_handler(job *call);

enum {
    ROUTE_OPEN = 1 << 0,        /* needs no token */
    ROUTE_PROBE = 1 << 1,       /* needs no token, and is answered past every limit */
    ROUTE_WORKER = 1 << 2,      /* may be slow whatever its size, so never runs on the loop */
    ROUTE_ORDERED = 1 << 3,     /* waits its turn on the stream that the path names */
    ROUTE_SAME_ORIGIN = 1 << 4, /* refuses what a browser sends for another site's page */
};

/* A route has either `handle` or `speaks`. A GET without ROUTE_WORKER is answered on the loop, so
 * it must be quick. */
typedef struct {
    const char *method;
    const char *path;
    const char *label; /* in metrics; no two routes share one */
    route_handler *handle;
    const protocol *speaks;
    unsigned flags;
} route;

enum { MAX_REPLY_HEADERS = 4 };

typedef struct {
    const char *name;
    char value[128];
} reply_header;

struct job {
    pool_task task; /* first, so that a task is its job */
    server *server;
    const transport *transport;
    const route *route;
    job_stage stage;
    uint64_t started_at;
    /* By clock_nanoseconds, or 0. The loop may change it even while a worker has the job. */
    atomic_uint_least64_t deadline;

    const char *name;     /* the path's first {parameter}, or NULL */
    const char *detail;   /* its second: a version or a stream's key */
    served_model *served; /* the file called `name`, or NULL */
    named_stream *stream;
    const char *body;
    size_t body_size;
    bool compressed;

    proto_arena arena;
    proto_fault fault;
    refusal refusal; /* if the fault is a 413 or a 503 */

    proto_request request;
    void *state;         /* the protocol's own, in the arena */
    qipf_batch *results; /* NULL unless the rows are scored */

    proto_buffer reply;
    const char *content_type; /* NULL is JSON */
    reply_header reply_headers[MAX_REPLY_HEADERS];
    size_t reply_header_count;
};

void job_init(job *call, server *daemon, const transport *carrier);
/* Frees all but the reply. If there is a fault, it becomes the reply. */
void job_seal(job *call);
/* For the loop, as the reply is sent. Returns its status. */
unsigned job_count_reply(const job *call);
void job_free(job *call);

/* For the loop, whoever has the job: its client has left. */
void job_abandon(job *call);
/* False, with the fault set, once the job is abandoned or past its deadline. It is asked before
 * each stage, so such a job is not committed unless that had begun. */
bool job_is_wanted(job *call);

static inline bool job_is_at(const job *call, job_stage stage) {
    return call->stage == stage && !call->fault.status;
}

/* The name is static, and the value is copied. */
void job_add_header(job *call, const char *name, const char *value);
/* Over the whole body, with the limit on nesting. */
proto_scanner job_scanner(job *call);

/* Sets `name` and `served`. */
void job_choose_model(job *call, const char *name);
/* The model being served as `name`, or NULL with a 404 that says why there is none. */
const qipf_info *job_model(job *call);
/* Refuses a version, which may be NULL, that differs from the model's stored one. */
bool job_check_version(job *call, const char *version, unsigned status);

/* `return JOB_REFUSE(call, REFUSED_ROWS, PROTO_TOO_LARGE, format, …)` */
#define JOB_REFUSE(call, limit, ...)                                                               \
    ((call)->refusal = (limit), PROTO_FAIL(&(call)->fault, __VA_ARGS__))

#endif
