#include "control/rollout.h"

#include <math.h>

phorl_rollout phorl_rollout_create(const phorl_world *world, const phorl_policy *policy,
                                   const double *coefficients, int length, phorl_arena *arena)
{
    const phorl_plant *plant = world->plant;
    int depth = PHORL_MAX(world->depth, policy->depth);
    phorl_rollout rollout = {
        .world = world,
        .scene.truth = phorl_track_create(plant->width, depth, length, arena),
        .adjoint = phorl_track_create(plant->width, depth, length, arena),
        .actor = phorl_actor_create(policy, arena),
        .evaluator = phorl_evaluator_create(plant, arena),
        .task = phorl_binding_create(&plant->task, arena),
        .seeds = PHORL_NEW_GRID(arena, double, plant->task.output_count, PHORL_TILE),
    };
    rollout.scene.seen = world->has_sensors ? phorl_track_create(plant->width, depth, length, arena)
                                            : rollout.scene.truth;
    rollout.work = world->open(world->source, &rollout.scene, arena);
    if (!arena->failed)
        phorl_evaluator_use(&rollout.evaluator, coefficients);
    return rollout;
}

const double *const *phorl_rollout_task(phorl_rollout *rollout, int time)
{
    const phorl_track *truth = &rollout->scene.truth;
    return phorl_evaluate(&rollout->evaluator, &rollout->task, phorl_track_at(truth, time, 0),
                          phorl_track_at(truth, time + 1, 0));
}

static bool has_run_away(const phorl_rollout *rollout, const phorl_objective *objective, int time,
                         int lane)
{
    const double *next = phorl_track_at(&rollout->scene.truth, time + 1, 0) + lane;
    const double *bounds = objective->bounds;
    bool inside = true;
    PHORL_FOR_SPAN (state, rollout->world->plant->states)
        inside &= next[state * PHORL_TILE] >= bounds[2 * state] &&
                  next[state * PHORL_TILE] <= bounds[2 * state + 1];
    return !inside;
}

/* A lane that has ended stays at its start, where everything is finite. */
static void park(const phorl_rollout *rollout, int time, int lane)
{
    const phorl_track *tracks[] = {&rollout->scene.truth, &rollout->scene.seen};
    for (int i = 0; i < PHORL_COUNT(tracks); i++)
        PHORL_FOR_SPAN (state, rollout->world->plant->states)
            phorl_track_at(tracks[i], time + 1, state)[lane] =
                phorl_track_at(tracks[i], 0, state)[lane];
}

static void count_violations(const phorl_rollout *rollout, const phorl_objective *objective,
                             const double *const *task, int lane, phorl_outcome *outcome)
{
    for (int k = PHORL_TASK_LIMITS; k < rollout->task.formula->output_count; k++)
        outcome->violations[k - PHORL_TASK_LIMITS] +=
            phorl_hazard(task[k][lane], objective->widths[k]).slope * objective->widths[k];
}

static bool is_finite(const phorl_rollout *rollout, const double *const *task, int lane)
{
    double sum = 0;
    for (int k = 0; k < rollout->task.formula->output_count; k++)
        sum += task[k][lane];
    return isfinite(sum);
}

static void account(phorl_rollout *rollout, const phorl_objective *objective, int time,
                    phorl_outcome *outcome)
{
    const double *const *task = phorl_rollout_task(rollout, time);
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        int *end = &rollout->ends[lane];
        if (time < *end &&
            (has_run_away(rollout, objective, time, lane) || !is_finite(rollout, task, lane)))
            *end = time;
        bool tripped = time < *end && task[PHORL_TASK_STOP][lane] > 0;
        *end = tripped ? time + 1 : *end;
        outcome->returns[lane] +=
            time < *end && !tripped ? task[PHORL_TASK_REWARD][lane] : objective->halting_reward;
        /* A start may be outside a limit, and takes a while to leave. */
        if (time < *end && 3 * time >= rollout->adjoint.length) {
            outcome->steps++;
            count_violations(rollout, objective, task, lane, outcome);
        }
        if (time >= *end)
            park(rollout, time, lane);
    }
}

void phorl_rollout_forward(phorl_rollout *rollout, const phorl_objective *objective,
                           phorl_draw draw, phorl_outcome *outcome)
{
    const phorl_scene *scene = &rollout->scene;
    int length = scene->truth.length;
    *outcome = (phorl_outcome){.violations = outcome->violations};
    memset(outcome->violations, 0, sizeof(double) * (size_t)rollout->world->plant->limit_count);
    rollout->world->start(rollout->work, draw, scene);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        rollout->ends[lane] = length + 1;
    for (int time = 0; time < length; time++) {
        double *seen = phorl_track_at(&scene->seen, time, 0);
        phorl_actor_act(&rollout->actor, seen);
        rollout->world->step(rollout->work, time, phorl_track_at(&scene->truth, time, 0), seen);
        account(rollout, objective, time, outcome);
    }
    for (int lane = 0; lane < PHORL_TILE; lane++)
        outcome->ended += rollout->ends[lane] <= length;
}

/* Cuts a lane's future off from its past. */
static void forget(const phorl_rollout *rollout, int time, int lane)
{
    const phorl_track *adjoint = &rollout->adjoint;
    double *value = phorl_track_at(adjoint, time - adjoint->depth, 0) + lane;
    for (int i = 0; i < (adjoint->depth + 2) * adjoint->width; i++)
        value[i * PHORL_TILE] = 0;
}

/* Seeds one lane of the task's outputs, and returns the cost that they stand for. */
static double seed_task(const phorl_rollout *rollout, const phorl_objective *objective,
                        const double *const *task, int lane)
{
    double cost = -task[PHORL_TASK_REWARD][lane] / objective->reward_spread;
    rollout->seeds[PHORL_TASK_REWARD * PHORL_TILE + lane] = -1 / objective->reward_spread;
    int first = rollout->world->plant->has_stop ? PHORL_TASK_STOP : PHORL_TASK_LIMITS;
    for (int k = first; k < rollout->task.formula->output_count; k++) {
        phorl_charge hazard = phorl_hazard(task[k][lane], objective->widths[k]);
        cost += objective->prices[k] * hazard.cost;
        rollout->seeds[k * PHORL_TILE + lane] = objective->prices[k] * hazard.slope;
    }
    return cost;
}

static void seed_step(phorl_rollout *rollout, const phorl_objective *objective, int time,
                      double *doubt_weights, phorl_outcome *outcome)
{
    const phorl_world *world = rollout->world;
    const double *const *task = phorl_rollout_task(rollout, time);
    const double *doubt =
        world->doubt ? world->doubt(rollout->work, phorl_track_at(&rollout->scene.truth, time, 0))
                     : NULL;
    phorl_lanes_fill(rollout->seeds, 0, rollout->task.formula->output_count);
    phorl_lanes_fill(doubt_weights, 0, 1);
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        if (time >= rollout->ends[lane])
            continue;
        outcome->cost += seed_task(rollout, objective, task, lane);
        if (!doubt)
            continue;
        phorl_charge charge =
            phorl_pessimism_charge(&objective->pessimism, objective->stake, doubt[lane]);
        if (charge.halts)
            forget(rollout, time, lane);
        doubt_weights[lane] = charge.slope;
        outcome->cost += charge.cost;
        outcome->doubt += doubt[lane];
        outcome->halted += charge.halts;
    }
}

/* One lane's NaN would otherwise reach every weight. */
static void forget_broken_lanes(const phorl_rollout *rollout, int time)
{
    const phorl_plant *plant = rollout->world->plant;
    const double *adjoint = phorl_track_at(&rollout->adjoint, time, 0);
    double sums[PHORL_TILE] = {0};
    for (int column = 0; column < plant->inputs.first; column++)
        phorl_lanes_add(sums, adjoint + column * PHORL_TILE, 1);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        if (time >= rollout->ends[lane] || !(fabs(sums[lane]) < 1e30))
            forget(rollout, time, lane);
}

void phorl_rollout_backward(phorl_rollout *rollout, const phorl_objective *objective, int learning,
                            float *gradient, phorl_outcome *outcome)
{
    const phorl_scene *scene = &rollout->scene;
    phorl_track_clear(&rollout->adjoint);
    for (int time = scene->truth.length - 1; time >= 0; time--) {
        const double *truth = phorl_track_at(&scene->truth, time, 0);
        double *adjoint = phorl_track_at(&rollout->adjoint, time, 0), doubt_weights[PHORL_TILE];
        seed_step(rollout, objective, time, doubt_weights, outcome);
        phorl_evaluate_adjoint(&rollout->evaluator, &rollout->task, truth,
                               phorl_track_at(&scene->truth, time + 1, 0), rollout->seeds, adjoint,
                               phorl_track_at(&rollout->adjoint, time + 1, 0));
        rollout->world->adjoint(rollout->work, time, truth, doubt_weights, adjoint);
        forget_broken_lanes(rollout, time);
        phorl_actor_adjoint(&rollout->actor, phorl_track_at(&scene->seen, time, 0), adjoint,
                            time < learning ? gradient : NULL);
    }
}
