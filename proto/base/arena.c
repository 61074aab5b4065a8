#include "arena.h"

#include "progress.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    /* Small allocations are cut from shared blocks of this size. */
    SHARED_BLOCK_BYTES = 4096,
    SMALL_ALLOCATION_BYTES = 1024,
    MOST_KEPT_BLOCKS = 128,
    /* A larger block is given back in pieces of this size, each some tens of microseconds. */
    DISCARD_BYTES = 1024 * 1024
};

struct proto_block {
    proto_block *next;
    proto_block **link; /* the pointer that leads here */
    size_t size;        /* with this header */
    bool standard;      /* it has STANDARD_BYTES, even if `size` is less */
    alignas(max_align_t) char data[];
};

enum { STANDARD_BYTES = sizeof(proto_block) + SHARED_BLOCK_BYTES };

/* ---- Blocks that are kept for the next request ---- */

static _Thread_local struct {
    bool wanted;
    size_t count;
    proto_block *first;
} kept;

static proto_block *take_kept(void) {
    proto_block *block = kept.first;
    kept.first = block->next;
    kept.count--;
    return block;
}

void proto_keep_blocks(bool wanted) {
    kept.wanted = wanted;
    while (!wanted && kept.first) {
        free(take_kept());
    }
}

/* As realloc. */
static proto_block *resize_block(proto_block *old, size_t size) {
    bool standard = size <= STANDARD_BYTES && (old ? old->standard : kept.wanted);
    proto_block *block = !standard    ? realloc(old, size)
                         : old        ? old
                         : kept.first ? take_kept()
                                      : malloc(STANDARD_BYTES);
    if (block) {
        block->standard = standard;
    }
    return block;
}

static bool keep_block(proto_block *block) {
    if (!block->standard || !kept.wanted || kept.count == MOST_KEPT_BLOCKS) {
        return false;
    }
    block->next = kept.first;
    kept.first = block;
    kept.count++;
    return true;
}

/* ---- Arenas ---- */

static bool refuse_size(proto_arena *arena, size_t limit) {
    return PROTO_FAIL(arena->fault, PROTO_TOO_LARGE,
                      "the request needs more than the %zu bytes of memory that one request may "
                      "use; send fewer rows at a time",
                      limit);
}

static bool refuse_for_now(proto_arena *arena) {
    return PROTO_FAIL(arena->fault, PROTO_UNAVAILABLE,
                      "other requests hold all the memory; try again shortly");
}

static bool charge(proto_arena *arena, size_t bytes) {
    size_t held = arena->held + bytes;
    if (arena->limit && held > arena->limit) {
        return refuse_size(arena, arena->limit);
    }
    proto_budget *budget = arena->budget;
    if (budget) {
        size_t large_limit = budget->limit - budget->limit / 8;
        if (held > large_limit) {
            return refuse_size(arena, large_limit);
        }
        size_t limit = held > PROTO_SMALL_REQUEST_BYTES ? large_limit : budget->limit;
        size_t used = atomic_load(&budget->used);
        do {
            if (used + bytes > limit) {
                return refuse_for_now(arena);
            }
        } while (!atomic_compare_exchange_weak(&budget->used, &used, used + bytes));
    }
    arena->held = held;
    return true;
}

static void refund(proto_arena *arena, size_t bytes) {
    arena->held -= bytes;
    if (arena->budget) {
        atomic_fetch_sub(&arena->budget->used, bytes);
    }
}

void *proto_resize(proto_arena *arena, void *memory, size_t size) {
    if (size > SIZE_MAX / 4) {
        refuse_size(arena, arena->limit ? arena->limit : SIZE_MAX / 4);
        return NULL;
    }
    proto_block *old = memory ? (proto_block *)memory - 1 : NULL;
    size_t old_size = old ? old->size : 0;
    size += sizeof(proto_block);
    size_t growth = size > old_size ? size - old_size : 0;
    if (!charge(arena, growth)) {
        return NULL;
    }
    proto_block *block = resize_block(old, size);
    if (!block) {
        refund(arena, growth);
        refuse_for_now(arena);
        return NULL;
    }
    if (size < old_size) {
        refund(arena, old_size - size);
    }
    if (!memory) {
        block->next = arena->blocks;
        block->link = &arena->blocks;
    }
    block->size = size;
    *block->link = block;
    if (block->next) {
        block->next->link = &block->next;
    }
    return block->data;
}

void *proto_alloc(proto_arena *arena, size_t count, size_t size) {
    if (__builtin_mul_overflow(count, size, &size)) {
        size = SIZE_MAX;
    }
    if (size > SMALL_ALLOCATION_BYTES) {
        return proto_resize(arena, NULL, size);
    }
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (!arena->spare || size > arena->spare_size) {
        arena->spare = proto_resize(arena, NULL, SHARED_BLOCK_BYTES);
        arena->spare_size = SHARED_BLOCK_BYTES;
        if (!arena->spare) {
            return NULL;
        }
    }
    void *memory = arena->spare;
    arena->spare += size;
    arena->spare_size -= size;
    return memory;
}

void *proto_copy(proto_arena *arena, const void *bytes, size_t size) {
    void *copy = proto_alloc(arena, size, 1);
    return copy ? memcpy(copy, bytes, size) : NULL;
}

char *proto_copy_text(proto_arena *arena, const char *text, size_t length) {
    char *copy = proto_alloc(arena, length + 1, 1);
    if (copy) {
        memcpy(copy, text, length);
        copy[length] = '\0';
    }
    return copy;
}

void proto_discard(void *memory, size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t lead = -(uintptr_t)memory % page;
    if (size >= lead + page) {
        madvise((char *)memory + lead, (size - lead) / page * page, MADV_DONTNEED);
    }
}

static void free_block(proto_block *block) {
    size_t size = block->size - sizeof *block;
    for (size_t done = 0; size - done > DISCARD_BYTES; done += DISCARD_BYTES) {
        proto_discard(block->data + done, DISCARD_BYTES);
        proto_progress(PROTO_PAUSE_BYTES);
    }
    if (!keep_block(block)) {
        free(block);
    }
}

void proto_arena_clear(proto_arena *arena, const void *keep) {
    proto_block *block = arena->blocks;
    arena->blocks = NULL;
    arena->spare = NULL;
    arena->null_row_values = 0;
    size_t freed = 0;
    while (block) {
        proto_block *next = block->next;
        if (block->data == keep) {
            block->next = NULL;
            block->link = &arena->blocks;
            arena->blocks = block;
        } else {
            freed += block->size;
            free_block(block);
        }
        block = next;
    }
    refund(arena, freed);
}
