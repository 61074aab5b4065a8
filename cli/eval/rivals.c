#include "rivals.h"

#include "detectors.h"
#include "error.h"
#include "fit/base/linalg.h"
#include "recipes/cloud_query.h"
#include "recipes/transform.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const qipf_model *model; /* NULL if the rows stay raw */
    point_rows known;
    double *labels; /* of the known rows; NULL if they have none */
    size_t classes;
    detectors *fitted;
    double *block;
    double *source; /* room for two rows before the transform */
    double *plain;  /* what else the transform writes, which the detectors do not read */
    float *scratch;
} rivalry;

static bool make_room(rivalry *job, size_t rows, size_t columns, bool labelled) {
    job->known = (point_rows){calloc(rows, columns * sizeof(double)), 0, columns};
    job->labels = labelled ? calloc(rows, sizeof(double)) : NULL;
    job->block = calloc(DETECTOR_BLOCK_ROWS, columns * sizeof(double));
    return job->known.values && job->block && (job->labels || !labelled);
}

static bool take_centres(rivalry *job, const qipf_model *model) {
    const qipf_info *info = &model->info;
    job->model = model;
    job->classes = model->class_ends.count;
    job->source = calloc(2 * (qipf_source_width(model) + info->output_width), sizeof(double));
    job->plain = calloc(info->dimension + 1, sizeof(double));
    job->scratch =
        calloc(qipf_transform_scratch(qipf_source_width(model), info->dimension), sizeof(float));
    if (!make_room(job, info->centres, info->dimension, job->classes) || !job->source ||
        !job->plain || !job->scratch) {
        return false;
    }
    job->known.rows = info->centres;
    for (size_t i = 0; i < info->centres * info->dimension; i++) {
        job->known.values[i] = qipf_centre_value(model, i);
    }
    size_t label = 0;
    for (size_t centre = 0; job->labels && centre < info->centres; centre++) {
        while (label < job->classes && (double)centre >= model->class_ends.values[label]) {
            label++;
        }
        job->labels[centre] = label < job->classes ? (double)label : NAN;
    }
    return true;
}

/* Leaves out the rows that are not finite, as a fit does. */
static bool take_raw_rows(rivalry *job, const rival_reference *reference) {
    const qipf_matrix *raw = &reference->activations;
    const double *labels = reference->labels;
    if (!make_room(job, raw->rows, raw->columns, labels)) {
        return false;
    }
    for (size_t row = 0; row < raw->rows; row++) {
        double *values = job->known.values + job->known.rows * raw->columns;
        qipf_matrix_row(raw, row, values);
        if (!qipf_all_finite(values, raw->columns)) {
            continue;
        }
        if (labels) {
            job->labels[job->known.rows] = labels[row];
            job->classes = (size_t)fmax((double)job->classes, labels[row] + 1);
        }
        job->known.rows++;
    }
    return true;
}

static void read_point(const rivalry *job, const qipf_batch *rows, size_t row, double *point) {
    const qipf_model *model = job->model;
    qipf_matrix values = qipf_batch_values(rows, QIPF_ACTIVATIONS);
    if (!model) {
        qipf_matrix_row(&values, row, point);
        return;
    }
    if (model->reads_outputs || !values.data) {
        values = qipf_batch_values(rows, QIPF_OUTPUTS);
    }
    qipf_matrix_row(&values, row, job->source);
    qipf_transform_apply(&model->transform, model->kernel,
                         qipf_source_row(model, job->source, job->source + values.columns),
                         qipf_source_width(model), model->info.dimension, job->scratch, point,
                         job->plain);
}

/* Scores the rows that the model scored, so that every score is measured on the same ones. Their
 * places in the trial begin at `first_place`. */
static qipf_status score_rows(const rivalry *job, const qipf_batch *rows, size_t first_place,
                              trial *run, qipf_error *error) {
    size_t total = qipf_batch_rows(rows);
    qipf_status status = QIPF_OK;
    for (size_t row = 0; row < total && status == QIPF_OK;) {
        size_t places[DETECTOR_BLOCK_ROWS];
        point_rows block = {job->block, 0, job->known.columns};
        for (; row < total && block.rows < DETECTOR_BLOCK_ROWS; row++) {
            if (!isnan(run->outcomes[OUTCOME_UNFAMILIAR][first_place + row])) {
                read_point(job, rows, row, block.values + block.rows * block.columns);
                places[block.rows++] = first_place + row;
            }
        }
        double knn[DETECTOR_BLOCK_ROWS];
        double relative[DETECTOR_BLOCK_ROWS];
        detectors_score(job->fitted, block, knn, relative);
        for (size_t i = 0; i < block.rows; i++) {
            run->scores[SCORE_KNN][places[i]] = knn[i];
            run->scores[SCORE_RELATIVE_MAHALANOBIS][places[i]] = relative[i];
        }
        status = tell_progress(run->listener, "comparing",
                               (double)(first_place + row) / (double)run->rows, error);
    }
    return status;
}

static rival_space space_for(const qipf_model *model, const rival_reference *reference,
                             const trial *run) {
    if (!run->labelled && !run->scored[1]) {
        return RIVALS_ABSENT; /* there is nothing to measure them against */
    }
    if (run->subject == SUBJECT_SEQUENCES) {
        return RIVALS_ABSENT; /* they were published for one vector a prediction */
    }
    if (reference->activations.data) {
        return RIVALS_ON_RAW_ROWS;
    }
    if (run->subject == SUBJECT_REPLIES && !model->info.activation_width) {
        return RIVALS_ABSENT;
    }
    /* Scaled to unit length, a single number is only its sign. */
    return qipf_uses_cloud(model) && model->info.dimension > 1 ? RIVALS_IN_MODEL_SPACE
                                                               : RIVALS_ABSENT;
}

qipf_status score_rivals(const qipf_model *model, const trial_data *data, trial *run,
                         qipf_error *error) {
    const rival_reference *reference = &data->reference;
    rival_space space = space_for(model, reference, run);
    if (space == RIVALS_ABSENT) {
        return QIPF_OK;
    }
    rivalry job = {0};
    qipf_status status = QIPF_OK;
    bool taken =
        space == RIVALS_ON_RAW_ROWS ? take_raw_rows(&job, reference) : take_centres(&job, model);
    if (taken && !job.known.rows) {
        status = QIPF_FAIL(error, QIPF_BAD_INPUT, "no row of %s is finite",
                           FIT_NAME(run->listener, "reference_activations"));
    } else if (taken && fit_reserve_blas()) {
        job.fitted = detectors_new(job.known, job.labels, job.classes);
    }
    if (job.fitted) {
        status = score_rows(&job, data->test, 0, run, error);
        if (status == QIPF_OK) {
            status = score_rows(&job, data->unfamiliar, run->test_rows, run, error);
        }
        run->rivals = space;
    } else if (status == QIPF_OK) {
        tell_warning(run->listener,
                     "kNN and relative Mahalanobis are left out, for want of memory.");
    }
    detectors_free(job.fitted);
    free(job.known.values);
    free(job.labels);
    free(job.block);
    free(job.source);
    free(job.plain);
    free(job.scratch);
    return status;
}
