#include "score/outputs.h"
#include "steps.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    uint64_t hash;
    uint32_t id;
} hashed_row;

static int by_hash(const void *left, const void *right) {
    const hashed_row *a = left;
    const hashed_row *b = right;
    return a->hash != b->hash ? (a->hash > b->hash) - (a->hash < b->hash)
                              : (a->id > b->id) - (a->id < b->id);
}

uint64_t fit_hash(const double *values, size_t count) {
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        double value = values[i] + 0.0; /* −0 is 0 */
        uint64_t bits = 0;
        memcpy(&bits, &value, sizeof bits);
        hash = (hash ^ bits ^ bits >> 32) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 29;
    }
    return hash;
}

static void read_class(fit_job *job, size_t id, double label) {
    size_t classes = job->draft.info.classes;
    if (!isnan(label) && !(label >= 0 && label < (double)classes && label == floor(label))) {
        fit_fail(job, QIPF_BAD_INPUT, "--labels: row %zu is %g, but classes run from 0 to %zu",
                 id + 1, label, classes - 1);
    }
    job->classes[id] = isnan(label) ? -1 : (int32_t)label;
}

static void read_label(fit_job *job, size_t id, const double *outputs, double *label) {
    qipf_matrix_row(&job->data.labels, id, label);
    if (job->classes) {
        read_class(job, id, label[0]);
        return;
    }
    size_t width = job->draft.info.output_width;
    bool known = qipf_all_finite(label, width);
    for (size_t j = 0; j < width; j++) {
        job->errors[id * width + j] = known ? fabs(outputs[j] - label[j]) : NAN;
    }
}

static void allocate_labels(fit_job *job, size_t total) {
    const qipf_info *info = &job->draft.info;
    size_t columns = info->classes ? 1 : info->output_width;
    if (job->data.labels.columns != columns) {
        fit_fail(job, QIPF_BAD_INPUT, "--labels: expected %zu per row, got %zu", columns,
                 job->data.labels.columns);
    }
    if (info->classes) {
        job->classes = FIT_NEW(job, int32_t, total);
    } else {
        job->errors = FIT_NEW(job, double, (total * columns));
    }
}

/* Returns the number of usable rows, which go to `usable`. */
static size_t read_rows(fit_job *job, size_t total, hashed_row *usable) {
    const qipf_model *draft = &job->draft;
    const qipf_info *info = &draft->info;
    double *outputs = FIT_NEW(job, double, info->output_width);
    double *activations = FIT_NEW(job, double, info->activation_width);
    double *label = FIT_NEW(job, double, info->output_width);
    size_t count = 0;
    size_t first_bad = 0;
    const qipf_fault *first_fault = NULL;
    for (size_t id = 0; id < total; id++) {
        const qipf_fault *fault = NULL;
        size_t top = 0;
        if (info->output_width) {
            qipf_matrix_row(&job->data.rows.outputs, id, outputs);
            fault = qipf_check_outputs(draft, outputs, &top);
        }
        if (info->activation_width && !fault) {
            qipf_matrix_row(&job->data.rows.activations, id, activations);
            fault = qipf_all_finite(activations, info->activation_width)
                        ? NULL
                        : &qipf_activations_not_finite;
        }
        if (fault) {
            first_bad = first_fault ? first_bad : id;
            first_fault = first_fault ? first_fault : fault;
            continue;
        }
        job->predictions[id] = info->classes ? qipf_prediction(draft, outputs, top) : 0;
        if (fit_has_labels(job)) {
            read_label(job, id, outputs, label);
        }
        usable[count++] =
            (hashed_row){info->activation_width ? fit_hash(activations, info->activation_width)
                                                : fit_hash(outputs, info->output_width),
                         (uint32_t)id};
    }
    if (first_fault && count == 0) {
        fit_fail(job, QIPF_BAD_INPUT, "no row can be used; in the first, %s", first_fault->message);
    }
    if (first_fault) {
        fit_warn(job, "Left out %zu of %zu rows. The first is row %zu: %s.", total - count, total,
                 first_bad + 1, first_fault->message);
    }
    return count;
}

static size_t run_length(const hashed_row *rows, size_t count, size_t first) {
    size_t end = first + 1;
    while (end < count && rows[end].hash == rows[first].hash) {
        end++;
    }
    return end - first;
}

/* Copies of one example must be calibrated as one. But a value that many examples share, such as
 * a probability of exactly 1, will come again in traffic, so its rows count as separate. */
static size_t longest_run_of_copies(fit_job *job, const hashed_row *rows, size_t count) {
    double *lengths = FIT_NEW(job, double, count);
    size_t runs = 0;
    for (size_t first = 0; first < count; first += (size_t)lengths[runs++]) {
        lengths[runs] = (double)run_length(rows, count, first);
    }
    return runs < count / 32 ? 1 : 8 * (size_t)fit_quantile(lengths, runs, 0.5);
}

static void group_rows(fit_job *job, hashed_row *rows, size_t count) {
    qsort(rows, count, sizeof *rows, by_hash);
    size_t longest = longest_run_of_copies(job, rows, count);
    /* Listed by their first row's id, so that rounding in the values cannot change the order. */
    size_t total = qipf_rows_count(&job->data.rows);
    uint32_t *starts = FIT_NEW(job, uint32_t, total);
    uint32_t *lengths = FIT_NEW(job, uint32_t, total);
    for (size_t first = 0, run = 0; first < count; first += run) {
        run = run_length(rows, count, first);
        for (size_t i = 0; i < (run > longest ? run : 1); i++) {
            starts[rows[first + i].id] = (uint32_t)(first + i);
            lengths[rows[first + i].id] = run > longest ? 1 : (uint32_t)run;
        }
    }
    uint32_t *leaders = FIT_NEW(job, uint32_t, count);
    for (uint32_t id = 0; id < total; id++) {
        if (lengths[id]) {
            leaders[job->group_count++] = id;
        }
    }
    fit_shuffle(job, leaders, job->group_count);

    uint32_t *ids = FIT_NEW(job, uint32_t, count);
    job->group_starts = FIT_NEW(job, size_t, job->group_count + 1);
    job->groups = FIT_NEW(job, uint32_t, total);
    size_t placed = 0;
    for (uint32_t group = 0; group < job->group_count; group++) {
        for (size_t i = 0; i < lengths[leaders[group]]; i++) {
            ids[placed] = rows[starts[leaders[group]] + i].id;
            job->groups[ids[placed++]] = group;
        }
        job->group_starts[group + 1] = placed;
    }
    job->rows = (fit_rows){ids, count};
}

void fit_prepare_rows(fit_job *job) {
    size_t total = qipf_rows_count(&job->data.rows);
    if (total == 0) {
        return;
    }
    job->predictions = FIT_NEW(job, int32_t, total);
    if (job->data.labels.data) {
        allocate_labels(job, total);
    }
    hashed_row *usable = FIT_NEW(job, hashed_row, total);
    group_rows(job, usable, read_rows(job, total, usable));

    size_t labelled = 0;
    for (size_t i = 0; i < job->rows.count; i++) {
        labelled += fit_is_labelled(job, job->rows.ids[i]);
    }
    if (fit_has_labels(job)) {
        fit_require_coverage(job, labelled);
    }
    fit_record(job, "rows", (double)job->rows.count);
    fit_record(job, "labelled_rows", (double)labelled);
}
