#include "cut.h"

/* Counting is so quick that bisecting beats sorting. */
qipf_cut qipf_find_cut(const qipf_kernel *kernel, const float *values, size_t count,
                       size_t wanted) {
    enum { MOST_TRIES = 48 };
    float top = kernel->largest(values, count);
    qipf_cut found = {-INFINITY, top, wanted};
    float depth = 8;
    for (size_t tries = 0; tries < MOST_TRIES && top - depth > found.low; tries++) {
        size_t above = kernel->count_above(values, count, top - depth);
        if (above > wanted) {
            found.low = top - depth;
        } else if (above >= wanted - wanted / 8 - 1) {
            return (qipf_cut){top - depth, top - depth, 0};
        } else if (tries == 2 && kernel->count_above(values, count, -INFINITY) <= wanted) {
            return (qipf_cut){-INFINITY, -INFINITY, 0};
        } else {
            found.high = top - depth;
            found.spare = wanted - above;
        }
        depth = found.low == -INFINITY ? depth * 3
                : found.high == top    ? depth / 3
                                       : sqrtf(top - found.low) * sqrtf(top - found.high);
    }
    return found;
}

size_t qipf_take(const qipf_kernel *kernel, const float *values, size_t count, qipf_cut *cut,
                 uint32_t *places) {
    size_t listed = kernel->list_above(values, count, cut->low, places);
    if (cut->low == cut->high) {
        return listed;
    }
    size_t taken = 0;
    for (size_t i = 0; i < listed; i++) {
        bool tied = values[places[i]] <= cut->high;
        if (!tied || cut->spare > 0) {
            places[taken++] = places[i];
            cut->spare -= tied;
        }
    }
    return taken;
}
