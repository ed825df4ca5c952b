/* The yardstick for scores: policy gradient on the process's own simulator. It sees the unmeasured
 * states, but its sensors are as noisy as anyone's and it has no preview of the signals. */
#include "assess/trial.h"

#include "control/gradient.h"

typedef struct truth {
    const phorl_plant *plant;
    phorl_substeps substeps;
} truth;

static void *open_simulator(const void *source, const phorl_scene *scene, phorl_arena *arena)
{
    const truth *t = source;
    phorl_simulator simulator =
        phorl_simulator_create(t->plant, t->substeps, scene->truth.depth, arena);
    return phorl_arena_copy(arena, &simulator, 1, sizeof simulator);
}

static void start(void *work, phorl_draw draw, phorl_scene *scene)
{
    uint64_t seed = phorl_random_stream(draw.seed, "best", draw.held_out).state;
    phorl_simulator_start(work, seed, draw.index * PHORL_TILE, phorl_track_at(&scene->truth, 0, 0),
                          phorl_track_at(&scene->seen, 0, 0));
}

static void step(void *work, int time, double *actual, double *seen)
{
    phorl_simulator_step(work, time, actual, seen);
}

static void demonstrate(void *work, phorl_draw draw, phorl_scene *scene, int *steps)
{
    start(work, draw, scene);
    for (int time = 0; time < scene->truth.length; time++) {
        double *seen = phorl_track_at(&scene->seen, time, 0);
        phorl_simulator_operate(work, time, true, seen);
        step(work, time, phorl_track_at(&scene->truth, time, 0), seen);
    }
    for (int lane = 0; lane < PHORL_TILE; lane++)
        steps[lane] = scene->truth.length;
}

static void adjoint(void *work, int time, const double *actual, const double *weights, double *sums)
{
    (void)weights;
    phorl_simulator_adjoint(work, time, actual, sums);
}

phorl_status phorl_find_best(const phorl_plant *process, const phorl_options *options,
                             phorl_policy **best, phorl_error *error)
{
    enum { LONGEST = 256 };
    phorl_substeps substeps;
    PHORL_TRY(phorl_simulator_calibrate_roughly(process, &substeps, error));
    phorl_history history = phorl_policy_history(process, (phorl_history){0});
    PHORL_TRY(phorl_policy_create(process, history, process->policy.hidden, best, error));
    phorl_world world = {process,
                         &(truth){process, substeps},
                         PHORL_MAX(process->depth, 1),
                         .has_sensors = true,
                         .open = open_simulator,
                         .demonstrate = demonstrate,
                         .start = start,
                         .step = step,
                         .adjoint = adjoint};
    int horizon = PHORL_MIN(process->process->steps, PHORL_MAX(LONGEST, process->batch.steps));
    phorl_gradient_settings settings = {
        .stage = "finding the best attainable",
        .updates = process->evaluate.best_steps,
        /* For the same work, more updates gain more than larger ones. But a limit's price follows
         * a rate of rare violations, which one tile measures too roughly. */
        .batch = (process->limit_count > 0 ? 2 : 1) * PHORL_TILE,
        .horizon = horizon,
        .learning = horizon < process->process->steps ? horizon - horizon / 3 : horizon,
        .rate = phorl_given_or(process->policy.rate, PHORL_GRADIENT_RATE),
    };
    phorl_arena arena = {0};
    const double *coefficients = phorl_plant_coefficients(process, &arena);
    phorl_status status =
        coefficients ? phorl_policy_gradient(&world, coefficients, &settings, options, *best, error)
                     : PHORL_OUT_OF_MEMORY(error);
    phorl_arena_free(&arena);
    return status;
}
