/* Choosing among a file's named tensors or columns, and joining them. */
#include "formats.h"

#include "error.h"
#include "proto/tensors/join.h"
#include "spill.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

qipf_status refuse_to_guess(qipf_names available, qipf_error *error) {
    char names[QIPF_NAME_LIST_BYTES];
    if (available.count == 0) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT, "the file holds no arrays");
    }
    return QIPF_FAIL(error, QIPF_BAD_INPUT, "it holds several arrays (%s); pick one with FILE:NAME",
                     qipf_list_names(available, names));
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
        if (chosen->count == 0 && request->usual_name) {
            add_matches(available, request->usual_name, chosen);
        }
        return QIPF_OK;
    }
    word_list wanted = {0};
    qipf_status status = QIPF_OK;
    if (!word_list_split(&wanted, request->selection)) {
        status = QIPF_OUT_OF_MEMORY(error);
    } else if (!add_matches(available, request->selection, chosen)) {
        char names[QIPF_NAME_LIST_BYTES];
        const char *missing = choose_all(available, word_list_names(&wanted), chosen);
        if (missing) {
            status = QIPF_FAIL(error, QIPF_BAD_INPUT, "nothing in it is named '%.100s'; it has %s",
                               missing, qipf_list_names(available, names));
        }
        if (request->name_missing) {
            *request->name_missing = missing != NULL;
        }
    }
    word_list_free(&wanted);
    return status;
}

bool choice_has(choice chosen, size_t index) {
    size_t i = 0;
    while (i < chosen.count && chosen.indices[i] != index) {
        i++;
    }
    return i < chosen.count;
}

/* A fraction under "id" is the probability of Indonesian, and a number under "image" a score. */
static bool holds_ids(const char *name, first_value value) {
    return is_id_name(name) && value != FIRST_FRACTION &&
           (value == FIRST_TEXT || !is_path_name(name));
}

/* Without `values`, only an index at the start of the table counts as an id. */
static void choose_all_but_ids(qipf_names names, const first_value *values, const word_list *labels,
                               choice *chosen) {
    chosen->count = 0;
    bool leading = true;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        bool is_label = matches_any(name, (const char *[]){"label", "labels", NULL});
        for (size_t k = 0; k < labels->count; k++) {
            is_label |= fnmatch(labels->items[k], name, FNM_CASEFOLD) == 0;
        }
        leading &= is_plain_id_name(name);
        bool is_id = values && holds_ids(name, values[i]) && !is_index_name(name) &&
                     strcmp(name, "row") != 0;
        if (!is_label && !leading && !is_id) {
            chosen->indices[chosen->count++] = i;
        }
    }
}

/* "store_id" is data after all if nothing else is left, or if the width is right only with it. */
static void choose_data_columns(qipf_names names, const first_value *values,
                                const word_list *labels, size_t width, choice *chosen) {
    choose_all_but_ids(names, NULL, labels, chosen);
    if (chosen->count != width) {
        choose_all_but_ids(names, values, labels, chosen);
    }
    if (chosen->count == 0) {
        choose_all_but_ids(names, NULL, labels, chosen);
    }
    if (chosen->count == 0 && names.count) {
        chosen->indices[chosen->count++] = names.count - 1;
    }
}

first_value first_number(double value, bool has_point) {
    /* pandas writes the id 7 as 7.0 if the column has a gap, but 0.0 and 1.0 are probabilities. */
    return has_point && (value != floor(value) || fabs(value) <= 1) ? FIRST_FRACTION : FIRST_OTHER;
}

/* The length of "logit_" in "logit_12", or SIZE_MAX if no number ends the name. */
static size_t stem_length(const char *name) {
    size_t length = strlen(name);
    while (length > 0 && isdigit((unsigned char)name[length - 1])) {
        length--;
    }
    return name[length] ? length : SIZE_MAX;
}

static int by_number(const void *left, const void *right, void *names) {
    const char *const *items = names;
    const char *one = items[*(const size_t *)left];
    const char *other = items[*(const size_t *)right];
    double gap = strtod(one + stem_length(one), NULL) - strtod(other + stem_length(other), NULL);
    return (gap > 0) - (gap < 0);
}

/* A pivot or a sort leaves logit_10 before logit_2, but the network gives them by number. */
static void order_numbered_columns(qipf_names names, choice *chosen) {
    for (size_t i = 0; i < chosen->count; i++) {
        const char *name = names.items[chosen->indices[i]];
        const char *first = names.items[chosen->indices[0]];
        size_t stem = stem_length(name);
        if (stem == SIZE_MAX || stem != stem_length(first) || strncmp(name, first, stem) != 0) {
            return;
        }
    }
    qsort_r(chosen->indices, chosen->count, sizeof(size_t), by_number, (void *)names.items);
}

qipf_status choose_columns(qipf_names names, const first_value *values,
                           const array_request *request, choice *chosen, qipf_error *error) {
    /* A column named after the role says nothing about the others. */
    array_request named = *request;
    named.first_choice = named.role = NULL;
    qipf_status status = choose_names(names, &named, chosen, error);
    bool listed = request->selection ? strchr(request->selection, ',') != NULL : chosen->count > 0;
    word_list labels = {0};
    if (status == QIPF_OK && request->label_names &&
        !word_list_split(&labels, request->label_names)) {
        status = QIPF_OUT_OF_MEMORY(error);
    }
    if (status == QIPF_OK && chosen->count == 0) {
        choose_data_columns(names, values, &labels, request->expected_columns, chosen);
    }
    if (status == QIPF_OK && !listed) {
        order_numbered_columns(names, chosen);
    }
    word_list_free(&labels);
    return status;
}

static bool same_sequences(const array *one, const array *other) {
    if (!one->lengths || !other->lengths) {
        return one->lengths == other->lengths;
    }
    const qipf_matrix *lengths[] = {&one->lengths->matrix, &other->lengths->matrix};
    return lengths[0]->rows == lengths[1]->rows &&
           memcmp(lengths[0]->data, lengths[1]->data, lengths[0]->rows * sizeof(double)) == 0;
}

static qipf_status join(const array *parts, size_t count, array *out, qipf_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (!parts[i].matrix.data) {
            return QIPF_FAIL(error, QIPF_BAD_INPUT, "arrays of text cannot be joined");
        }
        if (!same_sequences(&parts[i], &parts[0])) {
            return QIPF_FAIL(error, QIPF_BAD_INPUT,
                             "arrays whose sequences differ in length cannot be joined");
        }
        if (parts[i].matrix.rows != parts[0].matrix.rows) {
            return QIPF_FAIL(error, QIPF_BAD_INPUT, "arrays of %zu and %zu rows cannot be joined",
                             parts[0].matrix.rows, parts[i].matrix.rows);
        }
    }
    /* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): there are at least two parts */
    qipf_matrix *matrices = calloc(count, sizeof *matrices);
    if (!matrices) {
        return QIPF_OUT_OF_MEMORY(error);
    }
    for (size_t i = 0; i < count; i++) {
        matrices[i] = parts[i].matrix;
    }
    qipf_matrix whole = join_shape(matrices, count);
    whole.data = out->storage =
        spill_alloc(whole.rows, whole.columns * qipf_dtype_size(whole.dtype));
    for (size_t row = 0; whole.data && row < whole.rows; row++) {
        qipf_matrix joined = qipf_matrix_slice(&whole, row, 1);
        join_columns(matrices, count, row, &joined);
        spill_pass_rows(&whole, row, 1);
        for (size_t i = 0; i < count; i++) {
            spill_pass_rows(&matrices[i], row, 1);
        }
    }
    out->matrix = whole;
    free(matrices);
    return whole.data ? QIPF_OK : QIPF_OUT_OF_MEMORY(error);
}

qipf_status read_chosen(qipf_names available, choice chosen, member_reader *read, void *container,
                        const array_request *request, array *out, qipf_error *error) {
    if (chosen.count == 0) {
        return refuse_to_guess(available, error);
    }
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
        array_move_ids(&parts[0], out);
        out->may_be_padded = parts[0].may_be_padded;
        out->lengths = parts[0].lengths;
        parts[0].lengths = NULL;
    }
    for (size_t i = 0; i < chosen.count; i++) {
        array_free(&parts[i]);
    }
    free(parts);
    return status;
}

static bool pack_numbers(const array *member, id_column *ids) {
    enum { ROWS_AT_ONCE = 1024 };
    bool packed = true;
    for (size_t row = 0; packed && row < member->matrix.rows; row += ROWS_AT_ONCE) {
        size_t left = member->matrix.rows - row;
        size_t count = left < ROWS_AT_ONCE ? left : ROWS_AT_ONCE;
        array piece = {.matrix = qipf_matrix_slice(&member->matrix, row, count)};
        packed = array_to_words(&piece);
        ids->values = piece.words;
        packed = packed && id_column_pack(ids);
        spill_pass_rows(&member->matrix, row, count);
    }
    return packed;
}

void read_id_members(qipf_names available, choice chosen, member_reader *read, void *container,
                     const array_request *request, array *out) {
    for (size_t i = 0; request->wants_ids && i < available.count; i++) {
        if (!is_id_name(available.items[i]) || choice_has(chosen, i)) {
            continue;
        }
        array member = {0};
        qipf_error ignored; /* what cannot be read as one value to a row is no id */
        const array_request as_text = {.text = TEXT_PREFERRED};
        id_column *ids = NULL;
        if (read(container, i, &as_text, &member, &ignored) == QIPF_OK &&
            member.matrix.rows == out->matrix.rows && member.matrix.columns == 1 &&
            (ids = array_add_ids(out, available.items[i]))) {
            bool taken = false;
            if (request->packs_ids && member.matrix.data) {
                taken = pack_numbers(&member, ids);
            } else {
                taken = array_to_words(&member);
                ids->values = member.words;
                member.words = (word_list){0};
            }
            if (!taken) {
                array_drop_ids(out);
            }
        }
        array_free(&member);
    }
}

qipf_status read_members(qipf_names available, member_reader *read, void *container,
                         const array_request *request, array *out, qipf_error *error) {
    choice chosen;
    qipf_status status = choose_names(available, request, &chosen, error);
    if (status == QIPF_OK && chosen.count == 0 && available.count == 1) {
        chosen.indices[chosen.count++] = 0;
    }
    if (status == QIPF_OK) {
        status = read_chosen(available, chosen, read, container, request, out, error);
    }
    if (status == QIPF_OK) {
        read_id_members(available, chosen, read, container, request, out);
    }
    free(chosen.indices);
    return status;
}
