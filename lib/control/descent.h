/* One step of a policy's weights down a noisy gradient.
 *
 * A feedback loop turns unstable on a small change of weights, so a step is limited by what it
 * does: no action may change by more than a share of how much it varies anyway. */
#ifndef PHORL_CONTROL_DESCENT_H
#define PHORL_CONTROL_DESCENT_H

#include "control/actor.h"
#include "optim/soap.h"

typedef struct phorl_descent {
    phorl_policy *policy;
    phorl_soap *net_soap, *linear_soap;
    double first_norm, typical_norm; /* of the gradients */
    phorl_actor actor;
    phorl_track probe; /* rows on which a step is measured */
    double *before;    /* [actions][PHORL_TILE] */
} phorl_descent;

/* The caller checks the arena for failure. */
phorl_descent phorl_descent_create(phorl_policy *policy, phorl_arena *arena);

/* Takes the rows to measure on from a rollout: from each lane, one at another time. */
void phorl_descent_watch(const phorl_descent *descent, const phorl_track *seen);

/* The pace of an update: it warms up, and then falls along a cosine. */
double phorl_descent_pace(int update, int updates);

/* `pace`, up to 1, scales both the rate and the limit. Spoils the gradient, and ignores one that is
 * not finite. */
void phorl_descent_step(phorl_descent *descent, float *gradient, double rate, double pace);

/* The policy's weights too. */
void phorl_descent_keep(phorl_descent *descent, phorl_snapshot *snapshot);

#endif
