/* What has been counted under one model's name, through all its revisions. */
#ifndef SERVER_TELEMETRY_STATS_H
#define SERVER_TELEMETRY_STATS_H

#include "answers/accuracy.h"
#include "proto/events/event.h"
#include "proto/request.h"
#include "server/runtime/log.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    RANK_BOUNDS = 13,
    DURATION_BOUNDS = 17,
    MAX_ROUTES = 64,
    MAX_GRPC_ROUTES = 16, /* of those */
    STATUS_COUNT = 11,
    HISTORY_SLOTS = 120,
    SLOT_SECONDS = 15,
    RECENT_SLOTS = 20, /* what the status page judges: five minutes */
    LATEST_FLAGGED = 12,
    SHOWN_ID_BYTES = 128,
    /* Positions from −2 to 2 in quarters, where the band is −1 to 1. The end bins take the rest. */
    BINS_TO_BAND_EDGE = 4,
    MODE_BINS = 4 * BINS_TO_BAND_EDGE
};

extern const double rank_bounds[RANK_BOUNDS];
extern const double duration_bounds[DURATION_BOUNDS];
extern const unsigned counted_statuses[STATUS_COUNT];

/* The limit that a 413 or a 503 is due to. */
typedef enum {
    REFUSED_MEMORY,
    REFUSED_BODY,
    REFUSED_ROWS,
    REFUSED_QUEUE,
    REFUSED_CONNECTIONS,
    REFUSED_STREAMS,
    REFUSED_STOPPING,
    REFUSED_TOKENS,
    REFUSAL_COUNT
} refusal;

extern const char *const refusal_names[REFUSAL_COUNT];

/* What became of the logger events under one name. Starts as zero, and threads may share it. */
typedef struct {
    atomic_uint_least64_t outcomes[PROTO_EVENT_OUTCOMES];
    log_limit complaints[PROTO_EVENT_OUTCOMES];
} event_counts;

typedef struct {
    const char *routes[MAX_ROUTES]; /* their labels, in the order of their first requests */
    uint64_t answers[MAX_ROUTES][STATUS_COUNT];
    uint64_t durations[DURATION_BOUNDS + 1]; /* of requests that were scored */
    double seconds;
} request_stats;

typedef struct {
    uint64_t counts[RANK_BOUNDS + 1]; /* not cumulative; the last, above 1, stays empty */
    double sum;
} rank_histogram;

typedef struct {
    uint64_t rows[QIPF_ROW_STATUS_COUNT];
    uint64_t flagged;                    /* of those that were scored */
    uint64_t reasons[QIPF_REASON_COUNT]; /* a flagged row may have several */
    qipf_accuracy_tally accuracy;
    rank_histogram uncertainty;
    rank_histogram novelty;
    uint64_t error_probabilities;
    double error_probability_sum;
    double mode_sums[QIPF_MAX_MODES];
    uint64_t mode_bins[QIPF_MAX_MODES][MODE_BINS]; /* last; empty for a model with no bands */
} row_totals;

typedef struct {
    int64_t slot; /* the time in units of SLOT_SECONDS */
    uint64_t rows;
    uint64_t flagged;
    qipf_accuracy_tally accuracy; /* of the revision being served */
} history_slot;

/* The most uncertain row of a request. */
typedef struct {
    int64_t time;
    char id[SHOWN_ID_BYTES];
    size_t row;
    qipf_field_set fields; /* those of its fields that are a single value */
    double values[QIPF_RESULT_COUNT];
    bool reasons[QIPF_REASON_COUNT];
    size_t mode_count;
    double modes[QIPF_MAX_MODES];
    bool has_positions;
    double mode_positions[QIPF_MAX_MODES];
} flagged_request;

typedef struct {
    row_totals ever;
    row_totals current; /* since the revision being served was loaded */
    history_slot history[HISTORY_SLOTS];
    flagged_request latest[LATEST_FLAGGED];
    uint64_t flagged_requests; /* the newest is latest[(this - 1) % LATEST_FLAGGED] */
    uint64_t loads;
    uint64_t failed_loads;
} model_counts;

/* Of labels that this process stored. A counter cannot fall, so corrections have their own. */
enum { LABELLED, LABELLED_ERRORS, WITHDRAWN_ERRORS, LABEL_COUNTERS };

typedef struct {
    atomic_size_t references;
    request_stats requests; /* for the loop alone */
    pthread_mutex_t lock;   /* guards `counts` */
    model_counts counts;
    event_counts events;
    atomic_uint_least64_t labels[LABEL_COUNTERS];
} model_stats;

model_stats *stats_new(void);
model_stats *stats_retain(model_stats *stats);
void stats_release(model_stats *stats);

void stats_count_answer(model_stats *stats, const qipf_model *model, const proto_answer *answer,
                        int64_t time);
void stats_count_load(model_stats *stats, bool succeeded);
void stats_read(model_stats *stats, model_counts *counts);

/* `label` is a route's own, and is compared by address. */
void stats_count_request(request_stats *stats, const char *label, unsigned status);
void stats_count_duration(request_stats *stats, double seconds);

#endif
