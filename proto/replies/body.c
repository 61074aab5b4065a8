#include "body.h"

#include "embeddings.h"
#include "members.h"
#include "model/model.h"

static bool wants_completions(const qipf_info *info, const proto_request *request) {
    const tensor_list *sent = request->by_role;
    return sent[ROLE_LOGPROBS].count == 0 &&
           (info ? tensor_roles_with(info, request->model).reads == READS_REPLIES
                 : sent[ROLE_OUTPUTS].count == 0);
}

static bool wants_embeddings(const qipf_info *info, const proto_request *request) {
    return request->by_role[ROLE_ACTIVATIONS].count == 0 && (!info || info->activation_width > 0);
}

static bool send(proto_arena *arena, proto_request *request, tensor_role role, named_tensor whole) {
    whole.name = role_names[role];
    request->by_role[role] = (tensor_list){proto_copy(arena, &whole, sizeof whole), 1};
    return request->by_role[role].items != NULL;
}

bool proto_take_choices(proto_reply_reader *reader, proto_request *request) {
    size_t width = request->model ? request->model->logprob_width : 0;
    proto_replies replies;
    return proto_replies_finish(reader, width, &replies) &&
           send(reader->arena, request, ROLE_LOGPROBS,
                (named_tensor){.values = replies.logprobs,
                               .offsets = replies.offsets,
                               .sequences = replies.rows});
}

static bool take_completions(proto_scanner *json,
                             bool (*read)(proto_reply_reader *, proto_scanner *),
                             proto_request *request) {
    proto_reply_reader reader = proto_reply_reader_of(json->arena, false);
    return read(&reader, json) && proto_take_choices(&reader, request);
}

static bool take_embeddings(proto_scanner *json, bool (*read)(proto_scanner *, proto_embeddings *),
                            proto_request *request) {
    proto_embeddings embeddings;
    return read(json, &embeddings) && send(json->arena, request, ROLE_ACTIVATIONS,
                                           (named_tensor){.values = embeddings.values});
}

bool proto_take_embeddings(proto_scanner *json, proto_request *request) {
    return take_embeddings(json, proto_embeddings_read_value, request);
}

static bool is_wanted(proto_reply_kind kind, const qipf_info *info, const proto_request *request) {
    return (kind == PROTO_COMPLETIONS && wants_completions(info, request)) ||
           (kind == PROTO_EMBEDDINGS && wants_embeddings(info, request));
}

bool proto_body_has_replies(const proto_scanner *body, const qipf_info *info,
                            const proto_request *request) {
    if (!proto_mentions_reply(body)) {
        return false;
    }
    proto_fault ignored = {0};
    proto_arena unused = {.fault = &ignored};
    proto_scanner replies = *body;
    replies.arena = &unused;
    proto_scanner embeddings = replies;
    return is_wanted(proto_reply_kind_of(body), info, request) ||
           (enter_member(&replies, "replies") && wants_completions(info, request)) ||
           (enter_member(&embeddings, "embeddings") &&
            is_wanted(proto_reply_kind_of(&embeddings), info, request));
}

bool proto_take_reply_members(proto_reply_members members, const qipf_info *info,
                              proto_request *request) {
    if (members.replies.arena && wants_completions(info, request) &&
        !take_completions(&members.replies, proto_replies_read_value, request)) {
        return false;
    }
    /* Beside a classifier's outputs, a member of that name may be anything. */
    bool is_meant = members.embeddings.arena && wants_embeddings(info, request) &&
                    (request->by_role[ROLE_OUTPUTS].count == 0 ||
                     proto_reply_kind_of(&members.embeddings) == PROTO_EMBEDDINGS);
    return !is_meant || proto_take_embeddings(&members.embeddings, request);
}

bool proto_take_whole_reply(proto_scanner body, const qipf_info *info, proto_request *request) {
    if (request->by_role[ROLE_OUTPUTS].count + request->by_role[ROLE_LOGPROBS].count > 0 ||
        !(wants_completions(info, request) || wants_embeddings(info, request))) {
        return false;
    }
    proto_reply_kind kind = proto_reply_kind_of(&body);
    if (!is_wanted(kind, info, request)) {
        return false;
    }
    if (kind == PROTO_COMPLETIONS) {
        take_completions(&body, proto_replies_read_text, request);
    } else {
        take_embeddings(&body, proto_embeddings_read_text, request);
    }
    return true;
}
