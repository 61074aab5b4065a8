/* A client's socket, with or without TLS. Nothing here blocks. */
#ifndef SERVER_GRPC_CHANNEL_H
#define SERVER_GRPC_CHANNEL_H

#include "qipf.h"

#include <gnutls/gnutls.h>
#include <sys/types.h>

typedef struct {
    gnutls_certificate_credentials_t certificate; /* NULL without TLS */
    gnutls_priority_t priorities;
} channel_keys;

typedef struct {
    int descriptor;
    gnutls_session_t tls; /* NULL without TLS */
    bool shaking_hands;
    char *backlog; /* what the socket would not take yet, or NULL */
    size_t backlog_size;
} channel;

/* Whether or not it succeeds, call channel_free_keys. */
bool channel_load_keys(channel_keys *keys, const char *certificate_path, const char *key_path,
                       qipf_error *error);
void channel_free_keys(channel_keys *keys);

/* Takes over the descriptor. Whether or not it succeeds, call channel_close. */
bool channel_open(channel *link, int descriptor, const channel_keys *keys);
void channel_close(channel *link);

/* Goes on with the handshake, or with the backlog. False if the connection has failed. */
bool channel_catch_up(channel *link);
/* Whether channel_catch_up is waiting for room in the socket. */
bool channel_is_blocked(const channel *link);

/* The number of bytes, which may be 0, or -1 once no more will come. */
ssize_t channel_read(channel *link, char *bytes, size_t room);
/* There must be no backlog. False if the connection has failed. */
bool channel_write(channel *link, const char *bytes, size_t size);
/* Tells the client that no more will come. From then on, reads give undecrypted bytes. */
void channel_end_output(channel *link);
/* Whether bytes are still here or with the kernel, where closing might lose them. */
bool channel_has_unsent(const channel *link);

#endif
