/* The callers' side of the proxy: every request is handed to a forwarding. */
#ifndef SERVER_HTTP_PROXY_H
#define SERVER_HTTP_PROXY_H

#include "http.h"

extern const http_service proxy_service;

#endif
