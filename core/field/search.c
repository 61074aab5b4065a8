#include "search.h"

#include "cut.h"

enum {
    FEWEST_OF_A_PART = 3,
    RUNS_AHEAD = 4, /* a run's rows are fetched from memory this many runs before their use */
    CACHE_BYTES = 384 << 10 /* what a level may take of a core's own cache */
};

/* Opened groups up to this many times as heavy as the lightest one stand in for the shut ones in
 * proportion to their weight. Heavier ones are less like those, and stand in for no more. */
static const float alike = 4;

typedef struct {
    qipf_search *search;
    const qipf_tree *tree;
    const qipf_kernel *kernel;
    size_t level; /* whose rows the list of exponents holds */
} walk;

static size_t round_up(size_t value, size_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

static size_t at_most(size_t value, size_t limit) {
    return value < limit ? value : limit;
}

static size_t to_open(const qipf_level *level, size_t neighbours) {
    size_t times = neighbours ? (neighbours - 1) / QIPF_USUAL_NEIGHBOURS + 1 : 1;
    return level->to_open * times;
}

void qipf_search_carve(qipf_search *search, const qipf_tree *tree, qipf_scratch *scratch) {
    size_t runs = QIPF_PARTS + 1;
    size_t rows = 0;
    for (const qipf_level *level = tree->levels; level + 1 < tree->levels + tree->depth; level++) {
        size_t opened = at_most(to_open(level, QIPF_MAX_NEIGHBOURS) + QIPF_PARTS * FEWEST_OF_A_PART,
                                level->count);
        size_t members = at_most(opened * level->largest, level[1].count);
        runs = opened > runs ? opened : runs;
        rows = members > rows ? members : rows;
    }
    rows += runs * QIPF_QUAD + (QIPF_PARTS + 1) * QIPF_WIDEST;
    size_t columns = qipf_view_columns(tree->levels[0].moves.width);
    search->query = qipf_carve(scratch, columns, sizeof(float));
    search->pull = qipf_carve(scratch, columns, sizeof(float));
    search->quad_rows = qipf_carve(scratch, rows / QIPF_QUAD, sizeof(uint32_t));
    search->exponents = qipf_carve(scratch, rows, sizeof(float));
    search->places = qipf_carve(scratch, rows, sizeof(uint32_t));
    search->weights = qipf_carve(scratch, rows, sizeof(float));
    for (qipf_round *round = search->rounds; round < search->rounds + 2; round++) {
        round->runs = qipf_carve(scratch, runs, sizeof(qipf_run));
        round->offsets = qipf_carve(scratch, runs * columns, sizeof(float));
        round->cells = qipf_carve(scratch, runs * columns, sizeof(int16_t));
    }
}

/* ---- Listing the members of opened groups ---- */

/* Fetching ahead only wastes time where the whole level stays in the cache. */
static bool is_beyond_cache(const qipf_level *level) {
    return level->count * level->moves.width > CACHE_BYTES;
}

static void prefetch(const void *start, size_t bytes) {
    for (size_t at = 0; at < bytes; at += QIPF_CACHE_LINE) {
        __builtin_prefetch((const char *)start + at);
    }
}

/* How many of the skipped centres come before `centre`. */
static size_t skips_before(qipf_skips skips, size_t centre) {
    size_t low = 0;
    for (size_t high = skips.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (skips.indices[middle] < centre) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Takes the skipped centres' share out of each row, so that a group of nothing else stays shut. */
static void discount_skips(const walk *at, const qipf_run *run) {
    qipf_skips skips = at->search->skips;
    size_t first = qipf_first_centre(at->tree, at->level, run->first);
    size_t before = skips_before(skips, first);
    size_t last = qipf_first_centre(at->tree, at->level, run->first + run->count);
    for (size_t i = 0; i < run->count && before < skips.count && skips.indices[before] < last;
         i++) {
        size_t end = qipf_first_centre(at->tree, at->level, run->first + i + 1);
        if (skips.indices[before] < end) {
            size_t skipped = skips_before(skips, end) - before;
            at->search->exponents[run->at + i] += log2f(1 - (float)skipped / (float)(end - first));
            before += skipped;
        }
        first = end;
    }
}

static void list_members(const walk *at, qipf_round *round) {
    const qipf_moves *moves = &at->tree->levels[at->level].moves;
    float *exponents = at->search->exponents;
    bool in_memory = at->level > 1 && is_beyond_cache(&at->tree->levels[at->level]);
    const qipf_run *last = round->runs + (in_memory ? round->starts[QIPF_PARTS] : 0);
    const qipf_run *soon = round->runs;
    size_t used = 0;
    for (size_t part = 0; part < QIPF_PARTS; part++) {
        round->spans[part] = used;
        for (size_t i = round->starts[part]; i < round->starts[part + 1]; i++) {
            qipf_run *run = &round->runs[i];
            for (; soon < last && soon - run <= RUNS_AHEAD; soon++) {
                prefetch(moves->cells + soon->first * moves->width, soon->count * moves->width);
            }
            run->at = (uint32_t)used;
            at->kernel->move_exponents(moves, run->first, run->count, &run->view, run->boost,
                                       exponents + used);
            used += round_up(run->count, QIPF_QUAD);
            if (at->search->skips.count) {
                discount_skips(at, run);
            }
        }
        while (used % QIPF_WIDEST != 0) {
            exponents[used++] = -INFINITY;
        }
    }
    round->spans[QIPF_PARTS] = used;
}

/* ---- Opening them ---- */

static void place_view(const qipf_round *round, size_t run, size_t width, qipf_view *view) {
    view->offset = round->offsets + run * qipf_view_columns(width);
    view->cells = round->cells + run * qipf_view_columns(width);
}

/* Shares the weight of the part's shut groups among the `taken` ones. It spoils `values`. */
static void find_boosts(const walk *at, float *values, size_t count, size_t taken, qipf_run *runs) {
    const uint32_t *places = at->search->places;
    float *weights = at->search->weights;
    float lightest = INFINITY;
    for (size_t i = 0; i < taken; i++) {
        weights[i] = -values[places[i]];
        lightest = values[places[i]] < lightest ? values[places[i]] : lightest;
        values[places[i]] = -INFINITY;
    }
    for (size_t i = taken; i % QIPF_WIDEST != 0; i++) {
        weights[i] = -INFINITY;
    }
    /* Weights are now in units of the lightest, and `weights` gets the inverse of each one's. */
    float shut = at->kernel->powers(values, count, lightest).total * at->tree->shut_weight;
    at->kernel->powers(weights, round_up(taken, QIPF_WIDEST), -lightest);
    float standing_in = 0;
    for (size_t i = 0; i < taken; i++) {
        standing_in += weights[i] * alike > 1 ? 1 / weights[i] : alike;
    }
    float full = shut / standing_in;
    float full_boost = log2f(1 + full);
    for (size_t i = 0; i < taken; i++) {
        runs[i].boost = weights[i] * alike > 1 ? full_boost : log2f(1 + weights[i] * alike * full);
    }
}

static void open_part(const walk *at, const qipf_round *from, size_t part, qipf_cut *bar,
                      qipf_round *to) {
    const qipf_level *groups = &at->tree->levels[at->level];
    const qipf_moves *members = &groups[1].moves;
    float *values = at->search->exponents + from->spans[part];
    size_t count = from->spans[part + 1] - from->spans[part];
    size_t taken = qipf_take(at->kernel, values, count, bar, at->search->places);
    if (count > 0 && taken < FEWEST_OF_A_PART - 1) {
        qipf_cut own_bar = qipf_find_cut(at->kernel, values, count, FEWEST_OF_A_PART);
        taken = qipf_take(at->kernel, values, count, &own_bar, at->search->places);
    }
    qipf_run *runs = to->runs + to->starts[part];
    to->starts[part + 1] = to->starts[part] + taken;
    if (taken > 0) {
        find_boosts(at, values, count, taken, runs);
    }
    const qipf_run *parent = from->runs + from->starts[part];
    for (size_t i = 0; i < taken; i++) {
        size_t place = from->spans[part] + at->search->places[i];
        while (place >= parent->at + parent->count) {
            parent++;
        }
        size_t row = parent->first + (place - parent->at);
        qipf_run *run = &runs[i];
        run->first = groups->starts[row];
        run->count = groups->starts[row + 1] - run->first;
        run->boost += parent->boost;
        if (is_beyond_cache(groups + 1)) {
            prefetch(members->cells + run->first * members->width, QIPF_CACHE_LINE);
            prefetch(members->steps + run->first, 2 * (size_t)QIPF_CACHE_LINE);
            prefetch(members->biases + run->first, 2 * (size_t)QIPF_CACHE_LINE);
        }
        place_view(to, to->starts[part] + i, members->width, &run->view);
        at->kernel->move_view(&groups->moves, row, parent->view.offset, &run->view);
    }
}

/* The first row under the root that does not start before `centre`. */
static uint32_t row_from(const qipf_tree *tree, size_t centre) {
    size_t low = 0;
    for (size_t count = tree->levels[1].count + 1; count > 1; count -= count / 2) {
        low += qipf_first_centre(tree, 1, low + count / 2 - 1) < centre ? count / 2 : 0;
    }
    return (uint32_t)low;
}

static void open_root(const walk *at, qipf_round *round) {
    const qipf_search *search = at->search;
    const qipf_tree *tree = at->tree;
    qipf_view view;
    place_view(round, 0, tree->levels[0].moves.width, &view);
    at->kernel->move_view(&tree->levels[0].moves, 0, search->query, &view);
    uint32_t own_first = row_from(tree, search->own_first);
    uint32_t own_end = row_from(tree, search->own_end);
    uint32_t labelled = row_from(tree, search->labelled);
    const uint32_t ranges[][3] = {
        {QIPF_PART_OWN, own_first, own_end},
        {QIPF_PART_OTHERS, 0, own_first},
        {QIPF_PART_OTHERS, own_end, labelled},
        {QIPF_PART_UNLABELLED, labelled, (uint32_t)tree->levels[1].count}};
    size_t runs = round->starts[0] = 0;
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++) {
        if (ranges[i][1] < ranges[i][2]) {
            round->runs[runs++] = (qipf_run){
                .view = view, .first = ranges[i][1], .count = ranges[i][2] - ranges[i][1]};
        }
        round->starts[ranges[i][0] + 1] = runs;
    }
}

void qipf_search_run(qipf_search *search, const qipf_tree *tree, const qipf_kernel *kernel,
                     size_t neighbours) {
    walk at = {search, tree, kernel, 1};
    qipf_round *round = &search->rounds[0];
    open_root(&at, round);
    list_members(&at, round);
    while (at.level + 1 < tree->depth) {
        qipf_round *next = &search->rounds[at.level % 2];
        qipf_cut bar = qipf_find_cut(kernel, search->exponents, round->spans[QIPF_PARTS],
                                     to_open(&tree->levels[at.level], neighbours));
        next->starts[0] = 0;
        for (size_t part = 0; part < QIPF_PARTS; part++) {
            open_part(&at, round, part, &bar, next);
        }
        at.level++;
        list_members(&at, round = next);
    }
    search->found = round;
}
