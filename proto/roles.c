#include "roles.h"

#include "error.h"

#include <stdio.h>
#include <string.h>

enum { DESCRIPTION_SIZE = 240 };

tensor_roles tensor_roles_of_model(const qipf_info *info) {
    bool needs_outputs = info->output_width > 0 && !info->outputs_optional;
    return (tensor_roles){info->output_tensors, info->activation_tensors, !needs_outputs};
}

void tensors_describe(const tensor_list *tensors, char *text, size_t size) {
    snprintf(text, size, "no numeric tensor");
    for (size_t i = 0, used = 0; i < tensors->count && used < size; i++) {
        const named_tensor *tensor = &tensors->items[i];
        size_t columns = tensor->values.columns;
        used += (size_t)snprintf(text + used, size - used, "%s'%.60s' (%zu column%s)",
                                 i > 0 ? ", " : "", tensor->name, columns, columns == 1 ? "" : "s");
    }
}

static const qipf_matrix *find(const tensor_list *tensors, const char *name) {
    for (size_t i = 0; i < tensors->count; i++) {
        if (strcmp(tensors->items[i].name, name) == 0) {
            return &tensors->items[i].values;
        }
    }
    return NULL;
}

static void add(tensor_group *group, const qipf_matrix *part) {
    group->parts[group->count++] = part;
    group->rows = part->rows;
    group->columns += part->columns;
}

static qipf_status refuse_missing(const tensor_list *tensors, const char *name, qipf_error *error) {
    char present[DESCRIPTION_SIZE];
    tensors_describe(tensors, present, sizeof present);
    return QIPF_FAIL(error, QIPF_BAD_INPUT, "expected a tensor named '%.100s', but got %s", name,
                     present);
}

static qipf_status gather(const tensor_list *tensors, const qipf_names *names, const char *array,
                          tensor_group *group, qipf_error *error) {
    group->count = group->rows = group->columns = 0;
    const char *missing = NULL;
    for (size_t i = 0; i < names->count && i < QIPF_MAX_TENSOR_NAMES; i++) {
        const qipf_matrix *part = find(tensors, names->items[i]);
        if (!part) {
            missing = names->items[i];
        } else if (group->count > 0 && part->rows != group->rows) {
            return QIPF_FAIL(error, QIPF_BAD_INPUT,
                             "tensor '%.100s' has %zu rows, but the other %s have %zu",
                             names->items[i], part->rows, array, group->rows);
        } else {
            add(group, part);
        }
    }
    if (group->count > 0) {
        return missing ? refuse_missing(tensors, missing, error) : QIPF_OK;
    }
    const qipf_matrix *whole = find(tensors, array);
    if (whole) {
        add(group, whole);
    }
    return QIPF_OK;
}

static qipf_status refuse_unassigned(const tensor_list *tensors, const tensor_roles *roles,
                                     qipf_error *error) {
    const qipf_names *names = roles->outputs.count > 0 ? &roles->outputs : &roles->activations;
    if (names->count > 0) {
        return refuse_missing(tensors, names->items[0], error);
    }
    char present[DESCRIPTION_SIZE];
    tensors_describe(tensors, present, sizeof present);
    return QIPF_FAIL(error, QIPF_BAD_INPUT,
                     "expected tensors named 'outputs' and 'activations', but got %s; other names "
                     "are given to `qipf fit` with --output-tensors and --activation-tensors",
                     present);
}

qipf_status tensors_assign(const tensor_list *tensors, const tensor_roles *roles,
                           tensor_group *outputs, tensor_group *activations, qipf_error *error) {
    qipf_status status = gather(tensors, &roles->outputs, "outputs", outputs, error);
    if (status == QIPF_OK) {
        status = gather(tensors, &roles->activations, "activations", activations, error);
    }
    if (status != QIPF_OK) {
        return status;
    }
    if (outputs->count == 0 && activations->count == 0) {
        if (tensors->count != 1) {
            return refuse_unassigned(tensors, roles, error);
        }
        add(roles->lone_is_activations ? activations : outputs, &tensors->items[0].values);
    }
    if (outputs->count > 0 && activations->count > 0 && outputs->rows != activations->rows) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT, "outputs have %zu rows, but activations have %zu",
                         outputs->rows, activations->rows);
    }
    return QIPF_OK;
}

void tensor_group_row(const tensor_group *group, size_t row, double *out) {
    for (size_t i = 0; i < group->count; i++) {
        qipf_matrix_row(group->parts[i], row, out);
        out += group->parts[i]->columns;
    }
}
