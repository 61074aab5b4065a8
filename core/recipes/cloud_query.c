#include "cloud_query.h"

#include "field/sweep.h"
#include "gaps.h"
#include "gaussians.h"
#include "transform.h"

#include <string.h>

const double *qipf_source_row(const qipf_model *model, const double *values, double *room) {
    const double *scales = model->column_scales.values;
    if ((scales || model->gap_fills.count) && !model->reads_outputs) {
        for (size_t j = 0; j < model->info.activation_width; j++) {
            room[j] = qipf_filled(model, values, j) * (scales ? scales[j] : 1);
        }
        return room;
    }
    bool as_logits = model->info.classes || (model->multilabel && model->probability_floor > 0);
    if (!model->reads_outputs || model->info.recipe != QIPF_RECIPE_REFERENCE || !as_logits) {
        return values;
    }
    qipf_field_logits(model, values, room);
    if (model->info.classes == 2) {
        room[0] = room[1] - room[0];
    }
    return room;
}

static size_t runner_up(const double *outputs, size_t width, size_t top) {
    size_t second = top == 0;
    for (size_t j = 0; j < width; j++) {
        second = j != top && outputs[j] > outputs[second] ? j : second;
    }
    return second;
}

static void aim_at_classes(const qipf_model *model, const double *outputs, int32_t prediction,
                           qipf_probe *probe) {
    const double *ends = model->class_ends.values;
    probe->own_first = probe->own_end = probe->rival_first = probe->rival_end = 0;
    if (ends && model->right_or_wrong) {
        probe->own_end = (size_t)ends[0]; /* every answer claims to be one of the right ones */
        return;
    }
    if (!ends || prediction < 0) {
        return;
    }
    probe->own_first = prediction > 0 ? (size_t)ends[prediction - 1] : 0;
    probe->own_end = (size_t)ends[prediction];
    if (model->info.classes > 2) {
        size_t rival = runner_up(outputs, model->info.classes, (size_t)prediction);
        probe->rival_first = rival > 0 ? (size_t)ends[rival - 1] : 0;
        probe->rival_end = (size_t)ends[rival];
    }
}

/* NULL if the row's activations are not finite. */
static const double *source_of(const qipf_model *model, const qipf_network_rows *rows, size_t row,
                               const qipf_buffers *buffers, const qipf_evidence *evidence) {
    const double *values = buffers->outputs + row * model->info.output_width;
    double *room = buffers->sources + row * buffers->source_room;
    if (qipf_field_reads_summaries(model)) {
        values = evidence->summaries[row];
    } else if (!model->reads_outputs && rows->activations.data) {
        qipf_matrix_row(&rows->activations, row, room);
        if (!qipf_activations_usable(model, values = room)) {
            return NULL;
        }
    }
    return qipf_source_row(model, values, room);
}

/* Finds each row's point, and its distances from the Gaussians. */
static void aim(const qipf_model *model, const qipf_network_rows *rows, const qipf_buffers *buffers,
                qipf_evidence *evidence) {
    const qipf_info *info = &model->info;
    qipf_mapping maps[QIPF_TILE];
    size_t row_of[QIPF_TILE];
    size_t count = 0;
    for (size_t row = 0; row < evidence->count; row++) {
        if (evidence->faults[row]) {
            continue;
        }
        qipf_probe *probe = &buffers->probes[row];
        aim_at_classes(model, buffers->outputs + row * info->output_width,
                       evidence->predictions[row], probe);
        maps[count] = (qipf_mapping){source_of(model, rows, row, buffers, evidence), probe->point,
                                     buffers->plain + row * (info->dimension + 1),
                                     (float *)buffers->spare + row * buffers->spare_floats};
        evidence->faults[row] = maps[count].row ? NULL : &qipf_activations_not_finite;
        row_of[count] = row;
        count += !evidence->faults[row];
    }
    if (count == 0) {
        return;
    }
    qipf_transform_rows(&model->transform, model->kernel, maps, count, qipf_source_width(model),
                        info->dimension);
    qipf_distances distances[QIPF_TILE];
    if (model->sign_weights.count) {
        qipf_gaussian_signs(model, maps, count, distances);
    }
    for (size_t i = 0; i < count; i++) {
        if (!qipf_all_finite(maps[i].point, info->dimension)) {
            evidence->faults[row_of[i]] = &qipf_too_large;
        } else if (model->sign_weights.count) {
            qipf_set_distances(evidence, row_of[i], distances[i]);
        }
    }
}

/* Whether the sweep's errors leave every mode right to 1e-4, even where it is steep in p. */
static bool modes_accurate(const qipf_model *model, const qipf_probe *probe) {
    qipf_field field = probe->whole;
    qipf_field_tile fields;
    qipf_set_field(&fields, 0, exp(field.log_p), field);
    qipf_set_field(&fields, 1, exp(field.log_p - probe->log_p_error), field);
    field.curvature += probe->curvature_error;
    qipf_set_field(&fields, 2, fields.density[0], field);
    double raw[QIPF_MAX_MODES + 1][QIPF_TILE];
    model->kernel->raw_modes(&fields, 3, model->info.modes, model->damping, raw);
    for (size_t k = 0; k <= model->info.modes; k++) {
        double error = fabs(raw[k][1] - raw[k][0]) + fabs(raw[k][2] - raw[k][0]);
        if (!(error <= 1e-4 * fmax(1, fabs(raw[k][0])))) {
            return false;
        }
    }
    return true;
}

static void evaluate(const qipf_model *model, qipf_probe *probes, const qipf_evidence *evidence) {
    qipf_cloud_evaluate(&model->cloud, probes, evidence->count);
    bool again = false;
    for (size_t row = 0; row < evidence->count; row++) {
        qipf_probe *probe = &probes[row];
        if (!evidence->faults[row] && !probe->precise &&
            !(qipf_sweep_accurate(probe) &&
              (model->info.recipe == QIPF_RECIPE_REFERENCE || modes_accurate(model, probe)))) {
            again = probe->wanted = probe->precise = true;
        }
    }
    if (again) {
        qipf_cloud_evaluate(&model->cloud, probes, evidence->count);
    }
}

/* A projection's last coordinate is the row's distance from the kept directions. That is the same
 * for every class, so its part is taken out of each class's curvature and slope. */
static qipf_field within_projection(const qipf_model *model, const qipf_probe *probe,
                                    qipf_field field) {
    if (model->transform.projection.count && isfinite(field.log_p)) {
        double u = probe->point[model->info.dimension - 1] / model->widths.values[0];
        field.curvature -= u * u / 4;
        field.slope = fmax(field.slope - u * u / 4, 0);
    }
    return field;
}

void qipf_gather_cloud(const qipf_model *model, const qipf_network_rows *rows,
                       const qipf_skips *skips, const qipf_buffers *buffers,
                       qipf_evidence *evidence) {
    aim(model, rows, buffers, evidence);
    for (size_t row = 0; row < evidence->count; row++) {
        qipf_probe *probe = &buffers->probes[row];
        probe->skips = skips ? skips[row] : (qipf_skips){0};
        probe->precise = false;
        probe->neighbours = buffers->neighbours;
        probe->wanted = !evidence->faults[row];
        probe->whole = (qipf_field){0};
    }
    if (buffers->only_points) {
        return;
    }
    evaluate(model, buffers->probes, evidence);

    size_t value_count = model->cloud.centres.value_count;
    for (size_t row = 0; row < evidence->count; row++) {
        const qipf_probe *probe = &buffers->probes[row];
        evidence->log_p[row] = probe->whole.log_p;
        evidence->signs[row][QIPF_SIGN_FIELD] = -probe->whole.log_p;
        qipf_set_field(&evidence->fields, row, 0, probe->whole);
        if (evidence->faults[row]) {
            continue;
        }
        evidence->own[row] = within_projection(model, probe, probe->own);
        evidence->others[row] = within_projection(model, probe, probe->others);
        memcpy(evidence->local_errors + row * value_count, probe->mean_values,
               value_count * sizeof(double));
    }
    qipf_evidence_modes(model, evidence);
}
