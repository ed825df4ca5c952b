#include "plant/settings.h"

#include "optim/dual.h"

#define MODEL(field, type) #field, PHORL_SETTING_##type, offsetof(phorl_model_settings, field)
#define SHAPING(field, type) #field, PHORL_SETTING_##type, offsetof(phorl_shaping_settings, field)
#define POLICY(field, type) #field, PHORL_SETTING_##type, offsetof(phorl_policy_settings, field)
#define EVALUATE(field, type) #field, PHORL_SETTING_##type, offsetof(phorl_evaluate_settings, field)

const phorl_setting phorl_model_setting_table[] = {
    {MODEL(members, INTEGER), "5", "members of the ensemble", .low = 2, .high = PHORL_MAX_MEMBERS},
    {MODEL(hidden, WIDTHS), "64,64", "widths of the residual's hidden layers", .low = 1,
     .high = 2048},
    {MODEL(batch, INTEGER), "256", "transitions in one update", .low = 1, .high = 65536},
    {MODEL(epochs, INTEGER), "auto", "a fixed count of passes, with no early stop and no search",
     .low = 0, .high = 1e6},
    {MODEL(history, INTEGER), "auto", "past samples that the residual sees", .low = 0,
     .high = PHORL_MAX_HISTORY},
    {MODEL(rate, NUMBER), "0.003", "Adam's learning rate", .low = 1e-9, .high = 1e9},
    {MODEL(decay, NUMBER), "0.1", "weight decay of the residual's network", .low = 0, .high = 100},
    {MODEL(held_out, NUMBER), "0.15", "share of the log that chooses the history and stops the fit",
     .low = 0.01, .high = 0.5},
    {MODEL(method, CHOICE), "augmented", "how laws with `enforce: dual` are trained for",
     .choices = phorl_dual_method_names},
    {MODEL(penalty, NUMBER), "auto", "the fixed or first weight on a law's scaled violation",
     .low = 1e-9, .high = 1e9},
    {0},
};

static const char *const limit_modes[] = {"priced", "fixed", NULL};
static const char *const reward_scales[] = {"spread", "mean", NULL};

const phorl_setting phorl_shaping_setting_table[] = {
    {SHAPING(limits, CHOICE), "priced", "a limit's weight is priced to meet its budget, or fixed",
     .choices = limit_modes},
    {SHAPING(scale, CHOICE), "spread", "weights follow the reward's spread, or its mean size",
     .choices = reward_scales},
    {SHAPING(cost, NUMBER), "auto", "of a typical violation: 1 spread, or 0.3 of the mean",
     .low = 0, .high = 1e9},
    {0},
};

const char *const phorl_algorithm_names[] = {"mopo",       "morel", "bc",  "mopo-sac", "morel-sac",
                                             "td3bc",      "iql",   "cql", "combo",    "mppi",
                                             "morel-mppi", "auto",  NULL};
static const char *const uncertainties[] = {"spread",    "pairwise", "from-mean",
                                            "aleatoric", "mixture",  NULL};
static const char *const switches[] = {"off", "on", NULL};

const phorl_setting phorl_policy_setting_table[] = {
    {POLICY(algo, CHOICE), "auto", "the learner, or mopo with a fall back to bc",
     .choices = phorl_algorithm_names},
    {POLICY(hidden, WIDTHS), "64,64", "widths of the policy's hidden layers", .low = 1,
     .high = 2048},
    {POLICY(batch, INTEGER), "auto", "rollouts or transitions in one update", .low = 1,
     .high = 16384},
    {POLICY(steps, INTEGER), "auto", "an exact count of updates, with no early stop", .low = 0,
     .high = 1e7},
    {POLICY(horizon, INTEGER), "auto", "samples in a rollout", .low = 1, .high = 5000},
    {POLICY(history, INTEGER), "auto", "past samples that the policy sees", .low = 0,
     .high = PHORL_MAX_HISTORY},
    {POLICY(rate, NUMBER), "auto", "the first learning rate", .low = 1e-9, .high = 1e9},
    {POLICY(pessimism, NUMBER), "1", "multiplies the price of uncertainty; 0 turns it off",
     .low = 0, .high = 1e6},
    {POLICY(discount, NUMBER), "auto", "the worth of a reward one sample later", .low = 0,
     .high = 0.9999},
    {POLICY(polyak, NUMBER), "auto", "how far a target network moves in one update", .low = 1e-6,
     .high = 1},
    {POLICY(critic_rate, NUMBER), "auto", "the critics' first learning rate", .low = 1e-9,
     .high = 1e9},
    {POLICY(decay, NUMBER), "1", "weight decay of the actor's network", .low = 0, .high = 100},
    {POLICY(exploration, NUMBER), "auto", "the actions' noise, as a share of half of their range",
     .low = 0.01, .high = 0.45},
    {POLICY(real, NUMBER), "auto", "the logged share of a batch that is partly imagined",
     .low = 0.001, .high = 1},
    {POLICY(imagined, INTEGER), "auto", "transitions imagined for each update", .low = 1,
     .high = 4096},
    {POLICY(uncertainty, CHOICE), "spread", "the measure that mopo-sac and morel-sac use",
     .choices = uncertainties},
    {POLICY(samples, INTEGER), "auto", "actions of each of three kinds that CQL pushes down",
     .low = 1, .high = 100},
    {POLICY(expectile, NUMBER), "0.8", "of the logged actions' values, that IQL takes as a state's",
     .low = 0.5, .high = 0.999},
    {POLICY(candidates, INTEGER), "256", "plans that mppi tries for each move, in rounds of 64",
     .low = 1, .high = 16384},
    {POLICY(filter, CHOICE), "on", "looks ahead on the model, to keep the limits on states",
     .choices = switches},
    {POLICY(drift, CHOICE), "on", "corrects a lasting offset of the plant from the model",
     .choices = switches},
    {0},
};

const phorl_setting phorl_evaluate_setting_table[] = {
    {EVALUATE(episodes, INTEGER), "128", "episodes for each controller", .low = 2, .high = 1e5},
    {EVALUATE(best_steps, INTEGER), "600", "updates in the search for the best; 0 skips the score",
     .low = 0, .high = 1e6},
    {0},
};
