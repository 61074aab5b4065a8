#include "admission.h"

#include <sys/resource.h>

/* Kept for model files, the record and the loop. */
enum { RESERVED_DESCRIPTORS = 32 };

connection_capacity admission_capacity(const options *limits) {
    struct rlimit descriptors = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    size_t kept = RESERVED_DESCRIPTORS + ACCEPT_BURST;
    size_t usable =
        descriptors.rlim_cur > 2 * kept ? descriptors.rlim_cur - kept : descriptors.rlim_cur / 2;
    /* Each listener has a share, and two more are for connections to the upstream. */
    usable /= 1 + (limits->grpc_listen ? 1 : 0) + (limits->upstream ? 3 : 0);
    size_t surplus = usable / 4 < MAX_SURPLUS ? usable / 4 : MAX_SURPLUS;
    size_t regular = usable - surplus;
    return (connection_capacity){
        regular < limits->max_connections ? regular : limits->max_connections, surplus};
}

bool admission_knows_token(server *daemon, const char *authorization) {
    if (!daemon->options.token_file) {
        return false;
    }
    token_refresh(daemon->options.token_file, &daemon->token);
    return token_admits(&daemon->token, authorization);
}

bool admission_check_access(job *call, bool surplus, bool knows_token) {
    if (call->route->flags & ROUTE_PROBE) {
        return true;
    }
    if (surplus) {
        call->fault.status = 0;
        return JOB_REFUSE(call, REFUSED_CONNECTIONS, PROTO_UNAVAILABLE,
                          ADMISSION_TOO_MANY_CONNECTIONS);
    }
    if (knows_token || !call->server->options.token_file || call->route->flags & ROUTE_OPEN) {
        return true;
    }
    call->fault.status = 0;
    return PROTO_FAIL(&call->fault, PROTO_UNAUTHORISED,
                      "Authorization: expected 'Bearer' and the daemon's token");
}

bool admission_check_size(job *call, size_t size, const char *qualifier) {
    size_t limit = call->server->options.max_body;
    return size <= limit ||
           JOB_REFUSE(call, REFUSED_BODY, PROTO_TOO_LARGE,
                      "the body: expected at most %zu bytes (--max-body), got %s%zu", limit,
                      qualifier, size);
}

/* Decoding needs memory too, so large bodies may together fill only half of --max-memory. Each
 * counts double, which leaves room for smaller ones. With 256 MB, of which others hold 100, a body
 * of up to 14 MB comes in. When others hold almost nothing, any body within --max-body does. */
bool admission_check_room(job *call, size_t size) {
    const proto_budget *budget = &call->server->budget;
    size_t others = budget->used - call->arena.held;
    return size <= SHORT_BODY_BYTES || others + 2 * size <= budget->limit / 2 ||
           others <= budget->limit / 16 ||
           PROTO_FAIL(&call->fault, PROTO_UNAVAILABLE,
                      "other requests hold the memory (--max-memory); try again shortly");
}

/* A large body gets all its memory at once. Otherwise many would begin, and crowd each other out
 * before any had ended. */
bool admission_reserve(job *call, proto_buffer *upload, size_t size) {
    return admission_check_room(call, size) &&
           (size <= SHORT_BODY_BYTES || proto_reserve(upload, size));
}
