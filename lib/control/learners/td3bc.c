/* TD3+BC: a deterministic actor that gains value, and stays near the logged actions. */
#include "control/learners/method.h"

static const double ALPHA = 0.5;

/* The target's noise is clipped at so many of its standard deviations. */
static const double NOISE_REACH = 2.5;

/* Q(s, a) regresses on r + discount * min Q'(s', pi'(s') + noise). */
static void evaluate(const phorl_agent *agent, phorl_desk *desk, phorl_minibatch *batch)
{
    float *next = desk->appraisals->action;
    phorl_choose(agent, desk, PHORL_BY_TARGET, batch->next);
    phorl_sample(agent, &desk->choice, NULL, desk->appraisals);
    for (int i = 0; i < phorl_action_lanes(agent); i++) {
        double noise = phorl_clamp(batch->normal[i], -NOISE_REACH, NOISE_REACH);
        next[i] = (float)phorl_clamp(next[i] + agent->settings.exploration * noise, -1, 1);
    }
    phorl_regress_critics(agent, desk, phorl_lower_target(agent, desk, batch->next, next), 0,
                          batch);
}

/* Keeps the slopes of the mean of Q(s, pi(s)), and after them this tile's part of its mean size. */
static void ask_critic(const phorl_agent *agent, phorl_desk *desk, phorl_minibatch *batch)
{
    phorl_appraisal *own = desk->appraisals;
    int count = phorl_action_lanes(agent);
    phorl_choose(agent, desk, PHORL_LOOKING, batch->state);
    phorl_sample(agent, &desk->choice, NULL, own);
    phorl_appraise(agent, PHORL_FIRST_CRITIC, PHORL_LEARNING, batch->state, own->action, own);
    memset(batch->kept, 0, (size_t)(count + 1) * sizeof(float));
    phorl_action_backward(agent, desk, PHORL_FIRST_CRITIC, own, batch->share, batch->kept);
    PHORL_FOR_LANES(lane)
    batch->kept[count] += batch->share[lane] * fabsf(own->value[lane]);
}

/* The actor minimises pessimism * mean (pi(s) - a)^2 - ALPHA * mean Q(s, pi(s)) / mean |Q|. */
static void improve(const phorl_agent *agent, phorl_desk *desk, phorl_minibatch *batch)
{
    const float *own = desk->appraisals->action;
    int count = phorl_action_lanes(agent);
    double size = 1e-8, pull = 2 * agent->settings.pessimism / agent->settings.actions;
    for (int tile = 0; tile < agent->tiles; tile++)
        size += agent->batches[tile].kept[count];
    phorl_choose(agent, desk, PHORL_LEARNING, batch->state);
    phorl_sample(agent, &desk->choice, NULL, desk->appraisals);
    for (int i = 0; i < count; i++) {
        double slope = pull * batch->share[i % PHORL_TILE] * (own[i] - batch->action[i]) -
                       ALPHA / size * batch->kept[i];
        desk->choice.to_mean[i] = slope * (1 - own[i] * own[i]);
    }
    phorl_choice_backward(agent, desk, batch);
}

/* The actor and all the targets move at every second update. */
static void update(phorl_agent *agent)
{
    bool second = agent->updates % 2 == 1;
    phorl_agent_study(agent, evaluate);
    phorl_agent_step(agent, PHORL_FIRST_CRITIC, PHORL_SECOND_CRITIC,
                     second ? PHORL_TARGETS_FOLLOW : PHORL_TARGETS_STAY);
    if (!second)
        return;
    phorl_agent_study(agent, ask_critic);
    phorl_agent_study(agent, improve);
    phorl_agent_step(agent, PHORL_ACTOR, PHORL_ACTOR, PHORL_TARGETS_FOLLOW);
}

const phorl_method phorl_td3bc = {.update = update,
                                  .normals = 1,
                                  .steps = 2000,
                                  .rate = 5e-4,
                                  .critic_rate = 2e-3,
                                  .real = 1,
                                  .exploration = 0.05};
