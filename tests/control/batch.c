/* Batches, from collecting to evaluating, on a vat whose best filling has a closed form. */
#include "../support/runs.h"

#include "data/log.h"

enum { X, U, ELAPSED, REWARD };

#define VAT                                                                                        \
    "sample_time: 1\nstates: [x]\nactions: {u: {range: [0, 1]}}\nequations: {next(x): x + u}\n"
#define FILLING                                                                                    \
    "process:\n  start: {x: {uniform: [0, 0.5]}}\n  noise: {x: {process: 0.002}}\n"                \
    "  operator: {u: {move: 0.25, dither: 0.2}}\n"

/* Ten equal moves u from x earn -10 u^2 - 2 (x + 10 u - 6)^2, which is -2 (6 - x)^2 / 21 at best.
 */
#define TIMED "reward: -u^2\nbatch: {steps: 10, final_reward: -2 * (x - 6)^2}\n"

/* A unit of filling costs 0.36 / u + u, which is least at u = 0.6. Only the saving of time argues
 * for any move at all. */
#define RACED "reward: -u^2\nbatch: {steps: 40, until: x >= 6, final_reward: -0.36 * elapsed}\n"

START_TEST(a_collected_batch_ends_where_it_should_and_pays_once)
{
    const char *const *settings = SET("batch.steps=22");
    const phorl_log *log = collected(plant_from(VAT RACED FILLING, settings), 2000, 1);
    int early = 0, late = 0;
    for (const phorl_segment *s = log->segments; s + 1 < log->segments + log->segment_count; s++) {
        ck_assert(s->terminal);
        for (size_t step = 1; step < s->rows; step++) {
            const double *now = phorl_log_row(log, s->first + step - 1);
            bool ends = phorl_log_row(log, s->first + step)[X] >= 6 || step == 22;
            ck_assert(ends == (step + 1 == s->rows));
            ASSERT_NEAR(now[REWARD], -now[U] * now[U] - ends * 0.36 * (double)step, 1e-12);
        }
        ++*(s->rows < 23 ? &early : &late);
    }
    ck_assert(early > 10 && late > 10);
}
END_TEST

static const json_t *evaluated(const char *task)
{
    const char *plant = TEXT(VAT "%s", task), *process = TEXT("%s" FILLING, plant);
    const char *const *settings = SET(QUICK_MODEL, "policy.hidden=8", "policy.batch=64");
    const phorl_run *run = trained(fitted_to(plant, settings, csv_from(process, 1500, 1)));
    char *text = NULL;
    settings = SET("evaluate.episodes=128", "evaluate.best_steps=150", "policy.hidden=8");
    ASSERT_OK(phorl_run_evaluate(run, plant_from(process, settings), NULL, &text, &test_error));
    const json_t *report = json_from(text);
    phorl_text_free(text);
    ASSERT_NEAR(number_at(summary_of(run), "train.in_model.ended"), 0, 0);
    ASSERT_NEAR(number_at(report, "policy.trips"), 0, 0);
    double logged = number_at(summary_of(run), "train.in_model.logged_reward");
    ASSERT_NEAR(logged * number_at(report, "steps") / number_at(report, "logged.return.estimate"),
                1, 0.1);
    return report;
}

START_TEST(a_final_reward_steers_the_whole_batch)
{
    const json_t *report = evaluated(TIMED);
    ASSERT_NEAR(number_at(report, "operator.return.estimate"), -0.625 - 2 * 3.25 * 3.25, 0.6);
    ASSERT_NEAR(number_at(report, "best.return.estimate"), -2 * 5.75 * 5.75 / 21, 0.06);
    ASSERT_NEAR(number_at(report, "policy.return.estimate"), -2 * 5.75 * 5.75 / 21, 0.1);
}
END_TEST

/* Whole steps overshoot by half of one, on average. */
START_TEST(a_batch_that_may_end_early_learns_to_hurry)
{
    const json_t *report = evaluated(RACED);
    ASSERT_NEAR(number_at(report, "operator.return.estimate"), -23.5 * (0.36 + 0.0625), 0.1);
    ASSERT_NEAR(number_at(report, "best.return.estimate"), -1.2 * (5.75 + 0.3), 0.15);
    ASSERT_NEAR(number_at(report, "policy.return.estimate"), -1.2 * (5.75 + 0.3), 0.15);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_collected_batch_ends_where_it_should_and_pays_once);
    tcase_add_test(tests, a_final_reward_steers_the_whole_batch);
    tcase_add_test(tests, a_batch_that_may_end_early_learns_to_hurry);
}
