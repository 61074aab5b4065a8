/* An upstream's header lines, on their way through the proxy. */
#include "fuzz.h"

#include "server/upstream/headers.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    proto_fault fault = {0};
    proto_arena arena = {.fault = &fault};
    header_list list = {.items.arena = &arena};
    const char *end = (const char *)data + size;
    for (const char *line = (const char *)data, *next = NULL; line < end; line = next) {
        const char *line_feed = memchr(line, '\n', (size_t)(end - line));
        next = line_feed ? line_feed + 1 : end;
        headers_add_line(&list, line, (size_t)(next - line));
    }
    headers_remove_hop_by_hop(&list);
    fuzz_require(!headers_find(&list, "Connection") && !headers_find(&list, "Transfer-Encoding"));
    for (size_t i = 0; i < headers_count(&list); i++) {
        const header *each = headers_at(&list, i);
        fuzz_require(!strchr(each->name, '\n') && !strchr(each->value, '\n'));
    }
    proto_arena_clear(&arena, NULL);
    return 0;
}
