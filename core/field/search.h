/* Finds the centres that matter to a query, from the root of a tree down.
 *
 * At each level a group is taken to be one centre with all its members' mass, and only the heaviest
 * groups are opened. The lightest of those then stand in for the ones left shut: they are given as
 * much more weight, a "boost", as makes up for them. What they really hold thus corrects the guess
 * for the shut ones, so no guess can make an empty place look crowded. The guess tends to fall
 * faster with distance than the truth does, so a fit also learns a factor for it, `shut_weight`.
 *
 * The predicted class and the others are searched side by side, as "parts". A far part still opens
 * a few groups, since the error model compares the two. */
#ifndef QIPF_SEARCH_H
#define QIPF_SEARCH_H

#include "field.h"
#include "scratch.h"
#include "tree.h"

enum { QIPF_PART_OWN, QIPF_PART_OTHERS, QIPF_PART_UNLABELLED, QIPF_PARTS };

/* A tree opens enough groups to find this many neighbours. More need a wider search. */
enum { QIPF_USUAL_NEIGHBOURS = 10 };

/* The members of an opened group. Exponents and boosts are to base 2. */
typedef struct {
    qipf_view view; /* the query, from the group */
    uint32_t first; /* in the members' level */
    uint32_t count;
    uint32_t at; /* in the list of exponents */
    float boost; /* which those include */
} qipf_run;

/* The runs of one level, part by part. */
typedef struct {
    qipf_run *runs;
    float *offsets; /* of the views, a row for each run */
    int16_t *cells;
    size_t starts[QIPF_PARTS + 1]; /* of each part's runs */
    size_t spans[QIPF_PARTS + 1];  /* and of its exponents */
} qipf_round;

typedef struct {
    /* Set by the caller. */
    float *query;     /* from the root, in the tree's units, padded with zeros */
    size_t own_first; /* in centres */
    size_t own_end;
    size_t labelled;
    qipf_skips skips;

    /* The result: the centres of the opened leaves. A place between runs holds −∞. */
    const qipf_round *found;
    float *exponents;

    /* Working state. */
    qipf_round rounds[2];
    uint32_t *places; /* this and the next have room for as many items as `exponents` */
    float *weights;
    uint32_t *quad_rows; /* for add_moves */
    float *pull;
} qipf_search;

void qipf_search_carve(qipf_search *search, const qipf_tree *tree, qipf_scratch *scratch);
/* Opens the tree's usual number of groups, or more for many neighbours. */
void qipf_search_run(qipf_search *search, const qipf_tree *tree, const qipf_kernel *kernel,
                     size_t neighbours);

#endif
