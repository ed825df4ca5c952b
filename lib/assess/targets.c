#include "assess/targets.h"

#include "base/statistics.h"

#include <math.h>

enum { MOST_PROBES = 200 };
enum { RISES = 1, FALLS = 2 };

/* The search for one target, in distances uphill from where the state went. */
typedef struct climb {
    double start, heading, scale;
    double near, far; /* the reward still rises at one, and no longer does at the other */
    double far_rise;
    double last, last_rise;
    unsigned senses;
    double probe; /* NaN once the search is over */
} climb;

phorl_targets phorl_targets_create(const phorl_plant *plant, phorl_arena *arena)
{
    phorl_targets targets = {
        .evaluator = phorl_evaluator_create(plant, arena),
        .task = phorl_binding_create(&plant->task, arena),
        .adjoint = phorl_track_create(plant->width, plant->depth, 1, arena),
        .probe = PHORL_NEW_GRID(arena, double, plant->width, PHORL_TILE),
        .seeds = PHORL_NEW_GRID(arena, double, plant->task.output_count, PHORL_TILE),
        .values = PHORL_NEW_GRID(arena, double, plant->states.count, PHORL_TILE),
        .senses = PHORL_NEW(arena, unsigned, plant->states.count),
    };
    const double *coefficients = phorl_plant_coefficients(plant, arena);
    if (arena->failed)
        return targets;
    phorl_evaluator_use(&targets.evaluator, coefficients);
    phorl_lanes_fill(targets.seeds + PHORL_TASK_REWARD * PHORL_TILE, 1, 1);
    return targets;
}

/* The reward's slope by one state of the probe; NaN where the reward itself is undefined. */
static const double *slopes_at_probe(phorl_targets *targets, int state, const double *now)
{
    double *slopes = phorl_track_at(&targets->adjoint, 1, 0);
    phorl_lanes_fill(slopes, 0, targets->evaluator.plant->states.count);
    phorl_evaluate_adjoint(&targets->evaluator, &targets->task, now, targets->probe, targets->seeds,
                           phorl_track_at(&targets->adjoint, 0, 0), slopes);
    const double *rewards =
        phorl_evaluate(&targets->evaluator, &targets->task, now, targets->probe)[PHORL_TASK_REWARD];
    slopes += state * PHORL_TILE;
    for (int lane = 0; lane < PHORL_TILE; lane++)
        slopes[lane] = isnan(rewards[lane]) ? NAN : slopes[lane];
    return slopes;
}

static unsigned sense_of(double slope)
{
    return slope > 0 ? RISES : slope < 0 ? FALLS : 0;
}

/* Where the reward is level, the state is on target already. */
static climb begin_climb(double before, double start, double slope)
{
    double size = fabs(before) + fabs(start);
    climb c = {start, slope < 0 ? -1 : 1, size > 0 ? size : 1, .last_rise = fabs(slope)};
    c.senses = sense_of(slope);
    c.far = slope == 0 ? 0 : INFINITY;
    c.far_rise = slope == 0 ? 0 : NAN;
    c.probe = fabs(slope) > 0 ? 1e-3 * c.scale : NAN;
    return c;
}

/* Secant steps, which solve a quadratic reward at once. Where they fail, the probes stride out
 * until they pass the peak, and then halve the bracket. */
static void continue_climb(climb *c, double slope)
{
    double rise = c->heading * slope;
    double secant = c->probe - rise * (c->probe - c->last) / (rise - c->last_rise);
    c->senses |= sense_of(slope);
    c->last = c->probe;
    c->last_rise = rise;
    *(rise > 0 ? &c->near : &c->far) = c->probe;
    c->far_rise = rise > 0 ? c->far_rise : rise;
    double tolerance = 1e-7 * c->near + 1e-10 * c->scale;
    if (c->far - c->near <= 3 * tolerance || c->near > 1e9 * c->scale)
        c->probe = NAN;
    else if (isfinite(secant) && secant >= c->near &&
             secant <= c->far) /* aims just past the peak */
        c->probe = phorl_clamp(secant + tolerance, c->near + tolerance, c->far - 2 * tolerance);
    else
        c->probe = isfinite(c->far) ? (c->near + c->far) / 2 : 16 * c->near;
}

/* Says whether any search goes on. */
static bool place_probes(const climb *climbs, double *lanes)
{
    bool searching = false;
    for (const climb *c = climbs; c < climbs + PHORL_TILE; c++) {
        *lanes++ = c->start + (isnan(c->probe) ? 0 : c->heading * c->probe);
        searching |= !isnan(c->probe);
    }
    return searching;
}

static void find_target(phorl_targets *targets, int state, const double *now, const bool *wanted)
{
    const phorl_plant *plant = targets->evaluator.plant;
    int at = state * PHORL_TILE;
    climb climbs[PHORL_TILE];
    phorl_lanes_copy(targets->probe, now + phorl_offset(plant->width, 0, 1), plant->width);
    const double *slopes = slopes_at_probe(targets, state, now);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        climbs[lane] = begin_climb(now[at + lane], targets->probe[at + lane],
                                   wanted[lane] ? slopes[lane] : NAN);
    for (int i = 0; i < MOST_PROBES && place_probes(climbs, targets->probe + at); i++) {
        slopes = slopes_at_probe(targets, state, now);
        for (int lane = 0; lane < PHORL_TILE; lane++)
            if (!isnan(climbs[lane].probe))
                continue_climb(&climbs[lane], slopes[lane]);
    }
    for (const climb *c = climbs; c < climbs + PHORL_TILE; c++) {
        bool found = isnan(c->probe) && c->far_rise <= 0;
        targets->values[at++] = found ? c->start + c->heading * (c->near + c->far) / 2 : NAN;
        targets->senses[state] |= found ? c->senses : 0;
    }
}

void phorl_targets_find(phorl_targets *targets, const double *now, const bool *wanted)
{
    const phorl_plant *plant = targets->evaluator.plant;
    phorl_lanes_fill(targets->values, NAN, plant->states.count);
    for (int i = 0; i < plant->task.inputs.count; i++) {
        phorl_reference input = plant->task.inputs.at[i];
        if (input.shift == 1 && input.variable < plant->states.count)
            find_target(targets, input.variable, now, wanted);
    }
}

bool phorl_is_tracked(const phorl_targets *targets, int state)
{
    return targets->senses[state] == (RISES | FALLS);
}
