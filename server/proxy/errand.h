/* A job that somebody waits for only until --proxy-deadline. A worker cannot be interrupted, so a
 * late job finishes the stage that it is at, and whatever it reads must stay until it is back. */
#ifndef SERVER_PROXY_ERRAND_H
#define SERVER_PROXY_ERRAND_H

#include "server/pipeline/job.h"

typedef struct errand errand;

struct errand {
    job call; /* first, so that a job is its errand */
    void *owner;
    const char *coding; /* of the job's body, if that is `compressed` */
    /* On the loop, after errand_run returned false: at the deadline, and when the job is back. */
    void (*wake)(errand *self);

    bool away; /* with a worker; the loop must not touch `call` */
    atomic_int fate;
    uv_timer_t *timer;
};

void errand_init(errand *self, server *daemon, const route *work, void *owner,
                 void (*wake)(errand *self));
/* True if the job is over already. */
bool errand_run(errand *self);

/* Exactly one of these two wins, and its answer then never changes. */

/* For the job, before it does what cannot be undone. False if it is late. */
bool errand_deliver(errand *self);
/* For the loop. False if the job has delivered, and so will be back in a moment. */
bool errand_give_up(errand *self);

bool errand_is_late(errand *self);

#endif
