/* Why a request cannot be served, and the HTTP status that says so. */
#ifndef PROTO_BASE_FAULT_H
#define PROTO_BASE_FAULT_H

#include "qipf.h"

enum {
    PROTO_BAD_REQUEST = 400,
    PROTO_UNAUTHORISED = 401,
    PROTO_FORBIDDEN = 403,
    PROTO_NOT_FOUND = 404,
    PROTO_WRONG_METHOD = 405,
    PROTO_TOO_LARGE = 413,
    PROTO_WRONG_TYPE = 415,
    PROTO_ABANDONED = 499, /* the client left, so only metrics show it */
    PROTO_UNAVAILABLE = 503,
    PROTO_TOO_LATE = 504
};

/* Start with `status` 0. The first fault stays, since later ones are its consequences. */
typedef struct {
    unsigned status;
    char message[512];
} proto_fault;

void proto_explain(proto_fault *fault, unsigned status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* `return PROTO_FAIL(fault, status, format, …)`. Macros, so that analysers see the false. */
#define PROTO_FAIL(fault, status, ...) (proto_explain(fault, status, __VA_ARGS__), false)
#define PROTO_BAD(fault, ...) PROTO_FAIL(fault, PROTO_BAD_REQUEST, __VA_ARGS__)

/* True for QIPF_OK. Otherwise passes the core's error on: 503 if memory ran out, else 400. */
bool proto_core_ok(qipf_status status, const qipf_error *error, proto_fault *fault);

#endif
