/* The inner loops of the field (eq. 6), one table per instruction set. Kernels never allocate.
 * Throughout, u = (centre − query) / σ and k = mass · exp(−|u|² / 2). */
#ifndef QIPF_KERNEL_H
#define QIPF_KERNEL_H

#include "shortlist.h"

enum {
    QIPF_TILE = 32,  /* rows that are scored together */
    QIPF_BLOCK = 64, /* centres that are taken together in d dimensions */
    QIPF_WIDEST = 16 /* floats in the widest vector; a projection's columns are padded to it */
};

/* Sums over some scalar centres. Far from the centres every k would underflow to 0, so the sums are
 * stored divided by exp(peak), where `peak` is about the largest log k. */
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
    double *values;            /* Σ k · value, for each column of the centres' values */
    qipf_shortlist *shortlist; /* is offered each log k; may be NULL */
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

/* A copy of the centres, moved to their mean, rounded to 16 bits and padded to whole blocks. A
 * block stores coordinates 0 and 1 of all its centres, then 2 and 3, and so on. Each lane of a
 * vector thus stays with one centre, and dot products need no sums across lanes. Exponents are to
 * base 2. */
typedef struct {
    int16_t *cells; /* blocks × pairs × QIPF_BLOCK × 2 */
    float *biases;  /* −|centre|² / 2 */
    float *log_masses;
    size_t pairs; /* even */
} qipf_grid;

typedef struct {
    int16_t *cells;
    float scale;  /* turns an integer dot product into an exponent */
    float *lanes; /* a sweep's scratch: an aligned QIPF_WIDEST zeros for every two pairs */
} qipf_grid_query;

/* Sums over the grid, with k = 2^(q + log mass) and q = query · centre − |centre|² / 2. */
typedef struct {
    double mass;
    double mass_squares; /* Σ k², which says how far rounding errors average out */
    double moment;       /* Σ k q */
    double *centroid;    /* Σ k · cells, two for each pair */
    double *values;
    float peak; /* the largest exponent so far */
    /* To save work, a "light" block, whose exponents all lie this far below the peak, is left out
     * of the centroid. One that lies QIPF_DROPPED_DEPTH further down is left out of every sum. */
    float light_depth;
    double light_mass;         /* Σ k over the light blocks */
    double dropped_mass;       /* an upper bound on Σ k over the blocks left out altogether */
    qipf_shortlist *shortlist; /* is offered each block; may be NULL */
} qipf_grid_sum;

enum { QIPF_DROPPED_DEPTH = 9 }; /* in powers of two */

/* Rows of a tree (field/tree.h), each a move from its group's place: step × cells. Kernels read
 * QIPF_QUAD rows at a time and whole vectors of each, so the arrays go on past the last row. */
typedef struct {
    int8_t *cells; /* rows × width */
    float *steps;
    float *biases; /* log₂ mass − |move|² / 2 */
    size_t width;
} qipf_moves;

enum { QIPF_QUAD = 4, QIPF_VIEW_COLUMNS = 64 };

static inline size_t qipf_view_columns(size_t width) {
    return (width + QIPF_VIEW_COLUMNS - 1) / QIPF_VIEW_COLUMNS * QIPF_VIEW_COLUMNS;
}

/* A query as it is seen from a group's place. Both arrays are padded with zeros. */
typedef struct {
    float *offset;
    int16_t *cells; /* offset / scale */
    float scale;
    float half_square; /* of the offset */
} qipf_view;

typedef struct {
    float total;  /* Σ k */
    float moment; /* Σ k log₂ k */
} qipf_powers;

typedef struct {
    double mean;
    double squares; /* Σ (value − mean)² */
    double low;
    double high;
} qipf_summary;

typedef struct {
    double density[QIPF_TILE]; /* p = ψ², at most 1 */
    double curvature[QIPF_TILE];
    double slope[QIPF_TILE];
} qipf_field_tile;

/* The extremes of each row of a tile. A row that holds a NaN has a NaN total. */
typedef struct {
    double largest[QIPF_TILE];
    double smallest[QIPF_TILE];
    double total[QIPF_TILE];
    size_t top[QIPF_TILE]; /* the first column that holds the largest */
} qipf_extremes;

/* So far away that nothing farther matters, and floats still hold the products. */
#define QIPF_LARGEST_OFFSET 1e12

typedef struct qipf_table qipf_table;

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
    /* The same for each of `count` rows, whose result goes `out_at` floats after its start. */
    void (*project_rows)(float *const *starts, size_t count, const float *matrix, size_t rows,
                         size_t columns, size_t out_at);

    double (*square_length)(const double *values, size_t count);
    double (*float_squares)(const float *values, size_t count);
    double (*weighted_squares)(const float *values, const double *weights, size_t count);
    /* out = (row · before − origin) · after, within ±QIPF_LARGEST_OFFSET */
    void (*to_floats)(const double *row, double before, const double *origin, double after,
                      size_t count, float *out);
    /* out = values · factor · scales, which may be NULL */
    void (*to_doubles)(const float *values, double factor, const double *scales, size_t count,
                       double *out);

    /* These work on a tile: up to QIPF_TILE rows at once. */
    void (*survey)(const double *values, size_t rows, size_t width, qipf_extremes *out);
    /* log_p is NaN for a query that the table does not cover. */
    void (*look_up)(const qipf_table *table, const double *queries, size_t rows, double *log_p,
                    qipf_field_tile *fields);
    /* raw[k][row] for k = 0 … modes: V_k before E_k is added. An undamped pole gives NaN. */
    void (*raw_modes)(const qipf_field_tile *fields, size_t rows, size_t modes, double damping,
                      double (*raw)[QIPF_TILE]);
    /* The mean and deviation of V_1 … V_K. */
    void (*summarise_modes)(double (*raw)[QIPF_TILE], const double *energies, size_t rows,
                            size_t modes, double *means, double *deviations);

    /* The 16-bit pass, which the reference kernel lacks. */
    /* Fills `exponents` with q + log mass for the block that holds the `count` centres from
     * `first`, and −∞ for its other centres. Returns the largest. */
    float (*screen)(const qipf_grid *grid, const qipf_grid_query *query, size_t first, size_t count,
                    float *exponents);
    /* Adds a run of centres to `sum`. It adds in floats, so runs are at most a few thousand. */
    void (*sweep)(const qipf_grid *grid, const qipf_centres *centres, const qipf_grid_query *query,
                  size_t first, size_t count, qipf_grid_sum *sum);

    /* The search of a tree, which the reference kernel also lacks. */
    /* Makes the view from a row, given the offset of the view from its group. */
    void (*move_view)(const qipf_moves *moves, size_t row, const float *from, qipf_view *view);
    /* boost + log₂ mass − |offset − move|² / 2 for some rows of a group, then QIPF_QUAD of −∞. */
    void (*move_exponents)(const qipf_moves *moves, size_t first, size_t count,
                           const qipf_view *view, float boost, float *out);
    /* Adds Σ k · move over some places in a list of k to `totals`, which is as wide as a view.
     * `quad_rows` has the row at every QIPF_QUAD-th place, and the next places have the next. */
    void (*add_moves)(const qipf_moves *moves, const float *k, const uint32_t *quad_rows,
                      const uint32_t *places, size_t count, float *totals);
    /* In these, `count` is a multiple of QIPF_WIDEST. */
    float (*largest)(const float *values, size_t count);
    size_t (*count_above)(const float *values, size_t count, float bar);
    size_t (*list_above)(const float *values, size_t count, float bar, uint32_t *places);
    /* Replaces each value with k = 2^(value − level), kept between 2^−60 and 1. */
    qipf_powers (*powers)(float *values, size_t count, float level);
} qipf_kernel;

extern const qipf_kernel qipf_kernel_reference;
extern const qipf_kernel qipf_kernel_avx2;
extern const qipf_kernel qipf_kernel_avx512;
extern const qipf_kernel qipf_kernel_neon;

qipf_status qipf_kernel_select(const qipf_kernel **kernel, qipf_error *error);

static inline double qipf_length(const qipf_kernel *kernel, const double *values, size_t count) {
    return sqrt(kernel->square_length(values, count));
}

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
