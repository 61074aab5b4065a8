/* Watches libcurl's sockets on the loop. libcurl drops a socket after each request and takes it up
 * again for the next, so the watch on a kept connection is left running in between. */
#ifndef SERVER_UPSTREAM_SOCKETS_H
#define SERVER_UPSTREAM_SOCKETS_H

#include <curl/curl.h>
#include <uv.h>

typedef struct upstream_socket upstream_socket;

/* Set the first three, and leave the rest zero. */
typedef struct {
    uv_loop_t *loop;
    void (*on_ready)(void *owner, int descriptor, int events); /* CURL_CSELECT_* */
    void *owner;
    upstream_socket **by_descriptor;
    size_t capacity;
} upstream_sockets;

void upstream_sockets_serve_multi(upstream_sockets *sockets, CURLM *multi);
void upstream_sockets_serve_easy(upstream_sockets *sockets, CURL *easy);
/* After curl_multi_cleanup. */
void upstream_sockets_free(upstream_sockets *sockets);

#endif
