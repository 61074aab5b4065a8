/* The one address that the proxy connects to. */
#ifndef SERVER_UPSTREAM_ADDRESS_H
#define SERVER_UPSTREAM_ADDRESS_H

#include "qipf.h"

/* Refuses all but http(s)://HOST[:PORT], and an address that leads back to `own_socket`. No message
 * quotes the URL, which may hold a password. */
qipf_status upstream_check_address(const char *url, int own_socket, qipf_error *error);

#endif
