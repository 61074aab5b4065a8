/* Which handler or protocol answers which gRPC method. A job's `body` is the request's message and
 * its `reply` the reply's, neither of them framed. The message names the model, not the path. */
#ifndef SERVER_ROUTES_GRPC_H
#define SERVER_ROUTES_GRPC_H

#include "server/pipeline/job.h"

/* Stands for every method that is not served, and has neither `handle` nor `speaks`. */
extern const route grpc_unknown_route;

/* `path` is "/SERVICE/METHOD", and needs no NUL after it. Never NULL. */
const route *grpc_find_route(const char *path, size_t length);

#endif
