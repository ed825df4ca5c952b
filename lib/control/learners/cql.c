/* Conservative Q-learning: SAC whose critics also minimise
 *
 *     weight * (logsumexp over j of (Q(s, a_j) - log q(a_j)) - Q(s, logged a))
 *
 * where each a_j is drawn from q, which is uniform, pi(. | s) or pi(. | s'). */
#include "control/learners/method.h"

static const double WEIGHT = 0.25;

static int rival_count(const phorl_agent *agent)
{
    return 3 * agent->settings.samples;
}

/* The desk's choice gives a third of the rivals. */
static void sample_rivals(const phorl_agent *agent, phorl_desk *desk, const phorl_minibatch *batch,
                          int third)
{
    for (int i = 0; i < agent->settings.samples; i++) {
        int rival = third * agent->settings.samples + i;
        phorl_sample(agent, &desk->choice, batch->normal + (2 + rival) * phorl_action_lanes(agent),
                     &desk->appraisals[PHORL_CRITICS + rival]);
    }
}

static void scatter_rivals(const phorl_agent *agent, phorl_desk *desk, const phorl_minibatch *batch)
{
    int count = phorl_action_lanes(agent), samples = agent->settings.samples;
    for (int i = 0; i < samples; i++) {
        const phorl_appraisal *rival = &desk->appraisals[PHORL_CRITICS + 2 * samples + i];
        memcpy(rival->action, batch->uniform + i * count, (size_t)count * sizeof(float));
        phorl_lanes_fill(rival->log_density, -agent->settings.actions * M_LN2, 1);
    }
}

/* Replaces the rivals' values by the terms of their softmax, and gives the terms' sums. */
static void exponentiate(const phorl_agent *agent, const phorl_appraisal *rivals, double *sums)
{
    _Alignas(64) double top[PHORL_TILE], term[PHORL_TILE];
    phorl_lanes_fill(top, -INFINITY, 1);
    phorl_lanes_fill(sums, 0, 1);
    for (const phorl_appraisal *rival = rivals; rival < rivals + rival_count(agent); rival++)
        PHORL_FOR_LANES(lane)
    top[lane] = PHORL_MAX(top[lane], rival->value[lane] - rival->log_density[lane]);
    for (const phorl_appraisal *rival = rivals; rival < rivals + rival_count(agent); rival++) {
        PHORL_FOR_LANES(lane)
        term[lane] = rival->value[lane] - rival->log_density[lane] - top[lane];
        phorl_apply(agent, PHORL_OP_EXP, term, 1, term);
        PHORL_FOR_LANES(lane)
        sums[lane] += rival->value[lane] = (float)term[lane];
    }
}

static void push_down(const phorl_agent *agent, phorl_desk *desk, int critic, double weight,
                      phorl_minibatch *batch)
{
    phorl_appraisal *rivals = desk->appraisals + PHORL_CRITICS, *end = rivals + rival_count(agent);
    double sums[PHORL_TILE];
    for (phorl_appraisal *rival = rivals; rival < end; rival++)
        phorl_appraise(agent, critic, PHORL_LEARNING, batch->state, rival->action, rival);
    exponentiate(agent, rivals, sums);
    for (const phorl_appraisal *rival = rivals; rival < end; rival++) {
        PHORL_FOR_LANES(lane)
        rival->value[lane] *= (float)(weight * batch->share[lane] / sums[lane]);
        phorl_critic_backward(agent, desk, critic, rival, rival->value, batch);
    }
}

/* The target has no entropy in it. */
static void evaluate(const phorl_agent *agent, phorl_desk *desk, phorl_minibatch *batch)
{
    double weight = WEIGHT * agent->settings.pessimism;
    phorl_choose(agent, desk, PHORL_LOOKING, batch->state);
    sample_rivals(agent, desk, batch, 0);
    phorl_choose(agent, desk, PHORL_LOOKING, batch->next);
    sample_rivals(agent, desk, batch, 1);
    scatter_rivals(agent, desk, batch);
    phorl_sample(agent, &desk->choice, batch->normal, desk->appraisals);
    phorl_regress_critics(agent, desk,
                          phorl_lower_target(agent, desk, batch->next, desk->appraisals->action),
                          weight, batch);
    for (int critic = 0; critic < PHORL_CRITICS; critic++)
        push_down(agent, desk, critic, weight, batch);
}

void phorl_cql_update(phorl_agent *agent)
{
    phorl_agent_study(agent, evaluate);
    phorl_agent_step(agent, PHORL_FIRST_CRITIC, PHORL_SECOND_CRITIC, PHORL_TARGETS_FOLLOW);
    phorl_sac_improve(agent);
}

const phorl_method phorl_cql = {.update = phorl_cql_update,
                                .normals = 2,
                                .steps = 2000,
                                .rate = 5e-4,
                                .critic_rate = 2e-3,
                                .samples = 2,
                                .real = 1,
                                .exploration = 0.089};
