#include "scanner.h"

#include "number.h"
#include "text.h"

#include <math.h>
#include <string.h>

static const char *const kind_names[] = {"invalid JSON", "an object", "a list", "a string",
                                         "a number",     "a boolean", "null"};

bool proto_scan_ok(const proto_scanner *json) {
    return json->arena->fault->status == 0;
}

static bool looks_at(const proto_scanner *json, const char *word) {
    size_t length = strlen(word);
    return (size_t)(json->end - json->at) >= length && memcmp(json->at, word, length) == 0;
}

static bool take(proto_scanner *json, const char *word) {
    bool found = looks_at(json, word);
    json->at += found ? strlen(word) : 0;
    return found;
}

proto_scanner proto_scan(const void *text, size_t size, proto_arena *arena) {
    const char *start = text ? text : "";
    proto_scanner json = {.start = start,
                          .at = start,
                          .end = start + size,
                          .arena = arena,
                          .max_depth = PROTO_DEFAULT_MAX_DEPTH};
    take(&json, "\xef\xbb\xbf");
    return json;
}

/* The next character that is not white space, or NUL at the end. */
static inline char next_character(proto_scanner *json) {
    for (; json->at < json->end; json->at++) {
        char character = *json->at;
        if (character > ' ' ||
            (character != ' ' && character != '\n' && character != '\r' && character != '\t')) {
            return character;
        }
    }
    return '\0';
}

static bool looks_non_finite(const proto_scanner *json) {
    return looks_at(json, "NaN") || looks_at(json, "Infinity") || looks_at(json, "-Infinity");
}

static bool syntax_error(proto_scanner *json, const char *expected) {
    proto_fault *fault = json->arena->fault;
    size_t offset = (size_t)(json->at - json->start);
    if (json->start == json->end) {
        return PROTO_BAD(fault, "the body is empty; expected JSON");
    }
    if (json->at == json->end) {
        return PROTO_BAD(fault, "invalid JSON: expected %s, but the body ends at byte %zu",
                         expected, offset);
    }
    if (looks_non_finite(json)) {
        return PROTO_BAD(fault,
                         "invalid JSON at byte %zu: bare NaN and Infinity are not JSON; send null "
                         "for a missing value and \"-inf\" for a masked logit, or binary tensors "
                         "over /v2",
                         offset);
    }
    return PROTO_BAD(fault, "invalid JSON at byte %zu: expected %s", offset, expected);
}

proto_kind proto_scan_peek(proto_scanner *json) {
    if (!proto_scan_ok(json)) {
        return PROTO_INVALID;
    }
    char first = next_character(json);
    switch (first) {
    case '{': return PROTO_OBJECT;
    case '[': return PROTO_ARRAY;
    case '"': return PROTO_STRING;
    case 't': return looks_at(json, "true") ? PROTO_BOOLEAN : PROTO_INVALID;
    case 'f': return looks_at(json, "false") ? PROTO_BOOLEAN : PROTO_INVALID;
    case 'n': return looks_at(json, "null") ? PROTO_NULL : PROTO_INVALID;
    default: break;
    }
    if (first >= '0' && first <= '9') {
        return PROTO_NUMBER;
    }
    bool number = looks_non_finite(json) ? json->allow_non_finite : first == '-';
    return number ? PROTO_NUMBER : PROTO_INVALID;
}

bool proto_scan_unexpected(proto_scanner *json, const char *field, const char *expected) {
    proto_kind kind = proto_scan_peek(json);
    if (kind == PROTO_INVALID) {
        return syntax_error(json, expected);
    }
    return PROTO_BAD(json->arena->fault, "%.200s: expected %s, got %s", field, expected,
                     kind_names[kind]);
}

static bool expect(proto_scanner *json, proto_kind kind, const char *field) {
    return proto_scan_peek(json) == kind || proto_scan_unexpected(json, field, kind_names[kind]);
}

bool proto_scan_open(proto_scanner *json, proto_kind kind, const char *field) {
    if (!expect(json, kind, field)) {
        return false;
    }
    if (json->depth >= json->max_depth) {
        return PROTO_BAD(json->arena->fault, "the JSON is nested more than %u levels deep",
                         json->max_depth);
    }
    json->at++;
    json->depth++;
    json->just_opened = true;
    return true;
}

static inline bool advance(proto_scanner *json, char closer) {
    if (!proto_scan_ok(json)) {
        return false;
    }
    bool first = json->just_opened;
    json->just_opened = false;
    proto_progress(16);
    char next = next_character(json);
    if (next == closer) {
        json->at++;
        json->depth--;
        return false;
    }
    return first || take(json, ",") ||
           syntax_error(json, closer == ']' ? "',' or ']'" : "',' or '}'");
}

bool proto_scan_item(proto_scanner *json) {
    return advance(json, ']');
}

/* Moves past a string. It is `plain` if it is ASCII with no escapes. */
static inline bool pass_string(proto_scanner *json, bool *plain) {
    *plain = true;
    json->at = proto_pass_plain(json->at + 1, json->end);
    for (; json->at < json->end && (unsigned char)*json->at >= ' '; json->at++) {
        if (*json->at == '"') {
            json->at++;
            return true;
        }
        *plain &= *json->at != '\\' && (unsigned char)*json->at < 0x80;
        json->at += *json->at == '\\' && json->end - json->at > 1;
    }
    return syntax_error(json, "the string's closing quote");
}

/* The text of the string that was just passed, which began at `from`. */
static const char *unescape(proto_scanner *json, const char *from) {
    char *text = proto_alloc(json->arena, (size_t)(json->at - from), 1);
    if (!text) {
        return NULL;
    }
    char *out = text;
    for (const char *at = from + 1, *next = NULL; at < json->at - 1; at = next) {
        next = proto_unescape(at, &out);
        if (!next) {
            proto_explain(json->arena->fault, PROTO_BAD_REQUEST,
                          "invalid JSON at byte %zu: bad UTF-8, or a bad or NUL escape",
                          (size_t)(at - json->start));
            return NULL;
        }
        proto_progress(4);
    }
    *out = '\0';
    return text;
}

/* The scanner is at its opening quote. */
static bool read_string(proto_scanner *json, const char **text) {
    const char *from = json->at;
    bool plain = false;
    if (!pass_string(json, &plain)) {
        return false;
    }
    *text = plain ? proto_copy_text(json->arena, from + 1, (size_t)(json->at - from) - 2)
                  : unescape(json, from);
    return *text != NULL;
}

bool proto_scan_string(proto_scanner *json, const char *field, const char **text) {
    return expect(json, PROTO_STRING, field) && read_string(json, text);
}

/* With no `key`, the name is passed over. */
bool proto_scan_member(proto_scanner *json, const char **key) {
    if (!advance(json, '}')) {
        return false;
    }
    if (next_character(json) != '"') {
        return syntax_error(json, "a member's name in double quotes");
    }
    if (!(key ? read_string(json, key) : proto_scan_skip(json))) {
        return false;
    }
    next_character(json);
    return take(json, ":") || syntax_error(json, "':'");
}

bool proto_scan_number(proto_scanner *json, const char *field, double *value) {
    if (!expect(json, PROTO_NUMBER, field)) {
        return false;
    }
    const char *end = proto_parse_double(json->at, json->end, value);
    if (end) {
        json->at = end;
    } else if (take(json, "NaN")) {
        *value = NAN;
    } else if (take(json, "Infinity")) {
        *value = INFINITY;
    } else if (take(json, "-Infinity")) {
        *value = -INFINITY;
    } else {
        return syntax_error(json, "a well-formed number");
    }
    return true;
}

bool proto_scan_label(proto_scanner *json, const char *field, const char **text) {
    proto_kind kind = proto_scan_peek(json);
    const char *start = json->at;
    *text = NULL;
    if (kind == PROTO_NULL) {
        return proto_scan_skip(json);
    }
    if (kind == PROTO_NUMBER && proto_scan_skip(json)) {
        *text = proto_copy_text(json->arena, start, (size_t)(json->at - start));
    } else if (!proto_scan_string(json, field, text)) {
        return false;
    }
    if (*text && strlen(*text) > PROTO_MAX_ID_BYTES) {
        return PROTO_BAD(json->arena->fault, "%s: expected at most %d bytes, got %zu", field,
                         PROTO_MAX_ID_BYTES, strlen(*text));
    }
    *text = *text && **text ? *text : NULL;
    return proto_scan_ok(json);
}

size_t proto_scan_more_numbers(proto_scanner *json, double *values, size_t room) {
    const char *from = json->at;
    size_t count = 0;
    json->at = proto_parse_more_doubles(from, json->end, values, room, &count);
    proto_progress((size_t)(json->at - from) + 8 * count);
    return count;
}

bool proto_scan_boolean(proto_scanner *json, const char *field, bool *value) {
    if (!expect(json, PROTO_BOOLEAN, field)) {
        return false;
    }
    *value = take(json, "true");
    return *value || take(json, "false");
}

bool proto_scan_skip(proto_scanner *json) {
    proto_kind kind = proto_scan_peek(json);
    bool flag = false;
    double number = 0;
    switch (kind) {
    case PROTO_OBJECT:
    case PROTO_ARRAY:
        proto_scan_open(json, kind, "");
        while (kind == PROTO_OBJECT ? proto_scan_member(json, NULL) : proto_scan_item(json)) {
            proto_scan_skip(json);
        }
        return proto_scan_ok(json);
    case PROTO_STRING: return pass_string(json, &flag);
    case PROTO_NUMBER: return proto_scan_number(json, "", &number);
    case PROTO_BOOLEAN: return proto_scan_boolean(json, "", &flag);
    case PROTO_NULL: return take(json, "null");
    default: return syntax_error(json, "a value");
    }
}

bool proto_scan_finish(proto_scanner *json) {
    next_character(json);
    return proto_scan_ok(json) &&
           (json->at == json->end || syntax_error(json, "nothing after the document"));
}
