/* The outputs that only some requests get: each row's own id, and its neighbours. */
#ifndef PROTO_OIP_EXTRAS_H
#define PROTO_OIP_EXTRAS_H

#include "description.h"
#include "oip.h"

extern const char *const proto_oip_extra_names[PROTO_OIP_EXTRA_COUNT + 1];

/* Their entries in the list of outputs, each after a comma, and then their binary data. */
void proto_oip_write_extras(proto_buffer *out, const proto_answer *answer,
                            const proto_oip_selection *selection);
void proto_oip_write_binary_extras(proto_buffer *out, const proto_answer *answer,
                                   const proto_oip_selection *selection);

/* False if it is not sent. Otherwise writes its binary values, and describes it. */
bool proto_oip_write_raw_extra(proto_buffer *out, size_t extra, const proto_answer *answer,
                               const proto_oip_selection *selection, proto_oip_description *tensor);

#endif
