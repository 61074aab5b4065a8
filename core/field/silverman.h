#ifndef QIPF_SILVERMAN_H
#define QIPF_SILVERMAN_H

#include "kernels/kernel.h"

size_t qipf_silverman_scratch_size(size_t count);

/* Silverman's rule, 0.9 · min(s, IQR / 1.349) · n^(−1/5), or with s alone if the IQR is 0.
 * Returns 0 if all values are equal, and NaN if one is not finite or their sum overflows. */
double qipf_silverman(const qipf_kernel *kernel, const double *values, size_t count, void *scratch);

#endif
