/* What a fit finds in logs of plants that are known. */
#include "../support/runs.h"

#include "base/statistics.h"
#include "data/log.h"

#define SMALL "model.members=3", "model.hidden=16"

static const char free_line[] =
    LINE_VARIABLES "parameters: {a: {value: 0.4, fit: [0, 1]}, b: {value: 1.5, fit: [0.05, 3]}}\n"
                   "equations: {next(x): a * x + b * u}\n";

/* A one-step fit would put `a` near 0.7 under this much sensor noise. */
START_TEST(parameters_are_recovered_and_their_intervals_hold_the_truth)
{
    enum { LOGS = 12 };
    static const char *const names[] = {"a", "b"};
    static const double truth[] = {0.8, 0.5};
    const char *process =
        _i ? LINE_PLANT LINE_OPERATION("{process: 0.03, sensor: 0.2}", "-0.1 * x") : LINE_PROCESS;
    int held = 0;
    for (uint64_t seed = 0; seed < LOGS; seed++) {
        const json_t *summary =
            summary_of(fitted_to(free_line, SET(QUICK_MODEL), csv_from(process, 1000, seed)));
        for (int i = 0; i < PHORL_COUNT(names); i++) {
            const json_t *found = json_at(summary, TEXT("fit.parameters.%s", names[i]));
            ASSERT_NEAR(number_at(found, "value"), truth[i], 0.04);
            ck_assert_double_lt(number_at(found, "high") - number_at(found, "low"), 0.08);
            held += number_at(found, "low") < truth[i] && truth[i] < number_at(found, "high");
        }
    }
    ck_assert_int_ge(held, 2 * LOGS - 4);
}
END_TEST

START_TEST(a_dead_time_is_found)
{
    const char *late = LINE_VARIABLES LINE_REWARD
        "equations:\n  next(x): 0.8 * x + 0.5 * u[-3]\n" LINE_OPERATION("{process: 0.1}", "0");
    const json_t *fit =
        json_at(summary_of(fitted_to(LINE_PLANT, SET(SMALL), csv_from(late, 1500, 1))), "fit");
    ASSERT_NEAR(number_at(fit, "history.moves"), 3.5, 0.5);
    ASSERT_NEAR(number_at(fit, "held_out.x.one_step.model"), LINE_NOISE, 0.015);
    ck_assert_double_gt(number_at(fit, "held_out.x.one_step.physics"), 0.3);
}
END_TEST

START_TEST(an_unmeasured_state_is_tracked)
{
    enum { ROWS = 600, STATES = 3, W = 2 };
    phorl_run *run = fitted_to(MIXER_PLANT, SET(QUICK_MODEL), csv_from(mixer_process, ROWS, 1));
    const phorl_log *truth = collected(plant_from(mixer_process, NULL), ROWS, 2);
    const phorl_log *log = log_from(phorl_run_plant(run), csv_from(mixer_process, ROWS, 2));
    const double *mean = predicted(run, log, 1, 1).mean;
    phorl_tally errors = {0}, level = {0};
    for (size_t row = 0; row < ROWS; row++) {
        phorl_tally_add(&errors, mean[row * STATES + W] - phorl_log_row(truth, row)[W]);
        phorl_tally_add(&level, phorl_log_row(truth, row)[W]);
    }
    ck_assert_double_lt(phorl_tally_rms(&errors), 0.15 * phorl_tally_sd(&level));
    ASSERT_NEAR(number_at(summary_of(run), "fit.parameters.lag.value"), 4, 0.3);
}
END_TEST

typedef struct forecast {
    double mean, epistemic;
} forecast;

/* One step of a plant with the line's variables. */
static forecast forecast_from(const phorl_run *run, double x, double u)
{
    phorl_log *log = NULL;
    const double *columns[] = {(double[]){x, x}, (double[]){u, u}, (double[]){0, 0}};
    ASSERT_OK(phorl_log_create(phorl_run_plant(run), SET("x", "u", "reward"), columns, 3, 2, &log,
                               &test_error));
    phorl_prediction p = predicted(run, log, 1, 1);
    phorl_log_free(log);
    return (forecast){p.mean[1], p.epistemic[1]};
}

#define BEND "equations: {next(x): 0.8 * x + 0.5 * u - 0.3 * sin(3 * x)}\n"
#define BEND_SETTINGS SET(SMALL, "model.history=0")
static const char bent_line[] =
    LINE_VARIABLES LINE_REWARD BEND LINE_OPERATION("{process: 0.02}", "-0.8 * x");

static void assert_follows_the_bend(const phorl_run *run, double tolerance)
{
    for (int i = -3; i <= 3; i++)
        ASSERT_NEAR(forecast_from(run, 0.2 * i, -0.1 * i).mean, 0.11 * i - 0.3 * sin(0.6 * i),
                    tolerance);
}

/* With no epochs the network learns nothing, so only the term can follow the bend. */
START_TEST(a_learned_term_is_recovered)
{
    phorl_run *run = fitted_to(LINE_VARIABLES "learned: {loss: {of: [x]}}\n"
                                              "equations: {next(x): 0.8 * x + 0.5 * u - loss}\n",
                               SET(SMALL, "model.epochs=0"), csv_from(bent_line, 800, 1));
    assert_follows_the_bend(run, 0.01);
    ASSERT_NEAR(number_at(summary_of(run), "fit.held_out.x.one_step.physics"), 0.02, 0.005);
}
END_TEST

START_TEST(the_residual_learns_what_the_physics_lacks)
{
    phorl_run *run =
        fitted_to(_i ? LINE_PLANT : LINE_VARIABLES, BEND_SETTINGS, csv_from(bent_line, 3000, 1));
    assert_follows_the_bend(run, 0.025);
    const json_t *errors = json_at(summary_of(run), "fit.held_out.x.one_step");
    ck_assert_double_lt(number_at(errors, "model"), 0.2 * number_at(errors, "no_change"));
    ck_assert(_i ? number_at(errors, "physics") > 0.1 : !json_object_get(errors, "physics"));
}
END_TEST

START_TEST(a_state_without_an_equation_is_left_to_the_residual)
{
    const char *plant = "sample_time: 2 s\nstates: [x, y]\nactions: [u, v]\ninputs: [q]\n"
                        "equations: {next(y): 0.7 * y + 0.3 * v}\n";
    const json_t *errors = json_at(
        summary_of(fitted_to(plant, SET(SMALL), csv_from(mixer_process, 1500, 1))), "fit.held_out");
    ck_assert_double_lt(number_at(errors, "x.one_step.model"),
                        0.5 * number_at(errors, "x.one_step.no_change"));
    ASSERT_NEAR(number_at(errors, "y.one_step.model"), 0.02, 0.004);
}
END_TEST

static double bend_at(const phorl_run *run, double x)
{
    return forecast_from(run, x - 0.5, 0).mean - 2 * forecast_from(run, x, 0).mean +
           forecast_from(run, x + 0.5, 0).mean;
}

START_TEST(far_from_the_data_the_network_fades_and_the_members_part)
{
    phorl_run *run = fitted_to(LINE_PLANT, BEND_SETTINGS, csv_from(bent_line, 3000, 1));
    ck_assert_double_gt(bend_at(run, 0.5), 0.3);
    ASSERT_NEAR(bend_at(run, 8), 0, 1e-3);
    ASSERT_NEAR(bend_at(run, -8), 0, 1e-3);
    double inside = forecast_from(run, 0.1, 0).epistemic;
    ck_assert_double_gt(forecast_from(run, 8, 0).epistemic, 10 * inside);
    ck_assert_double_gt(forecast_from(run, -8, 0).epistemic, 10 * inside);
}
END_TEST

/* The variance of an AR(1) process after k steps is s^2 (1 - a^2k) / (1 - a^2). */
START_TEST(the_spread_is_calibrated_and_grows_as_an_autoregression)
{
    enum { ROWS = 2000 };
    static const int horizons[] = {1, 3, 12};
    phorl_run *run = fitted_to(LINE_PLANT, SET(SMALL), csv_from(LINE_PROCESS, ROWS, 1));
    const phorl_log *log = log_from(phorl_run_plant(run), csv_from(LINE_PROCESS, ROWS, 2));
    for (int i = 0; i < PHORL_COUNT(horizons); i++) {
        phorl_prediction p = predicted(run, log, horizons[i], 1);
        phorl_tally scores = {0}, spread = {0};
        for (const phorl_segment *s = log->segments; s < log->segments + log->segment_count; s++)
            for (size_t row = s->first + (size_t)horizons[i]; row < s->first + s->rows; row++) {
                phorl_tally_add(&scores, (phorl_log_row(log, row)[0] - p.mean[row]) / p.sd[row]);
                phorl_tally_add(&spread, p.aleatoric[row]);
                ASSERT_NEAR(p.sd[row], hypot(p.epistemic[row], p.aleatoric[row]), 1e-12);
            }
        double expected = LINE_NOISE * sqrt((1 - pow(0.64, horizons[i])) / (1 - 0.64));
        ASSERT_NEAR(phorl_tally_rms(&spread), expected, 0.07 * expected);
        ASSERT_NEAR(phorl_tally_rms(&scores), 1, 0.12);
    }
}
END_TEST

START_TEST(a_free_run_uses_no_measurement_after_the_warm_up)
{
    enum { ROWS = 50, WARMUP = 7 };
    phorl_run *run =
        fitted_to(LINE_PLANT, SET(QUICK_MODEL, "model.history=2"), csv_from(LINE_PROCESS, 1000, 1));
    phorl_log *log = log_from(phorl_run_plant(run), csv_from(LINE_PROCESS, ROWS, 2));
    for (size_t row = WARMUP; row < ROWS; row++)
        phorl_log_row(log, row)[0] = 100;
    const double *mean = predicted(run, log, PHORL_FREE_RUN, WARMUP).mean;
    double x = 0;
    for (size_t row = 0; row < ROWS; row++) {
        x = row < WARMUP ? phorl_log_row(log, row)[0]
                         : 0.8 * x + 0.5 * phorl_log_row(log, row - 1)[1];
        ASSERT_NEAR(mean[row], x, row < WARMUP ? 0 : 0.08);
    }
}
END_TEST

START_TEST(a_test_log_is_scored_and_guides_nothing)
{
    enum { ROWS = 400 };
    const phorl_plant *plant = plant_from(free_line, SET(SMALL));
    const phorl_log *log = log_from(plant, csv_from(LINE_PROCESS, ROWS, 1));
    const phorl_log *test = log_from(plant, csv_from(bent_line, 100, 2));
    phorl_run *tested = NULL;
    ASSERT_OK(phorl_run_fit(plant, log, test, NULL, &tested, &test_error));
    phorl_prediction with = predicted(tested, log, 4, 1);
    phorl_prediction without = predicted(fitted(plant, log), log, 4, 1);
    ck_assert_mem_eq(with.mean, without.mean, ROWS * sizeof(double));
    ck_assert_mem_eq(with.sd, without.sd, ROWS * sizeof(double));
    const double *mean = predicted(tested, test, 1, 1).mean;
    phorl_tally errors = {0};
    for (size_t row = 1; row < test->rows; row++)
        phorl_tally_add(&errors, mean[row] - phorl_log_row(test, row)[0]);
    ASSERT_NEAR(number_at(summary_of(tested), "fit.test.x.one_step.model"),
                phorl_tally_rms(&errors), 1e-8);
    phorl_run_free(tested);
}
END_TEST

/* The log has no set point, so both the fit and a prediction put it mid-range. */
START_TEST(a_missing_set_point_does_not_make_the_log_unfamiliar)
{
    phorl_run *run =
        fitted_to(LINE_VARIABLES "setpoints: {goal: {range: [400, 500]}}\nreward: logged\n",
                  BEND_SETTINGS, csv_from(bent_line, 3000, 1));
    assert_follows_the_bend(run, 0.05);
}
END_TEST

START_TEST(fixed_counts_give_exact_updates)
{
    phorl_run *run = fitted_to(
        LINE_PLANT, SET(SMALL, "model.epochs=7", "model.batch=50", QUICK_POLICY, "policy.steps=13"),
        csv_from(LINE_PROCESS, 500, 1));
    const json_t *summary = summary_of(trained(run));
    ASSERT_NEAR(number_at(summary, "fit.updates"),
                7 * ceil(number_at(summary, "fit.transitions.train") / 50), 0);
    ASSERT_NEAR(number_at(summary, "train.updates"), 13, 0);
    ASSERT_NEAR(number_at(summary, "train.kept_update"), 13, 0);
}
END_TEST

/* The thermometers' noise is about 0.1 K, and a linear model runs free at about 1 K. */
START_TEST(a_measured_board_is_fitted)
{
    const char *path = measured_log("tclab/tclab_prbs.csv");
    if (!path)
        return;
    const json_t *errors =
        json_at(summary_of(fitted_to(file_text("configs/tclab.yaml", NULL), SET(SMALL), path)),
                "fit.held_out");
    for (int i = 1; i <= 2; i++) {
        const json_t *free_run = json_at(errors, TEXT("T%d.free_run", i));
        ck_assert_double_lt(number_at(free_run, "model"), 1);
        ck_assert_double_lt(number_at(free_run, "model"), 0.6 * number_at(free_run, "no_change"));
        ck_assert_double_lt(number_at(free_run, "model"), 1.05 * number_at(free_run, "physics"));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, parameters_are_recovered_and_their_intervals_hold_the_truth, 0, 2);
    tcase_add_test(tests, a_dead_time_is_found);
    tcase_add_test(tests, an_unmeasured_state_is_tracked);
    tcase_add_test(tests, a_learned_term_is_recovered);
    tcase_add_loop_test(tests, the_residual_learns_what_the_physics_lacks, 0, 2);
    tcase_add_test(tests, a_state_without_an_equation_is_left_to_the_residual);
    tcase_add_test(tests, far_from_the_data_the_network_fades_and_the_members_part);
    tcase_add_test(tests, the_spread_is_calibrated_and_grows_as_an_autoregression);
    tcase_add_test(tests, a_free_run_uses_no_measurement_after_the_warm_up);
    tcase_add_test(tests, a_test_log_is_scored_and_guides_nothing);
    tcase_add_test(tests, a_missing_set_point_does_not_make_the_log_unfamiliar);
    tcase_add_test(tests, fixed_counts_give_exact_updates);
    tcase_add_test(tests, a_measured_board_is_fitted);
}
