#include "splice.h"

#include <stdlib.h>

/* ---- Finding ---- */

/* Passes an object or a list by its brackets alone, since reading its numbers costs far more. */
static bool pass_brackets(proto_scanner *json) {
    static const bool matters[256] = {['"'] = 1, ['['] = 1, [']'] = 1, ['{'] = 1, ['}'] = 1};
    enum { STRIDE = 4096 };
    for (size_t depth = 0; json->at < json->end && proto_scan_ok(json);) {
        const char *at = json->at;
        const char *stop = json->end - at > STRIDE ? at + STRIDE : json->end - 1;
        while (at < stop && !matters[(unsigned char)*at]) {
            at++;
        }
        proto_progress((size_t)(at - json->at) + 1);
        json->at = at;
        if (*at == '"') {
            proto_scan_skip(json);
            continue;
        }
        json->at++;
        depth += *at == '[' || *at == '{';
        if ((*at == ']' || *at == '}') && --depth == 0) {
            return true;
        }
    }
    return PROTO_BAD(json->arena->fault, "invalid JSON: a bracket is never closed");
}

static bool read_entry(proto_scanner *json, proto_kind container, proto_entry *entry) {
    *entry = (proto_entry){.start = json->at};
    if (!(container == PROTO_OBJECT ? proto_scan_member(json, &entry->key)
                                    : proto_scan_item(json))) {
        return false;
    }
    proto_kind kind = proto_scan_peek(json);
    entry->start =
        entry->key ? memchr(entry->start, '"', (size_t)(json->at - entry->start)) : json->at;
    entry->value = *json;
    bool passed =
        kind == PROTO_OBJECT || kind == PROTO_ARRAY ? pass_brackets(json) : proto_scan_skip(json);
    entry->end = json->at;
    return passed;
}

bool proto_list_entries(proto_scanner *json, proto_kind kind, const char *field,
                        proto_entries *entries) {
    proto_buffer list = {.arena = json->arena};
    proto_scan_open(json, kind, field);
    *entries = (proto_entries){.tail = json->at};
    for (proto_entry entry; read_entry(json, kind, &entry);) {
        proto_write(&list, &entry, sizeof entry);
        entries->tail = entry.end;
    }
    if (!proto_scan_ok(json)) {
        return false;
    }
    entries->items = (proto_entry *)(void *)list.data;
    entries->count = entries->kept = list.size / sizeof(proto_entry);
    return true;
}

static bool is_kind(const proto_entry *entry, proto_kind kind, proto_scanner *json) {
    if (entry) {
        *json = entry->value;
    }
    return entry && proto_scan_peek(json) == kind;
}

bool proto_list_inside(const proto_entry *entry, proto_kind kind, proto_entries *entries) {
    proto_scanner json;
    *entries = (proto_entries){0};
    return is_kind(entry, kind, &json) && proto_list_entries(&json, kind, "", entries);
}

proto_entry *proto_find_entry(const proto_entries *entries, const char *key) {
    for (size_t i = entries->count; i-- > 0;) {
        if (entries->items[i].key && strcmp(entries->items[i].key, key) == 0) {
            return &entries->items[i];
        }
    }
    return NULL;
}

const char *proto_entry_text(const proto_entry *entry) {
    proto_scanner json;
    const char *text = NULL;
    return is_kind(entry, PROTO_STRING, &json) && proto_scan_string(&json, "", &text) ? text : NULL;
}

bool proto_entry_is_true(const proto_entry *entry) {
    proto_scanner json;
    return is_kind(entry, PROTO_BOOLEAN, &json) && *json.at == 't';
}

double proto_entry_number(const proto_entry *entry, double otherwise) {
    proto_scanner json;
    double number = 0;
    bool found = is_kind(entry, PROTO_NUMBER, &json) && proto_scan_number(&json, "", &number);
    return found ? number : otherwise;
}

/* ---- Editing ---- */

typedef struct {
    const char *from;
    const char *to;
    size_t order;
    size_t text_start;
    size_t text_end; /* set in the sorted copy */
} cut;

proto_buffer *proto_edit_range(proto_edits *edits, const char *from, const char *to) {
    cut made = {from, to, edits->cuts.size, edits->text.size, 0};
    proto_write(&edits->cuts, &made, sizeof made);
    return &edits->text;
}

proto_buffer *proto_edit_replace(proto_edits *edits, const proto_entry *entry) {
    return proto_edit_range(edits, entry->value.at, entry->end);
}

/* An entry goes with the comma before it. Whichever is then first loses its comma too. */
void proto_edit_remove(proto_edits *edits, proto_entries *entries, proto_entry *entry) {
    if (!entry || entry->removed) {
        return;
    }
    entry->removed = true;
    entries->kept--;
    if (entry != &entries->items[entries->first_kept]) {
        proto_edit_range(edits, entry[-1].end, entry->end);
        return;
    }
    while (entries->first_kept < entries->count && entries->items[entries->first_kept].removed) {
        entries->first_kept++;
    }
    bool any_left = entries->first_kept < entries->count;
    proto_edit_range(edits, entry->start,
                     any_left ? entries->items[entries->first_kept].start : entries->tail);
}

proto_buffer *proto_edit_append(proto_edits *edits, proto_entries *entries, const char *key) {
    proto_buffer *text = proto_edit_range(edits, entries->tail, entries->tail);
    proto_write(text, ",", entries->kept++ > 0);
    if (key) {
        proto_write_string(text, key);
        proto_write_text(text, ":");
    }
    return text;
}

proto_buffer *proto_edit_set(proto_edits *edits, proto_entries *entries, const char *key) {
    const proto_entry *entry = proto_find_entry(entries, key);
    return entry && !entry->removed ? proto_edit_replace(edits, entry)
                                    : proto_edit_append(edits, entries, key);
}

/* At one place, insertions come first, in the order they were made; then the widest cut. */
static int by_place(const void *left, const void *right) {
    const cut *a = left;
    const cut *b = right;
    if (a->from != b->from) {
        return a->from < b->from ? -1 : 1;
    }
    if (a->to != b->to) {
        return a->to == a->from || (b->to != b->from && a->to > b->to) ? -1 : 1;
    }
    return a->order < b->order ? -1 : a->order > b->order;
}

/* The cuts in order, with those that overlap joined to the first. Returns how many. */
static size_t settle(const proto_edits *edits, cut **settled) {
    size_t count = edits->cuts.size / sizeof(cut);
    cut *cuts = *settled =
        count ? proto_copy(edits->cuts.arena, edits->cuts.data, edits->cuts.size) : NULL;
    if (!cuts) {
        return 0;
    }
    for (size_t i = 0; i < count; i++) {
        cuts[i].text_end = i + 1 < count ? cuts[i + 1].text_start : edits->text.size;
    }
    qsort(cuts, count, sizeof *cuts, by_place);
    size_t last = 0;
    for (size_t i = 1; i < count; i++) {
        if (cuts[i].from >= cuts[last].to) {
            cuts[++last] = cuts[i];
        } else if (cuts[i].to > cuts[last].to) {
            cuts[last].to = cuts[i].to;
        }
    }
    return last + 1;
}

ptrdiff_t proto_edits_growth(const proto_edits *edits) {
    cut *cuts = NULL;
    ptrdiff_t growth = 0;
    for (size_t i = 0, count = settle(edits, &cuts); i < count; i++) {
        growth += (ptrdiff_t)(cuts[i].text_end - cuts[i].text_start) - (cuts[i].to - cuts[i].from);
    }
    return growth;
}

bool proto_edits_apply(const proto_edits *edits, const char *start, const char *end,
                       proto_buffer *out) {
    cut *cuts = NULL;
    size_t count = settle(edits, &cuts);
    if (edits->cuts.arena->fault->status) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        proto_write(out, start, (size_t)(cuts[i].from - start));
        if (cuts[i].text_end > cuts[i].text_start) {
            proto_write(out, edits->text.data + cuts[i].text_start,
                        cuts[i].text_end - cuts[i].text_start);
        }
        start = cuts[i].to;
    }
    proto_write(out, start, (size_t)(end - start));
    return !out->failed;
}
