#include "grpc.h"

#define INFERENCE "/inference.GRPCInferenceService/"

static void server_live(job *call) {
    proto_write(&call->reply, "\x08\x01", 2); /* field 1, true */
}

const route grpc_unknown_route = {"GRPC", "", "grpc_other", .handle = NULL};

static const route methods[] = {
    {"GRPC", INFERENCE "ServerLive", "grpc_live", .handle = server_live, .flags = ROUTE_PROBE},
};

const route *grpc_find_route(const char *path, size_t length) {
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
        if (strlen(methods[i].path) == length && memcmp(methods[i].path, path, length) == 0) {
            return &methods[i];
        }
    }
    return &grpc_unknown_route;
}
