/* What the tests of the kernels and of their wrappers share. */
#ifndef PHORL_TESTS_KERNELS_SETS_H
#define PHORL_TESTS_KERNELS_SETS_H

#include "support/support.h"

#include "base/random.h"
#include "kernels/kernels.h"

/* An emulation of the widest set, each set that this processor runs, and then NULL. */
const phorl_kernels *test_set(int index);

/* Runs the test once for each set, with the set's index in `_i`. */
void add_for_each_set(TCase *tests, const TTest *test);

/* Standard normal values in the test's arena, exact in either precision. */
float *normals_f32(size_t count, phorl_random *random);
double *normals_f64(size_t count, phorl_random *random);

/* Passes if both are NaN, both are the same infinity, or they are within the tolerance. */
#define ASSERT_MATCHES(actual, expected, tolerance)                                                \
    assert_matches(actual, expected, tolerance, #actual, __FILE__, __LINE__)
void assert_matches(double actual, double expected, double tolerance, const char *what,
                    const char *file, int line);

#endif
