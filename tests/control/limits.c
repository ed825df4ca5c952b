/* Limits from the plant file to the deployed move. */
#include "../support/loop.h"

#include "control/actor.h"
#include "run/run.h"

#define PAIR                                                                                       \
    "sample_time: 2 s\nstates: [x, y]\nactions:\n  u: {range: [-2, 2], max_change: 0.8}\n"         \
    "  v: {range: [0, 1], fallback: 0.9}\ninputs: [q]\nsetpoints: [goal]\n" MIXER_REWARD

enum { U = 2, V, Q };

START_TEST(comparisons_are_linear_or_foreseen)
{
    static const struct {
        const char *limit;
        int linear, foreseen;
    } cases[] = {
        {"u + 0.1 * v <= 1", 1, 0},
        {"-1 < u / (1 + q^2) - v[-1] * v < goal", 2, 0},
        {"abs(u - v) <= 1 and x <= 2", 2, 1},
        {"u + v == 1", 2, 0},
        {"if(q > 0, u, 2 * v) <= 1", 1, 0},
        {"u * v <= 1", 0, 1},
        {"sign(u) <= v", 0, 1},
        {"1 / u <= 1", 0, 1},
        {"u <= 0 or v <= 0", 0, 1},
        {"u <= x[-1]", 0, 1},
    };
    for (int i = 0; i < PHORL_COUNT(cases); i++) {
        const phorl_plant *plant =
            plant_from(TEXT(PAIR "limits:\n  it: %s\n", cases[i].limit), NULL);
        ck_assert_msg(plant->limit_parts.linear_count == cases[i].linear &&
                          plant->limit_parts.foreseen_count == cases[i].foreseen,
                      "%s", cases[i].limit);
        ck_assert(plant->terms.at->projected == (cases[i].foreseen == 0));
    }
}
END_TEST

/* The second limit's slope depends on an earlier move. */
static phorl_run *pair_run(void)
{
    phorl_run *run = trained(fitted_to(
        PAIR "limits:\n  shared: u + 2 * v <= 1 + 0.2 * q\n  tied: v * (1 + v[-1]) >= 0.3 - u\n",
        SET(QUICK_MODEL, QUICK_POLICY), csv_from(mixer_process, 120, 1)));
    phorl_random random = phorl_random_stream(1, "weights", 0);
    phorl_net_randomise_f32(&run->policy->net, run->policy->weights, 2, &random);
    return run;
}

START_TEST(linear_limits_hold_in_training_as_in_deployment)
{
    const phorl_run *run = pair_run();
    phorl_controller *controller = controller_of(run);
    phorl_actor actor = phorl_actor_create(run->policy, &test_arena);
    phorl_track track = phorl_track_create(run->plant->width, run->policy->depth, 0, &test_arena);
    int touches = 0;
    for (phorl_place at = {0, 0, run->log->segments->rows}; at.row < at.end; at.row++) {
        const double *row = phorl_log_row(run->log, at.row),
                     *before = phorl_log_row(run->log, phorl_place_row(at, -1));
        double move[2];
        phorl_controller_step(controller, (double[]){row[0], row[1], row[Q], row[Q + 1]},
                              before + U, move);
        phorl_track_load(&track, 0, run->log, at, 0);
        phorl_actor_act(&actor, phorl_track_at(&track, 0, 0));
        ASSERT_NEAR(move[0], *phorl_track_at(&track, 0, U), 2e-5);
        ASSERT_NEAR(move[1], *phorl_track_at(&track, 0, V), 2e-5);
        double excess = fmax(move[0] + 2 * move[1] - 1 - 0.2 * row[Q],
                             0.3 - move[0] - move[1] * (1 + before[V]));
        ck_assert((excess > 0) == (*phorl_controller_reason(controller) != '\0'));
        touches += excess <= 0 && excess > -1e-6;
    }
    ck_assert_int_gt(touches, 10);
}
END_TEST

START_TEST(the_fallback_keeps_the_lines_that_can_still_be_drawn)
{
    phorl_controller *controller = controller_of(pair_run());
    double move[2];
    ck_assert(
        !phorl_controller_step(controller, (double[]){NAN, 0.5, 0.5, 0}, (double[]){0, 0.5}, move));
    ASSERT_NEAR(move[0] + 2 * move[1], 1.1, 1e-6);
    ck_assert(
        !phorl_controller_step(controller, (double[]){0, 0.5, NAN, 0}, (double[]){0, 0.5}, move));
    ASSERT_NEAR(move[0], 0, 0);
    ASSERT_NEAR(move[1], 0.9, 0);
    ck_assert_str_eq(phorl_controller_reason(controller), "bad measurement of q");
}
END_TEST

typedef struct bench {
    phorl_projection projection;
    phorl_track track, adjoint;
    double *wanted, *moves, *seeds; /* [2][PHORL_TILE] */
} bench;

static double cost(const bench *b, int lane)
{
    phorl_lanes_copy(b->moves, b->wanted, 2);
    phorl_projection_apply((phorl_projection *)&b->projection, phorl_track_at(&b->track, 0, 0),
                           b->moves);
    return b->seeds[lane] * b->moves[lane] +
           b->seeds[PHORL_TILE + lane] * b->moves[PHORL_TILE + lane];
}

static double slope(const bench *b, int lane, double *lanes)
{
    lanes[lane] += 1e-6;
    double rise = cost(b, lane);
    lanes[lane] -= 2e-6;
    rise -= cost(b, lane);
    lanes[lane] += 1e-6;
    return rise / 2e-6;
}

static bench bench_for(const phorl_run *run)
{
    bench b = {phorl_projection_create(run->policy, &test_arena),
               phorl_track_create(run->plant->width, 1, 0, &test_arena),
               phorl_track_create(run->plant->width, 1, 0, &test_arena),
               PHORL_NEW(&test_arena, double, 2 * PHORL_TILE),
               PHORL_NEW(&test_arena, double, 2 * PHORL_TILE),
               PHORL_NEW(&test_arena, double, 2 * PHORL_TILE)};
    phorl_random random = phorl_random_stream(1, "moves", 0);
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        double held = phorl_track_at(&b.track, -1, U)[lane] =
            2.2 * phorl_random_uniform(&random) - 0.7;
        phorl_track_at(&b.track, -1, V)[lane] = phorl_random_uniform(&random);
        b.wanted[lane] = phorl_clamp(held + 1.5 * (phorl_random_uniform(&random) - 0.5), -1.9, 1.9);
        b.wanted[PHORL_TILE + lane] = phorl_random_uniform(&random);
    }
    cost(&b, 0);
    return b;
}

/* The cost pulls towards the wanted move, and a little to the side; or else the other way. */
static void pull_back(bench *b, double sign)
{
    static const double squared_ranges[] = {16, 1};
    for (int at = 0; at < 2 * PHORL_TILE; at++)
        b->seeds[at] =
            sign * (b->moves[at] - b->wanted[at]) / squared_ranges[at / PHORL_TILE] + 1e-5;
    phorl_lanes_copy(phorl_track_at(&b->adjoint, 0, U), b->seeds, 2);
    phorl_projection_adjoint(&b->projection, phorl_track_at(&b->track, 0, 0), b->wanted,
                             phorl_track_at(&b->adjoint, 0, 0));
}

START_TEST(the_projections_adjoint_matches_finite_differences)
{
    bench b = bench_for(pair_run());
    pull_back(&b, 1);
    int through_history = 0;
    for (int lane = 0; lane < PHORL_TILE; lane++)
        for (int i = 0; i < 2; i++) {
            double before = phorl_track_at(&b.adjoint, -1, U + i)[lane];
            ASSERT_NEAR(phorl_track_at(&b.adjoint, 0, U + i)[lane],
                        slope(&b, lane, b.wanted + i * PHORL_TILE), 1e-8);
            ASSERT_NEAR(before, slope(&b, lane, phorl_track_at(&b.track, -1, U + i)), 1e-8);
            through_history += fabs(before) > 1e-4;
        }
    ck_assert_int_gt(through_history, 10);
}
END_TEST

START_TEST(an_adjoint_that_leads_back_inside_passes)
{
    bench b = bench_for(pair_run());
    pull_back(&b, -1);
    int passed = 0;
    for (int lane = 0; lane < PHORL_TILE; lane++)
        passed +=
            fabs(b.seeds[lane]) > 1e-4 && phorl_track_at(&b.adjoint, 0, U)[lane] == b.seeds[lane];
    ck_assert_int_gt(passed, 20);
}
END_TEST

/* The reward wants x = 2, and nothing but the filter minds the limit. */
static phorl_run *heedless_run(void)
{
    return trained(
        fitted_to(LINE_VARIABLES LINE_EQUATION
                  "reward: -(next(x) - 2)^2\nlimits: {top: {holds: x <= 1, budget: 0.02}}\n"
                  "shaping: {terms: {top: {weight: 0}}}\n",
                  SET(QUICK_MODEL, QUICK_POLICY, "policy.steps=40", "policy.batch=64"),
                  csv_from(LINE_PROCESS, 1000, 1)));
}

START_TEST(the_filter_keeps_a_limit_to_its_budget_even_if_advice_is_ignored)
{
    phorl_run *run = heedless_run();
    line_loop loop = {0.8, 0.5, LINE_NOISE, 10, 2000, .limit = 1};
    line_outcome followed = run_line(controller_of(run), loop);
    ASSERT_NEAR(followed.outside, 0.02, 0.015);
    ASSERT_NEAR(followed.states.mean, 1 - 2.054 * LINE_NOISE, 0.04);
    loop.ignored = 0.5;
    line_outcome advised = run_line(controller_of(run), loop);
    ASSERT_NEAR(advised.outside, 0.01, 0.01);
    /* A followed move reaches the margin, and each ignored one loses a fifth. */
    ASSERT_NEAR(advised.states.mean, followed.states.mean * 0.5 / (1 - 0.5 * 0.8), 0.04);
    run->plant->policy.filter = PHORL_OFF;
    ck_assert_double_gt(run_line(controller_of(run), loop).outside, 0.5);
}
END_TEST

START_TEST(a_stored_run_filters_as_it_did_and_names_a_limit_out_of_reach)
{
    const phorl_run *run = heedless_run();
    ASSERT_OK(phorl_run_save(run, scratch_path("run"), false, &test_error));
    phorl_controller *controllers[] = {controller_of(run),
                                       controller_of(opened(scratch_path("run"), NULL))};
    double moves[2];
    for (int i = 0; i < 2; i++)
        ck_assert(phorl_controller_step(controllers[i], (double[]){0.9}, NULL, &moves[i]));
    ASSERT_NEAR(moves[0], moves[1], 0);
    ck_assert(phorl_controller_step(*controllers, (double[]){5}, NULL, moves));
    ASSERT_NEAR(*moves, -3, 1e-6);
    ASSERT_HOLDS(phorl_controller_reason(*controllers), "no move keeps the limit 'top'");
}
END_TEST

START_TEST(evaluation_runs_the_filter)
{
    const phorl_plant *process = plant_from(
        LINE_PROCESS "limits: {top: x <= 1}\nevaluate: {episodes: 6, best_steps: 0}\n", NULL);
    char *summary = NULL;
    ASSERT_OK(phorl_run_evaluate(heedless_run(), process, &(phorl_options){.threads = 2}, &summary,
                                 &test_error));
    ASSERT_NEAR(number_at(json_from(summary), "policy.violations.top"), 0.025, 0.02);
    phorl_text_free(summary);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, comparisons_are_linear_or_foreseen);
    tcase_add_test(tests, linear_limits_hold_in_training_as_in_deployment);
    tcase_add_test(tests, the_fallback_keeps_the_lines_that_can_still_be_drawn);
    tcase_add_test(tests, the_projections_adjoint_matches_finite_differences);
    tcase_add_test(tests, an_adjoint_that_leads_back_inside_passes);
    tcase_add_test(tests, the_filter_keeps_a_limit_to_its_budget_even_if_advice_is_ignored);
    tcase_add_test(tests, a_stored_run_filters_as_it_did_and_names_a_limit_out_of_reach);
    tcase_add_test(tests, evaluation_runs_the_filter);
}
