#include "tree.h"

#include "scratch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static const double widest_radius = 1e8;
enum { MOST_COLUMNS = 1 << 16 }; /* so that a dot product fits 32 bits */

typedef struct {
    qipf_tree *tree;
    const qipf_centres *centres;
    const float *points;
    double *places; /* a row for each level: where its latest row stands, from the root */
} builder;

/* Returns the mass of the centres from `first` to `end`, and writes their mean. */
static double weigh(const builder *work, size_t first, size_t end, double *restrict mean) {
    size_t width = work->centres->dimension;
    const double *log_masses = work->centres->log_masses;
    double total = 0;
    memset(mean, 0, width * sizeof *mean);
    for (size_t i = first; i < end; i++) {
        double mass = log_masses ? exp(log_masses[i]) : 1;
        total += mass;
        for (size_t j = 0; j < width; j++) {
            mean[j] += mass * work->points[i * width + j];
        }
    }
    for (size_t j = 0; j < width; j++) {
        mean[j] /= total;
    }
    return total;
}

/* Stores the move from `from` to `place`, and shifts `place` to where the rounded move ends. */
static void store_move(const qipf_moves *moves, size_t row, double log_mass,
                       const double *restrict from, double *restrict place) {
    const double shifter = 0x1.8p52; /* adding it rounds to a whole number */
    size_t width = moves->width;
    double largest = 1e-12;
    for (size_t j = 0; j < width; j++) {
        double size = fabs(place[j] - from[j]);
        largest = size > largest ? size : largest;
    }
    double step = moves->steps[row] = (float)(largest / INT8_MAX);
    double per_step = 1 / step;
    int8_t *cells = moves->cells + row * width;
    int32_t square = 0;
    for (size_t j = 0; j < width; j++) {
        int32_t cell = (int32_t)(((place[j] - from[j]) * per_step + shifter) - shifter);
        cells[j] = (int8_t)cell;
        square += cell * cell;
        place[j] = from[j] + cell * step;
    }
    moves->biases[row] = (float)(log_mass * M_LOG2E - square * step * step / 2);
}

static void store_members(const builder *work, size_t level, size_t group) {
    const qipf_tree *tree = work->tree;
    size_t width = work->centres->dimension;
    const uint32_t *starts = tree->levels[level].starts;
    const double *from = work->places + level * width;
    double *place = work->places + (level + 1) * width;
    for (size_t row = starts[group]; row < starts[group + 1]; row++) {
        double mass = weigh(work, qipf_first_centre(tree, level + 1, row),
                            qipf_first_centre(tree, level + 1, row + 1), place);
        for (size_t j = 0; j < width; j++) {
            place[j] = (place[j] - tree->origin[j]) * tree->scale;
        }
        store_move(&tree->levels[level + 1].moves, row, log(mass), from, place);
        if (level + 2 < tree->depth && level + 2 < QIPF_MOST_LEVELS) {
            store_members(work, level + 1, row);
        }
    }
}

static void measure(const builder *work) {
    qipf_tree *tree = work->tree;
    size_t width = work->centres->dimension;
    weigh(work, 0, work->centres->count, tree->origin);
    double farthest = 0;
    tree->flat = true;
    for (size_t i = 0; i < work->centres->count; i++) {
        const float *point = work->points + i * width;
        double square = 0;
        for (size_t j = 0; j < width; j++) {
            square += (point[j] - tree->origin[j]) * (point[j] - tree->origin[j]);
        }
        farthest = fmax(farthest, square);
        tree->flat &= point[width - 1] == 0;
    }
    tree->radius = sqrt(farthest) * tree->scale;
}

/* A query reads a few rows from each of many places. With small pages, each place would cost a walk
 * of the page table. */
static void *allocate(size_t bytes) {
    enum { HUGE_PAGE = 2 << 20 };
    size_t alignment = bytes < HUGE_PAGE ? QIPF_CACHE_LINE : HUGE_PAGE;
    void *block = aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
    if (block && alignment == HUGE_PAGE) {
        madvise(block, bytes - bytes % HUGE_PAGE, MADV_HUGEPAGE);
    }
    return block ? memset(block, 0, bytes) : NULL;
}

/* All in one block, which `steps` starts. */
static qipf_moves allocate_moves(size_t count, size_t width) {
    size_t rows = (count + QIPF_QUAD) / QIPF_CACHE_LINE * QIPF_CACHE_LINE + QIPF_CACHE_LINE;
    float *block = allocate(rows * (2 * sizeof(float) + width) + QIPF_VIEW_COLUMNS);
    return block ? (qipf_moves){(int8_t *)(block + 2 * rows), block, block + rows, width}
                 : (qipf_moves){0};
}

static bool add_level(qipf_tree *tree, size_t width, size_t count, const double *ends) {
    qipf_level *level = &tree->levels[tree->depth++];
    *level = (qipf_level){.moves = allocate_moves(count, width),
                          .count = count,
                          .starts = ends ? calloc(count + 1, sizeof(uint32_t)) : NULL};
    for (size_t i = 0; level->starts && i < count; i++) {
        level->starts[i + 1] = (uint32_t)ends[i];
        size_t members = level->starts[i + 1] - level->starts[i];
        level->largest = members > level->largest ? members : level->largest;
    }
    return level->moves.steps && (level->starts || !ends);
}

static bool add_levels(qipf_tree *tree, const qipf_centres *centres, const qipf_grouping *groups) {
    size_t width = centres->dimension;
    double under_root = (double)(groups->branches ? groups->branches : groups->leaves);
    return add_level(tree, width, 1, &under_root) &&
           (!groups->branches || add_level(tree, width, groups->branches, groups->branch_ends)) &&
           add_level(tree, width, groups->leaves, groups->leaf_ends) &&
           add_level(tree, width, centres->count, NULL);
}

bool qipf_tree_init(qipf_tree *tree, const qipf_centres *centres, const qipf_grouping *grouping) {
    size_t width = centres->dimension;
    *tree = (qipf_tree){.origin = malloc(width * sizeof(double)),
                        .scale = centres->inverse_sigma * sqrt(M_LOG2E)};
    builder work = {tree, centres, grouping->points,
                    calloc(QIPF_MOST_LEVELS * width, sizeof(double))};
    bool built = tree->origin && work.places;
    if (built) {
        measure(&work);
    }
    if (built && tree->radius < widest_radius && width <= MOST_COLUMNS) {
        built = add_levels(tree, centres, grouping);
    }
    if (built && tree->depth) {
        store_members(&work, 0, 0);
        qipf_tree_set_effort(tree, grouping);
    }
    free(work.places);
    return built;
}

void qipf_tree_set_effort(qipf_tree *tree, const qipf_grouping *grouping) {
    tree->levels[0].to_open = 1;
    tree->levels[1].to_open = grouping->open_branches;
    tree->levels[tree->depth - 2].to_open = grouping->open_leaves; /* level 1, with no branches */
    tree->shut_weight = (float)grouping->shut_weight;
}

void qipf_tree_free(qipf_tree *tree) {
    for (qipf_level *level = tree->levels; level < tree->levels + tree->depth; level++) {
        free(level->moves.steps);
        free(level->starts);
    }
    free(tree->origin);
    *tree = (qipf_tree){0};
}

double qipf_tree_work(const qipf_tree *tree) {
    double rows = 0;
    for (const qipf_level *level = tree->levels; level + 1 < tree->levels + tree->depth; level++) {
        rows += (double)level[1].count * fmin((double)level->to_open / (double)level->count, 1);
    }
    return rows;
}
