#include "assessment.h"

enum { ABREAST = 8 };

/* A binary search would wait for a dozen loads in turn. This one looks at seven places at once. */
static size_t count_below(qipf_array table, double bound) {
    size_t below = 0;
    for (size_t left = table.count; left > 0;) {
        size_t step = left / ABREAST + 1;
        size_t passed = 0;
        for (size_t end = step; end <= left; end += step) {
            passed += table.values[below + end - 1] < bound;
        }
        below += passed * step;
        left = left - passed * step < step ? left - passed * step : step - 1;
    }
    return below;
}

/* A rank is the number of calibration rows with a smaller score, over n + 1. Eight binary searches
 * run side by side and without branches, so that the CPU waits for their cache misses together. */
void qipf_rank(qipf_array table, const double *scores, size_t count, double *ranks) {
    if (count == 1) {
        size_t below = count_below(table, scores[0] - qipf_tie_margin(scores[0]));
        ranks[0] = (double)below / (double)(table.count + 1);
        return;
    }
    for (size_t first = 0; first < count; first += ABREAST) {
        double bounds[ABREAST];
        const double *past[ABREAST];
        _Pragma("GCC unroll 8") for (size_t i = 0; i < ABREAST; i++) {
            double score = scores[first + i < count ? first + i : first];
            bounds[i] = score - qipf_tie_margin(score);
            past[i] = table.values;
        }
        for (size_t left = table.count + 1; left > 1; left -= left / 2) {
            _Pragma("GCC unroll 8") for (size_t i = 0; i < ABREAST; i++) {
                const double *further = past[i] + left / 2;
                past[i] = __builtin_expect_with_probability(further[-1] < bounds[i], 1, 0.5)
                              ? further
                              : past[i];
            }
        }
        _Pragma("GCC unroll 8") for (size_t i = 0; i < ABREAST; i++) {
            ranks[first + i] =
                (double)(past[i] - table.values) / (double)(int64_t)(table.count + 1);
        }
    }
}
