#include "extras.h"

#include "proto/json/number.h"
#include "proto/native/native.h"

#include <float.h>
#include <math.h>

const char *const proto_oip_extra_names[] = {"id", "neighbours.id", "neighbours.label",
                                             "neighbours.distance", NULL};

/* Values in a row; 0 if the output is not sent. */
static size_t width_of(size_t extra, const proto_answer *answer) {
    if (extra == PROTO_OIP_ROW_ID) {
        return answer->results->ids.count > 0;
    }
    size_t asked = answer->results->neighbour_count;
    return asked < answer->info->centres ? asked : answer->info->centres;
}

static bool is_binary(const proto_oip_selection *selection, size_t extra) {
    proto_oip_form form = selection->extra_forms[extra];
    return form == PROTO_OIP_DEFAULT ? selection->binary_by_default : form == PROTO_OIP_BINARY;
}

/* A failed row has fillers, since a tensor cannot have gaps. */
static qipf_neighbour neighbour_at(const qipf_batch *results, size_t row, size_t index) {
    qipf_neighbour neighbour = results->neighbours[row * results->neighbour_count + index];
    return neighbour.id ? neighbour : (qipf_neighbour){"", NULL, NAN, FLT_MAX};
}

static const char *text_at(size_t extra, const qipf_batch *results, size_t row, size_t index,
                           char number[PROTO_LABEL_ROOM]) {
    if (extra == PROTO_OIP_ROW_ID) {
        return results->ids.items[row];
    }
    qipf_neighbour neighbour = neighbour_at(results, row, index);
    return extra == PROTO_OIP_NEIGHBOUR_IDS ? neighbour.id : proto_label_text(&neighbour, number);
}

static void write_value(proto_buffer *out, size_t extra, const qipf_batch *results, size_t row,
                        size_t index, bool binary) {
    if (extra == PROTO_OIP_NEIGHBOUR_DISTANCES) {
        double distance = fmin(neighbour_at(results, row, index).distance, FLT_MAX);
        if (binary) {
            proto_write(out, &(float){(float)distance}, sizeof(float));
        } else {
            proto_write_double(out, distance);
        }
        return;
    }
    char number[PROTO_LABEL_ROOM];
    const char *text = text_at(extra, results, row, index, number);
    if (binary) {
        proto_write(out, &(uint32_t){(uint32_t)strlen(text)}, sizeof(uint32_t));
        proto_write_text(out, text);
    } else {
        proto_write_string(out, text);
    }
}

static void write_values(proto_buffer *out, size_t extra, const proto_answer *answer, bool binary) {
    size_t width = width_of(extra, answer);
    for (size_t row = 0; width > 0 && row < answer->count && !out->failed; row++) {
        size_t before = out->size;
        for (size_t i = 0; i < width; i++) {
            proto_write(out, ",", !binary && row + i > 0);
            write_value(out, extra, answer->results, row, i, binary);
        }
        proto_progress(out->size - before);
    }
}

static size_t binary_size(size_t extra, const proto_answer *answer) {
    size_t width = width_of(extra, answer);
    size_t size = answer->count * width * 4; /* a float, or the length of a text */
    char number[PROTO_LABEL_ROOM];
    for (size_t i = 0; extra != PROTO_OIP_NEIGHBOUR_DISTANCES && i < answer->count * width; i++) {
        size += strlen(text_at(extra, answer->results, i / width, i % width, number));
    }
    return size;
}

static bool is_sent(size_t extra, const proto_answer *answer,
                    const proto_oip_selection *selection) {
    return width_of(extra, answer) > 0 && (extra != PROTO_OIP_ROW_ID || selection->with_row_ids);
}

static proto_oip_description describe(size_t extra, const proto_answer *answer) {
    return (proto_oip_description){proto_oip_extra_names[extra],
                                   extra == PROTO_OIP_NEIGHBOUR_DISTANCES ? "FP32" : "BYTES",
                                   extra == PROTO_OIP_ROW_ID ? 1 : 2,
                                   {(int64_t)answer->count, (int64_t)width_of(extra, answer)}};
}

void proto_oip_write_extras(proto_buffer *out, const proto_answer *answer,
                            const proto_oip_selection *selection) {
    for (size_t extra = 0; extra < PROTO_OIP_EXTRA_COUNT; extra++) {
        if (!is_sent(extra, answer, selection)) {
            continue;
        }
        proto_oip_description tensor = describe(extra, answer);
        proto_write_text(out, ",");
        proto_oip_write_description(out, &tensor);
        if (is_binary(selection, extra)) {
            proto_printf(out, ",\"parameters\":{\"binary_data_size\":%zu}}",
                         binary_size(extra, answer));
        } else {
            proto_write_text(out, ",\"data\":[");
            write_values(out, extra, answer, false);
            proto_write_text(out, "]}");
        }
    }
}

void proto_oip_write_binary_extras(proto_buffer *out, const proto_answer *answer,
                                   const proto_oip_selection *selection) {
    for (size_t extra = 0; extra < PROTO_OIP_EXTRA_COUNT; extra++) {
        if (is_sent(extra, answer, selection) && is_binary(selection, extra)) {
            write_values(out, extra, answer, true);
        }
    }
}

bool proto_oip_write_raw_extra(proto_buffer *out, size_t extra, const proto_answer *answer,
                               const proto_oip_selection *selection,
                               proto_oip_description *tensor) {
    if (!is_sent(extra, answer, selection)) {
        return false;
    }
    *tensor = describe(extra, answer);
    write_values(out, extra, answer, true);
    return true;
}
