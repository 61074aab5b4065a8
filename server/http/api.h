/* Answers requests for the daemon's own routes: each becomes a job. */
#ifndef SERVER_HTTP_API_H
#define SERVER_HTTP_API_H

#include "http.h"

extern const http_service api_service;

#endif
