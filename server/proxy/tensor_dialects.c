/* The dialects of servers that answer with tensors. */
#include "defaults.h"
#include "dialect.h"

#include "proto/events/event.h"
#include "proto/native/native.h"
#include "proto/oip/amend.h"
#include "record/keys.h"

/* `prefix`MODEL[/versions/VERSION]`suffix` */
static bool names_model(exchange *talk, const char *path, const char *prefix, const char *suffix) {
    static const char versions[] = "/versions/";
    size_t length = strlen(path);
    size_t around = strlen(prefix) + strlen(suffix);
    if (length <= around || strncmp(path, prefix, strlen(prefix)) != 0 ||
        strcmp(path + length - strlen(suffix), suffix) != 0) {
        return false;
    }
    char *model = proto_copy_text(talk->arena, path + strlen(prefix), length - around);
    char *version = model ? strstr(model, versions) : NULL;
    if (version) {
        *version = '\0';
        talk->version = version + strlen(versions);
    }
    talk->model = model;
    return model != NULL;
}

/* These are the bodies that payload loggers send on. */
static bool decode_tensors(const exchange *talk, passage *reply, const qipf_info *info,
                           proto_request *rows) {
    (void)talk;
    proto_event_outcome outcome =
        proto_event_decode(&(proto_event){.data = reply->json}, info, 0, rows);
    proto_fault *fault = reply->json.arena->fault;
    if (outcome != PROTO_EVENT_SCORED && outcome != PROTO_EVENT_RECORDED) {
        return PROTO_BAD(fault, "the reply is not a prediction");
    }
    /* Such as an output that was left in shared memory, or turned into the names of classes. */
    return !info || !rows->flaw || PROTO_BAD(fault, "%s", rows->flaw);
}

/* ---- Open Inference ---- */

typedef struct {
    proto_oip_amendment made;
    uint64_t key; /* of its defaults; 0 if there is no model */
} oip_state;

static bool claims_oip(exchange *talk, const char *path) {
    return names_model(talk, path, "/v2/models/", "/infer") &&
           (talk->state = proto_copy(talk->arena, &(oip_state){0}, sizeof(oip_state))) != NULL;
}

static uint64_t key_with(uint64_t key, const char *text) {
    return key_mix(key, text ? key_of_text(text, PROTO_MAX_ID_BYTES) : 0) | 1;
}

static void amend_oip(exchange *talk, passage *request, const qipf_model *model) {
    oip_state *state = talk->state;
    const qipf_info *info = model && !talk->resting ? qipf_model_info(model) : NULL;
    const char *names[MAX_TENSORS];
    qipf_names defaults = {0};
    if (info) {
        state->key = key_with(key_with(key_with(0, talk->model), talk->version), info->revision);
        defaults = defaults_recall(state->key, request->json.arena);
    }
    proto_oip_amend(request->json, &request->header_length, proto_oip_needed(info, names), defaults,
                    request->edits, &state->made);
}

static void learn_defaults(const exchange *talk, const passage *reply, const qipf_info *info) {
    const oip_state *state = talk->state;
    if (talk->amended) {
        return;
    }
    const char *names[MAX_TENSORS];
    qipf_names given = proto_oip_output_names(reply->json, reply->header_length);
    bool too_few = proto_oip_lacks_any(given, proto_oip_needed(info, names));
    defaults_learn(state->key, too_few ? given : (qipf_names){0});
}

static bool decode_oip(const exchange *talk, passage *reply, const qipf_info *info,
                       proto_request *rows) {
    const oip_state *state = talk->state;
    if (state->key && state->made.lists_none) {
        learn_defaults(talk, reply, info);
    }
    return decode_tensors(talk, reply, info, rows);
}

static void annotate_oip(const exchange *talk, passage *reply, const proto_answer *answer,
                         const char *id) {
    (void)id;
    const oip_state *state = talk->state;
    proto_oip_edit_reply(reply->json, &reply->header_length, &state->made, talk->amended, answer,
                         reply->edits);
}

static void restore_oip(const exchange *talk, passage *reply) {
    annotate_oip(talk, reply, NULL, NULL);
}

const dialect oip_dialect = {.claims = claims_oip,
                             .amend = amend_oip,
                             .decode = decode_oip,
                             .annotate = annotate_oip,
                             .restore = restore_oip};

/* ---- `predictions`: KServe's V1, TF Serving and MLflow ---- */

static bool claims_predictions(exchange *talk, const char *path) {
    return strcmp(path, "/invocations") == 0 || names_model(talk, path, "/v1/models/", ":predict");
}

/* A body that is a bare list, or has a `qipf` already, gets only the headers. */
static void annotate_predictions(const exchange *talk, passage *reply, const proto_answer *answer,
                                 const char *id) {
    (void)talk;
    (void)id;
    proto_scanner json = reply->json;
    proto_entries members;
    if (proto_scan_peek(&json) != PROTO_OBJECT ||
        !proto_list_entries(&json, PROTO_OBJECT, "the body", &members) ||
        proto_find_entry(&members, "qipf")) {
        return;
    }
    proto_native_write_results(proto_edit_append(reply->edits, &members, "qipf"), answer);
}

const dialect predictions_dialect = {
    .claims = claims_predictions, .decode = decode_tensors, .annotate = annotate_predictions};
