#include "buffer.h"

#include "number.h"
#include "text.h"

#include <stdarg.h>
#include <stdio.h>

enum { FIRST_CAPACITY = 960, DOUBLING_LIMIT = 4 << 20 };

bool proto_buffer_grow(proto_buffer *buffer, size_t more) {
    /* Spare capacity is charged to the budget, so a large buffer grows in smaller steps. */
    size_t step = buffer->capacity < DOUBLING_LIMIT ? buffer->capacity : buffer->capacity / 8;
    size_t capacity = buffer->capacity ? buffer->capacity + step : FIRST_CAPACITY;
    if (more > capacity - buffer->size && __builtin_add_overflow(buffer->size, more, &capacity)) {
        capacity = SIZE_MAX;
    }
    char *data = buffer->failed ? NULL : proto_resize(buffer->arena, buffer->data, capacity);
    if (!data) {
        buffer->failed = true;
        buffer->capacity = buffer->size;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void proto_printf(proto_buffer *buffer, const char *format, ...) {
    size_t needed = 1;
    for (char *room = NULL; (room = proto_reserve(buffer, needed));) {
        size_t available = buffer->capacity - buffer->size;
        va_list arguments;
        va_start(arguments, format);
        size_t length = (size_t)vsnprintf(room, available, format, arguments);
        va_end(arguments);
        if (length < available) {
            buffer->size += length;
            return;
        }
        needed = length + 1;
    }
}

static size_t unescaped_length(const unsigned char *text) {
    size_t length = 0;
    for (size_t step = 1; step > 0; length += step) {
        unsigned char byte = text[length];
        step = byte >= 0x80 ? proto_utf8_length(text + length)
                            : byte >= ' ' && byte != '"' && byte != '\\';
    }
    return length;
}

void proto_write_string(proto_buffer *buffer, const char *text) {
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

static int write_piece(const char *bytes, size_t size, void *context) {
    proto_buffer *buffer = context;
    proto_write(buffer, bytes, size);
    return buffer->failed ? -1 : 0;
}

void proto_write_json(proto_buffer *buffer, const json_t *value) {
    size_t flags = JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15);
    if (!value || json_dump_callback(value, write_piece, buffer, flags) != 0) {
        buffer->failed = true;
    }
}
