#include "model.h"

#include "error.h"

#include <stdlib.h>
#include <string.h>

size_t qipf_source_width(const qipf_model *model) {
    const qipf_info *info = &model->info;
    if (!model->reads_outputs) {
        return info->activation_width;
    }
    if (qipf_field_reads_summaries(model)) {
        return model->summary_count;
    }
    bool log_odds = info->recipe == QIPF_RECIPE_REFERENCE && info->classes == 2;
    return log_odds ? 1 : info->output_width;
}

static qipf_field_set fields_of(const qipf_model *model) {
#define IF_GIVEN(id, name, type, shape, if_failed, given, ...) | ((given) ? QIPF_ONLY(id) : 0)
    return 0 QIPF_RESULT_FIELDS(IF_GIVEN);
}

qipf_field_set qipf_model_fields(const qipf_model *model) {
    return model->fields;
}

qipf_field_set qipf_model_token_fields(const qipf_model *model) {
    return model->token_fields;
}

/* Within a small factor on a recent x86 core, which is all that scheduling needs. */
static double row_nanoseconds(const qipf_model *model) {
    const qipf_info *info = &model->info;
    double widths = (double)model->widths.count;
    double queries = model->query == QIPF_QUERY_EACH ? (double)info->output_width : 1;
    double per_centre = model->kernel->sweep ? 1.5 : 10;
    double field = 0;
    if (qipf_uses_cloud(model)) {
        const qipf_tree *tree = &model->cloud.tree;
        double per_column = tree->depth || model->cloud.rounded.grid.cells ? 0.04 : per_centre / 6;
        double centres = tree->depth ? qipf_tree_work(tree) : (double)info->centres;
        field = centres * (per_centre + per_column * (double)info->dimension) +
                0.1 * (double)(model->transform.projection.count + model->spread.whitening.count +
                               model->spread.means.count + model->between.means.count) +
                (double)qipf_source_width(model);
    } else if (qipf_uses_line(model) && model->line.nodes) {
        field = 40 * widths * queries;
    } else if (info->recipe == QIPF_RECIPE_SIGNAL && info->window == 0) {
        field = 3000 * widths;
    } else {
        field = (double)info->centres * (2 + per_centre * widths * queries);
    }
    double answers = model->linear.weights.count ? 300 + 20 * (double)info->output_width : 0;
    answers += model->multilabel ? 60 * (double)info->output_width : 0;
    double tokens = model->reply_tokens * (60 + 15 * (double)model->logprob_width);
    return 50 + 2 * (double)info->output_width + field + answers + tokens;
}

static bool build_field(qipf_model *model) {
    bool exact = model->exact || model->kernel == &qipf_kernel_reference;
    qipf_centres centres = {
        .points = model->centres.values,
        .log_masses = model->log_masses.values,
        .values = model->centre_errors.values,
        .count = model->info.centres,
        .dimension = model->info.dimension,
        .value_count = model->centre_errors.count ? model->info.output_width : 0,
        .inverse_sigma = 1 / model->widths.values[0],
    };
    if (qipf_uses_cloud(model)) {
        const qipf_array *ends = &model->class_ends;
        size_t labelled = ends->count ? (size_t)ends->values[ends->count - 1] : 0;
        qipf_grouping grouping = qipf_grouping_of(model);
        return qipf_cloud_init(&model->cloud, model->kernel, &centres,
                               grouping.points ? &grouping : NULL, labelled, exact);
    }
    if (!qipf_uses_line(model)) {
        return true;
    }
    bool built = qipf_line_init(&model->line, model->kernel, &centres, exact);
    for (size_t i = 0; built && !exact && i < model->widths.count; i++) {
        built = qipf_table_init(&model->tables[i], &model->line, model->widths.values[i]);
    }
    return built;
}

/* A pointer for every id would take more memory than a centre of a few dimensions does. */
enum { IDS_A_MARK = 16 };

static bool index_ids(qipf_model *model) {
    const char *id = model->centre_ids.values;
    if (!id) {
        return true;
    }
    model->id_marks = (const char **)calloc(model->info.centres / IDS_A_MARK + 1, sizeof(char *));
    for (size_t i = 0; model->id_marks && i < model->info.centres; i++, id += strlen(id) + 1) {
        if (i % IDS_A_MARK == 0) {
            model->id_marks[i / IDS_A_MARK] = id;
        }
    }
    return model->id_marks != NULL;
}

void qipf_fetch_centre(const qipf_model *model, size_t centre) {
    const char *mark = model->id_marks[centre / IDS_A_MARK];
    __builtin_prefetch(mark);
    if (model->centre_labels.count) {
        __builtin_prefetch(model->centre_labels.values + centre);
    }
}

const char *qipf_centre_id(const qipf_model *model, size_t centre) {
    const char *id = model->id_marks[centre / IDS_A_MARK];
    for (size_t i = 0; i < centre % IDS_A_MARK; i++) {
        id += strlen(id) + 1;
    }
    return id;
}

double qipf_centre_class(const qipf_model *model, size_t centre) {
    size_t low = 0;
    for (size_t high = model->class_ends.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (model->class_ends.values[middle] <= (double)centre) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < model->class_ends.count ? (double)low : QIPF_NO_LABEL;
}

double qipf_centre_label(const qipf_model *model, size_t centre) {
    if (model->outline.labels_are_classes) {
        return qipf_centre_class(model, centre);
    }
    return model->centre_labels.count ? model->centre_labels.values[centre] : QIPF_NO_LABEL;
}

qipf_status qipf_model_prepare(qipf_model *model, qipf_error *error) {
    qipf_model_unprepare(model);
    qipf_status status = qipf_kernel_select(&model->kernel, error);
    if (status != QIPF_OK) {
        return status;
    }
    if (!build_field(model) || !index_ids(model)) {
        return QIPF_OUT_OF_MEMORY(error);
    }
    qipf_info *info = &model->info;
    for (size_t k = 0; k < model->energies.count; k++) {
        info->energies[k] = model->energies.values[k];
    }
    for (size_t k = 0; k < model->mode_means.count; k++) {
        info->mode_means[k] = model->mode_means.values[k];
    }
    model->fields = fields_of(model);
    if (model->logprob_width) {
        model->token_fields = QIPF_ONLY(UNCERTAINTY) | QIPF_ONLY(FLAGGED);
    }
    if (model->reads_sequences) {
        model->token_fields = model->fields;
        model->fields &= QIPF_SEQUENCE_FIELDS;
    }
    model->result_row_bytes = qipf_results_bytes(model, 1);
    info->fields = model->fields & (2 * QIPF_ONLY(INTERVALS) - 1); /* the released ones */
    info->calibration_rows = qipf_calibration_rows(model);
    info->constant_half_widths = model->constant_half_widths.values;
    info->row_nanoseconds = row_nanoseconds(model);
    return QIPF_OK;
}

void qipf_model_unprepare(qipf_model *model) {
    qipf_cloud_free(&model->cloud);
    qipf_line_free(&model->line);
    free((void *)model->id_marks);
    model->id_marks = NULL;
    for (size_t i = 0; i < QIPF_MAX_WIDTHS; i++) {
        qipf_table_free(&model->tables[i]);
    }
}

qipf_model *qipf_model_retain(qipf_model *model) {
    atomic_fetch_add_explicit(&model->references, 1, memory_order_relaxed);
    return model;
}

void qipf_model_release(qipf_model *model) {
    if (!model || atomic_fetch_sub_explicit(&model->references, 1, memory_order_acq_rel) != 1) {
        return;
    }
    qipf_model_unprepare(model);
    json_decref(model->summary);
    json_decref(model->settings);
    free(model->names);
    free(model->description);
    free(model->outline.first_centre);
    free(model->file);
    free(model);
}

const qipf_info *qipf_model_info(const qipf_model *model) {
    return &model->info;
}
