/* One thread's means of evaluating a plant's formulas on a track. */
#ifndef PHORL_PLANT_EVALUATOR_H
#define PHORL_PLANT_EVALUATOR_H

#include "plant/plant.h"
#include "plant/track.h"

typedef struct phorl_evaluator {
    const phorl_plant *plant;
    const double *coefficients; /* [plant->coefficient_count] */
    double *knobs;              /* [knobs][PHORL_TILE] */
    int lanes;                  /* how many are in use; PHORL_TILE unless changed */
    struct {
        double *input, *memory, *scratch, *seed, *input_adjoint;
    } net; /* for whichever learned term is being evaluated */
} phorl_evaluator;

/* A formula with memory of its own. */
typedef struct phorl_binding {
    const phorl_formula *formula;
    phorl_frame value, adjoint;
} phorl_binding;

/* The caller checks the arena for failure, and then sets the coefficients. */
phorl_evaluator phorl_evaluator_create(const phorl_plant *plant, phorl_arena *arena);
phorl_binding phorl_binding_create(const phorl_formula *formula, phorl_arena *arena);

/* The coefficients are borrowed; call this again after they change. */
void phorl_evaluator_use(phorl_evaluator *evaluator, const double *coefficients);

/* The file's own parameter values, with every learned term flat. */
double *phorl_plant_coefficients(const phorl_plant *plant, phorl_arena *arena);

/* Returns each output's lanes, valid until the binding is used again. `next` is laid out as a row,
 * and holds what the formula knows as x[+1]. */
const double *const *phorl_evaluate(phorl_evaluator *evaluator, const phorl_binding *binding,
                                    const double *now, const double *next);

/* Adds the adjoints of the formula's inputs, given seeds [outputs][PHORL_TILE] for its outputs. */
void phorl_evaluate_adjoint(phorl_evaluator *evaluator, const phorl_binding *binding,
                            const double *now, const double *next, const double *seeds,
                            double *now_adjoint, double *next_adjoint);

#endif
