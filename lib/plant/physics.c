#include "plant/physics.h"

phorl_stepper phorl_stepper_create(const phorl_plant *plant, phorl_substeps substeps,
                                   phorl_arena *arena)
{
    substeps = plant->has_rates ? substeps : (phorl_substeps){0};
    return (phorl_stepper){
        .evaluator = phorl_evaluator_create(plant, arena),
        .substeps = substeps,
        .substep = phorl_binding_create(phorl_substep_formula(plant, substeps), arena),
        .update = phorl_binding_create(&plant->update, arena),
        .initial = phorl_binding_create(&plant->initial, arena),
        .stages = PHORL_NEW(arena, double, phorl_offset(plant->width, 0, substeps.count + 1)),
        .stage_adjoint = PHORL_NEW(arena, double, phorl_offset(plant->width, 0, 1)),
        .seeds = PHORL_NEW(arena, double, (plant->states.count + 1) * PHORL_TILE),
        .callback = plant->callback.step ? phorl_callback_memory_create(plant, arena) : NULL,
    };
}

/* Each move sets off a stiff plant's fast transients anew, so implicit sub-step k ends at the share
 * ((k + 1) / count)^2 of the sample: short while they last, and long once they have died. */
static void size_substep(const phorl_stepper *stepper, int k)
{
    const phorl_plant *plant = stepper->evaluator.plant;
    int count = stepper->substeps.count;
    double stretch = stepper->substeps.implicit ? (2.0 * k + 1) / count : 1;
    phorl_lanes_fill(stepper->evaluator.knobs + phorl_knob_of_substep(plant) * PHORL_TILE,
                     stretch * plant->schema.dt / count, 1);
}

static double *stage(const phorl_stepper *stepper, int substep)
{
    return stepper->stages + phorl_offset(stepper->evaluator.plant->width, 0, substep);
}

static void copy_states(const phorl_plant *plant, double *to, const double *const *outputs)
{
    for (int state = 0; state < plant->states.count; state++)
        phorl_lanes_copy(to + state * PHORL_TILE, outputs[state], 1);
}

void phorl_physics_step(phorl_stepper *stepper, const double *now, double *next)
{
    if (stepper->callback) {
        phorl_callback_step(stepper, now, next);
        return;
    }
    phorl_evaluator *evaluator = &stepper->evaluator;
    const phorl_plant *plant = evaluator->plant;
    const double *reached = now;
    for (int k = 0; k < stepper->substeps.count; k++) {
        size_substep(stepper, k);
        const double *const *outputs = phorl_evaluate(evaluator, &stepper->substep, now, reached);
        copy_states(plant, stage(stepper, k + 1), outputs);
        phorl_lanes_copy(stage(stepper, k + 1) + plant->elapsed * PHORL_TILE,
                         outputs[plant->states.count], 1);
        reached = stage(stepper, k + 1);
    }
    copy_states(plant, next, phorl_evaluate(evaluator, &stepper->update, now, reached));
}

void phorl_physics_adjoint(phorl_stepper *stepper, const double *now, const double *next_adjoint,
                           double *now_adjoint)
{
    if (stepper->callback) {
        phorl_callback_adjoint(stepper, next_adjoint, now_adjoint);
        return;
    }
    int states = stepper->evaluator.plant->states.count;
    phorl_lanes_copy(stepper->seeds, next_adjoint, states);
    for (int count = stepper->substeps.count, k = count; k >= 0; k--) {
        const phorl_binding *binding = k == count ? &stepper->update : &stepper->substep;
        if (k < count)
            size_substep(stepper, k);
        phorl_lanes_fill(stepper->stage_adjoint, 0, states);
        phorl_evaluate_adjoint(&stepper->evaluator, binding, now, k > 0 ? stage(stepper, k) : now,
                               stepper->seeds, now_adjoint, stepper->stage_adjoint);
        phorl_lanes_copy(stepper->seeds, stepper->stage_adjoint, states);
    }
    phorl_lanes_add(now_adjoint, stepper->seeds, states);
}

void phorl_physics_guess(phorl_stepper *stepper, double *now)
{
    const phorl_plant *plant = stepper->evaluator.plant;
    const double *const *guesses = phorl_evaluate(&stepper->evaluator, &stepper->initial, now, now);
    for (int state = 0; state < plant->states.count; state++)
        if (plant->quantities[state].has_initial)
            phorl_lanes_copy(now + state * PHORL_TILE, guesses[state], 1);
}
