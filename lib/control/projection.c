#include "control/projection.h"

phorl_projection phorl_projection_create(const phorl_policy *policy, phorl_arena *arena)
{
    const phorl_plant *plant = policy->plant;
    int count = policy->projects ? plant->limit_parts.linear_count : 0;
    int actions = plant->actions.count, rows = PHORL_FENCE_ROWS(actions, count);
    if (count == 0)
        return (phorl_projection){0};
    phorl_projection p = {
        count,
        phorl_evaluator_create(plant, arena),
        phorl_binding_create(&plant->limit_parts.lines, arena),
        .lines = PHORL_NEW_GRID(arena, double, count, actions + 1),
        .wanted = PHORL_NEW(arena, double, actions),
        .held = PHORL_NEW(arena, double, actions),
        .move = PHORL_NEW(arena, double, actions),
        .rows = PHORL_NEW(arena, int, rows),
        .forces = PHORL_NEW(arena, double, rows),
        .seeds = PHORL_NEW_GRID(arena, double, (count * (actions + 1)), PHORL_TILE),
    };
    double *numbers = PHORL_NEW(arena, double, PHORL_FENCE_NUMBERS(actions, count));
    int *integers = PHORL_NEW(arena, int, PHORL_FENCE_INTEGERS(actions, count));
    if (arena->failed)
        return p;
    p.fence = phorl_fence_create(policy->actuators, actions, actions, count, numbers, integers);
    phorl_evaluator_use(&p.evaluator, policy->coefficients);
    return p;
}

/* Leaves one lane's answer in `move`. */
static void project(phorl_projection *p, const double *const *lines, const double *now,
                    const double *wanted, int lane)
{
    const phorl_plant *plant = p->evaluator.plant;
    for (int i = 0; i < p->binding.formula->output_count; i++)
        p->lines[i] = lines[i][lane];
    for (int i = 0; i < plant->actions.count; i++) {
        p->held[i] = now[phorl_offset(plant->width, plant->actions.first + i, -1) + lane];
        p->wanted[i] =
            phorl_actuator_reach(&p->fence.actuators[i], p->held[i], wanted[i * PHORL_TILE + lane]);
    }
    phorl_fence_project(&p->fence, p->lines, p->count, p->wanted, p->held, p->move);
}

void phorl_projection_apply(phorl_projection *p, const double *now, double *moves)
{
    if (p->count == 0)
        return;
    const double *const *lines = phorl_evaluate(&p->evaluator, &p->binding, now, now);
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        project(p, lines, now, moves, lane);
        for (int i = 0; i < p->fence.action_count; i++)
            moves[i * PHORL_TILE + lane] = p->move[i];
    }
}

/* Poses a second problem on the rows that bind: the least to take from the adjoint so that descent
 * crosses none of them. Its multipliers are the adjoints of the rows' constants. */
static void pose_adjoint(phorl_projection *p, const double *adjoint)
{
    phorl_fence *fence = &p->fence;
    int size = fence->qp.size, count = 0;
    double total = 1e-300;
    for (int i = 0; i < size; i++)
        total += fabs(adjoint[i * PHORL_TILE] * fence->units[i]);
    for (int row = 0; row < fence->qp.count; row++) {
        if (!(fence->qp.multipliers[row] > 0))
            continue;
        p->rows[count] = row;
        p->forces[count] = fence->qp.multipliers[row];
        fence->bounds[count] = 0;
        for (int i = 0; i < size; i++) {
            double normal = fence->normals[count * size + i] = fence->normals[row * size + i];
            fence->bounds[count] += normal * adjoint[i * PHORL_TILE] * fence->units[i] / total;
        }
        count++;
    }
    fence->qp.count = count;
    phorl_qp_solve(&fence->qp);
    for (int i = 0; i < size; i++)
        fence->qp.solution[i] *= total;
    for (int k = 0; k < count; k++)
        fence->qp.multipliers[k] *= total;
}

/* `moves` and `before` are one lane of the adjoints of this row's actions and the last one's. */
static void seed_row(const phorl_projection *p, int k, const double *moves, double *before,
                     double *seeds)
{
    const phorl_fence *fence = &p->fence;
    int actions = fence->action_count, row = p->rows[k], line = row - 2 * actions;
    double pull = fence->qp.multipliers[k] / fence->lengths[row];
    if (line < 0) {
        const phorl_actuator *actuator = &fence->actuators[row / 2];
        double sign = row % 2 ? -1 : 1, end = p->held[row / 2] + sign * actuator->max_change;
        if (end > actuator->low && end < actuator->high)
            before[row / 2 * PHORL_TILE] -= sign * pull;
        return;
    }
    seeds += line * (actions + 1) * PHORL_TILE;
    for (int i = 0; i < actions; i++)
        seeds[i * PHORL_TILE] = pull * p->move[i] - p->forces[k] / fence->lengths[row] *
                                                        moves[i * PHORL_TILE] * fence->units[i] *
                                                        fence->units[i];
    seeds[actions * PHORL_TILE] = pull;
}

void phorl_projection_adjoint(phorl_projection *p, const double *now, const double *wanted,
                              double *adjoint)
{
    if (p->count == 0)
        return;
    const phorl_plant *plant = p->evaluator.plant;
    const phorl_fence *fence = &p->fence;
    const double *const *lines = phorl_evaluate(&p->evaluator, &p->binding, now, now);
    phorl_lanes_fill(p->seeds, 0, p->binding.formula->output_count);
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        double *moves = adjoint + plant->actions.first * PHORL_TILE + lane;
        project(p, lines, now, wanted, lane);
        pose_adjoint(p, moves);
        for (int i = 0; i < fence->action_count; i++)
            moves[i * PHORL_TILE] -=
                fence->units[i] > 0 ? fence->qp.solution[i] / fence->units[i] : 0;
        for (int k = 0; k < fence->qp.count; k++)
            seed_row(p, k, moves, moves + phorl_offset(plant->width, 0, -1), p->seeds + lane);
    }
    phorl_evaluate_adjoint(&p->evaluator, &p->binding, now, now, p->seeds, adjoint, adjoint);
}
