/* A policy in training, tried on the part of the world that training does not use. Every review
 * meets the same episodes. */
#ifndef PHORL_CONTROL_REVIEW_H
#define PHORL_CONTROL_REVIEW_H

#include "base/snapshot.h"
#include "control/rollout.h"

enum {
    PHORL_REVIEWS = 10,
    PHORL_REVIEW_TILES = 2,
    PHORL_REVIEWED = PHORL_REVIEW_TILES * PHORL_TILE
};

/* The policy as it was at one review. */
typedef struct phorl_candidate {
    int update;
    float *weights;
    double returns[PHORL_REVIEWED]; /* shaped */
    double violations;              /* the share of steps outside each priced limit, summed */
} phorl_candidate;

typedef struct phorl_review {
    phorl_rollout *rollouts; /* [workers] borrowed */
    int workers;
    const phorl_objective *objective;
    uint64_t seed;
    phorl_policy *policy;
    phorl_outcome outcomes[PHORL_REVIEW_TILES]; /* of the last review */
    int count;
    phorl_candidate candidates[PHORL_REVIEWS + 1]; /* the first is from before any update */
} phorl_review;

/* The caller checks the arena for failure. */
phorl_review phorl_review_create(phorl_rollout *rollouts, int workers,
                                 const phorl_objective *objective, uint64_t seed,
                                 phorl_policy *policy, phorl_arena *arena);

static inline bool phorl_review_is_due(const phorl_review *review, int update, int updates)
{
    return (long)update * PHORL_REVIEWS >= (long)review->count * updates;
}

/* Reviews the policy as it is after so many updates, and keeps it as a candidate. */
void phorl_review_candidate(phorl_review *review, int update);

void phorl_review_keep(phorl_review *review, phorl_snapshot *snapshot);

/* Means over some tiles: the reward of a step, and the share of steps outside a limit. */
double phorl_mean_reward(const phorl_outcome *outcomes, int tiles, int horizon);
double phorl_violation_rate(const phorl_outcome *outcomes, int tiles, int limit);

static inline double phorl_review_reward(const phorl_review *review)
{
    return phorl_mean_reward(review->outcomes, PHORL_REVIEW_TILES,
                             review->rollouts->scene.truth.length);
}

/* Leaves the policy with the last candidate's weights or, if it `may_go_back`, with a clearly
 * better one's. Fills in its report, and widens its sensors' ranges to what it meets. */
void phorl_review_conclude(phorl_review *review, bool may_go_back, double logged_reward);

#endif
