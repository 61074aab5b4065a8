#include "error.h"
#include "safetensors.h"
#include "schema.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

static const char *metadata_text(const qipf_safetensors *file, const char *key) {
    const char *text = json_string_value(json_object_get(file->metadata, key));
    return text ? text : "";
}

static long format_of(const qipf_safetensors *file) {
    char *end = NULL;
    long format = strtol(metadata_text(file, "format_version"), &end, 10);
    return *end ? 0 : format;
}

/* Scoring without something that the writer stored would give wrong answers and no warning. */
static qipf_status refuse_unknown(const qipf_safetensors *file, const char *what, const char *name,
                                  qipf_error *error) {
    const char *release = metadata_text(file, "needs_release");
    bool later = strverscmp(release, QIPF_VERSION) > 0;
    return QIPF_FAIL(error, QIPF_BAD_MODEL,
                     "it %s '%.60s', which this qipf (%s) does not know: upgrade to %.20s%s", what,
                     name, QIPF_VERSION, later ? release : "a later release",
                     later ? " or later" : "");
}

static qipf_status check_format(const qipf_safetensors *file, qipf_error *error) {
    if (strcmp(metadata_text(file, "format"), "qipf") != 0) {
        return QIPF_FAIL(error, QIPF_BAD_MODEL,
                         "a safetensors file, but not a qipf model: make one with `qipf fit`");
    }
    return format_of(file) >= 1 && format_of(file) <= QIPF_NEWEST_FORMAT
               ? QIPF_OK
               : refuse_unknown(file, "has format", metadata_text(file, "format_version"), error);
}

/* Format 1 did not name the features. They were these, in this order, and then the modes. */
static void migrate_format_1(qipf_model *model) {
    static const char *const fixed[] = {
        "log_odds",         "soft_log_odds", "gap",         "sharpness",    "positive",
        "density",          "ratio",         "soft_ratio",  "class_unseen", "own_curvature",
        "others_curvature", "own_slope",     "others_slope"};
    const size_t count = sizeof fixed / sizeof *fixed;
    json_t *names = json_array();
    for (size_t i = 0; i < model->linear.weights.count && i <= count + QIPF_MAX_MODES; i++) {
        json_array_append_new(names, i < count ? json_string(fixed[i])
                                               : json_sprintf("mode_%zu", i - count));
    }
    json_object_set_new(model->settings, "features", names);
}

static bool checksum_matches(const unsigned char *file, size_t size) {
    enum { KEY = sizeof QIPF_CHECKSUM_KEY - 1, DIGITS = sizeof QIPF_BLANK_CHECKSUM - 1 };
    const unsigned char *key = memmem(file, size - DIGITS, QIPF_CHECKSUM_KEY, KEY);
    if (!key) {
        return false;
    }
    size_t before = (size_t)(key - file) + KEY;
    uLong crc = crc32_z(0, file, before);
    crc = crc32_z(crc, (const Bytef *)QIPF_BLANK_CHECKSUM, DIGITS);
    crc = crc32_z(crc, file + before + DIGITS, size - before - DIGITS);
    char digits[DIGITS + 1];
    snprintf(digits, sizeof digits, "%08" PRIx32, (uint32_t)crc);
    return memcmp(digits, file + before, DIGITS) == 0;
}

/* 64-bit FNV-1a of the whole file. */
static void set_revision(qipf_model *model) {
    uint64_t hash = 0xcbf29ce484222325U;
    for (size_t i = 0; i < model->file_size; i++) {
        hash = (hash ^ model->file[i]) * 0x100000001b3U;
    }
    snprintf(model->info.revision, sizeof model->info.revision, "%016" PRIx64, hash);
}

static qipf_status point_at_arrays(qipf_model *model, const qipf_safetensors *file,
                                   qipf_error *error) {
    for (const qipf_tensor *tensor = file->tensors; tensor < file->tensors + file->count;
         tensor++) {
        const qipf_stored_array *array = qipf_stored_arrays;
        while (array->name && strcmp(array->name, tensor->name) != 0) {
            array++;
        }
        if (!array->name) {
            return refuse_unknown(file, "holds the array", tensor->name, error);
        }
        /* Rows of one name are neighbours, and differ in their type. */
        array += array->dtype != tensor->dtype && array[1].name &&
                 strcmp(array[1].name, array->name) == 0;
        qipf_dtype dtype = array->dtype;
        if (!tensor->known_dtype || tensor->dtype != dtype ||
            tensor->offset % qipf_dtype_size(dtype) != 0) {
            return QIPF_FAIL(error, QIPF_BAD_MODEL, "its tensor '%s' has the wrong type or place",
                             array->name);
        }
        qipf_store_array(model, array, tensor->count ? model->file + tensor->offset : NULL,
                         tensor->count);
    }
    return QIPF_OK;
}

static qipf_status read_members(qipf_model *model, const qipf_safetensors *file,
                                qipf_error *error) {
    qipf_status status = check_format(file, error);
    if (status != QIPF_OK) {
        return status;
    }
    if (!checksum_matches(model->file, model->file_size)) {
        return QIPF_FAIL(error, QIPF_BAD_MODEL, "damaged: its checksum does not match its content");
    }
    model->settings = json_loads(metadata_text(file, "settings"), 0, NULL);
    status = point_at_arrays(model, file, error);
    if (status != QIPF_OK) {
        return status;
    }
    if (format_of(file) == 1) {
        migrate_format_1(model);
    }
    const char *unknown = NULL;
    status = qipf_settings_from_json(model, &unknown, error);
    return unknown ? refuse_unknown(file, "uses", unknown, error) : status;
}

static qipf_status not_a_model(qipf_status status, const qipf_error *cause, qipf_error *error) {
    return QIPF_FAIL(error, status == QIPF_BAD_INPUT ? QIPF_BAD_MODEL : status,
                     "not a whole qipf model (%.400s)", cause->message);
}

static qipf_status read_model(qipf_model *model, qipf_error *error) {
    qipf_safetensors file;
    qipf_error cause;
    qipf_status status = qipf_safetensors_parse(model->file, model->file_size, &file, &cause);
    if (status != QIPF_OK) {
        return not_a_model(status, &cause, error);
    }
    status = read_members(model, &file, error);
    qipf_safetensors_free(&file);
    if (status == QIPF_OK) {
        status = qipf_model_validate(model, error);
    }
    if (status == QIPF_OK) {
        status = qipf_model_prepare(model, error);
    }
    if (status != QIPF_OK) {
        return status;
    }
    set_revision(model);
    model->description = qipf_describe_unnamed(model);
    return model->description ? QIPF_OK : QIPF_OUT_OF_MEMORY(error);
}

unsigned char *qipf_room_for_file(size_t size) {
    void *room = NULL;
    return posix_memalign(&room, QIPF_CACHE_LINE, size + 1) == 0 ? room : NULL;
}

qipf_status qipf_model_adopt(unsigned char *file, size_t size, qipf_model **model,
                             qipf_error *error) {
    *model = calloc(1, sizeof **model);
    if (!*model) {
        free(file);
        return QIPF_OUT_OF_MEMORY(error);
    }
    atomic_init(&(*model)->references, 1);
    (*model)->file = file;
    (*model)->file_size = size;
    qipf_status status = read_model(*model, error);
    if (status != QIPF_OK) {
        qipf_model_release(*model);
        *model = NULL;
    }
    return status;
}

qipf_status qipf_model_parse(const void *bytes, size_t size, qipf_model **model,
                             qipf_error *error) {
    *model = NULL;
    unsigned char *file = qipf_room_for_file(size);
    if (!file) {
        return QIPF_OUT_OF_MEMORY(error);
    }
    if (size > 0) {
        memcpy(file, bytes, size);
    }
    return qipf_model_adopt(file, size, model, error);
}

/* Reads the first `size` bytes, or as many as the file still has. */
static qipf_status read_start(FILE *stream, size_t *size, unsigned char **bytes,
                              qipf_error *error) {
    *bytes = qipf_room_for_file(*size);
    if (!*bytes) {
        return QIPF_OUT_OF_MEMORY(error);
    }
    rewind(stream);
    *size = fread(*bytes, 1, *size, stream);
    if (ferror(stream)) {
        free(*bytes);
        return QIPF_FAIL(error, QIPF_IO_FAILED, "cannot read it: %s", strerror(errno));
    }
    return QIPF_OK;
}

/* So that a checkpoint of many gigabytes under a model's name is refused unread. */
static qipf_status check_header(FILE *stream, size_t file_size, qipf_error *error) {
    unsigned char prefix[QIPF_SAFETENSORS_PREFIX] = {0};
    size_t length = fread(prefix, 1, sizeof prefix, stream);
    size_t end = 0;
    qipf_error cause;
    qipf_status status = qipf_safetensors_header_end(
        prefix, length == sizeof prefix ? file_size : length, &end, &cause);
    if (status != QIPF_OK) {
        return not_a_model(status, &cause, error);
    }
    unsigned char *header = NULL;
    length = end;
    status = read_start(stream, &length, &header, error);
    if (status != QIPF_OK) {
        return status;
    }
    qipf_safetensors file;
    status = qipf_safetensors_parse(header, length == end ? file_size : length, &file, &cause);
    free(header);
    status = status == QIPF_OK ? check_format(&file, error) : not_a_model(status, &cause, error);
    qipf_safetensors_free(&file);
    return status;
}

static qipf_status load_stream(FILE *stream, qipf_model **model, qipf_error *error) {
    struct stat facts;
    if (fstat(fileno(stream), &facts) != 0 || !S_ISREG(facts.st_mode)) {
        return QIPF_FAIL(error, QIPF_IO_FAILED, "not a regular file");
    }
    size_t size = (size_t)facts.st_size;
    unsigned char *file = NULL;
    qipf_status status = check_header(stream, size, error);
    if (status == QIPF_OK) {
        status = read_start(stream, &size, &file, error);
    }
    return status == QIPF_OK ? qipf_model_adopt(file, size, model, error) : status;
}

qipf_status qipf_model_load(const char *path, qipf_model **model, qipf_error *error) {
    *model = NULL;
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "rb");
    if (!stream) {
        qipf_explain(error, "cannot open it: %s", strerror(errno));
        if (descriptor >= 0) {
            close(descriptor);
        }
        return QIPF_IO_FAILED;
    }
    qipf_status status = load_stream(stream, model, error);
    fclose(stream);
    return status;
}
