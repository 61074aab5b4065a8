/* Decides where a job runs: on the loop, on a worker, or after its stream's earlier requests. */
#ifndef SERVER_PIPELINE_DISPATCH_H
#define SERVER_PIPELINE_DISPATCH_H

#include "job.h"

/* The scoring that the loop may do itself between two looks at its sockets. */
enum { DISPATCH_TURN_NANOSECONDS = 60000 };

/* Sets the daemon's pool. False if its threads cannot start. */
bool dispatch_start_workers(server *daemon, uv_loop_t *loop);

/* For a transport, on the loop, once the body is whole. True if the reply is ready. Otherwise the
 * transport's `resume` gets the job later, provided that it calls pool_wake after its burst of
 * requests. `spare_nanoseconds` is the work that the loop may still take on in this turn. */
bool dispatch_job(job *call, double *spare_nanoseconds);

/* Small jobs that the loop scores together. The system calls around each request push the model
 * and the code out of the caches, and rows of one batch share some work. Starts as zero. */
typedef struct {
    job *calls[POOL_MAX_JOINED];
    size_t count;
    size_t last_count;
    size_t seen_this_turn; /* the transport sets it to 0 as each turn begins */
} dispatch_group;

typedef enum { DISPATCH_ANSWERED, DISPATCH_GROUPED, DISPATCH_AWAY } dispatch_outcome;

/* As dispatch_job, but in a busy turn a small job joins the group. It then gets no `resume`. */
dispatch_outcome dispatch_job_or_group(job *call, double *spare_nanoseconds, dispatch_group *group);
/* Answers the whole group, if the job is in it. Call before sending its reply or freeing it. */
void dispatch_answer_group_of(const job *call, dispatch_group *group);

#endif
