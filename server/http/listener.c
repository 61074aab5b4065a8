#include "listener.h"

#include "error.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static const char unix_prefix[] = "unix:";

static int listen_on(const struct sockaddr *address, socklen_t size) {
    int opened = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int on = 1;
    if (opened >= 0 && (setsockopt(opened, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
                        bind(opened, address, size) != 0 || listen(opened, SOMAXCONN) != 0)) {
        int cause = errno;
        close(opened);
        errno = cause;
        return -1;
    }
    return opened;
}

/* A killed daemon leaves its socket file behind. Any other file, or a live socket, stays. */
static void remove_if_stale(const struct sockaddr_un *address) {
    struct stat facts;
    if (lstat(address->sun_path, &facts) != 0 || !S_ISSOCK(facts.st_mode)) {
        return;
    }
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 &&
        errno == ECONNREFUSED) {
        unlink(address->sun_path);
    }
    close(probe);
}

static qipf_status open_unix(const char *flag, const char *path, listener *opened,
                             qipf_error *error) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(path);
    if (length == 0 || length >= sizeof address.sun_path) {
        return QIPF_FAIL(error, QIPF_BAD_USAGE, "%s: expected a path of 1 to %zu bytes", flag,
                         sizeof address.sun_path - 1);
    }
    memcpy(address.sun_path, path, length);
    remove_if_stale(&address);
    opened->socket = listen_on((const struct sockaddr *)&address, sizeof address);
    opened->path = path;
    snprintf(opened->address, ADDRESS_SIZE, "%s%s", unix_prefix, path);
    return QIPF_OK;
}

static qipf_status open_tcp(const char *flag, const char *address, listener *opened,
                            qipf_error *error) {
    const char *colon = strrchr(address, ':');
    const char *port = colon ? colon + 1 : "";
    if (!*port || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > UINT16_MAX) {
        return QIPF_FAIL(error, QIPF_BAD_USAGE, "%s: expected HOST:PORT or unix:PATH, got '%s'",
                         flag, address);
    }
    int host_length = (int)(colon - address);
    int brackets = address[0] == '[' && colon[-1] == ']';
    char host[NI_MAXHOST] = "0.0.0.0";
    if (host_length > 0) {
        snprintf(host, sizeof host, "%.*s", host_length - 2 * brackets, address + brackets);
    }
    struct addrinfo *found = NULL;
    int failure = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure) {
        return QIPF_FAIL(error, QIPF_IO_FAILED, "cannot listen on %s: %s", address,
                         gai_strerror(failure));
    }
    opened->socket = listen_on(found->ai_addr, found->ai_addrlen);
    char bound[NI_MAXSERV] = "";
    if (opened->socket >= 0 &&
        getsockname(opened->socket, found->ai_addr, &found->ai_addrlen) == 0) {
        getnameinfo(found->ai_addr, found->ai_addrlen, NULL, 0, bound, sizeof bound,
                    NI_NUMERICSERV);
    }
    freeaddrinfo(found);
    snprintf(opened->address, ADDRESS_SIZE, "%.*s:%s", host_length, address, bound);
    return QIPF_OK;
}

qipf_status listener_open(const char *flag, const char *address, listener *opened,
                          qipf_error *error) {
    *opened = (listener){.socket = -1};
    qipf_status status = strncmp(address, unix_prefix, strlen(unix_prefix)) == 0
                             ? open_unix(flag, address + strlen(unix_prefix), opened, error)
                             : open_tcp(flag, address, opened, error);
    if (status == QIPF_OK && opened->socket < 0) {
        return QIPF_FAIL(error, QIPF_IO_FAILED, "cannot listen on %s: %s", address,
                         strerror(errno));
    }
    return status;
}

void listener_close(listener *opened) {
    if (opened->socket >= 0) {
        if (opened->path) {
            unlink(opened->path);
        }
        close(opened->socket);
        opened->socket = -1;
    }
}
