#include "shed.h"

#include "error.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Sums are taken from the first centre, so that centres far from 0 lose no precision. */
static bool draw_outline(qipf_model *model) {
    size_t count = model->info.centres;
    size_t dimension = model->info.dimension;
    double *first = model->outline.first_centre = malloc(dimension * sizeof *first);
    double *sums = calloc(2 * dimension, sizeof *sums);
    if (!first || !sums) {
        free(sums);
        return false;
    }
    double *squares = sums + dimension;
    for (size_t j = 0; j < dimension; j++) {
        first[j] = qipf_centre_value(model, j);
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < dimension; j++) {
            double offset = qipf_centre_value(model, i * dimension + j) - first[j];
            sums[j] += offset;
            squares[j] += offset * offset;
        }
    }
    for (size_t j = 0; j < dimension; j++) {
        model->outline.spread +=
            2 * (squares[j] - sums[j] * sums[j] / (double)count) / (double)count;
    }
    free(sums);
    return true;
}

/* The model's own, writable pointer to a place in its file. */
static unsigned char *in_file(const qipf_model *model, const void *place) {
    return model->file + ((const unsigned char *)place - model->file);
}

/* Only whole pages can go. They stay part of the file's allocation, and would read as zeros. */
static void give_back(unsigned char *start, size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t before_page = (page - (uintptr_t)start % page) % page;
    if (size >= before_page + page) {
        madvise(start + before_page, (size - before_page) / page * page, MADV_DONTNEED);
    }
}

/* With a grid, few centres are usually read in full, so unpacking those costs little. But the
 * recipe `centres` may have a width at which every row reads them all. That shows while they are
 * few enough to stay in the cache, and then there is little to save. */
static bool worth_packing(const qipf_model *model) {
    enum { CACHED_BYTES = 2 << 20 };
    return model->cloud.rounded.grid.cells &&
           (model->info.recipe == QIPF_RECIPE_REFERENCE ||
            model->centres.count * sizeof(double) > CACHED_BYTES);
}

static void pack_centres(qipf_model *model) {
    qipf_cloud *cloud = &model->cloud;
    unsigned char *room = in_file(model, model->centres.values);
    cloud->compact = qipf_compact_pack(&cloud->centres, room);
    if (cloud->compact.rows) {
        size_t used = cloud->centres.count * cloud->compact.row_bytes;
        give_back(room + used, model->centres.count * sizeof(double) - used);
        cloud->centres.points = NULL;
    }
}

static void shed_array(const qipf_model *model, qipf_array *array) {
    if (array->count) {
        give_back(in_file(model, array->values), array->count * sizeof *array->values);
    }
    *array = (qipf_array){0};
}

static bool labels_are_classes(const qipf_model *model) {
    for (size_t i = 0; i < model->centre_labels.count; i++) {
        if (model->centre_labels.values[i] != qipf_centre_class(model, i)) {
            return false;
        }
    }
    return model->centre_labels.count > 0;
}

/* The model has its own copy of every number, and borrows only text. */
static void shed_settings(qipf_model *model) {
    const char *key = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe(model->settings, next, key, value) {
        if (json_is_number(value) || json_is_boolean(value) || json_is_null(value)) {
            json_object_del(model->settings, key);
        }
    }
}

qipf_status qipf_model_shed(qipf_model *model, qipf_error *error) {
    shed_settings(model);
    if (!qipf_uses_cloud(model)) {
        return QIPF_OK;
    }
    if (!draw_outline(model)) {
        return QIPF_OUT_OF_MEMORY(error);
    }
    if (model->cloud.tree.depth) {
        give_back(in_file(model, model->grouped_centres.values),
                  model->grouped_centres.count * sizeof(float));
    } else if (worth_packing(model)) {
        pack_centres(model);
    }
    model->outline.labels_are_classes = labels_are_classes(model);
    if (model->outline.labels_are_classes) {
        shed_array(model, &model->centre_labels);
    }
    shed_array(model, &model->leaf_ends);
    model->centres = (qipf_array){0};
    model->grouped_centres = (qipf_float_array){0};
    return QIPF_OK;
}
