#include "sets.h"

extern const phorl_kernels phorl_kernels_emulated;

const phorl_kernels *test_set(int index)
{
    return index == 0 ? &phorl_kernels_emulated : phorl_kernels_available(index - 1);
}

void add_for_each_set(TCase *tests, const TTest *test)
{
    int count = 0;
    while (test_set(count))
        count++;
    tcase_add_loop_test(tests, test, 0, count);
}

float *normals_f32(size_t count, phorl_random *random)
{
    float *values = PHORL_NEW(&test_arena, float, count);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)phorl_random_normal(random);
    return values;
}

double *normals_f64(size_t count, phorl_random *random)
{
    const float *narrow = normals_f32(count, random);
    double *values = PHORL_NEW(&test_arena, double, count);
    for (size_t i = 0; i < count; i++)
        values[i] = narrow[i];
    return values;
}

void assert_matches(double actual, double expected, double tolerance, const char *what,
                    const char *file, int line)
{
    if (actual != expected && !(isnan(actual) && isnan(expected)))
        assert_near(actual, expected, isfinite(expected) ? tolerance : 0, what, file, line);
}
