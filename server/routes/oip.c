/* The Open Inference Protocol's routes. A path's version is the job's `detail`. */
#include "handlers.h"

#include "proto/json/number.h"
#include "proto/oip/oip.h"

void oip_server_metadata(job *call) {
    proto_oip_write_server_metadata(&call->reply);
}

const qipf_info *oip_model_at_version(job *call) {
    const qipf_info *info = job_model(call);
    return info && job_check_version(call, call->detail, PROTO_NOT_FOUND) ? info : NULL;
}

void oip_model_metadata(job *call) {
    const qipf_info *info = oip_model_at_version(call);
    if (info) {
        proto_oip_write_model_metadata(&call->reply, call->name, call->served->model);
    }
}

void oip_model_ready(job *call) {
    if (oip_model_at_version(call)) {
        proto_write_member(&call->reply, "{\"name\":", call->name);
        proto_write_text(&call->reply, ",\"ready\":true}");
    }
}

static bool decode(job *call, const qipf_info *info) {
    proto_scanner json = job_scanner(call);
    const char *header_length = call->transport->header(call, PROTO_OIP_HEADER_LENGTH);
    call->state = proto_alloc(&call->arena, 1, sizeof(proto_oip_selection));
    bool decoded =
        call->state && proto_oip_decode(&json, header_length, info, &call->request, call->state);
    if (call->detail) {
        call->request.model_version = call->detail;
    }
    return decoded;
}

static void encode(job *call, const proto_answer *answer) {
    proto_oip_finish_selection(call->state, answer);
    size_t json_size = proto_oip_write_answer(&call->reply, answer, call->state);
    if (json_size > 0) {
        char length[PROTO_NUMBER_ROOM + 1];
        length[proto_format_integer((int64_t)json_size, length)] = '\0';
        job_add_header(call, PROTO_OIP_HEADER_LENGTH, length);
        call->content_type = "application/octet-stream";
    }
}

const protocol oip_protocol = {.decode = decode, .encode = encode};

proto_oip_index_entry oip_index_entry(const served_model *served) {
    const char *reason = served->load_error ? served->load_error : served->info ? "" : "unloaded";
    return (proto_oip_index_entry){served->name, served->info ? served->info->model_version : NULL,
                                   served->info ? "READY" : "UNAVAILABLE", reason};
}

static void write_index_entry(proto_buffer *out, const served_model *served) {
    proto_oip_index_entry entry = oip_index_entry(served);
    proto_write_member(out, "{\"name\":", entry.name);
    proto_write_member(out, ",\"version\":", entry.version);
    proto_write_member(out, ",\"state\":", entry.state);
    proto_write_member(out, ",\"reason\":", entry.reason);
    proto_write_text(out, "}");
}

static bool read_repository_request(job *call, bool *only_ready) {
    proto_scanner json = job_scanner(call);
    return proto_oip_decode_repository(&json, only_ready);
}

void oip_repository_index(job *call) {
    bool only_ready = false;
    if (!read_repository_request(call, &only_ready)) {
        return;
    }
    served_list models = registry_list(call->server->registry, &call->arena);
    proto_write_text(&call->reply, "[");
    for (size_t i = 0, written = 0; i < models.count; i++) {
        if (models.items[i]->info || !only_ready) {
            proto_write(&call->reply, ",", written++ > 0);
            write_index_entry(&call->reply, models.items[i]);
        }
    }
    proto_write_text(&call->reply, "]");
    served_list_release(models);
}

static void change_repository(job *call, bool (*change)(registry *, const char *, proto_fault *)) {
    bool ignored = false;
    if (read_repository_request(call, &ignored) &&
        change(call->server->registry, call->name, &call->fault)) {
        proto_write_text(&call->reply, "{}");
    }
}

void oip_repository_load(job *call) {
    change_repository(call, registry_load);
}

void oip_repository_unload(job *call) {
    change_repository(call, registry_unload);
}
