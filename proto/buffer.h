/* Bytes that grow inside an arena, and JSON text written into them. */
#ifndef PROTO_BUFFER_H
#define PROTO_BUFFER_H

#include "arena.h"

#include <jansson.h>
#include <string.h>

/* Start as `{.arena = arena}`. After a failed write the others do nothing, so check `failed`
 * once, at the end. Set `size` to 0 to use it again. */
typedef struct {
    proto_arena *arena;
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
} proto_buffer;

bool proto_buffer_grow(proto_buffer *buffer, size_t more);

/* Room for `more` bytes, or NULL. Add what you wrote there to `size`. */
static inline char *proto_reserve(proto_buffer *buffer, size_t more) {
    bool fits = buffer->data && more <= buffer->capacity - buffer->size;
    return fits || proto_buffer_grow(buffer, more) ? buffer->data + buffer->size : NULL;
}

static inline void proto_write(proto_buffer *buffer, const void *bytes, size_t size) {
    char *room = proto_reserve(buffer, size);
    if (room) {
        memcpy(room, bytes, size);
        buffer->size += size;
    }
}

static inline void proto_write_text(proto_buffer *buffer, const char *text) {
    proto_write(buffer, text, strlen(text));
}

void proto_printf(proto_buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Quoted and escaped. Bytes that are not UTF-8 become U+FFFD. */
void proto_write_string(proto_buffer *buffer, const char *text);
/* `prefix`, such as `,"id":`, and the string; or nothing if `text` is NULL. */
static inline void proto_write_member(proto_buffer *buffer, const char *prefix, const char *text) {
    if (text) {
        proto_write_text(buffer, prefix);
        proto_write_string(buffer, text);
    }
}
/* As proto_format_double. */
void proto_write_double(proto_buffer *buffer, double value);
void proto_write_integer(proto_buffer *buffer, int64_t value);
/* `[1.0,2.5]` */
void proto_write_doubles(proto_buffer *buffer, const double *values, size_t count);
/* Compact. A NULL value, which is how jansson fails, fails the buffer. */
void proto_write_json(proto_buffer *buffer, const json_t *value);

#endif
