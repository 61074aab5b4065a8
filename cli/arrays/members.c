/* Choosing among a file's named tensors or columns, and joining them. */
#include "formats.h"

#include "error.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAMES_SHOWN = 8, NAME_LIST_BYTES = NAMES_SHOWN * 42 + 32 };

static const char *list_names(qipf_names names, char text[NAME_LIST_BYTES]) {
    int used = snprintf(text, NAME_LIST_BYTES, "%s", names.count ? "" : "no names");
    for (size_t i = 0; i < names.count && i < NAMES_SHOWN; i++) {
        used += sprintf(text + used, "%s%.40s", i ? ", " : "", names.items[i]);
    }
    if (names.count > NAMES_SHOWN) {
        sprintf(text + used, " and %zu more", names.count - NAMES_SHOWN);
    }
    return text;
}

qipf_status refuse_to_guess(qipf_names available, qipf_error *error) {
    char names[NAME_LIST_BYTES];
    if (available.count == 0) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT, "the file holds no arrays");
    }
    return QIPF_FAIL(error, QIPF_BAD_INPUT, "it holds several arrays (%s); pick one with FILE:NAME",
                     list_names(available, names));
}

/* The exact name if the file has it, else all that match it as a pattern, in either case. */
static bool add_matches(qipf_names available, const char *wanted, choice *chosen) {
    size_t before = chosen->count;
    for (int loosely = 0; loosely < 2 && chosen->count == before; loosely++) {
        for (size_t i = 0; i < available.count && chosen->count < available.count; i++) {
            const char *name = available.items[i];
            if ((loosely ? fnmatch(wanted, name, FNM_CASEFOLD) : strcmp(wanted, name)) == 0) {
                chosen->indices[chosen->count++] = i;
            }
        }
    }
    return chosen->count > before;
}

/* Returns the first wanted name that the file lacks, having chosen nothing, or NULL. */
static const char *choose_all(qipf_names available, qipf_names wanted, choice *chosen) {
    for (size_t i = 0; i < wanted.count; i++) {
        if (!add_matches(available, wanted.items[i], chosen)) {
            chosen->count = 0;
            return wanted.items[i];
        }
    }
    return NULL;
}

qipf_status choose_names(qipf_names available, const array_request *request, choice *chosen,
                         qipf_error *error) {
    *chosen = (choice){calloc(available.count + 1, sizeof(size_t)), 0};
    if (!chosen->indices) {
        return QIPF_OUT_OF_MEMORY(error);
    }
    if (!request->selection) {
        if (!request->first_choice || !add_matches(available, request->first_choice, chosen)) {
            choose_all(available, request->stored_names, chosen);
        }
        if (chosen->count == 0 && request->role) {
            add_matches(available, request->role, chosen);
        }
        return QIPF_OK;
    }
    word_list wanted = {0};
    qipf_status status = QIPF_OK;
    if (!word_list_split(&wanted, request->selection)) {
        status = QIPF_OUT_OF_MEMORY(error);
    } else if (!add_matches(available, request->selection, chosen)) {
        char names[NAME_LIST_BYTES];
        const char *missing = choose_all(available, word_list_names(&wanted), chosen);
        if (missing) {
            status = QIPF_FAIL(error, QIPF_BAD_INPUT, NO_SUCH_NAME " '%.100s'; it has %s", missing,
                               list_names(available, names));
        }
    }
    word_list_free(&wanted);
    return status;
}

static void copy_columns(const qipf_matrix *part, qipf_dtype dtype, char *first, size_t stride) {
    for (size_t row = 0; row < part->rows; row++) {
        void *target = first + row * stride;
        if (part->dtype == dtype) {
            memcpy(target, qipf_matrix_slice(part, row, 1).data,
                   part->columns * qipf_dtype_size(dtype));
        } else {
            qipf_matrix_row(part, row, target);
        }
    }
}

static qipf_status join(const array *parts, size_t count, array *out, qipf_error *error) {
    qipf_matrix whole = {.rows = parts[0].matrix.rows, .dtype = parts[0].matrix.dtype};
    for (size_t i = 0; i < count; i++) {
        const qipf_matrix *part = &parts[i].matrix;
        if (!part->data) {
            return QIPF_FAIL(error, QIPF_BAD_INPUT, "arrays of text cannot be joined");
        }
        if (part->rows != whole.rows) {
            return QIPF_FAIL(error, QIPF_BAD_INPUT, "arrays of %zu and %zu rows cannot be joined",
                             whole.rows, part->rows);
        }
        whole.columns += part->columns;
        whole.dtype = part->dtype == whole.dtype ? whole.dtype : QIPF_F64;
    }
    size_t item_size = qipf_dtype_size(whole.dtype);
    char *joined = reallocarray(NULL, whole.rows, whole.columns * item_size);
    if (!joined) {
        return QIPF_OUT_OF_MEMORY(error);
    }
    whole.data = out->storage = joined;
    out->matrix = whole;
    for (size_t i = 0; i < count; i++) {
        copy_columns(&parts[i].matrix, whole.dtype, joined, whole.columns * item_size);
        joined += parts[i].matrix.columns * item_size;
    }
    return QIPF_OK;
}

static qipf_status read_chosen(qipf_names available, choice chosen, member_reader *read,
                               void *container, const array_request *request, array *out,
                               qipf_error *error) {
    array *parts = calloc(chosen.count, sizeof *parts);
    if (!parts) {
        return QIPF_OUT_OF_MEMORY(error);
    }
    qipf_status status = QIPF_OK;
    for (size_t i = 0; i < chosen.count && status == QIPF_OK; i++) {
        size_t index = chosen.indices[i];
        status = read(container, index, request, chosen.count == 1 ? out : &parts[i], error);
        blame(status, available.items[index], error);
    }
    if (status == QIPF_OK && chosen.count > 1) {
        status = join(parts, chosen.count, out, error);
    }
    for (size_t i = 0; i < chosen.count; i++) {
        array_free(&parts[i]);
    }
    free(parts);
    return status;
}

qipf_status read_members(qipf_names available, member_reader *read, void *container,
                         const array_request *request, array *out, qipf_error *error) {
    choice chosen;
    qipf_status status = choose_names(available, request, &chosen, error);
    if (status == QIPF_OK && chosen.count == 0 && available.count == 1) {
        chosen.indices[chosen.count++] = 0;
    }
    if (status == QIPF_OK) {
        status = chosen.count ? read_chosen(available, chosen, read, container, request, out, error)
                              : refuse_to_guess(available, error);
    }
    free(chosen.indices);
    return status;
}
