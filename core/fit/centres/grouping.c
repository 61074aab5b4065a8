#include "grouping.h"

#include <string.h>

enum {
    LEAF_CENTRES = 24,      /* on average */
    MOST_BARE_LEAVES = 512, /* more are put in branches */
    ROUNDS = 8,
    SAMPLE_A_MEAN = 40, /* the points that k-means learns from */
    MOST_MEANS = 4096
};

typedef struct {
    fit_job *job;
    fit_matrix points;
    uint32_t *order; /* of the points; each group is a stretch of it */
} grouper;

/* The means of one k-means, in the form that the kernel multiplies by. */
typedef struct {
    size_t count;
    const double *origin; /* points are taken from here and scaled, so that floats can hold them */
    double scale;
    float *matrix; /* a column for each mean, and a last row of −|mean|² / 2 */
    float *row;
    float *scores;
} means;

static size_t columns_of(const means *found) {
    return qipf_padded_columns(found->count);
}

static void read_point(const grouper *work, const means *found, size_t index) {
    const double *point = fit_row(work->points, index);
    for (size_t j = 0; j < work->points.columns; j++) {
        found->row[j] = (float)((point[j] - found->origin[j]) * found->scale);
    }
}

static size_t nearest_mean(const grouper *work, const means *found, size_t index) {
    read_point(work, found, index);
    work->job->draft.kernel->project(found->row, found->matrix, work->points.columns + 1,
                                     columns_of(found), found->scores);
    size_t best = 0;
    float top = found->scores[0];
    for (size_t i = 1; i < found->count; i++) {
        best = found->scores[i] > top ? i : best;
        top = found->scores[i] > top ? found->scores[i] : top;
    }
    return best;
}

/* Each row of `totals` is a sum of points, and then their number. An empty mean stays put. */
static void move_means(const means *found, fit_matrix totals) {
    size_t width = totals.columns - 1;
    for (size_t i = 0; i < found->count; i++) {
        const double *total = fit_row(totals, i);
        double square = 0;
        for (size_t j = 0; total[width] > 0 && j < width; j++) {
            double mean = total[j] / total[width];
            found->matrix[j * columns_of(found) + i] = (float)mean;
            found->matrix[width * columns_of(found) + i] = (float)(square -= mean * mean / 2);
        }
    }
}

static double scale_to_fit(const grouper *work, const uint32_t *members, size_t count) {
    double farthest = 0;
    for (size_t i = 1; i < count; i++) {
        farthest = fmax(farthest, fit_square_distance(fit_row(work->points, members[0]),
                                                      fit_row(work->points, members[i]),
                                                      work->points.columns));
    }
    return farthest > 0 ? 1 / sqrt(farthest) : 1;
}

/* Lloyd's k-means, started from the first of the members, which are in a random order. */
static means learn_means(const grouper *work, const uint32_t *members, size_t count,
                         size_t wanted) {
    fit_job *job = work->job;
    size_t width = work->points.columns;
    means found = {wanted,
                   fit_row(work->points, members[0]),
                   scale_to_fit(work, members, count),
                   FIT_NEW(job, float, (width + 1) * qipf_padded_columns(wanted)),
                   FIT_NEW(job, float, width + 1),
                   FIT_NEW(job, float, qipf_padded_columns(wanted))};
    found.row[width] = 1;
    fit_matrix totals = fit_matrix_new(job, wanted, width + 1);
    for (size_t round = 0; round <= ROUNDS; round++) {
        memset(totals.values, 0, wanted * (width + 1) * sizeof(double));
        for (size_t i = 0; i < fit_min(count, round ? SAMPLE_A_MEAN * wanted : wanted); i++) {
            size_t mean = round ? nearest_mean(work, &found, members[i]) : i;
            if (round == 0) {
                read_point(work, &found, members[i]);
            } else if (i % 256 == 0) {
                fit_check_in(job);
            }
            for (size_t j = 0; j <= width; j++) {
                fit_row(totals, mean)[j] += found.row[j];
            }
        }
        move_means(&found, totals);
    }
    return found;
}

/* Sorts the members by their nearest mean. Returns where each mean's members end. */
static const size_t *cluster(const grouper *work, uint32_t *members, size_t count, size_t wanted) {
    fit_job *job = work->job;
    size_t *ends = FIT_NEW(job, size_t, wanted + 1);
    fit_block *mark = job->blocks;
    fit_shuffle(job, members, count);
    means found = learn_means(work, members, count, wanted);
    uint32_t *nearest = FIT_NEW(job, uint32_t, count);
    for (size_t i = 0; i < count; i++) {
        nearest[i] = (uint32_t)nearest_mean(work, &found, members[i]);
        ends[nearest[i] + 1]++;
        if (i % 256 == 0) {
            fit_check_in(job);
        }
    }
    for (size_t i = 1; i < wanted; i++) {
        ends[i] += ends[i - 1];
    }
    uint32_t *unsorted = memcpy(FIT_NEW(job, uint32_t, count), members, count * sizeof *members);
    for (size_t i = 0; i < count; i++) {
        members[ends[nearest[i]]++] = unsorted[i];
    }
    fit_rewind(job, mark);
    return ends;
}

typedef struct {
    double *values;
    size_t count;
} end_list;

/* Cuts a stretch of the order into groups of about `size`, and none of twice that. */
static void split(const grouper *work, size_t first, size_t end, size_t size, end_list *groups) {
    size_t count = end - first;
    size_t wanted = fit_min((count + size / 2) / size, MOST_MEANS);
    if (count < 2 * size) {
        groups->values[groups->count++] = (double)end;
        return;
    }
    fit_block *mark = work->job->blocks;
    const size_t *ends = cluster(work, work->order + first, count, wanted);
    for (size_t i = 0, start = 0; i < wanted; start = ends[i++]) {
        size_t members = ends[i] - start;
        /* Equal points cannot be told apart, so a cluster of nearly all is just cut in half. */
        size_t half = members > count - count / 16 - 1 && members >= 2 * size ? members / 2 : 0;
        if (half) {
            split(work, first + start, first + start + half, size, groups);
        }
        if (members) {
            split(work, first + start + half, first + ends[i], size, groups);
        }
    }
    fit_rewind(work->job, mark);
}

uint32_t *fit_group_centres(fit_job *job, fit_centre_set *set) {
    size_t count = set->points.rows;
    uint32_t *places = FIT_NEW(job, uint32_t, count);
    uint64_t random = job->random; /* so that the rest of the fit draws what an exact one would */
    grouper work = {job, set->points, FIT_NEW(job, uint32_t, count)};
    for (uint32_t i = 0; i < count; i++) {
        work.order[i] = i;
    }
    /* A query looks at every branch, and into some dozens, so their number grows as their size. */
    bool branched = count > (size_t)MOST_BARE_LEAVES * LEAF_CENTRES;
    size_t branch_size = branched ? fit_max((size_t)sqrt((double)count), 300) : count;
    end_list branches = {FIT_NEW(job, double, count), 0};
    for (size_t first = 0, end = 0; first < count; first = end) {
        end = fit_kind_end(set, first);
        split(&work, first, end, branch_size, &branches);
        fit_progress(job, "grouping the centres", end, 2 * count);
    }
    end_list leaves = {FIT_NEW(job, double, count), 0};
    for (size_t i = 0, first = 0; i < branches.count; i++) {
        size_t end = (size_t)branches.values[i];
        split(&work, first, end, LEAF_CENTRES, &leaves);
        branches.values[i] = (double)leaves.count;
        fit_progress(job, "grouping the centres", count + (first = end), 2 * count);
    }
    for (uint32_t i = 0; i < count; i++) {
        places[work.order[i]] = i;
    }
    job->random = random;
    fit_move_centres(job, set, places);
    set->leaf_ends = (qipf_array){leaves.values, leaves.count};
    set->branch_ends = branched ? (qipf_array){branches.values, branches.count} : (qipf_array){0};
    return places;
}
