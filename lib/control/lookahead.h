/* The model's future from a deployed controller's present, in each lane under other moves. Inputs
 * and set points are taken to hold. */
#ifndef PHORL_CONTROL_LOOKAHEAD_H
#define PHORL_CONTROL_LOOKAHEAD_H

#include "model/forecaster.h"
#include "runtime/drift.h"

/* What a controller knows beside its history. */
typedef struct phorl_knowledge {
    const phorl_track *estimates; /* the observer's; NULL to take the states as measured */
    const phorl_drift *drift;     /* or NULL */
} phorl_knowledge;

/* Of the plant's states and actions from the model's; NULL while there is none. */
static inline const double *phorl_shift_of(phorl_knowledge knowledge)
{
    return knowledge.drift && knowledge.drift->active ? knowledge.drift->shift : NULL;
}

/* One thread's workspace. The track is in the plant's terms, shift included. It holds one step, and
 * is rewound as time passes. */
typedef struct phorl_lookahead {
    phorl_model *model; /* a view of the real one, whose networks compute only the lanes in use */
    phorl_forecaster forecaster;
    phorl_evaluator evaluator; /* for the task, with the best coefficients */
    phorl_knowledge knowledge;
    phorl_track track;
    double *now, *next; /* its rows */
} phorl_lookahead;

/* `depth` is the history that is needed beyond the model's. The caller checks the arena. */
phorl_lookahead phorl_lookahead_create(const phorl_model *model, phorl_knowledge knowledge,
                                       int depth, phorl_arena *arena);

/* Only the first so many lanes are computed from now on. */
void phorl_lookahead_use(phorl_lookahead *ahead, int lanes);

/* Starts the first `lanes` lanes from `now`, the last row of the runtime's history. */
void phorl_lookahead_start(phorl_lookahead *ahead, const double *now, int lanes);

/* Fills the next row from the moves in the current one. `noise` is as for the forecaster. */
void phorl_lookahead_step(phorl_lookahead *ahead, int member, const double *noise);

/* The members' disagreement on the step from the current row, in each lane. */
const double *phorl_lookahead_doubt(phorl_lookahead *ahead);

/* Follows a step: a formula's outputs for it. */
const double *const *phorl_lookahead_evaluate(phorl_lookahead *ahead, const phorl_binding *binding);

/* Makes the next row the current one. */
void phorl_lookahead_advance(const phorl_lookahead *ahead);

#endif
