/* Soft actor-critic, with a learned temperature. */
#include "control/learners/method.h"

static double temperature_of(const phorl_agent *agent)
{
    return expf(*agent->parts[PHORL_TEMPERATURE].weights);
}

/* Q(s, a) regresses on r + discount * (min Q'(s', a') - temperature * log pi(a' | s')). */
static void evaluate(const phorl_agent *agent, phorl_desk *desk, phorl_minibatch *batch)
{
    phorl_appraisal *next = desk->appraisals;
    phorl_choose(agent, desk, PHORL_LOOKING, batch->next);
    phorl_sample(agent, &desk->choice, batch->normal, next);
    const float *lower = phorl_lower_target(agent, desk, batch->next, next->action);
    double temperature = temperature_of(agent);
    float later[PHORL_TILE];
    PHORL_FOR_LANES(lane)
    later[lane] = (float)(lower[lane] - temperature * next->log_density[lane]);
    phorl_regress_critics(agent, desk, later, 0, batch);
}

/* Leaves the slopes of min Q(s, a) by the sampled actions in `batch->kept`. */
static void ask_critics(const phorl_agent *agent, phorl_desk *desk, phorl_minibatch *batch)
{
    _Alignas(64) float seed[PHORL_TILE];
    phorl_appraisal *both = desk->appraisals;
    memset(batch->kept, 0, (size_t)phorl_action_lanes(agent) * sizeof(float));
    for (int critic = 0; critic < PHORL_CRITICS; critic++)
        phorl_appraise(agent, critic, PHORL_LEARNING, batch->state, both->action, &both[critic]);
    for (int critic = PHORL_CRITICS - 1; critic >= 0; critic--) {
        PHORL_FOR_LANES(lane)
        seed[lane] = (both[1].value[lane] < both[0].value[lane]) == critic ? 1 : 0;
        phorl_action_backward(agent, desk, critic, &both[critic], seed, batch->kept);
    }
}

/* That of a Gaussian whose spread is the exploration. An action that the critics cannot see ends up
 * uniform. */
static double wanted_entropy(const phorl_agent *agent)
{
    double sum = 0, each = log(agent->settings.exploration * sqrt(2 * M_PI * M_E));
    for (int action = 0; action < agent->settings.actions; action++)
        sum += agent->levers[action].gain > 0 ? each : M_LN2;
    return sum;
}

/* The actor minimises temperature * log pi(a | s) - min Q(s, a), and the temperature
 * -log(temperature) * (log pi(a | s) + the wanted entropy). */
static void improve(const phorl_agent *agent, phorl_desk *desk, phorl_minibatch *batch)
{
    const phorl_choice *choice = &desk->choice;
    const double *noise = batch->normal + phorl_action_lanes(agent);
    phorl_appraisal *own = desk->appraisals;
    double temperature = temperature_of(agent), entropy = wanted_entropy(agent), excess = 0;
    phorl_choose(agent, desk, PHORL_LEARNING, batch->state);
    phorl_sample(agent, choice, noise, own);
    ask_critics(agent, desk, batch);
    for (int i = 0; i < phorl_action_lanes(agent); i++) {
        double action = own->action[i], share = batch->share[i % PHORL_TILE];
        double slope = 2 * temperature * action - batch->kept[i] * (1 - action * action);
        choice->to_mean[i] = share * slope;
        choice->to_log_spread[i] = share * (slope * choice->spread[i] * noise[i] - temperature);
    }
    phorl_choice_backward(agent, desk, batch);
    PHORL_FOR_LANES(lane)
    excess -= batch->share[lane] * (own->log_density[lane] + entropy);
    *batch->gradients[PHORL_TEMPERATURE] += (float)excess;
}

void phorl_sac_improve(phorl_agent *agent)
{
    phorl_agent_study(agent, improve);
    phorl_agent_step(agent, PHORL_ACTOR, PHORL_TEMPERATURE, PHORL_TARGETS_STAY);
}

void phorl_sac_update(phorl_agent *agent)
{
    phorl_agent_study(agent, evaluate);
    phorl_agent_step(agent, PHORL_FIRST_CRITIC, PHORL_SECOND_CRITIC, PHORL_TARGETS_FOLLOW);
    phorl_sac_improve(agent);
}
