#include "tensors.h"

#include "proto/tensors/sequences.h"

#include <math.h>
#include <string.h>

/* In the order of qipf_dtype, then BYTES. */
static const char *const datatypes[] = {"FP64",   "FP32",  "FP16", "BF16",   "INT64",
                                        "INT32",  "INT16", "INT8", "UINT64", "UINT32",
                                        "UINT16", "UINT8", "BOOL", "BYTES",  NULL};

typedef struct {
    const char *name;
    const char *datatype;
    bool has_shape;
    proto_tensor declared;
    bool has_data;
    proto_candidate data;
    proto_scanner data_text;
    bool is_mask; /* which alone may be BOOL */
    bool is_binary;
    size_t binary_size;
    const char *size_field; /* what the sender knows `binary_size` as */
} entry;

static bool scan_binary_size(proto_scanner *json, entry *tensor) {
    double size = 0;
    if (!proto_scan_number(json, "binary_data_size", &size)) {
        return false;
    }
    if (!(size >= 0 && size < 0x1p53 && size == floor(size))) {
        return PROTO_BAD(json->arena->fault, "binary_data_size: expected a number of bytes, got %g",
                         size);
    }
    tensor->is_binary = true;
    tensor->size_field = "binary_data_size";
    tensor->binary_size = (size_t)size;
    return true;
}

static bool scan_parameters(proto_scanner *json, entry *tensor) {
    const char *key = NULL;
    proto_scan_open(json, PROTO_OBJECT, "parameters");
    while (proto_scan_member(json, &key)) {
        if (strcmp(key, "binary_data_size") == 0 && proto_scan_peek(json) != PROTO_NULL) {
            scan_binary_size(json, tensor);
        } else {
            proto_scan_skip(json);
        }
    }
    return proto_scan_ok(json);
}

static bool scan_entry(proto_scanner *json, const char *field, entry *tensor) {
    const char *key = NULL;
    proto_scan_open(json, PROTO_OBJECT, field);
    while (proto_scan_member(json, &key)) {
        bool given = proto_scan_peek(json) != PROTO_NULL;
        if (given && strcmp(key, "name") == 0) {
            proto_scan_string(json, "name", &tensor->name);
        } else if (given && strcmp(key, "datatype") == 0) {
            proto_scan_string(json, "datatype", &tensor->datatype);
        } else if (given && strcmp(key, "shape") == 0) {
            tensor->has_shape = proto_scan_shape(json, &tensor->declared);
        } else if (given && strcmp(key, "parameters") == 0) {
            scan_parameters(json, tensor);
        } else if (given && strcmp(key, "data") == 0) {
            tensor->data_text = *json;
            tensor->data = (proto_candidate){.tensor.name = tensor->name ? tensor->name : "data"};
            tensor->has_data = proto_scan_candidate(json, &tensor->data);
        } else {
            proto_scan_skip(json);
        }
    }
    tensor->is_mask = json->allow_sequences && tensor->name && sequences_is_mask(tensor->name);
    if (tensor->is_mask && tensor->data.flaw) {
        /* Its name may have come after its data. */
        tensor->data = (proto_candidate){.tensor.name = tensor->name};
        proto_scan_candidate(&tensor->data_text, &tensor->data);
    }
    return proto_scan_ok(json);
}

static bool check_entry(proto_fault *fault, const char *field, const entry *tensor) {
    if (!tensor->name) {
        return PROTO_BAD(fault, "%s: expected a name for each tensor, got none", field);
    }
    if (!tensor->datatype || !tensor->has_shape) {
        return PROTO_BAD(fault, "tensor '%.100s': expected a %s, got none", tensor->name,
                         tensor->datatype ? "shape" : "datatype");
    }
    if (qipf_name_index(datatypes, tensor->datatype) < 0) {
        return PROTO_BAD(fault,
                         "tensor '%.100s': unknown datatype '%.40s'; expected FP16, BF16, FP32, "
                         "FP64, INT8 to INT64 or UINT8 to UINT64",
                         tensor->name, tensor->datatype);
    }
    if (tensor->has_data && tensor->is_binary && !tensor->data.flaw) {
        return PROTO_BAD(fault, "tensor '%.100s': expected data or binary_data_size, got both",
                         tensor->name);
    }
    return true;
}

static bool take_values(proto_arena *arena, const entry *source, proto_candidate *added) {
    if (!source->has_data && !source->is_binary) {
        return proto_mark_flaw(arena, added,
                               "tensor '%.100s': expected data or parameters.binary_data_size, got "
                               "neither (shared memory is not supported)",
                               source->name);
    }
    int datatype = qipf_name_index(datatypes, source->datatype);
    if (datatype > QIPF_BOOL || (datatype == QIPF_BOOL && !source->is_mask)) {
        return proto_mark_flaw(arena, added, "tensor '%.100s': expected numbers, got datatype %s",
                               source->name, source->datatype);
    }
    if (source->is_binary) {
        added->tensor = source->declared;
        added->tensor.dtype = (qipf_dtype)datatype;
        size_t size = added->tensor.count * qipf_dtype_size(added->tensor.dtype);
        if (size != source->binary_size) {
            return PROTO_BAD(
                arena->fault, "tensor '%.100s': its shape needs %zu bytes of %s, but %s is %zu",
                source->name, size, source->datatype, source->size_field, source->binary_size);
        }
    } else {
        *added = source->data;
    }
    added->tensor.name = source->name;
    if (source->declared.count == 0 && (source->is_binary || added->flaw)) {
        return proto_mark_flaw(arena, added, "tensor '%.100s': expected rows, got an empty shape",
                               source->name);
    }
    return added->flaw || proto_apply_shape(arena->fault, &source->declared, &added->tensor);
}

/* TorchServe answers a batch with one tensor for each instance, all under one name. */
static bool add_instance(proto_arena *arena, const entry *source, proto_candidate *batch) {
    proto_candidate next = {0};
    if (batch->flaw || !take_values(arena, source, &next)) {
        return batch->flaw != NULL;
    }
    proto_tensor *tensor = &batch->tensor;
    proto_buffer *values = &batch->instances;
    size_t rows = values->data ? tensor->shape[0] : 1;
    size_t width = tensor->count / rows;
    if (next.flaw || !tensor->data || next.tensor.count != width) {
        return proto_mark_flaw(arena, batch,
                               "tensor '%.100s' came more than once, but not with as many numbers "
                               "in JSON each time",
                               source->name);
    }
    if (!values->data) {
        values->arena = arena;
        proto_write(values, tensor->data, width * sizeof(double));
    }
    proto_write(values, next.tensor.data, width * sizeof(double));
    rows++;
    *tensor =
        (proto_tensor){tensor->name, values->data, QIPF_F64, 2, {rows, width}, rows * width, NULL};
    return !values->failed;
}

static proto_oip_ids as_ids(const entry *source) {
    bool is_text = strcmp(source->datatype, "BYTES") == 0;
    const proto_tensor *declared = &source->declared;
    bool fits = (is_text || strstr(source->datatype, "INT")) && declared->axes > 0 &&
                declared->count == declared->shape[0];
    return (proto_oip_ids){fits ? declared->count : 0, is_text, source->is_binary,
                           source->binary_size, source->data_text};
}

bool proto_oip_scan_tensors(proto_scanner *json, proto_oip_side side, proto_tensor_set *set,
                            proto_binary_tensors *binary) {
    proto_arena *arena = json->arena;
    const char *field = side == PROTO_OIP_INPUTS ? "inputs" : "outputs";
    proto_scan_open(json, PROTO_ARRAY, field);
    while (proto_scan_item(json)) {
        entry source = {0};
        if (!scan_entry(json, field, &source) || !check_entry(arena->fault, field, &source)) {
            return false;
        }
        proto_candidate *earlier = proto_set_find(set, source.name);
        if (earlier && side == PROTO_OIP_OUTPUTS && !source.is_binary) {
            add_instance(arena, &source, earlier);
            continue;
        }
        proto_candidate *added = proto_set_add(arena, set, source.name);
        if (!added || !take_values(arena, &source, added)) {
            return false;
        }
        /* A response may leave an output in shared memory, but a request gives us no way to. */
        if (side == PROTO_OIP_INPUTS && !source.has_data && !source.is_binary) {
            return PROTO_BAD(arena->fault, "%s", added->flaw);
        }
        if (strcmp(source.name, "ids") == 0) {
            binary->ids = as_ids(&source);
        }
        if (source.is_binary) {
            binary->items[binary->count].tensor = &added->tensor;
            binary->items[binary->count++].offset = binary->bytes;
            binary->bytes += source.binary_size;
        }
    }
    return proto_scan_ok(json);
}

void proto_oip_attach(const proto_binary_tensors *binary, const char *data) {
    for (size_t i = 0; i < binary->count; i++) {
        binary->items[i].tensor->data = data + binary->items[i].offset;
    }
}

bool proto_oip_add_raw(proto_arena *arena, const proto_oip_raw *raw, bool allow_sequences,
                       proto_tensor_set *set, proto_oip_ids *ids) {
    entry source = {.name = *raw->name ? raw->name : NULL,
                    .datatype = *raw->datatype ? raw->datatype : NULL,
                    .has_shape = true,
                    .declared = raw->declared,
                    .is_mask = allow_sequences && sequences_is_mask(raw->name),
                    .is_binary = true,
                    .binary_size = raw->size,
                    .size_field = "the size of its raw_input_contents"};
    if (!check_entry(arena->fault, "inputs", &source)) {
        return false;
    }
    proto_candidate *added = proto_set_add(arena, set, raw->name);
    if (!added || !take_values(arena, &source, added)) {
        return false;
    }
    added->tensor.data = raw->data ? raw->data : "";
    if (strcmp(raw->name, "ids") == 0) {
        *ids = as_ids(&source);
    }
    return true;
}
