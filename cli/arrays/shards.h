/* The files of a checkpoint, and their tensors as streams, so that none is ever held whole. */
#ifndef QIPF_CLI_SHARDS_H
#define QIPF_CLI_SHARDS_H

#include "formats.h"

#include <stdio.h>

qipf_status list_shards(const char *path, word_list *shards, qipf_error *error);

typedef struct {
    const char *name;
    const char *unread_type; /* a kind of float that is not read, or NULL */
    bool floating;
    npy_header layout; /* a safetensors entry is described in the same terms */

    FILE *file;
    zip_file_t *member;
} tensor_stream;

/* The next `count` values, in the order in which they are stored. `raw` has room for as many. */
qipf_status tensor_read(tensor_stream *tensor, size_t count, void *raw, double *values,
                        qipf_error *error);
/* After the last value. */
qipf_status tensor_check_end(tensor_stream *tensor, qipf_error *error);

typedef qipf_status tensor_visitor(void *context, tensor_stream *tensor, qipf_error *error);
qipf_status visit_tensors(const char *path, tensor_visitor *visit, void *context,
                          qipf_error *error);

#endif
