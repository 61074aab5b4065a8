/* The headers of a message that is being passed on. */
#ifndef SERVER_UPSTREAM_HEADERS_H
#define SERVER_UPSTREAM_HEADERS_H

#include "proto/base/buffer.h"

typedef struct {
    const char *name;
    const char *value;
} header;

/* In order, with repeats. Start as `{.items.arena = arena}`. The text is not copied. */
typedef struct {
    proto_buffer items;
} header_list;

static inline size_t headers_count(const header_list *list) {
    return list->items.size / sizeof(header);
}

static inline header *headers_at(const header_list *list, size_t index) {
    return (header *)(void *)list->items.data + index;
}

void headers_add(header_list *list, const char *name, const char *value);
/* The first of that name, or NULL. */
const char *headers_find(const header_list *list, const char *name);
void headers_remove(header_list *list, const char *name);
/* Copies the text of a line such as `Name: value`, or of one that continues the last. */
void headers_add_line(header_list *list, const char *line, size_t size);
/* Removes those that concern one connection, or the framing of the body on it. */
void headers_remove_hop_by_hop(header_list *list);

/* Whether it can be a method or a header's name. */
bool is_http_token(const char *text);

#endif
