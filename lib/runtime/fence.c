/* SPDX-License-Identifier: MIT */
#include "fence.h"

#include <math.h>
#include <stddef.h>

/* Aiming just inside a line keeps rounding from crossing it. */
static const double JUST_INSIDE = 1e-9, ROUNDING = 1e-7;

/* A change of a later move counts as this share of the same change of the first. */
static const double LATER = 0.03;

phorl_fence phorl_fence_create(const phorl_actuator *actuators, int action_count, int values,
                               int conditions, double *numbers, int *integers)
{
    int rows = PHORL_FENCE_ROWS(values, conditions);
    phorl_fence fence = {.action_count = action_count, .actuators = actuators};
    fence.units = numbers;
    fence.qp.normals = fence.normals = fence.units + values;
    fence.qp.bounds = fence.bounds = fence.normals + rows * values;
    fence.lengths = fence.bounds + rows;
    fence.qp.multipliers = fence.lengths + rows;
    fence.qp.solution = fence.qp.multipliers + rows;
    fence.qp.scratch = fence.qp.solution + values;
    fence.qp.active = integers;
    return fence;
}

static double span_of(const phorl_fence *fence, int value)
{
    const phorl_actuator *actuator = &fence->actuators[value % fence->action_count];
    return actuator->high - actuator->low;
}

/* The nearest that a value can come to `target`. */
static double reach(const phorl_fence *fence, int value, double target)
{
    const phorl_actuator *actuator = &fence->actuators[value % fence->action_count];
    double held = value < fence->action_count ? fence->held[value] : target;
    return phorl_actuator_reach(actuator, held, target);
}

void phorl_fence_begin(phorl_fence *fence, int moves, const double *wanted, const double *held)
{
    static const double up = 1, down = -1;
    fence->wanted = wanted;
    fence->held = held;
    fence->qp.size = moves * fence->action_count;
    fence->qp.count = 0;
    for (int i = 0; i < fence->qp.size; i++) {
        const phorl_actuator *actuator = &fence->actuators[i % fence->action_count];
        fence->units[i] = span_of(fence, i) / (i < fence->action_count ? 1 : LATER);
        phorl_fence_add(fence, &up, i, 1, wanted[i] - reach(fence, i, actuator->high), 0);
        phorl_fence_add(fence, &down, i, 1, reach(fence, i, actuator->low) - wanted[i], 0);
    }
}

void phorl_fence_add(phorl_fence *fence, const double *slopes, int first, int count, double excess,
                     double inside)
{
    int row = fence->qp.count++, size = fence->qp.size;
    double *normal = fence->normals + row * size, squares = 0;
    for (int i = 0; i < count; i++) {
        squares += slopes[i] * fence->units[first + i] * slopes[i] * fence->units[first + i];
        excess += inside * fabs(slopes[i]) * span_of(fence, first + i);
    }
    double length = fence->lengths[row] = sqrt(squares);
    bool sound = isfinite(length) && isfinite(excess), movable = sound && length > 0;
    for (int i = 0; i < size; i++)
        normal[i] = movable && i >= first && i < first + count
                        ? slopes[i - first] * fence->units[i] / length
                        : 0;
    fence->bounds[row] = movable ? -excess / length : sound && excess > 0 ? -1 : 1;
}

static double value_of(const double *line, int actions, const double *move)
{
    double sum = line[actions];
    for (int i = 0; i < actions; i++)
        sum += line[i] * move[i];
    return sum;
}

void phorl_fence_add_line(phorl_fence *fence, const double *line, int move)
{
    int actions = fence->action_count, first = move * actions;
    phorl_fence_add(fence, line, first, actions, value_of(line, actions, fence->wanted + first),
                    JUST_INSIDE);
}

bool phorl_fence_solve(phorl_fence *fence, double *values)
{
    bool kept = phorl_qp_solve_in_order(&fence->qp, fence->bounds);
    for (int i = 0; i < fence->qp.size; i++)
        values[i] = reach(fence, i, fence->wanted[i] + fence->units[i] * fence->qp.solution[i]);
    return kept;
}

bool phorl_fence_crosses(const phorl_fence *fence, const double *line, const double *move)
{
    double sway = 0;
    for (int i = 0; i < fence->action_count; i++)
        sway += fabs(line[i]) * span_of(fence, i);
    return value_of(line, fence->action_count, move) > ROUNDING * sway;
}

bool phorl_fence_project(phorl_fence *fence, const double *lines, int count, const double *wanted,
                         const double *held, double *move)
{
    phorl_fence_begin(fence, 1, wanted, held);
    for (int i = 0; i < count; i++)
        phorl_fence_add_line(fence, lines + i * (fence->action_count + 1), 0);
    return phorl_fence_solve(fence, move);
}
