/* The protocol's list of tensors: `inputs` in a request, `outputs` in a logged response. */
#ifndef PROTO_OIP_TENSORS_H
#define PROTO_OIP_TENSORS_H

#include "proto/request.h"
#include "proto/tensors/tensor_set.h"

/* How a tensor called `ids` came, since a list of tensors keeps neither text nor long integers. */
typedef struct {
    size_t count; /* 0 unless it is one column of BYTES or integers */
    bool is_text;
    bool is_binary;
    size_t binary_size;
    proto_scanner data;
} proto_oip_ids;

/* Set `count`, `bytes` and `ids.count` to 0 to begin. */
typedef struct {
    size_t count;
    size_t bytes;
    struct {
        proto_tensor *tensor;
        size_t offset;
    } items[MAX_TENSORS];
    proto_oip_ids ids;
} proto_binary_tensors;

typedef enum { PROTO_OIP_INPUTS, PROTO_OIP_OUTPUTS } proto_oip_side;

bool proto_oip_scan_tensors(proto_scanner *json, proto_oip_side side, proto_tensor_set *set,
                            proto_binary_tensors *binary);

/* `data` holds `binary->bytes` bytes. */
void proto_oip_attach(const proto_binary_tensors *binary, const char *data);

/* An input whose bytes came apart from its description, as in gRPC. */
typedef struct {
    const char *name;
    const char *datatype;
    proto_tensor declared;
    const void *data; /* may be NULL if `size` is 0 */
    size_t size;
} proto_oip_raw;

/* Adds it to `set` under the rules for a binary tensor. */
bool proto_oip_add_raw(proto_arena *arena, const proto_oip_raw *raw, bool allow_sequences,
                       proto_tensor_set *set, proto_oip_ids *ids);

#endif
