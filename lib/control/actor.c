#include "control/actor.h"

#include "base/statistics.h"

#include <math.h>

phorl_actor phorl_actor_create(const phorl_policy *policy, phorl_arena *arena)
{
    int features = policy->features.count * PHORL_TILE, actions = policy->net.outputs * PHORL_TILE;
    return (phorl_actor){
        .policy = policy,
        .tanh = phorl_kernels_ops(policy->net.kernels)[PHORL_OP_TANH],
        .features = PHORL_NEW(arena, float, features),
        .pulled = PHORL_NEW(arena, float, features),
        .drive = PHORL_NEW(arena, float, actions),
        .direct = PHORL_NEW(arena, float, actions),
        .memory = PHORL_NEW(arena, float, policy->net.memory_count),
        .scratch =
            PHORL_NEW(arena, float, policy->net.scratch_count + policy->linear.scratch_count),
        .reach = PHORL_NEW(arena, double, actions),
        .pace = PHORL_NEW(arena, double, actions),
        .moved = PHORL_NEW(arena, double, actions),
        .projection = phorl_projection_create(policy, arena),
    };
}

static void move(phorl_actor *actor, int action, const double *before)
{
    const phorl_actuator *actuator = &actor->policy->actuators[action];
    int at = action * PHORL_TILE;
    double *restrict reach = actor->reach + at, *restrict pace = actor->pace + at;
    double *restrict moved = actor->moved + at;
    double half = (actuator->high - actuator->low) / 2, middle = actuator->low + half;
    double most = actuator->max_change;
    for (int lane = 0; lane < PHORL_TILE; lane++)
        reach[lane] = actor->drive[at + lane] + actor->direct[at + lane];
    actor->tanh(reach, reach, reach, reach, PHORL_TILE);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        moved[lane] = middle + half * reach[lane];
    if (!isfinite(most))
        return;
    for (int lane = 0; lane < PHORL_TILE; lane++)
        pace[lane] = (moved[lane] - before[lane]) / most;
    actor->tanh(pace, pace, pace, pace, PHORL_TILE);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        moved[lane] = before[lane] + most * pace[lane];
}

static void think(phorl_actor *actor, const double *now, bool remember)
{
    const phorl_policy *policy = actor->policy;
    const phorl_plant *plant = policy->plant;
    phorl_features_read(&policy->features, plant->width, now, NULL, actor->features);
    (remember ? phorl_net_forward_f32 : phorl_net_infer_f32)(
        &policy->net, policy->weights, actor->features, actor->memory, actor->drive);
    phorl_net_infer_f32(&policy->linear, policy->weights + policy->net.weight_count,
                        actor->features, actor->scratch, actor->direct);
    for (int action = 0; action < plant->actions.count; action++)
        move(actor, action, now + phorl_offset(plant->width, plant->actions.first + action, -1));
}

void phorl_actor_act(phorl_actor *actor, double *now)
{
    phorl_span actions = actor->policy->plant->actions;
    think(actor, now, false);
    phorl_projection_apply(&actor->projection, now, actor->moved);
    phorl_lanes_copy(now + actions.first * PHORL_TILE, actor->moved, actions.count);
}

void phorl_actor_note(phorl_actor *actor, const double *now, const bool *wanted,
                      phorl_examples *moves)
{
    const phorl_policy *policy = actor->policy;
    const phorl_plant *plant = policy->plant;
    phorl_features_read(&policy->features, plant->width, now, NULL, actor->features);
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        float *row = moves->rows + moves->count * (size_t)moves->width, sum = 0;
        for (int i = 0; i < policy->features.count; i++)
            sum += *row++ = actor->features[i * PHORL_TILE + lane];
        for (int i = 0; i < plant->actions.count; i++) {
            const phorl_actuator *actuator = &policy->actuators[i];
            double width = actuator->high - actuator->low;
            double way = now[(plant->actions.first + i) * PHORL_TILE + lane] - actuator->low;
            *row++ = width > 0 ? (float)atanh(phorl_clamp(2 * way / width - 1, -0.9, 0.9)) : 0;
        }
        moves->count += wanted[lane] && isfinite(sum);
    }
}

/* Leaves the drive's adjoint in its place. Without a rate limit the pace stays zero. */
static void move_adjoint(phorl_actor *actor, int action, const double *adjoint,
                         double *before_adjoint)
{
    const phorl_actuator *actuator = &actor->policy->actuators[action];
    double half = (actuator->high - actuator->low) / 2;
    for (int lane = 0, at = action * PHORL_TILE; lane < PHORL_TILE; lane++, at++) {
        double held = actor->pace[at] * actor->pace[at];
        before_adjoint[lane] += adjoint[lane] * held;
        actor->drive[at] =
            (float)(adjoint[lane] * (1 - held) * half * (1 - actor->reach[at] * actor->reach[at]));
    }
}

static void pull(phorl_actor *actor, const phorl_net *net, size_t first_weight, double *adjoint,
                 float *gradient)
{
    const phorl_policy *policy = actor->policy;
    phorl_net_backward_f32(net, policy->weights + first_weight, actor->features, actor->memory,
                           actor->drive, actor->scratch, gradient ? gradient + first_weight : NULL,
                           actor->pulled);
    phorl_features_adjoint(&policy->features, policy->plant->width, actor->pulled, adjoint, NULL);
}

void phorl_actor_adjoint(phorl_actor *actor, const double *now, double *adjoint, float *gradient)
{
    const phorl_policy *policy = actor->policy;
    const phorl_plant *plant = policy->plant;
    think(actor, now, true);
    phorl_projection_adjoint(&actor->projection, now, actor->moved, adjoint);
    PHORL_FOR_SPAN (column, plant->actions)
        move_adjoint(actor, column - plant->actions.first, adjoint + column * PHORL_TILE,
                     adjoint + phorl_offset(plant->width, column, -1));
    pull(actor, &policy->net, 0, adjoint, gradient);
    pull(actor, &policy->linear, policy->net.weight_count, adjoint, gradient);
}
