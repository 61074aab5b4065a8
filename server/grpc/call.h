/* One unary call as a job: what its headers mean, whether it may come in, its message, and the
 * status that ends it. It knows nothing of HTTP/2's frames. Refusals go to the job's fault. */
#ifndef SERVER_GRPC_CALL_H
#define SERVER_GRPC_CALL_H

#include "server/pipeline/job.h"

#include "proto/grpc/framing.h"

enum { GRPC_MAX_HEADER_BYTES = 32 * 1024 };

#define GRPC_CODINGS "identity,deflate,gzip"

typedef enum {
    GRPC_OK = 0,
    GRPC_CANCELLED = 1,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_DEADLINE_EXCEEDED = 4,
    GRPC_NOT_FOUND = 5,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_INTERNAL = 13,
    GRPC_UNAVAILABLE = 14,
    GRPC_UNAUTHENTICATED = 16
} grpc_code;

typedef struct grpc_call grpc_call;

struct grpc_call {
    job job; /* first, so that a job is its call */
    void (*resume)(grpc_call *call);

    size_t header_bytes;
    bool is_post;
    bool is_grpc;
    bool has_token;
    const char *coding; /* the request's grpc-encoding, or NULL */
    bool refuses_gzip;
    bool refuses_deflate;

    proto_grpc_reader reader;
    proto_buffer upload;

    const char *reply_coding; /* NULL unless the reply is compressed */
    grpc_code code;           /* if it says more than the fault's status does */
};

/* `resume` is called on the loop if dispatch_job could not answer at once. End with job_free. */
void grpc_call_init(grpc_call *call, server *daemon, void (*resume)(grpc_call *call));

/* In this order. Those that return false have refused the call, and the rest is then ignored. */
void grpc_call_take_header(grpc_call *call, const char *name, const char *value);
/* `surplus` is for a connection that came past the limit. */
bool grpc_call_admit(grpc_call *call, bool surplus);
bool grpc_call_take_piece(grpc_call *call, const char *bytes, size_t size);
void grpc_call_end_request(grpc_call *call);

/* Of a finished job. It is 200, even for a failure, unless the client does not speak gRPC. */
unsigned grpc_call_http_status(const grpc_call *call);
grpc_code grpc_call_code(const grpc_call *call);

#endif
