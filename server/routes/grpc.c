#include "grpc.h"

#include "handlers.h"

#include "proto/grpc/grpc.h"

#define INFERENCE_SERVICE "inference.GRPCInferenceService"
#define INFERENCE "/" INFERENCE_SERVICE "/"

/* ---- Probes. Where HTTP says no with a status, gRPC says it in the reply ---- */

static void server_live(job *call) {
    proto_grpc_write_verdict(&call->reply, true);
}

static void server_ready(job *call) {
    proto_grpc_write_verdict(&call->reply, !call->server->stopping);
}

static void health_check(job *call) {
    const char *service = NULL;
    if (!proto_grpc_decode_health(&call->arena, call->body, call->body_size, &service)) {
        return;
    }
    if (*service && strcmp(service, INFERENCE_SERVICE) != 0) {
        proto_explain(&call->fault, PROTO_NOT_FOUND,
                      "service: expected '' or '" INFERENCE_SERVICE "', got '%.100s'", service);
        return;
    }
    proto_grpc_write_health(&call->reply, !call->server->stopping);
}

/* ---- Metadata ---- */

static bool choose_model(job *call) {
    proto_grpc_model model;
    if (!proto_grpc_decode_model(&call->arena, call->body, call->body_size, &model)) {
        return false;
    }
    job_choose_model(call, model.name);
    call->detail = model.version;
    return true;
}

static void model_ready(job *call) {
    if (choose_model(call)) {
        bool ready = oip_model_at_version(call) != NULL;
        call->fault.status = 0;
        proto_grpc_write_verdict(&call->reply, ready);
    }
}

static void server_metadata(job *call) {
    proto_grpc_write_server_metadata(&call->reply);
}

static void model_metadata(job *call) {
    if (choose_model(call) && oip_model_at_version(call)) {
        proto_grpc_write_model_metadata(&call->reply, call->name, call->served->model);
    }
}

/* ---- ModelInfer ---- */

static bool open_infer(job *call) {
    proto_grpc_infer *infer = call->state = proto_alloc(&call->arena, 1, sizeof *infer);
    if (!infer || !proto_grpc_open_infer(&call->arena, call->body, call->body_size, infer)) {
        return false;
    }
    job_choose_model(call, infer->model.name);
    return true;
}

static bool decode_infer(job *call, const qipf_info *info) {
    return proto_grpc_decode_infer(&call->arena, call->state, info, &call->request);
}

static void encode_infer(job *call, const proto_answer *answer) {
    proto_grpc_infer *infer = call->state;
    proto_oip_finish_selection(&infer->selection, answer);
    proto_grpc_write_answer(&call->reply, answer, &infer->selection);
}

static const protocol infer_protocol = {
    .open = open_infer, .decode = decode_infer, .encode = encode_infer};

/* ---- The repository ---- */

static void repository_index(job *call) {
    bool only_ready = false;
    if (!proto_grpc_decode_index(&call->arena, call->body, call->body_size, &only_ready)) {
        return;
    }
    served_list models = registry_list(call->server->registry, &call->arena);
    for (size_t i = 0; i < models.count; i++) {
        if (models.items[i]->info || !only_ready) {
            proto_oip_index_entry entry = oip_index_entry(models.items[i]);
            proto_grpc_write_index_entry(&call->reply, &entry);
        }
    }
    served_list_release(models);
}

static void change_repository(job *call, bool (*change)(registry *, const char *, proto_fault *)) {
    const char *name = NULL;
    if (!proto_grpc_decode_change(&call->arena, call->body, call->body_size, &name)) {
        return;
    }
    job_choose_model(call, name);
    if (change(call->server->registry, name, &call->fault)) {
        proto_grpc_write_change(&call->reply, name);
    }
}

static void repository_load(job *call) {
    change_repository(call, registry_load);
}

static void repository_unload(job *call) {
    change_repository(call, registry_unload);
}

/* ---- The table ---- */

const route grpc_unknown_route = {"GRPC", "", "grpc_other", .handle = NULL};

static const route methods[] = {
    {"GRPC", INFERENCE "ModelInfer", "grpc_infer", .speaks = &infer_protocol},
    {"GRPC", "/grpc.health.v1.Health/Check", "grpc_health", .handle = health_check,
     .flags = ROUTE_PROBE},
    {"GRPC", INFERENCE "ServerLive", "grpc_live", .handle = server_live, .flags = ROUTE_PROBE},
    {"GRPC", INFERENCE "ServerReady", "grpc_ready", .handle = server_ready, .flags = ROUTE_PROBE},
    {"GRPC", INFERENCE "ModelReady", "grpc_model_ready", .handle = model_ready},
    {"GRPC", INFERENCE "ServerMetadata", "grpc_server", .handle = server_metadata},
    {"GRPC", INFERENCE "ModelMetadata", "grpc_model", .handle = model_metadata},
    {"GRPC", INFERENCE "RepositoryIndex", "grpc_index", .handle = repository_index},
    {"GRPC", INFERENCE "RepositoryModelLoad", "grpc_load", .handle = repository_load,
     .flags = ROUTE_WORKER},
    {"GRPC", INFERENCE "RepositoryModelUnload", "grpc_unload", .handle = repository_unload,
     .flags = ROUTE_WORKER},
};

_Static_assert(sizeof methods / sizeof *methods < MAX_GRPC_ROUTES,
               "request_stats has a row for each");

const route *grpc_find_route(const char *path, size_t length) {
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
        if (strlen(methods[i].path) == length && memcmp(methods[i].path, path, length) == 0) {
            return &methods[i];
        }
    }
    return &grpc_unknown_route;
}
