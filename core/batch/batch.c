#include "batch.h"

#include "error.h"

#include <stdlib.h>
#include <string.h>

qipf_batch *qipf_batch_new(void) {
    return calloc(1, sizeof(qipf_batch));
}

void qipf_batch_free(qipf_batch *batch) {
    free(batch);
}

/* `batch->count` if there is none. */
static size_t place_of(const qipf_batch *batch, const char *name) {
    size_t i = 0;
    while (i < batch->count && strcmp(batch->columns[i].name, name) != 0) {
        i++;
    }
    return i;
}

qipf_status qipf_batch_set(qipf_batch *batch, const char *name, const qipf_matrix *values,
                           qipf_error *error) {
    size_t i = place_of(batch, name);
    if (batch->outcomes) {
        return QIPF_FAIL(error, QIPF_BAD_USAGE, "the columns of results cannot be set");
    }
    if (i == QIPF_BATCH_CAPACITY) {
        return QIPF_FAIL(error, QIPF_BAD_USAGE, "a batch holds at most %zu columns", i);
    }
    batch->columns[i] = (qipf_column){name, *values, NULL, values->rows};
    batch->count += i == batch->count;
    return QIPF_OK;
}

qipf_status qipf_batch_set_offsets(qipf_batch *batch, const char *name, const uint64_t *offsets,
                                   size_t rows, qipf_error *error) {
    if (batch->outcomes || !qipf_batch_values(batch, name).data) {
        return QIPF_FAIL(error, QIPF_BAD_USAGE, "%.100s: set its values before its offsets", name);
    }
    qipf_column *column = &batch->columns[place_of(batch, name)];
    for (size_t row = 0; row < rows; row++) {
        if (offsets[row] > offsets[row + 1] || offsets[row + 1] > column->values.rows) {
            return QIPF_FAIL(error, QIPF_BAD_INPUT,
                             "%.100s: its offsets must rise and stay within its %zu rows", name,
                             column->values.rows);
        }
    }
    column->offsets = offsets;
    column->rows = rows;
    return QIPF_OK;
}

void qipf_batch_set_flag_rate(qipf_batch *inputs, double flag_rate) {
    inputs->flag_rate = flag_rate;
}

void qipf_batch_set_neighbours(qipf_batch *inputs, size_t count) {
    if (!inputs->outcomes) {
        inputs->neighbour_count = count;
    }
}

void qipf_batch_set_ids(qipf_batch *batch, qipf_names ids) {
    batch->ids = ids;
}

size_t qipf_batch_rows(const qipf_batch *batch) {
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->columns[i].values.data) {
            return batch->columns[i].rows;
        }
    }
    return 0;
}

const char *qipf_batch_name(const qipf_batch *batch, size_t index) {
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->columns[i].values.data && index-- == 0) {
            return batch->columns[i].name;
        }
    }
    return NULL;
}

qipf_matrix qipf_batch_values(const qipf_batch *batch, const char *name) {
    size_t i = place_of(batch, name);
    return i < batch->count ? batch->columns[i].values : (qipf_matrix){0};
}

const qipf_column *qipf_batch_column(const qipf_batch *batch, const char *name) {
    size_t i = place_of(batch, name);
    return i < batch->count && batch->columns[i].values.data ? &batch->columns[i] : NULL;
}

const uint64_t *qipf_batch_offsets(const qipf_batch *batch, const char *name) {
    size_t i = place_of(batch, name);
    return i < batch->count ? batch->columns[i].offsets : NULL;
}

const uint64_t *qipf_batch_token_offsets(const qipf_batch *inputs) {
    for (size_t i = 0; i < inputs->count; i++) {
        if (inputs->columns[i].values.data && inputs->columns[i].offsets) {
            return inputs->columns[i].offsets;
        }
    }
    return NULL;
}

void qipf_batch_slice(const qipf_batch *batch, size_t first_row, size_t rows, qipf_batch *slice) {
    slice->flag_rate = batch->flag_rate;
    slice->outcomes = batch->outcomes ? batch->outcomes + first_row : NULL;
    slice->tokens = batch->tokens;
    slice->token_offsets = batch->tokens ? batch->token_offsets + first_row : NULL;
    slice->neighbour_count = batch->neighbour_count;
    slice->neighbours =
        batch->neighbours ? batch->neighbours + first_row * batch->neighbour_count : NULL;
    slice->ids = batch->ids.count ? (qipf_names){batch->ids.items + first_row, rows} : batch->ids;
    slice->class_names = batch->class_names;
    slice->count = batch->count;
    for (size_t i = 0; i < batch->count; i++) {
        qipf_column column = batch->columns[i];
        if (column.offsets) {
            column.offsets += first_row;
        } else {
            column.values = qipf_matrix_slice(&column.values, first_row, rows);
        }
        column.rows = rows;
        slice->columns[i] = column;
    }
}
