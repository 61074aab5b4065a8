#include "recorded.h"

#include "error.h"
#include "record.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- Finding the segments ---- */

typedef struct {
    struct dirent **names;
    int count;
} listing;

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static int is_segment(const struct dirent *entry) {
    const char *suffix = strrchr(entry->d_name, '.');
    return is_visible(entry) && suffix && strcmp(suffix, RECORD_SUFFIX) == 0;
}

static listing list(const char *folder, int (*keep)(const struct dirent *)) {
    listing found = {0};
    found.count = scandir(folder, &found.names, keep, alphasort);
    return found;
}

static void listing_free(listing *found) {
    for (int i = 0; i < found->count; i++) {
        free(found->names[i]);
    }
    free(found->names);
}

static bool join(char path[PATH_MAX], const char *folder, const char *name) {
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

static bool has_segments(char path[PATH_MAX], const char *folder, const char *name) {
    if (!join(path, folder, name)) {
        return false;
    }
    listing segments = list(path, is_segment);
    bool any = segments.count > 0;
    listing_free(&segments);
    return any;
}

static qipf_status choose_folder(const recorded_query *query, char folder[PATH_MAX],
                                 qipf_error *error) {
    if (has_segments(folder, query->directory, ".") ||
        (query->model && has_segments(folder, query->directory, query->model))) {
        return QIPF_OK;
    }
    listing children = list(query->directory, is_visible);
    if (children.count < 0) {
        return QIPF_FAIL(error, QIPF_IO_FAILED, "cannot read the folder %s: %s", query->directory,
                         strerror(errno));
    }
    char models[256] = "";
    size_t count = 0;
    for (int i = 0; i < children.count; i++) {
        char path[PATH_MAX];
        const char *name = children.names[i]->d_name;
        if (has_segments(path, query->directory, name)) {
            size_t used = strlen(models);
            snprintf(models + used, sizeof models - used, "%s%.100s", count++ ? ", " : "", name);
            memcpy(folder, path, strlen(path) + 1);
        }
    }
    listing_free(&children);
    if (count == 0) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT,
                         "%s holds no record; `qipfd --record` writes one for each served model "
                         "and each name in --record-models",
                         query->directory);
    }
    if (count > 1) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT,
                         "%s holds the records of several models (%s); name the folder of one",
                         query->directory, models);
    }
    return QIPF_OK;
}

/* ---- Walking the entries ---- */

typedef struct {
    size_t output_width;
    size_t activation_width;
    bool doubles; /* some tensor would lose digits as float32 */
    size_t rows;
    size_t id_bytes;
} layout;

enum { MAX_LAYOUTS = 64 };

/* The daemon may append and delete meanwhile, so both passes read the same open files up to the
 * same sizes. */
typedef struct {
    int file;
    size_t size;
} segment;

typedef struct {
    const recorded_query *query;
    recorded_rows *recorded;
    segment *segments;
    size_t segment_count;

    layout layouts[MAX_LAYOUTS];
    size_t layout_count;
    size_t all_rows;
    qipf_error refusal; /* why the latest entry was left out */

    const layout *chosen; /* NULL in the first pass */
    size_t rows_to_skip;
    size_t rows_copied;
    size_t id_bytes_copied;
    double *scratch;
} reader;

static bool needs_doubles(const tensor_group *group) {
    for (size_t i = 0; i < group->count; i++) {
        qipf_dtype dtype = group->parts[i]->dtype;
        if (dtype != QIPF_F32 && qipf_dtype_size(dtype) > 2) {
            return true;
        }
    }
    return false;
}

static layout *find_layout(reader *state, size_t output_width, size_t activation_width) {
    for (size_t i = 0; i < state->layout_count; i++) {
        layout *known = &state->layouts[i];
        if (known->output_width == output_width && known->activation_width == activation_width) {
            return known;
        }
    }
    if (state->layout_count == MAX_LAYOUTS) {
        return NULL;
    }
    layout *added = &state->layouts[state->layout_count++];
    *added = (layout){.output_width = output_width, .activation_width = activation_width};
    return added;
}

static void copy_row(reader *state, const tensor_group *group, size_t row, qipf_matrix *matrix) {
    size_t start = state->rows_copied * matrix->columns;
    tensor_group_row(group, row, state->scratch);
    for (size_t i = 0; i < matrix->columns; i++) {
        if (matrix->dtype == QIPF_F64) {
            ((double *)matrix->data)[start + i] = state->scratch[i];
        } else {
            ((float *)matrix->data)[start + i] = (float)state->scratch[i];
        }
    }
}

static const char *copy_id(reader *state, const char *id) {
    size_t size = strlen(id) + 1;
    if (size > state->chosen->id_bytes - state->id_bytes_copied) {
        return "";
    }
    state->id_bytes_copied += size;
    return memcpy(state->recorded->ids + state->id_bytes_copied - size, id, size);
}

static void copy_entry(reader *state, const record_entry *entry, const tensor_group *outputs,
                       const tensor_group *activations, size_t rows) {
    recorded_rows *recorded = state->recorded;
    size_t capacity = state->chosen->rows - recorded->older_rows;
    recorded_origin origin = {copy_id(state, entry->id), copy_id(state, entry->body_id), 0};
    origin.row = rows < state->rows_to_skip ? rows : state->rows_to_skip;
    state->rows_to_skip -= origin.row;
    for (; origin.row < rows && state->rows_copied < capacity; origin.row++) {
        copy_row(state, outputs, origin.row, &recorded->rows.outputs);
        copy_row(state, activations, origin.row, &recorded->rows.activations);
        recorded->origins[state->rows_copied++] = origin;
    }
}

static bool version_matches(reader *state, const char *named) {
    const char *wanted = state->query->model_version;
    if (!wanted || !named[0] || strcmp(wanted, named) == 0) {
        return true;
    }
    qipf_explain(&state->refusal, "expected model version '%.100s', but got '%.100s'", wanted,
                 named);
    return false;
}

static void visit(reader *state, const record_entry *entry) {
    size_t rows = entry->tensors.items[0].values.rows;
    state->all_rows += state->chosen ? 0 : rows;
    tensor_group outputs;
    tensor_group activations;
    if (!version_matches(state, entry->model_version) ||
        tensors_assign(&entry->tensors, &state->query->roles, &outputs, &activations,
                       &state->refusal) != QIPF_OK) {
        return;
    }
    layout *found = find_layout(state, outputs.columns, activations.columns);
    if (found && !state->chosen) {
        found->rows += rows;
        found->id_bytes += strlen(entry->id) + strlen(entry->body_id) + 2;
        found->doubles = found->doubles || needs_doubles(&outputs) || needs_doubles(&activations);
    } else if (found && found == state->chosen) {
        copy_entry(state, entry, &outputs, &activations, rows);
    }
}

/* Returns where the whole entries end. */
static size_t visit_entries(reader *state, const char *bytes, size_t size) {
    named_tensor tensors[MAX_TENSORS];
    record_entry entry;
    size_t at = RECORD_SEGMENT_START_SIZE;
    for (size_t used = 0; (used = record_entry_read(bytes + at, size - at, tensors, &entry)) > 0;
         at += used) {
        visit(state, &entry);
    }
    return at;
}

static qipf_status visit_segment(reader *state, const segment *source, qipf_error *error) {
    char *bytes = malloc(source->size + 1);
    if (!bytes) {
        return QIPF_OUT_OF_MEMORY(error);
    }
    qipf_status status = QIPF_OK;
    size_t end = 0;
    ssize_t size = pread(source->file, bytes, source->size, 0);
    if (size < 0) {
        status = QIPF_FAIL(error, QIPF_IO_FAILED, "cannot read the record: %s", strerror(errno));
    } else if (size >= RECORD_SEGMENT_START_SIZE) {
        if (memcmp(bytes, RECORD_SEGMENT_START, RECORD_SEGMENT_START_SIZE) == 0) {
            end = visit_entries(state, bytes, (size_t)size);
        } else if (memcmp(bytes, RECORD_SEGMENT_START, RECORD_SEGMENT_START_SIZE - 1) == 0) {
            status = QIPF_FAIL(error, QIPF_BAD_INPUT,
                               "the record is in format %d, which needs a newer qipf",
                               (unsigned char)bytes[RECORD_SEGMENT_START_SIZE - 1]);
        }
    }
    state->recorded->cut_segments += !state->chosen && end != source->size;
    free(bytes);
    return status;
}

static qipf_status visit_segments(reader *state, qipf_error *error) {
    qipf_status status = QIPF_OK;
    for (size_t i = 0; i < state->segment_count && status == QIPF_OK; i++) {
        status = visit_segment(state, &state->segments[i], error);
    }
    return status;
}

/* ---- The two passes ---- */

static qipf_status open_segments(reader *state, const char *folder, qipf_error *error) {
    listing found = list(folder, is_segment);
    state->segments = calloc(found.count > 0 ? (size_t)found.count : 1, sizeof *state->segments);
    qipf_status status = state->segments ? QIPF_OK : QIPF_OUT_OF_MEMORY(error);
    for (int i = 0; i < found.count && status == QIPF_OK; i++) {
        char path[PATH_MAX];
        struct stat facts;
        bool named = join(path, folder, found.names[i]->d_name);
        int file = named ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
        if (file >= 0) {
            size_t size = fstat(file, &facts) == 0 ? (size_t)facts.st_size : 0;
            state->segments[state->segment_count++] = (segment){file, size};
        } else if (errno != ENOENT) {
            status = QIPF_FAIL(error, QIPF_IO_FAILED, "cannot read %s: %s", path, strerror(errno));
        }
    }
    listing_free(&found);
    return status;
}

static bool allocate_matrix(qipf_matrix *matrix, size_t rows, size_t columns, bool doubles) {
    if (columns > 0) {
        qipf_dtype dtype = doubles ? QIPF_F64 : QIPF_F32;
        *matrix =
            (qipf_matrix){calloc(rows, columns * qipf_dtype_size(dtype)), rows, columns, dtype};
    }
    return columns == 0 || matrix->data;
}

static qipf_status choose_layout(reader *state, const char *folder, qipf_error *error) {
    if (state->layout_count == 0) {
        return QIPF_FAIL(error, QIPF_BAD_INPUT, "no usable row is recorded in %s%s%s", folder,
                         state->all_rows > 0 ? ": " : "", state->refusal.message);
    }
    const layout *best = &state->layouts[0];
    for (size_t i = 1; i < state->layout_count; i++) {
        best = state->layouts[i].rows >= best->rows ? &state->layouts[i] : best;
    }
    size_t limit = state->query->max_rows;
    size_t rows = limit > 0 && limit < best->rows ? limit : best->rows;
    recorded_rows *recorded = state->recorded;
    recorded->mismatched_rows = state->all_rows - best->rows;
    recorded->older_rows = state->rows_to_skip = best->rows - rows;
    state->chosen = best;
    state->scratch = calloc(best->output_width + best->activation_width + 1, sizeof(double));
    recorded->origins = calloc(rows, sizeof *recorded->origins);
    recorded->ids = malloc(best->id_bytes);
    recorded->model = strdup(basename(folder));
    bool allocated =
        state->scratch && recorded->origins && recorded->ids && recorded->model &&
        allocate_matrix(&recorded->rows.outputs, rows, best->output_width, best->doubles) &&
        allocate_matrix(&recorded->rows.activations, rows, best->activation_width, best->doubles);
    return allocated ? QIPF_OK : QIPF_OUT_OF_MEMORY(error);
}

static qipf_status read_folder(reader *state, const char *folder, qipf_error *error) {
    qipf_status status = open_segments(state, folder, error);
    status = status == QIPF_OK ? visit_segments(state, error) : status;
    status = status == QIPF_OK ? choose_layout(state, folder, error) : status;
    status = status == QIPF_OK ? visit_segments(state, error) : status;
    if (status == QIPF_OK && state->rows_copied != qipf_rows_count(&state->recorded->rows)) {
        return QIPF_FAIL(error, QIPF_IO_FAILED, "%s was rewritten while it was being read", folder);
    }
    return status;
}

qipf_status recorded_read(const recorded_query *query, recorded_rows *recorded, qipf_error *error) {
    *recorded = (recorded_rows){0};
    char chosen[PATH_MAX];
    char folder[PATH_MAX];
    qipf_status status = choose_folder(query, chosen, error);
    if (status != QIPF_OK) {
        return status;
    }
    reader state = {.query = query, .recorded = recorded};
    status = read_folder(&state, realpath(chosen, folder) ? folder : chosen, error);
    for (size_t i = 0; i < state.segment_count; i++) {
        close(state.segments[i].file);
    }
    free(state.segments);
    free(state.scratch);
    if (status != QIPF_OK) {
        recorded_free(recorded);
    }
    return status;
}

void recorded_free(recorded_rows *recorded) {
    free(recorded->model);
    free((void *)recorded->rows.outputs.data);
    free((void *)recorded->rows.activations.data);
    free(recorded->origins);
    free(recorded->ids);
    *recorded = (recorded_rows){0};
}
