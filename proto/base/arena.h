/* All the memory of one request: capped, charged to a shared budget and freed at once. */
#ifndef PROTO_BASE_ARENA_H
#define PROTO_BASE_ARENA_H

#include "fault.h"

#include <stdatomic.h>

/* What all requests in flight may hold together. Large requests leave the last eighth free, so
 * that they cannot shut small ones out. */
typedef struct {
    atomic_size_t used;
    size_t limit;
} proto_budget;

enum { PROTO_SMALL_REQUEST_BYTES = 512 * 1024 };

typedef struct proto_block proto_block;

/* Set the fields that you need and leave the rest zero. One thread uses it at a time,
 * and it does not move while it holds memory. */
typedef struct {
    proto_fault *fault;   /* told of a failed allocation: 413 past `limit`, else 503. Optional */
    size_t limit;         /* 0 is none */
    proto_budget *budget; /* optional */

    size_t held;
    size_t null_row_values; /* that `null` rows have stood for; tensors/tensor.c limits them */
    proto_block *blocks;
    char *spare;
    size_t spare_size;
} proto_arena;

/* Aligned as malloc aligns, and not zeroed. NULL, with the fault set, on failure. */
void *proto_alloc(proto_arena *arena, size_t count, size_t size);
void *proto_copy(proto_arena *arena, const void *bytes, size_t size);
/* A copy with a NUL after it. */
char *proto_copy_text(proto_arena *arena, const char *text, size_t length);

/* Like realloc, for memory that grows. `memory` is NULL or came from this function. */
void *proto_resize(proto_arena *arena, void *memory, size_t size);

/* Frees everything, or everything but `keep`, which came from proto_resize. The arena stays
 * usable. */
void proto_arena_clear(proto_arena *arena, const void *keep);

/* While it is wanted, this thread keeps up to half a megabyte of small blocks to use again, since
 * malloc is slow at those sizes. Turn it off before the thread ends. */
void proto_keep_blocks(bool wanted);

/* Gives the system the whole pages in a range that will not be read again. Freeing megabytes in one
 * call would hold a thread for milliseconds. */
void proto_discard(void *memory, size_t size);

#endif
