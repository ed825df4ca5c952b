/* Collecting from a process and evaluating on one, against the line's closed forms. */
#include "../support/runs.h"

#include "base/statistics.h"
#include "data/log.h"

enum { X, U, REWARD = 3 };

START_TEST(a_collected_log_obeys_its_process)
{
    const phorl_log *log = collected(plant_from(LINE_PROCESS, NULL), 4321, 1);
    ck_assert_uint_eq(log->rows, 4321);
    phorl_tally noise = {0}, dither = {0};
    for (const phorl_segment *s = log->segments; s < log->segments + log->segment_count; s++)
        for (size_t row = s->first; row + 1 < s->first + s->rows; row++) {
            const double *now = phorl_log_row(log, row), next = phorl_log_row(log, row + 1)[X];
            phorl_tally_add(&noise, next - 0.8 * now[X] - 0.5 * now[U]);
            phorl_tally_add(&dither, now[U] + 0.1 * now[X]);
            ASSERT_NEAR(now[REWARD], -next * next - 0.1 * now[U] * now[U], 1e-12);
        }
    ASSERT_NEAR(phorl_tally_rms(&noise), LINE_NOISE, 0.004);
    ASSERT_NEAR(phorl_tally_rms(&dither), 0.6, 0.025);
}
END_TEST

START_TEST(a_trip_ends_a_collected_episode)
{
    const phorl_log *log = collected(plant_from(LINE_PROCESS "stop: x > 1\n", NULL), 1000, 1);
    int trips = 0;
    for (const phorl_segment *s = log->segments; s < log->segments + log->segment_count; s++) {
        for (size_t row = s->first + 1; row < s->first + s->rows; row++)
            ck_assert((phorl_log_row(log, row)[X] > 1) ==
                      (s->terminal && row + 1 == s->first + s->rows));
        trips += s->terminal;
    }
    ck_assert_int_gt(trips, 5);
}
END_TEST

/* The expected return of the move -gain * x, plus dither. */
static double return_of(double gain, double dither)
{
    double variance = 0.25, sum = 0;
    for (int step = 0; step < 100; step++) {
        sum -= 0.1 * (gain * gain * variance + dither * dither);
        variance = pow(0.8 - 0.5 * gain, 2) * variance + pow(hypot(LINE_NOISE, 0.5 * dither), 2);
        sum -= variance;
    }
    return sum;
}

static phorl_status evaluate(const phorl_run *run, const char *process, int threads,
                             const char **report)
{
    char *text = NULL;
    phorl_status status = phorl_run_evaluate(
        run, plant_from(process, SET("evaluate.episodes=150", "evaluate.best_steps=60")),
        &(phorl_options){.threads = threads}, &text, &test_error);
    *report = TEXT("%s", text ? text : "");
    phorl_text_free(text);
    return status;
}

static phorl_run *line_run(void)
{
    return trained(fitted_to(LINE_PLANT, SET(QUICK_MODEL, QUICK_POLICY, "policy.steps=25"),
                             csv_from(LINE_PROCESS, 500, 1)));
}

START_TEST(returns_match_their_closed_forms_on_any_number_of_threads)
{
    const phorl_run *run = line_run();
    const char *on_one = NULL, *on_two = NULL;
    ASSERT_OK(evaluate(run, LINE_PROCESS, 1, &on_one));
    ASSERT_OK(evaluate(run, LINE_PROCESS, 2, &on_two));
    ck_assert_str_eq(on_one, on_two);
    const json_t *report = json_from(on_one);
    double logged = number_at(report, "operator.return.estimate"), optimum = -INFINITY;
    double policy = number_at(report, "policy.return.estimate");
    double dithered = number_at(report, "logged.return.estimate");
    double best = number_at(report, "best.return.estimate");
    for (int i = 0; i < 200; i++)
        optimum = fmax(optimum, return_of(0.01 * i, 0));
    ASSERT_NEAR(logged, return_of(0.1, 0), 0.2);
    ASSERT_NEAR(dithered, return_of(0.1, 0.6), 1.5);
    ASSERT_NEAR(number_at(report, "gain_over_logged.estimate"), (policy - dithered) / 100, 1e-8);
    ASSERT_NEAR(best, optimum, 0.06);
    ASSERT_NEAR(number_at(report, "gain.estimate"), (policy - logged) / 100, 1e-8);
    ASSERT_NEAR(number_at(report, "score"), (policy - logged) / (best - logged), 1e-6);
    ck_assert_double_gt(number_at(report, "gain.low"), 0);
}
END_TEST

static double score_without(const json_t *report, size_t left_out)
{
    static const char *const paths[] = {"operator.returns", "policy.returns", "best.returns"};
    double sums[PHORL_COUNT(paths)] = {0};
    for (int who = 0; who < PHORL_COUNT(paths); who++) {
        const json_t *returns = json_at(report, paths[who]);
        for (size_t i = 0; i < json_array_size(returns); i++)
            sums[who] += i == left_out ? 0 : json_number_value(json_array_get(returns, i));
    }
    return (sums[1] - sums[0]) / (sums[2] - sums[0]);
}

START_TEST(the_scores_interval_agrees_with_the_jackknife)
{
    const char *text = NULL;
    ASSERT_OK(evaluate(line_run(), LINE_PROCESS, 1, &text));
    const json_t *report = json_from(text);
    phorl_tally scores = {0};
    for (size_t episode = 0; episode < 150; episode++)
        phorl_tally_add(&scores, score_without(report, episode));
    double reach = 1.655 * sqrt(scores.squares * 149 / 150), score = number_at(report, "score");
    ASSERT_NEAR(number_at(report, "score_interval.low"), score - reach, 0.05 * reach);
    ASSERT_NEAR(number_at(report, "score_interval.high"), score + reach, 0.05 * reach);
}
END_TEST

/* From 0, the operator drives x to 1, 3, 2 and 5, and trips there with two steps to go. */
START_TEST(metrics_match_an_episode_worked_out_on_paper)
{
    const char *text = NULL;
    ASSERT_OK(evaluate(line_run(),
                       "sample_time: 1\nstates: [x, y]\nactions: {u: {range: [-9, 9]}}\n"
                       "equations: {next(x): u, next(y): u}\n"
                       "limits: {low: x <= 2.5}\nstop: x > 4.5\n"
                       "reward: -(next(x) - 4)^2 + 0.5 * next(y) - 0.5 * u\n"
                       "process:\n  steps: 6\n  start: {x: 0, y: 0, u: 0}\n"
                       "  operator: {u: 'if(x == 0, 1, if(x == 1, 3, if(x == 3, 2, 5)))'}\n",
                       1, &text));
    const json_t *report = json_at(json_from(text), "operator");
    ASSERT_NEAR(number_at(report, "tracking.x.rmse"), sqrt((9 + 1 + 4 + 1) / 4.0), 1e-6);
    ASSERT_NEAR(number_at(report, "tracking.x.direction"), 0.75, 0);
    ck_assert_uint_eq(json_object_size(json_at(report, "tracking")), 1);
    ASSERT_NEAR(number_at(report, "violations.low"), 0.5, 0);
    ASSERT_NEAR(number_at(report, "excess.low.mean"), 1.5, 1e-9);
    ASSERT_NEAR(number_at(report, "excess.low.worst"), 2.5, 0);
    ASSERT_NEAR(number_at(report, "travel.u"), (1 + 2 + 1 + 3) / 4.0, 0);
    ASSERT_NEAR(number_at(report, "trips"), 1, 0);
    ck_assert_double_le(number_at(report, "return.estimate"), -15 - 2 * 9);
}
END_TEST

START_TEST(a_process_that_does_not_match_is_refused)
{
    const phorl_run *run = line_run();
    const char *report = NULL;
    char *none = NULL;
    ASSERT_REFUSED(phorl_run_evaluate(run, plant_from(LINE_PLANT, NULL), NULL, &none, &test_error),
                   "process");
    ASSERT_REFUSED(evaluate(run, mixer_process, 1, &report), "samples every");
    phorl_log *log = NULL;
    ASSERT_REFUSED(phorl_log_collect(plant_from(LINE_PLANT, NULL), 10, NULL, &log, &test_error),
                   "process");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_collected_log_obeys_its_process);
    tcase_add_test(tests, a_trip_ends_a_collected_episode);
    tcase_add_test(tests, returns_match_their_closed_forms_on_any_number_of_threads);
    tcase_add_test(tests, the_scores_interval_agrees_with_the_jackknife);
    tcase_add_test(tests, metrics_match_an_episode_worked_out_on_paper);
    tcase_add_test(tests, a_process_that_does_not_match_is_refused);
}
