/* The search of grouped centres, on each vector kernel, against sums in extended precision. */
#include "field/cloud.h"
#include "field/nearest.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>

enum { LEAVES = 120, BRANCHES = 12, LEAVES_A_BRANCH = LEAVES / BRANCHES };

typedef struct {
    qipf_centres centres;
    qipf_grouping grouping;
    double *points;
} example;

/* Leaves of 1 to 23 centres lie along the first axis, `gap` apart. */
static example grouped(size_t dimension, double gap, double spread, bool branched) {
    double *leaf_ends = kept(LEAVES, sizeof(double));
    double *branch_ends = kept(BRANCHES, sizeof(double));
    size_t count = 0;
    for (size_t leaf = 0; leaf < LEAVES; leaf++) {
        leaf_ends[leaf] = (double)(count += 1 + leaf * 7 % 23);
        branch_ends[leaf / LEAVES_A_BRANCH] = (double)leaf + 1;
    }
    double *points = normals(count * dimension, 0, spread / sqrt((double)dimension));
    for (size_t i = 0, leaf = 0; i < count; i++) {
        leaf += (double)i == leaf_ends[leaf];
        points[i * dimension] += gap * (double)leaf;
    }
    return (example){{.points = points, .count = count, .dimension = dimension, .inverse_sigma = 1},
                     {.leaf_ends = leaf_ends,
                      .branch_ends = branch_ends,
                      .leaves = LEAVES,
                      .branches = branched ? BRANCHES : 0,
                      .open_leaves = LEAVES + LEAVES / 4,
                      .open_branches = 2 * (size_t)BRANCHES,
                      .shut_weight = 1},
                     points};
}

static size_t start_of_branch(const example *given, size_t branch) {
    return (size_t)given->grouping.leaf_ends[branch * LEAVES_A_BRANCH - 1];
}

/* Evaluates `wanted`, whose caller's members are set, and writes its neighbours. */
static qipf_probe evaluate(example *given, size_t kernel, qipf_probe wanted,
                           qipf_near_centre *nearest) {
    size_t values = given->centres.count * given->centres.dimension;
    float *points = kept(values, sizeof(float));
    for (size_t i = 0; i < values; i++) {
        given->points[i] = points[i] = (float)given->points[i];
    }
    given->grouping.points = points;
    qipf_cloud cloud;
    ck_assert(qipf_cloud_init(&cloud, use_kernel(kernel), &given->centres, &given->grouping,
                              start_of_branch(given, 10), false));
    ck_assert_uint_eq(cloud.tree.depth, given->grouping.branches ? 4 : 3);
    qipf_scratch size = {0};
    qipf_probes_carve(&cloud, 1, &size);
    char *block = aligned_alloc(QIPF_CACHE_LINE, size.used);
    memset(block, 0x7f, size.used); /* nothing may count on zeros */
    qipf_probe *probe = qipf_probes_carve(&cloud, 1, &(qipf_scratch){block, 0});
    memcpy(probe->point, wanted.point, given->centres.dimension * sizeof(double));
    probe->own_first = wanted.own_first;
    probe->own_end = wanted.own_end;
    probe->rival_first = probe->rival_end = 0;
    probe->skips = wanted.skips;
    probe->neighbours = wanted.neighbours;
    probe->precise = false;
    probe->wanted = true;
    qipf_cloud_evaluate(&cloud, probe, 1);
    ck_assert_uint_eq(qipf_nearest_centres(&cloud, probe, nearest), wanted.neighbours);
    qipf_probe found = *probe;
    found.mean_values = memcpy(kept(1 + given->centres.value_count, sizeof(double)),
                               probe->mean_values, given->centres.value_count * sizeof(double));
    free(block);
    qipf_cloud_free(&cloud);
    return found;
}

static void assert_field(qipf_field found, qipf_field wanted, double bound) {
    assert_near(found.log_p, wanted.log_p, bound);
    assert_near(found.curvature, wanted.curvature, bound);
    assert_near(found.slope, wanted.slope, bound);
}

static qipf_field whole_field(const example *given, const double *query, qipf_skips skips) {
    return true_field(&given->centres, query, 0, given->centres.count, skips);
}

static const size_t dimensions[] = {1, 2, 7, 33, 64, 65, 160};

START_TEST(with_every_group_open_only_rounding_is_left) {
    size_t dimension = dimensions[_i / 2];
    example given = grouped(dimension, 0.05, 1.5, _i % 2);
    double *log_masses = kept(given.centres.count, sizeof(double));
    for (size_t i = 0; i < given.centres.count; i++) {
        log_masses[i] = -3 * uniform();
    }
    given.centres.log_masses = _i % 3 ? log_masses : NULL;
    qipf_probe wanted = {.point = normals(dimension, 0, 2 / sqrt((double)dimension)),
                         .own_first = start_of_branch(&given, 2),
                         .own_end = start_of_branch(&given, 4),
                         .skips = {(const uint32_t[]){0, 5, 6, 300, 1400}, 5}};
    for (size_t k = 1; k < kernel_count(); k++) {
        qipf_probe found = evaluate(&given, k, wanted, NULL);
        assert_field(found.whole, whole_field(&given, wanted.point, wanted.skips), 0.01);
        assert_field(found.own,
                     true_field(&given.centres, wanted.point, wanted.own_first, wanted.own_end,
                                wanted.skips),
                     0.01);
    }
}
END_TEST

START_TEST(values_are_averaged_with_the_kernel_as_weight) {
    example given = grouped(1, 0.2, 0.1, true);
    given.centres.values = given.points; /* whose mean is the query plus the pull */
    given.centres.value_count = 1;
    given.grouping.open_leaves = 48;
    double query = -1;
    for (size_t k = 1; k < kernel_count(); k++) {
        qipf_probe found = evaluate(&given, k, (qipf_probe){.point = &query}, NULL);
        double pull = 2 * sqrt(whole_field(&given, &query, (qipf_skips){0}).slope);
        assert_near(found.mean_values[0], query + pull, 0.001);
    }
}
END_TEST

/* A tenth of the leaves would hold a tenth of the sum. */
START_TEST(opened_groups_stand_in_for_shut_ones_even_if_all_are_tied) {
    example given = grouped(8, 0, _i % 2 ? 0 : 0.3, _i / 2);
    given.grouping.open_leaves = LEAVES / 10;
    given.grouping.open_branches = BRANCHES / 3;
    double *query = normals(8, 0, 0.5);
    for (size_t k = 1; k < kernel_count(); k++) {
        qipf_probe found = evaluate(&given, k, (qipf_probe){.point = query}, NULL);
        assert_field(found.whole, whole_field(&given, query, (qipf_skips){0}), 0.03);
    }
}
END_TEST

/* With the last coordinate 0 in every centre, too. */
START_TEST(a_far_query_is_never_made_to_look_near) {
    example given = grouped(3, 5, 4, true);
    given.grouping.open_leaves = given.grouping.open_branches = 4;
    for (size_t i = 0; _i && i < given.centres.count; i++) {
        given.points[3 * i + 2] = 0;
    }
    const double distances[] = {20, 300, 1e4, 1e7, 1e30, 1e100};
    for (size_t k = 1; k < kernel_count(); k++) {
        for (size_t i = 0; i < 3 * COUNT(distances); i++) {
            double query[3] = {200, 1, 1};
            query[i % 3] = -distances[i / 3];
            qipf_near_centre nearest;
            qipf_probe found =
                evaluate(&given, k, (qipf_probe){.point = query, .neighbours = 1}, &nearest);
            qipf_field wanted = whole_field(&given, query, (qipf_skips){0});
            assert_near(found.whole.log_p, wanted.log_p, 0.01);
            assert_near(found.whole.slope, wanted.slope, 0.03);
            assert_near(nearest.distance, sqrt(-2 * wanted.log_p), 0.05);
        }
    }
}
END_TEST

START_TEST(groups_of_only_skipped_centres_use_up_no_effort) {
    example given = grouped(4, 1, 0.3, true);
    given.grouping.open_leaves = 8;
    given.grouping.open_branches = 3;
    size_t count = start_of_branch(&given, 5);
    uint32_t *indices = kept(count, sizeof *indices);
    for (uint32_t i = 0; i < count; i++) {
        indices[i] = i;
    }
    qipf_probe wanted = {.point = (double[]){40, 0, 0, 0}, .skips = {indices, count}};
    for (size_t k = 1; k < kernel_count(); k++) {
        assert_field(evaluate(&given, k, wanted, NULL).whole,
                     whole_field(&given, wanted.point, wanted.skips), 0.001);
    }
}
END_TEST

START_TEST(many_neighbours_widen_their_own_search_and_change_no_score) {
    example given = grouped(1, 1, 0.3, true);
    given.grouping.open_leaves = given.grouping.open_branches = 4;
    double query = 33.3;
    double *distances = kept(given.centres.count, sizeof(double));
    for (size_t i = 0; i < given.centres.count; i++) {
        distances[i] = fabs(given.points[i] - query);
    }
    sort_ascending(distances, given.centres.count);
    for (size_t k = 1; k < kernel_count(); k++) {
        qipf_near_centre nearest[QIPF_MAX_NEIGHBOURS];
        qipf_probe wanted = {.point = &query, .neighbours = QIPF_MAX_NEIGHBOURS};
        qipf_field asked = evaluate(&given, k, wanted, nearest).whole;
        for (size_t i = 0; i < QIPF_MAX_NEIGHBOURS; i++) {
            assert_near(nearest[i].distance, distances[i], 0.01);
            assert_near(fabs(given.points[nearest[i].centre] - query), distances[i], 0.01);
        }
        assert_field(asked, evaluate(&given, k, (qipf_probe){.point = &query}, NULL).whole, 0);
    }
}
END_TEST

void add_tests(TCase *tests) {
    use_seeded_data(tests);
    tcase_add_loop_test(tests, with_every_group_open_only_rounding_is_left, 0,
                        2 * COUNT(dimensions));
    tcase_add_test(tests, values_are_averaged_with_the_kernel_as_weight);
    tcase_add_loop_test(tests, opened_groups_stand_in_for_shut_ones_even_if_all_are_tied, 0, 4);
    tcase_add_loop_test(tests, a_far_query_is_never_made_to_look_near, 0, 2);
    tcase_add_test(tests, groups_of_only_skipped_centres_use_up_no_effort);
    tcase_add_test(tests, many_neighbours_widen_their_own_search_and_change_no_score);
}
