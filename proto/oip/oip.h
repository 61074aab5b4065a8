/* The Open Inference Protocol (KServe V2) with its binary tensor extension. Failures go to the
 * arena's fault. */
#ifndef PROTO_OIP_H
#define PROTO_OIP_H

#include "proto/json/scanner.h"
#include "proto/json/writer.h"
#include "proto/request.h"

#define PROTO_OIP_HEADER_LENGTH "Inference-Header-Content-Length"

/* The outputs with a row for each row come first. Then come each field of the tokens, and how many
 * tokens each row has. */
enum {
    PROTO_OIP_ROW_OUTPUTS = QIPF_RESULT_COUNT + 2,
    PROTO_OIP_OUTPUT_COUNT = PROTO_OIP_ROW_OUTPUTS + QIPF_RESULT_COUNT + 1
};

typedef enum { PROTO_OIP_DEFAULT, PROTO_OIP_JSON, PROTO_OIP_BINARY } proto_oip_form;

/* See extras.h. */
enum {
    PROTO_OIP_ROW_ID,
    PROTO_OIP_NEIGHBOUR_IDS,
    PROTO_OIP_NEIGHBOUR_LABELS,
    PROTO_OIP_NEIGHBOUR_DISTANCES,
    PROTO_OIP_EXTRA_COUNT
};

/* The output tensors to send, in order. */
typedef struct {
    size_t count;
    bool binary_by_default;
    bool all_tokens; /* the output `tokens` was asked for, which stands for all of theirs */
    proto_oip_form token_form;
    bool with_row_ids;     /* if the rows have any */
    bool names_neighbours; /* among the outputs that it asks for */
    proto_oip_form extra_forms[PROTO_OIP_EXTRA_COUNT];
    struct {
        uint8_t output;
        proto_oip_form form; /* as asked for */
        bool binary;
    } items[PROTO_OIP_OUTPUT_COUNT];
} proto_oip_selection;

/* `json` covers the whole body. `header_length` is that header's text, or NULL. Binary tensors
 * are left where they lie. `info` may be NULL. */
bool proto_oip_decode(proto_scanner *json, const char *header_length, const qipf_info *info,
                      proto_request *request, proto_oip_selection *selection);

/* A request that names no output, or only `tokens`, gets all that the answer's rows have. */
void proto_oip_finish_selection(proto_oip_selection *selection, const proto_answer *answer);
/* Returns the length of the JSON if binary tensors follow it, else 0. */
size_t proto_oip_write_answer(proto_buffer *out, const proto_answer *answer,
                              const proto_oip_selection *selection);

/* One field as an item of `outputs`, and the binary data that goes with it if it is `binary`. */
void proto_oip_write_field(proto_buffer *out, const proto_answer *answer, size_t field,
                           bool binary);
void proto_oip_write_field_data(proto_buffer *out, const proto_answer *answer, size_t field);

void proto_oip_write_server_metadata(proto_buffer *out);
void proto_oip_write_model_metadata(proto_buffer *out, const char *name, const qipf_model *model);

typedef struct {
    const char *name;
    const char *version; /* may be NULL */
    const char *state;
    const char *reason;
} proto_oip_index_entry;

/* The body of a repository request, which may be empty. Refuses a model sent inside it. */
bool proto_oip_decode_repository(proto_scanner *json, bool *only_ready);

/* For the decoder: the name of an output, and whether a model with these fields for its rows and
 * for its tokens gives it. */
const char *proto_oip_output_name(size_t output);
bool proto_oip_output_given(size_t output, qipf_field_set fields, qipf_field_set token_fields);

#endif
