/* The proxy's dialects for OpenAI-style chat, completions and embeddings. */
#include "dialect.h"

#include "model/model.h"
#include "proto/openai/stream.h"

/* For a reference that no model has been fitted to yet. OpenAI's completions allow no more. */
enum { RECORDED_ALTERNATIVES = 5 };

typedef struct {
    openai_wish wish;
    openai_stream stream;
} conversation;

static bool ends_with(const char *path, const char *end) {
    return strlen(path) >= strlen(end) && strcmp(path + strlen(path) - strlen(end), end) == 0;
}

static void read_request(exchange *talk, passage *request) {
    proto_scanner json = request->json;
    proto_entries *members = request->notes = proto_alloc(json.arena, 1, sizeof *members);
    if (members && proto_list_entries(&json, PROTO_OBJECT, "the request", members) &&
        proto_scan_finish(&json)) {
        const char *name = proto_entry_text(proto_find_entry(members, "model"));
        talk->model = name ? proto_copy_text(talk->arena, name, strlen(name)) : NULL;
    }
}

/* NULL on failure. */
static openai_reply *open_whole(passage *reply, const char *list) {
    openai_reply *whole = reply->notes = proto_alloc(reply->json.arena, 1, sizeof *whole);
    return whole && openai_open_reply(reply->json, list, whole) ? whole : NULL;
}

static void annotate_whole(const exchange *talk, passage *reply, const proto_answer *answer,
                           const char *id) {
    (void)talk;
    openai_reply *whole = reply->notes;
    for (size_t i = 0; i < whole->list.count; i++) {
        openai_annotate(&whole->items[i], answer, id, reply->edits);
    }
}

/* ---- Chat and completions ---- */

static bool claims_completions(exchange *talk, const char *path) {
    conversation *state =
        ends_with(path, "/completions") ? proto_alloc(talk->arena, 1, sizeof *state) : NULL;
    if (state) {
        *state = (conversation){.wish.chat = ends_with(path, "/chat/completions"),
                                .stream = openai_stream_in(talk->arena, talk->max_tokens)};
        talk->state = state;
    }
    return state != NULL;
}

static void amend(exchange *talk, passage *request, const qipf_model *model) {
    conversation *state = talk->state;
    /* A model that needs activations too cannot score a reply alone. */
    bool can_score = !model || (model->logprob_width > 0 && model->info.activation_width == 0);
    if (can_score && !talk->resting) {
        size_t needed = model ? qipf_top_logprobs_for(model->logprob_width) : RECORDED_ALTERNATIVES;
        state->wish = openai_ask(request->notes, state->wish.chat, needed, request->edits);
    }
}

static const openai_wish *wish_of(const exchange *talk) {
    static const openai_wish as_it_comes = {.wants = OPENAI_WANTS_ALL};
    const conversation *state = talk->state;
    return talk->amended ? &state->wish : &as_it_comes;
}

static event_fate read_event(exchange *talk, passage *event) {
    static const event_fate fates[] = {[OPENAI_GOES_NOW] = EVENT_OVERTAKES,
                                       [OPENAI_WAITS] = EVENT_HELD,
                                       [OPENAI_UNSCORABLE] = EVENT_PASSES};
    conversation *state = talk->state;
    return fates[openai_stream_read(&state->stream, event->json, wish_of(talk), event->edits)];
}

static bool decode_choices(const exchange *talk, passage *reply, const qipf_info *info,
                           proto_request *rows) {
    (void)info;
    const conversation *state = talk->state;
    if (reply->streamed) {
        return openai_stream_take(&state->stream, reply->json.arena, rows);
    }
    const openai_reply *whole = open_whole(reply, "choices");
    return whole && openai_take_choices(whole, talk->max_tokens, rows);
}

static void annotate_choices(const exchange *talk, passage *reply, const proto_answer *answer,
                             const char *id) {
    const conversation *state = talk->state;
    if (reply->streamed) {
        openai_stream_annotate(&state->stream, reply->json, answer, id, reply->edits);
    } else {
        openai_restore(reply->notes, wish_of(talk), reply->edits);
        annotate_whole(talk, reply, answer, id);
    }
}

static void restore(const exchange *talk, passage *reply) {
    openai_reply *whole = reply->streamed ? NULL : open_whole(reply, "choices");
    if (whole) {
        openai_restore(whole, wish_of(talk), reply->edits);
    }
}

const dialect completions_dialect = {.claims = claims_completions,
                                     .read_request = read_request,
                                     .amend = amend,
                                     .read_event = read_event,
                                     .decode = decode_choices,
                                     .annotate = annotate_choices,
                                     .restore = restore};

/* ---- Embeddings ---- */

static bool claims_embeddings(exchange *talk, const char *path) {
    (void)talk;
    return ends_with(path, "/embeddings");
}

static bool decode_embeddings(const exchange *talk, passage *reply, const qipf_info *info,
                              proto_request *rows) {
    (void)talk, (void)info;
    const openai_reply *whole = open_whole(reply, "data");
    return whole && openai_take_embeddings(whole, rows);
}

const dialect embeddings_dialect = {.claims = claims_embeddings,
                                    .read_request = read_request,
                                    .decode = decode_embeddings,
                                    .annotate = annotate_whole};
