/* gRPC's framing and headers. The first byte is the size of the pieces that the rest comes in. */
#include "fuzz.h"

#include "proto/grpc/framing.h"

/* However the bytes are cut, they are accepted only if they are one prefix and its message. */
static void read_message(const char *data, size_t size, size_t piece) {
    proto_grpc_reader reader = {0};
    proto_fault fault = {0};
    size_t taken = 0;
    bool accepted = true;
    for (size_t start = 0; accepted && start < size; start += piece) {
        const char *bytes = data + start;
        size_t count = size - start < piece ? size - start : piece;
        accepted = proto_grpc_read(&reader, &bytes, &count, &fault);
        fuzz_require(!accepted || count == 0 || bytes == data + PROTO_GRPC_PREFIX_BYTES + taken);
        taken += count;
    }
    accepted = accepted && proto_grpc_read_end(&reader, &fault);
    char prefix[PROTO_GRPC_PREFIX_BYTES];
    proto_grpc_write_prefix(prefix, size > 0 && data[0], (uint32_t)(size - sizeof prefix));
    fuzz_require(accepted == (size >= sizeof prefix && memcmp(data, prefix, sizeof prefix) == 0));
    fuzz_require(accepted ? taken == size - sizeof prefix : fault.status == PROTO_BAD_REQUEST);
}

/* The escaped text is printable, and stands for the same bytes. */
static void escape(const char *text) {
    char *escaped = malloc(3 * strlen(text) + 1);
    proto_grpc_escape(text, escaped);
    for (const char *next = escaped; *next; text++) {
        fuzz_require(*next >= ' ' && *next <= '~');
        bool plain = *next != '%';
        fuzz_require(*text ==
                     (plain ? *next : (char)strtol((char[]){next[1], next[2], 0}, NULL, 16)));
        next += plain ? 1 : 3;
    }
    fuzz_require(*text == '\0');
    free(escaped);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) {
        return 0;
    }
    read_message((const char *)data + 1, size - 1, (size_t)data[0] + 1);

    char *text = strndup((const char *)data + 1, size - 1);
    uint64_t nanoseconds = 0;
    if (proto_grpc_timeout(text, &nanoseconds)) {
        fuzz_require(nanoseconds >= strtoull(text, NULL, 10) && nanoseconds < UINT64_MAX / 2);
    }
    fuzz_require(!proto_grpc_is_content_type(text) || strcasestr(text, "application/grpc") == text);
    fuzz_require(!proto_grpc_lists(text, "gzip") || strcasestr(text, "gzip"));
    escape(text);
    free(text);
    return 0;
}
