/* A cloud's centres in groups, so that a query need look at only a few of them (see search.h).
 *
 * Near centres form a leaf, and near leaves form a branch. The levels are: one root, the branches
 * if there are any, the leaves, and the centres. A group stands at the mean of its members, and
 * every row of a level is stored as a move from its group, in one byte for each coordinate. The
 * precision thus follows the size of the group, whatever the scale of the whole. */
#ifndef QIPF_TREE_H
#define QIPF_TREE_H

#include "kernels/kernel.h"

enum { QIPF_MOST_LEVELS = 4 };

/* A model's groups as its file holds them. No group mixes classes. */
typedef struct {
    const float *points;       /* count × dimension */
    const double *leaf_ends;   /* in centres */
    const double *branch_ends; /* in leaves */
    size_t leaves;
    size_t branches;    /* 0 if the leaves hang from the root */
    size_t open_leaves; /* by each query */
    size_t open_branches;
    double shut_weight; /* see search.h */
} qipf_grouping;

typedef struct {
    qipf_moves moves;
    size_t count;
    /* Only groups have these. */
    uint32_t *starts; /* of each one's members in the next level, and then the last one's end */
    size_t largest;   /* the most members that any has */
    size_t to_open;
} qipf_level;

typedef struct {
    size_t depth; /* the number of levels; 0 if the cloud is not grouped */
    qipf_level levels[QIPF_MOST_LEVELS];
    double *origin; /* where the root stands */
    double scale; /* from the centres' units to the tree's, in which k = mass · 2^(−|u|² / 2) */
    double radius; /* from the root to the farthest centre, in the tree's units */
    float shut_weight;
    bool flat; /* every centre's last coordinate is 0, as after a projection */
} qipf_tree;

/* Takes all but the points from `centres`. Leaves `depth` 0 if floats cannot hold the distances.
 * False if memory ran out; free the tree either way. */
bool qipf_tree_init(qipf_tree *tree, const qipf_centres *centres, const qipf_grouping *grouping);
/* Takes how many groups to open, and `shut_weight`. Probes must then be carved anew. */
void qipf_tree_set_effort(qipf_tree *tree, const qipf_grouping *grouping);
void qipf_tree_free(qipf_tree *tree);

/* The first centre under a row of a level, or the number of centres for one past its last row. */
static inline size_t qipf_first_centre(const qipf_tree *tree, size_t level, size_t row) {
    for (; level + 1 < tree->depth; level++) {
        row = tree->levels[level].starts[row];
    }
    return row;
}

/* About how many rows of all levels a query looks at. */
double qipf_tree_work(const qipf_tree *tree);

#endif
