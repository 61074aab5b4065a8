/* How many groups of centres a query opens. */
#ifndef QIPF_FIT_EFFORT_H
#define QIPF_FIT_EFFORT_H

#include "centre_set.h"

/* For a set that is in the draft. Makes the draft search the set's groups, and open as few as keep
 * the `rows` close to their exact sums. It leaves the draft as it is if the set has no groups, or
 * if searching would save little. `skips` is as for fit_gather. */
void fit_choose_effort(fit_job *job, const fit_centre_set *set, fit_rows rows,
                       const qipf_skips *skips, bool report);

#endif
