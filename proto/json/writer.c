#include "writer.h"

#include "number.h"
#include "text.h"

static size_t unescaped_length(const unsigned char *text) {
    size_t length = 0;
    for (size_t step = 1; step > 0; length += step) {
        unsigned char byte = text[length];
        step = byte >= 0x80 ? proto_utf8_length(text + length) : proto_is_plain(byte);
    }
    return length;
}

static void write_escaped(proto_buffer *buffer, const char *text) {
    proto_write_text(buffer, "\"");
    for (const unsigned char *at = (const unsigned char *)text;; at++) {
        size_t length = unescaped_length(at);
        proto_write(buffer, at, length);
        at += length;
        if (*at == '\0') {
            break;
        }
        if (*at == '"' || *at == '\\') {
            proto_printf(buffer, "\\%c", *at);
        } else {
            proto_printf(buffer, "\\u%04x", *at < ' ' ? *at : 0xfffdU);
        }
    }
    proto_write_text(buffer, "\"");
}

void proto_write_string(proto_buffer *buffer, const char *text) {
    size_t length = strlen(text);
    if (proto_pass_plain(text, text + length) != text + length) {
        write_escaped(buffer, text);
        return;
    }
    char *room = proto_reserve(buffer, length + 2);
    if (room) {
        buffer->size += length + 2;
        room[0] = room[length + 1] = '"';
        /* NOLINTNEXTLINE(bugprone-not-null-terminated-result): a quote ends it */
        memcpy(room + 1, text, length);
    }
}

void proto_write_double(proto_buffer *buffer, double value) {
    char *room = proto_reserve(buffer, PROTO_NUMBER_ROOM);
    if (room) {
        buffer->size += proto_format_double(value, room);
    }
}

void proto_write_integer(proto_buffer *buffer, int64_t value) {
    char *room = proto_reserve(buffer, PROTO_NUMBER_ROOM);
    if (room) {
        buffer->size += proto_format_integer(value, room);
    }
}

void proto_write_doubles(proto_buffer *buffer, const double *values, size_t count) {
    proto_write_text(buffer, "[");
    for (size_t i = 0; i < count; i++) {
        if (i > 0) {
            proto_write_text(buffer, ",");
        }
        proto_write_double(buffer, values[i]);
    }
    proto_write_text(buffer, "]");
}
