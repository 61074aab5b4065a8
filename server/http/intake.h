/* Decides whether a request may come in, and gathers its body. Refusals go to its fault. */
#ifndef SERVER_HTTP_INTAKE_H
#define SERVER_HTTP_INTAKE_H

#include "connections.h"

/* NULL if the request has no such header. */
const char *intake_header(const job *call, const char *name);
/* Accept-Encoding, or NULL if the caller did not choose it. */
const char *intake_wanted_coding(const job *call);

/* Takes the values of Transfer-Encoding and Content-Length, or NULL. */
bool intake_check_framing(proto_fault *fault, const char *coding, const char *length);

/* For the headers. False if the request is refused and its body is not worth waiting for. */
bool intake_headers(connection *client, const char *method, const char *path);
/* For each piece of the body. False if a refused request has sent too much to go on reading. */
bool intake_piece(connection *client, const char *bytes, size_t size);

#endif
