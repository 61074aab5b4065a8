#include "footprint.h"

#include <malloc.h>
#include <stdlib.h>

enum { OWN_MAPPING_BYTES = 1 << 20, KEPT_BYTES = 4 << 20, TRIMMING_BLOCK_BYTES = 64 << 10 };

void footprint_limit_heap(void) {
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
    mallopt(M_TRIM_THRESHOLD, KEPT_BYTES);
#endif
}

void footprint_trim_heap(void) {
#ifdef __GLIBC__
    /* malloc_trim passes over the end of a thread's own heap. Only freeing a large block cuts that.
     */
    mallopt(M_TRIM_THRESHOLD, 0);
    void *volatile block = malloc(TRIMMING_BLOCK_BYTES);
    free(block);
    mallopt(M_TRIM_THRESHOLD, KEPT_BYTES);
    malloc_trim(0);
#endif
}
