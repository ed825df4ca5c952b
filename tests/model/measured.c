/* What a real log hides: states, parameters that differ by episode, outputs, lab values, gaps. */
#include "../support/runs.h"

#include "run/run.h"

#define SMALL "model.members=2", "model.hidden=4"
#define QUICK SET("model.members=2", "model.hidden=4", "model.epochs=0", QUICK_POLICY)
#define VARIABLES "sample_time: 1\nactions: {u: {range: [-3, 3]}}\n"
#define OPEN_LOOP "  operator: {u: {move: 0, dither: 1, hold: 4}}\n"

static double parameter(const phorl_run *run, const char *name)
{
    return number_at(summary_of(run), TEXT("fit.parameters.%s.value", name));
}

#define VARYING                                                                                    \
    VARIABLES "states: {x: {}, gain: {measured: false, initial: 0.5}}\n"                           \
              "equations: {next(x): 0.8 * x + gain * u, next(gain): gain}\n"
#define WITH_GAINS(range)                                                                          \
    VARYING "process:\n  steps: 60\n  start: {x: 0, gain: {uniform: " range "}}\n"                 \
            "  noise: {x: {process: 0.02}}\n" OPEN_LOOP

START_TEST(a_parameter_that_differs_by_episode_is_found_in_a_new_one)
{
    const phorl_run *run = fitted_to(VARYING, QUICK, csv_from(WITH_GAINS("[0.25, 0.75]"), 600, 1));
    const phorl_log *log = log_from(run->plant, csv_from(WITH_GAINS("[0.7, 0.7]"), 61, 2));
    phorl_prediction prediction = predicted(run, log, PHORL_FREE_RUN, 15);
    ASSERT_NEAR(prediction.mean[1], 0.5, 1e-12);
    ASSERT_NEAR(prediction.mean[2 * 14 + 1], 0.7, 0.02);
}
END_TEST

/* A cell: the voltage answers the current of its own row, and is all that is measured. */
#define CELL                                                                                       \
    VARIABLES "states: {charge: {measured: false, initial: 0}}\n"                                  \
              "outputs: {V: {equals: 3 + 0.5 * charge + R * u}}\n"                                 \
              "equations: {next(charge): 0.9 * charge + 0.1 * u}\n"

START_TEST(an_output_answers_its_own_rows_move)
{
    const char *path =
        csv_from(CELL "parameters: {R: 0.2}\nprocess:\n  steps: 100\n" OPEN_LOOP, 300, 1);
    const phorl_run *run =
        fitted_to(CELL "parameters: {R: {value: 0.05, fit: [0, 1]}}\n", QUICK, path);
    const phorl_log *log = log_from(run->plant, path);
    const double *mean = predicted(run, log, PHORL_FREE_RUN, 1).mean;
    double charge = 0;
    ASSERT_NEAR(parameter(run, "R"), 0.2, 1e-4);
    for (size_t row = 0; row < 100; row++) {
        double u = phorl_log_row(log, row)[2];
        ASSERT_NEAR(phorl_log_row(log, row)[1], 3 + 0.5 * charge + 0.2 * u, 1e-9);
        ASSERT_NEAR(mean[2 * row + 1], 3 + 0.5 * charge + 0.2 * u, 1e-3);
        charge = 0.9 * charge + 0.1 * u;
    }
}
END_TEST

/* The quality is a slow sum of the moves, and shows in nothing else. */
#define QUALITY(how)                                                                               \
    VARIABLES "states: {x: {}, q: {measured: " how ", initial: 0}}\n"                              \
              "equations: {next(x): 0.5 * x + u, next(q): 0.98 * q + yield * u}\n"                 \
              "reward: -(next(q) - 1)^2\n"

static double move_at(int row)
{
    return sin(0.13 * row) + 0.5 * cos(0.71 * row);
}

static const char *quality_log(int rows, int lab_every, int bad_row)
{
    const char *text = "x,q,u\n";
    double x = 0, q = 0;
    for (int row = 0; row < rows; row++) {
        text = TEXT("%s%s,%s,%.17g\n", text, row == bad_row ? "Bad" : TEXT("%.17g", x),
                    row % lab_every == lab_every - 1 ? TEXT("%.17g", q) : "", move_at(row));
        x = 0.5 * x + move_at(row);
        q = 0.98 * q + 0.3 * move_at(row);
    }
    return scratch_file("quality.csv", text);
}

START_TEST(lab_values_fit_the_physics_and_reach_the_controller)
{
    phorl_run *run =
        trained(fitted_to(QUALITY("sometimes") "parameters: {yield: {value: 0.1, fit: [0, 1]}}\n",
                          QUICK, quality_log(300, 20, -1)));
    ASSERT_NEAR(parameter(run, "yield"), 0.3, 1e-3);
    double moves[2];
    for (int told = 0; told < 2; told++) {
        phorl_controller *controller = controller_of(run);
        phorl_controller_step(controller, &(double){0}, NULL, &moves[told]);
        ASSERT_OK(phorl_controller_lab(controller, "q", told ? 3 : NAN, &test_error));
        ck_assert(phorl_controller_step(controller, &(double){0}, &(double){0}, &moves[told]));
        ASSERT_REFUSED(phorl_controller_lab(controller, "x", 1, &test_error),
                       "measured: sometimes");
    }
    ck_assert_double_gt(fabs(moves[1] - moves[0]), 1e-3);
}
END_TEST

/* Across the bad row the estimate goes on, with the last sound move held. */
START_TEST(an_estimate_is_carried_over_a_short_gap)
{
    const phorl_run *run =
        fitted_to(QUALITY("false") "parameters: {yield: 0.3}\n", QUICK, quality_log(100, 1000, 20));
    double q = 0;
    for (int row = 0; row < 21; row++)
        q = 0.98 * q + 0.3 * move_at(PHORL_MIN(row, 19));
    ck_assert_double_gt(fabs(q), 2);
    ASSERT_NEAR(phorl_log_row(run->log, 21)[1], q, 0.1);
}
END_TEST

/* From the file's value the limit is never reached, so it has no slope to follow. */
START_TEST(a_saturation_is_found_from_a_start_that_never_meets_it)
{
    const char *plant = VARIABLES "states: [x]\nequations: {next(x): '0.8 * x + min(u, most)'}\n";
    const char *path = csv_from(TEXT("%sparameters: {most: 0.6}\nprocess:\n  start: {x: 0}\n"
                                     "  noise: {x: {process: 0.02}}\n" OPEN_LOOP,
                                     plant),
                                400, 1);
    ASSERT_NEAR(parameter(fitted_to(TEXT("%sparameters: {most: {value: 4.5, fit: [0, 5]}}", plant),
                                    QUICK, path),
                          "most"),
                0.6, 0.01);
}
END_TEST

/* The true term dips in the middle, and a monotonic one may not. */
START_TEST(a_learned_term_keeps_its_trend_and_is_tabulated)
{
    static const char *const details[] = {"increasing: [u]", "max: 5, increasing: [u]", "min: -5"};
    const char *path =
        csv_from(VARIABLES "states: [x]\nequations: {next(x): 0.5 * x + u - 1.5 * tanh(u)}\n"
                           "process:\n  start: {x: 0}\n  noise: {x: {process: 0.01}}\n" OPEN_LOOP,
                 600, 1);
    const phorl_run *run = fitted_to(TEXT(VARIABLES "states: [x]\nlearned: {f: {of: [u], %s}}\n"
                                                    "equations: {next(x): 0.5 * x + f}\n",
                                          details[_i]),
                                     QUICK, path);
    char *text = NULL;
    ASSERT_REFUSED(phorl_run_tabulate(run, "g", &text, &test_error), "such as 'f'");
    ASSERT_OK(phorl_run_tabulate(run, NULL, &text, &test_error));
    const json_t *table = json_from(text);
    phorl_text_free(text);
    double values[21];
    for (size_t row = 0; row < 21; row++) {
        double u = json_number_value(json_array_get(json_at(table, "u"), row));
        values[row] = json_number_value(json_array_get(json_at(table, "f"), row));
        if (_i == 2)
            ASSERT_NEAR(values[row], u - 1.5 * tanh(u), 0.1);
        else if (row > 0)
            ck_assert_double_ge(values[row], values[row - 1]);
    }
    ck_assert_double_gt(values[20] - values[0], 1);
}
END_TEST

/* The physics lacks a fast lag. Its steady gain of 5 is right only if it is fitted to free runs,
 * which are no evidence under feedback. */
START_TEST(free_runs_are_fitted_only_without_feedback)
{
    const char *path = csv_from(
        TEXT(VARIABLES
             "states: {x: {}, w: {measured: false}}\n"
             "equations: {next(w): 0.7 * w + 0.3 * u, next(x): 0.9 * x + 0.5 * w}\n"
             "process:\n  steps: 400\n  start: {x: 0, w: 0}\n  noise: {x: {process: 0.01}}\n"
             "  operator: {u: {move: %s, dither: 1, hold: %d}}\n",
             _i ? "-0.5 * x" : "0", _i ? 1 : 12),
        800, 1);
    const phorl_run *run =
        fitted_to(VARIABLES "states: [x]\nequations: {next(x): x + rate * (gain * u - x)}\n"
                            "parameters: {rate: {fit: [0.01, 0.5]}, gain: {fit: [0.5, 50]}}\n",
                  SET(SMALL), path);
    const json_t *free_runs = json_object_get(json_at(summary_of(run), "fit"), "free_runs");
    ck_assert(json_is_true(json_object_get(free_runs, "fitted_physics")) == !_i);
    if (!_i) {
        const json_t *errors = json_at(summary_of(run), "fit.held_out.x.free_run");
        ASSERT_NEAR(parameter(run, "gain"), 5, 1);
        ck_assert_double_lt(number_at(errors, "model"), 0.3 * number_at(errors, "physics"));
    }
}
END_TEST

/* The physics is right, and an unlogged disturbance wanders slowly. */
START_TEST(a_residual_that_could_only_fit_drift_is_dropped)
{
    const char *path =
        csv_from(VARIABLES "states: {x: {}, d: {measured: false}}\n"
                           "equations: {next(d): 0.995 * d, next(x): 0.9 * x + 0.5 * u + d}\n"
                           "process:\n  steps: 1000\n  start: {x: 0, d: 0}\n  noise: {d: {process: "
                           "0.002}, x: {process: 0.02}}\n"
                           "  operator: {u: {move: 0, dither: 1, hold: 100}}\n",
                 1000, 1);
    const json_t *fit = json_at(
        summary_of(fitted_to(VARIABLES "states: [x]\nequations: {next(x): 0.9 * x + 0.5 * u}\n",
                             SET(SMALL), path)),
        "fit");
    ck_assert(json_is_false(json_at(fit, "free_runs.kept_residual")));
    ASSERT_NEAR(number_at(fit, "held_out.x.free_run.model") /
                    number_at(fit, "held_out.x.free_run.physics"),
                1, 0.05);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_parameter_that_differs_by_episode_is_found_in_a_new_one);
    tcase_add_test(tests, an_output_answers_its_own_rows_move);
    tcase_add_test(tests, lab_values_fit_the_physics_and_reach_the_controller);
    tcase_add_test(tests, an_estimate_is_carried_over_a_short_gap);
    tcase_add_test(tests, a_saturation_is_found_from_a_start_that_never_meets_it);
    tcase_add_loop_test(tests, a_learned_term_keeps_its_trend_and_is_tabulated, 0, 3);
    tcase_add_loop_test(tests, free_runs_are_fitted_only_without_feedback, 0, 2);
    tcase_add_test(tests, a_residual_that_could_only_fit_drift_is_dropped);
}
