/* The adjoint of a model's step and of its disagreement, against finite differences. */
#include "../support/runs.h"

#include "model/forecaster.h"
#include "model/survey.h"
#include "run/run.h"

enum { MEMBER = 1 };

typedef struct bench {
    const phorl_model *model;
    phorl_forecaster forecaster;
    phorl_track track, seeds;
    double weights[PHORL_TILE]; /* of the disagreement */
    bool consults;
} bench;

/* A quick fit leaves the networks near zero, where a wrong adjoint would not show. */
static void roughen(phorl_model *model, phorl_random *random)
{
    for (int member = 0; member < model->members; member++) {
        phorl_net_randomise_f32(&model->net, phorl_member_net(model, member), 1, random);
        phorl_net_randomise_f32(&model->linear, phorl_member_linear(model, member), 0.1, random);
        phorl_net_randomise_f32(&model->corrector, phorl_member_corrector(model, member), 0.3,
                                random);
    }
    for (int target = 0; target < model->targets; target++)
        model->scale[target] = model->typical[target];
    for (int i = 0; i < model->plant->hidden_count * phorl_measured_count(model->plant); i++)
        model->observer_gain[i] = 0.3 + 0.2 * i;
}

/* Lanes stray from the log by up to `stray`, which takes many of them out of its range. */
static bench bench_for(phorl_run *run, double stray, phorl_random *random)
{
    const phorl_plant *plant = run->plant;
    const phorl_log *log = run->log;
    roughen(run->model, random);
    bench b = {run->model, phorl_forecaster_create(run->model, &test_arena),
               phorl_track_create(plant->width, run->model->depth, 1, &test_arena),
               .consults = true,
               .seeds = phorl_track_create(plant->width, run->model->depth, 1, &test_arena)};
    phorl_places places =
        phorl_list_places(log, log->segments, log->segment_count, 2, PHORL_TILE, &test_arena);
    phorl_load_tile(&b.track, log, places, 0, 1);
    for (size_t i = 0; i < phorl_track_size(&b.track); i++)
        b.track.values[i] += stray * phorl_random_normal(random) * (double)(i % 8) / 7;
    return b;
}

static void seed_step(const bench *b, phorl_random *random)
{
    const phorl_plant *plant = b->model->plant;
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        PHORL_FOR_SPAN (state, plant->states)
            phorl_track_at(&b->seeds, 1, state)[lane] = phorl_random_normal(random);
        if (plant->logged_reward)
            phorl_track_at(&b->seeds, 0, plant->reward)[lane] = phorl_random_normal(random);
    }
}

/* Adds `sign` times the function whose gradient the adjoint should be. */
static void add_value(bench *b, double sign, double *sums)
{
    double *now = phorl_track_at(&b->track, 0, 0);
    phorl_forecaster_step(&b->forecaster, MEMBER, now);
    phorl_forecaster_consult(&b->forecaster, now);
    for (size_t i = 0; i < phorl_track_size(&b->track); i++)
        sums[i % PHORL_TILE] += sign * b->seeds.values[i] * b->track.values[i];
    for (int lane = 0; lane < PHORL_TILE; lane++)
        sums[lane] += sign * b->weights[lane] * b->forecaster.disagreement[lane];
}

static void nudge(double *lanes, double step)
{
    for (int lane = 0; lane < PHORL_TILE; lane++)
        lanes[lane] += step;
}

static void difference(bench *b, double *lanes, double step, double *slopes)
{
    nudge(lanes, step);
    add_value(b, 0.5 / step, slopes);
    nudge(lanes, -2 * step);
    add_value(b, -0.5 / step, slopes);
    nudge(lanes, step);
}

/* Float32's rounding spoils a short step in some lanes, and the edge of the data a long one in
 * others, so each lane gets the better of two. Returns the largest slope. */
static double compare_column(bench *b, const phorl_track *adjoint, int time, int column)
{
    double fine[PHORL_TILE] = {0}, coarse[PHORL_TILE] = {0}, largest = 0;
    difference(b, phorl_track_at(&b->track, time, column), 1.5e-4, fine);
    difference(b, phorl_track_at(&b->track, time, column), 7e-4, coarse);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        largest = fmax(largest, fabs(coarse[lane]));
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        double slope = phorl_track_at(adjoint, time, column)[lane];
        ASSERT_NEAR(slope,
                    fabs(fine[lane] - slope) < fabs(coarse[lane] - slope) ? fine[lane]
                                                                          : coarse[lane],
                    2e-3 * (1 + largest));
    }
    return largest;
}

static void compare(bench *b)
{
    const phorl_plant *plant = b->model->plant;
    const double *now = phorl_track_at(&b->track, 0, 0);
    phorl_forecaster_step(&b->forecaster, MEMBER, phorl_track_at(&b->track, 0, 0));
    phorl_track adjoint = b->seeds;
    adjoint.values =
        phorl_arena_copy(&test_arena, b->seeds.values, phorl_track_size(&adjoint), sizeof(double));
    /* Leaves other values in the workspace, which the adjoint must not rely on. */
    phorl_forecaster_consult(&b->forecaster, phorl_track_at(&b->seeds, 0, 0));
    if (b->consults)
        phorl_forecaster_consult(&b->forecaster, now);
    phorl_forecaster_adjoint(&b->forecaster, MEMBER, now, b->consults ? b->weights : NULL,
                             phorl_track_at(&adjoint, 0, 0));
    for (int time = -b->model->depth; time <= 0; time++) {
        double largest = 0;
        for (int column = 0; column < plant->inputs.first; column++)
            largest = fmax(largest, compare_column(b, &adjoint, time, column));
        ck_assert_double_gt(largest, 0.1);
    }
}

static void check_adjoints(phorl_run *run)
{
    phorl_random random = phorl_random_stream(3, "adjoints", 0);
    for (int outside = 0; outside < 2; outside++) {
        bench b = bench_for(run, 1.2 * outside, &random);
        for (int lane = 0; lane < PHORL_TILE; lane++)
            b.weights[lane] = phorl_random_normal(&random);
        compare(&b); /* the disagreement alone */
        seed_step(&b, &random);
        compare(&b); /* both */
        phorl_lanes_fill(b.weights, 0, 1);
        b.consults = false;
        compare(&b); /* the step alone */
        int fading = 0;
        for (int lane = 0; lane < PHORL_TILE; lane++)
            fading += b.forecaster.viewpoints[phorl_member_set(b.model, MEMBER)].gate[lane] < 0.9;
        ck_assert(outside ? fading > 8 : fading < 8);
    }
}

START_TEST(with_an_unmeasured_state_a_learned_term_and_lags)
{
    const char *plant = _i ? TEXT("%sreward: logged\n", mixer_without_reward) : MIXER_PLANT;
    check_adjoints(
        fitted_to(plant, SET(QUICK_MODEL, "model.history=2"), csv_from(mixer_process, 240, 1)));
}
END_TEST

START_TEST(with_shared_physics_or_none)
{
    check_adjoints(fitted_to(_i ? LINE_PLANT : LINE_VARIABLES, SET(QUICK_MODEL, "model.history=1"),
                             csv_from(LINE_PLANT LINE_OPERATION("{process: 0.1}", "-x"), 100, 1)));
}
END_TEST

/* The cap is far from the edge in every lane, on one side or the other. */
START_TEST(with_laws)
{
    phorl_run *run =
        fitted_to(MIXER_PLANT,
                  SET(QUICK_MODEL, "model.history=2", "laws.rise=slope(next(x), u) >= 1",
                      "laws.tie=next(x) - 2 * next(y) == x - 2 * y + 0.3 * u[-1] * x",
                      "laws.cap=next(x) <= if(elapsed > 20.3, 100, -3)"),
                  csv_from(mixer_process, 240, 1));
    ck_assert(run->model->corrected);
    run->model->enforcement[1] = run->model->enforcement[2] =
        PHORL_EXACT; /* whatever the log says */
    check_adjoints(run);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, with_an_unmeasured_state_a_learned_term_and_lags, 0, 2);
    tcase_add_test(tests, with_laws);
    tcase_add_loop_test(tests, with_shared_physics_or_none, 0, 2);
}
