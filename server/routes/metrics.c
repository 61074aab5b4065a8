/* Prometheus' text format. */
#include "handlers.h"

#include "answers/mode_bands.h"

#include <math.h>

enum { WORD_SIZE = 64 };

/* ---- The format ---- */

/* All the samples of a family follow its heading. */
static void metrics_heading(proto_buffer *out, const char *name, const char *type,
                            const char *help) {
    proto_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_label_value(proto_buffer *out, const char *text) {
    for (;; text++) {
        size_t plain = strcspn(text, "\\\"\n");
        proto_write(out, text, plain);
        text += plain;
        if (*text == '\0') {
            return;
        }
        proto_printf(out, "\\%c", *text == '\n' ? 'n' : *text);
    }
}

/* `labels` alternates names and values, and ends with NULL. */
static void metrics_write(proto_buffer *out, const char *name, double value,
                          const char *const *labels) {
    proto_write_text(out, name);
    for (size_t i = 0; labels[i]; i += 2) {
        proto_write_text(out, i ? "," : "{");
        proto_write_text(out, labels[i]);
        proto_write_text(out, "=\"");
        write_label_value(out, labels[i + 1]);
        proto_write_text(out, labels[i + 2] ? "\"" : "\"}");
    }
    proto_write_text(out, " ");
    if (!isfinite(value)) {
        proto_write_text(out, "NaN");
    } else if (value == floor(value) && fabs(value) < 1e18) {
        proto_write_integer(out, (int64_t)value);
    } else {
        proto_write_double(out, value);
    }
    proto_write_text(out, "\n");
}

/* `METRICS_SAMPLE(out, "qipf_rows_total", 3, "model", name)`; a lone NULL is no labels. */
#define METRICS_SAMPLE(out, name, value, ...)                                                      \
    metrics_write(out, name, (double)(value), (const char *const[]){__VA_ARGS__, NULL})

/* ---- Each model ---- */

typedef struct {
    const char *name;
    const served_model *served;
    model_counts counts;
    qipf_measured measured; /* zero if the model has no labels */
} model_view;

static const char *suffixed(char word[WORD_SIZE], const char *family, const char *suffix) {
    snprintf(word, WORD_SIZE, "%s_%s", family, suffix);
    return word;
}

static void write_summary(proto_buffer *out, const char *family, double sum, uint64_t count,
                          const char *const *labels) {
    char word[WORD_SIZE];
    metrics_write(out, suffixed(word, family, "sum"), sum, labels);
    metrics_write(out, suffixed(word, family, "count"), (double)count, labels);
}

/* `counts` has one item more than `bounds`. */
static void write_histogram(proto_buffer *out, const char *family, const char *model,
                            const double *bounds, size_t bound_count, const uint64_t *counts,
                            double sum) {
    char bucket[WORD_SIZE];
    suffixed(bucket, family, "bucket");
    uint64_t total = 0;
    for (size_t i = 0; i <= bound_count; i++) {
        char bound[WORD_SIZE] = "+Inf";
        if (i < bound_count) {
            snprintf(bound, sizeof bound, "%g", bounds[i]);
        }
        total += counts[i];
        METRICS_SAMPLE(out, bucket, total, "model", model, "le", bound);
    }
    write_summary(out, family, sum, total, (const char *const[]){"model", model, NULL});
}

static bool gives(const model_view *model, uint32_t field) {
    return model->served->info && qipf_model_fields(model->served->model) & field;
}

static void rows(proto_buffer *out, const char *family, const model_view *model) {
    METRICS_SAMPLE(out, family, model->counts.ever.rows[QIPF_ROW_OK], "model", model->name);
}

static void flagged(proto_buffer *out, const char *family, const model_view *model) {
    METRICS_SAMPLE(out, family, model->counts.ever.flagged, "model", model->name);
}

static void flag_reasons(proto_buffer *out, const char *family, const model_view *model) {
    for (size_t reason = 0; reason < QIPF_REASON_COUNT; reason++) {
        METRICS_SAMPLE(out, family, model->counts.ever.reasons[reason], "model", model->name,
                       "reason", qipf_field_words(QIPF_RESULT_REASONS)[reason]);
    }
}

static void failed_rows(proto_buffer *out, const char *family, const model_view *model) {
    for (qipf_row_status status = QIPF_ROW_OK + 1; status < QIPF_ROW_STATUS_COUNT; status++) {
        METRICS_SAMPLE(out, family, model->counts.ever.rows[status], "model", model->name, "reason",
                       qipf_row_code(status));
    }
}

static void uncertainty(proto_buffer *out, const char *family, const model_view *model) {
    const rank_histogram *ranks = &model->counts.ever.uncertainty;
    write_histogram(out, family, model->name, rank_bounds, RANK_BOUNDS, ranks->counts, ranks->sum);
}

static void novelty(proto_buffer *out, const char *family, const model_view *model) {
    const rank_histogram *ranks = &model->counts.ever.novelty;
    write_histogram(out, family, model->name, rank_bounds, RANK_BOUNDS, ranks->counts, ranks->sum);
}

static void error_probability(proto_buffer *out, const char *family, const model_view *model) {
    const row_totals *totals = &model->counts.ever;
    write_summary(out, family, totals->error_probability_sum, totals->error_probabilities,
                  (const char *const[]){"model", model->name, NULL});
}

static void modes(proto_buffer *out, const char *family, const model_view *model) {
    const row_totals *totals = &model->counts.ever;
    for (size_t k = 0; k < model->served->info->modes; k++) {
        char number[WORD_SIZE];
        snprintf(number, sizeof number, "%zu", k + 1);
        write_summary(out, family, totals->mode_sums[k], totals->rows[QIPF_ROW_OK],
                      (const char *const[]){"model", model->name, "mode", number, NULL});
    }
}

static void modes_outside(proto_buffer *out, const char *family, const model_view *model) {
    const qipf_model *served = model->served->model;
    for (size_t k = 0; qipf_has_mode_bands(served) && k < served->info.modes; k++) {
        const uint64_t *bins = model->counts.ever.mode_bins[k];
        uint64_t below = 0;
        uint64_t above = 0;
        for (size_t i = 0; i < MODE_BINS / 2 - BINS_TO_BAND_EDGE; i++) {
            below += bins[i];
            above += bins[MODE_BINS - 1 - i];
        }
        char number[WORD_SIZE];
        snprintf(number, sizeof number, "%zu", k + 1);
        METRICS_SAMPLE(out, family, below, "model", model->name, "mode", number, "side", "below");
        METRICS_SAMPLE(out, family, above, "model", model->name, "mode", number, "side", "above");
    }
}

static void durations(proto_buffer *out, const char *family, const model_view *model) {
    const request_stats *requests = &model->served->stats->requests;
    write_histogram(out, family, model->name, duration_bounds, DURATION_BOUNDS, requests->durations,
                    requests->seconds);
}

static void identity(proto_buffer *out, const char *family, const model_view *model) {
    const qipf_info *info = model->served->info;
    METRICS_SAMPLE(out, family, 1, "model", model->name, "revision", info->revision, "recipe",
                   qipf_recipe_names[info->recipe], "basis", qipf_basis_names[info->basis]);
}

static void flag_rate(proto_buffer *out, const char *family, const model_view *model) {
    METRICS_SAMPLE(out, family, model->served->info->flag_rate, "model", model->name);
}

static void calibration_rows(proto_buffer *out, const char *family, const model_view *model) {
    METRICS_SAMPLE(out, family, model->served->info->calibration_rows, "model", model->name);
}

static void error_rate(proto_buffer *out, const char *family, const model_view *model) {
    METRICS_SAMPLE(out, family, model->served->info->reference_error_rate, "model", model->name);
}

static void reloads(proto_buffer *out, const char *family, const model_view *model) {
    METRICS_SAMPLE(out, family, model->counts.loads, "model", model->name, "result", "success");
    METRICS_SAMPLE(out, family, model->counts.failed_loads, "model", model->name, "result",
                   "failure");
}

static void load_failed(proto_buffer *out, const char *family, const model_view *model) {
    METRICS_SAMPLE(out, family, model->served->load_error != NULL, "model", model->name);
}

static const struct {
    const char *name;
    const char *type;
    const char *help;
    uint32_t needs; /* a field that the model must be serving, or 0 */
    void (*write)(proto_buffer *out, const char *family, const model_view *model);
} model_families[] = {
    {"qipf_rows_total", "counter", "Rows scored.", 0, rows},
    {"qipf_flagged_total", "counter", "Scored rows that were flagged.", 0, flagged},
    {"qipf_flag_reasons_total", "counter", "Flagged rows with each reason. A row may have several.",
     0, flag_reasons},
    {"qipf_failed_rows_total", "counter", "Rows that could not be scored.", 0, failed_rows},
    {"qipf_uncertainty", "histogram", "Uniform on familiar traffic.", QIPF_ONLY(UNCERTAINTY),
     uncertainty},
    {"qipf_novelty", "histogram", "Uniform on familiar traffic.", QIPF_ONLY(NOVELTY), novelty},
    {"qipf_error_probability", "summary", "Its mean estimates the live error rate.",
     QIPF_ONLY(ERROR_PROBABILITY), error_probability},
    {"qipf_mode", "summary", "The value of each mode.", QIPF_ONLY(MODES), modes},
    {"qipf_mode_outside_total", "counter", "Rows outside a mode's band: 2.5% a side is familiar.",
     QIPF_ONLY(MODES), modes_outside},
    {"qipf_request_duration_seconds", "histogram", "From a whole request to its scored reply.", 0,
     durations},
    {"qipf_model_info", "gauge", "The revision being served.", QIPF_ONLY(FLAGGED), identity},
    {"qipf_flag_rate", "gauge", "The share of familiar rows that is flagged.", QIPF_ONLY(FLAGGED),
     flag_rate},
    {"qipf_calibration_rows", "gauge", "Rows that the ranks were calibrated on.",
     QIPF_ONLY(FLAGGED), calibration_rows},
    {"qipf_reference_error_rate", "gauge", "The network's error rate on the reference.",
     QIPF_ONLY(ERROR_PROBABILITY), error_rate},
    {"qipf_reloads_total", "counter", "Loads of a new or changed model file.", 0, reloads},
    {"qipf_model_load_failed", "gauge", "1 while the model's file is bad.", 0, load_failed},
};

static void write_accuracy_sums(proto_buffer *out, const model_view *models, size_t count) {
    for (size_t sum = 0; sum < QIPF_ACCURACY_SUM_COUNT; sum++) {
        char family[WORD_SIZE];
        snprintf(family, sizeof family, "qipf_accuracy_%s_total", qipf_accuracy_sums[sum].name);
        metrics_heading(out, family, "counter", qipf_accuracy_sums[sum].help);
        for (const model_view *model = models; model < models + count; model++) {
            if (gives(model, QIPF_ONLY(ERROR_PROBABILITY))) {
                METRICS_SAMPLE(out, family, model->counts.ever.accuracy.sums[sum], "model",
                               model->name);
            }
        }
    }
}

#define MEASURED(share, member) offsetof(qipf_measured, share), offsetof(qipf_measured, member)

/* A gauge is absent until labels count towards its share. */
static const struct {
    const char *name;
    const char *help;
    size_t share;
    size_t value;
} measured_gauges[] = {
    {"qipf_measured_accuracy", "Accuracy of the latest rows, from labels.",
     MEASURED(accuracy, accuracy.value)},
    {"qipf_measured_accuracy_low", "The low end of its 95% interval.",
     MEASURED(accuracy, accuracy.low)},
    {"qipf_measured_accuracy_high", "The high end of its 95% interval.",
     MEASURED(accuracy, accuracy.high)},
    {"qipf_measured_accuracy_limit", "An interval wholly under this is a real fall.",
     MEASURED(accuracy, limit)},
    {"qipf_measured_confusion", "Log10 of the evidence that two classes have swapped meaning.",
     MEASURED(accuracy, confusion.log_evidence)},
    {"qipf_measured_coverage", "Coverage of the latest rows, from labels.",
     MEASURED(coverage, coverage.value)},
    {"qipf_measured_coverage_low", "The low end of its 95% interval.",
     MEASURED(coverage, coverage.low)},
    {"qipf_measured_coverage_high", "The high end of its 95% interval.",
     MEASURED(coverage, coverage.high)},
};

static void write_measured(proto_buffer *out, const model_view *models, size_t count) {
    for (size_t g = 0; g < sizeof measured_gauges / sizeof *measured_gauges; g++) {
        const char *family = measured_gauges[g].name;
        metrics_heading(out, family, "gauge", measured_gauges[g].help);
        for (const model_view *model = models; model < models + count; model++) {
            const char *measured = (const char *)&model->measured;
            const qipf_share *share = (const void *)(measured + measured_gauges[g].share);
            const double *value = (const void *)(measured + measured_gauges[g].value);
            if (share->labels > 0 && !isnan(*value)) {
                METRICS_SAMPLE(out, family, *value, "model", model->name);
            }
        }
    }
}

static void write_models(job *call, served_list list) {
    model_view *models = proto_alloc(&call->arena, list.count, sizeof *models);
    if (!models) {
        return;
    }
    for (size_t i = 0; i < list.count; i++) {
        models[i].name = list.items[i]->name;
        models[i].served = list.items[i];
        stats_read(list.items[i]->stats, &models[i].counts);
        models[i].measured = (qipf_measured){0};
        measurer_read(call->server->measurer, models[i].name, &models[i].measured);
    }
    for (size_t f = 0; f < sizeof model_families / sizeof *model_families; f++) {
        const char *name = model_families[f].name;
        metrics_heading(&call->reply, name, model_families[f].type, model_families[f].help);
        for (size_t i = 0; i < list.count; i++) {
            if (!model_families[f].needs || gives(&models[i], model_families[f].needs)) {
                model_families[f].write(&call->reply, name, &models[i]);
            }
        }
    }
    write_accuracy_sums(&call->reply, models, list.count);
    write_measured(&call->reply, models, list.count);
}

/* ---- The daemon ---- */

static void write_requests(proto_buffer *out, const char *model, const request_stats *requests) {
    for (size_t r = 0; r < MAX_ROUTES; r++) {
        for (size_t s = 0; s < STATUS_COUNT; s++) {
            if (requests->answers[r][s] > 0) {
                char status[WORD_SIZE];
                snprintf(status, sizeof status, "%u", counted_statuses[s]);
                METRICS_SAMPLE(out, "qipf_requests_total", requests->answers[r][s], "model", model,
                               "route", requests->routes[r], "status", status);
            }
        }
    }
}

/* Nothing until the first event, so that a daemon with no logger has none of these series. */
static void write_event_counts(proto_buffer *out, const char *model, const event_counts *counts) {
    uint64_t any = 0;
    for (size_t i = 0; i < PROTO_EVENT_OUTCOMES; i++) {
        any |= counts->outcomes[i];
    }
    for (size_t i = 0; any && i < PROTO_EVENT_OUTCOMES; i++) {
        METRICS_SAMPLE(out, "qipf_events_total", counts->outcomes[i], "model", model, "outcome",
                       proto_event_outcome_names[i]);
    }
}

static void write_events(proto_buffer *out, server *daemon, served_list models) {
    metrics_heading(out, "qipf_events_total", "counter", "Logger events, by what became of them.");
    write_event_counts(out, "", &daemon->unmatched_events);
    for (size_t i = 0; i < models.count; i++) {
        write_event_counts(out, models.items[i]->name, &models.items[i]->stats->events);
    }
    qipf_names listed = recorder_names(daemon->recorder);
    for (size_t i = 0; i < listed.count; i++) {
        write_event_counts(out, listed.items[i],
                           recorder_events(daemon->recorder, listed.items[i]));
    }
}

static void write_label_counts(proto_buffer *out, served_list models) {
    static const char *const families[LABEL_COUNTERS][2] = {
        {"qipf_labelled_total", "Rows that have been given a label."},
        {"qipf_labelled_errors_total", "Labels that showed an error."},
        {"qipf_labelled_errors_withdrawn_total", "Those errors that a correction took back."}};
    for (size_t counter = 0; counter < LABEL_COUNTERS; counter++) {
        metrics_heading(out, families[counter][0], "counter", families[counter][1]);
        for (size_t i = 0; i < models.count; i++) {
            METRICS_SAMPLE(out, families[counter][0], models.items[i]->stats->labels[counter],
                           "model", models.items[i]->name);
        }
    }
}

static void write_single(proto_buffer *out, const char *name, const char *type, const char *help,
                         double value) {
    metrics_heading(out, name, type, help);
    METRICS_SAMPLE(out, name, value, NULL);
}

static void write_load(proto_buffer *out, server *daemon) {
    metrics_heading(out, "qipf_refused_total", "counter", "413s and 503s, by the limit reached.");
    for (size_t reason = 0; reason < REFUSAL_COUNT; reason++) {
        METRICS_SAMPLE(out, "qipf_refused_total", daemon->refusals[reason], "reason",
                       refusal_names[reason]);
    }
    write_single(out, "qipf_queue_depth", "gauge", "Requests waiting for a worker or a stream.",
                 (double)(pool_waiting(daemon->pool) + daemon->streams.waiting));
    write_single(out, "qipf_workers", "gauge", "Scoring threads.", (double)daemon->options.workers);
    write_single(out, "qipf_connections", "gauge", "Open connections.",
                 (double)daemon->connections);
    write_single(out, "qipf_request_memory_bytes", "gauge", "Held by requests in flight.",
                 (double)daemon->budget.used);
    write_single(out, "qipf_streams", "gauge", "Signal streams.", (double)daemon->streams.count);
    write_single(out, "qipf_stream_memory_bytes", "gauge", "Held by signal streams.",
                 (double)daemon->streams.bytes);
}

static void write_proxy(proto_buffer *out, const proxy_counts *counts) {
    metrics_heading(out, "qipf_proxy_requests_total", "counter", "Proxied requests, by their end.");
    for (size_t outcome = 0; outcome < PROXY_OUTCOME_COUNT; outcome++) {
        METRICS_SAMPLE(out, "qipf_proxy_requests_total", counts->requests[outcome], "outcome",
                       proxy_outcome_names[outcome]);
    }
    write_single(out, "qipf_proxy_scored_total", "counter", "Proxied replies that got scores.",
                 (double)counts->scored);
    write_single(out, "qipf_proxy_recorded_total", "counter",
                 "Proxied replies that were recorded before there was a model.",
                 (double)counts->recorded);
    metrics_heading(out, "qipf_proxy_unscored_total", "counter",
                    "Predictions that were passed on with no scores, by the reason.");
    for (size_t reason = 0; reason < UNSCORED_REASON_COUNT; reason++) {
        METRICS_SAMPLE(out, "qipf_proxy_unscored_total", counts->unscored[reason], "reason",
                       unscored_reason_names[reason]);
    }
    write_single(out, "qipf_proxy_resent_total", "counter",
                 "Requests sent again as they came, since the upstream refused our additions.",
                 (double)counts->resent);
}

static void write_spool(proto_buffer *out, const char *name, spool_counts counts) {
    metrics_heading(out, name, "counter", "Rows written, or dropped for a slow or full disk.");
    METRICS_SAMPLE(out, name, counts.written_rows, "outcome", "written");
    METRICS_SAMPLE(out, name, counts.dropped_rows, "outcome", "dropped");
}

static void write_process(proto_buffer *out, const server *daemon) {
    metrics_heading(out, "qipf_build_info", "gauge", "The daemon's version and vector kernel.");
    METRICS_SAMPLE(out, "qipf_build_info", 1, "version", qipf_version(), "kernel", daemon->kernel);
    write_single(out, "process_start_time_seconds", "gauge", "Since 1970.", daemon->start_time);
    write_single(out, "process_cpu_seconds_total", "counter", "User and system time.",
                 (double)clock() / CLOCKS_PER_SEC);
    size_t resident = 0;
    if (uv_resident_set_memory(&resident) == 0) {
        write_single(out, "process_resident_memory_bytes", "gauge", "Resident memory.",
                     (double)resident);
    }
}

void route_metrics(job *call) {
    proto_buffer *out = &call->reply;
    call->content_type = "text/plain; version=0.0.4; charset=utf-8";
    served_list models = registry_list(call->server->registry, &call->arena);
    write_models(call, models);
    metrics_heading(out, "qipf_requests_total", "counter", "Requests answered.");
    write_requests(out, "", &call->server->unmatched);
    for (size_t i = 0; i < models.count; i++) {
        write_requests(out, models.items[i]->name, &models.items[i]->stats->requests);
    }
    write_events(out, call->server, models);
    if (call->server->recorder) {
        write_label_counts(out, models);
        write_spool(out, "qipf_record_rows_total", recorder_count(call->server->recorder));
    }
    if (call->server->results_log) {
        write_spool(out, "qipf_results_log_rows_total",
                    results_log_count(call->server->results_log));
    }
    if (call->server->options.upstream) {
        write_proxy(out, &call->server->proxy);
    }
    write_load(out, call->server);
    write_process(out, call->server);
    served_list_release(models);
}
