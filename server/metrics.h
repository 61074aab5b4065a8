/* Prometheus' text format. */
#ifndef SERVER_METRICS_H
#define SERVER_METRICS_H

#include "exchange.h"

route_handler route_metrics;

/* All the samples of a family follow its heading. */
void metrics_heading(proto_buffer *out, const char *name, const char *type, const char *help);
/* `labels` alternates names and values, and ends with NULL. */
void metrics_write(proto_buffer *out, const char *name, double value, const char *const *labels);

/* `METRICS_SAMPLE(out, "qipf_rows_total", 3, "model", name)`; a lone NULL is no labels. */
#define METRICS_SAMPLE(out, name, value, ...)                                                      \
    metrics_write(out, name, (double)(value), (const char *const[]){__VA_ARGS__, NULL})

#endif
