#include "framing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_TIMEOUT_DIGITS = 8 };

bool proto_grpc_read(proto_grpc_reader *reader, const char **bytes, size_t *size,
                     proto_fault *fault) {
    for (; *size > 0 && !proto_grpc_has_prefix(reader); (*bytes)++, (*size)--) {
        reader->prefix[reader->prefix_size++] = (unsigned char)**bytes;
    }
    const unsigned char *prefix = reader->prefix;
    if (prefix[0] > 1) {
        return PROTO_BAD(fault, "the message's compressed flag: expected 0 or 1, got %d",
                         prefix[0]);
    }
    if (!proto_grpc_has_prefix(reader)) {
        return true;
    }
    reader->compressed = prefix[0] == 1;
    reader->length =
        (size_t)prefix[1] << 24 | (size_t)prefix[2] << 16 | (size_t)prefix[3] << 8 | prefix[4];
    if (*size > reader->length - reader->received) {
        return PROTO_BAD(fault, "expected one message, got more bytes after it");
    }
    reader->received += *size;
    return true;
}

bool proto_grpc_read_end(const proto_grpc_reader *reader, proto_fault *fault) {
    if (!proto_grpc_has_prefix(reader)) {
        return PROTO_BAD(fault, "expected one message, got %zu bytes", reader->prefix_size);
    }
    return reader->received == reader->length ||
           PROTO_BAD(fault, "the message is cut short: expected %zu bytes, got %zu", reader->length,
                     reader->received);
}

void proto_grpc_write_prefix(char prefix[PROTO_GRPC_PREFIX_BYTES], bool compressed,
                             uint32_t length) {
    prefix[0] = (char)compressed;
    for (size_t i = PROTO_GRPC_PREFIX_BYTES - 1; i > 0; i--, length >>= 8) {
        prefix[i] = (char)(length & 0xff);
    }
}

bool proto_grpc_timeout(const char *text, uint64_t *nanoseconds) {
    static const char units[] = "HMSmun";
    static const uint64_t scales[] = {3600000000000, 60000000000, 1000000000, 1000000, 1000, 1};
    size_t digits = strspn(text, "0123456789");
    const char *unit = text[digits] ? strchr(units, text[digits]) : NULL;
    if (digits == 0 || digits > MAX_TIMEOUT_DIGITS || !unit || text[digits + 1]) {
        return false;
    }
    uint64_t century = scales[0] * 24 * 365 * 100;
    uint64_t scale = scales[unit - units];
    uint64_t count = strtoull(text, NULL, 10);
    *nanoseconds = count > century / scale ? century : count * scale;
    return true;
}

bool proto_grpc_is_content_type(const char *text) {
    size_t length = strcspn(text, "; ");
    static const char longer[] = "application/grpc+proto";
    return (length == strlen("application/grpc") || length == strlen(longer)) &&
           strncasecmp(text, longer, length) == 0;
}

bool proto_grpc_lists(const char *list, const char *coding) {
    while (*list) {
        size_t length = strcspn(list, ", \t");
        if (length == strlen(coding) && strncasecmp(list, coding, length) == 0) {
            return true;
        }
        list += length + (list[length] != '\0');
    }
    return false;
}

void proto_grpc_escape(const char *text, char *out) {
    for (size_t i = 0; text[i]; i++) {
        unsigned char byte = (unsigned char)text[i];
        /* HTTP/2 forbids a space at either end of a value. */
        bool outer_space = byte == ' ' && (i == 0 || !text[i + 1]);
        if (byte < ' ' || byte > '~' || byte == '%' || outer_space) {
            out += snprintf(out, sizeof "%FF", "%%%02X", byte);
        } else {
            *out++ = (char)byte;
        }
    }
    *out = '\0';
}
