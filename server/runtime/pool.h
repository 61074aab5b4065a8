/* Worker threads. Tasks start in the order they came, and a long one pauses to let much shorter
 * ones run on its thread, so that no worker is ever out of a small request's reach. */
#ifndef SERVER_RUNTIME_POOL_H
#define SERVER_RUNTIME_POOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

enum { POOL_MAX_JOINED = 16 };

typedef struct pool pool;

typedef struct pool_task {
    double cost;      /* a guess in nanoseconds, which the task may improve as it runs */
    const void *kind; /* short tasks of one kind may run together, unless it is NULL */
    uint64_t queued_at;
    STAILQ_ENTRY(pool_task) link;
} pool_task;

typedef STAILQ_HEAD(pool_tasks, pool_task) pool_tasks;

/* All three are called on a worker. */
typedef struct {
    void (*run)(pool_task *const *tasks, size_t count);
    void (*finished)(void *context); /* pool_collect has something */
    void (*exiting)(void);
    void *context;
} pool_callbacks;

pool *pool_start(size_t workers, pool_callbacks callbacks);
/* Runs what is still queued first. */
void pool_stop(pool *workers);

/* Sleeping workers see the task only after pool_wake, so that a burst costs one wake-up. */
void pool_submit(pool *workers, pool_task *task);
void pool_wake(pool *workers);
size_t pool_waiting(pool *workers);
/* Moves the tasks that have run to the end of `finished`. */
void pool_collect(pool *workers, pool_tasks *finished);

/* For any thread in the middle of long work. The loop or a client may have woken on its CPU, and
 * would otherwise wait out a time slice of some milliseconds. */
void pool_yield(const pool *workers);
/* Yields, and runs shorter tasks if any wait. It does nothing on other threads. Hold no lock across
 * it. */
void pool_pause(void);
/* Calls `run` for each slice below `count`, pausing in between. Idle workers help. */
void pool_share(size_t count, void (*run)(void *context, size_t slice), void *context);

#endif
