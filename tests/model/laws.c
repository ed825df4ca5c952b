/* Laws, checked from outside: on predictions, with the laws written out again here. */
#include "../support/runs.h"

#include "model/forecaster.h"
#include "model/noise.h"
#include "run/run.h"

enum { POINTS = 600, TANKS = 3, COLUMNS = 5 };
static const double areas[TANKS] = {1, 2, 3};

static phorl_run *network(const char *const *settings)
{
    const char *log = csv_from(file_text("configs/studies/network-process.yaml", NULL), 800, 1);
    return fitted_to(file_text("configs/studies/network.yaml", NULL), settings, log);
}

/* The model's next states from points [POINTS][count], each an episode of its own. */
static const double *step_from(const phorl_run *run, const char *const *names, int count,
                               const double *points)
{
    const double *columns[COLUMNS + 1];
    for (int k = 0; k <= count; k++) {
        double *column = PHORL_NEW(&test_arena, double, 2 * POINTS);
        for (int row = 0; row < 2 * POINTS; row++) {
            int point = row / 2;
            column[row] = k < count ? points[point * count + k] : point;
        }
        columns[k] = column;
    }
    phorl_log *log = NULL;
    ASSERT_OK(phorl_log_create(phorl_run_plant(run), names, columns, count + 1, 2 * (size_t)POINTS,
                               &log, &test_error));
    const double *mean = predicted(run, log, 1, 1).mean;
    phorl_log_free(log);
    return mean + phorl_plant_count(phorl_run_plant(run), PHORL_STATES);
}

/* The log's levels are within 0.2 m of 1 m. Here they reach 2 m, and a third are empty. */
static double *far_points(void)
{
    phorl_random random = phorl_random_stream(5, "far", 0);
    double *points = PHORL_NEW_GRID(&test_arena, double, POINTS, COLUMNS);
    for (int i = 0; i < POINTS * COLUMNS; i++) {
        double share = phorl_random_uniform(&random);
        points[i] =
            i % COLUMNS < TANKS ? fmax(3 * share - 1, i % COLUMNS == 1 ? 0.01 : 0) : 0.98 * share;
    }
    return points;
}

static const double *step_network(const phorl_run *run, const double *points)
{
    return step_from(run, SET("h1", "h2", "h3", "pump", "valve", "episode"), COLUMNS, points);
}

static double volume(const double *levels, int stride)
{
    return areas[0] * levels[0] + areas[1] * levels[stride] + areas[2] * levels[2 * stride];
}

START_TEST(balances_bounds_and_slopes_hold_far_from_the_data)
{
    const phorl_run *run = network(SET("equations={}"));
    double *points = far_points();
    const double *next = step_network(run, points);
    for (int i = 0; i < POINTS; i++) {
        ASSERT_NEAR(volume(next + 2 * i * TANKS, 1) / volume(points + i * COLUMNS, 1), 1, 1e-9);
        for (int tank = 0; tank < TANKS; tank++)
            ASSERT_NEAR(fmin(next[2 * i * TANKS + tank], 0), 0, 0);
        points[i * COLUMNS + 3] += 0.02;
    }
    const double *pumped = step_network(run, points);
    int wrong = 0;
    for (int at = 0; at < 2 * POINTS * TANKS; at += 2 * TANKS)
        wrong += pumped[at] < next[at] - 1e-9 || pumped[at + 2] > next[at + 2] + 1e-9;
    ck_assert_int_le(wrong, POINTS / 100);
    ck_assert_double_lt(number_at(summary_of(run), "fit.laws.volume.outside.worst"), 1e-9);
}
END_TEST

START_TEST(noisy_rollouts_keep_the_balance)
{
    const phorl_run *run = network(SET(QUICK_MODEL));
    phorl_forecaster forecaster = phorl_forecaster_create(run->model, &test_arena);
    phorl_noise noise = phorl_noise_create(run->model, &test_arena);
    phorl_track track = phorl_track_create(run->plant->width, run->model->depth, 1, &test_arena);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        phorl_track_load(&track, lane, run->log, (phorl_place){9, 0, 11}, 1);
    phorl_noise_start(&noise, &(phorl_random){4});
    double *now = phorl_track_at(&track, 0, 0), before = volume(now, PHORL_TILE);
    for (int step = 0; step < 200; step++) {
        phorl_forecaster_propose(&forecaster, 1, now);
        phorl_noise_draw(&noise);
        phorl_forecaster_commit(&forecaster, 1, noise.values, now);
        phorl_track_rewind(&track, 1);
    }
    ck_assert_double_gt(fabs(now[0] - now[1]), 1e-4);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        ASSERT_NEAR(volume(now + lane, PHORL_TILE), before, 1e-9);
}
END_TEST

#define WHEEL "sample_time: 1\nstates: [x, y]\nactions: {u: {range: [-1, 1]}}\n"

START_TEST(a_curved_equality_holds_for_the_mean)
{
    const char *log = csv_from(
        WHEEL "equations:\n  next(x): x * cos(u) - y * sin(u)\n  next(y): x * sin(u) + y * cos(u)\n"
              "process:\n  steps: 20\n  start: {x: {uniform: [0.8, 1.2]}, y: 0}\n"
              "  operator: {u: {move: 0.2, dither: 0.2}}\n",
        600, 1);
    const phorl_run *run =
        fitted_to(WHEEL "laws: {radius: next(x^2 + y^2) == x^2 + y^2}\n", SET(QUICK_MODEL), log);
    double *points = PHORL_NEW_GRID(&test_arena, double, POINTS, 3);
    phorl_random random = phorl_random_stream(6, "wheel", 0);
    for (int i = 0; i < 3 * POINTS; i++)
        points[i] = (i % 3 == 2 ? 0.5 : 3) * phorl_random_normal(&random);
    const double *next = step_from(run, SET("x", "y", "u", "episode"), 3, points);
    for (int i = 0; i < POINTS; i++)
        ASSERT_NEAR(hypot(next[4 * i], next[4 * i + 1]) / hypot(points[3 * i], points[3 * i + 1]),
                    1, 1e-8);
}
END_TEST

/* The physics has the wrong sign for moves that the log never makes. */
#define BENT                                                                                       \
    LINE_VARIABLES                                                                                 \
    "equations: {next(x): '0.8 * x + 0.5 * u - 0.3 * max(u - 2, 0)^2 - max(u - 2, 0)'}\n"

START_TEST(every_method_mends_a_slope_and_leaves_the_fit)
{
    static const char *const methods[] = {"augmented", "adaptive", "network", "penalty"};
    const char *log = csv_from(LINE_PROCESS, 600, 1), *law = "laws.up=slope(next(x), u) >= 0";
    const json_t *broken = summary_of(fitted_to(
        BENT, SET("laws.up={holds: 'slope(next(x), u) >= 0', enforce: none}", "model.epochs=20"),
        log));
    const json_t *mended = summary_of(
        fitted_to(BENT, SET(law, "model.epochs=20", TEXT("model.method=%s", methods[_i])), log));
    ck_assert_double_gt(number_at(broken, "fit.laws.up.outside.worst"), 0.5);
    ck_assert_double_lt(number_at(mended, "fit.laws.up.outside.worst"), _i == 0 ? 0.05 : 0.3);
    ck_assert_double_gt(number_at(mended, "fit.laws.up.active"), 0);
    ASSERT_NEAR(number_at(mended, "fit.held_out.x.one_step.model") /
                    number_at(broken, "fit.held_out.x.one_step.model"),
                1, 0.03);
}
END_TEST

static void hear(void *context, const char *text)
{
    *(const char **)context = TEXT("%s\n%s", *(const char **)context, text);
}

/* What a fit says on the way. */
static const char *notices(const char *plant_text, const char *law, const char **enforcement)
{
    const char *heard = "";
    phorl_plant *plant = plant_from(plant_text, SET(QUICK_MODEL, TEXT("laws.rule=%s", law)));
    phorl_run *run = NULL;
    ASSERT_OK(phorl_run_fit(plant, log_from(plant, csv_from(LINE_PROCESS, 1500, 2)), NULL,
                            &(phorl_options){.context = &heard, .notice = hear}, &run,
                            &test_error));
    *enforcement = json_string_value(json_at(summary_of(run), "fit.laws.rule.enforce"));
    phorl_run_free(run);
    return heard;
}

START_TEST(the_log_is_heard_against_a_law)
{
    static const struct {
        const char *law, *enforcement;
    } cases[] = {
        {"next(x) == 0.8 * x + 0.5 * u", "exact"}, /* true but for the noise */
        {"next(x) <= 0.8 * x + 0.5 * u", "exact"},
        {"{holds: next(x) == 0.8 * x + 0.5 * u + 0.04, tolerance: 0.05}", "exact"},
        {"x <= 5 or x >= 6", "dual"},
        {"next(x) == 0.8 * x + 0.5 * u + 0.04", "none"}, /* a leak below the noise of one row */
        {"next(x) == x", "none"},
        {"x >= 0", "none"},
    };
    const char *enforcement = NULL, *heard = notices(LINE_PLANT, cases[_i].law, &enforcement);
    ck_assert_str_eq(enforcement, cases[_i].enforcement);
    ck_assert_int_eq(strstr(heard, "contradicts the law 'rule'") != NULL,
                     strcmp(enforcement, "none") == 0);
}
END_TEST

START_TEST(a_slope_that_must_be_zero_is_named)
{
    const char *enforcement = NULL,
               *late = LINE_VARIABLES "equations: {next(x): '0.8 * x + 0.5 * u[-2]'}\n";
    ck_assert_ptr_nonnull(
        strstr(notices(late, "slope(next(x), u) >= 0", &enforcement), "uses u[-2]"));
    ck_assert_ptr_nonnull(
        strstr(notices(LINE_VARIABLES, "slope(next(x), u[-9]) >= 0", &enforcement),
               "zero by construction"));
    ck_assert_str_eq(notices(late, "slope(next(x), u[-2]) >= 0", &enforcement), "");
}
END_TEST

START_TEST(mistakes_in_laws_are_refused)
{
    static const char *const cases[][2] = {
        {"laws:\n  a: slope(x, u) >= 0", "6:6: this slope is zero by construction"},
        {"laws:\n  a: u <= 1", "6:6: each comparison in a law must say something about the next"},
        {"laws:\n  a: next(x)", "6:6: a law must compare"},
        {"laws:\n  a: {holds: 'slope(next(x), u) >= 0', enforce: exact}", "cannot be exact"},
        {"laws:\n  a: {holds: x >= 0, enforce: hard}", "must be exact, dual, penalty or none"},
        {"laws:\n  a: {holds: x >= 0, tolerence: 1}", "did you mean 'tolerance'?"},
        {"reward: slope(next(x), u)", "5:9: slope(...) belongs in a law"},
    };
    phorl_plant *plant = NULL;
    ASSERT_REFUSED(phorl_plant_parse(TEXT(LINE_VARIABLES LINE_EQUATION "%s\n", cases[_i][0]), NULL,
                                     &plant, &test_error),
                   cases[_i][1]);
}
END_TEST

START_TEST(a_saved_model_keeps_its_laws)
{
    const phorl_run *run = network(SET(QUICK_MODEL, "laws.keen=slope(next(h1), pump) >= 0.2"));
    ck_assert(run->model->corrected);
    ASSERT_OK(phorl_run_save(run, scratch_path("run"), false, &test_error));
    const double *points = far_points(), *before = step_network(run, points);
    ck_assert_mem_eq(before, step_network(opened(scratch_path("run"), NULL), points),
                     sizeof(double) * TANKS * POINTS);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, balances_bounds_and_slopes_hold_far_from_the_data);
    tcase_add_test(tests, noisy_rollouts_keep_the_balance);
    tcase_add_test(tests, a_curved_equality_holds_for_the_mean);
    tcase_add_loop_test(tests, every_method_mends_a_slope_and_leaves_the_fit, 0, 4);
    tcase_add_loop_test(tests, the_log_is_heard_against_a_law, 0, 7);
    tcase_add_test(tests, a_slope_that_must_be_zero_is_named);
    tcase_add_loop_test(tests, mistakes_in_laws_are_refused, 0, 7);
    tcase_add_test(tests, a_saved_model_keeps_its_laws);
}
