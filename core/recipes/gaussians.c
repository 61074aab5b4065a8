#include "gaussians.h"

static float least_of(const float *terms, size_t count) {
    float least = INFINITY;
    for (size_t c = 0; c < count; c++) {
        least = terms[c] < least ? terms[c] : least;
    }
    return least;
}

typedef struct {
    const double *row;
    double distance; /* 0 if the model has no such Gaussians */
    double lead;     /* how much nearer the last classes are than the others */
} measured;

static void measure(const qipf_gaussians *gaussians, const qipf_kernel *kernel,
                    float *const *scratch, size_t count, size_t last, measured *rows) {
    size_t width = gaussians->origin.count;
    if (width == 0) {
        return;
    }
    for (size_t i = 0; i < count; i++) {
        kernel->to_floats(rows[i].row, 1, gaussians->origin.values, 1 / gaussians->unit, width,
                          scratch[i]);
    }
    size_t axes = gaussians->weights.count;
    size_t whitened_at = qipf_padded_columns(width + 1);
    kernel->project_rows(scratch, count, gaussians->whitening.values, width,
                         qipf_padded_columns(axes), whitened_at);
    float *whitened[QIPF_TILE];
    for (size_t i = 0; i < count; i++) {
        whitened[i] = scratch[i] + whitened_at;
        rows[i].distance = kernel->weighted_squares(whitened[i], gaussians->weights.values, axes);
        whitened[i][gaussians->class_axes] = 1; /* picks up each class's |mean|² */
    }
    kernel->project_rows(whitened, count, gaussians->means.values, gaussians->class_axes + 1,
                         qipf_padded_columns(gaussians->classes), whitened_at);
    for (size_t i = 0; i < count; i++) {
        const float *terms = whitened[i] + whitened_at;
        float first = least_of(terms, gaussians->classes - last);
        float rest = least_of(terms + gaussians->classes - last, last);
        rows[i].lead = first - rest;
        rows[i].distance += rest < first ? rest : first;
    }
}

void qipf_gaussian_signs(const qipf_model *model, const qipf_mapping *rows, size_t count,
                         qipf_distances *out) {
    bool projected = qipf_spread_is_projected(model);
    float *scratch[QIPF_TILE] = {0};
    measured spread[QIPF_TILE];
    measured between[QIPF_TILE];
    for (size_t i = 0; i < count; i++) {
        scratch[i] = rows[i].scratch;
        spread[i] = (measured){projected ? rows[i].plain : rows[i].row, 0, -INFINITY};
        between[i] = (measured){rows[i].point, 0, 0};
    }
    measure(&model->spread, model->kernel, scratch, count, model->fine_gaussians, spread);
    measure(&model->between, model->kernel, scratch, count, 0, between);
    for (size_t i = 0; i < count; i++) {
        double left_out = projected
                              ? fmin(rows[i].plain[model->info.dimension] * model->left_out_weight,
                                     QIPF_LARGEST_OFFSET)
                              : 0;
        out[i] = (qipf_distances){spread[i].distance + left_out * left_out, between[i].distance,
                                  spread[i].lead / 2};
    }
}
