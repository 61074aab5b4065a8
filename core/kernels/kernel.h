/* The inner loops of the field (eq. 6), one table per instruction set. Kernels never allocate.
 * Throughout, u = (centre − query) / σ and k = mass · exp(−|u|² / 2). */
#ifndef QIPF_KERNEL_H
#define QIPF_KERNEL_H

#include "qipf.h"

enum {
    QIPF_BLOCK = 64,         /* the most centres that one call in d dimensions takes */
    QIPF_PROJECTION_PAD = 16 /* a projection's columns are padded to a multiple of this */
};

/* Sums over some scalar centres, each divided by exp(peak). */
typedef struct {
    double peak;
    double mass;   /* Σ k */
    double pull;   /* Σ k u */
    double square; /* Σ k u² */
} qipf_line_sum;

/* The same in d dimensions. */
typedef struct {
    double peak;
    double mass;
    double square;
    double *pull;
    double *values; /* Σ k · value, for each column of the centres' values */
} qipf_sum;

typedef struct {
    const double *points;     /* count × dimension */
    const double *log_masses; /* NULL if all masses are equal: k then has no mass in it */
    const double *values;     /* count × value_count */
    size_t count;
    size_t dimension;
    size_t value_count;
    double inverse_sigma;
} qipf_centres;

/* The centres again, centred and rounded to 16 bits. Each array has a block of zeros at its end,
 * so a kernel may read a whole block from any centre on. Exponents are to base 2. */
typedef struct {
    int16_t *cells; /* count × stride */
    float *biases;  /* −|centre|² / 2 */
    float *log_masses;
    size_t stride;
} qipf_grid;

typedef struct {
    int16_t *cells;
    float scale; /* turns an integer dot product into an exponent */
} qipf_grid_query;

/* Sums over the grid, with k = 2^(q + log mass) and q = query · centre − |centre|² / 2. */
typedef struct {
    double mass;
    double mass_squares; /* Σ k², which says how far rounding errors average out */
    double moment;       /* Σ k q */
    double *centroid;    /* Σ k · cells, `stride` wide */
    double *values;
} qipf_grid_sum;

typedef struct {
    double mean;
    double squares; /* Σ (value − mean)² */
    double low;
    double high;
} qipf_summary;

typedef struct {
    const char *name;

    qipf_line_sum (*line_sum)(const double *centres, const double *log_masses, size_t count,
                              double query, double inverse_sigma);
    /* Adds the chosen centres, at most a block, to `sum` in double precision. */
    void (*add_centres)(const qipf_centres *centres, const uint32_t *chosen, size_t count,
                        const double *query, qipf_sum *sum);
    qipf_summary (*summarise)(const double *values, size_t count);
    /* buckets[i] = ⌈(values[i] − low) · scale⌉, which the caller keeps within 0 … 255. */
    void (*bucket)(const double *values, size_t count, double low, double scale, uint8_t *buckets);
    /* out = row × matrix */
    void (*project)(const float *row, const float *matrix, size_t rows, size_t columns, float *out);

    /* The 16-bit pass. The reference kernel has none, and its `grid_lanes` is 0. */
    size_t grid_lanes; /* a grid's stride is a multiple of this */
    /* Fills a block of `exponents` with q + log mass, and returns the largest of `count`. */
    float (*screen)(const qipf_grid *grid, const qipf_grid_query *query, size_t first, size_t count,
                    float *exponents);
    void (*sweep)(const qipf_grid *grid, const qipf_centres *centres, const qipf_grid_query *query,
                  size_t first, size_t count, qipf_grid_sum *sum);
} qipf_kernel;

extern const qipf_kernel qipf_kernel_reference;
extern const qipf_kernel qipf_kernel_avx2;
extern const qipf_kernel qipf_kernel_avx512;
extern const qipf_kernel qipf_kernel_neon;

qipf_status qipf_kernel_select(const qipf_kernel **kernel, qipf_error *error);

/* Re-expresses `sum` against a higher peak. */
void qipf_sum_raise(qipf_sum *sum, const qipf_centres *centres, double peak);
/* Adds `weight` times one centre's values to `totals`. */
static inline void qipf_add_values(const qipf_centres *centres, size_t centre, double weight,
                                   double *totals) {
    for (size_t j = 0; j < centres->value_count; j++) {
        totals[j] += weight * centres->values[centre * centres->value_count + j];
    }
}

#endif
