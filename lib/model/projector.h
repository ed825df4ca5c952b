/* Projection of the next state onto the exact laws: the smallest change that keeps them all, with
 * each state measured in its own noise. */
#ifndef PHORL_MODEL_PROJECTOR_H
#define PHORL_MODEL_PROJECTOR_H

#include "model/model.h"
#include "plant/evaluator.h"
#include "runtime/qp.h"

/* One thread's workspace. */
typedef struct phorl_projector {
    const phorl_model *model;
    int count;   /* of the exact laws' parts */
    int *parts;  /* [count] */
    bool curved; /* some law needs repeated projections */
    phorl_binding plain, gradients;
    double *units;             /* [states] */
    double *normals, *lengths; /* of one lane: [count][states], scaled to 1 by [count] */
    double *bounds;
    bool *equal;
    int *picked;   /* [count] the parts in the problem at hand */
    double *seeds; /* [parts][PHORL_TILE] */
    phorl_qp qp;
} phorl_projector;

/* The caller checks the arena for failure. */
phorl_projector phorl_projector_create(const phorl_model *model, phorl_arena *arena);

/* `next` is a row. The evaluator supplies the coefficients, and says how many lanes are in use. */
void phorl_project(phorl_projector *projector, phorl_evaluator *evaluator, const double *now,
                   double *next);

/* `next` is the projected row. Turns its adjoint into that of the row before projection, and adds
 * to the adjoints of `now`. A law's curvature is left out. */
void phorl_project_adjoint(phorl_projector *projector, phorl_evaluator *evaluator,
                           const double *now, const double *next, double *now_adjoint,
                           double *next_adjoint);

/* How far a state may move for the price of one of its noise's standard deviations, or so. */
double phorl_state_unit(const phorl_model *model, int state);

#endif
