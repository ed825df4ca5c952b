/* What lessons are made of: passes through the actor and the critics, a tile at a time. */
#ifndef PHORL_CONTROL_LEARNERS_PASSES_H
#define PHORL_CONTROL_LEARNERS_PASSES_H

#include "control/learners/agent.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `lane` */
#define PHORL_FOR_LANES(lane) for (int lane = 0; (lane) < PHORL_TILE; (lane)++)

/* The values in a tile of actions. */
static inline int phorl_action_lanes(const phorl_agent *agent)
{
    return agent->settings.actions * PHORL_TILE;
}

/* Applies a function of one argument to `tiles` tiles, which may be in place. */
static inline void phorl_apply(const phorl_agent *agent, phorl_op op, const double *from, int tiles,
                               double *to)
{
    for (int at = 0; at < tiles * PHORL_TILE; at += PHORL_TILE)
        agent->ops[op](to + at, from + at, from + at, from + at, PHORL_TILE);
}

/* Fills `tiles` tiles with standard normal numbers. */
void phorl_draw_normals(const phorl_agent *agent, phorl_random *random, int tiles, double *normals);

typedef enum phorl_pass {
    PHORL_LOOKING,  /* no backward pass will follow */
    PHORL_LEARNING, /* one may */
    PHORL_BY_TARGET /* looking, with the target's weights */
} phorl_pass;

/* Fills the desk's choice, and clears its adjoints. */
void phorl_choose(const phorl_agent *agent, phorl_desk *desk, phorl_pass pass, const float *state);

/* Gives `sample` the choice's actions under `noise`, and their log density. Without noise it gets
 * the actions that a deployed policy would take, and no density. */
void phorl_sample(const phorl_agent *agent, const phorl_choice *choice, const double *noise,
                  phorl_appraisal *sample);

/* Adds to the actor's gradient, from the adjoints of a choice for the batch's states. */
void phorl_choice_backward(const phorl_agent *agent, phorl_desk *desk, phorl_minibatch *batch);

void phorl_appraise(const phorl_agent *agent, int critic, phorl_pass pass, const float *state,
                    const float *action, phorl_appraisal *appraisal);

/* The lower of the target critics' values. It lasts until the desk's first appraisal is used. */
const float *phorl_lower_target(const phorl_agent *agent, phorl_desk *desk, const float *state,
                                const float *action);

/* These follow an appraisal. They add `seed` [PHORL_TILE] times the value's gradient to the
 * critic's in the batch, or to slopes [actions][PHORL_TILE] by the actions. */
void phorl_critic_backward(const phorl_agent *agent, phorl_desk *desk, int critic,
                           const phorl_appraisal *appraisal, const float *seed,
                           phorl_minibatch *batch);
void phorl_action_backward(const phorl_agent *agent, phorl_desk *desk, int critic,
                           const phorl_appraisal *appraisal, const float *seed, float *slopes);

/* Adds the gradients of the critics' mean squared error from reward + discount * `later`, less
 * `lift` times their mean value on the logged transitions. */
void phorl_regress_critics(const phorl_agent *agent, phorl_desk *desk, const float *later,
                           double lift, phorl_minibatch *batch);

#endif
