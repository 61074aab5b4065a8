#include "sample.h"

#include "error.h"
#include "fit/centres/centre_set.h"
#include "scoring/scoring.h"

#include <stdlib.h>
#include <string.h>

enum { ONE_HELD_OUT_IN = 5, FEWEST_OF_TRAFFIC = 2000, FEWEST_FINE = 500 };

static uint64_t hash_of_row(const loaded_rows *record, size_t row) {
    const array *source = record->activations.matrix.data ? &record->activations : &record->outputs;
    qipf_matrix values = qipf_matrix_slice(&source->matrix, row, 1);
    const unsigned char *bytes = values.data;
    uint64_t hash = 0;
    for (size_t i = 0; i < values.columns * qipf_dtype_size(values.dtype); i++) {
        hash = (hash ^ bytes[i] ^ hash >> 32) * 0x9e3779b97f4a7c15U + 1;
    }
    return hash >> 12; /* which a double holds exactly */
}

static qipf_status judge_row(void *context, const scored_row *scored, qipf_error *error) {
    (void)error;
    record_verdict *verdict = &((record_row *)context)[scored->in_file].verdict;
    if (!verdict->scored && !scored->outcome.fault) {
        bool predicts = scored->outcome.fields & QIPF_ONLY(PREDICTION);
        *verdict = (record_verdict){
            .scored = true,
            .flagged = *qipf_flags(scored->results, QIPF_RESULT_FLAGGED, scored->in_slice),
            .prediction =
                predicts ? *qipf_indices(scored->results, QIPF_RESULT_PREDICTION, scored->in_slice)
                         : -1};
    }
    return QIPF_OK;
}

/* The old model may have been fitted on rows that an earlier one scored. */
static bool is_new_to(const qipf_info *old, const record_row *row) {
    return !*row->verdict.revision || strcmp(row->verdict.revision, old->revision) == 0;
}

static void hold_out(const qipf_info *old, const loaded_rows *record, refit_sample *sample) {
    const record_row *rows = record->recorded.origins;
    bool any_new = false;
    size_t fine = 0;
    for (size_t i = 0; i < record->recorded.count; i++) {
        any_new |= rows[i].verdict.scored && is_new_to(old, &rows[i]);
        fine += stratum_of(&rows[i]) == STRATUM_FINE;
    }
    for (size_t i = 0; i < record->recorded.count; i++) {
        sample->hashes[i] = hash_of_row(record, i);
        bool held = rows[i].verdict.scored && sample->hashes[i] % ONE_HELD_OUT_IN == 0 &&
                    (!any_new || is_new_to(old, &rows[i]));
        /* While rows marked fine are few, each is needed to show what its kind is like. */
        held &= stratum_of(&rows[i]) != STRATUM_FINE || fine > FEWEST_FINE / 2;
        sample->fates[i] = held ? ROW_HELD_OUT : ROW_LEFT_OUT;
        sample->uncleared += rows[i].verdict.flagged && !record_has_label(&rows[i].label);
        sample->out_of_scope += rows[i].label.kind == LABEL_OUT_OF_SCOPE;
    }
}

static bool may_join(const record_row *row) {
    return row->verdict.scored && row->label.kind != LABEL_OUT_OF_SCOPE &&
           (!row->verdict.flagged || record_has_label(&row->label));
}

/* The share of familiar traffic that was flagged. It is what the labels show, but if not every
 * flagged row has one, the rest are taken as familiar up to the flag rate. */
static double flagged_share(const recorded_rows *record, double flag_rate) {
    int64_t since = whole_traffic_since(record->origins, record->count);
    double unflagged = 0;
    double flagged = 0;
    double cleared = 0;
    for (size_t i = 0; i < record->count; i++) {
        const record_row *row = &record->origins[i];
        if (row->milliseconds >= since && row->label.kind != LABEL_OUT_OF_SCOPE) {
            unflagged += stratum_of(row) == STRATUM_UNFLAGGED;
            flagged += stratum_of(row) == STRATUM_FLAGGED;
            cleared += stratum_of(row) == STRATUM_FLAGGED && may_join(row);
        }
    }
    return fmax(cleared / fmax(cleared + unflagged, 1),
                fmin(flag_rate, flagged / fmax(flagged + unflagged, 1)));
}

/* The traffic fills the reference up to a size that is quick to score even where its centres do not
 * group well, unless that leaves little room. */
static double room_for_traffic(size_t reference_rows, size_t fine) {
    double room = FIT_MOST_SUMMED_CENTRES - (double)(reference_rows + fine);
    return room >= FEWEST_OF_TRAFFIC ? room : (double)fit_max(reference_rows, FEWEST_OF_TRAFFIC);
}

/* Lists the stratum's rows that may join in a random order, those with a label first. */
static size_t list_candidates(const recorded_rows *record, const refit_sample *sample,
                              stratum which, fit_member *candidates) {
    size_t count = 0;
    for (size_t i = 0; i < record->count; i++) {
        const record_row *row = &record->origins[i];
        if (sample->fates[i] == ROW_LEFT_OUT && stratum_of(row) == which && may_join(row)) {
            double place = (double)sample->hashes[i] - (row->label.kind ? 0x1p52 : 0);
            candidates[count++] = (fit_member){place, (uint32_t)i};
        }
    }
    fit_sort_members(candidates, count);
    return count;
}

static void choose_learnt(const recorded_rows *record, double flag_rate, size_t reference_rows,
                          fit_member *candidates, refit_sample *sample) {
    size_t counts[STRATUM_COUNT];
    fit_member *lists[STRATUM_COUNT];
    for (stratum which = 0; which < STRATUM_COUNT; which++) {
        lists[which] = candidates;
        counts[which] = list_candidates(record, sample, which, candidates);
        candidates += counts[which];
    }
    /* Rows marked fine are ranked among the rest, whose flag rate very many of them would move. */
    size_t fine = fit_min(counts[STRATUM_FINE], fit_max(reference_rows / 4, FEWEST_FINE));
    double share = flagged_share(record, flag_rate);
    double rows = room_for_traffic(reference_rows, fine);
    rows = share > 0 ? fmin(rows, (double)counts[STRATUM_FLAGGED] / share) : rows;
    rows = share < 1 ? fmin(rows, (double)counts[STRATUM_UNFLAGGED] / (1 - share)) : rows;
    sample->learnt[STRATUM_FINE] = fine;
    sample->learnt[STRATUM_FLAGGED] = (size_t)(rows * share + 1e-6);
    sample->learnt[STRATUM_UNFLAGGED] = (size_t)(rows * (1 - share) + 1e-6);
    for (stratum which = 0; which < STRATUM_COUNT; which++) {
        for (size_t i = 0; i < sample->learnt[which]; i++) {
            sample->fates[lists[which][i].index] = ROW_LEARNT;
        }
    }
}

qipf_status choose_sample(qipf_model *old, loaded_rows *record, size_t reference_rows,
                          refit_sample *sample, qipf_error *error) {
    size_t count = record->recorded.count;
    *sample = (refit_sample){.fates = calloc(count, sizeof *sample->fates),
                             .hashes = calloc(count, sizeof *sample->hashes)};
    fit_member *candidates = calloc(count, sizeof *candidates);
    qipf_status status =
        sample->fates && sample->hashes && candidates ? QIPF_OK : QIPF_OUT_OF_MEMORY(error);
    bool unjudged = false;
    for (size_t i = 0; i < count; i++) {
        unjudged |= !record->recorded.origins[i].verdict.scored;
    }
    if (status == QIPF_OK && unjudged) {
        status = score_each_row(old, &record->rows, judge_row, record->recorded.origins, error);
    }
    if (status == QIPF_OK) {
        hold_out(&old->info, record, sample);
        choose_learnt(&record->recorded, old->info.flag_rate, reference_rows, candidates, sample);
    }
    free(candidates);
    return status;
}

void refit_sample_free(refit_sample *sample) {
    free(sample->fates);
    free(sample->hashes);
}
