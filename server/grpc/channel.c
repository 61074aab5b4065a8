#include "channel.h"

#include "server/runtime/secret.h"

#include "error.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TLS_RECORD_BYTES = 16 * 1024, RECORDS_PER_READ = 32 };

/* HTTP/2 allows only TLS 1.2 or later, with ephemeral keys and authenticated ciphers. */
static const char http2_priorities[] = "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1:-RSA:-MAC-ALL:+AEAD";

static gnutls_datum_t datum_of(char *text) {
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

bool channel_load_keys(channel_keys *keys, const char *certificate_path, const char *key_path,
                       qipf_error *error) {
    char *certificate = secret_read(certificate_path, error);
    char *key = certificate ? secret_read(key_path, error) : NULL;
    bool loaded = false;
    if (key) {
        gnutls_datum_t pems[] = {datum_of(certificate), datum_of(key)};
        loaded = gnutls_priority_init(&keys->priorities, http2_priorities, NULL) >= 0 &&
                 gnutls_certificate_allocate_credentials(&keys->certificate) >= 0 &&
                 gnutls_certificate_set_x509_key_mem(keys->certificate, &pems[0], &pems[1],
                                                     GNUTLS_X509_FMT_PEM) >= 0;
        if (!loaded) {
            qipf_explain(error, "cannot serve gRPC with --tls-cert and --tls-key");
        }
    }
    free(certificate);
    free(key);
    return loaded;
}

void channel_free_keys(channel_keys *keys) {
    if (keys->certificate) {
        gnutls_certificate_free_credentials(keys->certificate);
    }
    if (keys->priorities) {
        gnutls_priority_deinit(keys->priorities);
    }
}

bool channel_open(channel *link, int descriptor, const channel_keys *keys) {
    *link = (channel){.descriptor = descriptor, .shaking_hands = keys->certificate != NULL};
    int on = 1;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on); /* a Unix socket has none */
    if (!keys->certificate) {
        return true;
    }
    gnutls_session_t tls = NULL;
    if (gnutls_init(&tls, GNUTLS_SERVER | GNUTLS_NONBLOCK) < 0) {
        return false;
    }
    link->tls = tls;
    gnutls_transport_set_int(tls, descriptor);
    char name[] = "h2";
    gnutls_datum_t protocol = datum_of(name);
    return gnutls_priority_set(tls, keys->priorities) >= 0 &&
           gnutls_credentials_set(tls, GNUTLS_CRD_CERTIFICATE, keys->certificate) >= 0 &&
           gnutls_alpn_set_protocols(tls, &protocol, 1, GNUTLS_ALPN_MANDATORY) >= 0;
}

static void drop_tls_and_backlog(channel *link) {
    if (link->tls) {
        gnutls_deinit(link->tls);
    }
    free(link->backlog);
    *link = (channel){.descriptor = link->descriptor};
}

void channel_close(channel *link) {
    drop_tls_and_backlog(link);
    close(link->descriptor);
    link->descriptor = -1;
}

/* Whether a failed read or write is only to be tried again. */
static bool must_wait(const channel *link, ssize_t result) {
    return result < 0 && (link->tls ? result == GNUTLS_E_AGAIN || result == GNUTLS_E_INTERRUPTED
                                    : errno == EAGAIN || errno == EINTR);
}

/* How many bytes the socket took, or -1. GnuTLS must next be offered the same bytes again. */
static ssize_t send_some(channel *link, const char *bytes, size_t size) {
    size_t sent = 0;
    while (sent < size) {
        ssize_t step = link->tls ? gnutls_record_send(link->tls, bytes + sent, size - sent)
                                 : send(link->descriptor, bytes + sent, size - sent, MSG_NOSIGNAL);
        if (step <= 0) {
            return must_wait(link, step) ? (ssize_t)sent : -1;
        }
        sent += (size_t)step;
    }
    return (ssize_t)sent;
}

bool channel_write(channel *link, const char *bytes, size_t size) {
    ssize_t sent = send_some(link, bytes, size);
    if (sent < 0 || (size_t)sent == size) {
        return sent >= 0;
    }
    link->backlog_size = size - (size_t)sent;
    link->backlog = malloc(link->backlog_size);
    if (link->backlog) {
        memcpy(link->backlog, bytes + sent, link->backlog_size);
    }
    return link->backlog != NULL;
}

bool channel_catch_up(channel *link) {
    if (link->shaking_hands) {
        int result = gnutls_handshake(link->tls);
        link->shaking_hands = result < 0;
        if (gnutls_error_is_fatal(result) && result < 0) {
            gnutls_alert_send_appropriate(link->tls, result);
            return false;
        }
    }
    char *backlog = link->backlog;
    link->backlog = NULL;
    bool alive = !backlog || channel_write(link, backlog, link->backlog_size);
    free(backlog);
    return alive;
}

bool channel_is_blocked(const channel *link) {
    return link->shaking_hands ? gnutls_record_get_direction(link->tls) == 1
                               : link->backlog != NULL;
}

ssize_t channel_read(channel *link, char *bytes, size_t room) {
    if (!link->tls) {
        ssize_t size = recv(link->descriptor, bytes, room, 0);
        return size > 0 ? size : must_wait(link, size) ? 0 : -1;
    }
    /* Whole records only: the socket would not announce a part that GnuTLS had kept back. */
    size_t size = 0;
    for (int i = 0; i < RECORDS_PER_READ && room - size >= TLS_RECORD_BYTES; i++) {
        ssize_t step = gnutls_record_recv(link->tls, bytes + size, room - size);
        if (step <= 0) {
            return must_wait(link, step) ? (ssize_t)size : -1;
        }
        size += (size_t)step;
    }
    return (ssize_t)size;
}

void channel_end_output(channel *link) {
    if (link->tls && !link->shaking_hands && !link->backlog) {
        gnutls_bye(link->tls, GNUTLS_SHUT_WR);
    }
    drop_tls_and_backlog(link);
    shutdown(link->descriptor, SHUT_WR);
}

bool channel_has_unsent(const channel *link) {
    int unsent = 0; /* stays so for a Unix socket, whose bytes go straight to the reader */
    ioctl(link->descriptor, SIOCOUTQNSD, &unsent);
    return link->backlog || unsent > 0;
}
