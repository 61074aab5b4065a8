#include "address.h"

#include "error.h"

#include <curl/curl.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
} numeric_address;

static numeric_address in_numbers(const struct sockaddr *address, socklen_t size) {
    numeric_address found = {"", ""};
    getnameinfo(address, size, found.host, sizeof found.host, found.port, sizeof found.port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return found;
}

static bool is_wildcard(const numeric_address *address) {
    return strcmp(address->host, "0.0.0.0") == 0 || strcmp(address->host, "::") == 0;
}

/* Only this machine's addresses can be bound. */
static bool is_local(const struct addrinfo *address) {
    int probe = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool bound = probe >= 0 && bind(probe, address->ai_addr, address->ai_addrlen) == 0;
    if (probe >= 0) {
        close(probe);
    }
    return bound;
}

static bool leads_to(char *host, const char *port, int own_socket) {
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    getsockname(own_socket, (struct sockaddr *)&bound, &size);
    numeric_address own = in_numbers((struct sockaddr *)&bound, size);
    struct addrinfo *found = NULL;
    host[strcspn(host, "]")] = '\0';
    if (strcmp(own.port, port) != 0 ||
        getaddrinfo(host + (*host == '['), NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                    &found) != 0) {
        return false;
    }
    bool same = false;
    for (const struct addrinfo *each = found; each && !same; each = each->ai_next) {
        numeric_address other = in_numbers(each->ai_addr, each->ai_addrlen);
        /* A connection to the wildcard goes to the loopback address. */
        const char *loopback = each->ai_family == AF_INET ? "127.0.0.1" : "::1";
        same = is_wildcard(&own)
                   ? (bound.ss_family == AF_INET6 || each->ai_family == AF_INET) && is_local(each)
                   : strcmp(own.host, is_wildcard(&other) ? loopback : other.host) == 0;
    }
    freeaddrinfo(found);
    return same;
}

static bool part_is(CURLU *url, CURLUPart which, const char *expected) {
    char *part = NULL;
    curl_url_get(url, which, &part, 0);
    bool same = strcmp(part ? part : "", expected) == 0;
    curl_free(part);
    return same;
}

static const char *problem_with(CURLU *url, const char *text, int own_socket) {
    if (curl_url_set(url, CURLUPART_URL, text, 0) != CURLUE_OK ||
        !(part_is(url, CURLUPART_SCHEME, "http") || part_is(url, CURLUPART_SCHEME, "https"))) {
        return "expected http://HOST:PORT or https://HOST:PORT";
    }
    if (strchr(text, '@')) {
        return "leave out the user and password; each caller's Authorization header is passed on";
    }
    if (!part_is(url, CURLUPART_PATH, "/") || strpbrk(text, "?#")) {
        return "leave out all that follows the port; each request keeps its own path";
    }
    char *host = NULL;
    char *port = NULL;
    bool loops = curl_url_get(url, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                 curl_url_get(url, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) == CURLUE_OK &&
                 leads_to(host, port, own_socket);
    curl_free(host);
    curl_free(port);
    return loops ? "that is the proxy itself (--proxy-listen); give the inference server's address"
                 : NULL;
}

qipf_status upstream_check_address(const char *url, int own_socket, qipf_error *error) {
    CURLU *parsed = curl_url();
    if (!parsed) {
        return QIPF_OUT_OF_MEMORY(error);
    }
    const char *problem = problem_with(parsed, url, own_socket);
    curl_url_cleanup(parsed);
    return problem ? QIPF_FAIL(error, QIPF_BAD_USAGE, "--upstream: %s", problem) : QIPF_OK;
}
