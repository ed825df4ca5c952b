/* Scores, parameters, the envelope, laws and the recommendation. */
#include "cases.h"

#include "data/log.h"

#define FREE_GAIN "parameters: {b: {value: 1.5, fit: [0.05, 3]}}\n"

static bool holds_at(const json_t *json, const char *path)
{
    return json_is_true(json_at(json, path));
}

START_TEST(the_coating_line_has_a_dead_time_and_poor_physics_for_the_filler)
{
    const phorl_plant *plant = plant_from(file_text("configs/coating.yaml", NULL), NULL);
    const phorl_log *log = log_from(plant, "datasets/coating.csv");
    const json_t *diagnosis = diagnosis_of(plant, log, NULL, 1);
    ASSERT_HOLDS(hints_of(diagnosis), "f responds to flow 2 samples late");
    ck_assert_double_lt(number_at(diagnosis, "states.f.skill"), -0.2);
    ck_assert(holds_at(diagnosis, "states.f.worse_than_no_change"));
    ck_assert(!holds_at(diagnosis, "states.L.worse_than_no_change"));
    ck_assert_str_eq(text_at(diagnosis, "recommendation.physics"), "partial");
    ck_assert(json_equal(diagnosis, diagnosis_of(plant, log, NULL, 2)));
}
END_TEST

/* In the open loop, x is an autoregression whose shocks have the variance 0.3^2 + 0.1^2. */
START_TEST(scores_match_their_closed_forms)
{
    const phorl_plant *plant = plant_from(line_with(LINE " + 0.02"), NULL);
    const char *process = operated(LINE_PLANT, "process: 0.1", "0", "0.6");
    const json_t *diagnosis = diagnosis_of(plant, log_from(plant, csv_from(process, 200, 1)),
                                           log_from(plant, csv_from(process, 20000, 2)), 1);
    double variance = 0.1 / (1 - 0.64), noise = 0.01 / (1 - 0.64), fade = pow(0.8, 20);
    ck_assert_str_eq(text_at(diagnosis, "scored_on"), "test");
    ASSERT_NEAR(number_at(diagnosis, "horizon"), 20, 0);
    ASSERT_NEAR(number_at(diagnosis, "states.x.skill"), 1 - 0.0104 / (2 * 0.2 * variance), 0.005);
    ASSERT_NEAR(number_at(diagnosis, "states.x.coverage"), 1 - sqrt(0.01 / variance), 0.01);
    ASSERT_NEAR(number_at(diagnosis, "states.x.bias"), 0.02, 0.003);
    const json_t *many = json_at(diagnosis, "states.x.many_steps");
    ASSERT_NEAR(number_at(many, "bias"), 0.1 * (1 - fade), 0.025);
    ASSERT_NEAR(number_at(many, "skill"), 1 - (noise + 0.01) / (2 * (1 - fade) * variance), 0.02);
}
END_TEST

static const char *partners_of(const json_t *diagnosis, const char *parameter)
{
    const json_t *found = json_at(diagnosis, TEXT("parameters.%s", parameter));
    const char *names = holds_at(found, "identifiable") ? "identifiable" : "";
    for (size_t i = 0; i < json_array_size(json_at(found, "partners")); i++)
        names =
            TEXT("%s%s", names, json_string_value(json_array_get(json_at(found, "partners"), i)));
    return names;
}

START_TEST(parameters_that_the_log_cannot_identify_are_named)
{
    const char *plant = TEXT("%sparameters:\n  a: {value: 0.4, fit: [0, 1]}\n"
                             "  k: {value: 1.5, fit: [0.05, 3]}\n  c: {value: 2, fit: [1, 9]}\n"
                             "  idle: {value: 2, fit: [1, 9]}\n",
                             line_with("a * x + k / c * u + idle * max(x - 50, 0)"));
    const json_t *diagnosis = diagnosed(plant, LINE_PROCESS, 1000, 1);
    ck_assert_str_eq(partners_of(diagnosis, "a"), "identifiable");
    ck_assert_str_eq(partners_of(diagnosis, "k"), "c");
    ck_assert_str_eq(partners_of(diagnosis, "c"), "k");
    ck_assert_str_eq(partners_of(diagnosis, "idle"), "");
    plant =
        TEXT("%s" FREE_GAIN "learned: {push: {of: [u]}}\n", line_with("0.8 * x + b * u + push"));
    ck_assert_str_eq(partners_of(diagnosed(plant, LINE_PROCESS, 500, 1), "b"), "push");
}
END_TEST

/* Intervals that took the rows as independent would hold the truth less than half of the time. */
START_TEST(intervals_allow_for_a_lasting_disturbance)
{
    enum { LOGS = 20 };
    const char *process =
        "sample_time: 1\nstates: [x, z]\nactions: {u: {range: [-3, 3]}}\n" LINE_REWARD
        "equations: {next(x): " LINE " + z, next(z): 0.9 * z}\n"
        "process:\n  steps: 100\n  start: {x: 0, z: {normal: [0, 0.07]}}\n"
        "  noise: {z: {process: 0.03}}\n  operator: {u: {move: 0, dither: 0.6, hold: 20}}\n";
    int held = 0;
    for (uint64_t seed = 0; seed < LOGS; seed++) {
        const json_t *b = json_at(
            diagnosed(TEXT("%s" FREE_GAIN, line_with("0.8 * x + b * u")), process, 2000, seed),
            "parameters.b");
        held += number_at(b, "low") < 0.5 && 0.5 < number_at(b, "high");
        ck_assert_double_lt(number_at(b, "high") - number_at(b, "low"), 0.1);
    }
    ck_assert_int_ge(held, LOGS - 3);
}
END_TEST

/* x and u fill 40% of their ranges: apart from each other, or on a diagonal. A point is near the
 * log within two of the 25 cells, so the square grows from 10 cells a side to 14. */
START_TEST(the_envelope_is_covered_by_variable_and_jointly)
{
    enum { SIDE = 40, ROWS = SIDE * SIDE };
    static double x[ROWS], u[ROWS];
    for (int row = 0; row < ROWS; row++) {
        int first = row % SIDE, second = _i ? first : row / SIDE;
        x[row] = 0.2 + 0.4 * (first + 0.5) / SIDE;
        u[row] = 0.2 + 0.4 * (second + 0.5) / SIDE;
    }
    const phorl_plant *plant = plant_from(
        "sample_time: 1\nstates: {x: {range: [0, 1]}}\nactions: {u: {range: [0, 1]}}\n", NULL);
    phorl_log *log = NULL;
    ASSERT_OK(phorl_log_create(plant, SET("x", "u"), (const double *[]){x, u}, 2, ROWS, &log,
                               &test_error));
    const json_t *diagnosis = diagnosis_of(plant, log, NULL, 1);
    phorl_log_free(log);
    ASSERT_NEAR(number_at(diagnosis, "envelope.variables.x.covered"), 0.4, 1e-9);
    ASSERT_NEAR(number_at(diagnosis, "envelope.variables.u.covered"), 0.4, 1e-9);
    ASSERT_NEAR(number_at(diagnosis, "envelope.joint"), (_i ? 25 + 9 * 9 : 14 * 14) / 625.0, 0.04);
    ASSERT_NEAR(number_at(diagnosis, "envelope.moves"), (_i ? 8.4 : 14) / 25, 0.04);
    ck_assert_str_eq(text_at(diagnosis, "recommendation.physics"), "none");
    ck_assert_str_eq(text_at(diagnosis, "recommendation.algo"), "morel");
}
END_TEST

START_TEST(right_physics_is_strong_however_noisy_the_plant)
{
    const json_t *diagnosis =
        diagnosed(LINE_PLANT, operated(LINE_PLANT, "process: 2", "0", "1.2"), 3000, 1);
    ck_assert_double_lt(number_at(diagnosis, "states.x.skill"), 0.3);
    ck_assert_str_eq(text_at(diagnosis, "recommendation.physics"), "strong");
    ck_assert_str_eq(text_at(diagnosis, "recommendation.data"), "dense");
    ck_assert_str_eq(text_at(diagnosis, "recommendation.algo"), "mopo");
}
END_TEST

START_TEST(laws_are_checked_against_the_log)
{
    const json_t *diagnosis =
        diagnosed(LINE_PLANT "laws:\n  wrong: next(x) >= 0\n  right: next(x) >= -50\n"
                             "  empty: slope(next(x), u[-3]) >= 0\n",
                  LINE_PROCESS, 1000, 1);
    ck_assert(holds_at(diagnosis, "laws.wrong.contradicted"));
    ck_assert(!holds_at(diagnosis, "laws.right.contradicted"));
    ASSERT_HOLDS(json_string_value(json_array_get(json_at(diagnosis, "notes"), 1)),
                 "'empty' is zero by construction");
}
END_TEST

/* The dead time sets in only in the second half, which a sample of the start would miss. */
START_TEST(a_long_log_is_sampled_from_end_to_end)
{
    enum { ROWS = 200000 };
    const phorl_plant *plant = plant_from(LINE_PROCESS, NULL);
    phorl_log *log = collected(plant, ROWS, 1);
    for (size_t row = ROWS / 2; row + 2 < ROWS; row++)
        phorl_log_row(log, row)[1] = phorl_log_row(log, row + 2)[1];
    ASSERT_HOLDS(hints_of(diagnosis_of(plant, log, NULL, 1)), "x responds to u 2 samples late");
}
END_TEST

START_TEST(a_fit_carries_the_same_diagnosis_unless_its_epochs_are_fixed)
{
    const char *path =
        csv_from(operated(line_with("0.8 * x + 0.5 * u[-1]"), "process: 0.1", "0", "0.6"), 400, 1);
    const phorl_plant *plant = plant_from(LINE_PLANT, SET("model.members=2", "model.hidden=4"));
    const phorl_log *log = log_from(plant, path);
    const json_t *alone = diagnosis_of(plant, log, NULL, 1), *value;
    const char *key;
    json_t *carried = (json_t *)json_at(summary_of(fitted(plant, log)), "diagnosis");
    ASSERT_HOLDS(hints_of(carried), "1 sample late");
    json_object_foreach(carried, key, value)
        ck_assert_msg(json_equal(value, json_at(alone, key)), "%s differs", key);
    ck_assert_ptr_null(
        json_object_get(summary_of(fitted_to(LINE_PLANT, SET(QUICK_MODEL), path)), "diagnosis"));
}
END_TEST

START_TEST(short_logs_are_diagnosed_or_refused)
{
    const phorl_plant *plant = plant_from(line_with("0.8 * x + 0.5 * u[-2]"), NULL);
    const phorl_log *enough = log_from(plant, csv_from(LINE_PROCESS, 30, 1));
    const phorl_log *tiny = log_from(plant, csv_from(LINE_PROCESS, 3, 1));
    char *summary = NULL;
    ck_assert(isfinite(number_at(diagnosis_of(plant, enough, NULL, 1), "states.x.skill")));
    ASSERT_REFUSED(phorl_diagnose(plant, tiny, NULL, NULL, &summary, &test_error), "too short");
    ASSERT_REFUSED(phorl_diagnose(plant, enough, tiny, NULL, &summary, &test_error),
                   "the test log");
    ck_assert_ptr_null(summary);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_coating_line_has_a_dead_time_and_poor_physics_for_the_filler);
    tcase_add_test(tests, scores_match_their_closed_forms);
    tcase_add_test(tests, parameters_that_the_log_cannot_identify_are_named);
    tcase_add_test(tests, intervals_allow_for_a_lasting_disturbance);
    tcase_add_loop_test(tests, the_envelope_is_covered_by_variable_and_jointly, 0, 2);
    tcase_add_test(tests, right_physics_is_strong_however_noisy_the_plant);
    tcase_add_test(tests, laws_are_checked_against_the_log);
    tcase_add_test(tests, a_long_log_is_sampled_from_end_to_end);
    tcase_add_test(tests, a_fit_carries_the_same_diagnosis_unless_its_epochs_are_fixed);
    tcase_add_test(tests, short_logs_are_diagnosed_or_refused);
}
