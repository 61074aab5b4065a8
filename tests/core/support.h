/* Seeded data, the kernels that this machine runs, and the field in extended precision. */
#ifndef QIPF_TEST_SUPPORT_H
#define QIPF_TEST_SUPPORT_H

#include "check_main.h"
#include "field/field.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Absolute below 1 and relative above. */
#define assert_near(found, wanted, tolerance)                                                      \
    do {                                                                                           \
        if (!is_near(found, wanted, tolerance)) {                                                  \
            ck_abort_msg("%s is %.15g, not %.15g", #found, (double)(found), (double)(wanted));     \
        }                                                                                          \
    } while (0)
bool is_near(double found, double wanted, double tolerance);

/* Each test starts the same sequence. */
double uniform(void);
double normal(void);
/* These arrays live until the test ends. */
void *kept(size_t count, size_t size);
double *normals(size_t count, double mean, double deviation);
void use_seeded_data(TCase *tests);

void sort_ascending(double *values, size_t count);

/* The reference first. tests/e2e/kernels.py emulates those that this CPU lacks. */
size_t kernel_count(void);
/* Also makes it the kernel of models loaded from now on. */
const qipf_kernel *use_kernel(size_t index);

/* Eq. 6 term by term, over the centres from `first` to `end` less the skipped ones. Masses are
 * shares of all the centres that are not skipped. */
qipf_field true_field(const qipf_centres *centres, const double *query, size_t first, size_t end,
                      qipf_skips skips);

#endif
