/* Picks about the largest n of a list of floats, whose length is a multiple of QIPF_WIDEST. */
#ifndef QIPF_CUT_H
#define QIPF_CUT_H

#include "kernels/kernel.h"

/* Takes every value above `high`. Where ties leave too few of those, it also takes the first
 * `spare` values above `low`. */
typedef struct {
    float low;
    float high;
    size_t spare;
} qipf_cut;

/* A cut that takes `wanted` values or up to an eighth and one less, and never −∞. */
qipf_cut qipf_find_cut(const qipf_kernel *kernel, const float *values, size_t count, size_t wanted);
/* Writes the places of the values that it takes, in order, and returns how many. `places` has room
 * for all. A cut may be used on one part of its list after another. */
size_t qipf_take(const qipf_kernel *kernel, const float *values, size_t count, qipf_cut *cut,
                 uint32_t *places);

#endif
