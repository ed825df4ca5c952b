/* The planner, on the line, whose best moves are known. */
#include "../support/loop.h"

#include "run/run.h"

#define PLANNER QUICK_MODEL, "policy.steps=20", "policy.algo=mppi"

static phorl_run *line_run(const char *plant, const char *const *settings)
{
    return trained(fitted_to(plant, settings, csv_from(LINE_PROCESS, 1500, 1)));
}

/* The plant is taken to stay at x, so that the warm start can settle. */
static double move_at(const phorl_run *run, double x)
{
    phorl_controller *controller = controller_of(run);
    double move = NAN;
    for (int i = 0; i < 4; i++)
        ck_assert(phorl_controller_step(controller, &x, NULL, &move));
    return move;
}

/* The best feedback gain, if `tail` x^2 is the cost of all that follows the next state. */
static double gain_before(double tail)
{
    return 0.8 * 0.5 * (1 + tail) / (0.1 + 0.5 * 0.5 * (1 + tail));
}

START_TEST(it_finds_the_linear_quadratic_optimum)
{
    double tail = 0;
    for (int i = 0; i < 100; i++)
        tail = (1 + tail) * 0.8 * (0.8 - 0.5 * gain_before(tail));
    const phorl_run *run = line_run(LINE_PLANT, SET(PLANNER));
    ASSERT_NEAR((move_at(run, -0.7) - move_at(run, 0.7)) / 1.4, gain_before(tail), 0.1);
}
END_TEST

/* After its one step, a prior that makes no moves takes over. */
START_TEST(the_terminal_value_is_the_priors_return)
{
    const phorl_run *run = line_run(LINE_PLANT, SET(PLANNER, "policy.horizon=1", "policy.steps=0"));
    double tail = 0.8 * 0.8 / (1 - 0.8 * 0.8);
    ASSERT_NEAR((move_at(run, -0.7) - move_at(run, 0.7)) / 1.4, gain_before(tail), 0.06);
}
END_TEST

#define GREEDY LINE_VARIABLES LINE_EQUATION "reward: 0.1 * next(x) - 5\n"

START_TEST(a_trip_is_no_escape_from_negative_rewards)
{
    const phorl_run *run = line_run(GREEDY "stop: x > 2.5\n", SET(PLANNER, "policy.candidates=64"));
    line_outcome outcome =
        run_line(controller_of(run), (line_loop){0.8, 0.5, LINE_NOISE, 5, .steps = 100});
    ck_assert_double_lt(outcome.states.high, 2.5);
    ck_assert_double_gt(outcome.states.mean, 1);
}
END_TEST

/* The reward rises without end, to x = 7.5, and the log stops short of 2. */
START_TEST(pessimism_keeps_it_near_the_log)
{
    const char *algo = _i ? "policy.algo=morel-mppi" : "policy.algo=mppi";
    line_loop loop = {0.8, 0.5, LINE_NOISE, 20, .steps = 20};
    const phorl_run *bold =
        line_run(GREEDY, SET(PLANNER, algo, "policy.candidates=64", "policy.pessimism=0"));
    const phorl_run *wary =
        line_run(GREEDY, SET(PLANNER, algo,
                             _i ? "policy.pessimism=3.5" : "policy.pessimism=30000"));
    ck_assert_double_gt(run_line(controller_of(bold), loop).states.mean, 6);
    ck_assert_double_lt(run_line(controller_of(wary), loop).states.mean, 3);
}
END_TEST

START_TEST(a_stored_planner_makes_the_same_moves_within_its_limits)
{
    const phorl_run *run =
        trained(fitted_to(MIXER_PLANT, SET(PLANNER, "policy.horizon=6", "limits.sum=u + v <= 0.4"),
                          csv_from(mixer_process, 240, 1)));
    ASSERT_OK(phorl_run_save(run, scratch_path("run"), false, &test_error));
    phorl_controller *controllers[] = {controller_of(run),
                                       controller_of(opened(scratch_path("run"), NULL))};
    for (int time = 0; time < 12; time++) {
        double moves[2][2], observation[] = {0.02 * time, time == 5 ? NAN : 0.5, 0.1, 0.5};
        for (int i = 0; i < 2; i++)
            ck_assert(phorl_controller_step(controllers[i], observation, NULL, moves[i]) ==
                      (time != 5));
        ck_assert_mem_eq(moves[0], moves[1], sizeof *moves);
        ck_assert_double_le(moves[0][0] + moves[0][1], 0.4);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, it_finds_the_linear_quadratic_optimum);
    tcase_add_test(tests, the_terminal_value_is_the_priors_return);
    tcase_add_test(tests, a_trip_is_no_escape_from_negative_rewards);
    tcase_add_loop_test(tests, pessimism_keeps_it_near_the_log, 0, 2);
    tcase_add_test(tests, a_stored_planner_makes_the_same_moves_within_its_limits);
}
