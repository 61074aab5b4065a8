#include "safetensors.h"

#include "error.h"

#include <stdlib.h>
#include <string.h>

/* The format's own limit. */
enum { MAX_HEADER_BYTES = 100000000 };

static const char *const dtype_names[] = {"F64", "F32", "F16", "BF16", "I64", "I32",  "I16",
                                          "I8",  "U64", "U32", "U16",  "U8",  "BOOL", NULL};

qipf_status qipf_safetensors_header_end(const void *prefix, uint64_t file_size, size_t *end,
                                        qipf_error *error) {
    if (file_size <= QIPF_SAFETENSORS_PREFIX) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT, "truncated or empty: it holds only %u bytes",
                         (unsigned)file_size);
    }
    uint64_t length = 0;
    memcpy(&length, prefix, sizeof length);
    if (length < 2 || length > MAX_HEADER_BYTES) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT, "not a safetensors file");
    }
    if (length > file_size - QIPF_SAFETENSORS_PREFIX) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT, "truncated: the file ends inside its header");
    }
    *end = QIPF_SAFETENSORS_PREFIX + (size_t)length;
    return QIPF_OK;
}

static bool read_shape(const json_t *shape, qipf_tensor *tensor) {
    tensor->axes = json_array_size(shape);
    tensor->count = 1;
    if (!json_is_array(shape) || tensor->axes > QIPF_SAFETENSORS_MAX_AXES) {
        return false;
    }
    for (size_t axis = 0; axis < tensor->axes; axis++) {
        const json_t *length = json_array_get(shape, axis);
        if (!json_is_integer(length) || json_integer_value(length) < 0) {
            return false;
        }
        tensor->shape[axis] = (size_t)json_integer_value(length);
        if (__builtin_mul_overflow(tensor->count, tensor->shape[axis], &tensor->count)) {
            return false;
        }
    }
    return true;
}

static qipf_status read_tensor(json_t *entry, size_t data_start, uint64_t file_size,
                               qipf_tensor *tensor, qipf_error *error) {
    json_t *shape = NULL;
    json_int_t begin = 0;
    json_int_t end = 0;
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &tensor->dtype_name, "shape", &shape,
                    "data_offsets", &begin, &end) != 0 ||
        begin < 0 || end < begin || !read_shape(shape, tensor)) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT, "tensor '%.100s' has a malformed header entry",
                         tensor->name);
    }
    if ((uint64_t)end > file_size - data_start) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT, "truncated: the file ends inside tensor '%.100s'",
                         tensor->name);
    }
    tensor->offset = data_start + (uint64_t)begin;
    int dtype = qipf_name_index(dtype_names, tensor->dtype_name);
    tensor->known_dtype = dtype >= 0;
    if (!tensor->known_dtype) {
        return QIPF_OK;
    }
    tensor->dtype = (qipf_dtype)dtype;
    size_t bytes = 0;
    if (__builtin_mul_overflow(tensor->count, qipf_dtype_size(tensor->dtype), &bytes) ||
        bytes != (uint64_t)(end - begin)) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT,
                         "the shape of tensor '%.100s' disagrees with its %lld bytes", tensor->name,
                         (long long)(end - begin));
    }
    return QIPF_OK;
}

qipf_status qipf_safetensors_parse(const void *start, uint64_t file_size, qipf_safetensors *file,
                                   qipf_error *error) {
    *file = (qipf_safetensors){0};
    size_t data_start = 0;
    qipf_status status = qipf_safetensors_header_end(start, file_size, &data_start, error);
    if (status != QIPF_OK) {
        return status;
    }
    file->header = json_loadb((const char *)start + QIPF_SAFETENSORS_PREFIX,
                              data_start - QIPF_SAFETENSORS_PREFIX, JSON_REJECT_DUPLICATES, NULL);
    file->tensors = calloc(json_object_size(file->header) + 1, sizeof *file->tensors);
    if (!json_is_object(file->header)) {
        status = QIPF_FAIL(error, QIPF_BAD_INPUT,
                           "not a safetensors file, or damaged: its header is not a JSON object");
    } else if (!file->tensors) {
        status = QIPF_OUT_OF_MEMORY(error);
    }
    for (void *member = json_object_iter(file->header); member && status == QIPF_OK;
         member = json_object_iter_next(file->header, member)) {
        const char *name = json_object_iter_key(member);
        if (strcmp(name, "__metadata__") == 0) {
            file->metadata = json_object_iter_value(member);
            continue;
        }
        qipf_tensor *tensor = &file->tensors[file->count++];
        tensor->name = name;
        status = read_tensor(json_object_iter_value(member), data_start, file_size, tensor, error);
    }
    if (status != QIPF_OK) {
        qipf_safetensors_free(file);
    }
    return status;
}

const qipf_tensor *qipf_safetensors_find(const qipf_safetensors *file, const char *name) {
    for (size_t i = 0; i < file->count; i++) {
        if (strcmp(file->tensors[i].name, name) == 0) {
            return &file->tensors[i];
        }
    }
    return NULL;
}

void qipf_safetensors_free(qipf_safetensors *file) {
    json_decref(file->header);
    free(file->tensors);
    *file = (qipf_safetensors){0};
}
