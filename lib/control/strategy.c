#include "control/strategy.h"

#include "base/json.h"
#include "control/clone.h"
#include "control/study.h"

enum { HORIZON = 20, LONGEST_BATCH = 40, LONGEST = 5000, MOST_ROUNDS = 256 };

/* The caller checks the policy's arena for failure. */
static phorl_strategy *create(phorl_policy *policy)
{
    phorl_strategy fresh = {
        .objective.tariffs = PHORL_NEW(&policy->arena, phorl_tariff, policy->plant->terms.count)};
    phorl_value_shape(&fresh, policy->plant, &policy->arena);
    return policy->strategy = phorl_arena_copy(&policy->arena, &fresh, 1, sizeof fresh);
}

/* A short batch is planned to its end. */
static void follow_settings(const phorl_model *model, phorl_algorithm algorithm, phorl_strategy *s)
{
    const phorl_policy_settings *given = &model->plant->policy;
    int whole = model->plant->batch.steps;
    s->horizon = given->horizon != PHORL_AUTO ? given->horizon
                 : whole > 0                  ? PHORL_MIN(whole, LONGEST_BATCH)
                                              : HORIZON;
    s->rounds = (int)phorl_tile_count((size_t)given->candidates);
    s->objective.smoothing = PHORL_SMOOTHING;
    s->objective.pessimism = (phorl_pessimism){algorithm == PHORL_MPPI ? PHORL_MOPO : PHORL_MOREL,
                                               given->pessimism, model->threshold};
}

/* Studying the operator leaves an imitation in the policy, which the clone replaces. */
static phorl_status measure_scales(const phorl_imagination *imagination, phorl_rollout *rollout,
                                   uint64_t seed, phorl_policy *policy, phorl_arena *arena,
                                   phorl_error *error)
{
    phorl_objective *objective = &policy->strategy->objective;
    phorl_tariff *tariffs = NULL;
    double reward = 0;
    PHORL_TRY(
        phorl_calibrate_tariffs(imagination->model, imagination->log, arena, &tariffs, error));
    memcpy(objective->tariffs, tariffs, (size_t)policy->plant->terms.count * sizeof *tariffs);
    PHORL_TRY(phorl_study_operator(rollout, seed, policy, objective, &reward, arena, error));
    objective->bounds = NULL;
    memset(policy->weights, 0, policy->weight_count * sizeof(float));
    return phorl_shape_log(imagination->model, imagination->log, tariffs, NULL, policy->report,
                           arena, error);
}

phorl_status phorl_prepare_planner(const phorl_imagination *imagination, phorl_recipe recipe,
                                   const phorl_options *options, phorl_policy *policy,
                                   phorl_arena *arena, phorl_error *error)
{
    const phorl_model *model = imagination->model;
    phorl_strategy *s = create(policy);
    PHORL_CHECK_MEMORY(&policy->arena, error);
    follow_settings(model, recipe.algorithm, s);
    phorl_world world = phorl_imagination_world(imagination);
    phorl_rollout rollout = phorl_rollout_create(
        &world, policy, model->coefficients,
        model->plant->batch.steps > 0 ? model->plant->batch.steps : 2 * HORIZON, arena);
    PHORL_CHECK_MEMORY(arena, error);
    PHORL_TRY(measure_scales(imagination, &rollout, options->seed, policy, arena, error));
    PHORL_TRY(phorl_clone_operator(imagination, recipe.steps, options, policy, arena, error));
    json_object_update_new(policy->report, json_pack("{si si}", "horizon", s->horizon, "candidates",
                                                     s->rounds * PHORL_TILE));
    PHORL_NOTE(policy->report,
               "the verdict covers the planner's prior alone, and none of what its search adds");
    return phorl_value_fit(imagination, &rollout, policy, arena, error);
}

static void archive_number(phorl_archive *archive, const char *field, double *value)
{
    char name[64];
    snprintf(name, sizeof name, "planner/%s", field);
    phorl_archive_array(archive, name, PHORL_ELEMENT_DOUBLE, 1, value);
}

static void archive_tariff(phorl_archive *archive, int term, phorl_tariff *tariff)
{
    char name[64];
    double values[] = {tariff->weight, tariff->tolerance, tariff->edge, tariff->priced,
                       tariff->in_rollouts};
    snprintf(name, sizeof name, "planner/tariffs/%d", term);
    phorl_archive_array(archive, name, PHORL_ELEMENT_DOUBLE, PHORL_COUNT(values), values);
    *tariff = (phorl_tariff){values[0], values[1], values[2], values[3] != 0, values[4] != 0};
}

static void archive_objective(phorl_archive *archive, int terms, phorl_objective *objective)
{
    int halts = objective->pessimism.algorithm == PHORL_MOREL;
    phorl_archive_integer(archive, "planner/halts", false, true, &halts);
    objective->pessimism.algorithm = halts ? PHORL_MOREL : PHORL_MOPO;
    archive_number(archive, "pessimism", &objective->pessimism.strength);
    archive_number(archive, "threshold", &objective->pessimism.threshold);
    archive_number(archive, "reward_spread", &objective->reward_spread);
    archive_number(archive, "smoothing", &objective->smoothing);
    archive_number(archive, "halting_reward", &objective->halting_reward);
    archive_number(archive, "stop_edge", &objective->stop_edge);
    archive_number(archive, "stop_price", &objective->stop_price);
    for (int term = 0; term < terms; term++)
        archive_tariff(archive, term, &objective->tariffs[term]);
}

void phorl_strategy_archive(phorl_policy *policy, phorl_archive *archive)
{
    int rounds = policy->strategy ? policy->strategy->rounds : 0;
    phorl_archive_integer(archive, "planner/rounds", 0, MOST_ROUNDS, &rounds);
    if (rounds == 0)
        return;
    phorl_strategy *s = policy->strategy ? policy->strategy : create(policy);
    if (policy->arena.failed) {
        phorl_archive_reject(archive, "a size that memory cannot hold");
        return;
    }
    s->rounds = rounds;
    phorl_archive_integer(archive, "planner/horizon", 1, LONGEST, &s->horizon);
    archive_objective(archive, policy->plant->terms.count, &s->objective);
    phorl_features_archive(&s->features, archive, "planner/value/scaling");
    phorl_archive_array(archive, "planner/value/weights", PHORL_ELEMENT_DOUBLE,
                        (size_t)s->term_count, s->value);
    phorl_archive_array(archive, "planner/value/extremes", PHORL_ELEMENT_DOUBLE, 2, s->extremes);
}
