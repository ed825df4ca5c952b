/* A tile of episodes under a policy, and the gradient of their cost.
 *
 * The cost of a step is minus its shaped reward, plus the price of uncertainty and of
 * nearing a trip. An episode that trips, or whose state stops being a number, earns the halting
 * reward from then on, which is below any in the log: ending is never a gain. A batch that is
 * finished earns nothing more. */
#ifndef PHORL_CONTROL_ROLLOUT_H
#define PHORL_CONTROL_ROLLOUT_H

#include "control/actor.h"
#include "control/pessimism.h"
#include "control/shaping.h"
#include "control/world.h"
#include "plant/evaluator.h"

/* A small price on moves keeps an action that the reward ignores from chattering. */
#define PHORL_SMOOTHING 0.002

typedef struct phorl_objective {
    double reward_spread; /* the unit of costs */
    double smoothing;     /* the cost of moving an action by half of its range, squared */
    double halting_reward;
    double stop_edge, stop_price; /* the excess over which a trip begins to cost, and how much */
    phorl_tariff *tariffs;        /* [terms] */
    double *bounds;               /* [states][2] beyond these, a state has run away */
    double adjoint_bound;         /* on the cost of moving every action across its range */
    phorl_pessimism pessimism;
} phorl_objective;

/* Sums over a tile's episodes. */
typedef struct phorl_outcome {
    double returns[PHORL_TILE];
    double steps, ended, halted;
    double adjoint_size; /* as the bound measures it */
    double cost;         /* what the gradient is of; only after the backward pass */
    double *violations;  /* [limits] smoothed counts of steps outside, after a third of the way */
    /* Only of held-out draws: what shaping adds to the returns in a trial, and its audit [terms].
     */
    double shaping[PHORL_TILE];
    phorl_bites *audit;
} phorl_outcome;

/* The caller checks the arena for failure. */
phorl_outcome phorl_outcome_create(const phorl_plant *plant, phorl_arena *arena);

/* One thread's workspace. */
typedef struct phorl_rollout {
    const phorl_world *world;
    void *work;
    phorl_scene scene;
    phorl_track adjoint;
    phorl_actor actor;
    phorl_evaluator evaluator;
    phorl_binding task;
    phorl_shaper shaper;
    double *seeds;             /* [task outputs][PHORL_TILE] */
    int ends[PHORL_TILE];      /* the steps that each episode lasted */
    bool finished[PHORL_TILE]; /* at the end of a batch, and not by a mishap */
    phorl_binding progress;    /* of a batch */
    int phase;                 /* of the looks at the uncertainty */
} phorl_rollout;

/* `coefficients` are the plant's, for the task. The caller checks the arena for failure. */
phorl_rollout phorl_rollout_create(const phorl_world *world, const phorl_policy *policy,
                                   const double *coefficients, int length, phorl_arena *arena);

/* The task's outputs for the step at `time`. */
const double *const *phorl_rollout_task(phorl_rollout *rollout, int time);

void phorl_rollout_forward(phorl_rollout *rollout, const phorl_objective *objective,
                           phorl_draw draw, phorl_outcome *outcome);

/* The forward pass in pieces, for a caller that writes each step's moves into the seen track.
 * They are projected onto the linear limits. */
void phorl_rollout_begin(phorl_rollout *rollout, phorl_draw draw, phorl_outcome *outcome);
void phorl_rollout_advance(phorl_rollout *rollout, const phorl_objective *objective, int time,
                           phorl_outcome *outcome);

/* Follows the forward pass. Only the moves of the first `learning` steps add to the gradient: the
 * rest of the episode is their terminal value, so that slow states are not spent near the end. */
void phorl_rollout_backward(phorl_rollout *rollout, const phorl_objective *objective, int learning,
                            float *gradient, phorl_outcome *outcome);

/* finish.c: adds the adjoint of the moment at which a batch's `until` is met, in the lanes that
 * finish with the step at `time`. */
void phorl_rollout_time_finishes(phorl_rollout *rollout, const phorl_objective *objective,
                                 int time);

#endif
