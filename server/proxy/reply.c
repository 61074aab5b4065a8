/* The protocol that takes an upstream's reply through the stages of a job. */
#include "state.h"

#include "proto/base/compression.h"
#include "proto/json/number.h"

#include <math.h>

/* Taking additions out of this much holds the loop for about a millisecond. */
enum { CHEAP_BYTES = 512 * 1024 };

typedef struct {
    passage text;
    proto_edits edits;
} reply_state;

static relay *relay_of(const job *call) {
    return ((const errand *)call)->owner;
}

static bool open_reply(job *call) {
    relay *self = relay_of(call);
    if (self->reply.header_length > call->body_size) {
        return PROTO_BAD(&call->fault, "the length of the JSON is past the end of the reply");
    }
    reply_state *state = call->state = proto_alloc(&call->arena, 1, sizeof *state);
    if (state) {
        state->text = relay_passage(self, call->body, call->body_size, &call->arena, &state->edits);
        state->text.header_length = self->reply.header_length;
        state->text.streamed = self->streamed;
    }
    return state != NULL;
}

/* A header's value cannot hold other bytes, and loses the spaces round it. */
static bool fits_a_header(const char *id) {
    size_t length = 0;
    while (id && id[length] > ' ' && id[length] <= '~') {
        length++;
    }
    return length > 0 && length < RELAY_ID_SIZE && id[length] == '\0';
}

static bool decode(job *call, const qipf_info *info) {
    const relay *self = relay_of(call);
    reply_state *state = call->state;
    proto_request *rows = &call->request;
    passage text = state->text;
    bool decoded = self->speaks->decode(&self->talk, &text, info, rows);
    state->text.notes = text.notes;
    if (!decoded) {
        /* A stream's reader keeps its tokens, and so its faults, with the exchange. */
        const proto_fault *cause = &self->talk_fault;
        return PROTO_FAIL(&call->fault, cause->status ? cause->status : PROTO_BAD_REQUEST, "%s",
                          cause->status ? cause->message : "the reply holds nothing to score");
    }
    rows->model_version = rows->model_version ? rows->model_version : self->talk.version;
    const char *own = rows->id ? rows->id : rows->body_id;
    if (self->id[0]) {
        bool usable = !self->streamed && fits_a_header(own);
        rows->id = usable ? own : self->id;
        rows->body_id = usable ? NULL : own;
    }
    return true;
}

/* A row that could not be scored counts as the worst there can be. */
static void add_worst_row(job *call, const proto_answer *answer) {
    double uncertainty = 0;
    bool flagged = false;
    for (size_t row = 0; row < answer->count; row++) {
        uncertainty =
            fmax(uncertainty, *qipf_numbers(answer->results, QIPF_RESULT_UNCERTAINTY, row));
        flagged |= *qipf_flags(answer->results, QIPF_RESULT_FLAGGED, row);
    }
    char text[PROTO_NUMBER_ROOM + 1];
    text[proto_format_double(uncertainty, text)] = '\0';
    job_add_header(call, "Qipf-Uncertainty", text);
    job_add_header(call, "Qipf-Flagged", flagged ? "true" : "false");
}

/* A new body is compressed if the upstream's was. */
static void rewrite(job *call, const passage *edited) {
    relay *self = relay_of(call);
    relay_rewrite(&self->reply, edited);
    if (self->reply.rewritten && call->compressed) {
        self->reply.new_coding = proto_compress(&call->reply, self->wanted_coding);
    }
    self->reply.rewritten &= !call->reply.failed;
}

static void encode(job *call, const proto_answer *answer) {
    relay *self = relay_of(call);
    const reply_state *state = call->state;
    passage text = state->text;
    self->speaks->annotate(&self->talk, &text, answer, self->id[0] ? call->request.id : NULL);
    rewrite(call, &text);
    /* Rows are counted and recorded next, which must not happen if their scores go to nobody. */
    if (!call->fault.status && !errand_deliver(&self->reply.work)) {
        proto_explain(&call->fault, PROTO_UNAVAILABLE, "past the deadline");
    }
    if (!call->fault.status) {
        add_worst_row(call, answer);
    }
}

static bool has_additions(const relay *self) {
    return self->talk.amended && self->speaks->restore && !self->streamed;
}

static void restore(job *call) {
    const relay *self = relay_of(call);
    proto_edits edits;
    passage text = relay_passage(self, call->body, call->body_size, &call->arena, &edits);
    text.header_length = self->reply.header_length;
    call->reply = (proto_buffer){.arena = &call->arena};
    self->speaks->restore(&self->talk, &text);
    rewrite(call, &text);
}

static unscored_reason reason_for(const job *call) {
    if (call->fault.status == PROTO_NOT_FOUND) {
        return UNSCORED_NO_MODEL;
    }
    return call->stage == STAGE_BIND ? UNSCORED_MISMATCH : UNSCORED_UNREADABLE;
}

static void conclude(job *call) {
    relay *self = relay_of(call);
    bool scored = call->stage == STAGE_DONE && call->results;
    bool only_recorded = call->stage == STAGE_COMMIT;
    if ((scored || only_recorded) && self->id[0]) {
        job_add_header(call, "Qipf-Id", call->request.id);
    } else if (!scored) {
        relay_note(&self->reply_trouble, reason_for(call), &call->fault);
    }
    call->fault.status = 0;
    if (!scored) {
        self->reply.rewritten = false;
        if (call->state && has_additions(self) && !errand_is_late(&self->reply.work)) {
            restore(call);
        }
    }
    errand_deliver(&self->reply.work);
}

static const protocol reply_protocol = {
    .open = open_reply, .decode = decode, .encode = encode, .conclude = conclude};
const route relay_reply_route = {.method = "POST", .label = "proxy", .speaks = &reply_protocol};

void relay_restore_now(relay *self) {
    relayed_body *reply = &self->reply;
    if (!has_additions(self) || reply->work.coding || reply->held.size > CHEAP_BYTES ||
        reply->header_length > reply->held.size) {
        return;
    }
    proto_edits edits;
    passage text = relay_passage(self, reply->held.data, reply->held.size, &self->arena, &edits);
    text.header_length = reply->header_length;
    self->speaks->restore(&self->talk, &text);
    proto_buffer out = {.arena = &self->arena};
    if (proto_edits_any(&edits) &&
        proto_edits_apply(&edits, text.json.start, text.json.end, &out)) {
        relay_replace_body(reply, &out, text.header_length, NULL);
    }
}
