#include "tree_sum.h"

#include "cut.h"

#include <string.h>

/* In the pull, a centre with less than this share of its part is taken to be at its leaf's mean. */
static const float slight_share = 1.0F / 1024;

/* The tree works in floats, which would lose the differences between centres beside a large
 * distance that they all share. So the query is brought onto the centres' plane, and to within a
 * thousand radii. `beyond` gets the rest of the way, in units of σ. Returns the first coordinate
 * that was changed; `beyond` is not written before that. */
static size_t place_query(const qipf_cloud *cloud, const double *point, float *query,
                          double *beyond) {
    const qipf_tree *tree = &cloud->tree;
    size_t dimension = cloud->centres.dimension;
    size_t kept = dimension - tree->flat;
    double reach = 1000 * (tree->radius + 1);
    cloud->kernel->to_floats(point, 1, tree->origin, tree->scale, kept, query);
    memset(query + kept, 0, (qipf_view_columns(dimension) - kept) * sizeof *query);
    size_t first = cloud->kernel->float_squares(query, kept) <= reach * reach ? kept : 0;
    for (size_t j = first; j < dimension; j++) {
        beyond[j] = (point[j] - tree->origin[j]) * cloud->centres.inverse_sigma;
    }
    if (first < kept) {
        double length = qipf_length(cloud->kernel, beyond, kept) * sqrt(M_LOG2E);
        double share = reach / length;
        for (size_t j = 0; j < kept; j++) {
            query[j] = share > 0 ? (float)(beyond[j] * sqrt(M_LOG2E) * share) : 0;
            beyond[j] *= 1 - share;
        }
    }
    return first;
}

/* Offers the centres whose boosted exponents lie above `low`, up to `high`. */
static void offer_between(const qipf_kernel *kernel, const qipf_search *search, float low,
                          float high, qipf_shortlist *list) {
    const qipf_round *found = search->found;
    size_t count =
        kernel->list_above(search->exponents, found->spans[QIPF_PARTS], low, search->places);
    const qipf_run *run = found->runs;
    for (const uint32_t *place = search->places; place < search->places + count; place++) {
        while (*place >= run->at + run->count) {
            run++;
        }
        float exponent = search->exponents[*place];
        if (exponent <= high) {
            qipf_shortlist_offer(list, run->first + (*place - run->at), 1,
                                 (exponent - run->boost) * M_LN2);
        }
    }
}

/* A boost only ever raises an exponent. So once the highest have filled the list, only those that
 * are still above its bar can get in. */
static void list_neighbours(const qipf_kernel *kernel, const qipf_search *search,
                            qipf_shortlist *list) {
    float first_bar = qipf_find_cut(kernel, search->exponents, search->found->spans[QIPF_PARTS],
                                    2 * list->room + 4)
                          .low;
    offer_between(kernel, search, first_bar, INFINITY, list);
    if (list->bar * M_LOG2E < first_bar) {
        offer_between(kernel, search, (float)(list->bar * M_LOG2E), first_bar, list);
    }
}

/* Returns Σ k over a run, and notes which row each quad of it starts with. */
static float total_of(const qipf_run *run, const float *k, uint32_t *quad_rows) {
    float totals[QIPF_QUAD] = {0};
    for (uint32_t i = 0; i < run->count; i += QIPF_QUAD) {
        quad_rows[i / QIPF_QUAD] = run->first + i;
        for (size_t lane = 0; lane < QIPF_QUAD; lane++) {
            totals[lane] += k[i + lane];
        }
    }
    return (totals[0] + totals[2]) + (totals[1] + totals[3]);
}

/* Adds the run's values to the sum, and returns Σ k · log mass. */
static double add_extras(const qipf_centres *centres, const qipf_run *run, const float *k,
                         qipf_sum *sum) {
    double total = 0;
    for (size_t i = 0; centres->log_masses && i < run->count; i++) {
        total += k[i] * centres->log_masses[run->first + i];
    }
    for (size_t i = 0; centres->value_count && i < run->count; i++) {
        qipf_add_values(centres, run->first + i, k[i], sum->values);
    }
    return total;
}

/* It turns the part's exponents into k. */
static void sum_part(const qipf_cloud *cloud, const qipf_search *search, size_t part,
                     qipf_sum *sum) {
    const qipf_kernel *kernel = cloud->kernel;
    const qipf_round *found = search->found;
    float *exponents = search->exponents + found->spans[part];
    size_t count = found->spans[part + 1] - found->spans[part];
    float top = kernel->largest(exponents, count);
    if (top == -INFINITY) {
        return;
    }
    qipf_powers powers = kernel->powers(exponents, count, top);
    /* An exponent is log mass + boost − |u|² / 2, which gives Σ k |u|² with no further pass. */
    double half_square = -((double)top * powers.total + powers.moment) * M_LN2;
    const qipf_run *runs = found->runs + found->starts[part];
    size_t run_count = found->starts[part + 1] - found->starts[part];
    for (size_t i = 0; i < run_count; i++) {
        const float *k = search->exponents + runs[i].at;
        float mass = total_of(&runs[i], k, search->quad_rows + runs[i].at / QIPF_QUAD);
        search->weights[i] = -mass;
        half_square += mass * runs[i].boost * M_LN2 + add_extras(&cloud->centres, &runs[i], k, sum);
    }
    /* From the query to a centre is back along the offset to its leaf, and then its own move. */
    size_t dimension = cloud->centres.dimension;
    kernel->project(search->weights, runs[0].view.offset, run_count, qipf_view_columns(dimension),
                    search->pull);
    size_t heavy =
        kernel->list_above(exponents, count, powers.total * slight_share, search->places);
    kernel->add_moves(&cloud->tree.levels[cloud->tree.depth - 1].moves, exponents,
                      search->quad_rows + found->spans[part] / QIPF_QUAD, search->places, heavy,
                      search->pull);
    kernel->to_doubles(search->pull, sqrt(M_LN2), NULL, dimension, sum->pull);
    sum->peak = top * M_LN2;
    sum->mass = powers.total;
    sum->square = fmax(2 * half_square, 0);
}

/* Moves a sum from the searched point to the true one. Returns what that adds to each |u|². */
static double add_beyond(qipf_sum *sum, const double *beyond, size_t first, size_t dimension) {
    double added = 0;
    for (size_t j = first; j < dimension; j++) {
        added += beyond[j] * (beyond[j] - 2 * sum->pull[j] / sum->mass);
        sum->pull[j] -= sum->mass * beyond[j];
    }
    sum->peak -= added / 2;
    sum->square += sum->mass * added;
    return added;
}

void qipf_tree_sum(const qipf_cloud *cloud, qipf_probe *probe) {
    qipf_search *search = probe->search;
    size_t dimension = cloud->centres.dimension;
    double *beyond = probe->rounded.offset;
    size_t first = place_query(cloud, probe->point, search->query, beyond);
    search->own_first = probe->own_first;
    search->own_end = probe->own_end;
    search->labelled = cloud->labelled;
    search->skips = probe->skips;

    /* Many neighbours get a search of their own, so that asking for them changes no score. */
    qipf_search_run(search, &cloud->tree, cloud->kernel, probe->neighbours);
    if (probe->neighbours) {
        qipf_shortlist_start(&probe->shortlist, probe->neighbours);
        list_neighbours(cloud->kernel, search, &probe->shortlist);
    }
    if (probe->neighbours > QIPF_USUAL_NEIGHBOURS) {
        qipf_search_run(search, &cloud->tree, cloud->kernel, 0);
    }

    double least_added = INFINITY;
    for (size_t part = 0; part < QIPF_PARTS; part++) {
        qipf_sum *sum = &probe->sums[part];
        sum_part(cloud, search, part, sum);
        if (sum->mass > 0) {
            least_added = fmin(least_added, add_beyond(sum, beyond, first, dimension));
        }
    }
    for (size_t i = 0; probe->neighbours && i < probe->shortlist.count; i++) {
        probe->shortlist.items[i].exponent -= least_added / 2;
    }
}
