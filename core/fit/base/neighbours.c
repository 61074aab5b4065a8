#include "neighbours.h"

#include <string.h>

size_t fit_keep_nearest(fit_member *nearest, size_t count, size_t most, fit_member candidate) {
    size_t at = count;
    while (at > 0 && nearest[at - 1].position > candidate.position) {
        at--;
    }
    if (at == most) {
        return count;
    }
    count = fit_min(count + 1, most);
    memmove(nearest + at + 1, nearest + at, (count - 1 - at) * sizeof *nearest);
    nearest[at] = candidate;
    return count;
}

enum { NEIGHBOURS = 10 };

typedef struct {
    uint32_t index;
    size_t found;
    fit_member nearest[NEIGHBOURS];
} probe;

/* Offers the points from `first` to `end`, except those that are the same as the probe's own. */
static void look_among(fit_matrix points, const uint32_t *groups, size_t first, size_t end,
                       probe *from) {
    uint32_t index = from->index;
    fit_member *nearest = from->nearest;
    size_t found = from->found;
    for (uint32_t i = (uint32_t)first; i < end; i++) {
        fit_member other = {
            fit_square_distance(fit_row(points, index), fit_row(points, i), points.columns),
            groups ? groups[i] : i};
        if (other.position == 0 || (groups && groups[i] == groups[index]) ||
            (found == NEIGHBOURS && other.position >= nearest[found - 1].position)) {
            continue;
        }
        size_t twin = 0; /* a neighbour at the same distance, or of the same group */
        while (twin < found && nearest[twin].position != other.position &&
               nearest[twin].index != other.index) {
            twin++;
        }
        if (twin == found) {
            found = fit_keep_nearest(nearest, found, NEIGHBOURS, other);
        } else if (other.position < nearest[twin].position) {
            fit_keep_nearest(nearest, twin + 1, twin + 1, other);
        }
    }
    from->found = found;
}

double fit_neighbour_distance(fit_job *job, fit_matrix points, const uint32_t *groups) {
    enum { PROBES = 201, STRETCH = 256 };
    size_t probes = fit_min(PROBES, points.rows);
    probe *all = FIT_NEW(job, probe, probes);
    /* Every probe meets a stretch of the points while that is in the cache. */
    for (size_t first = 0; first < points.rows; first += STRETCH) {
        fit_check_in(job);
        for (size_t i = 0; i < probes; i++) {
            all[i].index = (uint32_t)(i * points.rows / probes);
            look_among(points, groups, first, fit_min(first + STRETCH, points.rows), &all[i]);
        }
    }
    double *distances = FIT_NEW(job, double, probes);
    for (size_t i = 0; i < probes; i++) {
        distances[i] = all[i].found ? sqrt(all[i].nearest[all[i].found - 1].position) : 0;
    }
    double median = fit_quantile(distances, probes, 0.5);
    return median > 0 ? median : 1;
}
