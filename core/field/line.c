#include "line.h"

#include <stdlib.h>

/* A leaf holds 256 to 512 centres, and the tree then takes up to a fifth of their memory. Where
 * that would be much, leaves are four times as large. */
enum { LEAF_CENTRES = 512, MOST_SMALL_LEAVES = 1024, LARGE_LEAF_CENTRES = 2048, MAX_DEPTH = 64 };

typedef struct {
    size_t node;
    size_t first;
    size_t end;
} span;

static double mass_between(const qipf_line *line, size_t first, size_t end) {
    if (!line->log_masses) {
        return (double)(end - first);
    }
    double mass = 0;
    for (size_t i = first; i < end; i++) {
        mass += exp(line->log_masses[i]);
    }
    return mass;
}

static span half(span whole, bool upper) {
    size_t middle = whole.first + (whole.end - whole.first) / 2;
    return upper ? (span){2 * whole.node + 2, middle, whole.end}
                 : (span){2 * whole.node + 1, whole.first, middle};
}

static void build(qipf_line *line, span at) {
    qipf_line_node *node = &line->nodes[at.node];
    double low = line->centres[at.first];
    double high = line->centres[at.end - 1];
    node->box.middle = low / 2 + high / 2;
    node->box.radius = fmax(high - node->box.middle, node->box.middle - low);
    if (at.node >= line->first_leaf) {
        for (size_t i = at.first; i < at.end; i++) {
            qipf_expansion_add(&node->box, line->centres[i], mass_between(line, i, i + 1));
        }
    } else {
        for (int upper = 0; upper < 2; upper++) {
            span child = half(at, upper);
            build(line, child);
            qipf_expansion_absorb(&node->box, &line->nodes[child.node].box);
        }
    }
    node->log_mass = log(node->box.moments[0]);
}

bool qipf_line_init(qipf_line *line, const qipf_kernel *kernel, const qipf_centres *centres,
                    bool exact) {
    *line = (qipf_line){.kernel = kernel,
                        .centres = centres->points,
                        .log_masses = centres->log_masses,
                        .count = centres->count};
    line->total_mass = mass_between(line, 0, line->count);
    if (exact) {
        return true;
    }
    size_t leaves = 1;
    while (leaves * (leaves < MOST_SMALL_LEAVES ? LEAF_CENTRES : LARGE_LEAF_CENTRES) <
           line->count) {
        leaves *= 2;
    }
    line->first_leaf = leaves - 1;
    line->nodes = calloc(2 * leaves - 1, sizeof *line->nodes);
    if (line->nodes) {
        build(line, (span){0, 0, line->count});
    }
    return line->nodes != NULL;
}

void qipf_line_free(qipf_line *line) {
    free(line->nodes);
    line->nodes = NULL;
}

static void add_directly(const qipf_line *line, size_t first, size_t end, double query,
                         double inverse_sigma, qipf_line_sum *sum) {
    if (first < end) {
        const double *log_masses = line->log_masses ? line->log_masses + first : NULL;
        qipf_line_sum_merge(sum, line->kernel->line_sum(line->centres + first, log_masses,
                                                        end - first, query, inverse_sigma));
    }
}

qipf_field qipf_line_evaluate(const qipf_line *line, double query, double inverse_sigma,
                              qipf_skips skips) {
    size_t skip_first = skips.count ? skips.indices[0] : line->count;
    size_t skip_end = skip_first + skips.count;
    qipf_line_sum sum = QIPF_EMPTY_LINE_SUM;
    span stack[MAX_DEPTH] = {{0, 0, line->count}};
    for (size_t depth = 1; depth > 0;) {
        span at = stack[--depth];
        const qipf_line_node *node = line->nodes ? &line->nodes[at.node] : NULL;
        bool intact = at.end <= skip_first || at.first >= skip_end;
        if ((at.first >= skip_first && at.end <= skip_end) ||
            (node &&
             qipf_expansion_negligible(&node->box, node->log_mass, query, inverse_sigma, &sum))) {
            continue;
        }
        if (node && intact && qipf_expansion_converges(&node->box, query, inverse_sigma)) {
            qipf_line_sum_merge(
                &sum, qipf_expansion_sum(&node->box, node->log_mass, query, inverse_sigma));
        } else if (at.node < line->first_leaf) {
            /* The nearer half first, so that the farther one can be dropped. */
            bool upper_nearer = query >= line->centres[half(at, true).first];
            stack[depth++] = half(at, !upper_nearer);
            stack[depth++] = half(at, upper_nearer);
        } else {
            add_directly(line, at.first, at.end < skip_first ? at.end : skip_first, query,
                         inverse_sigma, &sum);
            add_directly(line, at.first > skip_end ? at.first : skip_end, at.end, query,
                         inverse_sigma, &sum);
        }
    }
    return qipf_line_field(sum, line->total_mass - mass_between(line, skip_first, skip_end));
}
