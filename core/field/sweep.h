/* The error analysis of a cloud's 16-bit pass. */
#ifndef QIPF_SWEEP_H
#define QIPF_SWEEP_H

#include "cloud.h"

/* The largest errors with which a sweep's result may be kept. The second is relative above 1. */
#define QIPF_SWEEP_LOG_P_TOLERANCE 2e-5
#define QIPF_SWEEP_CURVATURE_TOLERANCE 5e-5

/* Whether a sweep has a fair chance of meeting those tolerances. */
bool qipf_sweep_worthwhile(const qipf_cloud *cloud, const qipf_probe *probe);
/* Turns the probe's sums over the grid into sums around its query. */
void qipf_sweep_convert(const qipf_cloud *cloud, qipf_probe *probe);
/* Once `whole` is known. */
void qipf_sweep_estimate_error(const qipf_cloud *cloud, qipf_probe *probe);
bool qipf_sweep_accurate(const qipf_probe *probe);

/* Lists the centres of a block that may matter beside one of exponent `peak`. */
size_t qipf_screen_block(const qipf_cloud *cloud, const qipf_probe *probe, size_t first,
                         size_t count, double peak, uint32_t *chosen);

#endif
