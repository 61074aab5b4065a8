/* The centres and the query that every pass over a cloud works on. */
#ifndef QIPF_PROBE_H
#define QIPF_PROBE_H

#include "compact.h"
#include "grid.h"
#include "search.h"

typedef struct {
    const qipf_kernel *kernel;
    qipf_centres centres;
    /* Centres are sorted by class. Those from `labelled` on have none. */
    size_t labelled;
    double total_mass;
    double negligible_depth; /* centres this far below the peak add under 1e-9 together */
    float light_depth;       /* see qipf_grid_sum */
    /* At most one of these is in use. With a tree, `centres` has no points. */
    qipf_rounded_centres rounded;
    qipf_tree tree;
    qipf_compact_points compact; /* if it has rows, they stand in for the points of `centres` */
} qipf_cloud;

typedef struct {
    /* Set by the caller. */
    double *point;
    size_t own_first; /* the centres of the row's predicted class */
    size_t own_end;
    size_t rival_first; /* another class's centres that are probably near; may be empty */
    size_t rival_end;
    qipf_skips skips;
    size_t neighbours; /* how many qipf_nearest_centres will be asked for */
    bool precise;      /* skip the sweep */
    bool wanted;       /* cleared once evaluated */

    qipf_field whole;
    qipf_field own;
    qipf_field others;
    double *mean_values;
    /* Three standard deviations of the sweep's error in `whole`; 0 after a precise sum. */
    double log_p_error;
    double curvature_error;

    /* Working state. */
    qipf_search *search; /* which the probes of a tile share */
    double *unpacked;    /* likewise: room for a block of compact points */
    qipf_skips skips_left;
    bool on_grid;
    qipf_rounded_query rounded;
    qipf_sum sums[QIPF_PARTS];
    qipf_grid_sum grid_sums[QIPF_PARTS];
    qipf_shortlist shortlist; /* of blocks if `on_grid`, and else of centres by log k */
} qipf_probe;

#endif
