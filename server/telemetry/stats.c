#include "stats.h"

#include "answers/mode_bands.h"
#include "server/runtime/pool.h"

#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS_BETWEEN_PAUSES = 1024 };

const double rank_bounds[RANK_BOUNDS] = {0.1, 0.2, 0.3,  0.4,  0.5,   0.6, 0.7,
                                         0.8, 0.9, 0.95, 0.99, 0.999, 1};
const double duration_bounds[DURATION_BOUNDS] = {25e-6,  50e-6, 100e-6, 250e-6, 500e-6, 0.001,
                                                 0.0025, 0.005, 0.01,   0.025,  0.05,   0.1,
                                                 0.25,   0.5,   1,      2.5,    10};
const unsigned counted_statuses[STATUS_COUNT] = {200, 400, 401, 403, 404, 405,
                                                 413, 415, 499, 503, 504};
const char *const refusal_names[REFUSAL_COUNT] = {"memory",      "body",    "rows",     "queue",
                                                  "connections", "streams", "stopping", "tokens"};

model_stats *stats_new(void) {
    model_stats *stats = calloc(1, sizeof *stats);
    if (stats) {
        stats->references = 1;
        pthread_mutex_init(&stats->lock, NULL);
    }
    return stats;
}

model_stats *stats_retain(model_stats *stats) {
    stats->references++;
    return stats;
}

void stats_release(model_stats *stats) {
    if (stats && --stats->references == 0) {
        pthread_mutex_destroy(&stats->lock);
        free(stats);
    }
}

/* The first bucket whose bound the value does not pass. */
static size_t bucket_of(double value, const double *bounds, size_t count) {
    size_t bucket = 0;
    for (size_t i = 0; i < count; i++) {
        bucket += value > bounds[i];
    }
    return bucket;
}

static void add_rank(rank_histogram *histogram, double rank) {
    histogram->counts[bucket_of(rank, rank_bounds, RANK_BOUNDS - 1)]++;
    histogram->sum += rank;
}

/* A row on the band's very edge is inside it. */
static size_t mode_bin(double position) {
    double steps = ceil(fabs(position) * BINS_TO_BAND_EDGE);
    size_t middle = MODE_BINS / 2;
    size_t outwards = (size_t)fmin(fmax(steps, 1), (double)middle);
    return position < 0 ? middle - outwards : middle + outwards - 1;
}

static void add_modes(row_totals *totals, const qipf_model *model, const double *modes) {
    for (size_t k = 0; k < model->info.modes; k++) {
        totals->mode_sums[k] += modes[k];
        if (qipf_has_mode_bands(model)) {
            totals->mode_bins[k][mode_bin(qipf_mode_position(model, k + 1, modes[k]))]++;
        }
    }
}

#define NUMBER(id) (*qipf_numbers(results, QIPF_RESULT_##id, row))

static void add_row(row_totals *totals, const qipf_model *model, const qipf_batch *results,
                    size_t row) {
    qipf_outcome outcome = results->outcomes[row];
    totals->rows[outcome.fault ? outcome.fault->status : QIPF_ROW_OK]++;
    if (outcome.fault) {
        return;
    }
    totals->flagged += *qipf_flags(results, QIPF_RESULT_FLAGGED, row);
    for (size_t reason = 0; reason < QIPF_REASON_COUNT; reason++) {
        totals->reasons[reason] += qipf_flags(results, QIPF_RESULT_REASONS, row)[reason];
    }
    qipf_accuracy_add(&totals->accuracy, results, row);
    if (outcome.fields & QIPF_ONLY(UNCERTAINTY)) {
        add_rank(&totals->uncertainty, NUMBER(UNCERTAINTY));
    }
    if (outcome.fields & QIPF_ONLY(NOVELTY)) {
        add_rank(&totals->novelty, NUMBER(NOVELTY));
    }
    if (outcome.fields & QIPF_ONLY(ERROR_PROBABILITY)) {
        totals->error_probabilities++;
        totals->error_probability_sum += NUMBER(ERROR_PROBABILITY);
    }
    add_modes(totals, model, qipf_numbers(results, QIPF_RESULT_MODES, row));
}

static void add_histogram(rank_histogram *sum, const rank_histogram *more) {
    for (size_t i = 0; i < RANK_BOUNDS; i++) {
        sum->counts[i] += more->counts[i];
    }
    sum->sum += more->sum;
}

static void add_totals(row_totals *sum, const row_totals *more, size_t modes) {
    for (size_t status = 0; status < QIPF_ROW_STATUS_COUNT; status++) {
        sum->rows[status] += more->rows[status];
    }
    sum->flagged += more->flagged;
    for (size_t reason = 0; reason < QIPF_REASON_COUNT; reason++) {
        sum->reasons[reason] += more->reasons[reason];
    }
    qipf_accuracy_merge(&sum->accuracy, &more->accuracy);
    add_histogram(&sum->uncertainty, &more->uncertainty);
    add_histogram(&sum->novelty, &more->novelty);
    sum->error_probabilities += more->error_probabilities;
    sum->error_probability_sum += more->error_probability_sum;
    for (size_t k = 0; k < modes; k++) {
        sum->mode_sums[k] += more->mode_sums[k];
        for (size_t bin = 0; bin < MODE_BINS; bin++) {
            sum->mode_bins[k][bin] += more->mode_bins[k][bin];
        }
    }
}

static void add_history(model_counts *counts, const row_totals *more, int64_t time) {
    int64_t slot = time / SLOT_SECONDS;
    history_slot *kept = &counts->history[slot % HISTORY_SLOTS];
    if (kept->slot != slot) {
        *kept = (history_slot){.slot = slot};
    }
    kept->rows += more->rows[QIPF_ROW_OK];
    kept->flagged += more->flagged;
    qipf_accuracy_merge(&kept->accuracy, &more->accuracy);
}

static void keep_flagged(model_counts *counts, const qipf_model *model, const proto_answer *answer,
                         size_t row, int64_t time) {
    flagged_request *kept = &counts->latest[counts->flagged_requests++ % LATEST_FLAGGED];
    *kept = (flagged_request){.time = time, .row = row, .mode_count = answer->info->modes};
    for (size_t field = 0; field < QIPF_RESULT_COUNT; field++) {
        if (qipf_set_has(answer->results->outcomes[row].fields, field) &&
            qipf_fields[field].shape == QIPF_SHAPE_ONE) {
            kept->fields |= 1U << field;
            qipf_matrix_row(&answer->results->columns[field].values, row, &kept->values[field]);
        }
    }
    memcpy(kept->reasons, qipf_flags(answer->results, QIPF_RESULT_REASONS, row),
           sizeof kept->reasons);
    qipf_matrix_row(&answer->results->columns[QIPF_RESULT_MODES].values, row, kept->modes);
    kept->has_positions = qipf_has_mode_bands(model);
    for (size_t k = 0; kept->has_positions && k < kept->mode_count; k++) {
        kept->mode_positions[k] = qipf_mode_position(model, k + 1, kept->modes[k]);
    }
    if (answer->request->id) {
        snprintf(kept->id, sizeof kept->id, "%s", answer->request->id);
    }
}

void stats_count_answer(model_stats *stats, const qipf_model *model, const proto_answer *answer,
                        int64_t time) {
    /* Most of it is bins for modes that the model does not have, and those are never read. */
    row_totals totals;
    memset(&totals, 0,
           offsetof(row_totals, mode_bins) + model->info.modes * sizeof *totals.mode_bins);
    const qipf_batch *results = answer->results;
    const double *uncertainty = qipf_numbers(results, QIPF_RESULT_UNCERTAINTY, 0);
    size_t worst = SIZE_MAX;
    for (size_t row = 0; row < answer->count; row++) {
        add_row(&totals, model, results, row);
        if (!results->outcomes[row].fault && *qipf_flags(results, QIPF_RESULT_FLAGGED, row) &&
            (worst == SIZE_MAX || uncertainty[row] > uncertainty[worst])) {
            worst = row;
        }
        if ((row + 1) % ROWS_BETWEEN_PAUSES == 0) {
            pool_pause();
        }
    }
    pthread_mutex_lock(&stats->lock);
    add_totals(&stats->counts.ever, &totals, model->info.modes);
    add_totals(&stats->counts.current, &totals, model->info.modes);
    add_history(&stats->counts, &totals, time);
    if (worst != SIZE_MAX) {
        keep_flagged(&stats->counts, model, answer, worst, time);
    }
    pthread_mutex_unlock(&stats->lock);
}

void stats_count_load(model_stats *stats, bool succeeded) {
    pthread_mutex_lock(&stats->lock);
    if (succeeded) {
        stats->counts.loads++;
        stats->counts.current = (row_totals){0};
        /* Another revision's rows must not be judged against this one's reference. */
        for (size_t i = 0; i < HISTORY_SLOTS; i++) {
            stats->counts.history[i].accuracy = (qipf_accuracy_tally){0};
        }
    } else {
        stats->counts.failed_loads++;
    }
    pthread_mutex_unlock(&stats->lock);
}

void stats_read(model_stats *stats, model_counts *counts) {
    pthread_mutex_lock(&stats->lock);
    *counts = stats->counts;
    pthread_mutex_unlock(&stats->lock);
}

void stats_count_request(request_stats *stats, const char *label, unsigned status) {
    size_t route = 0;
    while (stats->routes[route] && stats->routes[route] != label) {
        route++;
    }
    stats->routes[route] = label;
    for (size_t i = 0; i < STATUS_COUNT; i++) {
        stats->answers[route][i] += counted_statuses[i] == status;
    }
}

void stats_count_duration(request_stats *stats, double seconds) {
    stats->durations[bucket_of(seconds, duration_bounds, DURATION_BOUNDS)]++;
    stats->seconds += seconds;
}
