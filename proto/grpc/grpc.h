/* The Open Inference Protocol and the health check as gRPC's messages, unframed. What the fields
 * mean is in proto/oip. Failures go to the arena's fault. */
#ifndef PROTO_GRPC_H
#define PROTO_GRPC_H

#include "proto/oip/oip.h"

/* Text in the arena. `name` is "" and `version` NULL if they did not come. */
typedef struct {
    const char *name;
    const char *version;
} proto_grpc_model;

/* ModelInfer is read in two steps, since its message names the model that the second needs. */
typedef struct {
    proto_grpc_model model;
    const struct Oip__InferRequest *message;
    proto_oip_selection selection;
} proto_grpc_infer;

bool proto_grpc_open_infer(proto_arena *arena, const char *body, size_t size,
                           proto_grpc_infer *infer);
/* `info` may be NULL. */
bool proto_grpc_decode_infer(proto_arena *arena, proto_grpc_infer *infer, const qipf_info *info,
                             proto_request *request);
/* Every output goes in `raw_output_contents`. */
void proto_grpc_write_answer(proto_buffer *out, const proto_answer *answer,
                             const proto_oip_selection *selection);

/* Of ModelReady and ModelMetadata. */
bool proto_grpc_decode_model(proto_arena *arena, const char *body, size_t size,
                             proto_grpc_model *model);
bool proto_grpc_decode_index(proto_arena *arena, const char *body, size_t size, bool *only_ready);
/* Of a load or an unload. Refuses a model sent inside it. */
bool proto_grpc_decode_change(proto_arena *arena, const char *body, size_t size, const char **name);
bool proto_grpc_decode_health(proto_arena *arena, const char *body, size_t size,
                              const char **service);

/* For ServerLive, ServerReady and ModelReady. */
void proto_grpc_write_verdict(proto_buffer *out, bool yes);
void proto_grpc_write_server_metadata(proto_buffer *out);
void proto_grpc_write_model_metadata(proto_buffer *out, const char *name, const qipf_model *model);
/* The index is its entries, one after another. */
void proto_grpc_write_index_entry(proto_buffer *out, const proto_oip_index_entry *entry);
void proto_grpc_write_change(proto_buffer *out, const char *name);
void proto_grpc_write_health(proto_buffer *out, bool serving);

#endif
