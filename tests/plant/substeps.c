/* The two integrators and the choice between them, against closed forms and published values. */
#include "plants.h"

#define TEXT(...) phorl_arena_text(&test_arena, __VA_ARGS__)

static phorl_status choose(const bench *b, double tolerance, phorl_substeps *substeps)
{
    *substeps = (phorl_substeps){0};
    return phorl_choose_substeps(b->plant, b->coefficients, b->now, 4, tolerance, substeps,
                                 &test_error);
}

/* The same plant and row, with the sub-steps chosen for them. */
static bench chosen(bench b, double tolerance)
{
    phorl_substeps substeps;
    ASSERT_OK(choose(&b, tolerance, &substeps));
    b.stepper = bench_with(b.plant, substeps).stepper;
    return b;
}

static bench from_three(const char *rate, phorl_substeps substeps)
{
    bench b = bench_with(plant_of(TEXT("sample_time: 1\nstates: [slow, x]\n"
                                       "equations:\n  d(slow): 0\n  d(x): %s\n",
                                       rate)),
                         substeps);
    bench_set(&b, "x", 0, 3);
    return b;
}

static double error_of_decay(double speed, phorl_substeps substeps)
{
    bench b = from_three(TEXT("-%.17g * x", speed), substeps);
    return fabs(bench_step(&b, "x") - 3 * exp(-speed));
}

START_TEST(the_chosen_sub_steps_are_enough_and_not_wasteful)
{
    static const double speeds[] = {0.01, 0.7, 3, 50, 2600, 1e9}, tolerance = 1e-5;
    for (int i = 0; i < PHORL_COUNT(speeds); i++) {
        bench b = chosen(from_three(TEXT("-%.17g * x", speeds[i]), (phorl_substeps){0}), tolerance);
        phorl_substeps substeps = b.stepper.substeps;
        double allowed = tolerance * 3 * (1 - exp(-speeds[i]));
        ck_assert(error_of_decay(speeds[i], substeps) <= allowed);
        ck_assert(speeds[i] > 0.1 || !substeps.implicit);
        ck_assert(speeds[i] < 100 || (substeps.implicit && substeps.count < 5));
        substeps.count /= 2;
        ck_assert(substeps.count == 0 || error_of_decay(speeds[i], substeps) > allowed);
    }
}
END_TEST

/* The solution is (cos t, sin t). The rates are nonlinear, coupled, and change with time. */
static double error_on_a_circle(phorl_substeps substeps)
{
    bench b = bench_with(plant_of("sample_time: 1\nstates: [x, y]\nequations:\n"
                                  "  d(x): -y * (x^2 + y^2) + x * y - sin(2 * elapsed) / 2\n"
                                  "  d(y): x + sin(elapsed)^2 - y^2\n"),
                         substeps);
    bench_set(&b, "x", 0, 1);
    return hypot(bench_step(&b, "x") - cos(1), bench_step(&b, "y") - sin(1));
}

START_TEST(both_methods_have_order_four)
{
    double coarse = error_on_a_circle((phorl_substeps){32, _i});
    ASSERT_NEAR(log2(coarse / error_on_a_circle((phorl_substeps){64, _i})), 4, 0.15);
}
END_TEST

START_TEST(one_implicit_step_damps_any_decay_and_the_fastest_fully)
{
    for (int decade = 1; decade <= 12; decade++)
        ck_assert(error_of_decay(pow(10, decade), (phorl_substeps){1, true}) <
                  3 * 10 / pow(10, decade));
}
END_TEST

/* Robertson's reactions, whose state at time 40 is in Hairer and Wanner's test set. */
START_TEST(stiff_kinetics_reach_their_published_state)
{
    bench b = bench_of(plant_of("sample_time: 40\nstates: [a, b, c]\nequations:\n"
                                "  d(a): 1e4 * b * c - 0.04 * a\n"
                                "  d(b): 0.04 * a - 1e4 * b * c - 3e7 * b^2\n"
                                "  d(c): 3e7 * b^2\n"),
                       0);
    bench_set(&b, "a", 0, 1);
    b = chosen(b, 1e-7);
    ASSERT_NEAR(bench_step(&b, "a"), 0.7158271, 1e-5);
    ASSERT_NEAR(bench_step(&b, "b"), 9.185535e-6, 1e-9);
    ASSERT_NEAR(bench_step(&b, "a") + bench_step(&b, "b") + bench_step(&b, "c"), 1, 1e-12);
}
END_TEST

/* Eliminating the hub first would fill the whole matrix. */
static double work_of_a_star(int arms)
{
    const char *states = "hub", *rates = "", *sum = "0";
    for (int i = 0; i < arms; i++) {
        states = TEXT("%s, x%d", states, i);
        rates = TEXT("%s  d(x%d): (hub - x%d)^3\n", rates, i, i);
        sum = TEXT("%s - (hub - x%d)^3", sum, i);
    }
    return phorl_substeps_work(
        plant_of(
            TEXT("sample_time: 1\nstates: [%s]\nequations:\n%s  d(hub): %s\n", states, rates, sum)),
        (phorl_substeps){1, true});
}

START_TEST(the_work_follows_the_entries_of_the_jacobian)
{
    ASSERT_NEAR(work_of_a_star(40) / work_of_a_star(10), 4, 0.5);
}
END_TEST

#define STEERED(range)                                                                             \
    "sample_time: 1\nstates: [x]\nactions: {u: {" range "}}\nequations: {d(x): u * (1 - x)}\n"

START_TEST(one_stiff_lane_or_one_stiff_end_of_a_range_is_enough)
{
    bench b = bench_of(plant_of(_i ? STEERED("range: [0, 1e7]") : STEERED("")), 0);
    bench_set(&b, "u", 0, 0.1);
    lanes_of(b.plant, b.now, "u")[2] = _i ? 0.1 : 1e7;
    b = chosen(b, 1e-4);
    ASSERT_NEAR(bench_step(&b, "x"), 1 - exp(-0.1), 1e-4);
    bench_set(&b, "u", 0, 1e7);
    ASSERT_NEAR(bench_step(&b, "x"), 1, 1e-3);
}
END_TEST

/* Dry friction stops the first lane at zero, where no adaptive method can go on. */
START_TEST(a_lane_that_chatters_is_still_judged)
{
    bench b = from_three("-4 * sign(x)", (phorl_substeps){0});
    for (int lane = 1; lane < PHORL_TILE; lane++)
        lanes_of(b.plant, b.now, "x")[lane] = 5;
    b = chosen(b, 1e-3);
    ASSERT_NEAR(bench_step(&b, "x"), 0, 0.02 * 4 * 2);
}
END_TEST

START_TEST(rates_that_cannot_be_integrated_are_refused_at_their_state)
{
    bench b = from_three("-9 * sqrt(x) - 1", (phorl_substeps){0});
    ASSERT_REFUSED(choose(&b, 1e-4, &(phorl_substeps){0}), "plant:5:3: 'x' becomes NaN");
    b = bench_of(plant_of("sample_time: 1\nstates: [x, y]\n"
                          "equations:\n  d(x): 1e5 * y\n  d(y): -1e5 * x - 0.1 * y\n"),
                 0);
    bench_set(&b, "x", 0, 3);
    ASSERT_REFUSED(choose(&b, 1e-4, &(phorl_substeps){0}), "plant:5:3: the rates are too fast");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, free_plants);
    tcase_add_test(tests, the_chosen_sub_steps_are_enough_and_not_wasteful);
    tcase_add_loop_test(tests, both_methods_have_order_four, 0, 2);
    tcase_add_test(tests, one_implicit_step_damps_any_decay_and_the_fastest_fully);
    tcase_add_test(tests, stiff_kinetics_reach_their_published_state);
    tcase_add_test(tests, the_work_follows_the_entries_of_the_jacobian);
    tcase_add_loop_test(tests, one_stiff_lane_or_one_stiff_end_of_a_range_is_enough, 0, 2);
    tcase_add_test(tests, a_lane_that_chatters_is_still_judged);
    tcase_add_test(tests, rates_that_cannot_be_integrated_are_refused_at_their_state);
}
