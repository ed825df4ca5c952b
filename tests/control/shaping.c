/* Shaped rewards against their formulas, their adjoint against finite differences, and what they do
 * to a trained policy. */
#include "../support/runs.h"

#include "base/random.h"
#include "base/statistics.h"
#include "control/shaping_price.h"

#define LIMITED LINE_PLANT "limits: {top: x <= 0.3}\n"
#define BALANCE "next(x) == 0.8 * x + 0.5 * u"
#define GREEDY LINE_VARIABLES LINE_EQUATION "reward: -(next(x) - 2)^2\n"
#define SETTINGS "model.members=3", "model.hidden=8", "policy.hidden=8", "policy.horizon=24"

enum { ROWS = 1500 };

typedef struct shaped {
    const phorl_log *log;
    double *rewards;
    const json_t *report;
} shaped;

static shaped shape(const phorl_plant *plant)
{
    shaped s = {log_from(plant, csv_from(LINE_PROCESS, ROWS, 1)),
                .rewards = PHORL_NEW(&test_arena, double, ROWS)};
    char *summary = NULL;
    ASSERT_OK(phorl_log_shape(plant, s.log, s.rewards, NULL, &summary, &test_error));
    s.report = json_from(summary);
    phorl_text_free(summary);
    return s;
}

typedef struct transition {
    double x, u, next, reward;
} transition;

static transition transition_at(const phorl_log *log, size_t row)
{
    const double *now = phorl_log_row(log, row);
    double next = now[log->width];
    return (transition){now[0], now[1], next, -next * next - 0.1 * now[1] * now[1]};
}

/* The balance's error, less 0.05. */
static void balance_in_c(void *calls, const phorl_physics_batch *batch, const double *next,
                         double *violations)
{
    ++*(int *)calls;
    for (int i = 0; i < batch->count; i++) {
        const double *point = batch->points + i * batch->width;
        violations[i] = fabs(next[i * batch->states] - 0.8 * point[0] - 0.5 * point[1]) - 0.05;
    }
}

static phorl_term_callback counting_balance(void)
{
    return (phorl_term_callback){balance_in_c, PHORL_NEW(&test_arena, int, 1), false};
}

static phorl_plant *with_every_kind(void)
{
    phorl_plant *plant =
        plant_from(LIMITED "laws:\n"
                           "  near: {holds: " BALANCE ", tolerance: 0.1, enforce: none}\n"
                           "  floor: {holds: x >= -0.5, enforce: none}\n"
                           "shaping:\n  terms:\n"
                           "    top: {weight: 2}\n"
                           "    near: {weight: 3, tolerance: 0.02, logged: true}\n"
                           "    trend: {holds: (next(x) - x) * u >= 0, weight: 5, logged: true}\n"
                           "    band: {holds: -0.4 <= u <= 0.6, weight: 0.7, logged: true}\n"
                           "    in_c: {callback: true, weight: 7, logged: true}\n"
                           "    off: {holds: x <= 0, weight: 0, logged: true}\n",
                   NULL);
    phorl_term_callback callback = counting_balance();
    ASSERT_OK(phorl_plant_bind_term(plant, "in_c", &callback, &test_error));
    return plant;
}

START_TEST(a_log_is_shaped_by_the_formula_and_audited)
{
    shaped s = shape(with_every_kind());
    phorl_tally above = {0}, over = {0};
    for (size_t row = 0; row < ROWS; row++) {
        if (isnan(s.rewards[row]))
            continue;
        transition t = transition_at(s.log, row);
        double error = fabs(t.next - 0.8 * t.x - 0.5 * t.u);
        ASSERT_NEAR(s.rewards[row],
                    t.reward - 2 * fmax(t.next - 0.3, 0) - 3 * fmax(error - 0.12, 0) -
                        5 * fmax((t.x - t.next) * t.u, 0) -
                        0.7 * fmax(fmax(t.u - 0.6, -0.4 - t.u), 0) - 7 * fmax(error - 0.05, 0),
                    1e-12);
        phorl_tally_add(&above, t.next > 0.3);
        phorl_tally_add(&over, fmax(t.next - 0.3, 0));
    }
    ASSERT_NEAR(above.count, number_at(s.report, "transitions"), 0);
    ASSERT_NEAR(number_at(s.report, "shaping.top.log.share"), above.mean, 1e-9);
    ASSERT_NEAR(number_at(s.report, "shaping.top.log.cost"), 2 * over.mean, 1e-9);
    ASSERT_NEAR(number_at(s.report, "shaping.off.log.share"), 0.5, 0.2);
    ASSERT_NEAR(number_at(s.report, "shaping.off.log.cost"), 0, 0);
}
END_TEST

START_TEST(a_written_dataset_holds_the_shaped_rewards)
{
    const phorl_plant *plant = plant_from(LIMITED, NULL);
    shaped s = shape(plant);
    const char *path = scratch_path(_i ? "shaped.csv" : "shaped.h5");
    ASSERT_OK(phorl_log_write_shaped(plant, s.log, path, NULL, NULL, &test_error));
    const phorl_log *read = log_from(plant_from(LINE_VARIABLES "reward: logged\n", NULL), path);
    ck_assert_uint_eq(read->rows, ROWS);
    for (size_t row = 0; row < ROWS; row++)
        if (!isnan(s.rewards[row]))
            ASSERT_NEAR(phorl_log_row(read, row)[plant->reward], s.rewards[row], 1e-5);
}
END_TEST

START_TEST(weights_follow_their_rules)
{
    const char *typical = "shaping.terms.top.typical=0.05", *mean = "shaping.scale=mean";
    const char *weight = "shaping.top.weight";
    shaped s = shape(plant_from(LIMITED, SET(typical)));
    phorl_tally rewards = {0};
    for (size_t row = 0; row < ROWS; row++)
        if (!isnan(s.rewards[row]))
            phorl_tally_add(&rewards, transition_at(s.log, row).reward);
    ASSERT_NEAR(number_at(s.report, weight), phorl_tally_sd(&rewards) / 0.05, 1e-7);
    ASSERT_NEAR(number_at(shape(plant_from(LIMITED, SET(typical, mean))).report, weight),
                -0.3 * rewards.mean / 0.05, 1e-7);
    /* By default, neither a constant in the reward nor the unit of a limit changes the penalty. */
    const char *shifted = "reward=100 - next(x)^2 - 0.1 * u^2",
               *rescaled = "limits.top=10 * x <= 3";
    ASSERT_NEAR(10 * number_at(shape(plant_from(LIMITED, SET(shifted, rescaled))).report, weight),
                number_at(shape(plant_from(LIMITED, NULL)).report, weight), 1e-7);
}
END_TEST

START_TEST(noise_is_not_punished)
{
    const char *plant = LINE_PLANT "laws: {near: {holds: " BALANCE ", enforce: none}}\n";
    shaped s = shape(plant_from(plant, SET("shaping.terms.near.tolerance=0")));
    ASSERT_NEAR(number_at(s.report, "shaping.near.log.share"), 1, 0);
    ASSERT_NEAR(number_at(s.report, "shaping.near.log.cost"), 0, 0);
    const json_t *run = summary_of(
        trained(fitted_to(plant, SET(SETTINGS, QUICK_POLICY), csv_from(LINE_PROCESS, ROWS, 1))));
    ASSERT_NEAR(number_at(run, "train.shaping.near.tolerance"), 3.5 * LINE_NOISE, 0.05);
    ck_assert_double_lt(number_at(run, "train.shaping.near.log.share"), 0.003);
    ck_assert_double_lt(number_at(run, "train.shaping.near.rollouts.share"), 0.003);
}
END_TEST

START_TEST(laws_that_are_exact_or_contradicted_cost_nothing)
{
    const json_t *terms = json_at(
        summary_of(trained(fitted_to(LINE_PLANT "laws: {floor: x >= -9, wrong: x <= -0.5}\n",
                                     SET(SETTINGS, QUICK_POLICY), csv_from(LINE_PROCESS, 600, 1)))),
        "train.shaping");
    ck_assert_ptr_null(json_object_get(json_at(terms, "floor"), "rollouts"));
    ASSERT_NEAR(number_at(terms, "wrong.weight"), 0, 0);
}
END_TEST

static double penalties(phorl_shaper *shaper, const phorl_tariff *tariffs, const double *now,
                        const bool *live)
{
    double rewards[PHORL_TILE] = {0}, sum = 0;
    phorl_shape(shaper, tariffs, PHORL_IN_ROLLOUTS, now, live, rewards, NULL);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        sum -= rewards[lane];
    return sum;
}

START_TEST(the_adjoint_matches_finite_differences)
{
    const phorl_plant *plant = with_every_kind();
    phorl_tariff *tariffs = PHORL_NEW(&test_arena, phorl_tariff, plant->terms.count);
    for (int term = 0; term < plant->terms.count; term++)
        tariffs[term] = (phorl_tariff){1.5 + term, 0.03, .in_rollouts = true};
    phorl_shaper shaper = phorl_shaper_create(plant, NULL, &test_arena);
    phorl_track track = phorl_track_create(plant->width, 0, 1, &test_arena);
    double *adjoint = PHORL_NEW(&test_arena, double, phorl_track_size(&track));
    phorl_random random = phorl_random_stream(1, "track", 0);
    for (size_t i = 0; i < phorl_track_size(&track); i++)
        track.values[i] = phorl_random_normal(&random);
    bool live[PHORL_TILE];
    for (int lane = 0; lane < PHORL_TILE; lane++)
        live[lane] = lane % 5 > 0;
    double sum = penalties(&shaper, tariffs, track.values, live);
    ASSERT_NEAR(phorl_shape_adjoint(&shaper, tariffs, track.values, live, 0.7, adjoint), 0.7 * sum,
                1e-9);
    for (size_t i = 0; i < phorl_track_size(&track); i++) {
        track.values[i] += 1e-6;
        double rise = penalties(&shaper, tariffs, track.values, live) - sum;
        track.values[i] -= 1e-6;
        ASSERT_NEAR(adjoint[i], 0.7 * rise / 1e-6, 1e-4);
    }
}
END_TEST

static const json_t *training(const char *plant, const char *setting)
{
    return json_at(summary_of(trained(
                       fitted_to(plant, SET(SETTINGS, setting), csv_from(LINE_PROCESS, ROWS, 1)))),
                   "train");
}

START_TEST(a_fixed_weight_keeps_a_limit_that_is_broken_without_it)
{
    const char *plant = GREEDY "limits: {top: x <= 0.8}\n", *share = "shaping.top.rollouts.share";
    ck_assert_double_gt(number_at(training(plant, "shaping.terms.top.weight=0"), share), 0.8);
    ck_assert_double_lt(number_at(training(plant, "shaping.limits=fixed"), share), 0.15);
}
END_TEST

/* At the optimum, the reward's slope by the level is the price times the chance of being outside.
 */
START_TEST(a_price_meets_its_budget_and_says_what_the_limit_is_worth)
{
    const json_t *train = training(
        GREEDY "limits: {top: {holds: x <= 0.8, budget: 0.3}, far: x >= -9}\n", "policy.steps=300");
    ASSERT_NEAR(number_at(train, "in_model.violations.top"), 0.3, 0.08);
    double slope = 2 * (2 - 0.7);
    ASSERT_NEAR(number_at(train, "shaping.top.weight") * 0.3, slope, 0.5 * slope);
    ck_assert(json_is_true(json_at(train, "shaping.top.active")));
    ck_assert(json_is_false(json_at(train, "shaping.far.active")));
    ck_assert_uint_eq(json_array_size(json_at(train, "notes")), 0);
}
END_TEST

START_TEST(a_lucky_last_update_does_not_set_the_price)
{
    phorl_arena arena = {0};
    phorl_term limit = {.budget = 0.01};
    phorl_tariff tariff = {.edge = 1};
    phorl_price price = phorl_price_create(&limit, &tariff, 1, &arena);
    /* This policy meets the budget at a weight of 2. */
    for (int update = 0; update < 200; update++)
        phorl_price_update(&price, 0.02 / tariff.weight * (update % 2 ? 1.3 : 0.7));
    phorl_price_update(&price, 0);
    ck_assert_double_lt(tariff.weight, 1);
    phorl_price_settle(&price);
    ASSERT_NEAR(tariff.weight, 2, 0.4);
    phorl_arena_free(&arena);
}
END_TEST

START_TEST(a_limit_that_cannot_be_kept_is_named)
{
    const json_t *train = training(GREEDY "limits: {high: x >= 50}\n", "policy.batch=64");
    ck_assert(json_is_true(json_at(train, "shaping.high.infeasible")));
    ASSERT_HOLDS(json_string_value(json_array_get(json_at(train, "notes"), 0)),
                 "'high' looks infeasible");
}
END_TEST

START_TEST(a_callback_follows_a_fit_and_is_bound_again_after_opening)
{
    phorl_plant *plant = plant_from(LINE_PLANT "shaping: {terms: {in_c: {callback: true}}}\n",
                                    SET(QUICK_MODEL, QUICK_POLICY));
    phorl_term_callback callback = counting_balance();
    ASSERT_REFUSED(phorl_plant_bind_term(plant, "other", &callback, &test_error), "other");
    ASSERT_OK(phorl_plant_bind_term(plant, "in_c", &callback, &test_error));
    phorl_run *run = trained(fitted(plant, log_from(plant, csv_from(LINE_PROCESS, 300, 1))));
    const char *cost = "train.shaping.in_c.rollouts.cost", *folder = scratch_path("run");
    ck_assert_double_gt(number_at(summary_of(run), cost), 0);
    ASSERT_OK(phorl_run_save(run, folder, false, &test_error));
    phorl_run *again = opened(folder, NULL);
    ASSERT_REFUSED(phorl_run_train(again, NULL, &test_error), "'in_c' is a callback");
    ASSERT_OK(phorl_run_bind_term(again, "in_c", &callback, &test_error));
    ASSERT_NEAR(number_at(summary_of(trained(again)), cost), number_at(summary_of(run), cost), 0);
}
END_TEST

START_TEST(an_undefined_violation_is_not_written_as_none)
{
    const phorl_plant *plant = plant_from(LINE_PLANT "limits: {root: sqrt(x) <= 1}\n", NULL);
    const phorl_log *log = log_from(plant, csv_from(LINE_PROCESS, 200, 1));
    ASSERT_REFUSED(phorl_log_shape(plant, log, (double[200]){0}, NULL, NULL, &test_error),
                   "the limit 'root' is NaN");
}
END_TEST

static const struct {
    const char *text, *message;
} mistakes[] = {
    {"shaping: {term: {}}", "7:11: unknown key 'term'; did you mean 'terms'?"},
    {"shaping: {limits: soft}", "7:11: 'limits' must be one of priced, fixed"},
    {"shaping: {terms: {tip: {weight: 1}}}", "has no `holds`; did you mean 'top'?"},
    {"shaping: {terms: {top: 3}}", "7:19: 'top' is already the name of a limit"},
    {"shaping: {terms: {top: {wieght: 3}}}", "did you mean 'weight'?"},
    {"shaping: {terms: {top: {weight: -1}}}", "'weight' must be at least 0"},
    {"shaping: {terms: {top: {typical: 0}}}", "'typical' must be above 0"},
    {"shaping: {terms: {top: {tolerance: 1}}}", "a limit has no tolerance"},
    {"shaping: {terms: {a: x + 1}}", "this must compare variables"},
    {"shaping: {terms: {a: {holds: x < 1, callback: true}}}", "not both"},
    {"laws: {top: x < 9}", "7:8: 'top' is already the name of a limit"},
    {"laws: {up: 'slope(next(x), u) > 0'}\nshaping: {terms: {up: {weight: 1}}}", "has a slope"},
    {"shaping: {terms: {a: 'slope(next(x), u) > 0'}}", "belongs in a law"},
};

START_TEST(mistakes_are_placed_and_explained)
{
    phorl_plant *plant = NULL;
    for (int i = 0; i < PHORL_COUNT(mistakes); i++)
        ASSERT_REFUSED(
            phorl_plant_parse(TEXT(LIMITED "%s\n", mistakes[i].text), NULL, &plant, &test_error),
            mistakes[i].message);
    ASSERT_REFUSED(phorl_plant_parse(LINE_PLANT "limits: {top: {holds: x < 1, budget: 1}}\n", NULL,
                                     &plant, &test_error),
                   "6:38: 'budget' is a share");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_log_is_shaped_by_the_formula_and_audited);
    tcase_add_loop_test(tests, a_written_dataset_holds_the_shaped_rewards, 0, 2);
    tcase_add_test(tests, weights_follow_their_rules);
    tcase_add_test(tests, noise_is_not_punished);
    tcase_add_test(tests, laws_that_are_exact_or_contradicted_cost_nothing);
    tcase_add_test(tests, the_adjoint_matches_finite_differences);
    tcase_add_test(tests, a_fixed_weight_keeps_a_limit_that_is_broken_without_it);
    tcase_add_test(tests, a_price_meets_its_budget_and_says_what_the_limit_is_worth);
    tcase_add_test(tests, a_lucky_last_update_does_not_set_the_price);
    tcase_add_test(tests, a_limit_that_cannot_be_kept_is_named);
    tcase_add_test(tests, a_callback_follows_a_fit_and_is_bound_again_after_opening);
    tcase_add_test(tests, an_undefined_violation_is_not_written_as_none);
    tcase_add_test(tests, mistakes_are_placed_and_explained);
}
