/* From the shortlist of a pass to the centres that weigh most at a probe: exactly those, unless the
 * cloud is searched through its tree. */
#ifndef QIPF_NEAREST_H
#define QIPF_NEAREST_H

#include "probe.h"

typedef struct {
    size_t centre;
    double distance; /* in units of σ */
} qipf_near_centre;

/* For an evaluated probe. Writes up to probe->neighbours centres, nearest first, and returns how
 * many. */
size_t qipf_nearest_centres(const qipf_cloud *cloud, const qipf_probe *probe,
                            qipf_near_centre *nearest);

#endif
