/* http_bare REPLY: the least that a libmicrohttpd server can do. It reads each request, sends the
 * same reply, and prints its address as qipfd does. */
#include <arpa/inet.h>
#include <microhttpd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static enum MHD_Result answer(void *reply, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *bytes,
                              size_t *size, void **state) {
    (void)path, (void)method, (void)version, (void)bytes;
    if (!*state || *size > 0) {
        *state = reply;
        *size = 0;
        return MHD_YES;
    }
    return MHD_queue_response(connection, MHD_HTTP_OK, reply);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("Usage: http_bare REPLY\n", stderr);
        return 2;
    }
    struct MHD_Response *reply =
        MHD_create_response_from_buffer(strlen(argv[1]), argv[1], MHD_RESPMEM_PERSISTENT);
    MHD_add_response_header(reply, MHD_HTTP_HEADER_CONTENT_TYPE, "application/json");
    struct sockaddr_in loopback = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_ERROR_LOG, 0, NULL, NULL, answer,
                         reply, MHD_OPTION_SOCK_ADDR, &loopback, MHD_OPTION_END);
    if (!daemon) {
        return 1;
    }
    fprintf(stderr, "listening on http://127.0.0.1:%u \n",
            MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
    pause();
    return 0;
}
