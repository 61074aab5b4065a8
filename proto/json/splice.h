/* Changes JSON where it lies, so that every other byte stays as its author wrote it:
 *
 *     proto_edits edits = proto_edits_in(arena);
 *     proto_entries body;
 *     proto_list_entries(&json, PROTO_OBJECT, "the body", &body);
 *     proto_edit_remove(&edits, &body, proto_find_entry(&body, "old"));
 *     proto_write_text(proto_edit_append(&edits, &body, "new"), "true");
 *     proto_edits_apply(&edits, json.start, json.end, &out);
 *
 * Failures go to the arena's fault. */
#ifndef PROTO_JSON_SPLICE_H
#define PROTO_JSON_SPLICE_H

#include "scanner.h"
#include "writer.h"

/* A member of an object, or an item of a list. */
typedef struct {
    const char *key;     /* NULL in a list */
    const char *start;   /* of the key, or of an item */
    const char *end;     /* of the value */
    proto_scanner value; /* at its first byte; copy it to read it */
    bool removed;
} proto_entry;

typedef struct {
    proto_entry *items;
    size_t count;
    const char *tail; /* where a new entry goes */
    size_t kept;      /* how many there are after the edits so far */
    size_t first_kept;
} proto_entries;

/* Reads an object or a list, one level deep. For speed, values that are themselves objects or lists
 * are only checked to close. On failure there are no entries. */
bool proto_list_entries(proto_scanner *json, proto_kind kind, const char *field,
                        proto_entries *entries);
/* The same inside `entry`. False with no fault if that is NULL or of another kind. */
bool proto_list_inside(const proto_entry *entry, proto_kind kind, proto_entries *entries);
/* The last of that name, which is the one that most parsers keep; or NULL. */
proto_entry *proto_find_entry(const proto_entries *entries, const char *key);

/* Each gives NULL, false or `otherwise`, with no fault, if `entry` is NULL or of another kind. */
const char *proto_entry_text(const proto_entry *entry);
bool proto_entry_is_true(const proto_entry *entry);
double proto_entry_number(const proto_entry *entry, double otherwise);

typedef struct {
    proto_buffer cuts;
    proto_buffer text; /* what goes in, for one cut after another */
} proto_edits;

static inline proto_edits proto_edits_in(proto_arena *arena) {
    return (proto_edits){{.arena = arena}, {.arena = arena}};
}

static inline bool proto_edits_any(const proto_edits *edits) {
    return edits->cuts.size > 0;
}

/* Edits come in any order, and one inside a range that is cut has no effect. Those that return a
 * buffer take what is written to it before the next edit. */
proto_buffer *proto_edit_range(proto_edits *edits, const char *from, const char *to);
/* Replaces the value. */
proto_buffer *proto_edit_replace(proto_edits *edits, const proto_entry *entry);
/* With its comma. `entry` may be NULL. Remove from an object or a list before appending to it. */
void proto_edit_remove(proto_edits *edits, proto_entries *entries, proto_entry *entry);
/* `key` is NULL in a list. */
proto_buffer *proto_edit_append(proto_edits *edits, proto_entries *entries, const char *key);
/* Replaces the member, or appends it if there is none. */
proto_buffer *proto_edit_set(proto_edits *edits, proto_entries *entries, const char *key);

/* How many bytes the edits so far add to the text; negative if it shrinks. */
ptrdiff_t proto_edits_growth(const proto_edits *edits);
/* Writes the edited text. False if anything in the edits' arena has failed, or `out` has. */
bool proto_edits_apply(const proto_edits *edits, const char *start, const char *end,
                       proto_buffer *out);

#endif
