#include "pool.h"

#include "clock.h"
#include "resources.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Tasks fall into three tiers by their cost: under 0.25 ms, under 10 ms, and longer. A running task
 * pauses now and then, and its thread runs the waiting tasks of cheaper tiers. */
enum { TIERS = 3 };
static const double tier_starts[TIERS] = {0, 250e3, 10e6};
/* A steady flow of short tasks must not stop a long one for good. So a task that has run for 1 ms
 * itself gives each cheaper tier at most 3 ms, plus an allowance of 0.2 ms. */
enum { LENDING_RATIO = 3, LENDING_ALLOWANCE_NANOSECONDS = 200000 };
/* Yielding the CPU takes about a microsecond even if nobody wants it. */
enum { BETWEEN_YIELDS_NANOSECONDS = 50000, LONG_WAIT_NANOSECONDS = 500000 };

typedef struct shared_work {
    void (*run)(void *context, size_t slice);
    void *context;
    size_t next;
    size_t count;
    size_t helpers;
    TAILQ_ENTRY(shared_work) link; /* listed until its last slice is taken */
} shared_work;

struct pool {
    pool_callbacks callbacks;
    size_t thread_count;
    pthread_t *threads;
    bool one_cpu;
    atomic_size_t waiting[TIERS]; /* changed under the lock, and read without it */

    pthread_mutex_t lock; /* guards the rest, and is never held while a task runs */
    pthread_cond_t work_came;
    pthread_cond_t helper_left;
    pool_tasks queues[TIERS];
    pool_tasks finished;
    TAILQ_HEAD(, shared_work) shared;
    bool stopping;
};

/* What a worker is in the middle of. */
typedef struct {
    pool *pool;
    const pool_task *task;
    size_t depth;
    uint64_t started_at;
    uint64_t lent[TIERS];
} frame;

static _Thread_local frame *current;

static size_t tier_of(double cost) {
    size_t tier = TIERS - 1;
    while (tier > 0 && cost < tier_starts[tier]) {
        tier--;
    }
    return tier;
}

/* Takes the tier's first task and those that can join it, leaving other workers their share. */
static size_t take(pool *workers, size_t tier, pool_task *tasks[POOL_MAX_JOINED]) {
    pool_tasks *queue = &workers->queues[tier];
    size_t share = 1 + workers->waiting[tier] / workers->thread_count;
    size_t count = 0;
    double cost = 0;
    for (pool_task *task = NULL; (task = STAILQ_FIRST(queue));) {
        cost += task->cost;
        if (count > 0 && (!task->kind || task->kind != tasks[0]->kind || count == share ||
                          count == POOL_MAX_JOINED || tier_of(cost / 2) > 0)) {
            break;
        }
        STAILQ_REMOVE_HEAD(queue, link);
        tasks[count++] = task;
    }
    workers->waiting[tier] -= count;
    return count;
}

/* Called with the lock, which it lets go of meanwhile. */
static void run_next(pool *workers, size_t tier) {
    pool_task *tasks[POOL_MAX_JOINED];
    size_t count = take(workers, tier, tasks);
    if (count == 0) {
        return;
    }
    pthread_mutex_unlock(&workers->lock);
    frame *outer = current;
    frame inner = {workers, tasks[0], outer ? outer->depth + 1 : 1, clock_nanoseconds(), {0}};
    current = &inner;
    workers->callbacks.run(tasks, count);
    current = outer;

    pthread_mutex_lock(&workers->lock);
    bool first = STAILQ_EMPTY(&workers->finished);
    for (size_t i = 0; i < count; i++) {
        STAILQ_INSERT_TAIL(&workers->finished, tasks[i], link);
    }
    if (first) {
        pthread_mutex_unlock(&workers->lock);
        workers->callbacks.finished(workers->callbacks.context);
        pthread_mutex_lock(&workers->lock);
    }
}

static bool may_lend_more(uint64_t lent, uint64_t elapsed) {
    return lent <= LENDING_RATIO * (elapsed - lent) + LENDING_ALLOWANCE_NANOSECONDS;
}

/* A long wait means that the CPU went to a busy neighbour and not to a small request. This thread
 * then keeps it for as long again, or for less if the loop has no other CPU to go to. */
void pool_yield(const pool *workers) {
    static _Thread_local uint64_t not_before;
    uint64_t start = clock_nanoseconds();
    if (start < not_before) {
        return;
    }
    sched_yield();
    uint64_t waited = clock_nanoseconds() - start;
    uint64_t owed = workers->one_cpu ? waited / LENDING_RATIO : waited;
    not_before =
        start + waited + (waited > LONG_WAIT_NANOSECONDS ? owed : BETWEEN_YIELDS_NANOSECONDS);
}

static size_t tier_to_lend_to(const frame *paused, uint64_t now) {
    uint64_t elapsed = now - paused->started_at;
    /* A task may prove longer than its guess, as a compressed body does. */
    size_t own = tier_of(fmax(paused->task->cost, (double)elapsed));
    for (size_t tier = 0; tier < own; tier++) {
        if (paused->pool->waiting[tier] > 0 && may_lend_more(paused->lent[tier], elapsed)) {
            return tier;
        }
    }
    return TIERS;
}

void pool_pause(void) {
    frame *paused = current;
    if (paused && tier_of((double)(clock_nanoseconds() - paused->started_at)) > 0) {
        pool_yield(paused->pool);
    }
    while (paused && paused->depth < TIERS) {
        uint64_t start = clock_nanoseconds();
        size_t tier = tier_to_lend_to(paused, start);
        if (tier == TIERS) {
            return;
        }
        pthread_mutex_lock(&paused->pool->lock);
        run_next(paused->pool, tier);
        pthread_mutex_unlock(&paused->pool->lock);
        paused->lent[tier] += clock_nanoseconds() - start;
    }
}

/* Called with the lock, which it lets go of meanwhile. */
static void run_slice(pool *workers, shared_work *work) {
    size_t slice = work->next++;
    if (work->next == work->count) {
        TAILQ_REMOVE(&workers->shared, work, link);
    }
    pthread_mutex_unlock(&workers->lock);
    work->run(work->context, slice);
    if (current) {
        pool_pause();
    } else {
        pool_yield(workers); /* a helper has no task of its own to pause */
    }
    pthread_mutex_lock(&workers->lock);
}

void pool_share(size_t count, void (*run)(void *context, size_t slice), void *context) {
    if (!current || count < 2) {
        for (size_t slice = 0; slice < count; slice++) {
            run(context, slice);
        }
        return;
    }
    pool *workers = current->pool;
    shared_work work = {.run = run, .context = context, .count = count};
    pthread_mutex_lock(&workers->lock);
    TAILQ_INSERT_TAIL(&workers->shared, &work, link);
    pthread_cond_signal(&workers->work_came);
    while (work.next < count) {
        run_slice(workers, &work);
    }
    while (work.helpers > 0) {
        pthread_cond_wait(&workers->helper_left, &workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
}

static void help(pool *workers, shared_work *work) {
    if (work->count - work->next > 2) {
        pthread_cond_signal(&workers->work_came);
    }
    work->helpers++;
    run_slice(workers, work);
    if (--work->helpers == 0 && work->next == work->count) {
        pthread_cond_broadcast(&workers->helper_left);
    }
}

static size_t tier_with_oldest_task(const pool *workers) {
    size_t oldest = TIERS;
    uint64_t earliest = UINT64_MAX;
    for (size_t tier = 0; tier < TIERS; tier++) {
        const pool_task *task = STAILQ_FIRST(&workers->queues[tier]);
        if (task && task->queued_at < earliest) {
            earliest = task->queued_at;
            oldest = tier;
        }
    }
    return oldest;
}

static void *work(void *argument) {
    pool *workers = argument;
    pthread_mutex_lock(&workers->lock);
    for (;;) {
        size_t tier = tier_with_oldest_task(workers);
        if (tier < TIERS) {
            /* Each worker wakes the next, so one signal serves a burst of any size. */
            if (pool_waiting(workers) > 1) {
                pthread_cond_signal(&workers->work_came);
            }
            run_next(workers, tier);
        } else if (!TAILQ_EMPTY(&workers->shared)) {
            help(workers, TAILQ_FIRST(&workers->shared));
        } else if (workers->stopping) {
            break;
        } else {
            pthread_cond_wait(&workers->work_came, &workers->lock);
        }
    }
    pthread_mutex_unlock(&workers->lock);
    workers->callbacks.exiting();
    return NULL;
}

pool *pool_start(size_t thread_count, pool_callbacks callbacks) {
    pool *workers = malloc(sizeof *workers + thread_count * sizeof(pthread_t));
    if (!workers) {
        return NULL;
    }
    *workers = (pool){.callbacks = callbacks,
                      .threads = (pthread_t *)(workers + 1),
                      .one_cpu = resources_allowed_cpus() == 1,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .work_came = PTHREAD_COND_INITIALIZER,
                      .helper_left = PTHREAD_COND_INITIALIZER};
    for (size_t tier = 0; tier < TIERS; tier++) {
        STAILQ_INIT(&workers->queues[tier]);
    }
    STAILQ_INIT(&workers->finished);
    TAILQ_INIT(&workers->shared);
    for (; workers->thread_count < thread_count; workers->thread_count++) {
        pthread_t *thread = &workers->threads[workers->thread_count];
        if (pthread_create(thread, NULL, work, workers) != 0) {
            pool_stop(workers);
            return NULL;
        }
    }
    return workers;
}

void pool_stop(pool *workers) {
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->work_came);
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < workers->thread_count; i++) {
        pthread_join(workers->threads[i], NULL);
    }
    free(workers);
}

void pool_submit(pool *workers, pool_task *task) {
    size_t tier = tier_of(task->cost);
    task->queued_at = clock_nanoseconds();
    pthread_mutex_lock(&workers->lock);
    STAILQ_INSERT_TAIL(&workers->queues[tier], task, link);
    workers->waiting[tier]++;
    pthread_mutex_unlock(&workers->lock);
}

void pool_wake(pool *workers) {
    if (pool_waiting(workers) > 0) {
        pthread_cond_signal(&workers->work_came);
    }
}

size_t pool_waiting(pool *workers) {
    size_t waiting = 0;
    for (size_t tier = 0; tier < TIERS; tier++) {
        waiting += workers->waiting[tier];
    }
    return waiting;
}

void pool_collect(pool *workers, pool_tasks *finished) {
    pthread_mutex_lock(&workers->lock);
    STAILQ_CONCAT(finished, &workers->finished);
    pthread_mutex_unlock(&workers->lock);
}
