#include "streams.h"

#include "server/pipeline/dispatch.h"
#include "server/runtime/clock.h"

#include <stdlib.h>

/* A generous guess at what nghttp2 keeps for a stream, with its queued headers. */
enum { LIBRARY_BYTES_PER_STREAM = 2048 };

static void enter(grpc_stream *stream, grpc_stream_state state) {
    grpc_streams *streams = stream->owner;
    streams->working += state == GRPC_STREAM_WORKING;
    streams->working -= stream->state == GRPC_STREAM_WORKING;
    stream->state = state;
    stream->since = streams->moved_at = clock_nanoseconds();
}

static void free_stream(grpc_stream *stream) {
    grpc_streams *streams = stream->owner;
    TAILQ_REMOVE(&streams->list, stream, link);
    streams->count--;
    streams->moved_at = clock_nanoseconds();
    atomic_fetch_sub(&streams->server->budget.used, stream->charged);
    job_free(&stream->call.job);
    free(stream);
}

/* The job's memory goes at once, since a client that does not read holds up the reset too. */
static void reset(grpc_stream *stream, uint32_t reason) {
    nghttp2_submit_rst_stream(stream->owner->http2, NGHTTP2_FLAG_NONE, stream->id, reason);
    stream->reply.message = NULL;
    job_free(&stream->call.job);
    enter(stream, GRPC_STREAM_ENDING);
}

static void answer(grpc_stream *stream) {
    job_count_reply(&stream->call.job);
    enter(stream, GRPC_STREAM_SENDING);
    if (!grpc_reply_submit(stream->owner->http2, stream->id, &stream->call, &stream->reply)) {
        reset(stream, NGHTTP2_INTERNAL_ERROR);
    }
}

static void on_job_returned(grpc_call *call) {
    grpc_stream *stream = (grpc_stream *)call;
    grpc_streams *streams = stream->owner;
    if (!stream->given_up) {
        answer(stream);
    } else {
        job_count_reply(&call->job);
        job_free(&call->job);
        enter(stream, GRPC_STREAM_ENDING);
    }
    if (!stream->id) {
        free_stream(stream);
    }
    streams->job_returned(streams);
}

/* A connection's first call is as free as an HTTP connection's, so that a probe always gets in. */
grpc_stream *grpc_stream_open(grpc_streams *streams, int32_t id) {
    server *daemon = streams->server;
    size_t charge = streams->count > 0 ? sizeof(grpc_stream) + LIBRARY_BYTES_PER_STREAM : 0;
    bool crowded = streams->count >= GRPC_MAX_STREAMS;
    bool fits = !crowded && (!charge || daemon->budget.used + charge <= daemon->budget.limit);
    grpc_stream *stream = fits ? calloc(1, sizeof *stream) : NULL;
    if (!stream) {
        daemon->refusals[crowded ? REFUSED_QUEUE : REFUSED_MEMORY]++;
        return NULL;
    }
    atomic_fetch_add(&daemon->budget.used, charge);
    grpc_call_init(&stream->call, daemon, on_job_returned);
    stream->owner = streams;
    stream->id = id;
    stream->charged = charge;
    enter(stream, GRPC_STREAM_OPENING);
    TAILQ_INSERT_TAIL(&streams->list, stream, link);
    streams->count++;
    return stream;
}

void grpc_stream_close(grpc_stream *stream) {
    job *work = &stream->call.job;
    stream->id = 0;
    if (stream->state == GRPC_STREAM_WORKING) {
        if (!stream->given_up) {
            job_abandon(work);
        }
        stream->given_up = true;
        return;
    }
    if (stream->state < GRPC_STREAM_WORKING) {
        job_abandon(work);
        job_is_wanted(work);
        job_count_reply(work);
    }
    free_stream(stream);
}

void grpc_streams_dispatch(grpc_streams *streams, double *spare_nanoseconds) {
    grpc_stream *stream = NULL;
    TAILQ_FOREACH(stream, &streams->list, link) {
        if (stream->state == GRPC_STREAM_READY) {
            enter(stream, GRPC_STREAM_WORKING);
            job_is_wanted(&stream->call.job);
            if (dispatch_job(&stream->call.job, spare_nanoseconds)) {
                answer(stream);
            }
        }
    }
}

/* ---- Running out of time ---- */

static uint64_t due_of(const grpc_stream *stream) {
    const job *work = &stream->call.job;
    uint64_t deadline = work->deadline && !stream->given_up ? work->deadline : UINT64_MAX;
    if (stream->state == GRPC_STREAM_WORKING) {
        return deadline;
    }
    uint64_t patience = stream->since + (uint64_t)(1e9 * stream->owner->server->options.timeout);
    bool can_be_cut_short = stream->state == GRPC_STREAM_RECEIVING || stream->reply.message;
    return can_be_cut_short && deadline < patience ? deadline : patience;
}

uint64_t grpc_streams_due(const grpc_streams *streams) {
    uint64_t first = UINT64_MAX;
    const grpc_stream *stream = NULL;
    TAILQ_FOREACH(stream, &streams->list, link) {
        uint64_t due = due_of(stream);
        first = due < first ? due : first;
    }
    return first;
}

static bool expire(grpc_stream *stream) {
    job *work = &stream->call.job;
    switch (stream->state) {
    case GRPC_STREAM_RECEIVING:
        if (job_is_wanted(work)) {
            proto_explain(&work->fault, PROTO_TOO_LATE,
                          "the message did not arrive within %g s (--timeout)",
                          work->server->options.timeout);
        }
        job_seal(work);
        answer(stream);
        return true;
    case GRPC_STREAM_WORKING:
        stream->given_up = true;
        return grpc_reply_submit_failure(stream->owner->http2, stream->id, 200,
                                         GRPC_DEADLINE_EXCEEDED, "the deadline has passed");
    case GRPC_STREAM_SENDING: reset(stream, NGHTTP2_CANCEL); return true;
    default: /* no other frame can come in the middle of headers, or even a reset cannot leave */
        return false;
    }
}

bool grpc_streams_expire(grpc_streams *streams, uint64_t now) {
    grpc_stream *stream = NULL;
    TAILQ_FOREACH(stream, &streams->list, link) {
        if (due_of(stream) <= now && !expire(stream)) {
            return false;
        }
    }
    return true;
}
