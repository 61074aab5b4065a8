#include "groups.h"

#include "server/runtime/pool.h"

#include <math.h>

/* Of the reference's spread. Two rows of one known class are about half of it apart, and two
 * unrelated rows all of it. A class that the network never learnt is looser than a known one, so
 * the limit lies nearer the second. */
static const double joining_share = 0.8;

/* Kept at the place of its first point, which becomes the group's mean. */
typedef struct {
    size_t size;
    double variance; /* the mean squared distance of its points from their mean */
} group;

typedef struct {
    float *means;
    size_t dimension;
    group *groups;
    size_t *open; /* the groups that may yet be joined */
    size_t open_count;
} forest;

static double square_gap(const forest *all, size_t one, size_t other) {
    enum { LANES = 8 }; /* separate sums, which the compiler may put in one vector */
    const float *a = all->means + one * all->dimension;
    const float *b = all->means + other * all->dimension;
    float lanes[LANES] = {0};
    size_t j = 0;
    for (; j + LANES <= all->dimension; j += LANES) {
        for (size_t lane = 0; lane < LANES; lane++) {
            lanes[lane] += (a[j + lane] - b[j + lane]) * (a[j + lane] - b[j + lane]);
        }
    }
    for (; j < all->dimension; j++) {
        lanes[0] += (a[j] - b[j]) * (a[j] - b[j]);
    }
    return lanes[0] + lanes[1] + lanes[2] + lanes[3] + lanes[4] + lanes[5] + lanes[6] + lanes[7];
}

/* The mean squared distance over all pairs, which needs no table of the pairs. */
static double linkage(const forest *all, size_t one, size_t other) {
    return square_gap(all, one, other) + (all->groups[one].variance + all->groups[other].variance);
}

/* The group nearest to `from` if it is nearer than `limit`, and else `otherwise`. */
static size_t nearest(const forest *all, size_t from, double limit, size_t otherwise) {
    size_t best = otherwise;
    for (size_t i = 0; i < all->open_count; i++) {
        size_t other = all->open[i];
        double distance =
            other == from || other == otherwise ? INFINITY : linkage(all, from, other);
        if (distance < limit) {
            limit = distance;
            best = other;
        }
    }
    return best;
}

static void close_group(forest *all, size_t closed) {
    size_t place = 0;
    while (all->open[place] != closed) {
        place++;
    }
    all->open[place] = all->open[--all->open_count];
}

static void join(forest *all, size_t kept, size_t gone) {
    group *one = &all->groups[kept];
    const group *other = &all->groups[gone];
    double share = (double)other->size / (double)(one->size + other->size);
    one->variance = (1 - share) * one->variance + share * other->variance +
                    share * (1 - share) * square_gap(all, kept, gone);
    one->size += other->size;
    float *mean = all->means + kept * all->dimension;
    for (size_t j = 0; j < all->dimension; j++) {
        mean[j] += (float)share * (all->means[gone * all->dimension + j] - mean[j]);
    }
    close_group(all, gone);
}

/* Follows nearest neighbours until two groups are each other's. Joining two never brings them
 * nearer to a third, so the rest of the chain stays true, and a group with nothing in reach is
 * finished. */
static void follow_chains(forest *all, double limit, size_t *chain, size_t *leaders) {
    for (size_t length = 0; all->open_count > 0; pool_pause()) {
        if (length == 0) {
            chain[length++] = all->open[0];
        }
        size_t last = chain[length - 1];
        size_t before = length > 1 ? chain[length - 2] : last;
        size_t next = nearest(all, last, length > 1 ? linkage(all, last, before) : limit, before);
        bool in_chain = false; /* rounding alone can lead back to an earlier link */
        for (size_t i = 0; i < length; i++) {
            in_chain = in_chain || chain[i] == next;
        }
        if (!in_chain) {
            chain[length++] = next;
        } else if (length == 1) {
            close_group(all, last);
            length = 0;
        } else {
            size_t kept = last < before ? last : before;
            size_t gone = last < before ? before : last;
            join(all, kept, gone);
            leaders[gone] = kept;
            length -= 2;
        }
    }
}

bool groups_find(proto_arena *arena, float *points, size_t count, size_t dimension, double spread,
                 size_t *leaders) {
    forest all = {.dimension = dimension,
                  .groups = proto_alloc(arena, count + 1, sizeof(group)),
                  .open = proto_alloc(arena, count + 1, sizeof(size_t)),
                  .open_count = count};
    all.means = points;
    size_t *chain = proto_alloc(arena, count + 1, sizeof *chain);
    if (!all.groups || !all.open || !chain) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        all.groups[i] = (group){.size = 1};
        all.open[i] = leaders[i] = i;
    }
    follow_chains(&all, joining_share * spread, chain, leaders);
    for (size_t i = 0; i < count; i++) {
        leaders[i] = leaders[leaders[i]];
    }
    return true;
}
