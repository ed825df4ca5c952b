/* Controllers on plants that have moved since they were logged. */
#include "../support/loop.h"

#include "run/run.h"

#define HIGH_LINE(reward) LINE_VARIABLES LINE_EQUATION "reward: " reward "\n"
#define TRACKING HIGH_LINE("-(next(x) - 4)^2")
#define NEAR_FOUR                                                                                  \
    "process:\n  steps: 100\n  start: {x: {normal: [4, 0.5]}}\n  noise: {x: {process: 0.1}}\n"     \
    "  operator: {u: {move: 1.6 + 0.3 * (4 - x), dither: 0.6}}\n"

static phorl_run *run_for(const char *plant, const char *process, const char *algo)
{
    return trained(
        fitted_to(plant,
                  SET(QUICK_MODEL, "policy.hidden=6", "policy.horizon=10", "policy.steps=40",
                      "policy.batch=64", "policy.candidates=64", TEXT("policy.algo=%s", algo)),
                  csv_from(process, 1000, 1)));
}

static double rest_of(const phorl_run *run, line_loop loop)
{
    return run_line(controller_of(run), loop).states.mean;
}

static const char *const algorithms[] = {"mopo", "bc", "mppi"};

START_TEST(a_change_of_gain_leaves_no_steady_error)
{
    phorl_run *run = run_for(TRACKING, TRACKING NEAR_FOUR, algorithms[_i]);
    line_loop loop = {0.8, 0.5, LINE_NOISE, .settling = 150, .steps = 300};
    double usual = rest_of(run, loop);
    for (int sign = -1; sign <= 1; sign += 2) {
        loop.gain = 0.5 * (1 + 0.15 * sign);
        ASSERT_NEAR(rest_of(run, loop), usual, 0.3 * LINE_NOISE);
    }
    run->plant->policy.drift = PHORL_OFF;
    ck_assert_double_gt(rest_of(run, loop), usual + 0.5 * LINE_NOISE);
}
END_TEST

#define TANK LINE_VARIABLES "equations: {next(x): x + 0.5 * u - 0.8}\nreward: -(next(x) - 4)^2\n"

START_TEST(an_integrating_state_is_held_and_a_stored_run_does_the_same)
{
    phorl_run *run = run_for(TANK, TANK NEAR_FOUR, "mopo");
    ASSERT_OK(phorl_run_save(run, scratch_path("run"), false, &test_error));
    line_loop loop = {1, 0.425, LINE_NOISE, .settling = 150, .steps = 1000, .load = 0.8};
    ASSERT_NEAR(rest_of(run, loop), 4, 0.3 * LINE_NOISE);
    ASSERT_NEAR(rest_of(opened(scratch_path("run"), NULL), loop), rest_of(run, loop), 0);
}
END_TEST

/* The followed moves put x on its target, and each ignored one lets it fall a fifth of the way. */
START_TEST(ignored_advice_is_not_taken_for_drift)
{
    phorl_run *run = run_for(TRACKING, TRACKING NEAR_FOUR, "mopo");
    line_loop loop = {0.8, 0.5, LINE_NOISE, 50, 1000, .ignored = 0.5, .usual = 1.2};
    double advised = rest_of(run, loop);
    ASSERT_NEAR(advised, (4 + 0.2 * 3) / (2 - 0.8), 0.05);
    run->plant->policy.drift = PHORL_OFF;
    ASSERT_NEAR(rest_of(run, loop), advised, 0.01);
}
END_TEST

/* The best move is 1.5 whatever is added to the state. */
START_TEST(a_state_without_a_target_is_left_where_it_goes)
{
    phorl_run *run = run_for(HIGH_LINE("0.2 * next(x) - u^2 / 6"), TRACKING NEAR_FOUR, "mopo");
    line_loop loop = {0.8, 0.5, LINE_NOISE, .settling = 150, .steps = 300};
    double usual = rest_of(run, loop);
    loop.load = 0.2;
    ASSERT_NEAR(rest_of(run, loop), usual - 0.2 / (1 - 0.8), 0.05);
}
END_TEST

#define OVEN(wall, gain)                                                                           \
    "sample_time: 1\nstates: {x: {}, w: " wall "}\nactions: {u: {range: [-3, 3]}}\n"               \
    "equations: {next(w): 0.8 * w + 0.2 * " gain " * u, next(x): 0.9 * x + 0.25 * w}\n"            \
    "reward: -(next(x) - 4)^2\n"
#define OVEN_OPERATION(steps)                                                                      \
    "process:\n  steps: " steps "\n  start: {x: 4, w: 1.6}\n  noise: {x: {process: 0.02}}\n"       \
    "  operator: {u: {move: 1.6 + 0.3 * (4 - x), dither: 0.6}}\n"                                  \
    "evaluate: {episodes: 2, best_steps: 0}\n"

static double error_on(const phorl_run *run, const char *process)
{
    char *summary = NULL;
    ASSERT_OK(phorl_run_evaluate(run, plant_from(process, NULL), &(phorl_options){.threads = 1},
                                 &summary, &test_error));
    double error = number_at(json_from(summary), "policy.tracking.x.rmse");
    phorl_text_free(summary);
    return error;
}

START_TEST(drift_is_followed_through_an_unmeasured_state)
{
    phorl_run *run = run_for(OVEN("{measured: false, initial: 0.4 * x}", "1"),
                             OVEN("{}", "1") OVEN_OPERATION("100"), "bc");
    double usual = error_on(run, OVEN("{}", "1") OVEN_OPERATION("3000"));
    ck_assert_double_lt(error_on(run, OVEN("{}", "0.85") OVEN_OPERATION("3000")), 1.5 * usual);
    run->plant->policy.drift = PHORL_OFF;
    ck_assert_double_gt(error_on(run, OVEN("{}", "0.85") OVEN_OPERATION("3000")), 4 * usual);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_change_of_gain_leaves_no_steady_error, 0, PHORL_COUNT(algorithms));
    tcase_add_test(tests, an_integrating_state_is_held_and_a_stored_run_does_the_same);
    tcase_add_test(tests, ignored_advice_is_not_taken_for_drift);
    tcase_add_test(tests, a_state_without_a_target_is_left_where_it_goes);
    tcase_add_test(tests, drift_is_followed_through_an_unmeasured_state);
}
