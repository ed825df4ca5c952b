/* A policy in training, tried on the part of the world that training does not use. Every review
 * meets the same episodes. */
#ifndef PHORL_CONTROL_REVIEW_H
#define PHORL_CONTROL_REVIEW_H

#include "control/rollout.h"

enum { PHORL_REVIEW_TILES = 2 };

typedef struct phorl_review {
    phorl_rollout *rollouts; /* [workers] borrowed */
    int workers;
    const phorl_objective *objective;
    uint64_t seed;
    phorl_outcome outcomes[PHORL_REVIEW_TILES]; /* of the last run */
} phorl_review;

/* The caller checks the arena for failure. */
phorl_review phorl_review_create(phorl_rollout *rollouts, int workers,
                                 const phorl_objective *objective, uint64_t seed,
                                 const phorl_plant *plant, phorl_arena *arena);

void phorl_review_run(phorl_review *review);

/* Means over some tiles: the reward of a step, and the share of steps outside a limit. */
double phorl_mean_reward(const phorl_outcome *outcomes, int tiles, int horizon);
double phorl_violation_rate(const phorl_outcome *outcomes, int tiles, int limit);

static inline double phorl_review_reward(const phorl_review *review)
{
    return phorl_mean_reward(review->outcomes, PHORL_REVIEW_TILES,
                             review->rollouts->scene.truth.length);
}

/* Reviews the finished policy into its report, and widens its sensors' ranges to what it met. */
void phorl_review_report(phorl_review *review, double logged_reward, phorl_policy *policy);

#endif
