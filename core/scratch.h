/* Carves arrays out of one block. Run the same code first with no block, to learn its size. */
#ifndef QIPF_SCRATCH_H
#define QIPF_SCRATCH_H

#include <stddef.h>

/* In bytes. A vector that lies across two lines is read at half the speed. */
enum { QIPF_CACHE_LINE = 64 };

typedef struct {
    char *block;
    size_t used;
} qipf_scratch;

static inline void *qipf_carve(qipf_scratch *scratch, size_t count, size_t size) {
    void *start = scratch->block ? scratch->block + scratch->used : NULL;
    scratch->used += (count * size / QIPF_CACHE_LINE + 1) * QIPF_CACHE_LINE;
    return start;
}

#endif
