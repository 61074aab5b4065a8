/* Puts near centres in leaves, and near leaves in branches: see field/tree.h. */
#ifndef QIPF_FIT_GROUPING_H
#define QIPF_FIT_GROUPING_H

#include "centre_set.h"

/* Reorders each kind of the set, and notes where its groups end. Returns each new index. */
uint32_t *fit_group_centres(fit_job *job, fit_centre_set *set);

#endif
