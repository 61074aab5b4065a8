#include "headers.h"

#include <ctype.h>
#include <strings.h>

void headers_add(header_list *list, const char *name, const char *value) {
    proto_write(&list->items, &(header){name, value}, sizeof(header));
}

const char *headers_find(const header_list *list, const char *name) {
    for (size_t i = 0; i < headers_count(list); i++) {
        if (strcasecmp(headers_at(list, i)->name, name) == 0) {
            return headers_at(list, i)->value;
        }
    }
    return NULL;
}

static void remove_named(header_list *list, const char *name, size_t length) {
    size_t kept = 0;
    for (size_t i = 0; i < headers_count(list); i++) {
        header each = *headers_at(list, i);
        if (strncasecmp(each.name, name, length) != 0 || each.name[length]) {
            *headers_at(list, kept++) = each;
        }
    }
    list->items.size = kept * sizeof(header);
}

void headers_remove(header_list *list, const char *name) {
    remove_named(list, name, strlen(name));
}

void headers_add_line(header_list *list, const char *line, size_t size) {
    while (size > 0 && isspace((unsigned char)line[size - 1])) {
        size--;
    }
    size_t count = headers_count(list);
    header *continued =
        count > 0 && isblank((unsigned char)*line) ? headers_at(list, count - 1) : NULL;
    size_t before = continued ? strlen(continued->value) : 0;
    char *text = proto_alloc(list->items.arena, before + size + 1, 1);
    if (!text) {
        list->items.failed = true;
        return;
    }
    memcpy(text + before, line, size);
    text[before + size] = '\0';
    if (continued) {
        continued->value = memcpy(text, continued->value, before);
        return;
    }
    char *value = strchr(text, ':');
    if (value) {
        *value++ = '\0';
        headers_add(list, text, value + strspn(value, " \t"));
    }
}

void headers_remove_hop_by_hop(header_list *list) {
    static const char *const always[] = {
        "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization", "TE",
        "Trailer",    "Upgrade",          "Transfer-Encoding",  "Content-Length"};
    proto_buffer named = {.arena = list->items.arena};
    for (size_t i = 0; i < headers_count(list); i++) {
        if (strcasecmp(headers_at(list, i)->name, "Connection") == 0) {
            proto_printf(&named, "connection,%s,", headers_at(list, i)->value);
        }
    }
    list->items.failed |= named.failed;
    for (const char *name = named.size && !named.failed ? named.data : ""; *name;) {
        size_t length = strcspn(name, ", \t");
        remove_named(list, name, length);
        name += length + strspn(name + length, ", \t");
    }
    for (size_t i = 0; i < sizeof always / sizeof *always; i++) {
        headers_remove(list, always[i]);
    }
}

bool is_http_token(const char *text) {
    const char *end = text;
    while (isalnum((unsigned char)*end) || (*end && strchr("!#$%&'*+-.^_`|~", *end))) {
        end++;
    }
    return end > text && !*end;
}
