/* One sample of a plant's physics, and its adjoint, on a tile. A state with no equation stays. */
#ifndef PHORL_PLANT_PHYSICS_H
#define PHORL_PLANT_PHYSICS_H

#include "plant/evaluator.h"

enum { PHORL_MAX_SUBSTEPS = 1024 };

/* How the rates cross one sample: in equal Runge-Kutta steps, or in implicit ones that grow. */
typedef struct phorl_substeps {
    int count;
    bool implicit;
} phorl_substeps;

static inline const phorl_formula *phorl_substep_formula(const phorl_plant *plant,
                                                         phorl_substeps substeps)
{
    return substeps.implicit ? &plant->implicit_substep : &plant->substep;
}

/* One thread's workspace. */
typedef struct phorl_stepper {
    phorl_evaluator evaluator;
    phorl_substeps substeps;
    phorl_binding substep, update, initial;
    double *stages;        /* [substeps + 1] rows: the state after k sub-steps, from k = 1 */
    double *stage_adjoint; /* a row */
    double *seeds;         /* [states + 1][PHORL_TILE] */
    struct phorl_callback_memory *callback;
} phorl_stepper;

/* The caller checks the arena for failure, and then sets the evaluator's coefficients. */
phorl_stepper phorl_stepper_create(const phorl_plant *plant, phorl_substeps substeps,
                                   phorl_arena *arena);

/* Writes next [states][PHORL_TILE]. */
void phorl_physics_step(phorl_stepper *stepper, const double *now, double *next);

/* Follows a step from the same row. Adds to the adjoints of the states and actions in that row
 * and its lags; those of other columns may be incomplete. */
void phorl_physics_adjoint(phorl_stepper *stepper, const double *now, const double *next_adjoint,
                           double *now_adjoint);

/* Sets each unmeasured state that has an `initial` expression. */
void phorl_physics_guess(phorl_stepper *stepper, double *now);

/* substeps.c: raises `substeps` to the least work whose error, against GSL's adaptive integrators
 * from the first `lanes` lanes of `now`, is at most `tolerance` of each state's typical step. Start
 * from zero for a free choice: a method's count never falls, and an implicit method stays so. */
phorl_status phorl_choose_substeps(const phorl_plant *plant, const double *coefficients,
                                   const double *now, int lanes, double tolerance,
                                   phorl_substeps *substeps, phorl_error *error);

/* Of a sample and its adjoint, in instructions. */
double phorl_substeps_work(const phorl_plant *plant, phorl_substeps substeps);

/* callback.c: the same two steps for physics in C. */
struct phorl_callback_memory *phorl_callback_memory_create(const phorl_plant *plant,
                                                           phorl_arena *arena);
void phorl_callback_step(phorl_stepper *stepper, const double *now, double *next);
void phorl_callback_adjoint(phorl_stepper *stepper, const double *next_adjoint,
                            double *now_adjoint);

#endif
