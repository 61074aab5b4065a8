#include "native.h"

#include "proto/row_ids.h"

#include <math.h>

/* Each member is followed by a comma, and the last one is then replaced by the closing bracket. */
static void close_with(proto_buffer *out, char closer) {
    if (!out->failed && out->data[out->size - 1] == ',') {
        out->size--;
    }
    proto_write(out, &closer, 1);
}

static inline void write_string(proto_buffer *out, const char *key, const char *text) {
    proto_write_text(out, key);
    proto_write_string(out, text);
    proto_write_text(out, ",");
}

static void write_members(proto_buffer *out, const bool *members, size_t count,
                          const char *const *words) {
    proto_write_text(out, "[");
    for (size_t member = 0; member < count; member++) {
        if (members[member] && words) {
            write_string(out, "", words[member]);
        } else if (members[member]) {
            proto_write_integer(out, (int64_t)member);
            proto_write_text(out, ",");
        }
    }
    close_with(out, ']');
}

static void write_bounds(proto_buffer *out, const double *bounds, size_t count) {
    proto_write_text(out, "[");
    for (size_t low = 0; low < count; low += 2) {
        proto_write_doubles(out, bounds + low, 2);
        proto_write_text(out, ",");
    }
    close_with(out, ']');
}

static void write_value(proto_buffer *out, const qipf_batch *results, size_t field, size_t row) {
    const qipf_field_spec *spec = &qipf_fields[field];
    size_t width = results->columns[field].values.columns;
    if (spec->type == QIPF_HOLDS_FLAG) {
        proto_write_text(out, *qipf_flags(results, field, row) ? "true" : "false");
    } else if (spec->type == QIPF_HOLDS_INDEX) {
        proto_write_integer(out, *qipf_indices(results, field, row));
    } else if (spec->type == QIPF_HOLDS_SET) {
        write_members(out, qipf_flags(results, field, row), width, qipf_field_words(field));
    } else if (spec->shape == QIPF_SHAPE_ONE) {
        proto_write_double(out, *qipf_numbers(results, field, row));
    } else if (spec->shape == QIPF_SHAPE_BOUNDS) {
        write_bounds(out, qipf_numbers(results, field, row), width);
    } else {
        proto_write_doubles(out, qipf_numbers(results, field, row), width);
    }
}

static void write_names(proto_buffer *out, const qipf_batch *results, size_t field, size_t row) {
    const char *const *names = results->class_names.items;
    proto_write_string(out, qipf_field_with_names(field));
    proto_write_text(out, ":");
    if (qipf_fields[field].type == QIPF_HOLDS_INDEX) {
        proto_write_string(out, names[*qipf_indices(results, field, row)]);
    } else {
        write_members(out, qipf_flags(results, field, row), results->columns[field].values.columns,
                      names);
    }
    proto_write_text(out, ",");
}

const char *proto_label_text(const qipf_neighbour *neighbour, char number[PROTO_LABEL_ROOM]) {
    double label = neighbour->label;
    if (neighbour->label_name || isnan(label)) {
        return neighbour->label_name ? neighbour->label_name : "";
    }
    bool whole = label == floor(label) && fabs(label) < 0x1p53;
    number[whole ? proto_format_integer((int64_t)label, number)
                 : proto_format_double(label, number)] = '\0';
    return number;
}

void proto_native_write_neighbours(proto_buffer *out, const qipf_batch *results, size_t row) {
    const qipf_neighbour *neighbours = NULL;
    size_t count = qipf_batch_neighbours(results, row, &neighbours);
    proto_write_text(out, "\"neighbours\":[");
    for (size_t i = 0; i < count; i++) {
        write_string(out, "{\"id\":", neighbours[i].id);
        proto_write_text(out, "\"label\":");
        if (neighbours[i].label_name) {
            proto_write_string(out, neighbours[i].label_name);
        } else if (isnan(neighbours[i].label)) {
            proto_write_text(out, "null");
        } else {
            proto_write_text(out, proto_label_text(&neighbours[i], (char[PROTO_LABEL_ROOM]){0}));
        }
        proto_write_text(out, ",\"distance\":");
        proto_write_double(out, neighbours[i].distance);
        proto_write_text(out, "},");
    }
    close_with(out, ']');
}

/* A token has fewer fields than its row. If none of them was asked for, it gets them all. */
static void write_tokens(proto_buffer *out, const qipf_batch *results, size_t row,
                         qipf_field_set fields) {
    proto_write_text(out, "\"tokens\":[");
    for (uint64_t token = results->token_offsets[row];
         token < results->token_offsets[row + 1] && !out->failed; token++) {
        size_t before = out->size;
        bool any = results->tokens->outcomes[token].fields & fields;
        proto_native_write_result(out, results->tokens, token, any ? fields : QIPF_EVERY_FIELD);
        proto_write_text(out, ",");
        proto_progress(out->size - before);
    }
    close_with(out, ']');
}

void proto_native_write_result(proto_buffer *out, const qipf_batch *results, size_t row,
                               qipf_field_set fields) {
    const qipf_outcome *outcome = &results->outcomes[row];
    proto_write_text(out, "{");
    if (results->ids.count) {
        write_string(out, "\"id\":", results->ids.items[row]);
    }
    bool with_names = results->class_names.count && fields & QIPF_WITH_NAMES;
    if (outcome->fault) {
        write_string(out, "\"error\":", outcome->fault->message);
        write_string(out, "\"error_code\":", qipf_row_code(outcome->fault->status));
        fields = QIPF_EVERY_FIELD; /* `flagged`, even if it was not asked for */
    }
    for (size_t field = 0; field < QIPF_RESULT_COUNT; field++) {
        if (qipf_set_has(fields & outcome->fields, field)) {
            proto_write_text(out, "\"");
            proto_write(out, qipf_fields[field].name, qipf_fields[field].name_length);
            proto_write_text(out, "\":");
            write_value(out, results, field, row);
            proto_write_text(out, ",");
            if (with_names && qipf_field_with_names(field)) {
                write_names(out, results, field, row);
            }
        }
    }
    if (results->neighbours && !outcome->fault) {
        proto_native_write_neighbours(out, results, row);
        proto_write_text(out, ",");
    }
    if (results->tokens && !outcome->fault) {
        write_tokens(out, results, row, fields);
    }
    close_with(out, '}');
}

void proto_native_write_results(proto_buffer *out, const proto_answer *answer) {
    proto_write_text(out, "[");
    for (size_t row = 0; row < answer->count && !out->failed; row++) {
        size_t before = out->size;
        proto_native_write_result(out, answer->results, row, answer->request->fields);
        proto_write_text(out, ",");
        proto_progress(out->size - before);
    }
    close_with(out, ']');
}

void proto_native_write_answer(proto_buffer *out, const proto_answer *answer) {
    write_string(out, "{\"model\":", answer->model);
    write_string(out, "\"revision\":", answer->info->revision);
    if (answer->request->id) {
        write_string(out, "\"id\":", answer->request->id);
    }
    write_string(out, "\"uncertainty_basis\":", qipf_basis_names[answer->info->basis]);
    if (proto_row_ids_warning(answer->request)) {
        write_string(out, "\"warning\":", proto_row_ids_warning(answer->request));
    }
    proto_write_text(out, "\"results\":");
    proto_native_write_results(out, answer);
    proto_write_text(out, "}\n");
}

void proto_native_write_error(proto_buffer *out, const char *message) {
    proto_write_text(out, "{\"error\":");
    proto_write_string(out, message);
    proto_write_text(out, "}\n");
}
