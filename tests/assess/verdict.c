/* The verdict, on the line x' = 0.8 x + 0.5 u + noise, whose returns have closed forms. */
#include "../support/runs.h"

#include "control/policy.h"
#include "run/run.h"

#define SMALL "model.hidden=8", "policy.hidden=12", "policy.batch=64", "policy.horizon=20"
#define LONG_OPERATION(start, noise, move, dither)                                                 \
    "process:\n  steps: 500\n  start: {x: 0}\n  noise: {x: {process: " noise "}}\n" start          \
    "  operator: {u: {move: '" move "', dither: " dither "}}\n"

static phorl_run *run_on(const char *plant, const char *process, size_t rows, const char *setting)
{
    return trained(fitted_to(plant, SET(SMALL, setting), csv_from(process, rows, 1)));
}

/* Of u = -gain * x + dither, in the steady state. */
static double reward_of(double gain, double dither, double noise)
{
    double pole = 0.8 - 0.5 * gain,
           variance = (noise * noise + 0.25 * dither * dither) / (1 - pole * pole);
    return -variance - 0.1 * (gain * gain * variance + dither * dither);
}

static double best_reward(double noise)
{
    double best = -INFINITY;
    for (int i = 0; i < 300; i++)
        best = fmax(best, reward_of(0.01 * i, 0, noise));
    return best;
}

static void assert_holds(const json_t *summary, const char *gain, double truth, double width)
{
    const json_t *interval = json_at(summary, gain);
    ck_assert_double_lt(number_at(interval, "low"), truth);
    ck_assert_double_gt(number_at(interval, "high"), truth);
    ck_assert_double_lt(number_at(interval, "high") - number_at(interval, "low"),
                        width * fabs(truth));
}

static bool gives_reason(const phorl_run *run, const char *words)
{
    const json_t *reasons = json_at(summary_of(run), "reasons");
    for (size_t i = 0; i < json_array_size(reasons); i++)
        if (strstr(json_string_value(json_array_get(reasons, i)), words))
            return true;
    return false;
}

START_TEST(a_real_gain_is_better_and_its_intervals_hold_the_closed_form)
{
    const phorl_run *run =
        run_on(LINE_PLANT, LINE_PLANT LONG_OPERATION("", "0.3", "-0.1 * x", "0.4"), 4000,
               "policy.algo=auto");
    const json_t *summary = summary_of(run);
    ck_assert_str_eq(phorl_run_verdict(run), "better");
    assert_holds(summary, "gain", best_reward(0.3) - reward_of(0.1, 0.4, 0.3), 0.5);
    assert_holds(summary, "evidence.gain_by_fitted_q", best_reward(0.3) - reward_of(0.1, 0.4, 0.3),
                 0.6);
    assert_holds(summary, "evidence.gain_over_clone", best_reward(0.3) - reward_of(0.1, 0, 0.3),
                 0.7);
    ASSERT_NEAR(number_at(summary, "evidence.return_misfit.estimate"), 0, 0.03);
    ASSERT_NEAR(number_at(summary, "evidence.effects.u"), 1, 0.15);
}
END_TEST

/* The operator's gain is the best one, so all that can be won is its dither. */
START_TEST(a_few_short_episodes_cannot_rule_out_a_trip)
{
    const char *process = LINE_PLANT "process:\n  steps: 30\n  start: {x: {uniform: [-1, 1]}}\n"
                                     "  noise: {x: {process: 0.3}}\n"
                                     "  operator: {u: {move: '-0.1 * x', dither: 0.4}}\n";
    const phorl_run *few = run_on(LINE_PLANT "stop: x > 9\n", process, 300, "policy.algo=mopo");
    ck_assert_str_eq(phorl_run_verdict(few), "unproven");
    ck_assert(gives_reason(few, "too few episodes"));
    const phorl_run *many = run_on(LINE_PLANT "stop: x > 9\n", process, 3000, "policy.algo=mopo");
    ck_assert_str_eq(phorl_run_verdict(many), "better");
}
END_TEST

START_TEST(a_log_too_short_to_cross_check_proves_nothing)
{
    const phorl_run *run =
        run_on(LINE_PLANT, LINE_PLANT LONG_OPERATION("", "0.3", "-0.1 * x", "0.4"), 100,
               "policy.algo=mopo");
    ck_assert_str_eq(phorl_run_verdict(run), "unproven");
    ck_assert(gives_reason(run, "too short to check"));
}
END_TEST

START_TEST(taking_out_the_dither_is_no_achievement)
{
    const phorl_run *run =
        run_on(LINE_PLANT, LINE_PLANT LONG_OPERATION("", "0.3", "-1.2 * x", "0.4"), 3000,
               "policy.algo=auto");
    ck_assert_str_eq(phorl_run_verdict(run), "unproven");
    ck_assert_double_gt(number_at(summary_of(run), "gain.low"), 0);
}
END_TEST

START_TEST(a_bad_policy_is_worse)
{
    phorl_run *run = trained(
        fitted_to(LINE_PLANT, SET(SMALL, "policy.steps=0"), csv_from(LINE_PROCESS, 1000, 1)));
    ck_assert_ptr_null(phorl_run_verdict(run));
    run->policy->weights[run->policy->weight_count - 1] += 0.2F; /* a steady push off target */
    ASSERT_OK(phorl_run_judge(run, NULL, &test_error));
    ck_assert_str_eq(phorl_run_verdict(run), "worse");
}
END_TEST

START_TEST(without_excitation_the_run_keeps_to_the_log_and_asks_for_a_test)
{
    const char *plant = "sample_time: 2\nstates: [x]\nactions: {u: {range: [-3, 3], max_change: "
                        "0.5}}\n" LINE_EQUATION LINE_REWARD "limits: {band: -1.2 <= x <= 1.2}\n";
    const phorl_run *run =
        run_on(plant, TEXT("%s%s", plant, LONG_OPERATION("", "0.1", "-0.4 * x", "0")), 1500,
               "policy.algo=auto");
    ck_assert_str_eq(phorl_run_verdict(run), "unproven");
    ck_assert(gives_reason(run, "cannot show what u does"));
    double action = 0;
    phorl_controller_step(controller_of(run), (double[]){0.2}, NULL, &action);
    ASSERT_NEAR(action, -0.08, 0.01);
    ASSERT_OK(phorl_run_save(run, scratch_path("run"), false, &test_error));
    const char *line = file_text(scratch_path("run/plant_test.csv"), NULL);
    ck_assert_int_eq(strncmp(line, "time,u\n", 7), 0);
    double x = 0, before = 0, swing = 0;
    for (int row = 0; (line = strchr(line, '\n'))[1]; row++) {
        char *end = NULL;
        ASSERT_NEAR(strtod(++line, &end), 2 * row, 0);
        double u = strtod(end + 1, NULL);
        ASSERT_NEAR(u, before, 0.52);
        ASSERT_NEAR(x = 0.8 * x + 0.5 * u, 0, 1.2);
        swing = fmax(swing, fabs(before = u));
    }
    ck_assert_double_gt(swing, 0.1);
}
END_TEST

/* The operator cancels an upset that the log lacks, so the moves seem to do nothing. */
START_TEST(a_hidden_disturbance_is_suspected)
{
    const char *process = LINE_VARIABLES
        "inputs: [upset]\nequations: {next(x): 0.8 * x + 0.5 * (u + upset)}\n" LINE_REWARD
            LONG_OPERATION("  signals: {upset: {normal: [0, 0.7], hold: 1}}\n", "0.05",
                           "-upset - 0.2 * x", "0.05");
    const phorl_run *run =
        run_on(LINE_PLANT, process, 2000, _i ? "policy.algo=mopo" : "policy.algo=auto");
    ck_assert_str_eq(phorl_run_verdict(run), "unproven");
    ck_assert(gives_reason(run, "countering something"));
    ck_assert_str_eq(json_string_value(json_at(summary_of(run), "train.algo")), _i ? "mopo" : "bc");
}
END_TEST

/* The operator is a PI controller, whose integral the clone has to find in the history. */
START_TEST(the_clone_earns_about_what_the_operator_does_without_dither)
{
    const char *plant =
        LINE_VARIABLES "setpoints: [goal]\n" LINE_EQUATION "reward: -(next(x) - goal)^2\n";
    const char *process = TEXT("%sprocess:\n  steps: 100\n  start: {x: 0}\n  signals: {goal: "
                               "{uniform: [-1, 1], hold: 25}}\n"
                               "  noise: {x: {process: 0.03}}\n  operator:\n    u: {move: 0.4 * "
                               "(goal - x) + sum, dither: 0.15}\n"
                               "    next(sum): sum + 0.15 * (goal - x)\n",
                               plant);
    const phorl_run *run = run_on(plant, process, 3000, "policy.algo=bc");
    char *text = NULL;
    ASSERT_OK(phorl_run_evaluate(run, plant_from(process, SET("evaluate.best_steps=0")), NULL,
                                 &text, &test_error));
    const json_t *report = json_from(text);
    phorl_text_free(text);
    ASSERT_NEAR(number_at(report, "policy.return.estimate") /
                    number_at(report, "operator.return.estimate"),
                1, 0.15);
    ck_assert_str_eq(phorl_run_verdict(run), "unproven");
}
END_TEST

/* The physics has the move's push, and lacks most of what holds the plant back. */
START_TEST(physics_with_too_little_damping_is_not_taken_for_a_hidden_disturbance)
{
    const phorl_run *run =
        run_on(LINE_VARIABLES "equations: {next(x): 0.99 * x + 0.5 * u}\n" LINE_REWARD,
               LINE_PLANT LONG_OPERATION("", "0.1", "-0.1 * x", "0.4"), 1000, "policy.algo=bc");
    ASSERT_NEAR(number_at(summary_of(run), "evidence.effects.u"), 1, 0.1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, physics_with_too_little_damping_is_not_taken_for_a_hidden_disturbance);
    tcase_add_test(tests, a_real_gain_is_better_and_its_intervals_hold_the_closed_form);
    tcase_add_test(tests, a_few_short_episodes_cannot_rule_out_a_trip);
    tcase_add_test(tests, a_log_too_short_to_cross_check_proves_nothing);
    tcase_add_test(tests, taking_out_the_dither_is_no_achievement);
    tcase_add_test(tests, a_bad_policy_is_worse);
    tcase_add_test(tests, without_excitation_the_run_keeps_to_the_log_and_asks_for_a_test);
    tcase_add_loop_test(tests, a_hidden_disturbance_is_suspected, 0, 2);
    tcase_add_test(tests, the_clone_earns_about_what_the_operator_does_without_dither);
}
