/* Model predictive path integral control, with pessimism.
 *
 * A plan is an offset from the behaviour prior's move for each step ahead, so the prior's feedback
 * runs on beneath it. Each round tries a tile of candidates around the plan on the model, and the
 * plan becomes their mean, weighted by the exponential of their returns. Later rounds look nearer.
 * The first move is made, and the rest starts the next sample's search. */
#ifndef PHORL_CONTROL_PLANNER_H
#define PHORL_CONTROL_PLANNER_H

#include "control/lookahead.h"
#include "control/strategy.h"

/* One controller's workspace. */
typedef struct phorl_planner {
    const phorl_policy *policy;
    phorl_lookahead ahead;
    phorl_actor prior;
    phorl_binding task, excesses;
    phorl_shaper shaper;
    phorl_tariff *tariffs; /* [terms] */
    double *cautions;      /* [foreseen comparisons] */
    float *terms;          /* [value terms][PHORL_TILE] */
    double *plan;          /* [horizon][actions] */
    double *offsets;       /* [horizon][actions][PHORL_TILE] the candidates */
    double *first_moves;   /* [actions][PHORL_TILE] */
    uint64_t turn;         /* rounds since the history began */
    double returns[PHORL_TILE];
    bool live[PHORL_TILE], tripped[PHORL_TILE];
    bool lost[PHORL_TILE]; /* MOReL's absorbing state */
} phorl_planner;

/* The policy must have a strategy. The caller checks the arena for failure. */
phorl_planner phorl_planner_create(const phorl_model *model, const phorl_policy *policy,
                                   phorl_knowledge knowledge, phorl_arena *arena);

/* The runtime's planner, with one of these as its context. */
void phorl_planner_plan(void *context, const double *now, bool first, double *move);

/* Every lane is live, with no return yet. */
void phorl_planner_begin(phorl_planner *planner);

/* Makes the prior's moves plus offsets [actions][PHORL_TILE], and adds the step's rewards to the
 * returns. The offsets become those that the actuators and the linear limits allowed. */
void phorl_planner_move(phorl_planner *planner, int time, double *offsets);

#endif
