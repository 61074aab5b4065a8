#include "cloud.h"

#include "sweep.h"
#include "tree_sum.h"

#include <string.h>

/* Below these sizes the 16-bit copy saves nothing. */
enum { FEWEST_GRID_COLUMNS = 8, FEWEST_GRID_CENTRES = 2 * QIPF_BLOCK };

static double mass_of(const qipf_centres *centres, size_t index) {
    return centres->log_masses ? exp(centres->log_masses[index]) : 1;
}

bool qipf_cloud_init(qipf_cloud *cloud, const qipf_kernel *kernel, const qipf_centres *centres,
                     const qipf_grouping *grouping, size_t labelled, bool exact) {
    *cloud = (qipf_cloud){.kernel = kernel, .centres = *centres, .labelled = labelled};
    cloud->negligible_depth = log(1e9 * (double)centres->count);
    cloud->light_depth = log2f(400 * (float)centres->count);
    for (size_t i = 0; i < centres->count; i++) {
        cloud->total_mass += mass_of(centres, i);
    }
    exact = exact || !kernel->sweep;
    if (grouping && !exact && !qipf_tree_init(&cloud->tree, centres, grouping)) {
        return false;
    }
    if (grouping && !cloud->tree.depth) {
        cloud->compact = qipf_compact_floats(grouping->points, centres->dimension);
    }
    if (grouping) {
        return true;
    }
    return exact || centres->dimension < FEWEST_GRID_COLUMNS ||
           centres->count < FEWEST_GRID_CENTRES || qipf_round_centres(&cloud->rounded, centres);
}

void qipf_cloud_free(qipf_cloud *cloud) {
    qipf_rounded_centres_free(&cloud->rounded);
    qipf_tree_free(&cloud->tree);
}

static void carve_probe(qipf_probe *probe, const qipf_cloud *cloud, qipf_scratch *scratch) {
    size_t dimension = cloud->centres.dimension;
    size_t columns = qipf_grid_columns(dimension);
    probe->point = qipf_carve(scratch, dimension, sizeof(double));
    probe->rounded.query.cells = qipf_carve(scratch, columns, sizeof(int16_t));
    probe->rounded.query.lanes =
        qipf_carve(scratch, cloud->rounded.grid.pairs / 2, QIPF_WIDEST * sizeof(float));
    probe->rounded.offset = qipf_carve(scratch, dimension, sizeof(double));
    probe->rounded.residual = qipf_carve(scratch, dimension, sizeof(double));
    /* A row is swept or summed, never both at once, so the two kinds of sum share memory. */
    for (size_t part = 0; part < QIPF_PARTS; part++) {
        probe->sums[part].pull = probe->grid_sums[part].centroid =
            qipf_carve(scratch, columns, sizeof(double));
        probe->sums[part].values = probe->grid_sums[part].values =
            qipf_carve(scratch, cloud->centres.value_count, sizeof(double));
    }
    probe->mean_values = qipf_carve(scratch, cloud->centres.value_count, sizeof(double));
}

qipf_probe *qipf_probes_carve(const qipf_cloud *cloud, size_t count, qipf_scratch *scratch) {
    qipf_probe *probes = qipf_carve(scratch, count, sizeof *probes);
    qipf_search *search = qipf_carve(scratch, 1, sizeof *search);
    double *unpacked = qipf_carve(scratch, cloud->compact.rows ? QIPF_BLOCK : 0,
                                  cloud->centres.dimension * sizeof(double));
    qipf_search unplaced_search; /* for the pass that only learns the size */
    qipf_probe unplaced_probe;
    if (cloud->tree.depth) {
        qipf_search_carve(search ? search : &unplaced_search, &cloud->tree, scratch);
    }
    for (size_t row = 0; row < count; row++) {
        qipf_probe *probe = probes ? &probes[row] : &unplaced_probe;
        carve_probe(probe, cloud, scratch);
        probe->search = search;
        probe->unpacked = unpacked;
    }
    return probes;
}

static size_t at_most(size_t value, size_t limit) {
    return value < limit ? value : limit;
}

/* A sweep skips blocks whose exponents are far below the largest seen so far. Starting from the
 * best of one block of the rival class, which is probably near, lets it skip more. */
static float rival_peak(const qipf_cloud *cloud, const qipf_probe *probe) {
    size_t first = (probe->rival_first + QIPF_BLOCK - 1) / QIPF_BLOCK * QIPF_BLOCK;
    if (probe->precise || probe->skips.count > 0 || first >= probe->rival_end) {
        return -INFINITY;
    }
    float exponents[QIPF_BLOCK];
    return cloud->kernel->screen(&cloud->rounded.grid, &probe->rounded.query, first,
                                 at_most(probe->rival_end - first, QIPF_BLOCK), exponents);
}

static void begin(const qipf_cloud *cloud, qipf_probe *probe) {
    const qipf_centres *centres = &cloud->centres;
    probe->on_grid = cloud->rounded.grid.cells &&
                     qipf_round_query(&cloud->rounded, centres, probe->point, &probe->rounded);
    probe->precise = probe->precise || !probe->on_grid || !qipf_sweep_worthwhile(cloud, probe);
    memset(probe->rounded.query.lanes, 0,
           cloud->rounded.grid.pairs / 2 * QIPF_WIDEST * sizeof(float));
    qipf_shortlist *shortlist = probe->neighbours ? &probe->shortlist : NULL;
    if (shortlist) {
        qipf_shortlist_start(shortlist, probe->neighbours + QIPF_SPARE_PLACES);
    }
    for (size_t part = 0; part < QIPF_PARTS; part++) {
        qipf_sum *sum = &probe->sums[part];
        *sum = (qipf_sum){.peak = -INFINITY,
                          .pull = sum->pull,
                          .values = sum->values,
                          .shortlist = probe->on_grid ? NULL : shortlist};
        probe->grid_sums[part] = (qipf_grid_sum){.centroid = sum->pull,
                                                 .values = sum->values,
                                                 .peak = -INFINITY,
                                                 .light_depth = cloud->light_depth,
                                                 .shortlist = shortlist};
        memset(sum->pull, 0, qipf_grid_columns(centres->dimension) * sizeof(double));
        memset(sum->values, 0, centres->value_count * sizeof(double));
    }
    probe->grid_sums[QIPF_PART_OTHERS].peak = rival_peak(cloud, probe);
    probe->log_p_error = 0;
    probe->curvature_error = 0;
}

/* The kernel reads doubles. So it is given a block as if that were all the centres, with the chosen
 * ones unpacked, and what it lists is numbered afresh. */
static void add_compact(const qipf_cloud *cloud, qipf_probe *probe, uint32_t *chosen, size_t count,
                        qipf_sum *sum) {
    uint32_t first = chosen[0];
    qipf_centres block = cloud->centres;
    block.points = probe->unpacked;
    block.log_masses = block.log_masses ? block.log_masses + first : NULL;
    block.values = block.values ? block.values + first * block.value_count : NULL;
    for (size_t i = 0; i < count; i++) {
        qipf_compact_unpack(&cloud->compact, chosen[i], block.dimension,
                            probe->unpacked + (chosen[i] - first) * block.dimension);
        chosen[i] -= first;
    }
    qipf_shortlist *whole_list = sum->shortlist;
    qipf_shortlist listed;
    qipf_shortlist_start(&listed, whole_list ? whole_list->room : 0);
    sum->shortlist = whole_list ? &listed : NULL;
    cloud->kernel->add_centres(&block, chosen, count, probe->point, sum);
    sum->shortlist = whole_list;
    for (size_t i = 0; whole_list && i < listed.count; i++) {
        qipf_shortlist_offer(whole_list, first + listed.items[i].centre, 1,
                             listed.items[i].exponent);
    }
}

static void add_precisely(const qipf_cloud *cloud, qipf_probe *probe, size_t first, size_t end,
                          qipf_sum *sum) {
    while (first < end) {
        size_t count = at_most(end - first, QIPF_BLOCK - first % QIPF_BLOCK);
        uint32_t chosen[QIPF_BLOCK];
        size_t kept = 0;
        if (probe->on_grid) {
            kept = qipf_screen_block(cloud, probe, first, count, sum->peak, chosen);
        } else {
            for (; kept < count; kept++) {
                chosen[kept] = (uint32_t)(first + kept);
            }
        }
        if (kept > 0 && cloud->compact.rows) {
            add_compact(cloud, probe, chosen, kept, sum);
        } else if (kept > 0) {
            cloud->kernel->add_centres(&cloud->centres, chosen, kept, probe->point, sum);
        }
        first += count;
    }
}

/* Adds the centres from `first` to `end`, except the skipped ones. Each run of centres goes to the
 * sum of its part: the predicted class, another class, or no class. */
static void add_stretch(const qipf_cloud *cloud, qipf_probe *probe, size_t first, size_t end) {
    qipf_skips *skips = &probe->skips_left;
    while (first < end) {
        if (skips->count > 0 && skips->indices[0] == first) {
            *skips = (qipf_skips){skips->indices + 1, skips->count - 1};
            first++;
            continue;
        }
        size_t part = QIPF_PART_UNLABELLED;
        size_t stop = skips->count > 0 ? at_most(skips->indices[0], end) : end;
        if (first < cloud->labelled) {
            bool own = first >= probe->own_first && first < probe->own_end;
            part = own ? QIPF_PART_OWN : QIPF_PART_OTHERS;
            stop = at_most(stop, own                        ? probe->own_end
                                 : first < probe->own_first ? probe->own_first
                                                            : cloud->labelled);
        }
        if (probe->precise) {
            add_precisely(cloud, probe, first, stop, &probe->sums[part]);
        } else {
            cloud->kernel->sweep(&cloud->rounded.grid, &cloud->centres, &probe->rounded.query,
                                 first, stop - first, &probe->grid_sums[part]);
        }
        first = stop;
    }
}

static qipf_field field_of(const qipf_cloud *cloud, const qipf_sum *sum, double total_mass) {
    if (sum->mass == 0) {
        return (qipf_field){.log_p = -INFINITY};
    }
    size_t dimension = cloud->centres.dimension;
    double pull_square = cloud->kernel->square_length(sum->pull, dimension);
    return qipf_field_from_means(sum->peak + log(sum->mass / total_mass),
                                 pull_square / (sum->mass * sum->mass), sum->square / sum->mass,
                                 dimension);
}

static void merge(qipf_sum *into, const qipf_sum *other, const qipf_centres *centres) {
    if (other->mass == 0) {
        return;
    }
    qipf_sum_raise(into, centres, other->peak);
    double shrink = exp(other->peak - into->peak);
    into->mass += shrink * other->mass;
    into->square += shrink * other->square;
    for (size_t j = 0; j < centres->dimension; j++) {
        into->pull[j] += shrink * other->pull[j];
    }
    for (size_t j = 0; j < centres->value_count; j++) {
        into->values[j] += shrink * other->values[j];
    }
}

static void finish(const qipf_cloud *cloud, qipf_probe *probe, qipf_skips skips) {
    const qipf_centres *centres = &cloud->centres;
    double total_mass = cloud->total_mass;
    for (size_t i = 0; i < skips.count; i++) {
        total_mass -= mass_of(centres, skips.indices[i]);
    }
    if (!probe->precise) {
        qipf_sweep_convert(cloud, probe);
    }
    probe->own = field_of(cloud, &probe->sums[QIPF_PART_OWN], total_mass);
    probe->others = field_of(cloud, &probe->sums[QIPF_PART_OTHERS], total_mass);
    qipf_sum *whole = &probe->sums[QIPF_PART_UNLABELLED];
    merge(whole, &probe->sums[QIPF_PART_OWN], centres);
    merge(whole, &probe->sums[QIPF_PART_OTHERS], centres);
    probe->whole = field_of(cloud, whole, total_mass);
    for (size_t j = 0; j < centres->value_count; j++) {
        probe->mean_values[j] = whole->values[j] / whole->mass;
    }
    if (!probe->precise) {
        qipf_sweep_estimate_error(cloud, probe);
    }
    probe->wanted = false;
}

void qipf_cloud_evaluate(const qipf_cloud *cloud, qipf_probe *probes, size_t count) {
    for (size_t row = 0; row < count; row++) {
        if (probes[row].wanted) {
            begin(cloud, &probes[row]);
            probes[row].skips_left = probes[row].skips;
        }
        if (probes[row].wanted && cloud->tree.depth) {
            qipf_tree_sum(cloud, &probes[row]);
        }
    }
    /* Every row visits the same 256 kB or so of the grid before any moves on, so that those centres
     * stay in the second-level cache. */
    size_t stretch = QIPF_BLOCK * at_most(2048 / (cloud->centres.dimension + 1) + 1, 32);
    for (size_t first = 0; !cloud->tree.depth && first < cloud->centres.count; first += stretch) {
        size_t end = at_most(first + stretch, cloud->centres.count);
        for (size_t row = 0; row < count; row++) {
            if (probes[row].wanted) {
                add_stretch(cloud, &probes[row], first, end);
            }
        }
    }
    for (size_t row = 0; row < count; row++) {
        if (probes[row].wanted) {
            finish(cloud, &probes[row], probes[row].skips);
        }
    }
}
