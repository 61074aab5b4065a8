/* The recipes whose query is a whole row: `reference`, and `centres` in two dimensions or more. */
#ifndef QIPF_CLOUD_QUERY_H
#define QIPF_CLOUD_QUERY_H

#include "evidence.h"

/* Fills in the field and the raw modes of rows that have no fault yet. */
void qipf_gather_cloud(const qipf_model *model, const qipf_network_rows *rows,
                       const qipf_skips *skips, const qipf_buffers *buffers,
                       qipf_evidence *evidence);

/* The vector that the query is made from: `values` itself, or `room` filled from it. The
 * activations may be in `room` already. */
const double *qipf_source_row(const qipf_model *model, const double *values, double *room);

#endif
