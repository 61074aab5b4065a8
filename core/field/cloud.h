/* The field of a fixed set of centres in d dimensions (a "cloud"), at a query (a "probe").
 *
 * The fast pass, called the sweep, sums over a 16-bit copy of the centres and estimates its own
 * error. If that is too large, the sum is redone in double precision. The 16-bit copy then serves
 * only to skip the centres that provably add less than 1e-9 of the total.
 *
 * A cloud whose centres come in groups is searched instead, and holds only its tree. */
#ifndef QIPF_CLOUD_H
#define QIPF_CLOUD_H

#include "probe.h"
#include "scratch.h"

/* `grouping` may be NULL; if not, it has the points. False if memory ran out; free the cloud either
 * way. */
bool qipf_cloud_init(qipf_cloud *cloud, const qipf_kernel *kernel, const qipf_centres *centres,
                     const qipf_grouping *grouping, size_t labelled, bool exact);
void qipf_cloud_free(qipf_cloud *cloud);

qipf_probe *qipf_probes_carve(const qipf_cloud *cloud, size_t count, qipf_scratch *scratch);

/* Evaluates the wanted probes together, so that they share each block of centres in the cache.
 * No probe's result depends on the others. */
void qipf_cloud_evaluate(const qipf_cloud *cloud, qipf_probe *probes, size_t count);

#endif
