/* Replies and embeddings in the body of a request or a logger's event. They are the members
 * `replies` and `embeddings`, or the whole body. Failures go to the arena's fault. */
#ifndef PROTO_REPLIES_BODY_H
#define PROTO_REPLIES_BODY_H

#include "proto/request.h"
#include "replies.h"

/* Where the members stand; one with no arena did not come. */
typedef struct {
    proto_scanner replies;
    proto_scanner embeddings;
} proto_reply_members;

/* Whether the body has any that the model could read. It reads nothing and never fails. */
bool proto_body_has_replies(const proto_scanner *body, const qipf_info *info,
                            const proto_request *request);

/* These fill the roles that the model reads and that no plain array has filled. */
bool proto_take_reply_members(proto_reply_members members, const qipf_info *info,
                              proto_request *request);
/* True if the body was taken for a reply, even one that could not be read. */
bool proto_take_whole_reply(proto_scanner body, const qipf_info *info, proto_request *request);

/* These fill their role whatever the model reads: from a reader, which they finish, or from one
 * JSON value. */
bool proto_take_choices(proto_reply_reader *reader, proto_request *request);
bool proto_take_embeddings(proto_scanner *json, proto_request *request);

#endif
