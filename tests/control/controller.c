/* What is deployed must be what was trained. */
#include "../support/runs.h"

#include "control/actor.h"
#include "model/observer.h"
#include "run/run.h"

static phorl_run *mixer_run(void)
{
    phorl_run *run = trained(fitted_to(
        MIXER_PLANT, SET(QUICK_MODEL, "model.history=2", QUICK_POLICY, "policy.hidden=19,7"),
        csv_from(mixer_process, 240, 1)));
    phorl_random random = phorl_random_stream(1, "weights", 0);
    phorl_net_randomise_f32(&run->policy->net, run->policy->weights, 1, &random);
    return run;
}

static const double *observation_at(const phorl_run *run, size_t row)
{
    double *observation = PHORL_NEW(&test_arena, double, run->plant->observation_count);
    for (int i = 0; i < run->plant->observation_count; i++)
        observation[i] = phorl_log_row(run->log, row)[run->plant->observed[i]];
    return observation;
}

static const double *applied_before(const phorl_run *run, phorl_place place)
{
    return phorl_log_row(run->log, phorl_place_row(place, -1)) + run->plant->actions.first;
}

static phorl_place start_of(phorl_segment segment)
{
    return (phorl_place){segment.first, segment.first, segment.first + segment.rows};
}

START_TEST(the_runtime_acts_as_the_tile_actor_does)
{
    const phorl_run *run = mixer_run();
    const phorl_plant *plant = run->plant;
    phorl_controller *controller = controller_of(run);
    phorl_actor actor = phorl_actor_create(run->policy, &test_arena);
    phorl_track track = phorl_track_create(plant->width, run->policy->depth, 0, &test_arena);
    for (size_t i = 0; i < run->log->segment_count; i++) {
        phorl_controller_reset(controller);
        for (phorl_place at = start_of(run->log->segments[i]); at.row < at.end; at.row++) {
            double action[2];
            int lane = (int)(at.row % PHORL_TILE);
            ck_assert(phorl_controller_step(controller, observation_at(run, at.row),
                                            applied_before(run, at), action));
            phorl_track_load(&track, lane, run->log, at, 0);
            phorl_actor_act(&actor, phorl_track_at(&track, 0, 0));
            for (int k = 0; k < PHORL_COUNT(action); k++)
                ASSERT_NEAR(action[k], phorl_track_at(&track, 0, plant->actions.first + k)[lane],
                            2e-5);
        }
    }
}
END_TEST

START_TEST(the_runtime_estimates_as_the_fit_does)
{
    const phorl_run *run = mixer_run();
    phorl_runtime runtime = phorl_policy_runtime(run->policy);
    phorl_observer observer = phorl_observer_create(run->model, &test_arena);
    phorl_runtime_state state = {
        PHORL_NEW_GRID(&test_arena, double, runtime.depth + 1, runtime.width),
        PHORL_NEW(&test_arena, float, 3 * 64), phorl_observer_estimate, .context = &observer};
    const double *now = state.history + runtime.depth * runtime.width;
    double action[2];
    phorl_runtime_reset(&runtime, &state);
    for (phorl_place at = start_of(run->log->segments[1]); at.row < at.end; at.row++) {
        phorl_runtime_step(&runtime, &state, observation_at(run, at.row), applied_before(run, at),
                           action);
        int hidden = run->plant->hidden[0], elapsed = run->plant->elapsed;
        ASSERT_NEAR(now[hidden], phorl_log_row(run->log, at.row)[hidden], 1e-12);
        ASSERT_NEAR(now[elapsed], phorl_log_row(run->log, at.row)[elapsed], 1e-12);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_runtime_acts_as_the_tile_actor_does);
    tcase_add_test(tests, the_runtime_estimates_as_the_fit_does);
}
