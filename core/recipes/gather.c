#include "gather.h"

#include "batch/batch.h"
#include "cloud_query.h"
#include "field/silverman.h"
#include "gaussians.h"
#include "replies.h"
#include "scalar_query.h"
#include "sigmoids.h"
#include "transform.h"

#include <stdlib.h>
#include <string.h>

struct qipf_workspace {
    char *block;
    size_t size;
};

qipf_workspace *qipf_workspace_new(void) {
    return calloc(1, sizeof(qipf_workspace));
}

void qipf_workspace_free(qipf_workspace *workspace) {
    if (workspace) {
        free(workspace->block);
        free(workspace);
    }
}

static size_t tile_rows(const qipf_model *model, size_t wanted) {
    /* A cloud's probes and one block of centres should stay in the first-level cache. */
    size_t most = qipf_uses_cloud(model) ? 8 : QIPF_TILE;
    size_t source = qipf_uses_cloud(model) ? model->info.activation_width : 0;
    size_t rows = (1 << 16) / (model->info.output_width + model->info.dimension + source);
    rows = wanted < rows ? wanted : rows;
    return rows < 1 ? 1 : rows < most ? rows : most;
}

static void carve(const qipf_model *model, qipf_scratch *scratch, qipf_buffers *buffers) {
    const qipf_info *info = &model->info;
    size_t rows = buffers->tile_rows;
    size_t width = qipf_source_width(model);
    buffers->outputs = qipf_carve(scratch, rows * info->output_width, sizeof(double));
    buffers->logits = qipf_carve(scratch, info->output_width + width + 2, sizeof(double));
    buffers->local_errors =
        qipf_carve(scratch, rows * model->cloud.centres.value_count, sizeof(double));
    buffers->results = qipf_carve(scratch, model->result_row_bytes, rows);
    buffers->probes = NULL;
    buffers->neighbours = 0;
    buffers->only_points = false;
    if (!qipf_uses_cloud(model)) {
        buffers->activations = qipf_carve(scratch, info->activation_width, sizeof(double));
        buffers->spare =
            qipf_carve(scratch, qipf_silverman_scratch_size(info->activation_width), 1);
        return;
    }
    buffers->source_room = qipf_padded_columns(info->output_width + width + 2);
    buffers->spare_floats = qipf_transform_scratch(width, info->dimension) +
                            qipf_gaussian_scratch(&model->spread) +
                            qipf_gaussian_scratch(&model->between);
    buffers->sources = qipf_carve(scratch, rows * buffers->source_room, sizeof(double));
    buffers->plain = qipf_carve(scratch, rows * (info->dimension + 1), sizeof(double));
    buffers->spare = qipf_carve(scratch, rows * buffers->spare_floats, sizeof(float));
    buffers->probes = qipf_probes_carve(&model->cloud, rows, scratch);
}

bool qipf_buffers_for(const qipf_model *model, size_t rows, qipf_workspace *workspace,
                      qipf_buffers *buffers) {
    buffers->tile_rows = tile_rows(model, rows);
    qipf_scratch needed = {0};
    carve(model, &needed, buffers);
    if (needed.used > workspace->size) {
        free(workspace->block);
        workspace->block = aligned_alloc(QIPF_CACHE_LINE, needed.used);
        workspace->size = workspace->block ? needed.used : 0;
    }
    carve(model, &(qipf_scratch){workspace->block, 0}, buffers);
    return workspace->block != NULL;
}

void qipf_gather(const qipf_model *model, const qipf_network_rows *rows, const qipf_skips *skips,
                 const qipf_buffers *buffers, qipf_evidence *evidence) {
    const qipf_info *info = &model->info;
    size_t count = evidence->count = qipf_network_row_count(rows);
    size_t width = rows->outputs.data ? info->output_width : 0;
    qipf_extremes extremes;
    if (width) {
        qipf_to_doubles(rows->outputs.data, rows->outputs.dtype, count * width, buffers->outputs);
        qipf_check_tile(model, buffers->outputs, count, &extremes, evidence->faults);
    } else {
        extremes = (qipf_extremes){0};
        memset(evidence->faults, 0, sizeof evidence->faults);
    }
    for (size_t row = 0; row < count; row++) {
        const double *outputs = buffers->outputs + row * width;
        evidence->predictions[row] = -1;
        if (model->multilabel && model->summary_count && !evidence->faults[row]) {
            qipf_summarise_sigmoids(model, outputs, evidence->summaries[row]);
        }
        if (!width || !info->classes || evidence->faults[row]) {
            continue;
        }
        int32_t prediction = evidence->predictions[row] =
            qipf_prediction(model, outputs, extremes.top[row]);
        if (model->fields & QIPF_ONLY(ERROR_PROBABILITY)) {
            qipf_logits(model, outputs, buffers->logits);
            evidence->confidences[row] =
                qipf_confidence_of(model, buffers->logits, (size_t)prediction);
        }
    }
    for (size_t row = 0; rows->summaries.data && row < count; row++) {
        qipf_matrix_row(&rows->summaries, row, evidence->summaries[row]);
        evidence->faults[row] = qipf_reply_fault(evidence->summaries[row]);
    }
    evidence->local_errors = buffers->local_errors;
    if (qipf_uses_cloud(model)) {
        qipf_gather_cloud(model, rows, skips, buffers, evidence);
    } else {
        qipf_gather_scalar(model, rows, skips, buffers, &extremes, evidence);
    }
}
