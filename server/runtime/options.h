/* The daemon's settings: each is a flag and a QIPFD_* variable. */
#ifndef SERVER_OPTIONS_H
#define SERVER_OPTIONS_H

#include "qipf.h"

/* Text that was not given is NULL. Times are in seconds. */
typedef struct {
    const char *models;
    const char *listen;
    const char *grpc_listen;
    size_t workers;
    double rescan;
    bool log_json;

    const char *proxy_listen;
    const char *upstream;
    double upstream_timeout;

    const char *token_file;
    const char *tls_cert;
    const char *tls_key;

    size_t max_body;
    size_t max_rows;
    size_t max_tokens;
    size_t max_depth;
    size_t max_memory;
    size_t max_queue;
    size_t max_connections;
    size_t max_streams;
    size_t max_stream_memory;

    double timeout;
    double idle_timeout;
    double stream_timeout;
    double proxy_deadline;
    double shutdown_timeout;

    const char *record;
    const char *record_models; /* separated by commas */
    double record_sample;
    size_t record_limit;
    double audit_rate;
    const char *results_log;
    bool results_log_all;
    const char *review_url;
} options;

/* `arguments` follow the program's name and end with NULL. --help and --version print and exit. */
qipf_status options_parse(char **arguments, options *set, qipf_error *error);

#endif
