/* What the reward asks of each state. A state's target is the value of next(x) at which the reward
 * is greatest while all else in the step holds, so no file has to name it. */
#ifndef PHORL_ASSESS_TARGETS_H
#define PHORL_ASSESS_TARGETS_H

#include "plant/evaluator.h"

typedef struct phorl_targets {
    phorl_evaluator evaluator;
    phorl_binding task;
    phorl_track adjoint;
    double *probe;    /* a next row */
    double *seeds;    /* [task outputs][PHORL_TILE] which pick out the reward */
    double *values;   /* [states][PHORL_TILE]; NaN where no maximum was found */
    unsigned *senses; /* [states] the signs of the reward's slope that have been met */
} phorl_targets;

/* The caller checks the arena for failure. */
phorl_targets phorl_targets_create(const phorl_plant *plant, phorl_arena *arena);

/* Fills `values` for the step from `now` to the row after it, in the lanes that are `wanted`. Of
 * several maxima, each is the one uphill from where the state went. */
void phorl_targets_find(phorl_targets *targets, const double *now, const bool *wanted);

/* Whether, in the steps so far, the reward has both risen and fallen with the state. One that only
 * levels off has no target. */
bool phorl_is_tracked(const phorl_targets *targets, int state);

#endif
