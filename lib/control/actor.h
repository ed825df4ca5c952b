/* A policy on a track, with its adjoint: for a tile, what the runtime does for one sample. */
#ifndef PHORL_CONTROL_ACTOR_H
#define PHORL_CONTROL_ACTOR_H

#include "control/projection.h"
#include "model/regression.h"

/* One thread's workspace. The arrays are tiles. */
typedef struct phorl_actor {
    const phorl_policy *policy;
    phorl_lanes_op *tanh;
    float *features, *pulled; /* [features] */
    float *drive, *direct;    /* [actions] */
    float *memory, *scratch;  /* of the network */
    double *reach, *pace,
        *moved; /* [actions] the tanh of the drive, and of the way to its target */
    phorl_projection projection;
} phorl_actor;

/* The caller checks the arena for failure. */
phorl_actor phorl_actor_create(const phorl_policy *policy, phorl_arena *arena);

/* Writes the actions of the row `now`, within their ranges, rates and linear limits. */
void phorl_actor_act(phorl_actor *actor, double *now);

/* Adds the wanted lanes to `moves`: the features, then the drives that would give the row's
 * actions. */
void phorl_actor_note(phorl_actor *actor, const double *now, const bool *wanted,
                      phorl_examples *moves);

/* `adjoint` is the current row of the adjoint track. Passes its actions' adjoints on to the
 * history, and adds to `gradient` [weight_count] unless that is NULL. */
void phorl_actor_adjoint(phorl_actor *actor, const double *now, double *adjoint, float *gradient);

#endif
