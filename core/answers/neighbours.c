#include "neighbours.h"

#include "error.h"
#include "field/nearest.h"

bool qipf_model_has_neighbours(const qipf_model *model) {
    return model->centre_ids.count > 0;
}

qipf_status qipf_check_neighbours(const qipf_model *model, size_t count, qipf_error *error) {
    if (count > QIPF_MAX_NEIGHBOURS) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT, "neighbours: expected at most %d, got %zu",
                         QIPF_MAX_NEIGHBOURS, count);
    }
    if (count == 0 || qipf_model_has_neighbours(model)) {
        return QIPF_OK;
    }
    if (model->info.recipe == QIPF_RECIPE_REFERENCE) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT,
                         "neighbours: this model's file is from before they were stored; refit it");
    }
    return QIPF_FAIL(error, QIPF_BAD_INPUT,
                     "neighbours: the recipe '%s' keeps no reference rows; refit the model with "
                     "the recipe 'reference'",
                     qipf_recipe_names[model->info.recipe]);
}

static qipf_neighbour describe(const qipf_model *model, qipf_near_centre near) {
    double label = qipf_centre_label(model, near.centre);
    qipf_names names = model->label_names.count ? model->label_names : model->info.class_names;
    bool named = label >= 0 && label < (double)names.count;
    return (qipf_neighbour){.id = qipf_centre_id(model, near.centre),
                            .label = label == QIPF_NO_LABEL ? NAN : label,
                            .label_name = named ? names.items[(size_t)label] : NULL,
                            .distance = near.distance};
}

void qipf_answer_neighbours(const qipf_model *model, const qipf_probe *probe,
                            const qipf_batch *results, size_t place) {
    qipf_near_centre nearest[QIPF_MAX_NEIGHBOURS];
    size_t count = probe ? qipf_nearest_centres(&model->cloud, probe, nearest) : 0;
    for (size_t i = 0; i < count; i++) {
        qipf_fetch_centre(model, nearest[i].centre);
    }
    for (size_t i = 0; i < results->neighbour_count; i++) {
        results->neighbours[place * results->neighbour_count + i] =
            i < count ? describe(model, nearest[i]) : (qipf_neighbour){.label = NAN};
    }
}
