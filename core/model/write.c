#include "error.h"
#include "safetensors.h"
#include "schema.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

static size_t stored_bytes(const qipf_model *model, const qipf_stored_array *array) {
    return qipf_stored_count(model, array) * qipf_dtype_size(array->dtype);
}

/* Wider types come first, so that every array is aligned. */
static size_t stored_offset(const qipf_model *model, const qipf_stored_array *array) {
    size_t offset = 0;
    for (const qipf_stored_array *other = qipf_stored_arrays; other->name; other++) {
        bool earlier = other->dtype == array->dtype
                           ? other < array
                           : qipf_dtype_size(other->dtype) > qipf_dtype_size(array->dtype);
        offset += earlier ? stored_bytes(model, other) : 0;
    }
    return offset;
}

static json_t *tensor_entry(const qipf_model *model, const qipf_stored_array *array) {
    json_int_t begin = (json_int_t)stored_offset(model, array);
    json_int_t count = (json_int_t)qipf_stored_count(model, array);
    json_int_t columns = (json_int_t)qipf_stored_shape(model, array).columns;
    json_t *shape = columns ? json_pack("[II]", count / columns, columns) : json_pack("[I]", count);
    const char *dtype = array->dtype == QIPF_F64 ? "F64" : array->dtype == QIPF_F32 ? "F32" : "U8";
    return json_pack("{s:s, s:o, s:[II]}", "dtype", dtype, "shape", shape, "data_offsets", begin,
                     begin + (json_int_t)stored_bytes(model, array));
}

static char *header_text(const qipf_model *model, const json_t *settings, int format,
                         size_t *data_size) {
    static const char *const releases[] = {QIPF_FORMAT_RELEASES};
    json_t *header = json_pack("{s:n}", "__metadata__"); /* holds its place, which is first */
    bool whole = header != NULL;
    *data_size = 0;
    for (const qipf_stored_array *array = qipf_stored_arrays; whole && array->name; array++) {
        if (stored_bytes(model, array) > 0) {
            whole = !json_object_set_new(header, array->name, tensor_entry(model, array));
            *data_size += stored_bytes(model, array);
            format = qipf_later_format(format, array->format);
        }
    }
    char *settings_text = json_dumps(settings, JSON_COMPACT);
    json_t *metadata = json_pack("{s:s, s:s, s:o, s:s, s:s}", "checksum", QIPF_BLANK_CHECKSUM,
                                 "format", "qipf", "format_version", json_sprintf("%d", format),
                                 "needs_release", releases[format - 1], "settings", settings_text);
    free(settings_text);
    whole = !json_object_set_new(header, "__metadata__", metadata) && whole;
    char *text = whole ? json_dumps(header, JSON_COMPACT) : NULL;
    json_decref(header);
    return text;
}

/* The format allows spaces after the header. They align the data, and put the end of the floats on
 * a cache line. The last floats are matrices of whole lines, so those start on one too. */
static uint64_t padded_header_size(const qipf_model *model, const char *header) {
    size_t floats_end = 0;
    for (const qipf_stored_array *array = qipf_stored_arrays; array->name; array++) {
        floats_end += array->dtype == QIPF_U8 ? 0 : stored_bytes(model, array);
    }
    size_t least = (strlen(header) + 8) / 8 * 8;
    return least + -(QIPF_SAFETENSORS_PREFIX + least + floats_end) % QIPF_CACHE_LINE / 8 * 8;
}

static unsigned char *assemble(const qipf_model *model, const char *header, size_t data_size,
                               size_t *size) {
    uint64_t header_size = padded_header_size(model, header);
    *size = QIPF_SAFETENSORS_PREFIX + header_size + data_size;
    unsigned char *file = qipf_room_for_file(*size);
    if (!file) {
        return NULL;
    }
    memcpy(file, &header_size, sizeof header_size);
    char *text = (char *)file + QIPF_SAFETENSORS_PREFIX;
    snprintf(text, header_size + 1, "%-*s", (int)header_size, header);
    char *digits = strstr(text, QIPF_CHECKSUM_KEY) + strlen(QIPF_CHECKSUM_KEY);

    for (const qipf_stored_array *array = qipf_stored_arrays; array->name; array++) {
        if (stored_bytes(model, array) > 0) {
            memcpy(text + header_size + stored_offset(model, array), qipf_stored_data(model, array),
                   stored_bytes(model, array));
        }
    }
    char checksum[sizeof QIPF_BLANK_CHECKSUM];
    snprintf(checksum, sizeof checksum, "%08" PRIx32, (uint32_t)crc32_z(0, file, *size));
    memcpy(digits, checksum, sizeof checksum - 1);
    return file;
}

qipf_status qipf_model_seal(const qipf_model *draft, qipf_model **model, qipf_error *error) {
    json_t *settings = NULL;
    int format = QIPF_OLDEST_WRITTEN_FORMAT;
    qipf_status status = qipf_settings_to_json(draft, &settings, &format, error);
    if (status != QIPF_OK) {
        return status;
    }
    size_t data_size = 0;
    size_t size = 0;
    char *header = header_text(draft, settings, format, &data_size);
    unsigned char *file = header ? assemble(draft, header, data_size, &size) : NULL;
    free(header);
    json_decref(settings);
    return file ? qipf_model_adopt(file, size, model, error) : QIPF_OUT_OF_MEMORY(error);
}

/* These return false with errno set. */
static bool write_durably(int descriptor, const qipf_model *model) {
    for (size_t done = 0; done < model->file_size;) {
        ssize_t written = write(descriptor, model->file + done, model->file_size - done);
        if (written < 0 && errno != EINTR) {
            return false;
        }
        done += written > 0 ? (size_t)written : 0;
    }
    return fsync(descriptor) == 0;
}

static bool replace(const qipf_model *model, int directory, const char *name) {
    struct stat old;
    bool exists = fstatat(directory, name, &old, 0) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        errno = S_ISDIR(old.st_mode) ? EISDIR : EEXIST; /* never rename over /dev/null */
        return false;
    }
    uint64_t random = 0;
    if (getentropy(&random, sizeof random) != 0) {
        return false;
    }
    char temporary[32]; /* the daemon ignores names that start with a dot */
    snprintf(temporary, sizeof temporary, ".qipf-%016" PRIx64, random);
    int descriptor = openat(directory, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0) {
        return false;
    }
    if (exists) {
        (void)!fchmod(descriptor, old.st_mode & ACCESSPERMS); /* some mounts have no modes */
    }
    bool done =
        write_durably(descriptor, model) && renameat(directory, temporary, directory, name) == 0;
    int cause = errno;
    close(descriptor);
    if (done) {
        fsync(directory);
    } else {
        unlinkat(directory, temporary, 0);
    }
    errno = cause;
    return done;
}

qipf_status qipf_model_save(const qipf_model *model, const char *path, qipf_error *error) {
    const char *slash = strrchr(path, '/');
    char *folder = slash ? strndup(path, (size_t)(slash - path) + 1) : strdup(".");
    int directory = folder ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    bool done = directory >= 0 && replace(model, directory, slash ? slash + 1 : path);
    if (!done) {
        qipf_explain(error, "cannot write it: %s", strerror(errno));
    }
    if (directory >= 0) {
        close(directory);
    }
    free(folder);
    return done ? QIPF_OK : QIPF_IO_FAILED;
}
