/* Sensor noise and process noise, against Kalman's closed form for a noisy line. */
#include "../support/runs.h"

#include "control/imagination.h"
#include "model/observer.h"
#include "run/run.h"

static const double SLOPE = 0.8, PROCESS = 0.05, SENSOR = 0.2;

/* The operator reacts to the sensor's noise, which is what biases a one-step fit. */
#define NOISY_LINE LINE_PLANT LINE_OPERATION("{process: 0.05, sensor: 0.2}", "-0.6 * x")
#define SMALL SET("model.members=3", "model.hidden=8", QUICK_POLICY)

static phorl_run *black_box(const char *process)
{
    return fitted_to(LINE_VARIABLES LINE_REWARD, SMALL, csv_from(process, 6000, 1));
}

static double prediction_variance(void)
{
    double p = 0, r = SENSOR * SENSOR;
    for (int i = 0; i < 200; i++)
        p = SLOPE * SLOPE * p * r / (p + r) + PROCESS * PROCESS;
    return p;
}

START_TEST(both_noises_and_kalmans_gain_are_found)
{
    const phorl_run *run = black_box(NOISY_LINE);
    const json_t *fit = json_at(summary_of(run), "fit");
    double p = prediction_variance(), surprise = sqrt(p + SENSOR * SENSOR);
    ASSERT_NEAR(number_at(fit, "noise.x.sensor"), SENSOR, 0.01);
    ASSERT_NEAR(number_at(fit, "noise.x.process"), PROCESS, 0.015);
    ASSERT_NEAR(run->model->sensing->slope, SLOPE, 0.01);
    ASSERT_NEAR(run->model->sensing->trust, p / (surprise * surprise), 0.04);
    ASSERT_NEAR(number_at(fit, "held_out.x.one_step.model"), surprise, 0.015);
}
END_TEST

START_TEST(a_sensor_without_noise_is_trusted)
{
    const phorl_run *run = black_box(LINE_PROCESS);
    ck_assert_ptr_null(run->model->filter_map);
    ck_assert_ptr_null(run->log->estimates);
}
END_TEST

/* With no moves, the state settles to the spread that the process noise alone gives it. */
START_TEST(rollouts_keep_the_noises_apart)
{
    enum { STEPS = 400 };
    const phorl_run *run = black_box(NOISY_LINE);
    phorl_imagination imagination;
    ASSERT_OK(phorl_imagination_init(&imagination, run->model, run->log, &test_arena, &test_error));
    phorl_world world = phorl_imagination_world(&imagination);
    phorl_scene scene = {phorl_track_create(run->plant->width, 1, STEPS, &test_arena),
                         phorl_track_create(run->plant->width, 1, STEPS, &test_arena),
                         {0}};
    void *work = world.open(world.source, &scene, &test_arena);
    phorl_tally states = {0}, errors = {0};
    world.start(work, (phorl_draw){.seed = 3}, &scene);
    for (int time = 0; time < STEPS; time++) {
        double *truth = phorl_track_at(&scene.truth, time, 0),
               *seen = phorl_track_at(&scene.seen, time, 0);
        phorl_lanes_fill(seen + run->plant->actions.first * PHORL_TILE, 0, 1);
        world.step(work, time, truth, seen);
        for (int lane = 0; lane < PHORL_TILE && time > 30; lane++) {
            phorl_tally_add(&states, truth[lane]);
            phorl_tally_add(&errors, seen[lane] - truth[lane]);
        }
    }
    ASSERT_NEAR(phorl_tally_sd(&states), PROCESS / sqrt(1 - SLOPE * SLOPE), 0.025);
    ASSERT_NEAR(phorl_tally_sd(&errors), SENSOR, 0.01);
}
END_TEST

/* A long stretch is completed in parts, and a controller sees one sample at a time. */
START_TEST(a_log_and_a_controller_get_the_same_estimates)
{
    const phorl_run *run =
        fitted_to(LINE_VARIABLES LINE_REWARD,
                  SET("model.members=2", "model.hidden=4", "log.episode=none", "log.time=none"),
                  csv_from(LINE_PLANT "process: {steps: 5000, start: {x: 0}, noise: {x: {process: "
                                      "0.05, sensor: 0.2}}, operator: {u: {move: 0, dither: 0.6}}}",
                           5000, 1));
    phorl_observer observer = phorl_observer_create(run->model, &test_arena);
    phorl_log estimates = phorl_estimates_of(run->log);
    ck_assert_ptr_nonnull(run->log->estimates);
    for (size_t row = 0; row < run->log->rows; row++) {
        phorl_observer_estimate(&observer, phorl_log_row(run->log, row), row == 0);
        ASSERT_NEAR(*phorl_track_at(&observer.track, 0, 0), *phorl_log_row(&estimates, row), 1e-6);
    }
}
END_TEST

START_TEST(a_stored_filter_predicts_and_trains_alike)
{
    phorl_run *run = black_box(NOISY_LINE);
    const char *folder = scratch_path("filtered");
    ASSERT_OK(phorl_run_save(run, folder, false, &test_error));
    phorl_run *again = opened(folder, NULL);
    const phorl_log *log = log_from(run->plant, csv_from(NOISY_LINE, 200, 2));
    ck_assert_mem_eq(predicted(run, log, 3, 1).sd, predicted(again, log, 3, 1).sd,
                     200 * sizeof(double));
    trained(run);
    ck_assert_mem_eq(run->policy->weights, trained(again)->policy->weights,
                     run->policy->weight_count * sizeof(float));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, both_noises_and_kalmans_gain_are_found);
    tcase_add_test(tests, a_sensor_without_noise_is_trusted);
    tcase_add_test(tests, rollouts_keep_the_noises_apart);
    tcase_add_test(tests, a_log_and_a_controller_get_the_same_estimates);
    tcase_add_test(tests, a_stored_filter_predicts_and_trains_alike);
}
