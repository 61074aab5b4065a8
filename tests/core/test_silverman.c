#include "field/silverman.h"
#include "support.h"

#include <string.h>

enum { GAUSSIAN, RELU, SPARSE, FEW_LEVELS, HEAVY_TAILS, OFFSET, MAGNITUDES, TINY, SHAPES };

static double shaped_value(int shape) {
    switch (shape) {
    case GAUSSIAN: return normal();
    case RELU: return fmax(normal(), 0);
    case SPARSE: return fmax(normal() - 1.2, 0);
    case FEW_LEVELS: return round(normal());
    case HEAVY_TAILS: return pow(normal() / normal(), 3);
    case OFFSET: return 1e6 + normal();
    case MAGNITUDES: return pow(10, 60 * uniform() - 30);
    default: return 1e-40 * normal();
    }
}

static double quantile(const double *sorted, size_t count, double level) {
    double position = level * (double)(count - 1);
    size_t below = (size_t)position;
    return sorted[below] + (position - (double)below) * (sorted[below + 1] - sorted[below]);
}

static double by_sorting(const double *values, size_t count) {
    double *sorted = memcpy(kept(count, sizeof *sorted), values, count * sizeof *values);
    sort_ascending(sorted, count);
    if (sorted[0] == sorted[count - 1]) {
        return 0;
    }
    long double mean = 0;
    long double squares = 0;
    for (size_t i = 0; i < count; i++) {
        mean += values[i];
    }
    for (size_t i = 0; i < count; i++) {
        squares += (values[i] - mean / count) * (values[i] - mean / count);
    }
    double deviation = (double)sqrtl(squares / (count - 1));
    double range = quantile(sorted, count, 0.75) - quantile(sorted, count, 0.25);
    return 0.9 * (range > 0 ? fmin(deviation, range / 1.349) : deviation) *
           pow((double)count, -0.2);
}

static double on_kernel(size_t kernel, const double *values, size_t count) {
    return qipf_silverman(use_kernel(kernel), values, count,
                          kept(qipf_silverman_scratch_size(count), 1));
}

START_TEST(the_width_is_that_of_sorted_values) {
    for (size_t count = 1; count < 9000; count += 1 + count / 12) {
        double *values = kept(count, sizeof *values);
        for (size_t i = 0; i < count; i++) {
            values[i] = shaped_value(_i / 2);
        }
        if (_i % 2) {
            sort_ascending(values, count);
        }
        double wanted = by_sorting(values, count);
        for (size_t k = 0; k < kernel_count(); k++) {
            double found = on_kernel(k, values, count);
            ck_assert_msg(fabs(found - wanted) <= 1e-8 * wanted, "%zu values: %.12g, not %.12g",
                          count, found, wanted);
        }
    }
}
END_TEST

START_TEST(equal_values_have_no_width) {
    for (size_t k = 0; k < kernel_count(); k++) {
        ck_assert_double_eq(on_kernel(k, normals(101, 0.1, 0), 101), 0);
    }
}
END_TEST

START_TEST(a_value_that_is_not_finite_gives_nan) {
    static const double faults[] = {NAN, INFINITY, -INFINITY, 1e300};
    for (size_t k = 0; k < kernel_count(); k++) {
        for (size_t at = 0; at < 100; at += 33) {
            double *values = normals(100, 0, 1);
            values[at] = faults[_i];
            ck_assert_double_nan(on_kernel(k, values, 100));
        }
    }
}
END_TEST

void add_tests(TCase *tests) {
    use_seeded_data(tests);
    tcase_add_loop_test(tests, the_width_is_that_of_sorted_values, 0, 2 * SHAPES);
    tcase_add_test(tests, equal_values_have_no_width);
    tcase_add_loop_test(tests, a_value_that_is_not_finite_gives_nan, 0, 4);
}
