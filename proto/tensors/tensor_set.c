#include "tensor_set.h"

#include "sequences.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

proto_candidate *proto_set_find(proto_tensor_set *set, const char *name) {
    for (size_t i = 0; i < set->count; i++) {
        if (strcmp(set->items[i].tensor.name, name) == 0) {
            return &set->items[i];
        }
    }
    return NULL;
}

proto_candidate *proto_set_add(proto_arena *arena, proto_tensor_set *set, const char *name) {
    if (set->count == MAX_TENSORS) {
        proto_explain(arena->fault, PROTO_BAD_REQUEST, "expected at most %d tensors, got more",
                      MAX_TENSORS);
        return NULL;
    }
    if (proto_set_find(set, name)) {
        proto_explain(arena->fault, PROTO_BAD_REQUEST, "tensor '%.100s' came twice", name);
        return NULL;
    }
    proto_candidate *added = &set->items[set->count++];
    *added = (proto_candidate){.tensor.name = name};
    return added;
}

bool proto_mark_flaw(proto_arena *arena, proto_candidate *candidate, const char *format, ...) {
    char message[sizeof arena->fault->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    candidate->flaw = proto_copy_text(arena, message, strlen(message));
    return candidate->flaw != NULL;
}

static bool scan_scalar(proto_scanner *json, proto_tensor *tensor) {
    double *value = proto_alloc(json->arena, 1, sizeof *value);
    *tensor = (proto_tensor){.name = tensor->name, .data = value, .dtype = QIPF_F64, .count = 1};
    return value && proto_scan_number(json, tensor->name, value);
}

bool proto_scan_candidate(proto_scanner *json, proto_candidate *candidate) {
    proto_tensor *tensor = &candidate->tensor;
    const char *name = tensor->name;
    if (proto_scan_peek(json) == PROTO_NUMBER) {
        return scan_scalar(json, tensor);
    }
    proto_fault *fault = json->arena->fault;
    proto_fault trial = {0};
    proto_scanner ahead = *json;
    json->arena->fault = &trial;
    bool numeric = proto_scan_tensor(&ahead, name, tensor);
    json->arena->fault = fault;
    if (numeric) {
        *json = ahead;
        return true;
    }
    tensor->name = name;
    if (trial.status != PROTO_BAD_REQUEST) {
        return PROTO_FAIL(fault, trial.status, "%s", trial.message);
    }
    return proto_mark_flaw(json->arena, candidate, "%s", trial.message) && proto_scan_skip(json);
}

bool proto_add_axis(proto_fault *fault, proto_tensor *declared, double length) {
    if (declared->axes == PROTO_MAX_AXES) {
        return PROTO_BAD(fault, "shape: expected at most %d axes, got more", PROTO_MAX_AXES);
    }
    if (length < 0 || length != floor(length)) {
        return PROTO_BAD(fault, "shape: expected whole numbers from 0, got %g", length);
    }
    declared->shape[declared->axes++] = length < 0x1p53 ? (size_t)length : SIZE_MAX;
    return true;
}

bool proto_count_values(proto_fault *fault, proto_tensor *declared) {
    declared->count = 1;
    for (size_t axis = 0; axis < declared->axes; axis++) {
        if (__builtin_mul_overflow(declared->count, declared->shape[axis], &declared->count) ||
            declared->count > SIZE_MAX / sizeof(double)) {
            return PROTO_BAD(fault, "shape: the number of values overflows");
        }
    }
    return true;
}

bool proto_scan_shape(proto_scanner *json, proto_tensor *declared) {
    proto_fault *fault = json->arena->fault;
    declared->axes = 0;
    proto_scan_open(json, PROTO_ARRAY, "shape");
    while (proto_scan_item(json)) {
        double length = 0;
        if (!proto_scan_number(json, "shape", &length) ||
            !proto_add_axis(fault, declared, length)) {
            return false;
        }
    }
    return proto_count_values(fault, declared) && proto_scan_ok(json);
}

bool proto_apply_shape(proto_fault *fault, const proto_tensor *declared, proto_tensor *tensor) {
    if (tensor->count != declared->count) {
        return PROTO_BAD(fault, "tensor '%.100s': its shape has %zu values, but its data has %zu",
                         tensor->name, declared->count, tensor->count);
    }
    bool nested = tensor->axes > 1 && tensor->axes == declared->axes;
    if (tensor->offsets ||
        (nested && memcmp(tensor->shape, declared->shape, tensor->axes * sizeof(size_t)) != 0)) {
        return PROTO_BAD(fault, "tensor '%.100s': its data is nested otherwise than its shape says",
                         tensor->name);
    }
    tensor->axes = declared->axes;
    memcpy(tensor->shape, declared->shape, sizeof tensor->shape);
    return true;
}

static bool reads_single_columns(const qipf_info *info) {
    return (info->output_width <= 1 || info->output_width == info->output_tensors.count) &&
           (info->activation_width <= 1 ||
            info->activation_width == info->activation_tensors.count);
}

/* How many rows the body holds. A tensor whose only axis has this length is taken as a column. */
static size_t batch_size(const proto_tensor_set *set, const qipf_info *info, bool unbatched) {
    size_t length = 0;
    bool agreed = true;
    for (size_t i = 0; i < set->count; i++) {
        const proto_tensor *tensor = &set->items[i].tensor;
        if (set->items[i].flaw || tensor->axes == 0) {
            continue;
        }
        if (tensor->axes > 1) {
            return tensor->shape[0];
        }
        agreed = agreed && (length == 0 || length == tensor->count);
        length = tensor->count;
    }
    bool batched = info ? reads_single_columns(info) : !unbatched;
    return batched && agreed ? length : 1;
}

bool proto_set_list(proto_arena *arena, const proto_tensor_set *set, const qipf_info *info,
                    const qipf_model *model, bool unbatched, tensor_list *list, const char **flaw) {
    named_tensor *items = proto_alloc(arena, set->count + 1, sizeof *items);
    if (!items) {
        return false;
    }
    size_t batch = batch_size(set, info, unbatched);
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++) {
        const proto_tensor *tensor = &set->items[i].tensor;
        if (!set->items[i].flaw && tensor->axes > 1) {
            items[count++] = proto_tensor_named(tensor);
        } else if (!set->items[i].flaw) {
            size_t rows = tensor->count == batch ? batch : 1;
            /* NOLINTNEXTLINE(*.DivideZero): an empty tensor has a flaw */
            qipf_matrix values = {tensor->data, rows, tensor->count / rows, tensor->dtype};
            items[count++] = (named_tensor){.name = tensor->name, .values = values};
        }
    }
    *list = (tensor_list){items, count};
    tensor_roles roles = tensor_roles_with(info, model);
    for (size_t i = 0; !*flaw && i < set->count; i++) {
        const proto_candidate *each = &set->items[i];
        bool marks = roles.reads != READS_ROWS && sequences_is_mask_or_lengths(each->tensor.name);
        if (each->flaw && (count == 0 || marks || tensor_has_role(&roles, each->tensor.name))) {
            *flaw = each->flaw;
        }
    }
    return true;
}
