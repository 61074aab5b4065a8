/* Which outputs a request gets. */
#include "extras.h"
#include "request.h"

void proto_oip_begin_selection(proto_oip_selection *selection) {
    selection->count = 0;
    selection->binary_by_default = selection->all_tokens = false;
    selection->with_row_ids = selection->names_neighbours = false;
    memset(selection->extra_forms, 0, sizeof selection->extra_forms);
}

static bool is_given(const proto_request *request, size_t output) {
    return proto_oip_output_given(output, ~request->lacking,
                                  request->model ? qipf_model_token_fields(request->model) : 0);
}

static bool refuse_output(proto_arena *arena, const proto_request *request, const char *name) {
    proto_buffer given = {.arena = arena};
    for (size_t output = 0; output < PROTO_OIP_ROW_OUTPUTS; output++) {
        if (is_given(request, output)) {
            proto_printf(&given, "%s%s", output ? ", " : "", proto_oip_output_name(output));
        }
    }
    proto_write_text(&given, is_given(request, PROTO_OIP_OUTPUT_COUNT - 1) ? ", tokens" : "");
    return !given.failed &&
           PROTO_BAD(arena->fault, "outputs: expected one of this model's (%.*s), got '%.100s'",
                     (int)given.size, given.data, name);
}

static void append_output(proto_oip_selection *selection, size_t output, proto_oip_form form) {
    selection->items[selection->count].form = form;
    selection->items[selection->count++].output = (uint8_t)output;
}

static void add_output(proto_oip_selection *selection, size_t output, proto_oip_form form) {
    for (size_t i = 0; i < selection->count; i++) {
        if (selection->items[i].output == output) {
            return;
        }
    }
    append_output(selection, output, form);
}

bool proto_oip_select_output(proto_arena *arena, proto_request *request,
                             proto_oip_selection *selection, const char *name,
                             proto_oip_form form) {
    int extra = qipf_name_index(proto_oip_extra_names, name);
    if (extra >= 0) {
        selection->extra_forms[extra] = form;
        selection->with_row_ids |= extra == PROTO_OIP_ROW_ID;
        selection->names_neighbours |= extra != PROTO_OIP_ROW_ID;
        return true;
    }
    bool all_tokens = strcmp(name, "tokens") == 0;
    size_t output = all_tokens ? PROTO_OIP_OUTPUT_COUNT - 1 : 0;
    while (!all_tokens && output < PROTO_OIP_OUTPUT_COUNT &&
           strcmp(name, proto_oip_output_name(output)) != 0) {
        output++;
    }
    if (output == PROTO_OIP_OUTPUT_COUNT || !is_given(request, output)) {
        return refuse_output(arena, request, name);
    }
    request->wants_tokens |= output >= PROTO_OIP_ROW_OUTPUTS;
    if (all_tokens) {
        selection->all_tokens = true;
        selection->token_form = form;
    } else {
        add_output(selection, output, form);
    }
    return true;
}

void proto_oip_finish_selection(proto_oip_selection *selection, const proto_answer *answer) {
    qipf_field_set fields = ~answer->request->lacking;
    if (answer->info->outputs_optional && !proto_input(answer->request, ROLE_OUTPUTS)->data) {
        fields &= ~QIPF_ONLY(PREDICTION);
    }
    bool all = selection->count == 0;
    selection->with_row_ids |= all;
    for (size_t output = 0; all && output < PROTO_OIP_ROW_OUTPUTS; output++) {
        if (proto_oip_output_given(output, fields, 0)) {
            append_output(selection, output, PROTO_OIP_DEFAULT);
        }
    }
    for (size_t output = PROTO_OIP_ROW_OUTPUTS;
         selection->all_tokens && output < PROTO_OIP_OUTPUT_COUNT; output++) {
        if (is_given(answer->request, output)) {
            add_output(selection, output, selection->token_form);
        }
    }
    for (size_t i = 0; i < selection->count; i++) {
        proto_oip_form form = selection->items[i].form;
        selection->items[i].binary =
            form == PROTO_OIP_DEFAULT ? selection->binary_by_default : form == PROTO_OIP_BINARY;
    }
}
