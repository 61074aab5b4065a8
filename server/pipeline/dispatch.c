#include "dispatch.h"

#include "scoring.h"
#include "stages.h"

#include "server/runtime/clock.h"

/* Work that costs less than handing it to a worker and back. */
static const double trivial_nanoseconds = 10e3;
static const double nanoseconds_per_body_byte = 1;
/* A group waits for the next turn, which for so few would cost more than it saves. So the first
 * jobs of a turn are answered at once, unless the last group shows that more will follow. */
enum { TOO_FEW_TO_GROUP = 2 };

/* ---- Taking turns on a stream ---- */

/* Unlimited history grows for ever, so old streams answer to the limit on memory too. */
static bool has_room(job *call, bool is_new) {
    const stream_table *streams = &call->server->streams;
    const options *limits = &call->server->options;
    if (is_new && streams->count >= limits->max_streams) {
        return JOB_REFUSE(call, REFUSED_STREAMS, PROTO_UNAVAILABLE,
                          "the limit of %zu streams is reached (--max-streams); delete one "
                          "or let it expire",
                          limits->max_streams);
    }
    bool grows = is_new || call->served->info->window == 0;
    return !grows || streams->bytes < limits->max_stream_memory ||
           JOB_REFUSE(call, REFUSED_STREAMS, PROTO_UNAVAILABLE,
                      "streams hold their limit of %zu bytes (--max-stream-memory); delete "
                      "one or let it expire",
                      limits->max_stream_memory);
}

static bool may_append(job *call, bool is_new) {
    const qipf_info *info = job_model(call);
    if (info && info->recipe != QIPF_RECIPE_SIGNAL) {
        return PROTO_BAD(&call->fault,
                         "streams need a signal model, and '%.100s' has the recipe '%s'",
                         call->name, qipf_recipe_names[info->recipe]);
    }
    size_t length = strlen(call->detail);
    if (length > MAX_STREAM_KEY_BYTES) {
        return PROTO_BAD(&call->fault, "the stream's key: expected at most %d bytes, got %zu",
                         MAX_STREAM_KEY_BYTES, length);
    }
    return info && has_room(call, is_new);
}

/* True if the job may go on now. If not, either its fault is set or it waits. Only a job that
 * brings samples creates its stream; another may find its `stream` NULL. */
static bool take_turn(job *call) {
    /* Revisions must reach a stream in order too, however long the body took. */
    job_choose_model(call, call->name);
    stream_table *streams = &call->server->streams;
    named_stream *found = streams_find(streams, call->name, call->detail);
    bool appends = call->route->speaks != NULL;
    if (appends && !may_append(call, !found)) {
        return false;
    }
    call->stream = found || !appends ? found : streams_add(streams, call->name, call->detail);
    return call->stream ? streams_enter(streams, call->stream, &call->task)
                        : !appends || PROTO_FAIL(&call->fault, PROTO_UNAVAILABLE, "out of memory");
}

/* ---- On the loop ---- */

/* A lone request is quickest on the loop. Under load the loop's allowance soon runs out, and the
 * workers take the rest. */
static bool loop_can_afford(const job *call, double *spare_nanoseconds) {
    if (call->task.cost > trivial_nanoseconds && call->task.cost > *spare_nanoseconds) {
        return false;
    }
    *spare_nanoseconds -= call->task.cost;
    return true;
}

static bool queue_has_room(job *call) {
    server *daemon = call->server;
    return pool_waiting(daemon->pool) + daemon->streams.waiting < daemon->options.max_queue ||
           JOB_REFUSE(call, REFUSED_QUEUE, PROTO_UNAVAILABLE,
                      "the queue is full at %zu requests (--max-queue); try again shortly",
                      daemon->options.max_queue);
}

static bool may_be_slow(const job *call) {
    const protocol *speaks = call->route->speaks;
    return speaks && speaks->may_be_slow && speaks->may_be_slow(call);
}

/* False if a worker must go on with it. */
static bool try_on_loop(job *call, double *spare_nanoseconds) {
    if (strcmp(call->route->method, "GET") == 0 && !(call->route->flags & ROUTE_WORKER)) {
        call->body_size = 0;
    } else if (call->route->flags & ROUTE_WORKER || call->compressed ||
               !loop_can_afford(call, spare_nanoseconds) || may_be_slow(call)) {
        return false;
    }
    stages_prepare(call);
    return !job_is_at(call, STAGE_SCORE) || loop_can_afford(call, spare_nanoseconds);
}

static void take_back(job *call) {
    server *daemon = call->server;
    pool_task *next = call->stream ? streams_leave(&daemon->streams, call->stream) : NULL;
    call->stream = NULL;
    if (next) {
        pool_submit(daemon->pool, next);
        pool_wake(daemon->pool);
    }
    if (call->stage == STAGE_DONE && call->results) {
        double seconds = 1e-9 * (double)(clock_nanoseconds() - call->started_at);
        stats_count_duration(&call->served->stats->requests, seconds);
    }
}

static void answer_group(dispatch_group *group) {
    stages_complete(group->calls, group->count);
    for (size_t i = 0; i < group->count; i++) {
        take_back(group->calls[i]);
    }
    group->last_count = group->count;
    group->count = 0;
}

void dispatch_answer_group_of(const job *call, dispatch_group *group) {
    for (size_t i = 0; i < group->count; i++) {
        if (group->calls[i] == call) {
            answer_group(group);
        }
    }
}

static bool join_group(job *call, dispatch_group *group) {
    if (!job_is_at(call, STAGE_SCORE) || call->stream || call->task.cost > trivial_nanoseconds) {
        return false;
    }
    if (++group->seen_this_turn <= TOO_FEW_TO_GROUP && group->last_count <= TOO_FEW_TO_GROUP) {
        return false;
    }
    if (group->count == POOL_MAX_JOINED) {
        answer_group(group);
    }
    group->calls[group->count++] = call;
    return true;
}

/* False if the job has gone to wait for its stream or for a worker. */
static bool stays_on_loop(job *call, double *spare_nanoseconds) {
    call->started_at = clock_nanoseconds();
    call->task.cost = nanoseconds_per_body_byte * (double)call->body_size;
    if (!call->fault.status && call->route->flags & ROUTE_ORDERED && queue_has_room(call) &&
        !take_turn(call) && !call->fault.status) {
        return false;
    }
    if (!call->fault.status && !try_on_loop(call, spare_nanoseconds) && queue_has_room(call)) {
        call->task.kind = call->stage == STAGE_SCORE && !call->stream ? call->served : NULL;
        pool_submit(call->server->pool, &call->task);
        return false;
    }
    return true;
}

dispatch_outcome dispatch_job_or_group(job *call, double *spare_nanoseconds,
                                       dispatch_group *group) {
    if (!stays_on_loop(call, spare_nanoseconds)) {
        return DISPATCH_AWAY;
    }
    if (group && join_group(call, group)) {
        return DISPATCH_GROUPED;
    }
    stages_complete(&call, 1);
    take_back(call);
    return DISPATCH_ANSWERED;
}

bool dispatch_job(job *call, double *spare_nanoseconds) {
    return dispatch_job_or_group(call, spare_nanoseconds, NULL) == DISPATCH_ANSWERED;
}

static void collect(uv_async_t *handle) {
    const server *daemon = handle->data;
    pool_tasks finished = STAILQ_HEAD_INITIALIZER(finished);
    pool_collect(daemon->pool, &finished);
    for (pool_task *next = NULL, *task = STAILQ_FIRST(&finished); task; task = next) {
        next = STAILQ_NEXT(task, link);
        job *call = (job *)task;
        take_back(call);
        call->transport->resume(call);
    }
}

/* ---- On a worker ---- */

static bool inflate_body(job *call) {
    bool inflated = call->transport->inflate(call);
    call->refusal = call->fault.status == PROTO_TOO_LARGE ? REFUSED_BODY : call->refusal;
    call->task.cost = nanoseconds_per_body_byte * (double)call->body_size;
    return inflated;
}

static void run_jobs(pool_task *const *tasks, size_t count) {
    job *calls[POOL_MAX_JOINED];
    uint64_t now = clock_nanoseconds();
    for (size_t i = 0; i < count; i++) {
        job *call = calls[i] = (job *)tasks[i];
        double timeout = call->server->options.timeout;
        if (!job_is_wanted(call)) {
            continue;
        }
        if (1e-9 * (double)(now - call->started_at) > timeout) {
            call->refusal = REFUSED_QUEUE;
            proto_explain(&call->fault, PROTO_UNAVAILABLE,
                          "no worker was free within %g s (--timeout)", timeout);
        } else if (call->stage == STAGE_DECODE && (!call->compressed || inflate_body(call))) {
            stages_prepare(call);
        }
    }
    stages_complete(calls, count);
}

static void wake_loop(void *tasks_finished) {
    uv_async_send(tasks_finished);
}

bool dispatch_start_workers(server *daemon, uv_loop_t *loop) {
    pool_callbacks callbacks = {run_jobs, wake_loop, scoring_leave_thread, &daemon->tasks_finished};
    daemon->tasks_finished.data = daemon;
    return uv_async_init(loop, &daemon->tasks_finished, collect) == 0 &&
           (daemon->pool = pool_start(daemon->options.workers, callbacks)) != NULL;
}
