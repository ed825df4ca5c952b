#include "model/projector.h"

enum { MOST_PROJECTIONS = 20 };

/* In the states' units. Aiming just inside keeps rounding from crossing a bound. */
static const double SETTLED = 1e-9, INSIDE = 1e-8, TOUCHING = 1e-6;

double phorl_state_unit(const phorl_model *model, int state)
{
    for (int m = 0; m < phorl_measured_count(model->plant); m++)
        if (model->plant->observed[m] == state)
            return model->scale[m];
    const phorl_feature *level = model->features.at;
    while (level->column != state)
        level++;
    return 0.1 / level->gain;
}

phorl_projector phorl_projector_create(const phorl_model *model, phorl_arena *arena)
{
    const phorl_laws *laws = &model->plant->laws;
    int states = model->plant->states.count, most = laws->part_count;
    if (most == 0)
        return (phorl_projector){.model = model};
    phorl_projector p = {
        .model = model,
        .parts = PHORL_NEW(arena, int, most),
        .plain = phorl_binding_create(&laws->plain, arena),
        .gradients = phorl_binding_create(&laws->normals, arena),
        .units = PHORL_NEW(arena, double, states),
        .normals = PHORL_NEW_GRID(arena, double, most, states),
        .lengths = PHORL_NEW(arena, double, most),
        .bounds = PHORL_NEW(arena, double, most),
        .equal = PHORL_NEW(arena, bool, most),
        .picked = PHORL_NEW(arena, int, most),
        .seeds = PHORL_NEW_GRID(arena, double, most, PHORL_TILE),
    };
    p.qp = (phorl_qp){states,
                      0,
                      p.normals,
                      p.bounds,
                      p.equal,
                      PHORL_NEW(arena, double, states),
                      PHORL_NEW(arena, double, most),
                      PHORL_NEW_GRID(arena, double, states, states + 3),
                      PHORL_NEW(arena, int, states + most)};
    for (int state = 0; state < states && !arena->failed; state++)
        p.units[state] = phorl_state_unit(model, state);
    for (int part = 0; part < most && !arena->failed; part++) {
        const phorl_law *law = &laws->at[laws->parts[part].law];
        if (model->enforcement[laws->parts[part].law] == PHORL_EXACT) {
            p.parts[p.count++] = part;
            p.curved |= law->curved;
        }
    }
    return p;
}

static bool is_equality(const phorl_projector *p, int part)
{
    return p->model->plant->laws.parts[part].equality;
}

static bool is_broken(const phorl_projector *p, const double *const *residuals, int lane)
{
    for (int i = 0; i < p->count; i++) {
        double residual = residuals[p->parts[i]][lane];
        if (residual > 0 || (residual < 0 && is_equality(p, p->parts[i])))
            return true;
    }
    return false;
}

/* Writes a part's normal as the problem's next row, and gives the lane's distance outside it. That
 * is NaN if the law is undefined here or the states have no say in it. */
static double pose(phorl_projector *p, int part, double residual, const double *const *gradients,
                   int lane)
{
    int states = p->qp.size, row = p->qp.count;
    double *normal = p->normals + row * states, squares = 0;
    for (int state = 0; state < states; state++) {
        normal[state] = gradients[part * states + state][lane] * p->units[state];
        squares += normal[state] * normal[state];
    }
    double length = p->lengths[row] = sqrt(squares), inverse = 1 / length;
    for (int state = 0; state < states; state++)
        normal[state] *= inverse;
    p->picked[row] = part;
    return length > 0 && isfinite(length + residual) ? residual * inverse : NAN;
}

/* Says whether the lane moved by more than rounding. */
static bool project_lane(phorl_projector *p, const double *const *residuals,
                         const double *const *gradients, int lane, double *next)
{
    p->qp.count = 0;
    for (int i = 0; i < p->count; i++) {
        int part = p->parts[i];
        double distance = pose(p, part, residuals[part][lane], gradients, lane);
        p->equal[p->qp.count] = is_equality(p, part);
        p->bounds[p->qp.count] = -distance - (is_equality(p, part) ? 0 : INSIDE);
        p->qp.count += !isnan(distance);
    }
    phorl_qp_solve(&p->qp);
    bool moved = false;
    for (int state = 0; state < p->qp.size; state++) {
        next[state * PHORL_TILE + lane] += p->units[state] * p->qp.solution[state];
        moved |= fabs(p->qp.solution[state]) > SETTLED;
    }
    return moved;
}

void phorl_project(phorl_projector *p, phorl_evaluator *evaluator, const double *now, double *next)
{
    bool again = p->count > 0;
    for (int round = 0; round < MOST_PROJECTIONS && again; round++) {
        const double *const *residuals = phorl_evaluate(evaluator, &p->plain, now, next);
        const double *const *gradients = NULL;
        again = false;
        for (int lane = 0; lane < evaluator->lanes; lane++) {
            if (!is_broken(p, residuals, lane))
                continue;
            gradients = gradients ? gradients : phorl_evaluate(evaluator, &p->gradients, now, next);
            again |= project_lane(p, residuals, gradients, lane, next) && p->curved;
        }
    }
}

/* The projected state cannot move along the normals of the laws that it touches. The multipliers
 * that take those parts out of its adjoint are the seeds of the laws' own adjoint. */
static bool seed_lane(phorl_projector *p, const double *const *residuals,
                      const double *const *gradients, int lane, const double *next_adjoint)
{
    p->qp.count = 0;
    for (int i = 0; i < p->count; i++) {
        int part = p->parts[i], row = p->qp.count;
        double distance = pose(p, part, residuals[part][lane], gradients, lane);
        if (!(distance > -TOUCHING))
            continue;
        p->equal[row] = true;
        p->bounds[row] = 0;
        for (int state = 0; state < p->qp.size; state++)
            p->bounds[row] += p->normals[row * p->qp.size + state] * p->units[state] *
                              next_adjoint[state * PHORL_TILE + lane];
        p->qp.count++;
    }
    if (p->qp.count > 0)
        phorl_qp_solve(&p->qp);
    for (int row = 0; row < p->qp.count; row++)
        p->seeds[p->picked[row] * PHORL_TILE + lane] = p->qp.multipliers[row] / p->lengths[row];
    return p->qp.count > 0;
}

void phorl_project_adjoint(phorl_projector *p, phorl_evaluator *evaluator, const double *now,
                           const double *next, double *now_adjoint, double *next_adjoint)
{
    if (p->count == 0)
        return;
    const double *const *residuals = phorl_evaluate(evaluator, &p->plain, now, next);
    const double *const *gradients = phorl_evaluate(evaluator, &p->gradients, now, next);
    phorl_lanes_fill(p->seeds, 0, p->plain.formula->output_count);
    bool touching = false;
    for (int lane = 0; lane < evaluator->lanes; lane++)
        touching |= seed_lane(p, residuals, gradients, lane, next_adjoint);
    if (touching)
        phorl_evaluate_adjoint(evaluator, &p->plain, now, next, p->seeds, now_adjoint,
                               next_adjoint);
}
