#include "nearest.h"

#include "sweep.h"

static double log_mass_of(const qipf_centres *centres, size_t centre) {
    return centres->log_masses ? centres->log_masses[centre] : 0;
}

/* |u|². Several running sums, so that no addition waits for the one before. */
static double square_to(const qipf_centres *centres, const double *point, const double *query) {
    enum { SUMS = 4 };
    double sums[SUMS] = {0};
    size_t j = 0;
    for (; j + SUMS <= centres->dimension; j += SUMS) {
        for (size_t i = 0; i < SUMS; i++) {
            double u = (point[j + i] - query[j + i]) * centres->inverse_sigma;
            sums[i] += u * u;
        }
    }
    for (; j < centres->dimension; j++) {
        double u = (point[j] - query[j]) * centres->inverse_sigma;
        sums[0] += u * u;
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static const double *point_of(const qipf_cloud *cloud, const qipf_probe *probe, size_t centre) {
    size_t dimension = cloud->centres.dimension;
    if (!cloud->compact.rows) {
        return cloud->centres.points + centre * dimension;
    }
    qipf_compact_unpack(&cloud->compact, centre, dimension, probe->unpacked);
    return probe->unpacked;
}

static void offer_exactly(const qipf_cloud *cloud, const qipf_probe *probe, size_t centre,
                          qipf_shortlist *best) {
    double square = square_to(&cloud->centres, point_of(cloud, probe, centre), probe->point);
    qipf_shortlist_offer(best, centre, 1, log_mass_of(&cloud->centres, centre) - square / 2);
}

/* A centre whose exponent on the grid is below this cannot truly beat `exponent`. */
static double least_on_grid(const qipf_cloud *cloud, const qipf_probe *probe, double exponent) {
    double half_square = probe->rounded.length * probe->rounded.length / 2;
    return (exponent + half_square - qipf_screen_slack(cloud, probe)) * M_LOG2E;
}

/* For the rare row with more near ties than the shortlist has spare places. */
static void search_again(const qipf_cloud *cloud, const qipf_probe *probe, qipf_shortlist *best) {
    const qipf_centres *centres = &cloud->centres;
    double least = least_on_grid(cloud, probe, best->bar);
    qipf_shortlist_start(best, best->room);
    size_t skipped = 0;
    for (size_t first = 0; first < centres->count; first += QIPF_BLOCK) {
        size_t count = centres->count - first < QIPF_BLOCK ? centres->count - first : QIPF_BLOCK;
        float exponents[QIPF_BLOCK];
        cloud->kernel->screen(&cloud->rounded.grid, &probe->rounded.query, first, count, exponents);
        for (size_t i = 0; i < count; i++) {
            if (skipped < probe->skips.count && probe->skips.indices[skipped] == first + i) {
                skipped++;
            } else if (exponents[i] >= least) {
                offer_exactly(cloud, probe, first + i, best);
            }
        }
    }
}

/* The best n centres on the grid all lie in the best n blocks, so only those are looked into. */
static void open_blocks(const qipf_cloud *cloud, const qipf_probe *probe, qipf_shortlist *centres) {
    const qipf_shortlist *blocks = &probe->shortlist;
    qipf_shortlist_start(centres, blocks->room);
    centres->bar = nextafter(blocks->bar, -INFINITY);
    for (size_t i = 0; i < blocks->count && blocks->items[i].exponent > centres->bar; i++) {
        qipf_candidate block = blocks->items[i];
        float exponents[QIPF_BLOCK];
        cloud->kernel->screen(&cloud->rounded.grid, &probe->rounded.query, block.centre,
                              block.count, exponents);
        for (size_t centre = block.centre; centre < block.centre + block.count; centre++) {
            qipf_shortlist_offer(centres, centre, 1, exponents[centre % QIPF_BLOCK]);
        }
    }
}

static void choose_exactly(const qipf_cloud *cloud, const qipf_probe *probe, qipf_shortlist *best) {
    const qipf_shortlist *listed = &probe->shortlist;
    qipf_shortlist opened;
    if (probe->on_grid) {
        open_blocks(cloud, probe, &opened);
        listed = &opened;
    }
    qipf_shortlist_start(best, probe->neighbours);
    for (size_t i = 0; i < listed->count; i++) {
        offer_exactly(cloud, probe, listed->items[i].centre, best);
    }
    if (probe->on_grid && listed->count == listed->room &&
        listed->bar >= least_on_grid(cloud, probe, best->bar)) {
        search_again(cloud, probe, best);
    }
}

size_t qipf_nearest_centres(const qipf_cloud *cloud, const qipf_probe *probe,
                            qipf_near_centre *nearest) {
    if (probe->neighbours == 0) {
        return 0;
    }
    const qipf_shortlist *best = &probe->shortlist;
    qipf_shortlist chosen;
    if (!cloud->tree.depth) {
        choose_exactly(cloud, probe, &chosen);
        best = &chosen;
    }
    /* With unequal masses, the heaviest need not be the nearest. */
    for (size_t i = 0; i < best->count; i++) {
        qipf_candidate next = best->items[i];
        double square = 2 * (log_mass_of(&cloud->centres, next.centre) - next.exponent);
        double distance = square > 0 ? sqrt(square) : 0;
        size_t place = i;
        for (; place > 0 && nearest[place - 1].distance > distance; place--) {
            nearest[place] = nearest[place - 1];
        }
        nearest[place] = (qipf_near_centre){next.centre, distance};
    }
    return best->count;
}
