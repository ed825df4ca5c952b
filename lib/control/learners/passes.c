#include "control/learners/passes.h"

#include "base/statistics.h"

#include <math.h>
#include <string.h>

static const double LEAST_LOG_SPREAD = -5, MOST_LOG_SPREAD = 2;

/* The Box-Muller transform. */
void phorl_draw_normals(const phorl_agent *agent, phorl_random *random, int tiles, double *normals)
{
    _Alignas(64) double radius[PHORL_TILE];
    for (int tile = 0; tile < tiles; tile++, normals += PHORL_TILE) {
        PHORL_FOR_LANES(lane)
        {
            radius[lane] = 1 / (1 - phorl_random_uniform(random));
            normals[lane] = 2 * M_PI * phorl_random_uniform(random);
        }
        phorl_apply(agent, PHORL_OP_LOG, radius, 1, radius);
        phorl_apply(agent, PHORL_OP_SQRT, radius, 1, radius);
        phorl_apply(agent, PHORL_OP_COS, normals, 1, normals);
        PHORL_FOR_LANES(lane)
        normals[lane] *= M_SQRT2 * radius[lane];
    }
}

static const float *weights_for(const phorl_trainee *trainee, phorl_pass pass)
{
    return pass == PHORL_BY_TARGET ? trainee->target : trainee->weights;
}

static void run(const phorl_net *net, const float *weights, phorl_pass pass, const float *input,
                float *memory, float *output)
{
    (pass == PHORL_LEARNING ? phorl_net_forward_f32 : phorl_net_infer_f32)(net, weights, input,
                                                                           memory, output);
}

/* Turns the drives of rate-limited actions into means, just as the runtime moves them. */
static void pace_means(const phorl_agent *agent, const phorl_choice *choice, const float *before)
{
    for (int action = 0, at = 0; action < agent->settings.actions; action++, at += PHORL_TILE) {
        double pace = agent->levers[action].pace;
        if (pace == 0)
            continue;
        phorl_apply(agent, PHORL_OP_TANH, choice->mean + at, 1, choice->reach + at);
        PHORL_FOR_LANES(lane)
        choice->mean[at + lane] = pace * (choice->reach[at + lane] - before[at + lane]);
    }
}

void phorl_choose(const phorl_agent *agent, phorl_desk *desk, phorl_pass pass, const float *state)
{
    const phorl_choice *choice = &desk->choice;
    const float *weights = weights_for(&agent->parts[PHORL_ACTOR], pass);
    int count = phorl_action_lanes(agent);
    run(&agent->actor, weights, pass, state, choice->memory, choice->output);
    run(&agent->linear, weights + agent->actor.weight_count, pass, state, desk->scratch,
        choice->direct);
    for (int i = 0; i < count; i++) {
        choice->mean[i] = choice->output[i] + choice->direct[i];
        choice->log_spread[i] =
            phorl_clamp(choice->output[count + i], LEAST_LOG_SPREAD, MOST_LOG_SPREAD);
        choice->to_mean[i] = choice->to_log_spread[i] = 0;
    }
    phorl_apply(agent, PHORL_OP_EXP, choice->log_spread, agent->settings.actions, choice->spread);
    pace_means(agent, choice, state + agent->settings.features * PHORL_TILE);
}

/* With a = tanh(u), the logarithm of 1 - a^2 is 2 log(1 + |a|) - 2 |u|, which never overflows. */
void phorl_sample(const phorl_agent *agent, const phorl_choice *choice, const double *noise,
                  phorl_appraisal *sample)
{
    _Alignas(64) double u[PHORL_TILE], a[PHORL_TILE];
    const double log_root_two_pi = log(2 * M_PI) / 2;
    double *restrict log_density = sample->log_density;
    memset(log_density, 0, sizeof u);
    for (int at = 0; at < phorl_action_lanes(agent); at += PHORL_TILE) {
        PHORL_FOR_LANES(lane)
        u[lane] =
            choice->mean[at + lane] + (noise ? choice->spread[at + lane] * noise[at + lane] : 0);
        phorl_apply(agent, PHORL_OP_TANH, u, 1, a);
        PHORL_FOR_LANES(lane)
        {
            sample->action[at + lane] = (float)a[lane];
            a[lane] = 1 + fabs(a[lane]);
        }
        if (!noise)
            continue;
        phorl_apply(agent, PHORL_OP_LOG, a, 1, a);
        PHORL_FOR_LANES(lane)
        log_density[lane] -= noise[at + lane] * noise[at + lane] / 2 + log_root_two_pi +
                             choice->log_spread[at + lane] + 2 * (a[lane] - fabs(u[lane]));
    }
}

/* Leaves the outputs' adjoints in their place. */
static void seed_outputs(const phorl_agent *agent, const phorl_choice *choice)
{
    int count = phorl_action_lanes(agent);
    for (int i = 0; i < count; i++) {
        double pace = agent->levers[i / PHORL_TILE].pace;
        double slope = pace == 0 ? 1 : pace * (1 - choice->reach[i] * choice->reach[i]);
        bool unbounded = choice->output[count + i] == choice->log_spread[i];
        choice->output[i] = (float)(choice->to_mean[i] * slope);
        choice->output[count + i] = unbounded ? (float)choice->to_log_spread[i] : 0;
    }
}

void phorl_choice_backward(const phorl_agent *agent, phorl_desk *desk, phorl_minibatch *batch)
{
    const phorl_choice *choice = &desk->choice;
    const float *weights = agent->parts[PHORL_ACTOR].weights;
    float *gradient = batch->gradients[PHORL_ACTOR];
    size_t map = agent->actor.weight_count;
    seed_outputs(agent, choice);
    phorl_net_backward_f32(&agent->actor, weights, batch->state, choice->memory, choice->output,
                           desk->scratch, gradient, NULL);
    phorl_net_backward_f32(&agent->linear, weights + map, batch->state, choice->memory,
                           choice->output, desk->scratch, gradient + map, NULL);
}

void phorl_appraise(const phorl_agent *agent, int critic, phorl_pass pass, const float *state,
                    const float *action, phorl_appraisal *appraisal)
{
    size_t features = (size_t)agent->settings.features * PHORL_TILE;
    float *restrict scaled = appraisal->input + features;
    memcpy(appraisal->input, state, features * sizeof(float));
    for (int at = 0; at < phorl_action_lanes(agent); at += PHORL_TILE) {
        phorl_lever lever = agent->levers[at / PHORL_TILE];
        PHORL_FOR_LANES(lane)
        scaled[at + lane] = (action[at + lane] - lever.centre) * lever.gain;
    }
    run(&agent->critic, weights_for(&agent->parts[critic], pass), pass, appraisal->input,
        appraisal->memory, appraisal->value);
}

const float *phorl_lower_target(const phorl_agent *agent, phorl_desk *desk, const float *state,
                                const float *action)
{
    phorl_appraisal *first = desk->appraisals, second = *first;
    second.value = desk->appraisals[1].value; /* the rest is shared, to stay in the cache */
    phorl_appraise(agent, PHORL_FIRST_CRITIC, PHORL_BY_TARGET, state, action, first);
    phorl_appraise(agent, PHORL_SECOND_CRITIC, PHORL_BY_TARGET, state, action, &second);
    PHORL_FOR_LANES(lane)
    first->value[lane] = PHORL_MIN(first->value[lane], second.value[lane]);
    return first->value;
}

void phorl_critic_backward(const phorl_agent *agent, phorl_desk *desk, int critic,
                           const phorl_appraisal *appraisal, const float *seed,
                           phorl_minibatch *batch)
{
    phorl_net_backward_f32(&agent->critic, agent->parts[critic].weights, appraisal->input,
                           appraisal->memory, seed, desk->scratch, batch->gradients[critic], NULL);
}

void phorl_action_backward(const phorl_agent *agent, phorl_desk *desk, int critic,
                           const phorl_appraisal *appraisal, const float *seed, float *slopes)
{
    phorl_net_backward_f32(&agent->critic, agent->parts[critic].weights, appraisal->input,
                           appraisal->memory, seed, desk->scratch, NULL, desk->pulled);
    const float *by_action = desk->pulled + agent->settings.features * PHORL_TILE;
    for (int i = 0; i < phorl_action_lanes(agent); i++)
        slopes[i] += by_action[i] * agent->levers[i / PHORL_TILE].gain;
}

void phorl_regress_critics(const phorl_agent *agent, phorl_desk *desk, const float *later,
                           double lift, phorl_minibatch *batch)
{
    _Alignas(64) float goal[PHORL_TILE], seed[PHORL_TILE];
    float discount = (float)agent->settings.discount;
    phorl_appraisal *appraisal = desk->appraisals;
    PHORL_FOR_LANES(lane)
    goal[lane] = batch->reward[lane] + discount * batch->goes_on[lane] * later[lane];
    for (int critic = 0; critic < PHORL_CRITICS; critic++) {
        phorl_appraise(agent, critic, PHORL_LEARNING, batch->state, batch->action, appraisal);
        PHORL_FOR_LANES(lane)
        seed[lane] = 2 * batch->share[lane] * (appraisal->value[lane] - goal[lane]) -
                     (float)lift * batch->logged_share[lane];
        phorl_critic_backward(agent, desk, critic, appraisal, seed, batch);
    }
}
