/* HTTP/2 for one connection, by nghttp2: bytes in, bytes out, and no socket. For the loop alone. */
#ifndef SERVER_GRPC_SESSION_H
#define SERVER_GRPC_SESSION_H

#include "streams.h"

/* Output is gathered until it passes the first size, which it may do by one frame. */
enum { GRPC_BATCH_BYTES = 64 * 1024, GRPC_OUTPUT_BYTES = GRPC_BATCH_BYTES + 17 * 1024 };

typedef struct {
    grpc_streams streams; /* first, so that they are their session */
    bool surplus;         /* came past the limit on connections, and is only good for probes */
    bool broken;          /* nghttp2 has failed, and may only be freed */
    double credit;        /* the frames without data that the client may still send */
    uint64_t credited_at;
    char *output; /* while grpc_session_output runs */
    size_t output_size;
} grpc_session;

/* Whether or not it succeeds, call grpc_session_end. */
bool grpc_session_start(grpc_session *session, server *daemon, bool surplus,
                        void (*job_returned)(grpc_streams *streams));
/* Closes every stream. The session must live on until `streams.count` is 0. */
void grpc_session_end(grpc_session *session);

/* Takes what the client sent, and starts the calls that it completes. */
void grpc_session_input(grpc_session *session, const char *bytes, size_t size,
                        double *spare_nanoseconds);
/* Returns the size. Less than GRPC_BATCH_BYTES means that there is no more for now. */
size_t grpc_session_output(grpc_session *session, char output[GRPC_OUTPUT_BYTES]);
/* Whether nothing more will be read or written. */
bool grpc_session_is_over(const grpc_session *session);

/* Three kinds of GOAWAY. The first asks the client to start its next calls elsewhere, the second
 * takes no more, and the third also drops those in flight. */
void grpc_session_give_notice(grpc_session *session);
void grpc_session_stop_taking(grpc_session *session);
void grpc_session_hang_up(grpc_session *session);

#endif
