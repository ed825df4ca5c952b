/* Implicit Q-learning: values of logged actions alone, and a clone that favours the better ones. */
#include "control/learners/method.h"

static const double BETA = 10, MOST_WEIGHT = 100;

static const float *value_of(const phorl_agent *agent, phorl_desk *desk, const float *state)
{
    phorl_appraisal *own = desk->appraisals;
    phorl_net_forward_f32(&agent->state_value, agent->parts[PHORL_STATE_VALUE].weights, state,
                          own->memory, own->value);
    return own->value;
}

/* V(s) is fitted to an expectile of min Q'(s, a), which is kept. */
static void fit_value(const phorl_agent *agent, phorl_desk *desk, phorl_minibatch *batch)
{
    _Alignas(64) float seed[PHORL_TILE];
    float expectile = (float)agent->settings.expectile;
    memcpy(batch->kept, phorl_lower_target(agent, desk, batch->state, batch->action), sizeof seed);
    const float *value = value_of(agent, desk, batch->state);
    PHORL_FOR_LANES(lane)
    {
        float advantage = batch->kept[lane] - value[lane];
        seed[lane] =
            -2 * batch->share[lane] * (advantage < 0 ? 1 - expectile : expectile) * advantage;
    }
    phorl_net_backward_f32(&agent->state_value, agent->parts[PHORL_STATE_VALUE].weights,
                           batch->state, desk->appraisals->memory, seed, desk->scratch,
                           batch->gradients[PHORL_STATE_VALUE], NULL);
}

static void weigh(const phorl_agent *agent, phorl_desk *desk, const phorl_minibatch *batch,
                  double *weights)
{
    const float *value = value_of(agent, desk, batch->state);
    double beta = BETA / fmax(agent->settings.pessimism, 1e-9);
    PHORL_FOR_LANES(lane)
    weights[lane] = phorl_clamp(beta * (batch->kept[lane] - value[lane]), -50, log(MOST_WEIGHT));
    phorl_apply(agent, PHORL_OP_EXP, weights, 1, weights);
    PHORL_FOR_LANES(lane)
    weights[lane] *= batch->share[lane];
}

/* The spread does not depend on the state: only its biases learn. */
static void freeze_spread(const phorl_net *actor, float *gradient)
{
    size_t end = actor->bias[actor->layers - 1],
           count = (end - actor->matrix[actor->layers - 1]) / 2;
    memset(gradient + end - count, 0, count * sizeof(float));
}

/* The actor maximises exp(beta * advantage) * log pi(a | s), for a Gaussian about its own action.
 */
static void imitate(const phorl_agent *agent, phorl_desk *desk, phorl_minibatch *batch)
{
    _Alignas(64) double weights[PHORL_TILE];
    const phorl_choice *choice = &desk->choice;
    const float *own = desk->appraisals->action;
    weigh(agent, desk, batch, weights);
    phorl_choose(agent, desk, PHORL_LEARNING, batch->state);
    phorl_sample(agent, choice, NULL, desk->appraisals);
    for (int i = 0; i < phorl_action_lanes(agent); i++) {
        double miss = (own[i] - batch->action[i]) / choice->spread[i];
        double weight = weights[i % PHORL_TILE];
        choice->to_mean[i] = weight * miss / choice->spread[i] * (1 - own[i] * own[i]);
        choice->to_log_spread[i] = weight * (1 - miss * miss);
    }
    phorl_choice_backward(agent, desk, batch);
    freeze_spread(&agent->actor, batch->gradients[PHORL_ACTOR]);
}

/* Q(s, a) regresses on r + discount * V(s'). */
static void use_value(const phorl_agent *agent, phorl_desk *desk, phorl_minibatch *batch)
{
    imitate(agent, desk, batch);
    phorl_regress_critics(agent, desk, value_of(agent, desk, batch->next), 0, batch);
}

static void update(phorl_agent *agent)
{
    phorl_agent_study(agent, fit_value);
    phorl_agent_step(agent, PHORL_STATE_VALUE, PHORL_STATE_VALUE, PHORL_TARGETS_STAY);
    phorl_agent_study(agent, use_value);
    phorl_agent_step(agent, PHORL_FIRST_CRITIC, PHORL_ACTOR, PHORL_TARGETS_FOLLOW);
}

const phorl_method phorl_iql = {.update = update,
                                .steps = 2000,
                                .rate = 5e-4,
                                .critic_rate = 1e-3,
                                .real = 1,
                                .exploration = 0.1};
