/* UTF-8 and JSON's escapes. */
#ifndef PROTO_JSON_TEXT_H
#define PROTO_JSON_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Whether a byte is ASCII and stands for itself in a string. */
static inline bool proto_is_plain(unsigned char byte) {
    return byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\';
}

/* The first byte that is not plain, or `end`. */
static inline const char *proto_pass_plain(const char *at, const char *end) {
    const uint64_t each = 0x0101010101010101;
    for (; end - at >= 8; at += 8) {
        uint64_t bytes = 0;
        memcpy(&bytes, at, sizeof bytes);
        /* A byte that is too low to subtract from gets its top bit. So may the bytes after it, but
         * only the first is wanted. */
        uint64_t others = bytes | (bytes - ' ' * each) | ((bytes ^ '"' * each) - each) |
                          ((bytes ^ '\\' * each) - each);
        if (others & 0x80 * each) {
            return at + __builtin_ctzll(others & 0x80 * each) / 8;
        }
    }
    while (at < end && proto_is_plain((unsigned char)*at)) {
        at++;
    }
    return at;
}

/* The length of the well-formed multi-byte sequence at `text`, or 0 (RFC 3629, section 4). It
 * reads no further than the first ASCII byte. */
size_t proto_utf8_length(const unsigned char *text);

/* Decodes one character of a string whose closing quote is still to come, into at most as many
 * bytes as it read. Returns where it ends, or NULL for bad UTF-8, a bad escape or a NUL. */
const char *proto_unescape(const char *at, char **out);

#endif
