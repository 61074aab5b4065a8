/* The floating-point kernels, written once for every vector width. */
#ifndef QIPF_VECTOR_DOUBLE_H
#define QIPF_VECTOR_DOUBLE_H

#include "vector.h"

typedef struct {
    doubles mass;
    doubles pull;
    doubles square;
} line_lanes;

INLINE void add_line_lanes(line_lanes *lanes, doubles u, doubles log_mass_less_peak) {
    doubles square = u * u;
    doubles k = exp_doubles(log_mass_less_peak - square * 0.5);
    lanes->mass += k;
    lanes->pull += k * u;
    lanes->square += k * square;
}

INLINE qipf_line_sum sum_line(const double *centres, const double *log_masses, size_t count,
                              double query, double inverse_sigma) {
    static const double zeros[DOUBLES];
    size_t whole = count - count % DOUBLES;
    doubles tail = (load_tail(centres + whole, count - whole, query) - query) * inverse_sigma;
    doubles tail_masses =
        load_tail(log_masses ? log_masses + whole : zeros, count - whole, -INFINITY);

    doubles top = tail_masses - tail * tail * 0.5;
    for (size_t i = 0; i < whole; i += DOUBLES) {
        doubles u = (load_doubles(centres + i) - query) * inverse_sigma;
        doubles exponent = u * u * -0.5;
        top = max_doubles(top, log_masses ? load_doubles(log_masses + i) + exponent : exponent);
    }
    double peak = largest_double(top);

    line_lanes lanes = {{0}, {0}, {0}};
    add_line_lanes(&lanes, tail, tail_masses - peak);
    for (size_t i = 0; i < whole; i += DOUBLES) {
        add_line_lanes(&lanes, (load_doubles(centres + i) - query) * inverse_sigma,
                       log_masses ? load_doubles(log_masses + i) - peak : all_doubles(-peak));
    }
    return (qipf_line_sum){peak, total_doubles(lanes.mass), total_doubles(lanes.pull),
                           total_doubles(lanes.square)};
}

static qipf_line_sum line_sum(const double *centres, const double *log_masses, size_t count,
                              double query, double inverse_sigma) {
    return log_masses ? sum_line(centres, log_masses, count, query, inverse_sigma)
                      : sum_line(centres, NULL, count, query, inverse_sigma);
}

enum { GROUP = 4 }; /* centres that share each load of the query */

INLINE void group_squares(const double *const *points, const double *query, size_t dimension,
                          double inverse_sigma, double *squares) {
    doubles lanes[GROUP] = {{0}};
    size_t j = 0;
    for (; j + DOUBLES <= dimension; j += DOUBLES) {
        doubles x = load_doubles(query + j);
        UNROLL for (size_t g = 0; g < GROUP; g++) {
            doubles difference = load_doubles(points[g] + j) - x;
            lanes[g] += difference * difference;
        }
    }
    UNROLL for (size_t g = 0; g < GROUP; g++) {
        double square = total_doubles(lanes[g]);
        for (size_t rest = j; rest < dimension; rest++) {
            square += (points[g][rest] - query[rest]) * (points[g][rest] - query[rest]);
        }
        squares[g] = square * inverse_sigma * inverse_sigma;
    }
}

INLINE void group_pull(const double *const *points, const double *k, const double *query,
                       size_t dimension, double inverse_sigma, double *pull) {
    double weights[GROUP];
    UNROLL for (size_t g = 0; g < GROUP; g++) {
        weights[g] = k[g] * inverse_sigma;
    }
    size_t j = 0;
    for (; j + DOUBLES <= dimension; j += DOUBLES) {
        doubles x = load_doubles(query + j);
        doubles total = load_doubles(pull + j);
        UNROLL for (size_t g = 0; g < GROUP; g++) {
            total += (load_doubles(points[g] + j) - x) * weights[g];
        }
        memcpy(pull + j, &total, sizeof total);
    }
    for (; j < dimension; j++) {
        double total = 0;
        UNROLL for (size_t g = 0; g < GROUP; g++) {
            total += (points[g][j] - query[j]) * weights[g];
        }
        pull[j] += total;
    }
}

static void add_centres(const qipf_centres *centres, const uint32_t *chosen, size_t count,
                        const double *query, qipf_sum *sum) {
    /* The list is padded to whole vectors with copies of the first centre that have no mass. */
    enum { ROUND = DOUBLES > (int)GROUP ? DOUBLES : GROUP };
    size_t padded = (count + ROUND - 1) / ROUND * ROUND;
    const double *points[QIPF_BLOCK];
    double k[QIPF_BLOCK];
    double squares[QIPF_BLOCK];
    for (size_t i = 0; i < padded; i++) {
        points[i] = centres->points + chosen[i < count ? i : 0] * centres->dimension;
        k[i] = i >= count ? -INFINITY : centres->log_masses ? centres->log_masses[chosen[i]] : 0;
    }
    for (size_t i = 0; i < padded; i += GROUP) {
        group_squares(points + i, query, centres->dimension, centres->inverse_sigma, squares + i);
    }

    doubles top = all_doubles(-INFINITY);
    for (size_t i = 0; i < padded; i += DOUBLES) {
        top = max_doubles(top, load_doubles(k + i) - load_doubles(squares + i) * 0.5);
    }
    qipf_sum_raise(sum, centres, largest_double(top));
    if (sum->shortlist && largest_double(top) > sum->shortlist->bar) {
        for (size_t i = 0; i < count; i++) {
            qipf_shortlist_offer(sum->shortlist, chosen[i], 1, k[i] - squares[i] / 2);
        }
    }

    doubles mass = {0};
    doubles square = {0};
    for (size_t i = 0; i < padded; i += DOUBLES) {
        doubles squared = load_doubles(squares + i);
        doubles weights = exp_doubles(load_doubles(k + i) - squared * 0.5 - sum->peak);
        memcpy(k + i, &weights, sizeof weights);
        mass += weights;
        square += weights * squared;
    }
    sum->mass += total_doubles(mass);
    sum->square += total_doubles(square);
    for (size_t i = 0; i < padded; i += GROUP) {
        group_pull(points + i, k + i, query, centres->dimension, centres->inverse_sigma, sum->pull);
    }
    for (size_t i = 0; centres->value_count && i < count; i++) {
        qipf_add_values(centres, chosen[i], k[i], sum->values);
    }
}

static qipf_summary summarise(const double *values, size_t count) {
    enum { CHAINS = 4, STEP = CHAINS * DOUBLES };
    size_t whole = count - count % STEP;
    doubles totals[CHAINS] = {{0}};
    doubles low = all_doubles(values[0]);
    doubles high = low;
    for (size_t i = 0; i < whole; i += STEP) {
        doubles v[CHAINS];
        UNROLL for (size_t c = 0; c < CHAINS; c++) {
            v[c] = load_doubles(values + i + c * DOUBLES);
            totals[c] += v[c];
        }
        low = min_doubles(low, min_doubles(min_doubles(v[0], v[1]), min_doubles(v[2], v[3])));
        high = max_doubles(high, max_doubles(max_doubles(v[0], v[1]), max_doubles(v[2], v[3])));
    }
    qipf_summary summary = {total_doubles(totals[0] + totals[1] + totals[2] + totals[3]), 0,
                            -largest_double(-low), largest_double(high)};
    for (size_t i = whole; i < count; i++) {
        summary.mean += values[i];
        summary.low = values[i] < summary.low ? values[i] : summary.low;
        summary.high = values[i] > summary.high ? values[i] : summary.high;
    }
    summary.mean /= (double)count;

    doubles squares[CHAINS] = {{0}};
    for (size_t i = 0; i < whole; i += STEP) {
        UNROLL for (size_t c = 0; c < CHAINS; c++) {
            doubles deviation = load_doubles(values + i + c * DOUBLES) - summary.mean;
            squares[c] += deviation * deviation;
        }
    }
    summary.squares = total_doubles(squares[0] + squares[1] + squares[2] + squares[3]);
    for (size_t i = whole; i < count; i++) {
        summary.squares += (values[i] - summary.mean) * (values[i] - summary.mean);
    }
    return summary;
}

/* Left for the compiler to vectorise. */
static void bucket(const double *restrict values, size_t count, double low, double scale,
                   uint8_t *restrict buckets) {
    for (size_t i = 0; i < count; i++) {
        buckets[i] = (uint8_t)(int32_t)ceil((values[i] - low) * scale);
    }
}

INLINE void project_columns(const float *row, const float *matrix, size_t rows, size_t columns,
                            size_t vectors, float *out) {
    floats totals[8] = {{0}};
    for (size_t i = 0; i < rows; i++) {
        UNROLL for (size_t v = 0; v < vectors; v++) {
            totals[v] += load_floats(matrix + i * columns + v * FLOATS) * row[i];
        }
    }
    memcpy(out, totals, vectors * sizeof *totals);
}

static void project(const float *row, const float *matrix, size_t rows, size_t columns,
                    float *out) {
    size_t j = 0;
    for (; j + 8 * FLOATS <= columns; j += 8 * FLOATS) {
        project_columns(row, matrix + j, rows, columns, 8, out + j);
    }
    for (; j + 4 * FLOATS <= columns; j += 4 * FLOATS) {
        project_columns(row, matrix + j, rows, columns, 4, out + j);
    }
    for (; j + 2 * FLOATS <= columns; j += 2 * FLOATS) {
        project_columns(row, matrix + j, rows, columns, 2, out + j);
    }
    for (; j < columns; j += FLOATS) {
        project_columns(row, matrix + j, rows, columns, 1, out + j);
    }
}

enum { ABREAST = 4 }; /* rows that share each load of a matrix */

INLINE void project_abreast(float *const *starts, const float *matrix, size_t rows, size_t columns,
                            size_t vectors, size_t out_at) {
    floats totals[ABREAST][4] = {{{0}}};
    for (size_t i = 0; i < rows; i++) {
        UNROLL for (size_t v = 0; v < vectors; v++) {
            floats entries = load_floats(matrix + i * columns + v * FLOATS);
            UNROLL for (size_t r = 0; r < ABREAST; r++) {
                totals[r][v] += entries * starts[r][i];
            }
        }
    }
    UNROLL for (size_t r = 0; r < ABREAST; r++) {
        UNROLL for (size_t v = 0; v < vectors; v++) {
            memcpy(starts[r] + out_at + v * FLOATS, &totals[r][v], sizeof(floats));
        }
    }
}

static void project_rows(float *const *starts, size_t count, const float *matrix, size_t rows,
                         size_t columns, size_t out_at) {
    enum { VECTORS = VECTOR_BYTES == 32 ? 2 : 4 }; /* AVX2 has half as many registers */
    size_t whole = count - count % ABREAST;
    for (size_t j = 0; j < columns && whole > 0;) {
        bool wide = j + VECTORS * FLOATS <= columns;
        for (size_t i = 0; i < whole; i += ABREAST) {
            if (wide) {
                project_abreast(starts + i, matrix + j, rows, columns, VECTORS, out_at + j);
            } else {
                project_abreast(starts + i, matrix + j, rows, columns, 1, out_at + j);
            }
        }
        j += wide ? VECTORS * FLOATS : FLOATS;
    }
    for (size_t i = whole; i < count; i++) {
        project(starts[i], matrix, rows, columns, starts[i] + out_at);
    }
}

#endif
