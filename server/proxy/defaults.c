#include "defaults.h"

#include "proto/tensors/roles.h"

#include <pthread.h>
#include <string.h>

enum { REMEMBERED_MODELS = 256, NAME_BYTES = 480 };

typedef struct {
    uint64_t key;
    size_t count;
    char names[NAME_BYTES]; /* each ends with a NUL */
} memory;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static memory memories[REMEMBERED_MODELS];
static size_t ever_added; /* once they are all taken, the oldest makes way */

static memory *find(uint64_t key) {
    for (size_t i = 0; i < ever_added && i < REMEMBERED_MODELS; i++) {
        if (memories[i].key == key) {
            return &memories[i];
        }
    }
    return NULL;
}

void defaults_learn(uint64_t key, qipf_names names) {
    size_t size = 0;
    for (size_t i = 0; i < names.count; i++) {
        size += strlen(names.items[i]) + 1;
    }
    size_t count = size <= NAME_BYTES && names.count <= MAX_TENSORS ? names.count : 0;
    pthread_mutex_lock(&lock);
    memory *known = find(key);
    if (!known && count > 0) {
        known = &memories[ever_added++ % REMEMBERED_MODELS];
        *known = (memory){.key = key};
    }
    if (known) {
        known->count = count;
        char *next = known->names;
        for (size_t i = 0; i < count; i++) {
            next = mempcpy(next, names.items[i], strlen(names.items[i]) + 1);
        }
    }
    pthread_mutex_unlock(&lock);
}

qipf_names defaults_recall(uint64_t key, proto_arena *arena) {
    memory copy = {0};
    pthread_mutex_lock(&lock);
    const memory *known = find(key);
    if (known) {
        copy = *known;
    }
    pthread_mutex_unlock(&lock);
    const char *next = copy.count ? proto_copy(arena, copy.names, sizeof copy.names) : NULL;
    const char **names = next ? proto_alloc(arena, copy.count, sizeof *names) : NULL;
    for (size_t i = 0; names && i < copy.count; i++, next += strlen(next) + 1) {
        names[i] = next;
    }
    return (qipf_names){names, names ? copy.count : 0};
}
