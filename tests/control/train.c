/* Trained controllers, driven on the line as this file simulates it. */
#include "../support/runs.h"

#include "base/random.h"
#include "run/run.h"

#define SETTINGS(algo)                                                                             \
    SET("model.members=3", "model.hidden=16", "policy.hidden=16", "policy.horizon=24",             \
        "policy.batch=64", (algo) ? "policy.algo=morel" : "policy.algo=mopo")

typedef struct record {
    double cost, level, above; /* means over the steps; the last is the share above `edge` */
} record;

/* Without a run, the move is -gain * x. Every drive meets the same noise. */
static record drive(const phorl_run *run, double gain, double edge)
{
    enum { STEPS = 4000 };
    phorl_controller *controller = run ? controller_of(run) : NULL;
    phorl_random random = phorl_random_stream(7, "noise", 0);
    record r = {0};
    double x = 0;
    for (int i = 0; i < STEPS; i++) {
        double u = -gain * x;
        if (controller)
            phorl_controller_step(controller, &x, NULL, &u);
        x = 0.8 * x + 0.5 * u + LINE_NOISE * phorl_random_normal(&random);
        r.cost += (x * x + 0.1 * u * u) / STEPS;
        r.level += x / STEPS;
        r.above += (double)(x > edge) / STEPS;
    }
    return r;
}

/* The Riccati recursion, where `weight` is that of the next state. */
static double optimal_gain(void)
{
    double weight = 1, gain = 0;
    for (int i = 0; i < 100; i++) {
        gain = 0.8 * 0.5 * weight / (0.1 + 0.25 * weight);
        weight = 1 + 0.1 * gain * gain + weight * pow(0.8 - 0.5 * gain, 2);
    }
    return gain;
}

static double score_of(const phorl_run *run)
{
    double logged = drive(NULL, 0.1, 0).cost, best = drive(NULL, optimal_gain(), 0).cost;
    return (logged - drive(run, 0, 0).cost) / (logged - best);
}

START_TEST(both_algorithms_come_near_the_linear_quadratic_optimum)
{
    phorl_run *run = trained(fitted_to(LINE_PLANT, SETTINGS(_i), csv_from(LINE_PROCESS, 1500, 1)));
    ASSERT_NEAR(score_of(run), 1, 0.03);
    ck_assert_str_eq(json_string_value(json_at(summary_of(run), "train.algo")),
                     _i ? "morel" : "mopo");
}
END_TEST

START_TEST(a_dataset_alone_is_enough)
{
    const phorl_plant *process = plant_from(LINE_PROCESS, NULL);
    const char *path = scratch_path("line.h5");
    ASSERT_OK(phorl_log_write(process, collected(process, 3000, 1), path, NULL, &test_error));
    phorl_run *run = trained(fitted_to(LINE_VARIABLES "reward: logged\n", SETTINGS(0), path));
    ck_assert_double_gt(score_of(run), 0.7);
}
END_TEST

/* Every step costs at least 10, so a trip that merely ended the episode would be the best move. */
START_TEST(tripping_is_never_attractive)
{
    phorl_run *run = trained(fitted_to(LINE_VARIABLES LINE_EQUATION
                                       "reward: -10 - (next(x) - 2)^2\nstop: x > 1.2\n",
                                       SETTINGS(_i), csv_from(LINE_PROCESS, 1500, 1)));
    record r = drive(run, 0, 1.2);
    ck_assert_double_lt(r.above, 0.002);
    ck_assert_double_gt(r.level, 0.2);
}
END_TEST

START_TEST(a_limit_is_kept_and_not_shunned)
{
    phorl_run *run = trained(fitted_to(LINE_VARIABLES LINE_EQUATION
                                       "reward: -(next(x) - 2)^2\nlimits: {top: x <= 0.8}\n",
                                       SETTINGS(_i), csv_from(LINE_PROCESS, 1500, 1)));
    record r = drive(run, 0, 0.8);
    ck_assert_double_lt(r.above, 0.02);
    ck_assert_double_gt(r.level, 0.8 - 4 * LINE_NOISE);
}
END_TEST

START_TEST(a_set_point_that_the_log_lacks_is_followed)
{
    phorl_run *run =
        trained(fitted_to(LINE_VARIABLES LINE_EQUATION "setpoints: {goal: {range: [-0.8, 0.8]}}\n"
                                                       "reward: -(next(x) - goal)^2\n",
                          SETTINGS(0), csv_from(LINE_PROCESS, 1500, 1)));
    phorl_controller *controller = controller_of(run);
    double seen[] = {0, 0.6}, u = 0;
    for (int i = 0; i < 30; i++) {
        ck_assert(phorl_controller_step(controller, seen, NULL, &u));
        seen[0] = 0.8 * seen[0] + 0.5 * u;
    }
    ASSERT_NEAR(seen[0], 0.6, 0.05);
    ck_assert(!phorl_controller_step(controller, (double[]){0, 5}, NULL, &u));
    ASSERT_HOLDS(phorl_controller_reason(controller), "goal");
}
END_TEST

START_TEST(training_needs_a_reward_that_is_a_number)
{
    const char *path = csv_from(LINE_PROCESS, 200, 1);
    phorl_run *run = fitted_to(LINE_VARIABLES, SET(QUICK_MODEL), path);
    phorl_controller *controller = NULL;
    ASSERT_REFUSED(phorl_run_train(run, NULL, &test_error), "`reward`");
    ASSERT_REFUSED(phorl_controller_create(run, &controller, &test_error), "train");
    run = fitted_to(LINE_VARIABLES "reward: log(x - 50)\n", SET(QUICK_MODEL), path);
    ASSERT_REFUSED(phorl_run_train(run, NULL, &test_error), "the reward is NaN");
}
END_TEST

static const char *const learners[] = {"mopo-sac", "morel-sac", "td3bc", "iql", "cql", "combo"};

static phorl_run *learned(int learner, const char *task, const char *setting)
{
    const char *const *settings =
        SET("model.members=3", "model.hidden=16", "model.epochs=20", "policy.hidden=16,16",
            "policy.horizon=12", "policy.batch=64", "policy.steps=1000", "policy.rate=0.003",
            "policy.imagined=16", "policy.samples=1", TEXT("policy.algo=%s", learners[learner]),
            setting);
    return trained(fitted_to(TEXT(LINE_VARIABLES LINE_EQUATION "%s", task), settings,
                             csv_from(LINE_PROCESS, 1500, 1)));
}

START_TEST(sac_finds_the_linear_quadratic_optimum)
{
    phorl_run *run = learned(_i, LINE_REWARD, "policy.steps=2500");
    ASSERT_NEAR(score_of(run), 1, 0.03);
    ASSERT_NEAR(number_at(summary_of(run), "train.updates"), 2500, 0);
    ck_assert_str_eq(json_string_value(json_at(summary_of(run), "train.algo")), learners[_i]);
}
END_TEST

/* The operator's level is 0, and so is the best one but for the limit. */
START_TEST(every_learner_answers_to_a_shaped_reward)
{
    record r = drive(learned(_i, "reward: -0.1 * u^2\nlimits: {top: x <= -0.3}\n", NULL), 0, -0.3);
    ck_assert_double_lt(r.level, -0.2);
    ck_assert_double_lt(r.above, 0.5);
}
END_TEST

START_TEST(tripping_is_never_attractive_to_sac)
{
    record r = drive(learned(_i, "reward: -100 - (next(x) - 2)^2\nstop: x > 1.2\n", NULL), 0, 1.2);
    ck_assert_double_lt(r.above, 0.002);
    ck_assert_double_gt(r.level, 0.2);
}
END_TEST

/* Every step costs, and the reward draws the policy far out of the log, where a halt would end the
 * cost. Without pessimism it goes there. */
START_TEST(halting_is_never_attractive)
{
    const char *task = "reward: -100 - (next(x) - 6)^2\n";
    phorl_run *bold = learned(1, task, "policy.pessimism=0");
    phorl_run *run = learned(1, task, TEXT("policy.pessimism=%g", 0.25 / bold->model->threshold));
    const json_t *curve = json_at(run->policy->report, "curve");
    double most_halted = 0;
    for (size_t row = 1; row < json_array_size(curve); row++)
        most_halted =
            fmax(most_halted, json_number_value(json_array_get(json_array_get(curve, row), 2)));
    ck_assert_double_gt(most_halted, 0.1);
    ck_assert_double_lt(number_at(summary_of(run), "train.in_model.halted"), 0.02);
    ASSERT_NEAR(drive(run, 0, 0).level, 0.5, 0.75);
    ck_assert_double_gt(drive(bold, 0, 0).level, 3);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, sac_finds_the_linear_quadratic_optimum, 0, 2);
    tcase_add_loop_test(tests, every_learner_answers_to_a_shaped_reward, 0, PHORL_COUNT(learners));
    tcase_add_loop_test(tests, tripping_is_never_attractive_to_sac, 0, 2);
    tcase_add_test(tests, halting_is_never_attractive);
    tcase_add_loop_test(tests, both_algorithms_come_near_the_linear_quadratic_optimum, 0, 2);
    tcase_add_test(tests, a_dataset_alone_is_enough);
    tcase_add_loop_test(tests, tripping_is_never_attractive, 0, 2);
    tcase_add_loop_test(tests, a_limit_is_kept_and_not_shunned, 0, 2);
    tcase_add_test(tests, a_set_point_that_the_log_lacks_is_followed);
    tcase_add_test(tests, training_needs_a_reward_that_is_a_number);
}
