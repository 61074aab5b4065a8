/* A grouped cloud's sums at a probe, from the centres that a search finds. */
#ifndef QIPF_TREE_SUM_H
#define QIPF_TREE_SUM_H

#include "probe.h"

/* Fills in the probe's sums, and its shortlist if it wants neighbours. */
void qipf_tree_sum(const qipf_cloud *cloud, qipf_probe *probe);

#endif
