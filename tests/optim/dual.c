#include "support/support.h"

#include "optim/dual.h"

/* (x - 3)^2 / 2 subject to x <= 0.7 has the multiplier 2.3. */
START_TEST(finds_a_bound_and_its_multiplier)
{
    phorl_dual_settings settings = phorl_dual_defaults();
    phorl_constraint bound = {.points = 1, .scale = 2, .tolerance = 1e-2};
    phorl_dual *dual = phorl_dual_create(&test_arena, &bound, 1, &settings, 5);
    double x = 3;
    for (int step = 0; step < 3000; step++) {
        double residual = x - 0.7, slope;
        phorl_dual_slopes(dual, 0, 0, 1, &residual, &slope);
        x -= 0.05 * (x - 3 + slope);
        phorl_dual_ascend(dual, 0, 0, 1, &residual);
        phorl_dual_review(dual);
    }
    ASSERT_NEAR(x, 0.7, 1e-6);
    ASSERT_NEAR(phorl_dual_summarise(dual, 0).mean_multiplier, 2.3, 1e-5);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, finds_a_bound_and_its_multiplier);
}
