/* The calls of one connection, each from its first header until both its HTTP/2 stream has closed
 * and its job is back from the workers. For the loop alone. Times are by clock_nanoseconds. */
#ifndef SERVER_GRPC_STREAMS_H
#define SERVER_GRPC_STREAMS_H

#include "reply.h"

enum { GRPC_MAX_STREAMS = 128 };

typedef struct grpc_streams grpc_streams;

typedef enum {
    GRPC_STREAM_OPENING,   /* its headers are coming */
    GRPC_STREAM_RECEIVING, /* its message is */
    GRPC_STREAM_READY,     /* it is whole or refused, and grpc_streams_dispatch will take it */
    GRPC_STREAM_WORKING,   /* its job is not ours to touch, but for the deadline */
    GRPC_STREAM_SENDING,
    GRPC_STREAM_ENDING /* has nothing more to send */
} grpc_stream_state;

typedef struct grpc_stream {
    grpc_call call; /* first, so that a call is its stream */
    grpc_streams *owner;
    int32_t id; /* 0 once HTTP/2 has closed it */
    grpc_stream_state state;
    uint64_t since;
    bool given_up;  /* the client no longer waits for the job */
    size_t charged; /* to --max-memory, for this struct */
    grpc_reply reply;
    TAILQ_ENTRY(grpc_stream) link;
} grpc_stream;

/* Set the first three, and initialise the list. */
struct grpc_streams {
    server *server;
    nghttp2_session *http2;
    void (*job_returned)(grpc_streams *streams); /* there may be output, or one stream fewer */
    TAILQ_HEAD(, grpc_stream) list;
    size_t count;
    size_t working;    /* of those */
    uint64_t moved_at; /* when one last began, ended or changed its state */
};

/* NULL past the limit on streams or on memory. */
grpc_stream *grpc_stream_open(grpc_streams *streams, int32_t id);
/* For when HTTP/2 is done with it. It is freed now, or when its job returns. */
void grpc_stream_close(grpc_stream *stream);

/* Starts the jobs that are ready. Call pool_wake afterwards. */
void grpc_streams_dispatch(grpc_streams *streams, double *spare_nanoseconds);
/* When the first will be overdue, or UINT64_MAX. */
uint64_t grpc_streams_due(const grpc_streams *streams);
/* Ends those that are overdue. False if that takes the whole connection. */
bool grpc_streams_expire(grpc_streams *streams, uint64_t now);

#endif
