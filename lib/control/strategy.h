/* What a planner is given in advance: the scales of its costs, and the value of where a plan ends.
 * The network of its policy is the behaviour prior. */
#ifndef PHORL_CONTROL_STRATEGY_H
#define PHORL_CONTROL_STRATEGY_H

#include "control/imagination.h"
#include "control/rollout.h"

typedef struct phorl_strategy {
    int horizon, rounds; /* each round tries a tile of candidates */
    phorl_objective objective;

    /* What the prior earns from a row on, as a quadratic in the row's features. */
    phorl_features features;
    int crossed; /* how many of them are multiplied by one another, and not just squared */
    int term_count;
    double *value;      /* [term_count] */
    double extremes[2]; /* that it is kept between */
} phorl_strategy;

static inline bool phorl_is_planner(phorl_algorithm algorithm)
{
    return algorithm == PHORL_MPPI || algorithm == PHORL_MOREL_MPPI;
}

/* Makes a planner of a policy whose actuators are set. */
phorl_status phorl_prepare_planner(const phorl_imagination *imagination, phorl_recipe recipe,
                                   const phorl_options *options, phorl_policy *policy,
                                   phorl_arena *arena, phorl_error *error);

/* Saves a policy's strategy or loads one, if there is one. */
void phorl_strategy_archive(phorl_policy *policy, phorl_archive *archive);

/* terminal.c */

/* Lays out the value, which is zero. The caller checks the arena for failure. */
void phorl_value_shape(phorl_strategy *strategy, const phorl_plant *plant, phorl_arena *arena);

/* Fits it to rollouts of the prior, and widens the policy's sensors to where they went. */
phorl_status phorl_value_fit(const phorl_imagination *imagination, phorl_rollout *rollout,
                             phorl_policy *policy, phorl_arena *arena, phorl_error *error);

/* Writes terms [term_count][PHORL_TILE] for the row `now`. */
void phorl_value_terms(const phorl_strategy *strategy, int width, const double *now, float *terms);

#endif
