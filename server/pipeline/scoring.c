#include "scoring.h"

#include <math.h>

/* Between slices a batch gives way to short requests. Fewer rows than a tile cost more each, so a
 * costly model's slices run longer. */
static const double slice_nanoseconds = 60e3;
static const double longest_slice_nanoseconds = 250e3;
static const double logprob_nanoseconds = 15; /* an exponential for each */
enum { TILE_ROWS = 16 };

static _Thread_local qipf_workspace *thread_workspace;

/* NULL if memory ran out, which qipf_batch_score copes with. */
static qipf_workspace *workspace(void) {
    if (!thread_workspace) {
        thread_workspace = qipf_workspace_new();
    }
    return thread_workspace;
}

void scoring_leave_thread(void) {
    qipf_workspace_free(thread_workspace);
    thread_workspace = NULL;
}

/* A model of sequences scores each token as a row. One of replies only sums over them first. */
double scoring_nanoseconds(const job *call, size_t rows) {
    const qipf_batch *inputs = &call->request.inputs;
    const uint64_t *offsets = qipf_batch_token_offsets(inputs);
    double tokens = offsets ? (double)offsets[rows] : 0;
    double row = call->served->info->row_nanoseconds;
    const qipf_matrix *logprobs = proto_input(&call->request, ROLE_LOGPROBS);
    return (double)rows * row +
           tokens * (logprobs->data ? (double)logprobs->columns * logprob_nanoseconds : row);
}

/* ---- One request, in slices ---- */

typedef struct {
    job *call;
    size_t rows;
    size_t slice_rows; /* or as many tokens as cost the same */
    size_t slices;
    atomic_bool failed; /* the rows were checked, so only memory can have run out */
} sliced_job;

static size_t rows_in_a_slice(const qipf_info *info) {
    double tiles = floor(slice_nanoseconds / info->row_nanoseconds / TILE_ROWS);
    double most = fmax(1, longest_slice_nanoseconds / info->row_nanoseconds);
    return (size_t)fmin(fmax(tiles, 1) * TILE_ROWS, most);
}

/* Sequences differ in cost, so a slice takes those that begin within its share of the work. */
static size_t first_row_of(const sliced_job *work, size_t slice) {
    if (!qipf_batch_token_offsets(&work->call->request.inputs)) {
        return slice * work->slice_rows < work->rows ? slice * work->slice_rows : work->rows;
    }
    double before = (double)(slice * work->slice_rows) * work->call->served->info->row_nanoseconds;
    size_t low = 0;
    for (size_t high = work->rows; low < high;) {
        size_t middle = (low + high) / 2;
        if (scoring_nanoseconds(work->call, middle) < before) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool score_rows(const job *call, const qipf_batch *inputs, qipf_batch *results) {
    return (call->stream ? qipf_stream_preview(call->stream->pending, inputs, results, NULL)
                         : qipf_batch_score(call->served->model, inputs, workspace(), results,
                                            NULL)) == QIPF_OK;
}

static void score_slice(void *context, size_t slice) {
    sliced_job *work = context;
    const job *call = work->call;
    size_t first = first_row_of(work, slice);
    size_t count = (slice + 1 < work->slices ? first_row_of(work, slice + 1) : work->rows) - first;
    if (count == 0) {
        return;
    }
    qipf_batch inputs;
    qipf_batch results;
    qipf_batch_slice(&call->request.inputs, first, count, &inputs);
    qipf_batch_slice(call->results, first, count, &results);
    if (!score_rows(call, &inputs, &results)) {
        work->failed = true;
    }
}

static bool score_in_slices(job *call) {
    sliced_job work = {.call = call,
                       .rows = qipf_batch_rows(&call->request.inputs),
                       .slice_rows = rows_in_a_slice(call->served->info)};
    size_t last = work.rows - 1;
    if (qipf_batch_token_offsets(&call->request.inputs)) {
        last = (size_t)(scoring_nanoseconds(call, last) / call->served->info->row_nanoseconds);
    }
    work.slices = work.rows > 0 ? last / work.slice_rows + 1 : 0;
    if (!call->stream) {
        pool_share(work.slices, score_slice, &work);
    }
    for (size_t slice = 0; call->stream && slice < work.slices && !work.failed; slice++) {
        score_slice(&work, slice);
        pool_pause();
    }
    return !work.failed;
}

static bool score_alone(job *call) {
    const qipf_batch *inputs = &call->request.inputs;
    bool done = qipf_batch_rows(inputs) == 1 ? score_rows(call, inputs, call->results)
                                             : score_in_slices(call);
    return done || PROTO_FAIL(&call->fault, PROTO_UNAVAILABLE, "out of memory");
}

/* ---- Several requests as one batch ---- */

static bool same_columns(const qipf_batch *one, const qipf_batch *other) {
    bool same = one->flag_rate == other->flag_rate && one->count == other->count;
    for (size_t i = 0; same && i < one->count; i++) {
        const qipf_matrix *a = &one->columns[i].values;
        const qipf_matrix *b = &other->columns[i].values;
        same = !a->data == !b->data && a->columns == b->columns && a->dtype == b->dtype;
    }
    return same;
}

/* Joining fills a tile with lone rows. Sequences fill their own, and are scored apart. */
static bool can_join(job *const *calls, size_t count) {
    const job *first = calls[0];
    double cost = 0;
    for (size_t i = 0; i < count; i++) {
        cost += calls[i]->task.cost;
        if (calls[i]->stream || qipf_batch_token_offsets(&calls[i]->request.inputs) ||
            calls[i]->request.inputs.neighbour_count > 0 || calls[i]->served != first->served ||
            !same_columns(&calls[i]->request.inputs, &first->request.inputs)) {
            return false;
        }
    }
    return count > 1 && cost < 2 * longest_slice_nanoseconds;
}

static bool join_column(proto_arena *arena, job *const *calls, size_t count, size_t index,
                        qipf_column *joined) {
    proto_buffer values = {.arena = arena};
    joined->rows = 0;
    for (size_t i = 0; joined->values.data && i < count; i++) {
        const qipf_matrix *part = &calls[i]->request.inputs.columns[index].values;
        proto_write(&values, part->data, part->rows * part->columns * qipf_dtype_size(part->dtype));
        joined->rows += part->rows;
    }
    joined->values.data = values.data;
    joined->values.rows = joined->rows;
    return !values.failed;
}

static bool score_joined(job *const *calls, size_t count) {
    proto_arena arena = {0};
    qipf_batch inputs = calls[0]->request.inputs;
    bool done = true;
    for (size_t i = 0; done && i < inputs.count; i++) {
        done = join_column(&arena, calls, count, i, &inputs.columns[i]);
    }
    const qipf_model *model = calls[0]->served->model;
    qipf_batch *results = qipf_batch_new_results(model, qipf_batch_rows(&inputs));
    done =
        done && results && qipf_batch_score(model, &inputs, workspace(), results, NULL) == QIPF_OK;
    for (size_t i = 0, first = 0; done && i < count; i++) {
        size_t rows = qipf_batch_rows(calls[i]->results);
        qipf_batch part;
        qipf_batch_slice(results, first, rows, &part);
        qipf_results_copy(&part, calls[i]->results);
        first += rows;
    }
    qipf_batch_free(results);
    proto_arena_clear(&arena, NULL);
    return done;
}

void scoring_run(job *const *calls, size_t count) {
    if (count > 1 && can_join(calls, count) && score_joined(calls, count)) {
        return;
    }
    for (size_t i = 0; i < count; i++) {
        score_alone(calls[i]);
    }
}
