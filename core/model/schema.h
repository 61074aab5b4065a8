/* Format version 1 of the model file: which members are stored, and under what names. */
#ifndef QIPF_SCHEMA_H
#define QIPF_SCHEMA_H

#include "model.h"

#define QIPF_FORMAT_VERSION "1"
/* The first metadata entry. It is the CRC-32 of the whole file with these digits as zeros. */
#define QIPF_CHECKSUM_KEY "\"checksum\":\""
#define QIPF_BLANK_CHECKSUM "00000000"

typedef struct {
    const char *name;
    size_t offset; /* of a qipf_array in qipf_model, or of a qipf_float_array if `is_float` */
    bool is_float;
    size_t (*columns)(const qipf_model *model); /* NULL for a vector */
} qipf_stored_array;

/* Ended by a NULL name. */
extern const qipf_stored_array qipf_stored_arrays[];

size_t qipf_stored_count(const qipf_model *model, const qipf_stored_array *array);
const void *qipf_stored_data(const qipf_model *model, const qipf_stored_array *array);
void qipf_store_array(qipf_model *model, const qipf_stored_array *array, const void *data,
                      size_t count);

/* Fails if a name is not UTF-8 or a number is not finite. */
qipf_status qipf_settings_to_json(const qipf_model *model, json_t **settings, qipf_error *error);
/* Reads model->settings, and borrows its strings. */
qipf_status qipf_settings_from_json(qipf_model *model, qipf_error *error);

#endif
