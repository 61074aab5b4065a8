/* Edits another server's Open Inference requests and replies, for the proxy. In both, the JSON is
 * the first `header_length` bytes, or all of them if that is 0. Failures go to the arena's fault.
 */
#ifndef PROTO_OIP_AMEND_H
#define PROTO_OIP_AMEND_H

#include "oip.h"

#include "proto/json/splice.h"

/* `uncertainty` and `flagged` */
enum { PROTO_OIP_SCORES = 2 };

/* What a request asked for, and what was added to it. Start as zero. */
typedef struct {
    bool lists_none;   /* so the server chooses the outputs */
    bool lists_scores; /* and nothing else */
    proto_oip_form score_forms[PROTO_OIP_SCORES];
    const char *added[MAX_TENSORS];
    size_t added_count;
} proto_oip_amendment;

/* The outputs that a model can only find by their names. `info` may be NULL. */
qipf_names proto_oip_needed(const qipf_info *info, const char *names[MAX_TENSORS]);
bool proto_oip_lacks_any(qipf_names names, qipf_names needed);

/* Lists the `needed` outputs in place of the scores, which the server would refuse. A request that
 * lists none is changed only if the server's `defaults` are known. `made` points at those names. */
void proto_oip_amend(proto_scanner body, size_t *header_length, qipf_names needed,
                     qipf_names defaults, proto_edits *edits, proto_oip_amendment *made);

/* Of a reply's outputs. */
qipf_names proto_oip_output_names(proto_scanner body, size_t header_length);

/* Takes out what was added, if the request went `amended`, and adds the `answer`, if there is one.
 */
void proto_oip_edit_reply(proto_scanner body, size_t *header_length,
                          const proto_oip_amendment *made, bool amended, const proto_answer *answer,
                          proto_edits *edits);

#endif
