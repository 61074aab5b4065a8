/* The field of a fixed set of scalar centres, through a tree of Hermite expansions. */
#ifndef QIPF_LINE_H
#define QIPF_LINE_H

#include "expansion.h"

typedef struct {
    qipf_expansion box;
    double log_mass;
} qipf_line_node;

typedef struct {
    const qipf_kernel *kernel;
    const double *centres;    /* borrowed, ascending */
    const double *log_masses; /* borrowed; NULL if equal */
    size_t count;
    double total_mass;
    /* A complete binary tree that halves the centres by count. NULL for the direct sum. */
    qipf_line_node *nodes;
    size_t first_leaf;
} qipf_line;

/* False if memory ran out. */
bool qipf_line_init(qipf_line *line, const qipf_kernel *kernel, const qipf_centres *centres,
                    bool exact);
void qipf_line_free(qipf_line *line);

/* The skipped centres must be adjacent, as duplicates are. */
qipf_field qipf_line_evaluate(const qipf_line *line, double query, double inverse_sigma,
                              qipf_skips skips);

#endif
