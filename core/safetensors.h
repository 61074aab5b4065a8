/* The safetensors container: 8 bytes of header length, a JSON header, then the data. */
#ifndef QIPF_SAFETENSORS_H
#define QIPF_SAFETENSORS_H

#include "qipf.h"

#include <jansson.h>

enum { QIPF_SAFETENSORS_PREFIX = 8, QIPF_SAFETENSORS_MAX_AXES = 8 };

typedef struct {
    const char *name;
    const char *dtype_name;
    bool known_dtype; /* false for 8-bit floats and the like, whose size is then unchecked */
    qipf_dtype dtype;
    size_t axes;
    size_t shape[QIPF_SAFETENSORS_MAX_AXES];
    size_t count;
    uint64_t offset; /* from the start of the file; the whole tensor lies inside the file */
} qipf_tensor;

typedef struct {
    qipf_tensor *tensors; /* in the header's order */
    size_t count;
    json_t *metadata; /* borrowed from `header`; NULL if there is none */
    json_t *header;
} qipf_safetensors;

/* From the first 8 bytes: how much of the file's start qipf_safetensors_parse reads. */
qipf_status qipf_safetensors_header_end(const void *prefix, uint64_t file_size, size_t *end,
                                        qipf_error *error);
qipf_status qipf_safetensors_parse(const void *start, uint64_t file_size, qipf_safetensors *file,
                                   qipf_error *error);
const qipf_tensor *qipf_safetensors_find(const qipf_safetensors *file, const char *name);
void qipf_safetensors_free(qipf_safetensors *file);

#endif
