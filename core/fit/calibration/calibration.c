#include "calibration.h"

#include "answers/novelty.h"
#include "fit/base/weights.h"
#include "recipes/gather.h"

#include <string.h>

qipf_matrix fit_pick_rows(const qipf_matrix *source, const uint32_t *ids, size_t count,
                          char *room) {
    if (!source->data) {
        return *source;
    }
    size_t bytes = source->columns * qipf_dtype_size(source->dtype);
    for (size_t i = 0; i < count; i++) {
        memcpy(room + i * bytes, qipf_matrix_slice(source, ids[i], 1).data, bytes);
    }
    return (qipf_matrix){room, count, source->columns, source->dtype};
}

qipf_network_rows fit_pick_network_rows(const qipf_network_rows *source, const uint32_t *ids,
                                        size_t count, double *room) {
    double *activations = room + (source->outputs.data ? count * source->outputs.columns : 0);
    double *summaries =
        activations + (source->activations.data ? count * source->activations.columns : 0);
    return (qipf_network_rows){fit_pick_rows(&source->outputs, ids, count, (char *)room),
                               fit_pick_rows(&source->activations, ids, count, (char *)activations),
                               fit_pick_rows(&source->summaries, ids, count, (char *)summaries)};
}

double *fit_room_for_rows(fit_job *job, size_t count) {
    const qipf_model *draft = &job->draft;
    size_t width = draft->info.output_width + draft->info.activation_width + draft->summary_count;
    return fit_alloc(job, count * width, sizeof(double));
}

/* In many dimensions the density p is tiny on every row, so the modes would hardly differ between
 * rows. Dividing by the largest p among the calibration rows spreads them out again. */
static void rescale_density(fit_job *job, fit_calibration *calibration) {
    double largest = -INFINITY;
    for (size_t i = 0; i < calibration->rows.count; i++) {
        fit_case at = fit_case_at(calibration, i);
        largest = at.tile->faults[at.row] ? largest : fmax(largest, at.tile->log_p[at.row]);
    }
    job->draft.log_density_scale = isfinite(largest) ? largest : 0;
    for (size_t t = 0; t < calibration->tile_count; t++) {
        qipf_evidence_modes(&job->draft, &calibration->tiles[t]);
    }
}

static void fault_unusable(const qipf_model *draft, qipf_evidence *tile) {
    for (size_t row = 0; row < tile->count; row++) {
        double size = fabs(tile->log_p[row]);
        for (size_t k = 0; k <= draft->info.modes; k++) {
            size += fabs(tile->raw[k][row]);
        }
        if (!tile->faults[row] && !(size < 1e140)) {
            tile->faults[row] = &qipf_too_large;
        }
    }
}

qipf_buffers fit_buffers(fit_job *job) {
    qipf_model *draft = &job->draft;
    draft->fields |= job->classes ? QIPF_ONLY(ERROR_PROBABILITY) : 0;
    qipf_buffers buffers;
    if (!qipf_buffers_for(draft, QIPF_TILE, job->workspace, &buffers)) {
        fit_fail(job, QIPF_NO_MEMORY, "out of memory");
    }
    return buffers;
}

void fit_gather_tile(fit_job *job, const qipf_network_rows *source, fit_rows rows,
                     const qipf_skips *skips, const qipf_buffers *buffers, double *room,
                     qipf_evidence *tile) {
    qipf_network_rows picked = fit_pick_network_rows(source, rows.ids, rows.count, room);
    qipf_skips tile_skips[QIPF_TILE];
    for (size_t row = 0; skips && row < rows.count; row++) {
        tile_skips[row] = skips[rows.ids[row]];
    }
    qipf_gather(&job->draft, &picked, skips ? tile_skips : NULL, buffers, tile);
    fault_unusable(&job->draft, tile);
}

fit_calibration fit_gather(fit_job *job, const qipf_network_rows *source, fit_rows rows,
                           const qipf_skips *skips, const char *stage) {
    qipf_model *draft = &job->draft;
    fit_require(job, qipf_model_prepare(draft, job->error));
    qipf_buffers buffers = fit_buffers(job);
    size_t step = buffers.tile_rows;
    size_t error_count = step * draft->cloud.centres.value_count;
    fit_calibration calibration = {rows, NULL, (rows.count + step - 1) / step, step};
    calibration.tiles = FIT_NEW(job, qipf_evidence, calibration.tile_count);
    double *local_errors = FIT_NEW(job, double, (calibration.tile_count * error_count));
    double *room = fit_room_for_rows(job, step);

    for (size_t t = 0; t < calibration.tile_count; t++) {
        fit_rows tile = {rows.ids + t * step, fit_min(step, rows.count - t * step)};
        buffers.local_errors = local_errors + t * error_count;
        fit_gather_tile(job, source, tile, skips, &buffers, room, &calibration.tiles[t]);
        fit_progress(job, stage, t + 1, calibration.tile_count);
    }
    if (draft->info.recipe == QIPF_RECIPE_REFERENCE) {
        rescale_density(job, &calibration);
    }
    return calibration;
}

double fit_effective_rows(fit_job *job, const fit_calibration *calibration) {
    const qipf_array *table = &job->draft.novelty_table;
    double middle = table->values[table->count / 2];
    double rows = 0;
    double above = 0;
    for (size_t i = 0; i < table->count; i++) {
        above += (table->values[i] > middle) / (double)table->count;
    }
    fit_group_sum sum = {0};
    for (size_t i = 0; job->groups && i < calibration->rows.count; i++) {
        fit_case at = fit_case_at(calibration, i);
        if (!at.tile->faults[at.row] && job->group_count < job->rows.count) {
            fit_add_in_group(&sum, job->groups[at.id],
                             (qipf_novelty_score(&job->draft, at.tile, at.row) > middle) - above);
            rows++;
        }
    }
    double variance = fit_group_variance(&sum);
    return (double)table->count *
           (variance > 0 ? fmin(1, rows * above * (1 - above) / variance) : 1);
}

size_t fit_labelled_cases(fit_job *job, const fit_calibration *calibration, fit_case **cases) {
    *cases = FIT_NEW(job, fit_case, calibration->rows.count);
    size_t count = 0;
    for (size_t i = 0; i < calibration->rows.count; i++) {
        fit_case at = fit_case_at(calibration, i);
        if (!at.tile->faults[at.row] && fit_is_labelled(job, at.id)) {
            (*cases)[count++] = at;
        }
    }
    return count;
}

double *fit_case_weights(fit_job *job, const fit_case *cases, size_t count) {
    if (!job->weights) {
        return NULL;
    }
    fit_weight_sum sum = {0};
    for (size_t i = 0; i < count; i++) {
        fit_add_weight(&sum, fit_weight(job, cases[i].id));
    }
    double *weights = FIT_NEW(job, double, count);
    for (size_t i = 0; i < count; i++) {
        weights[i] = fit_weight(job, cases[i].id) * sum.total / sum.squares;
    }
    return weights;
}

fit_tally fit_tally_start(fit_job *job, size_t most_rows) {
    return (fit_tally){FIT_NEW(job, double, QIPF_MAX_MODES + 1),
                       FIT_NEW(job, double, QIPF_MAX_MODES), FIT_NEW(job, double, most_rows), 0,
                       fit_mode_sample_start(job, most_rows)};
}

void fit_tally_field(fit_job *job, fit_tally *tally, qipf_evidence *tile) {
    fault_unusable(&job->draft, tile);
    for (size_t row = 0; row < tile->count; row++) {
        if (tile->faults[row]) {
            continue;
        }
        for (size_t k = 0; k <= job->draft.info.modes; k++) {
            double raw = tile->raw[k][row];
            tally->energies[k] = tally->count == 0 ? -raw : fmax(tally->energies[k], -raw);
            if (k > 0) {
                tally->mode_means[k - 1] += raw;
            }
        }
        fit_mode_sample_offer(job, &tally->modes, tile, row);
        tally->scores[tally->count++] = qipf_novelty_score(&job->draft, tile, row);
    }
}

void fit_store_field(fit_job *job, fit_tally *tally) {
    qipf_model *draft = &job->draft;
    size_t modes = draft->info.modes;
    if (tally->count == 0) {
        fit_fail(job, QIPF_BAD_INPUT,
                 "no calibration row gives a finite score: the values are too large for the "
                 "kernel width, or all rows are the same");
    }
    for (size_t k = 1; k <= modes; k++) {
        tally->mode_means[k - 1] =
            tally->mode_means[k - 1] / (double)tally->count + tally->energies[k];
    }
    fit_sort(tally->scores, tally->count);
    memcpy(draft->info.energies, tally->energies, sizeof draft->info.energies);
    draft->energies = (qipf_array){tally->energies, modes + 1};
    draft->mode_means = (qipf_array){tally->mode_means, modes};
    fit_store_mode_bands(job, &tally->modes);
    draft->novelty_table = (qipf_array){tally->scores, tally->count};
}

void fit_tally_uncertainty(fit_job *job, fit_tally *tally, qipf_evidence *tile) {
    fault_unusable(&job->draft, tile);
    qipf_assessment assessment;
    qipf_assess(&job->draft, tile, &assessment);
    for (size_t row = 0; row < tile->count; row++) {
        if (!tile->faults[row]) {
            tally->scores[tally->count++] = assessment.score[row];
        }
    }
}

void fit_store_uncertainty(fit_job *job, fit_tally *tally) {
    fit_sort(tally->scores, tally->count);
    job->draft.uncertainty_table = (qipf_array){tally->scores, tally->count};
}
