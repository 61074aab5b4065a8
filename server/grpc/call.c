#include "call.h"

#include "server/pipeline/admission.h"
#include "server/routes/grpc.h"
#include "server/runtime/clock.h"

#include "proto/base/compression.h"

#include <strings.h>

enum {
    HEADER_OVERHEAD_BYTES = 32, /* which HTTP/2 adds to each field when it sizes a list */
    MAX_PROBE_BYTES = 512
};

/* ---- The transport ---- */

/* No method reads metadata, so none is kept. */
static const char *no_header(const job *work, const char *name) {
    (void)work, (void)name;
    return NULL;
}

static bool inflate_message(job *work) {
    return proto_inflate(&work->arena, ((grpc_call *)work)->coding, &work->body, &work->body_size,
                         work->server->options.max_body);
}

/* Every client accepts every coding, so only the one that it uses itself shows a wish. */
static void compress_reply(job *work) {
    grpc_call *call = (grpc_call *)work;
    if (call->coding &&
        !(strcmp(call->coding, "gzip") == 0 ? call->refuses_gzip : call->refuses_deflate)) {
        call->reply_coding = proto_compress(&work->reply, call->coding);
    }
}

/* A failed call has no message: its fault goes out in the trailers. */
static void write_no_reply(job *work) {
    (void)work;
}

static void resume_call(job *work) {
    grpc_call *call = (grpc_call *)work;
    call->resume(call);
}

static const transport grpc_transport = {.header = no_header,
                                         .inflate = inflate_message,
                                         .compress = compress_reply,
                                         .write_fault = write_no_reply,
                                         .resume = resume_call};

void grpc_call_init(grpc_call *call, server *daemon, void (*resume)(grpc_call *call)) {
    *call = (grpc_call){.resume = resume, .upload = {.arena = &call->job.arena}};
    job_init(&call->job, daemon, &grpc_transport);
    call->job.route = &grpc_unknown_route;
}

/* ---- Headers ---- */

/* Like a fault, the first code stays. */
static proto_fault *fault_with(grpc_call *call, grpc_code code) {
    call->code = call->job.fault.status ? call->code : code;
    return &call->job.fault;
}

static void take_path(grpc_call *call, const char *path) {
    call->job.route = grpc_find_route(path, strlen(path));
    if (call->job.route == &grpc_unknown_route) {
        proto_explain(fault_with(call, GRPC_UNIMPLEMENTED), PROTO_NOT_FOUND,
                      "unknown method '%.200s'", path);
    }
}

static void take_timeout(grpc_call *call, const char *text) {
    uint64_t nanoseconds = 0;
    if (proto_grpc_timeout(text, &nanoseconds)) {
        call->job.deadline = clock_nanoseconds() + nanoseconds;
    } else {
        proto_explain(fault_with(call, GRPC_INTERNAL), PROTO_BAD_REQUEST,
                      "grpc-timeout: expected up to 8 digits and a unit, got '%.40s'", text);
    }
}

static void take_coding(grpc_call *call, const char *name) {
    call->coding = strcasecmp(name, "gzip") == 0      ? "gzip"
                   : strcasecmp(name, "deflate") == 0 ? "deflate"
                                                      : NULL;
    if (!call->coding && strcasecmp(name, "identity") != 0) {
        proto_explain(fault_with(call, GRPC_UNIMPLEMENTED), PROTO_BAD_REQUEST,
                      "grpc-encoding: expected gzip or deflate, got '%.40s'", name);
    }
}

void grpc_call_take_header(grpc_call *call, const char *name, const char *value) {
    call->header_bytes += strlen(name) + strlen(value) + HEADER_OVERHEAD_BYTES;
    if (strcmp(name, ":method") == 0) {
        call->is_post = strcmp(value, "POST") == 0;
    } else if (strcmp(name, ":path") == 0) {
        take_path(call, value);
    } else if (strcmp(name, "content-type") == 0) {
        call->is_grpc = proto_grpc_is_content_type(value);
    } else if (strcmp(name, "authorization") == 0) {
        call->has_token = admission_knows_token(call->job.server, value);
    } else if (strcmp(name, "grpc-timeout") == 0) {
        take_timeout(call, value);
    } else if (strcmp(name, "grpc-encoding") == 0) {
        take_coding(call, value);
    } else if (strcmp(name, "grpc-accept-encoding") == 0) {
        call->refuses_gzip = !proto_grpc_lists(value, "gzip");
        call->refuses_deflate = !proto_grpc_lists(value, "deflate");
    }
}

/* Clears what a single header was refused for, to make way for a graver fault. */
static proto_fault *overrule(grpc_call *call) {
    call->code = GRPC_OK;
    call->job.fault.status = 0;
    return &call->job.fault;
}

bool grpc_call_admit(grpc_call *call, bool surplus) {
    job *work = &call->job;
    if (!call->is_grpc) {
        return PROTO_FAIL(overrule(call), PROTO_WRONG_TYPE,
                          "content-type: expected application/grpc; plain HTTP goes to --listen");
    }
    if (!call->is_post) {
        return PROTO_FAIL(overrule(call), PROTO_WRONG_METHOD, "method: expected POST");
    }
    if (call->header_bytes > GRPC_MAX_HEADER_BYTES) {
        work->refusal = REFUSED_BODY;
        return PROTO_FAIL(overrule(call), PROTO_TOO_LARGE,
                          "metadata: expected at most %d bytes, got %zu", GRPC_MAX_HEADER_BYTES,
                          call->header_bytes);
    }
    if (!admission_check_access(work, surplus, call->has_token)) {
        call->code = GRPC_OK;
    }
    return !work->fault.status;
}

/* ---- The message ---- */

static bool begin_message(grpc_call *call) {
    job *work = &call->job;
    size_t length = call->reader.length;
    if (call->reader.compressed && !call->coding) {
        return PROTO_BAD(fault_with(call, GRPC_INTERNAL),
                         "the message is compressed, but no grpc-encoding says how");
    }
    work->compressed = call->reader.compressed && length > 0;
    if (work->route->flags & ROUTE_PROBE && !work->compressed && length <= MAX_PROBE_BYTES) {
        work->arena.budget = NULL;
        return true;
    }
    return admission_check_size(work, length, "") && admission_reserve(work, &call->upload, length);
}

bool grpc_call_take_piece(grpc_call *call, const char *bytes, size_t size) {
    bool begun = proto_grpc_has_prefix(&call->reader);
    if (!proto_grpc_read(&call->reader, &bytes, &size, &call->job.fault)) {
        call->code = GRPC_INTERNAL;
    } else if (begun || (proto_grpc_has_prefix(&call->reader) && begin_message(call))) {
        proto_write(&call->upload, bytes, size);
    }
    return !call->job.fault.status;
}

void grpc_call_end_request(grpc_call *call) {
    if (!proto_grpc_read_end(&call->reader, &call->job.fault)) {
        call->code = GRPC_INTERNAL;
    }
    call->job.body = call->upload.data;
    call->job.body_size = call->upload.size;
}

/* ---- The status ---- */

unsigned grpc_call_http_status(const grpc_call *call) {
    return call->is_grpc && call->is_post ? 200 : call->job.fault.status;
}

grpc_code grpc_call_code(const grpc_call *call) {
    if (call->code != GRPC_OK) {
        return call->code;
    }
    switch (call->job.fault.status) {
    case 0: return GRPC_OK;
    case PROTO_BAD_REQUEST: return GRPC_INVALID_ARGUMENT;
    case PROTO_UNAUTHORISED: return GRPC_UNAUTHENTICATED;
    case PROTO_FORBIDDEN: return GRPC_PERMISSION_DENIED;
    case PROTO_NOT_FOUND: return GRPC_NOT_FOUND;
    case PROTO_TOO_LARGE: return GRPC_RESOURCE_EXHAUSTED;
    case PROTO_ABANDONED: return GRPC_CANCELLED;
    case PROTO_UNAVAILABLE: return GRPC_UNAVAILABLE;
    case PROTO_TOO_LATE: return GRPC_DEADLINE_EXCEEDED;
    default: return GRPC_INTERNAL;
    }
}
