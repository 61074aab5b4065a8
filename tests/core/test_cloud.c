/* The field in d dimensions, on each kernel, against sums in extended precision. */
#include "field/cloud.h"
#include "models.h"

#include <stdlib.h>
#include <string.h>

static const double precise_bound = 1e-7;
static const double sweep_log_p_bound = 2e-5;
static const double sweep_curvature_bound = 5e-5;

static qipf_centres random_centres(size_t count, size_t dimension, double sigma, bool weighted) {
    double *log_masses = weighted ? kept(count, sizeof *log_masses) : NULL;
    for (size_t i = 0; weighted && i < count; i++) {
        log_masses[i] = -6 * uniform();
    }
    return (qipf_centres){.points = normals(count * dimension, 0, 1),
                          .log_masses = log_masses,
                          .count = count,
                          .dimension = dimension,
                          .inverse_sigma = 1 / sigma};
}

static void assert_field(qipf_field found, qipf_field wanted) {
    assert_near(found.log_p, wanted.log_p, precise_bound);
    assert_near(found.curvature, wanted.curvature, precise_bound);
    assert_near(found.slope, wanted.slope, precise_bound);
}

static qipf_probe probe_at(const qipf_cloud *cloud, const double *query) {
    qipf_scratch scratch = {0};
    qipf_probes_carve(cloud, 1, &scratch);
    char *block = kept(scratch.used + QIPF_CACHE_LINE, 1);
    block += -(uintptr_t)block % QIPF_CACHE_LINE;
    qipf_probe probe = *qipf_probes_carve(cloud, 1, &(qipf_scratch){block, 0});
    probe.wanted = true;
    memcpy(probe.point, query, cloud->centres.dimension * sizeof *query);
    return probe;
}

/* The middle third of the centres is the query's own class, and the last tenth has no label. */
static void check_precise_sums(const qipf_centres *centres, const double *query, qipf_skips skips) {
    size_t count = centres->count;
    for (size_t k = 0; k < kernel_count(); k++) {
        qipf_cloud cloud;
        ck_assert(qipf_cloud_init(&cloud, use_kernel(k), centres, NULL, count - count / 10, false));
        qipf_probe probe = probe_at(&cloud, query);
        probe.own_first = count / 3;
        probe.own_end = 2 * count / 3;
        probe.skips = skips;
        probe.precise = true;

        qipf_cloud_evaluate(&cloud, &probe, 1);
        assert_field(probe.whole, true_field(centres, query, 0, count, skips));
        assert_field(probe.own, true_field(centres, query, count / 3, 2 * count / 3, skips));
        qipf_cloud_free(&cloud);
    }
}

static const size_t dimensions[] = {2, 3, 7, 8, 9, 17, 31, 32, 33, 63, 65, 96, 128, 131, 257};

START_TEST(precise_sums_hold_at_odd_sizes) {
    static const size_t counts[] = {1, 2, 5, 63, 65, 129, 191, 333};
    for (size_t i = 0; i < COUNT(counts); i++) {
        qipf_centres centres = random_centres(counts[i], dimensions[_i], 0.3 + uniform(), i % 2);
        check_precise_sums(&centres, normals(centres.dimension, 0, 1), (qipf_skips){0});
        check_precise_sums(&centres, normals(centres.dimension, 0, 100), (qipf_skips){0});
    }
}
END_TEST

START_TEST(skipping_the_only_near_centre_leaves_the_far_ones) {
    static const uint32_t skipped[] = {0, 63, 64, 100, 200};
    qipf_centres centres = random_centres(201, dimensions[_i], 0.05, _i % 2);
    for (size_t i = 0; i < COUNT(skipped); i++) {
        check_precise_sums(&centres, centres.points + skipped[i] * centres.dimension,
                           (qipf_skips){skipped, COUNT(skipped)});
    }
}
END_TEST

START_TEST(packed_points_come_back_to_within_rounding) {
    size_t dimension = dimensions[_i];
    for (int as_floats = 0; as_floats < 2; as_floats++) {
        qipf_centres centres = random_centres(50, dimension, 1, false);
        double *wanted = normals(50 * dimension, 0, 1);
        double *packed = normals(50 * dimension, 0, 1);
        for (size_t i = 0; i < 50 * dimension; i++) {
            packed[i] = wanted[i] = as_floats ? (float)wanted[i] : wanted[i];
        }
        centres.points = packed;
        qipf_compact_points compact = qipf_compact_pack(&centres, packed);
        ck_assert_uint_le(compact.row_bytes, as_floats ? 4 * dimension : 6 * dimension + 2);
        double *point = kept(dimension, sizeof *point);
        for (size_t i = 0; i < 50 * dimension; i++) {
            qipf_compact_unpack(&compact, i / dimension, dimension, point);
            ck_assert(fabs(point[i % dimension] - wanted[i]) <= (as_floats ? 0 : 1e-11));
        }
    }
}
END_TEST

START_TEST(points_too_large_for_their_width_are_not_packed) {
    qipf_centres centres = random_centres(50, 9, 1, false);
    double *points = normals(centres.count * centres.dimension, _i ? 1e60 : 1e4, 1);
    double first = points[0];
    centres.points = points;
    ck_assert_ptr_null(qipf_compact_pack(&centres, points).rows);
    ck_assert(points[0] == first);
}
END_TEST

START_TEST(a_rival_class_saves_work_and_keeps_the_sums) {
    const size_t each = 300;
    const size_t dimension = 16;
    qipf_centres centres = random_centres(3 * each, dimension, 1, false);
    /* The first class is far off, the second is the rival and the third the query's own. */
    double *points = normals(centres.count * dimension, 0, 0.1);
    for (size_t i = 0; i < 2 * each; i++) {
        points[i * dimension] += i < each ? 8 : 1;
    }
    for (size_t i = 0; i < centres.count * dimension; i++) {
        points[i] = round(points[i] * 64) / 64; /* on the grid, as a fit leaves them */
    }
    centres.points = points;
    const double *query = normals(dimension, 0, 0.1);
    qipf_field wanted = true_field(&centres, query, 0, 2 * each, (qipf_skips){0});
    for (size_t k = 1; k < kernel_count(); k++) {
        qipf_cloud cloud;
        ck_assert(qipf_cloud_init(&cloud, use_kernel(k), &centres, NULL, centres.count, false));
        for (size_t hinted = 0; hinted < 2; hinted++) {
            qipf_probe probe = probe_at(&cloud, query);
            probe.own_first = 2 * each;
            probe.own_end = 3 * each;
            probe.rival_first = hinted * each;
            probe.rival_end = hinted * 2 * each;
            qipf_cloud_evaluate(&cloud, &probe, 1);
            ck_assert_uint_eq(probe.grid_sums[QIPF_PART_OTHERS].dropped_mass > 0, hinted);
            assert_near(probe.others.log_p, wanted.log_p, sweep_log_p_bound);
        }
        qipf_cloud_free(&cloud);
    }
}
END_TEST

enum { GAUSSIAN, CLUSTERED, ONE_AXIS, REPEATED, BINARY, ONE_OUTLIER, SHAPES };

static double *shaped_points(int shape, size_t count, size_t dimension) {
    double *points = normals(count * dimension, 0, 1);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < dimension; j++) {
            double *value = &points[i * dimension + j];
            switch (shape) {
            case CLUSTERED: *value = 0.3 * *value + (i % 5 == j % 5 ? 2 : 0); break;
            case ONE_AXIS: *value *= j == 0 ? sqrt((double)dimension) : 0.01; break;
            case REPEATED: *value = points[i % 7 * dimension + j]; break;
            case BINARY: *value = *value > 0 ? 1.7 : -0.3; break;
            case ONE_OUTLIER: *value *= i == 0 ? 5 : 1; break;
            default: break;
            }
        }
    }
    return points;
}

/* Through a model, which decides for each row whether the 16-bit sweep may stand. */
static void check_served_field(int shape, size_t count, size_t dimension, double sigma) {
    enum { QUERIES = 12 };
    double *points = shaped_points(shape, count + QUERIES, dimension);
    double *queries = points + count * dimension;
    qipf_rows rows = {.activations = matrix_of(queries, QUERIES, dimension)};
    fit_arrays data = {.rows = rows, .centres = matrix_of(points, count, dimension)};
    qipf_fit_settings settings = fit_no_settings();
    settings.sigma = sigma;
    qipf_centres centres = {
        .points = points, .count = count, .dimension = dimension, .inverse_sigma = 1 / sigma};
    qipf_field wanted[QUERIES];
    for (size_t row = 0; row < QUERIES; row++) {
        wanted[row] = true_field(&centres, queries + row * dimension, 0, count, (qipf_skips){0});
    }
    for (size_t k = 1; k < kernel_count(); k++) {
        const char *name = use_kernel(k)->name;
        qipf_model *model = fitted(&data, &settings);
        const qipf_result *results = scored(model, &rows);
        for (size_t row = 0; row < QUERIES; row++) {
            double log_p_error = fabs(results[row].log_density - wanted[row].log_p);
            double curvature = 2 * (results[row].potential - qipf_model_info(model)->energies[0]);
            ck_assert_msg(log_p_error <= sweep_log_p_bound &&
                              is_near(curvature, wanted[row].curvature, sweep_curvature_bound),
                          "%s, d = %zu, sigma = %g: log p is off by %g, and A is %.9g, not %.9g",
                          name, dimension, sigma, log_p_error, curvature, wanted[row].curvature);
        }
        qipf_model_release(model);
    }
}

START_TEST(the_sweep_stays_within_its_stated_bounds) {
    static const size_t widths[] = {9, 33, 128};
    static const double sigmas[] = {0.1, 0.2, 0.35, 0.6, 1, 3}; /* of a point's length */
    for (size_t d = 0; d < COUNT(widths); d++) {
        for (size_t s = 0; s < COUNT(sigmas); s++) {
            check_served_field(_i, 701, widths[d], sigmas[s] * sqrt((double)widths[d]));
        }
    }
}
END_TEST

START_TEST(an_unknown_kernel_is_refused_with_the_usable_ones) {
    const char *name = NULL;
    qipf_error error;
    setenv("QIPF_KERNEL", "sse9", 1);
    ck_assert_int_eq(qipf_kernel_name(&name, &error), QIPF_BAD_USAGE);
    ck_assert_ptr_nonnull(strstr(error.message, "sse9"));
    ck_assert_ptr_nonnull(strstr(error.message, "reference"));
}
END_TEST

START_TEST(the_widest_kernel_is_the_default) {
    const char *name = NULL;
    ck_assert_int_eq(qipf_kernel_name(&name, NULL), QIPF_OK);
    ck_assert_str_eq(name, use_kernel(kernel_count() - 1)->name);
}
END_TEST

void add_tests(TCase *tests) {
    use_seeded_data(tests);
    tcase_add_loop_test(tests, precise_sums_hold_at_odd_sizes, 0, COUNT(dimensions));
    tcase_add_loop_test(tests, skipping_the_only_near_centre_leaves_the_far_ones, 0,
                        COUNT(dimensions));
    tcase_add_loop_test(tests, packed_points_come_back_to_within_rounding, 0, COUNT(dimensions));
    tcase_add_loop_test(tests, points_too_large_for_their_width_are_not_packed, 0, 2);
    tcase_add_test(tests, a_rival_class_saves_work_and_keeps_the_sums);
    tcase_add_loop_test(tests, the_sweep_stays_within_its_stated_bounds, 0, SHAPES);
    tcase_add_test(tests, an_unknown_kernel_is_refused_with_the_usable_ones);
    tcase_add_test(tests, the_widest_kernel_is_the_default);
}
