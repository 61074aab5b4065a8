#include "queue.h"

#include "groups.h"

#include "answers/point.h"
#include "model/model.h"
#include "proto/native/native.h"
#include "record/rows.h"
#include "server/runtime/clock.h"
#include "server/runtime/link.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Grouping costs the square of the rows times the dimension, so a wide field takes fewer rows. */
enum { MOST_ROWS = 3000, MOST_COORDINATES = MOST_ROWS * 256, NEIGHBOURS = 3, ROWS_A_PAUSE = 256 };
static const double longest_walk_seconds = 5;

/* Where a row is listed, if not in a group. */
#define UNGROUPED (SIZE_MAX - 1)
#define AUDITED SIZE_MAX

typedef struct {
    size_t start; /* of its JSON in the queue's text */
    size_t size;
    size_t list;       /* its point's number, and later that of its group's first point */
    size_t group_size; /* 0 outside a group */
} queued_row;

typedef struct {
    job *call;
    const qipf_model *model;
    qipf_workspace *workspace;
    uint64_t started_at;
    size_t walked;
    bool complete;

    queued_row *rows; /* newest first */
    size_t count;
    size_t capacity;
    proto_buffer text;
    float *points; /* of the flagged rows that have one */
    size_t point_count;
} queue;

/* ---- One row ---- */

static void write_number(proto_buffer *out, const char *key, double value) {
    if (isfinite(value)) {
        proto_printf(out, ",\"%s\":", key);
        proto_write_double(out, value);
    }
}

/* What the model said then, which is what a label judges, though another may be served by now. */
static void write_verdict(proto_buffer *out, const record_row *row) {
    const record_verdict *verdict = &row->verdict;
    proto_write_member(out, "{\"id\":", *row->id ? row->id : row->body_id);
    proto_printf(out, ",\"row\":%zu,\"key\":\"%016" PRIx64 "\"", row->row, row->key);
    proto_write_member(out, ",\"row_id\":", *row->row_id ? row->row_id : NULL);
    write_number(out, "time", (double)row->milliseconds / 1000);
    proto_write_member(out, ",\"revision\":", verdict->revision);
    if (verdict->prediction >= 0) {
        proto_write_text(out, ",\"prediction\":");
        proto_write_integer(out, verdict->prediction);
    }
    write_number(out, "error_probability", verdict->error_probability);
    write_number(out, "novelty", verdict->novelty);
    proto_write_text(out, ",\"reasons\":[");
    const char *comma = "";
    for (size_t reason = 0; reason < QIPF_REASON_COUNT; reason++) {
        if (verdict->reasons[reason]) {
            proto_printf(out, "%s\"%s\"", comma, qipf_field_words(QIPF_RESULT_REASONS)[reason]);
            comma = ",";
        }
    }
    proto_write_text(out, "]");
}

static void write_link(queue *waiting, proto_arena *scratch, const record_row *row) {
    const char *pattern = waiting->call->server->options.review_url;
    if (pattern) {
        proto_buffer link = {.arena = scratch};
        link_write(&link, pattern, waiting->call->name, row);
        proto_write_member(&waiting->text, ",\"url\":", link.failed ? NULL : link.data);
    }
}

/* Makes a request of one recorded row. False if the model that is served cannot read it. */
static bool bind_row(proto_arena *scratch, const record_entry *entry, size_t place,
                     proto_request *request) {
    named_tensor *tensors = proto_alloc(scratch, entry->tensors.count + 1, sizeof *tensors);
    uint64_t(*offsets)[2] = proto_alloc(scratch, entry->tensors.count + 1, sizeof *offsets);
    if (!tensors || !offsets) {
        return false;
    }
    for (size_t i = 0; i < entry->tensors.count; i++) {
        const named_tensor *whole = &entry->tensors.items[i];
        size_t first = whole->offsets ? whole->offsets[place] : place;
        offsets[i][0] = 0;
        offsets[i][1] = whole->offsets ? whole->offsets[place + 1] - first : 1;
        tensors[i] = *whole;
        tensors[i].offsets = whole->offsets ? offsets[i] : NULL;
        tensors[i].sequences = whole->offsets != NULL;
        qipf_matrix *values = &tensors[i].values;
        *values = qipf_matrix_slice(&whole->values, first, offsets[i][1]);
        /* A record does not align its numbers. */
        values->data = proto_copy(scratch, values->data,
                                  values->rows * values->columns * qipf_dtype_size(values->dtype));
        if (!values->data) {
            return false;
        }
    }
    request->tensors = (tensor_list){tensors, entry->tensors.count};
    return proto_bind(scratch, qipf_model_info(request->model), request) &&
           qipf_batch_check(request->model, &request->inputs, NULL) == QIPF_OK;
}

static void write_neighbours(queue *waiting, qipf_batch *inputs) {
    if (!qipf_model_has_neighbours(waiting->model)) {
        return;
    }
    qipf_batch_set_neighbours(inputs, NEIGHBOURS);
    qipf_batch *results = qipf_batch_new_results_for(waiting->model, inputs);
    if (results &&
        qipf_batch_score(waiting->model, inputs, waiting->workspace, results, NULL) == QIPF_OK) {
        proto_write_text(&waiting->text, ",");
        proto_native_write_neighbours(&waiting->text, results, 0);
    }
    qipf_batch_free(results);
}

/* Returns the point's number, or UNGROUPED if the row has no place in the field. */
static size_t keep_point(queue *waiting, proto_arena *scratch, const qipf_batch *inputs) {
    size_t dimension = waiting->model->info.dimension;
    double *point = proto_alloc(scratch, dimension, sizeof *point);
    if (!point || !qipf_model_point(waiting->model, inputs, 0, waiting->workspace, point)) {
        return UNGROUPED;
    }
    /* From a centre, since floats would lose the differences between points far from 0. */
    const double *origin = waiting->model->outline.first_centre;
    for (size_t j = 0; j < dimension; j++) {
        waiting->points[waiting->point_count * dimension + j] = (float)(point[j] - origin[j]);
    }
    return waiting->point_count++;
}

static void add_row(queue *waiting, const record_row *row, const record_entry *entry,
                    size_t place) {
    server *daemon = waiting->call->server;
    proto_fault unread = {0};
    proto_arena scratch = {.fault = &unread, .budget = &daemon->budget};
    queued_row *added = &waiting->rows[waiting->count++];
    *added = (queued_row){.start = waiting->text.size,
                          .list = row->verdict.flagged ? UNGROUPED : AUDITED};
    write_verdict(&waiting->text, row);
    write_link(waiting, &scratch, row);
    proto_request request = {.model = waiting->model,
                             .sequences.max_tokens = daemon->options.max_tokens};
    if (waiting->points && bind_row(&scratch, entry, place, &request)) {
        write_neighbours(waiting, &request.inputs);
        if (row->verdict.flagged) {
            added->list = keep_point(waiting, &scratch, &request.inputs);
        }
    }
    proto_write_text(&waiting->text, "}");
    added->size = waiting->text.size - added->start;
    proto_arena_clear(&scratch, NULL);
}

static bool visit(void *context, const record_row *row, const record_entry *entry, size_t place) {
    queue *waiting = context;
    bool wanted = row->verdict.chosen && !record_has_label(&row->label);
    if (!wanted && ++waiting->walked % ROWS_A_PAUSE != 0) {
        return true;
    }
    pool_pause();
    double seconds = 1e-9 * (double)(clock_nanoseconds() - waiting->started_at);
    waiting->complete =
        seconds < longest_walk_seconds && !(wanted && waiting->count == waiting->capacity);
    if (wanted && waiting->complete) {
        add_row(waiting, row, entry, place);
    }
    return waiting->complete && !waiting->text.failed;
}

/* ---- All of them ---- */

static bool group_rows(queue *waiting) {
    proto_arena *arena = &waiting->call->arena;
    const qipf_info *info = &waiting->model->info;
    size_t count = waiting->point_count;
    if (count == 0) {
        return true;
    }
    size_t *leaders = proto_alloc(arena, count, sizeof *leaders);
    size_t *sizes = proto_alloc(arena, count, sizeof *sizes);
    double spread = waiting->model->outline.spread;
    if (!leaders || !sizes ||
        !groups_find(arena, waiting->points, count, info->dimension, spread, leaders)) {
        return false;
    }
    memset(sizes, 0, count * sizeof *sizes);
    for (size_t i = 0; i < count; i++) {
        sizes[leaders[i]]++;
    }
    for (queued_row *row = waiting->rows; row < waiting->rows + waiting->count; row++) {
        if (row->list < count) {
            size_t leader = leaders[row->list];
            row->group_size = sizes[leader] > 1 ? sizes[leader] : 0;
            row->list = row->group_size ? leader : UNGROUPED;
        }
    }
    return true;
}

static int largest_group_first(const void *one, const void *other) {
    const queued_row *a = one;
    const queued_row *b = other;
    if (a->group_size != b->group_size) {
        return a->group_size > b->group_size ? -1 : 1;
    }
    if (a->list != b->list) {
        return a->list < b->list ? -1 : 1;
    }
    return (a->start > b->start) - (a->start < b->start);
}

/* Writes the rows from `next` on that are in `list`, and returns the place after them. */
static size_t write_list(proto_buffer *out, const queue *waiting, size_t next, size_t list) {
    proto_write_text(out, "[");
    for (size_t first = next; next < waiting->count && waiting->rows[next].list == list; next++) {
        proto_write_text(out, next > first ? "," : "");
        proto_write(out, waiting->text.data + waiting->rows[next].start, waiting->rows[next].size);
    }
    proto_write_text(out, "]");
    return next;
}

static void write_lists(proto_buffer *out, queue *waiting) {
    qsort(waiting->rows, waiting->count, sizeof *waiting->rows, largest_group_first);
    proto_printf(out, "{\"recording\":true,\"complete\":%s,\"groups\":[",
                 waiting->complete ? "true" : "false");
    size_t next = 0;
    while (next < waiting->count && waiting->rows[next].group_size) {
        proto_write_text(out, next ? "," : "");
        next = write_list(out, waiting, next, waiting->rows[next].list);
    }
    proto_write_text(out, "],\"ungrouped\":");
    next = write_list(out, waiting, next, UNGROUPED);
    proto_write_text(out, ",\"audit\":");
    write_list(out, waiting, next, AUDITED);
    proto_write_text(out, "}\n");
}

void queue_write(job *call, const char *folder) {
    const qipf_model *model = call->served->model;
    size_t dimension = qipf_uses_cloud(model) ? model->info.dimension : 0;
    queue waiting = {.call = call,
                     .model = model,
                     .workspace = qipf_workspace_new(),
                     .started_at = clock_nanoseconds(),
                     .complete = true,
                     .capacity = MOST_ROWS * dimension > MOST_COORDINATES
                                     ? MOST_COORDINATES / dimension + 1
                                     : MOST_ROWS,
                     .text = {.arena = &call->arena}};
    waiting.rows = proto_alloc(&call->arena, waiting.capacity, sizeof *waiting.rows);
    if (dimension) {
        waiting.points = proto_alloc(&call->arena, waiting.capacity * dimension, sizeof(float));
    }
    qipf_error error;
    if (!waiting.workspace) {
        proto_explain(&call->fault, PROTO_UNAVAILABLE, "out of memory");
    } else if (!call->fault.status &&
               record_rows_each(folder, visit, &waiting, &error) != QIPF_OK) {
        proto_explain(&call->fault, PROTO_UNAVAILABLE, "%s", error.message);
    }
    if (!call->fault.status && group_rows(&waiting)) {
        write_lists(&call->reply, &waiting);
    }
    qipf_workspace_free(waiting.workspace);
}
