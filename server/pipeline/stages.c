#include "stages.h"

#include "scoring.h"

#include "record/keys.h"

/* Of printing one row. */
static const double reply_nanoseconds = 400;

/* A name in --record-models has its rows recorded before any model is served under it. */
static bool only_records(const job *call) {
    return !(call->served && call->served->info) &&
           recorder_events(call->server->recorder, call->name) != NULL;
}

static bool is_sink(const job *call) {
    return call->route->speaks && !call->route->speaks->encode;
}

static proto_answer answer_of(const job *call) {
    return (proto_answer){call->served->name, call->served->info, &call->request, call->results,
                          qipf_batch_rows(&call->request.inputs)};
}

/* Moves the job on, unless the stage that it was at has failed or nobody waits for it. */
static void advance(job *call, job_stage next) {
    if (!call->fault.status && (next == STAGE_DONE || job_is_wanted(call))) {
        call->stage = next;
    }
}

/* ---- Each stage returns the next ---- */

static job_stage decode(job *call) {
    const protocol *speaks = call->route->speaks;
    if (speaks->open && !speaks->open(call)) {
        return STAGE_DONE;
    }
    const qipf_info *info = only_records(call) ? NULL : job_model(call);
    call->request.model = info ? call->served->model : NULL;
    call->request.sequences.max_tokens = call->server->options.max_tokens;
    call->request.lacking = info ? ~qipf_model_fields(call->served->model) : 0;
    return !call->fault.status && speaks->decode(call, info) ? STAGE_BIND : STAGE_DONE;
}

static bool fits_model(job *call, size_t rows) {
    if (!job_check_version(call, call->request.model_version, PROTO_BAD_REQUEST)) {
        return false;
    }
    size_t limit = call->server->options.max_rows;
    if (rows > limit) {
        return JOB_REFUSE(call, REFUSED_ROWS, PROTO_TOO_LARGE,
                          "expected at most %zu rows (--max-rows), got %zu", limit, rows);
    }
    qipf_error error;
    return call->stream ||
           proto_core_ok(qipf_batch_check(call->served->model, &call->request.inputs, &error),
                         &error, &call->fault);
}

static void make_room_for_results(job *call, size_t rows) {
    const qipf_model *model = call->served->model;
    const qipf_batch *inputs = &call->request.inputs;
    size_t for_rows = sizeof(qipf_batch) + qipf_results_bytes(model, rows);
    size_t for_tokens = call->request.wants_tokens ? qipf_token_results_bytes(model, inputs) : 0;
    size_t for_neighbours = qipf_neighbour_results_bytes(inputs);
    call->results = proto_alloc(&call->arena, for_rows + for_tokens + for_neighbours, 1);
    if (call->results) {
        qipf_results_place(model, rows, call->results + 1, call->results);
        qipf_neighbour_results_place(inputs, (char *)call->results + for_rows + for_tokens,
                                     call->results);
        qipf_batch_set_ids(call->results, call->request.row_ids);
    }
    if (call->results && for_tokens) {
        qipf_token_results_place(model, inputs, (char *)call->results + for_rows, call->results);
    }
    size_t printed = rows + rows * inputs->neighbour_count / 4 +
                     (for_tokens ? qipf_batch_token_offsets(inputs)[rows] : 0);
    call->task.cost = scoring_nanoseconds(call, rows) + (double)printed * reply_nanoseconds;
}

static job_stage bind_rows(job *call) {
    const qipf_info *info = call->served ? call->served->info : NULL;
    bool bound = proto_bind(&call->arena, info, &call->request);
    size_t rows = qipf_batch_rows(&call->request.inputs);
    if (call->request.sequences.tokens > call->request.sequences.max_tokens) {
        call->refusal = REFUSED_TOKENS;
    } else if (!info && rows == 0 && call->request.tensors.count == 0) {
        proto_explain(&call->fault, PROTO_BAD_REQUEST,
                      "outputs or activations: expected rows of numbers to record, got none");
    } else if (info && bound && fits_model(call, rows)) {
        make_room_for_results(call, rows);
        if (call->stream && !stream_begin(call->stream, call->served->model)) {
            proto_explain(&call->fault, PROTO_UNAVAILABLE, "out of memory");
        }
    }
    return info ? STAGE_SCORE : STAGE_COMMIT;
}

static job_stage encode(job *call) {
    if (!is_sink(call)) {
        proto_answer answer = answer_of(call);
        call->route->speaks->encode(call, &answer);
        call->transport->compress(call);
    }
    if (call->reply.failed) {
        proto_explain(&call->fault, PROTO_UNAVAILABLE, "out of memory");
    }
    return STAGE_COMMIT;
}

static job_stage commit(job *call) {
    server *daemon = call->server;
    proto_answer answer =
        call->results ? answer_of(call) : (proto_answer){.request = &call->request};
    audit_draw audit = {daemon->options.audit_rate,
                        key_mix(atomic_fetch_add(&daemon->draws, 1), 1)};
    if (call->stream) {
        stream_commit(call->stream, call->served->model);
    } else {
        recorder_add(daemon->recorder, call->name, &answer, audit);
    }
    if (call->results) {
        stats_count_answer(call->served->stats, call->served->model, &answer, time(NULL));
        results_log_add(daemon->results_log, &answer, audit, call->stream ? call->detail : NULL);
    } else if (!is_sink(call)) {
        proto_explain(&call->fault, PROTO_NOT_FOUND,
                      "model '%.100s' is not being served yet, so its rows are only being "
                      "recorded; fit it with `qipf fit --recorded`",
                      call->name);
    }
    return STAGE_DONE;
}

/* ---- In order ---- */

void stages_prepare(job *call) {
    if (call->route->handle) {
        call->route->handle(call);
        advance(call, STAGE_DONE);
        return;
    }
    advance(call, decode(call));
    if (job_is_at(call, STAGE_BIND)) {
        advance(call, bind_rows(call));
    }
}

static void finish(job *call) {
    if (job_is_at(call, STAGE_ENCODE)) {
        advance(call, encode(call));
    }
    bool misfit = call->stage == STAGE_BIND && call->fault.status == PROTO_BAD_REQUEST;
    if (job_is_at(call, STAGE_COMMIT) || (misfit && is_sink(call))) {
        advance(call, commit(call));
    }
    if (call->route->speaks && call->route->speaks->conclude) {
        call->route->speaks->conclude(call);
    }
    job_seal(call);
}

void stages_complete(job *const *calls, size_t count) {
    job *bound[POOL_MAX_JOINED];
    size_t bound_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (job_is_at(calls[i], STAGE_SCORE)) {
            bound[bound_count++] = calls[i];
        }
    }
    if (bound_count > 0) {
        scoring_run(bound, bound_count);
    }
    for (size_t i = 0; i < bound_count; i++) {
        advance(bound[i], STAGE_ENCODE);
    }
    for (size_t i = 0; i < count; i++) {
        finish(calls[i]);
    }
}
