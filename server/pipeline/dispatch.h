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

#endif
