#include "control/rollout.h"

#include "base/statistics.h"

#include <math.h>

phorl_outcome phorl_outcome_create(const phorl_plant *plant, phorl_arena *arena)
{
    return (phorl_outcome){.violations = PHORL_NEW(arena, double, plant->limit_count),
                           .audit = PHORL_NEW(arena, phorl_bites, plant->terms.count)};
}

static void clear_outcome(const phorl_plant *plant, phorl_outcome *outcome)
{
    *outcome = (phorl_outcome){.violations = outcome->violations, .audit = outcome->audit};
    memset(outcome->violations, 0, sizeof(double) * (size_t)plant->limit_count);
    memset(outcome->audit, 0, sizeof(phorl_bites) * (size_t)plant->terms.count);
}

phorl_rollout phorl_rollout_create(const phorl_world *world, const phorl_policy *policy,
                                   const double *coefficients, int length, phorl_arena *arena)
{
    const phorl_plant *plant = world->plant;
    int depth = PHORL_MAX(PHORL_MAX(world->depth, policy->depth), plant->terms.depth);
    phorl_rollout rollout = {
        .world = world,
        .scene.truth = phorl_track_create(plant->width, depth, length, arena),
        .adjoint = phorl_track_create(plant->width, depth, length, arena),
        .actor = phorl_actor_create(policy, arena),
        .evaluator = phorl_evaluator_create(plant, arena),
        .task = phorl_binding_create(&plant->task, arena),
        .shaper = phorl_shaper_create(plant, coefficients, arena),
        .seeds = PHORL_NEW_GRID(arena, double, plant->task.output_count, PHORL_TILE),
    };
    rollout.scene.seen = world->has_sensors ? phorl_track_create(plant->width, depth, length, arena)
                                            : rollout.scene.truth;
    rollout.progress = phorl_binding_create(&plant->batch.progress, arena);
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
    for (int limit = 0; limit < rollout->world->plant->limit_count; limit++)
        outcome->violations[limit] += phorl_clamp(
            1 + task[PHORL_TASK_LIMITS + limit][lane] / objective->tariffs[limit].edge, 0, 1);
}

static bool is_finite(const phorl_rollout *rollout, const double *const *task, int lane)
{
    double sum = 0;
    for (int k = 0; k < rollout->task.formula->output_count; k++)
        sum += task[k][lane];
    return isfinite(sum);
}

/* A start may be outside a limit, and takes a while to leave. A batch that begins with the rollout
 * has no such excuse. */
static bool answers_for_limits(const phorl_rollout *rollout, int time, int lane)
{
    const phorl_plant *plant = rollout->world->plant;
    return 3 * time >= rollout->adjoint.length ||
           (plant->batch.steps > 0 &&
            phorl_track_at(&rollout->scene.truth, 0, plant->elapsed)[lane] == 0);
}

static void account(phorl_rollout *rollout, const phorl_objective *objective, int time,
                    phorl_outcome *outcome)
{
    const double *const *task = phorl_rollout_task(rollout, time);
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        int *end = &rollout->ends[lane];
        bool *finished = &rollout->finished[lane];
        if (time > 0 && *finished) {
            park(rollout, time, lane);
            continue;
        }
        if (time < *end &&
            (has_run_away(rollout, objective, time, lane) || !is_finite(rollout, task, lane)))
            *end = time;
        bool tripped = time < *end && task[PHORL_TASK_STOP][lane] > 0;
        *finished = time < *end && !tripped && task[PHORL_TASK_END][lane] > 0;
        *end = tripped || *finished ? time + 1 : *end;
        outcome->returns[lane] +=
            time < *end && !tripped ? task[PHORL_TASK_REWARD][lane] : objective->halting_reward;
        if (time < *end && answers_for_limits(rollout, time, lane)) {
            outcome->steps++;
            count_violations(rollout, objective, task, lane, outcome);
        }
        if (time >= *end)
            park(rollout, time, lane);
    }
}

/* Fills live [PHORL_TILE] with whether each episode takes the step at `time`, and returns it. */
static const bool *running(const phorl_rollout *rollout, int time, bool *live)
{
    for (int lane = 0; lane < PHORL_TILE; lane++)
        live[lane] = time < rollout->ends[lane];
    return live;
}

static void audit(phorl_rollout *rollout, const phorl_objective *objective, int time,
                  phorl_outcome *outcome)
{
    bool live[PHORL_TILE];
    phorl_shape(&rollout->shaper, objective->tariffs, PHORL_IN_TRIALS,
                phorl_track_at(&rollout->scene.truth, time, 0), running(rollout, time, live),
                outcome->shaping, outcome->audit);
}

void phorl_rollout_begin(phorl_rollout *rollout, phorl_draw draw, phorl_outcome *outcome)
{
    clear_outcome(rollout->world->plant, outcome);
    rollout->phase = (int)(draw.index % 64 / 3);
    rollout->world->start(rollout->work, draw, &rollout->scene);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        rollout->ends[lane] = rollout->scene.truth.length + 1;
}

static void take_step(phorl_rollout *rollout, const phorl_objective *objective, int time,
                      phorl_outcome *outcome)
{
    rollout->world->step(rollout->work, time, phorl_track_at(&rollout->scene.truth, time, 0),
                         phorl_track_at(&rollout->scene.seen, time, 0));
    account(rollout, objective, time, outcome);
}

void phorl_rollout_advance(phorl_rollout *rollout, const phorl_objective *objective, int time,
                           phorl_outcome *outcome)
{
    double *seen = phorl_track_at(&rollout->scene.seen, time, 0);
    phorl_projection_apply(&rollout->actor.projection, seen,
                           seen + rollout->world->plant->actions.first * PHORL_TILE);
    take_step(rollout, objective, time, outcome);
}

void phorl_rollout_forward(phorl_rollout *rollout, const phorl_objective *objective,
                           phorl_draw draw, phorl_outcome *outcome)
{
    int length = rollout->scene.truth.length;
    phorl_rollout_begin(rollout, draw, outcome);
    for (int time = 0; time < length; time++) {
        phorl_actor_act(&rollout->actor, phorl_track_at(&rollout->scene.seen, time, 0));
        take_step(rollout, objective, time, outcome);
        if (draw.held_out)
            audit(rollout, objective, time, outcome);
    }
    for (int lane = 0; lane < PHORL_TILE; lane++)
        outcome->ended += rollout->ends[lane] <= length && !rollout->finished[lane];
}

/* Scales what a lane's future says about its past; a factor of 0 cuts them apart. */
static void shrink(const phorl_rollout *rollout, int time, int lane, double factor)
{
    const phorl_track *adjoint = &rollout->adjoint;
    double *value = phorl_track_at(adjoint, time - adjoint->depth, 0) + lane;
    for (int i = 0; i < (adjoint->depth + 2) * adjoint->width; i++, value += PHORL_TILE)
        *value = factor > 0 ? *value * factor : 0;
}

/* Seeds one lane of the task's outputs, and returns the cost that they stand for. */
static double seed_task(const phorl_rollout *rollout, const phorl_objective *objective,
                        const double *const *task, int lane)
{
    double cost = -task[PHORL_TASK_REWARD][lane] / objective->reward_spread;
    rollout->seeds[PHORL_TASK_REWARD * PHORL_TILE + lane] = -1 / objective->reward_spread;
    if (rollout->world->plant->has_stop) {
        phorl_charge hazard = phorl_hazard(task[PHORL_TASK_STOP][lane], objective->stop_edge);
        cost += objective->stop_price * hazard.cost;
        rollout->seeds[PHORL_TASK_STOP * PHORL_TILE + lane] = objective->stop_price * hazard.slope;
    }
    return cost;
}

static void seed_step(phorl_rollout *rollout, const phorl_objective *objective, int time,
                      phorl_outcome *outcome)
{
    const double *const *task = phorl_rollout_task(rollout, time);
    phorl_lanes_fill(rollout->seeds, 0, rollout->task.formula->output_count);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        if (time < rollout->ends[lane])
            outcome->cost += seed_task(rollout, objective, task, lane);
}

static void charge_terms(phorl_rollout *rollout, const phorl_objective *objective, int time,
                         phorl_outcome *outcome)
{
    bool live[PHORL_TILE];
    outcome->cost += phorl_shape_adjoint(&rollout->shaper, objective->tariffs,
                                         phorl_track_at(&rollout->scene.truth, time, 0),
                                         running(rollout, time, live), 1 / objective->reward_spread,
                                         phorl_track_at(&rollout->adjoint, time, 0));
}

static void charge_moves(const phorl_rollout *rollout, const phorl_objective *objective, int time,
                         phorl_outcome *outcome)
{
    const phorl_plant *plant = rollout->world->plant;
    const phorl_actuator *actuator = rollout->actor.policy->actuators;
    ptrdiff_t before = phorl_offset(plant->width, 0, -1);
    PHORL_FOR_SPAN (column, plant->actions) {
        const double *moves = phorl_track_at(&rollout->scene.truth, time, column);
        double *adjoint = phorl_track_at(&rollout->adjoint, time, column);
        double half = (actuator->high - actuator->low) / 2;
        double weight = half > 0 ? objective->smoothing / (half * half) : 0;
        for (int lane = 0; lane < PHORL_TILE; lane++) {
            double change = time < rollout->ends[lane] ? moves[lane] - moves[before + lane] : 0;
            outcome->cost += weight * change * change;
            adjoint[lane] += 2 * weight * change;
            adjoint[before + lane] -= 2 * weight * change;
        }
        actuator++;
    }
}

/* Gives the weights of the step's uncertainty, or NULL if this step is not looked at. */
static const double *charge_doubt(phorl_rollout *rollout, const phorl_objective *objective,
                                  int time, double *weights, phorl_outcome *outcome)
{
    const phorl_world *world = rollout->world;
    int stride = phorl_pessimism_stride(&objective->pessimism);
    if (!world->doubt || objective->pessimism.strength == 0 ||
        (time + rollout->phase) % stride != 0)
        return NULL;
    const double *doubt =
        world->doubt(rollout->work, phorl_track_at(&rollout->scene.truth, time, 0));
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        phorl_charge charge = {0};
        if (time < rollout->ends[lane])
            charge = phorl_pessimism_charge(&objective->pessimism, doubt[lane]);
        if (charge.halts)
            shrink(rollout, time, lane, 0);
        weights[lane] = stride * charge.slope;
        outcome->cost += stride * charge.cost;
        outcome->halted += charge.halts;
    }
    return weights;
}

/* Where the loop is chaotic, adjoints grow without bound and say nothing. A lane's is cut back when
 * its actions' pass the bound, and dropped if it is NaN, which would reach every weight. */
static void restrain(const phorl_rollout *rollout, const phorl_objective *objective, int time,
                     phorl_outcome *outcome)
{
    const phorl_plant *plant = rollout->world->plant;
    const phorl_actuator *actuator = rollout->actor.policy->actuators;
    double sizes[PHORL_TILE] = {0};
    PHORL_FOR_SPAN (column, plant->actions) {
        const double *adjoint = phorl_track_at(&rollout->adjoint, time, column);
        for (int lane = 0; lane < PHORL_TILE; lane++)
            sizes[lane] += fabs(adjoint[lane]) * (actuator->high - actuator->low);
        actuator++;
    }
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        if (time >= rollout->ends[lane] || !(sizes[lane] < 1e30))
            shrink(rollout, time, lane, sizes[lane] = 0);
        else if (sizes[lane] > objective->adjoint_bound)
            shrink(rollout, time, lane, objective->adjoint_bound / sizes[lane]);
        outcome->adjoint_size += fmin(sizes[lane], objective->adjoint_bound);
    }
}

void phorl_rollout_backward(phorl_rollout *rollout, const phorl_objective *objective, int learning,
                            float *gradient, phorl_outcome *outcome)
{
    const phorl_scene *scene = &rollout->scene;
    phorl_track_clear(&rollout->adjoint);
    for (int time = scene->truth.length - 1; time >= 0; time--) {
        const double *truth = phorl_track_at(&scene->truth, time, 0);
        double *adjoint = phorl_track_at(&rollout->adjoint, time, 0), weights[PHORL_TILE];
        const double *doubt_weights = charge_doubt(rollout, objective, time, weights, outcome);
        seed_step(rollout, objective, time, outcome);
        charge_terms(rollout, objective, time, outcome);
        charge_moves(rollout, objective, time, outcome);
        phorl_evaluate_adjoint(&rollout->evaluator, &rollout->task, truth,
                               phorl_track_at(&scene->truth, time + 1, 0), rollout->seeds, adjoint,
                               phorl_track_at(&rollout->adjoint, time + 1, 0));
        phorl_rollout_time_finishes(rollout, objective, time);
        rollout->world->adjoint(rollout->work, time, truth, doubt_weights, adjoint);
        restrain(rollout, objective, time, outcome);
        phorl_actor_adjoint(&rollout->actor, phorl_track_at(&scene->seen, time, 0), adjoint,
                            time < learning ? gradient : NULL);
        for (int lane = 0; lane < PHORL_TILE && time > 0; lane++)
            if (time == scene->surprises[lane])
                shrink(rollout, time, lane, 0);
    }
}
