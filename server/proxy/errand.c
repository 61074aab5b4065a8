#include "errand.h"

#include "proto/base/compression.h"
#include "server/pipeline/dispatch.h"
#include "server/runtime/clock.h"

#include <math.h>
#include <stdlib.h>

enum { AWAITED, DELIVERED, LATE };

/* Work that is done on the loop, since handing it to a worker and back would take about as long. */
static const double loop_nanoseconds = 60e3;

static bool settle(errand *self, int fate) {
    int found = AWAITED;
    return atomic_compare_exchange_strong(&self->fate, &found, fate) || found == fate;
}

bool errand_give_up(errand *self) {
    bool late = settle(self, LATE);
    if (late) {
        job_abandon(&self->call);
    }
    return late;
}

bool errand_deliver(errand *self) {
    double taken = 1e-9 * (double)(clock_nanoseconds() - self->call.started_at);
    if (taken > self->call.server->options.proxy_deadline) {
        settle(self, LATE);
    }
    return settle(self, DELIVERED);
}

bool errand_is_late(errand *self) {
    return self->fate == LATE;
}

static void on_deadline(uv_timer_t *timer) {
    errand *self = timer->data;
    if (errand_give_up(self)) {
        self->wake(self);
    }
}

static void free_timer(uv_handle_t *timer) {
    free(timer);
}

static void on_return(job *call) {
    errand *self = (errand *)call;
    if (self->timer) {
        uv_close((uv_handle_t *)self->timer, free_timer);
        self->timer = NULL;
    }
    self->away = false;
    call->server->proxy.with_workers--;
    self->wake(self);
}

static bool inflate_body(job *call) {
    return proto_inflate(&call->arena, ((errand *)call)->coding, &call->body, &call->body_size,
                         call->server->options.max_body);
}

static const char *no_header(const job *call, const char *name) {
    (void)call;
    (void)name;
    return NULL;
}

static void leave_alone(job *call) {
    (void)call;
}

/* A fault is never sent to anyone. */
static const transport errand_transport = {.header = no_header,
                                           .inflate = inflate_body,
                                           .compress = leave_alone,
                                           .write_fault = leave_alone,
                                           .resume = on_return};

void errand_init(errand *self, server *daemon, const route *work, void *owner,
                 void (*wake)(errand *self)) {
    *self = (errand){.owner = owner, .wake = wake};
    job_init(&self->call, daemon, &errand_transport);
    self->call.route = work;
}

bool errand_run(errand *self) {
    server *daemon = self->call.server;
    double spare_nanoseconds = loop_nanoseconds;
    self->call.compressed = self->coding != NULL;
    if (dispatch_job(&self->call, &spare_nanoseconds)) {
        return true;
    }
    pool_wake(daemon->pool);
    self->away = true;
    daemon->proxy.with_workers++;
    /* It is not part of the errand, which may be freed before the loop has closed it. */
    self->timer = malloc(sizeof *self->timer);
    if (!self->timer) {
        return errand_give_up(self);
    }
    uv_loop_t *loop = daemon->tasks_finished.loop;
    uv_update_time(loop);
    uv_timer_init(loop, self->timer);
    self->timer->data = self;
    uv_timer_start(self->timer, on_deadline, (uint64_t)ceil(1e3 * daemon->options.proxy_deadline),
                   0);
    return false;
}
