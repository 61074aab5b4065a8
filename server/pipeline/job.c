#include "job.h"

#include "server/runtime/clock.h"

/* A deadline that has always passed. */
enum { ABANDONED = 1 };

void job_init(job *call, server *daemon, const transport *carrier) {
    *call = (job){.server = daemon,
                  .transport = carrier,
                  .arena = {.fault = &call->fault, .budget = &daemon->budget},
                  .request = {.fields = QIPF_EVERY_FIELD},
                  .reply = {.arena = &call->arena}};
}

void job_seal(job *call) {
    proto_arena_clear(&call->arena, call->fault.status ? NULL : call->reply.data);
    if (call->fault.status) {
        /* A refusal must get out even when requests hold all the memory. */
        call->arena.budget = NULL;
        call->reply = (proto_buffer){.arena = &call->arena};
        call->transport->write_fault(call);
    }
}

unsigned job_count_reply(const job *call) {
    server *daemon = call->server;
    unsigned status = call->fault.status ? call->fault.status : 200;
    stats_count_request(call->served ? &call->served->stats->requests : &daemon->unmatched,
                        call->route->label, status);
    if (status == PROTO_TOO_LARGE || status == PROTO_UNAVAILABLE) {
        static log_limit limits[REFUSAL_COUNT];
        daemon->refusals[call->refusal]++;
        if (call->refusal != REFUSED_STOPPING && log_due(&limits[call->refusal])) {
            log_write(LOG_WARNING, "refused a request with %u: %s", status, call->fault.message);
        }
    }
    return status;
}

void job_free(job *call) {
    proto_arena_clear(&call->arena, NULL);
    served_release(call->served);
    call->served = NULL;
}

void job_abandon(job *call) {
    call->deadline = ABANDONED;
}

bool job_is_wanted(job *call) {
    uint64_t deadline = call->deadline;
    if (deadline == ABANDONED) {
        return PROTO_FAIL(&call->fault, PROTO_ABANDONED, "the client has left");
    }
    return !deadline || clock_nanoseconds() < deadline ||
           PROTO_FAIL(&call->fault, PROTO_TOO_LATE, "the deadline has passed");
}

void job_add_header(job *call, const char *name, const char *value) {
    if (call->reply_header_count < MAX_REPLY_HEADERS) {
        reply_header *header = &call->reply_headers[call->reply_header_count++];
        header->name = name;
        size_t length = strnlen(value, sizeof header->value - 1);
        memcpy(header->value, value, length);
        header->value[length] = '\0';
    }
}

proto_scanner job_scanner(job *call) {
    proto_scanner json = proto_scan(call->body, call->body_size, &call->arena);
    json.max_depth = (unsigned)call->server->options.max_depth;
    return json;
}

void job_choose_model(job *call, const char *name) {
    served_release(call->served);
    call->name = name;
    call->served = name ? registry_find(call->server->registry, name) : NULL;
}

const qipf_info *job_model(job *call) {
    const served_model *served = call->served;
    if (!served) {
        proto_explain(&call->fault, PROTO_NOT_FOUND,
                      "unknown model '%.100s'; GET /v1/models lists the models",
                      call->name ? call->name : "");
    } else if (!served->model && served->load_error) {
        proto_explain(&call->fault, PROTO_NOT_FOUND, "model '%.100s' failed to load: %.380s",
                      served->name, served->load_error);
    } else if (!served->model) {
        proto_explain(&call->fault, PROTO_NOT_FOUND, "model '%.100s' is unloaded", served->name);
    }
    return served ? served->info : NULL;
}

bool job_check_version(job *call, const char *version, unsigned status) {
    const char *stored = call->served->info->model_version;
    return !version || !stored || strcmp(version, stored) == 0 ||
           PROTO_FAIL(&call->fault, status,
                      "model_version: expected '%.100s', which '%.100s' was fitted on, got "
                      "'%.100s'; refit it for the new network",
                      stored, call->served->name, version);
}
