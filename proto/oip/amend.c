#include "amend.h"

static const qipf_field_id scores[PROTO_OIP_SCORES] = {QIPF_RESULT_UNCERTAINTY,
                                                       QIPF_RESULT_FLAGGED};

/* Where `name` is among the scores, or −1. */
static int score_named(const char *name) {
    for (int i = 0; i < PROTO_OIP_SCORES; i++) {
        if (strcmp(name, qipf_fields[scores[i]].name) == 0) {
            return i;
        }
    }
    return -1;
}

static bool among(qipf_names names, const char *name) {
    for (size_t i = 0; i < names.count; i++) {
        if (strcmp(names.items[i], name) == 0) {
            return true;
        }
    }
    return false;
}

qipf_names proto_oip_needed(const qipf_info *info, const char *names[MAX_TENSORS]) {
    if (!info) {
        return (qipf_names){0};
    }
    /* A model with one array takes a lone tensor of any name. */
    bool needs_both = info->output_width && info->activation_width && !info->outputs_optional;
    const qipf_names stored[] = {
        [ROLE_OUTPUTS] = info->output_tensors, [ROLE_ACTIVATIONS] = info->activation_tensors};
    size_t count = 0;
    for (size_t role = ROLE_OUTPUTS; role <= ROLE_ACTIVATIONS; role++) {
        if (stored[role].count == 0 && needs_both) {
            names[count++] = role_names[role];
        }
        for (size_t i = 0; i < stored[role].count; i++) {
            if (!among((qipf_names){names, count}, stored[role].items[i])) {
                names[count++] = stored[role].items[i];
            }
        }
    }
    return (qipf_names){names, count};
}

bool proto_oip_lacks_any(qipf_names names, qipf_names needed) {
    for (size_t i = 0; i < needed.count; i++) {
        if (!among(names, needed.items[i])) {
            return true;
        }
    }
    return false;
}

/* ---- The outputs of either message ---- */

typedef struct {
    proto_entries members;
    proto_entry *list; /* the member `outputs`, or NULL */
    proto_entries outputs;
    const char **names;
    proto_entries *parameters; /* of each output */
} message;

static bool read_message(proto_scanner json, size_t header_length, message *read) {
    *read = (message){0};
    json.end = header_length ? json.start + header_length : json.end;
    if (json.at > json.end) {
        return PROTO_BAD(json.arena->fault, PROTO_OIP_HEADER_LENGTH " is too short for any JSON");
    }
    if (!proto_list_entries(&json, PROTO_OBJECT, "the body", &read->members) ||
        !proto_scan_finish(&json)) {
        return false;
    }
    read->list = proto_find_entry(&read->members, "outputs");
    if (read->list && *read->list->value.at != 'n') {
        proto_scanner list = read->list->value;
        proto_list_entries(&list, PROTO_ARRAY, "outputs", &read->outputs);
    }
    read->names = proto_alloc(json.arena, read->outputs.count + 1, sizeof *read->names);
    read->parameters = proto_alloc(json.arena, read->outputs.count + 1, sizeof *read->parameters);
    if (!read->names || !read->parameters) {
        return false;
    }
    for (size_t i = 0; i < read->outputs.count; i++) {
        proto_entries output;
        proto_list_inside(&read->outputs.items[i], PROTO_OBJECT, &output);
        proto_list_inside(proto_find_entry(&output, "parameters"), PROTO_OBJECT,
                          &read->parameters[i]);
        read->names[i] = proto_entry_text(proto_find_entry(&output, "name"));
        if (!read->names[i]) {
            return PROTO_BAD(json.arena->fault, "outputs: expected a name for each tensor");
        }
    }
    return proto_scan_ok(&json);
}

static qipf_names names_in(const message *read) {
    return (qipf_names){read->names, read->outputs.count};
}

qipf_names proto_oip_output_names(proto_scanner body, size_t header_length) {
    message reply;
    return read_message(body, header_length, &reply) ? names_in(&reply) : (qipf_names){0};
}

/* Once the JSON has all its edits, and before the binary data has any. */
static void measure_json(const proto_edits *edits, size_t *header_length) {
    *header_length += *header_length ? (size_t)proto_edits_growth(edits) : 0;
}

/* ---- The request ---- */

static void write_wish(proto_buffer *out, const char *name, bool binary) {
    proto_write_member(out, "{\"name\":", name);
    proto_write_text(out, binary ? ",\"parameters\":{\"binary_data\":true}}" : "}");
}

static void spell_out_defaults(message *request, qipf_names needed, qipf_names defaults,
                               proto_edits *edits, proto_oip_amendment *made) {
    proto_buffer *out = proto_edit_set(edits, &request->members, "outputs");
    for (size_t i = 0; i < defaults.count; i++) {
        proto_write_text(out, i ? "," : "[");
        write_wish(out, defaults.items[i], false);
    }
    for (size_t i = 0; i < needed.count; i++) {
        if (!among(defaults, needed.items[i])) {
            proto_write_text(out, ",");
            write_wish(out, made->added[made->added_count++] = needed.items[i], false);
        }
    }
    proto_write_text(out, "]");
}

static void amend_list(message *request, qipf_names needed, proto_edits *edits,
                       proto_oip_amendment *made) {
    proto_entries parameters;
    proto_list_inside(proto_find_entry(&request->members, "parameters"), PROTO_OBJECT, &parameters);
    bool all_binary = proto_entry_is_true(proto_find_entry(&parameters, "binary_data_output"));
    bool any_binary = false;
    for (size_t i = 0; i < request->outputs.count; i++) {
        const proto_entry *wish = proto_find_entry(&request->parameters[i], "binary_data");
        bool binary = wish ? proto_entry_is_true(wish) : all_binary;
        any_binary |= binary;
        int score = score_named(request->names[i]);
        if (score >= 0 && !among(needed, request->names[i])) {
            made->score_forms[score] = binary ? PROTO_OIP_BINARY : PROTO_OIP_JSON;
            proto_edit_remove(edits, &request->outputs, &request->outputs.items[i]);
        }
    }
    made->lists_scores = request->outputs.kept == 0;
    for (size_t i = 0; i < needed.count; i++) {
        if (!among(names_in(request), needed.items[i])) {
            write_wish(proto_edit_append(edits, &request->outputs, NULL),
                       made->added[made->added_count++] = needed.items[i], any_binary);
        }
    }
    /* Some servers take an empty list for a wish to get nothing. */
    if (request->outputs.kept == 0) {
        proto_edit_remove(edits, &request->members, request->list);
    }
}

void proto_oip_amend(proto_scanner body, size_t *header_length, qipf_names needed,
                     qipf_names defaults, proto_edits *edits, proto_oip_amendment *made) {
    message request;
    if (!read_message(body, *header_length, &request)) {
        return;
    }
    made->lists_none = request.outputs.count == 0;
    if (!made->lists_none) {
        amend_list(&request, needed, edits, made);
    } else if (defaults.count > 0) {
        spell_out_defaults(&request, needed, defaults, edits, made);
    }
    measure_json(edits, header_length);
}

/* ---- The reply ---- */

static bool was_not_asked_for(const proto_oip_amendment *made, const char *name) {
    return made->lists_scores ? score_named(name) < 0
                              : among((qipf_names){made->added, made->added_count}, name);
}

static void cut_binary_data(const message *reply, const char *data, const char *end,
                            proto_edits *edits) {
    for (size_t i = 0; i < reply->outputs.count; i++) {
        double size =
            proto_entry_number(proto_find_entry(&reply->parameters[i], "binary_data_size"), 0);
        if (!(size >= 0 && size <= (double)(end - data))) {
            proto_explain(edits->cuts.arena->fault, PROTO_BAD_REQUEST,
                          "binary_data_size adds up to more than follows the JSON");
            return;
        }
        if (reply->outputs.items[i].removed) {
            proto_edit_range(edits, data, data + (size_t)size);
        }
        data += (size_t)size;
    }
    if (data != end) {
        proto_explain(edits->cuts.arena->fault, PROTO_BAD_REQUEST,
                      "binary_data_size adds up to less than follows the JSON");
    }
}

static bool keeps(const message *reply, const char *name) {
    for (size_t i = 0; i < reply->outputs.count; i++) {
        if (!reply->outputs.items[i].removed && strcmp(reply->names[i], name) == 0) {
            return true;
        }
    }
    return false;
}

void proto_oip_edit_reply(proto_scanner body, size_t *header_length,
                          const proto_oip_amendment *made, bool amended, const proto_answer *answer,
                          proto_edits *edits) {
    message reply;
    if (!read_message(body, *header_length, &reply)) {
        return;
    }
    if (reply.outputs.count == 0) {
        proto_explain(body.arena->fault, PROTO_BAD_REQUEST, "outputs: expected tensors, got none");
        return;
    }
    for (size_t i = 0; amended && i < reply.outputs.count; i++) {
        if (was_not_asked_for(made, reply.names[i])) {
            proto_edit_remove(edits, &reply.outputs, &reply.outputs.items[i]);
        }
    }
    /* A server writes binary only if it was asked to, and one that cannot answers in JSON. */
    bool binary[PROTO_OIP_SCORES] = {false};
    for (size_t i = 0; answer && i < PROTO_OIP_SCORES; i++) {
        if (!keeps(&reply, qipf_fields[scores[i]].name)) {
            binary[i] = *header_length && made->score_forms[i] != PROTO_OIP_JSON;
            proto_oip_write_field(proto_edit_append(edits, &reply.outputs, NULL), answer, scores[i],
                                  binary[i]);
        }
    }
    const char *data = *header_length ? body.start + *header_length : body.end;
    measure_json(edits, header_length);
    cut_binary_data(&reply, data, body.end, edits);
    for (size_t i = 0; i < PROTO_OIP_SCORES; i++) {
        if (binary[i]) {
            proto_oip_write_field_data(proto_edit_range(edits, body.end, body.end), answer,
                                       scores[i]);
        }
    }
}
