#include "support.h"

#include <stdlib.h>

static unsigned short seed[3];
static void *blocks[4096];
static size_t block_count;

bool is_near(double found, double wanted, double tolerance) {
    return found == wanted || fabs(found - wanted) <= tolerance * fmax(1, fabs(wanted));
}

double uniform(void) {
    return erand48(seed);
}

double normal(void) {
    double radius = sqrt(-2 * log(1 - uniform()));
    return radius * cos(2 * M_PI * uniform());
}

void *kept(size_t count, size_t size) {
    ck_assert_uint_lt(block_count, COUNT(blocks));
    void *block = blocks[block_count++] = calloc(count ? count : 1, size);
    ck_assert_ptr_nonnull(block);
    return block;
}

double *normals(size_t count, double mean, double deviation) {
    double *values = kept(count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        values[i] = mean + deviation * normal();
    }
    return values;
}

static void start(void) {
    seed[0] = seed[1] = seed[2] = 2001;
    unsetenv("QIPF_KERNEL");
}

static void finish(void) {
    while (block_count > 0) {
        free(blocks[--block_count]);
    }
}

void use_seeded_data(TCase *tests) {
    tcase_add_checked_fixture(tests, start, finish);
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

void sort_ascending(double *values, size_t count) {
    qsort(values, count, sizeof *values, ascending);
}

const qipf_kernel *use_kernel(size_t index) {
    static const char *const names[] = {"reference", "avx2", "avx512", "neon"};
    for (size_t i = 0; i < COUNT(names); i++) {
        const qipf_kernel *kernel = NULL;
        setenv("QIPF_KERNEL", names[i], 1);
        if (qipf_kernel_select(&kernel, NULL) == QIPF_OK && index-- == 0) {
            return kernel;
        }
    }
    unsetenv("QIPF_KERNEL");
    return NULL;
}

size_t kernel_count(void) {
    size_t count = 0;
    while (use_kernel(count)) {
        count++;
    }
    return count;
}

static bool is_skipped(qipf_skips skips, size_t centre) {
    for (size_t i = 0; i < skips.count; i++) {
        if (skips.indices[i] == centre) {
            return true;
        }
    }
    return false;
}

static long double offset(const qipf_centres *centres, const double *query, size_t i, size_t j) {
    return ((long double)centres->points[i * centres->dimension + j] - query[j]) *
           centres->inverse_sigma;
}

static long double square_offset(const qipf_centres *centres, const double *query, size_t i) {
    long double square = 0;
    for (size_t j = 0; j < centres->dimension; j++) {
        square += offset(centres, query, i, j) * offset(centres, query, i, j);
    }
    return square;
}

static double log_mass(const qipf_centres *centres, size_t i) {
    return centres->log_masses ? centres->log_masses[i] : 0;
}

qipf_field true_field(const qipf_centres *centres, const double *query, size_t first, size_t end,
                      qipf_skips skips) {
    long double total_mass = 0;
    long double peak = -INFINITY;
    for (size_t i = 0; i < centres->count; i++) {
        if (!is_skipped(skips, i)) {
            total_mass += exp(log_mass(centres, i));
            long double exponent = log_mass(centres, i) - square_offset(centres, query, i) / 2;
            peak = i >= first && i < end && exponent > peak ? exponent : peak;
        }
    }
    if (peak == -INFINITY) {
        return (qipf_field){.log_p = -INFINITY};
    }
    long double mass = 0;
    long double square = 0;
    long double *pull = calloc(centres->dimension + 1, sizeof *pull);
    for (size_t i = first; i < end; i++) {
        long double own_square = square_offset(centres, query, i);
        double exponent = (double)(log_mass(centres, i) - own_square / 2 - peak);
        long double k = is_skipped(skips, i) ? 0 : exp(exponent);
        mass += k;
        square += k * own_square;
        for (size_t j = 0; j < centres->dimension; j++) {
            pull[j] += k * offset(centres, query, i, j);
        }
    }
    long double slope = 0;
    for (size_t j = 0; j < centres->dimension; j++) {
        slope += pull[j] * pull[j] / (4 * mass * mass);
    }
    free(pull);
    return (qipf_field){(double)(peak + logl(mass / total_mass)),
                        (double)((square / mass - centres->dimension) / 2 - slope), (double)slope};
}
