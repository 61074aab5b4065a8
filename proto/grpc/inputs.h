/* The tensors of a ModelInfer request. */
#ifndef PROTO_GRPC_INPUTS_H
#define PROTO_GRPC_INPUTS_H

#include "inference.pb-c.h"
#include "proto/oip/tensors.h"

/* Adds each to `set`, and tells `ids` of the one with that name. */
bool proto_grpc_read_inputs(proto_arena *arena, const Oip__InferRequest *message,
                            bool allow_sequences, proto_tensor_set *set, proto_oip_ids *ids);

#endif
