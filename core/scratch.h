/* Carves arrays out of one block. Run the same code first with no block, to learn its size. */
#ifndef QIPF_SCRATCH_H
#define QIPF_SCRATCH_H

#include <stddef.h>

enum { QIPF_SCRATCH_ALIGNMENT = 64 };

typedef struct {
    char *block;
    size_t used;
} qipf_scratch;

static inline void *qipf_carve(qipf_scratch *scratch, size_t count, size_t size) {
    void *start = scratch->block ? scratch->block + scratch->used : NULL;
    scratch->used += (count * size / QIPF_SCRATCH_ALIGNMENT + 1) * QIPF_SCRATCH_ALIGNMENT;
    return start;
}

#endif
