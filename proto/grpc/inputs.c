#include "inputs.h"

#include "message.h"

/* One of the lists in `contents`, and the datatype that its values have in memory. */
typedef struct {
    const char *field;
    const char *datatype;
    const void *values;
    size_t count;
    size_t value_size;
} typed_list;

#define TYPED_LIST(field, datatype, member)                                                        \
    { field, datatype, contents->member, contents->n_##member, sizeof *contents->member }

/* Small integers travel as 32-bit ones. `field` is NULL for a datatype that has no list. */
static typed_list list_for(const Oip__Contents *contents, const char *datatype) {
    const struct {
        const char *datatypes[4];
        typed_list list;
    } lists[] = {
        {{"FP32"}, TYPED_LIST("fp32_contents", "FP32", floats)},
        {{"FP64"}, TYPED_LIST("fp64_contents", "FP64", doubles)},
        {{"INT64"}, TYPED_LIST("int64_contents", "INT64", longs)},
        {{"UINT64"}, TYPED_LIST("uint64_contents", "UINT64", ulongs)},
        {{"INT8", "INT16", "INT32"}, TYPED_LIST("int_contents", "INT32", ints)},
        {{"UINT8", "UINT16", "UINT32"}, TYPED_LIST("uint_contents", "UINT32", uints)},
        {{"BOOL"}, TYPED_LIST("bool_contents", "BOOL", flags)},
        {{"BYTES"}, TYPED_LIST("bytes_contents", "BYTES", texts)},
    };
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        if (qipf_name_index(lists[i].datatypes, datatype) >= 0) {
            return lists[i].list;
        }
    }
    return (typed_list){0};
}

static size_t typed_values(const Oip__Contents *contents) {
    return contents->n_flags + contents->n_ints + contents->n_longs + contents->n_uints +
           contents->n_ulongs + contents->n_floats + contents->n_doubles + contents->n_texts;
}

/* The two lists that protobuf-c lays out otherwise than raw contents are. */
static bool lay_out_raw(proto_arena *arena, const Oip__Contents *contents, proto_oip_raw *tensor) {
    proto_buffer raw = {.arena = arena};
    for (size_t i = 0; i < contents->n_flags; i++) {
        proto_write(&raw, &(uint8_t){contents->flags[i] != 0}, 1);
        proto_progress(1);
    }
    for (size_t i = 0; i < contents->n_texts; i++) {
        ProtobufCBinaryData text = contents->texts[i];
        proto_write(&raw, &(uint32_t){(uint32_t)text.len}, sizeof(uint32_t));
        proto_write(&raw, text.data ? (const char *)text.data : "", text.len);
        proto_progress(sizeof text + text.len);
    }
    tensor->data = raw.data;
    tensor->size = raw.size;
    return !raw.failed;
}

static bool take_typed(proto_arena *arena, const Oip__Contents *contents, proto_oip_raw *tensor) {
    typed_list list = list_for(contents, tensor->datatype);
    if (!list.field) {
        return PROTO_BAD(arena->fault,
                         "tensor '%.100s': contents has no list for datatype '%.40s'; FP16 and "
                         "BF16 go in raw_input_contents",
                         tensor->name, tensor->datatype);
    }
    if (list.count != typed_values(contents)) {
        return PROTO_BAD(arena->fault, "tensor '%.100s': expected all of its %s values in %s",
                         tensor->name, tensor->datatype, list.field);
    }
    if (list.count != tensor->declared.count) {
        return PROTO_BAD(arena->fault, "tensor '%.100s': its shape has %zu values, but %s has %zu",
                         tensor->name, tensor->declared.count, list.field, list.count);
    }
    tensor->datatype = list.datatype;
    tensor->data = list.values;
    tensor->size = list.count * list.value_size;
    return contents->n_flags + contents->n_texts == 0 || lay_out_raw(arena, contents, tensor);
}

static bool read_description(proto_arena *arena, const Oip__Input *input, proto_oip_raw *tensor) {
    tensor->name = proto_grpc_read_text(arena, "inputs.name", input->name);
    tensor->datatype = proto_grpc_read_text(arena, "inputs.datatype", input->datatype);
    if (!tensor->name || !tensor->datatype) {
        return false;
    }
    for (size_t axis = 0; axis < input->n_shape; axis++) {
        if (!proto_add_axis(arena->fault, &tensor->declared, (double)input->shape[axis])) {
            return false;
        }
    }
    return proto_count_values(arena->fault, &tensor->declared);
}

/* The protocol wants all inputs raw or none, but KServe's client mixes them if some are arrays and
 * some lists. So an input with no typed values takes the next raw entry. */
static bool take_values(proto_arena *arena, const Oip__InferRequest *message,
                        const Oip__Input *input, size_t *raw_used, proto_oip_raw *tensor) {
    if (input->n_contents > 1) {
        return PROTO_BAD(arena->fault, "tensor '%.100s': its contents came more than once",
                         tensor->name);
    }
    if (input->n_contents == 1 && typed_values(input->contents[0]) > 0) {
        return take_typed(arena, input->contents[0], tensor);
    }
    if (*raw_used == message->n_raw_input_contents) {
        return tensor->declared.count == 0 ||
               PROTO_BAD(arena->fault,
                         "tensor '%.100s': expected contents or an entry in raw_input_contents, "
                         "got neither (shared memory is not supported)",
                         tensor->name);
    }
    ProtobufCBinaryData raw = message->raw_input_contents[(*raw_used)++];
    tensor->data = raw.data;
    tensor->size = raw.len;
    return true;
}

bool proto_grpc_read_inputs(proto_arena *arena, const Oip__InferRequest *message,
                            bool allow_sequences, proto_tensor_set *set, proto_oip_ids *ids) {
    size_t raw_used = 0;
    for (size_t i = 0; i < message->n_inputs; i++) {
        proto_oip_raw tensor = {0};
        if (!read_description(arena, message->inputs[i], &tensor) ||
            !take_values(arena, message, message->inputs[i], &raw_used, &tensor) ||
            !proto_oip_add_raw(arena, &tensor, allow_sequences, set, ids)) {
            return false;
        }
    }
    return raw_used == message->n_raw_input_contents ||
           PROTO_BAD(arena->fault,
                     "raw_input_contents: expected an entry for each of the %zu inputs that have "
                     "no contents, got %zu",
                     raw_used, message->n_raw_input_contents);
}
