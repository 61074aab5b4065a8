/* What a reply says, whether it goes as JSON or as protobuf. */
#ifndef PROTO_OIP_REPLY_H
#define PROTO_OIP_REPLY_H

#include "description.h"
#include "oip.h"

#define PROTO_OIP_SERVER "qipfd"
#define PROTO_OIP_PLATFORM "qipf"
#define PROTO_OIP_BINARY_EXTENSION "binary_tensor_data"
#define PROTO_OIP_REPOSITORY_EXTENSION "model_repository"

enum {
    PROTO_OIP_MAX_SENT = PROTO_OIP_OUTPUT_COUNT + PROTO_OIP_EXTRA_COUNT,
    PROTO_OIP_REPLY_PARAMETERS = 3
};

typedef struct {
    size_t input_count;
    size_t output_count;
    proto_oip_description inputs[MAX_TENSORS + 2]; /* with `logprobs` and `mask` */
    proto_oip_description outputs[PROTO_OIP_OUTPUT_COUNT];
} proto_oip_signature;

void proto_oip_describe_model(const qipf_model *model, proto_oip_signature *signature);

/* A version or a value that is NULL is left out. */
typedef struct {
    const char *version;
    struct {
        const char *key;
        const char *value;
    } parameters[PROTO_OIP_REPLY_PARAMETERS];
} proto_oip_envelope;

proto_oip_envelope proto_oip_envelope_of(const proto_answer *answer);

/* Writes the binary values of every output that is sent, one after another, and tells what each is
 * and where in `out` it ends. Returns how many there are. */
size_t proto_oip_write_raw_outputs(proto_buffer *out, const proto_answer *answer,
                                   const proto_oip_selection *selection,
                                   proto_oip_description outputs[PROTO_OIP_MAX_SENT],
                                   size_t ends[PROTO_OIP_MAX_SENT]);

#endif
