#ifndef QIPF_CHECK_MAIN_H
#define QIPF_CHECK_MAIN_H

#include <check.h>

/* Each test program adds its tests to the case it is given. */
void add_tests(TCase *tests);

#endif
