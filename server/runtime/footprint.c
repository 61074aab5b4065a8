#include "footprint.h"

#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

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

/* False if the loader, a debugger or a tracer has patched one of the pages, since unmapping would
 * undo that. The flags are those of /proc/pid/pagemap in proc(5). */
static bool same_as_file(int page_map, size_t first_page, size_t end_page) {
    const uint64_t present_or_swapped = 3ULL << 62;
    const uint64_t from_file = 1ULL << 61;
    size_t count = end_page - first_page;
    uint64_t *pages = malloc(count * sizeof *pages);
    bool same =
        pages && pread(page_map, pages, count * sizeof *pages,
                       (off_t)(first_page * sizeof *pages)) == (ssize_t)(count * sizeof *pages);
    for (size_t i = 0; same && i < count; i++) {
        same = !(pages[i] & present_or_swapped) || (pages[i] & from_file);
    }
    free(pages);
    return same;
}

static int unmap_library(struct dl_phdr_info *library, size_t size, void *page_map) {
    (void)size;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    bool is_program = !library->dlpi_name[0];
    for (size_t i = 0; !is_program && i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        size_t start = library->dlpi_addr + segment->p_vaddr;
        size_t first = (start + page - 1) / page;
        size_t end = (start + segment->p_filesz) / page;
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && first < end &&
            same_as_file(*(const int *)page_map, first, end)) {
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers */
            madvise((void *)(first * page), (end - first) * page, MADV_DONTNEED);
        }
    }
    return 0;
}

void footprint_unmap_libraries(void) {
    int page_map = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    if (page_map >= 0) {
        dl_iterate_phdr(unmap_library, &page_map);
        close(page_map);
    }
}
