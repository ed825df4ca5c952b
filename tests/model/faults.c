/* Plants and logs that a fit must refuse, or cope with. */
#include "../support/runs.h"

#include "data/log.h"

static phorl_status try_fit(const char *text, const char *const *settings, const char *path)
{
    phorl_plant *plant = NULL;
    phorl_log *log = NULL;
    phorl_run *run = NULL;
    phorl_status status =
        phorl_plant_load(scratch_file("plant.yaml", text), settings, &plant, &test_error);
    if (status == PHORL_OK)
        status = phorl_log_read(plant, &path, 1, NULL, &log, &test_error);
    if (status == PHORL_OK)
        status = phorl_run_fit(plant, log, NULL, NULL, &run, &test_error);
    ck_assert((run != NULL) == (status == PHORL_OK));
    phorl_run_free(run);
    phorl_log_free(log);
    phorl_plant_free(plant);
    return status;
}

/* Saving and opening both refuse NaN. */
static void assert_usable(phorl_run *run, const char *log_path)
{
    ASSERT_OK(phorl_run_save(trained(run), scratch_path("run"), true, &test_error));
    run = opened(scratch_path("run"), NULL);
    const phorl_log *log = log_from(phorl_run_plant(run), log_path);
    phorl_prediction p = predicted(run, log, 2, 1);
    for (size_t i = 0;
         i < log->rows * (size_t)phorl_plant_count(phorl_run_plant(run), PHORL_STATES); i++) {
        ASSERT_NEAR(p.mean[i], 0, 20);
        ASSERT_NEAR(p.sd[i], 0, 5);
    }
    double action = NAN;
    ck_assert(phorl_controller_step(controller_of(run), phorl_log_row(log, 0), NULL, &action));
    ASSERT_NEAR(action, 0, 3);
}

static const char *notes_of(const phorl_run *run)
{
    const json_t *notes = json_at(summary_of(run), "fit.notes");
    const char *text = "";
    for (size_t i = 0; i < json_array_size(notes); i++)
        text = TEXT("%s%s\n", text, json_string_value(json_array_get(notes, i)));
    return text;
}

START_TEST(a_mistake_is_named_and_placed)
{
    static const struct {
        const char *plant, *place, *cause;
    } cases[] = {
        {LINE_VARIABLES "parameters: {gain: 2}\nequations: {next(x): x + gian * u}\n",
         "plant.yaml:5:", "did you mean 'gain'"},
        {LINE_VARIABLES "inputs: [feed]\n", ".csv", "no column 'feed'"},
        {LINE_VARIABLES "equations: {next(x): sqrt(x)}\n", "plant.yaml:4:", "NaN"},
        {LINE_VARIABLES "equations: {d(x): log(u)}\n", "plant.yaml:4:", "NaN"},
        {"states: {x: {}, w: {measured: false, initial: x}}\nactions: [u]\n",
         "plant.yaml:1:", "needs an equation"},
    };
    ASSERT_REFUSED(try_fit(cases[_i].plant, NULL, csv_from(LINE_PROCESS, 200, 1)), cases[_i].cause);
    ASSERT_HOLDS(test_error.message, cases[_i].place);
}
END_TEST

START_TEST(a_constant_column_is_noted_and_harmless)
{
    static const char *const notes[] = {"c is constant", "u is constant", "x is constant"};
    const char *text = "x,c,u\n";
    for (int row = 0; row < 150; row++)
        text = TEXT("%s%g,%g,%g\n", text, _i == 2 ? 0 : sin(0.3 * row),
                    _i == 0 ? 7 : cos(0.7 * row), _i == 1 ? 1.5 : sin(row * row));
    const char *path = scratch_file("log.csv", text);
    phorl_run *run = fitted_to("states: [x, c]\nactions: [u]\n" LINE_REWARD,
                               SET("model.hidden=8", QUICK_POLICY), path);
    ASSERT_HOLDS(notes_of(run), notes[_i]);
    assert_usable(run, path);
}
END_TEST

START_TEST(a_diverging_fit_fails_or_keeps_its_best_weights)
{
    const char *path = csv_from(LINE_PROCESS, 400, 1);
    ASSERT_FAILS(try_fit(LINE_PLANT, SET("model.rate=1e6", "model.epochs=20"), path), PHORL_FAILED,
                 "diverged");
    ASSERT_HOLDS(test_error.message, "model.rate");
    phorl_run *run =
        fitted_to(LINE_PLANT, SET("model.rate=1e6", "model.hidden=8,8", QUICK_POLICY), path);
    ASSERT_HOLDS(notes_of(run), "diverged");
    ASSERT_NEAR(number_at(summary_of(run), "fit.held_out.x.one_step.model"), LINE_NOISE, 0.03);
    assert_usable(run, path);
}
END_TEST

START_TEST(a_tiny_log_is_refused_or_fitted)
{
    ASSERT_REFUSED(try_fit(LINE_PLANT, NULL, csv_from(LINE_PROCESS, 2, 1)), "too short");
    ASSERT_REFUSED(try_fit(LINE_PLANT, NULL, csv_from(LINE_PROCESS, 12, 1)), "too short");
    ASSERT_REFUSED(try_fit(LINE_PLANT, SET("model.history=30"), csv_from(LINE_PROCESS, 35, 1)),
                   "too short");
    const char *path = csv_from(LINE_PROCESS, 25, 1);
    assert_usable(fitted_to(LINE_PLANT, SET("model.hidden=8", QUICK_POLICY), path), path);
}
END_TEST

START_TEST(physics_that_is_exact_leaves_nothing_to_learn)
{
    const char *path = csv_from(LINE_PLANT LINE_OPERATION("{process: 0}", "0"), 300, 1);
    phorl_run *run = fitted_to(
        LINE_PLANT,
        SET("model.hidden=8", QUICK_POLICY, _i ? "policy.algo=morel" : "policy.algo=mopo"), path);
    ck_assert_double_lt(number_at(summary_of(run), "fit.held_out.x.free_run.model"), 1e-4);
    assert_usable(run, path);
}
END_TEST

START_TEST(a_log_for_another_plant_is_refused)
{
    const phorl_plant *line = plant_from(LINE_PLANT, SET(QUICK_MODEL));
    const phorl_log *own = log_from(line, csv_from(LINE_PROCESS, 100, 1));
    const phorl_log *other = collected(plant_from(mixer_process, NULL), 100, 1);
    phorl_run *run = NULL;
    ASSERT_REFUSED(phorl_run_fit(line, other, NULL, NULL, &run, &test_error), "not read for");
    ASSERT_REFUSED(phorl_run_fit(line, own, other, NULL, &run, &test_error), "not read for");
    ASSERT_REFUSED(phorl_run_predict(fitted(line, own), other, 1, 1, NULL, &(phorl_prediction){0},
                                     &test_error),
                   "not read for");
}
END_TEST

START_TEST(a_spike_is_passed_over)
{
    phorl_plant *plant = plant_from(LINE_VARIABLES, SET(QUICK_MODEL));
    phorl_log *log = log_from(plant, csv_from(LINE_PROCESS, 600, 1));
    double clean = number_at(summary_of(fitted(plant, log)), "fit.held_out.x.free_run.model");
    phorl_log_row(log, 150)[0] += 40;
    const json_t *summary = summary_of(fitted(plant, log));
    ASSERT_NEAR(number_at(summary, "fit.held_out.x.free_run.model") / clean, 1, 0.05);
    ck_assert_ptr_nonnull(
        strstr(json_string_value(json_array_get(json_at(summary, "fit.notes"), 0)),
               "1 single-sample spike"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_spike_is_passed_over);
    tcase_add_loop_test(tests, a_mistake_is_named_and_placed, 0, 5);
    tcase_add_loop_test(tests, a_constant_column_is_noted_and_harmless, 0, 3);
    tcase_add_test(tests, a_diverging_fit_fails_or_keeps_its_best_weights);
    tcase_add_test(tests, a_tiny_log_is_refused_or_fitted);
    tcase_add_loop_test(tests, physics_that_is_exact_leaves_nothing_to_learn, 0, 2);
    tcase_add_test(tests, a_log_for_another_plant_is_refused);
}
