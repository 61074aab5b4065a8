#include "sockets.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct upstream_socket {
    uv_poll_t poll;
    upstream_sockets *sockets;
    int descriptor;
    int watched; /* UV_READABLE and UV_WRITABLE */
    bool wanted;
};

static upstream_socket *find(const upstream_sockets *sockets, int descriptor) {
    return (size_t)descriptor < sockets->capacity ? sockets->by_descriptor[descriptor] : NULL;
}

static bool make_place(upstream_sockets *sockets, size_t place) {
    if (place < sockets->capacity) {
        return true;
    }
    size_t capacity = 2 * place + 1;
    upstream_socket **grown = realloc(sockets->by_descriptor, capacity * sizeof(void *));
    if (!grown) {
        return false;
    }
    memset(grown + sockets->capacity, 0, (capacity - sockets->capacity) * sizeof(void *));
    sockets->by_descriptor = grown;
    sockets->capacity = capacity;
    return true;
}

static upstream_socket *add(upstream_sockets *sockets, int descriptor) {
    upstream_socket *added = malloc(sizeof *added);
    if (!added || !make_place(sockets, (size_t)descriptor)) {
        free(added);
        return NULL;
    }
    *added = (upstream_socket){.sockets = sockets, .descriptor = descriptor};
    if (uv_poll_init_socket(sockets->loop, &added->poll, descriptor) != 0) {
        free(added);
        return NULL;
    }
    added->poll.data = added;
    return sockets->by_descriptor[descriptor] = added;
}

static void free_socket(uv_handle_t *handle) {
    free(handle->data);
}

static void forget(upstream_socket *gone) {
    if (gone) {
        gone->sockets->by_descriptor[gone->descriptor] = NULL;
        uv_close((uv_handle_t *)&gone->poll, free_socket);
    }
}

static void on_events(uv_poll_t *handle, int status, int events) {
    upstream_socket *ready = handle->data;
    if (!ready->wanted) {
        uv_poll_stop(handle);
        ready->watched = 0;
        return;
    }
    /* After an error libuv stops the watch. But a reply may lie before the reset, so libcurl is
     * left to read on until it meets the error itself. */
    if (status < 0) {
        events = ready->watched;
        uv_poll_start(handle, events, on_events);
    }
    int for_curl = (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
                   (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0);
    ready->sockets->on_ready(ready->sockets->owner, ready->descriptor, for_curl);
}

/* Only of these is `close_socket` sure to be told. libcurl closes the resolver's without a word,
 * and version 7.88 also those that never connected. */
static bool is_kept_connection(CURL *easy, curl_socket_t descriptor) {
    curl_socket_t kept = CURL_SOCKET_BAD;
    curl_easy_getinfo(easy, CURLINFO_ACTIVESOCKET, &kept);
    return kept == descriptor;
}

/* A socket that cannot be watched is left to time out: an error here would end every transfer. */
static int on_interest(CURL *easy, curl_socket_t descriptor, int what, void *context, void *own) {
    (void)own;
    upstream_socket *known = find(context, descriptor);
    if (what == CURL_POLL_REMOVE) {
        if (known && is_kept_connection(easy, descriptor)) {
            known->wanted = false;
        } else {
            forget(known);
        }
    } else if (known || (known = add(context, descriptor))) {
        int events =
            (what & CURL_POLL_IN ? UV_READABLE : 0) | (what & CURL_POLL_OUT ? UV_WRITABLE : 0);
        known->wanted = true;
        if (events != known->watched) {
            known->watched = events;
            uv_poll_start(&known->poll, events, on_events);
        }
    }
    return 0;
}

static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to) {
    (void)purpose;
    int descriptor = socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
    /* If libcurl has just closed another of this number, it takes this one for watched already. */
    upstream_socket *known = find(context, descriptor);
    if (known && known->watched) {
        uv_poll_start(&known->poll, known->watched, on_events);
    }
    return descriptor;
}

static int close_socket(void *context, curl_socket_t descriptor) {
    forget(find(context, descriptor));
    return close(descriptor);
}

void upstream_sockets_serve_multi(upstream_sockets *sockets, CURLM *multi) {
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_interest);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, sockets);
}

void upstream_sockets_serve_easy(upstream_sockets *sockets, CURL *easy) {
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, sockets);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, sockets);
}

void upstream_sockets_free(upstream_sockets *sockets) {
    for (size_t i = 0; i < sockets->capacity; i++) {
        forget(sockets->by_descriptor[i]);
    }
    free(sockets->by_descriptor);
}
