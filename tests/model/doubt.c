/* The measures of uncertainty, against the members' own steps. */
#include "../support/runs.h"

#include "model/doubt.h"
#include "run/run.h"

enum { MEMBERS = 3, STATES = 2 };

static const char plant[] = "sample_time: 2 s\nstates: [x, y]\nactions: [u, v]\ninputs: [q]\n";

static phorl_run *fitted_run(void)
{
    return fitted_to(plant, SET(QUICK_MODEL), csv_from(mixer_process, 1000, 1));
}

static phorl_places all_places(const phorl_log *log)
{
    return phorl_list_places(log, log->segments, log->segment_count, 0, SIZE_MAX, &test_arena);
}

static double distance(const double *a, const double *b)
{
    return hypot(a[0] - b[0], a[1] - b[1]) / sqrt(STATES);
}

/* Fills expected [measures] for one lane, from each member's step in typical steps. */
static void measure(phorl_forecaster *forecaster, double *now, int lane, double *expected)
{
    const phorl_model *model = forecaster->model;
    double next[MEMBERS][STATES], noise[MEMBERS][STATES], mean[STATES] = {0}, none[STATES] = {0};
    for (int m = 0; m < MEMBERS; m++) {
        phorl_forecaster_propose(forecaster, m, now);
        const float *variance = phorl_forecaster_variance(forecaster, m);
        for (int s = 0; s < STATES; s++) {
            next[m][s] = now[phorl_offset(model->plant->width, s, 1) + lane] / model->typical[s];
            noise[m][s] =
                sqrtf(variance[s * PHORL_TILE + lane]) * model->scale[s] / model->typical[s];
            mean[s] += next[m][s] / MEMBERS;
        }
    }
    for (int m = 0; m < MEMBERS; m++) {
        double apart = distance(next[m], mean), noisy = distance(noise[m], none);
        expected[PHORL_SPREAD] = hypot(expected[PHORL_SPREAD], apart / sqrt(MEMBERS - 1));
        expected[PHORL_PAIRWISE] =
            fmax(expected[PHORL_PAIRWISE], distance(next[m], next[(m + 1) % MEMBERS]));
        expected[PHORL_FROM_MEAN] = fmax(expected[PHORL_FROM_MEAN], apart);
        expected[PHORL_ALEATORIC] = fmax(expected[PHORL_ALEATORIC], noisy);
        expected[PHORL_MIXTURE] =
            hypot(expected[PHORL_MIXTURE], hypot(apart, noisy) / sqrt(MEMBERS));
    }
}

START_TEST(each_measure_is_as_defined)
{
    const phorl_run *run = fitted_run();
    phorl_forecaster forecaster = phorl_forecaster_create(run->model, &test_arena);
    phorl_track track = phorl_track_create(run->plant->width, run->model->depth, 1, &test_arena);
    phorl_load_tile(&track, run->log, all_places(run->log), 2, 1);
    for (int lane = 0; lane < PHORL_TILE; lane += 9) {
        double expected[PHORL_MIXTURE + 1] = {0}, doubt[PHORL_TILE];
        measure(&forecaster, phorl_track_at(&track, 0, 0), lane, expected);
        for (int kind = 0; kind <= PHORL_MIXTURE; kind++) {
            phorl_gauge_read(&(phorl_gauge){kind, 1}, &forecaster, phorl_track_at(&track, 0, 0),
                             doubt);
            ASSERT_NEAR(doubt[lane], expected[kind], 1e-5 * expected[kind]);
        }
    }
}
END_TEST

START_TEST(a_calibrated_gauge_passes_the_threshold_once_in_a_hundred)
{
    const phorl_run *run = fitted_run();
    phorl_log estimates = phorl_estimates_of(run->log);
    phorl_places places = all_places(run->log);
    phorl_forecaster forecaster = phorl_forecaster_create(run->model, &test_arena);
    phorl_track track = phorl_track_create(run->plant->width, run->model->depth, 1, &test_arena);
    for (int kind = PHORL_PAIRWISE; kind <= PHORL_MIXTURE; kind++) {
        phorl_gauge gauge = phorl_gauge_calibrate(run->model, kind, run->log, places, &test_arena);
        double doubt[PHORL_TILE], above = 0;
        for (size_t tile = 0; tile < phorl_tile_count(places.count); tile++) {
            int lanes = phorl_load_tile(&track, &estimates, places, tile, 1);
            phorl_gauge_read(&gauge, &forecaster, phorl_track_at(&track, 0, 0), doubt);
            for (int lane = 0; lane < lanes; lane++)
                above += doubt[lane] > run->model->threshold;
        }
        ASSERT_NEAR(above / (double)places.count, 0.01, 0.002);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, each_measure_is_as_defined);
    tcase_add_test(tests, a_calibrated_gauge_passes_the_threshold_once_in_a_hundred);
}
