#include "table.h"

#include "handlers.h"
#include "openapi_json.h"
#include "proto/openapi.h"

static void route_openapi(job *call) {
    proto_write_openapi(&call->reply, (const char *)openapi_json, sizeof openapi_json);
}

const route routes[] = {
    {"", "", "other", .handle = NULL},
    {"POST", "/v1/models/{name}/score", "score", .speaks = &native_protocol},
    {"POST", "/v1/models/{name}/streams/{key}", "stream", .speaks = &stream_protocol,
     .flags = ROUTE_ORDERED},
    {"DELETE", "/v1/models/{name}/streams/{key}", "stream_delete", .handle = route_delete,
     .flags = ROUTE_ORDERED},
    {"POST", "/v1/models/{name}/labels", "labels", .handle = route_labels,
     .flags = ROUTE_WORKER | ROUTE_SAME_ORIGIN},
    {"GET", "/v1/models", "models", .handle = route_models},
    {"GET", "/v1/models/{name}", "model", .handle = route_model},
    {"GET", "/healthz", "healthz", .handle = route_live, .flags = ROUTE_PROBE},
    {"GET", "/readyz", "readyz", .handle = route_ready, .flags = ROUTE_PROBE},
    {"GET", "/metrics", "metrics", .handle = route_metrics},
    {"GET", "/v1/status", "status", .handle = route_status},
    {"GET", "/", "status_page", .handle = route_status_page, .flags = ROUTE_OPEN},
    {"GET", "/review", "review_page", .handle = route_review_page, .flags = ROUTE_OPEN},
    {"GET", "/v1/models/{name}/review", "review", .handle = route_review, .flags = ROUTE_WORKER},
    {"GET", "/v1/models/{name}/labels.csv", "labels_table", .handle = route_labels_table,
     .flags = ROUTE_WORKER},
    {"GET", "/openapi.json", "openapi", .handle = route_openapi},

    /* An event may be compressed with no header to say so. */
    {"POST", "/v1/models/{name}/events", "model_events", .speaks = &event_protocol,
     .flags = ROUTE_WORKER},
    {"POST", "/v1/events", "events", .speaks = &event_protocol, .flags = ROUTE_WORKER},

    {"POST", "/v2/models/{name}/infer", "v2_infer", .speaks = &oip_protocol},
    {"POST", "/v2/models/{name}/versions/{version}/infer", "v2_version_infer",
     .speaks = &oip_protocol},
    {"GET", "/v2", "v2_server", .handle = oip_server_metadata},
    {"GET", "/v2/health/live", "v2_live", .handle = route_live, .flags = ROUTE_PROBE},
    {"GET", "/v2/health/ready", "v2_ready", .handle = route_ready, .flags = ROUTE_PROBE},
    {"GET", "/v2/models/{name}", "v2_model", .handle = oip_model_metadata},
    {"GET", "/v2/models/{name}/versions/{version}", "v2_version", .handle = oip_model_metadata},
    {"GET", "/v2/models/{name}/ready", "v2_model_ready", .handle = oip_model_ready},
    {"GET", "/v2/models/{name}/versions/{version}/ready", "v2_version_ready",
     .handle = oip_model_ready},
    {"POST", "/v2/repository/index", "v2_index", .handle = oip_repository_index},
    {"POST", "/v2/repository/models/{name}/load", "v2_load", .handle = oip_repository_load,
     .flags = ROUTE_WORKER},
    {"POST", "/v2/repository/models/{name}/unload", "v2_unload", .handle = oip_repository_unload,
     .flags = ROUTE_WORKER},
};

const size_t route_count = sizeof routes / sizeof *routes;
_Static_assert(sizeof routes / sizeof *routes <= MAX_ROUTES - MAX_GRPC_ROUTES,
               "request_stats has a row for each");
