#include "registry.h"

#include "model/shed.h"
#include "server/runtime/clock.h"
#include "server/runtime/footprint.h"
#include "server/runtime/log.h"

#include <dirent.h>
#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* File times advance in ticks, so a file changed this lately may change again unseen. */
static const double settling_seconds = 0.015;

typedef struct {
    served_model *served;
    struct stat facts; /* of the file when it was last read */
    bool read_again;   /* even if those stay the same */
    bool listed;
} entry;

/* Changing `entries` takes both locks, `loading` first. Reading it takes either. */
struct registry {
    const char *directory;
    pthread_mutex_t loading;
    pthread_mutex_t lock;
    entry *entries; /* sorted by name */
    size_t count;
    bool freed_memory; /* since `loading` was taken */
};

/* ---- One file's state ---- */

static served_model *served_new(const char *name, const served_model *previous, qipf_model *model,
                                const char *load_error) {
    size_t name_size = strlen(name) + 1;
    served_model *served = calloc(1, sizeof *served + name_size);
    model_stats *stats = previous ? stats_retain(previous->stats) : stats_new();
    if (!served || !stats) {
        free(served);
        stats_release(stats);
        return NULL;
    }
    served->references = 1;
    served->stats = stats;
    memcpy(served->name, name, name_size);
    if (model) {
        served->model = qipf_model_retain(model);
        served->info = qipf_model_info(model);
    }
    if (load_error) {
        snprintf(served->error.message, sizeof served->error.message, "%s", load_error);
        served->load_error = served->error.message;
    }
    return served;
}

static served_model *served_retain(served_model *served) {
    served->references++;
    return served;
}

void served_release(served_model *served) {
    if (served && --served->references == 0) {
        qipf_model_release(served->model);
        stats_release(served->stats);
        free(served);
    }
}

/* ---- The table ---- */

registry *registry_new(const char *directory) {
    registry *models = malloc(sizeof *models);
    if (models) {
        *models = (registry){.directory = directory,
                             .loading = PTHREAD_MUTEX_INITIALIZER,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    }
    return models;
}

void registry_free(registry *models) {
    if (models) {
        for (size_t i = 0; i < models->count; i++) {
            served_release(models->entries[i].served);
        }
        free(models->entries);
        free(models);
    }
}

static int compare_name(const void *name, const void *item) {
    return strcmp(name, ((const entry *)item)->served->name);
}

static entry *find(const registry *models, const char *name) {
    return models->count
               ? bsearch(name, models->entries, models->count, sizeof(entry), compare_name)
               : NULL;
}

served_model *registry_find(registry *models, const char *name) {
    pthread_mutex_lock(&models->lock);
    const entry *found = find(models, name);
    served_model *served = found ? served_retain(found->served) : NULL;
    pthread_mutex_unlock(&models->lock);
    return served;
}

served_list registry_list(registry *models, proto_arena *arena) {
    pthread_mutex_lock(&models->lock);
    served_list list = {proto_alloc(arena, models->count, sizeof(void *)), 0};
    for (; list.items && list.count < models->count; list.count++) {
        list.items[list.count] = served_retain(models->entries[list.count].served);
    }
    pthread_mutex_unlock(&models->lock);
    return list;
}

void served_list_release(served_list list) {
    for (size_t i = 0; i < list.count; i++) {
        served_release(list.items[i]);
    }
}

static entry *insert(registry *models, const char *name) {
    entry *grown = realloc(models->entries, (models->count + 1) * sizeof(entry));
    if (!grown) {
        return NULL;
    }
    models->entries = grown;
    entry *place = grown + models->count++;
    for (; place > grown && compare_name(name, place - 1) < 0; place--) {
        place[0] = place[-1];
    }
    *place = (entry){0};
    return place;
}

/* Takes over the reference. False if memory ran out, here or in making `served`. */
static bool publish(registry *models, served_model *served) {
    if (!served) {
        return false;
    }
    pthread_mutex_lock(&models->lock);
    entry *place = find(models, served->name);
    place = place ? place : insert(models, served->name);
    served_model *dropped = place ? place->served : served;
    if (place) {
        place->served = served;
    }
    pthread_mutex_unlock(&models->lock);
    served_release(dropped);
    models->freed_memory = true;
    return place != NULL;
}

static void drop(registry *models, entry *gone) {
    served_model *served = gone->served;
    pthread_mutex_lock(&models->lock);
    models->count--;
    memmove(gone, gone + 1, (size_t)(models->entries + models->count - gone) * sizeof(entry));
    pthread_mutex_unlock(&models->lock);
    log_write(LOG_INFO, "removed model '%s': its file is gone", served->name);
    served_release(served);
    models->freed_memory = true;
}

static void finish_loading(registry *models) {
    if (models->freed_memory) {
        footprint_trim_heap();
    }
    models->freed_memory = false;
    pthread_mutex_unlock(&models->loading);
}

/* ---- Reading files ---- */

bool is_model_file(const char *file_name) {
    const char *suffix = strrchr(file_name, '.');
    return file_name[0] != '.' && suffix && strcmp(suffix, MODEL_SUFFIX) == 0;
}

/* Names go into JSON and metric labels, which must be UTF-8. */
static bool is_model_name(const char *name) {
    json_t *text = json_string(name);
    bool valid = text && name[0] != '\0' && name[0] != '.' && !strchr(name, '/');
    json_decref(text);
    return valid;
}

static bool path_of(const registry *models, const char *name, char path[PATH_MAX]) {
    return snprintf(path, PATH_MAX, "%s/%s" MODEL_SUFFIX, models->directory, name) < PATH_MAX;
}

static struct stat facts_of(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 ? facts : (struct stat){0};
}

static bool same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

static bool is_settled(const struct stat *facts) {
    double age = clock_seconds() - (double)facts->st_ctim.tv_sec;
    age -= 1e-9 * (double)facts->st_ctim.tv_nsec;
    return age > settling_seconds || age < -settling_seconds;
}

static bool adopt(registry *models, const char *name, const served_model *old, qipf_model *model) {
    const qipf_info *info = qipf_model_info(model);
    if (old && old->info && !old->load_error && strcmp(old->info->revision, info->revision) == 0) {
        return true;
    }
    served_model *served = served_new(name, old, model, NULL);
    if (served) {
        stats_count_load(served->stats, true);
        log_write(LOG_INFO, "loaded model '%s', revision %s", name, info->revision);
    }
    /* NOLINTNEXTLINE(*.Malloc): `publish` takes the reference */
    return publish(models, served);
}

static bool note_failure(registry *models, const char *name, const served_model *old,
                         const char *cause) {
    served_model *served = served_new(name, old, old ? old->model : NULL, cause);
    if (served) {
        stats_count_load(served->stats, false);
        log_write(LOG_ERROR, "cannot load model '%s': %s%s%s", name, cause,
                  served->info ? "; still serving revision " : "",
                  served->info ? served->info->revision : "");
    }
    return publish(models, served);
}

static qipf_status load_to_serve(const char *path, qipf_model **model, qipf_error *error) {
    qipf_status status = qipf_model_load(path, model, error);
    status = status == QIPF_OK ? qipf_model_shed(*model, error) : status;
    if (status != QIPF_OK) {
        qipf_model_release(*model);
        *model = NULL;
    }
    return status;
}

/* Called with `loading`. */
static qipf_status read_file(registry *models, const char *name, const char *path,
                             qipf_error *error) {
    struct stat facts = facts_of(path);
    bool settled = is_settled(&facts);
    qipf_model *model = NULL;
    qipf_status status = load_to_serve(path, &model, error);

    entry *known = find(models, name);
    const served_model *old = known ? known->served : NULL;
    bool same_failure = !model && old && old->load_error && same_file(&known->facts, &facts) &&
                        strcmp(old->load_error, error->message) == 0;
    bool noted = model ? adopt(models, name, old, model)
                       : same_failure || note_failure(models, name, old, error->message);
    qipf_model_release(model);
    models->freed_memory = true;
    if (!noted) {
        *error = (qipf_error){"out of memory"};
        status = QIPF_NO_MEMORY;
    }
    if ((known = find(models, name))) {
        known->facts = facts;
        known->read_again = !settled || status == QIPF_IO_FAILED || status == QIPF_NO_MEMORY;
        known->listed = true;
    }
    return status;
}

/* False if it is worth trying again later. */
static bool refresh(registry *models, const char *name, const char *path, bool reread) {
    entry *known = find(models, name);
    struct stat facts = facts_of(path);
    if (known) {
        known->listed = true;
        bool unloaded = !known->served->model && !known->served->load_error;
        if (same_file(&known->facts, &facts) && (unloaded || !(reread || known->read_again))) {
            return true;
        }
    }
    qipf_error error;
    qipf_status status = read_file(models, name, path, &error);
    return status != QIPF_IO_FAILED && status != QIPF_NO_MEMORY;
}

static int names_a_model(const struct dirent *file) {
    return is_model_file(file->d_name);
}

scan_result registry_scan(registry *models, bool reread_all,
                          void (*visit)(void *context, const char *path), void *context) {
    pthread_mutex_lock(&models->loading);
    struct dirent **files = NULL;
    int count = scandir(models->directory, &files, names_a_model, alphasort);
    if (count < 0) {
        pthread_mutex_unlock(&models->loading);
        return SCAN_FAILED;
    }
    for (size_t i = 0; i < models->count; i++) {
        models->entries[i].listed = false;
    }
    bool complete = true;
    for (int i = 0; i < count; i++) {
        char *name = files[i]->d_name;
        name[strlen(name) - strlen(MODEL_SUFFIX)] = '\0';
        char path[PATH_MAX];
        static log_limit limit;
        if (is_model_name(name) && path_of(models, name, path)) {
            visit(context, path);
            complete &= refresh(models, name, path, reread_all);
        } else if (log_due(&limit)) {
            log_write(LOG_WARNING, "skipped model '%s': its name is too long or not UTF-8", name);
        }
        free(files[i]);
    }
    free(files);
    for (size_t i = models->count; i-- > 0;) {
        if (!models->entries[i].listed) {
            drop(models, &models->entries[i]);
        }
    }
    finish_loading(models);
    return complete ? SCAN_DONE : SCAN_INCOMPLETE;
}

bool registry_load(registry *models, const char *name, proto_fault *fault) {
    pthread_mutex_lock(&models->loading);
    char path[PATH_MAX];
    struct stat facts;
    qipf_error error = {"the model directory has no such file"};
    bool loaded = is_model_name(name) && path_of(models, name, path) && lstat(path, &facts) == 0 &&
                  read_file(models, name, path, &error) == QIPF_OK;
    finish_loading(models);
    return loaded || PROTO_BAD(fault, "cannot load model '%.100s': %.380s", name, error.message);
}

bool registry_unload(registry *models, const char *name, proto_fault *fault) {
    pthread_mutex_lock(&models->loading);
    const entry *known = find(models, name);
    bool serving = known && known->served->model;
    /* NOLINTNEXTLINE(*.Malloc): `publish` takes the reference */
    bool done = known && (!serving || publish(models, served_new(name, known->served, NULL, NULL)));
    finish_loading(models);
    if (serving && done) {
        log_write(LOG_INFO, "unloaded model '%s'", name);
    }
    return done || (known ? PROTO_FAIL(fault, PROTO_UNAVAILABLE, "out of memory")
                          : PROTO_FAIL(fault, PROTO_NOT_FOUND, "unknown model '%.100s'", name));
}
