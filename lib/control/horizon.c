/* How slowly the plant answers, which decides how long a rollout must be. */
#include "control/imagination.h"

#include "model/forecaster.h"

#include <math.h>

enum { STEPS = 256, PAIRS = PHORL_TILE / 2 };

/* Pairs of lanes hold a logged move, and the second of each pair holds it with a step added. */
static void start_pairs(const phorl_imagination *imagination, const phorl_track *track)
{
    const phorl_plant *plant = imagination->model->plant;
    phorl_random random = phorl_random_stream(0, "response", 0);
    for (int lane = 0; lane < PAIRS; lane++) {
        phorl_place place =
            imagination->train.at[phorl_random_below(&random, imagination->train.count)];
        phorl_track_load(track, lane, imagination->log, place, 0);
        phorl_track_load(track, lane + PAIRS, imagination->log, place, 0);
        PHORL_FOR_SPAN (action, plant->actions) {
            const phorl_profile *profile = &imagination->profiles[action];
            double *held = phorl_track_at(track, 0, action) + lane;
            held[0] = (held[0] + profile->level.mean) / 2;
            held[PAIRS] = held[0] + 0.2 * profile->size * phorl_random_normal(&random);
        }
    }
}

/* The median is not swayed by a few lanes that run away. */
static double gap(const double *lanes)
{
    double gaps[PAIRS];
    for (int lane = 0; lane < PAIRS; lane++)
        gaps[lane] = fmin(fabs(lanes[lane + PAIRS] - lanes[lane]), 1e300);
    return phorl_quantile(gaps, PAIRS, 0.5);
}

static int rise_time(const double *gaps, double size)
{
    double largest = 0;
    for (int time = 0; time < STEPS; time++)
        largest = fmax(largest, fmin(gaps[time], 10 * size));
    int time = 0;
    while (largest > 1e-3 * size && gaps[time] < 0.63 * largest)
        time++;
    return time + 1;
}

phorl_status phorl_response_time(const phorl_imagination *imagination, phorl_arena *arena,
                                 int *samples, phorl_error *error)
{
    const phorl_model *model = imagination->model;
    const phorl_plant *plant = model->plant;
    phorl_forecaster forecaster = phorl_forecaster_create(model, arena);
    phorl_track track = phorl_track_create(plant->width, model->depth, 1, arena);
    double *gaps = PHORL_NEW_GRID(arena, double, plant->states.count, STEPS);
    PHORL_CHECK_MEMORY(arena, error);
    start_pairs(imagination, &track);
    for (int time = 0; time < STEPS; time++) {
        phorl_lanes_copy(phorl_track_at(&track, 1, 0), phorl_track_at(&track, 0, 0), plant->width);
        phorl_forecaster_step(&forecaster, 0, phorl_track_at(&track, 0, 0));
        phorl_track_rewind(&track, 1);
        PHORL_FOR_SPAN (state, plant->states)
            gaps[state * STEPS + time] = gap(phorl_track_at(&track, 0, state));
    }
    *samples = 1;
    PHORL_FOR_SPAN (state, plant->states) {
        int rise = rise_time(gaps + state * STEPS, imagination->profiles[state].size);
        if (plant->logged_reward || phorl_formula_reads(&plant->task, state))
            *samples = PHORL_MAX(*samples, rise);
    }
    return PHORL_OK;
}
