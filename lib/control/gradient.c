#include "control/gradient.h"

#include "base/checkpoint.h"
#include "base/json.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "base/statistics.h"
#include "control/descent.h"
#include "control/review.h"
#include "control/shaping_price.h"
#include "control/study.h"

typedef struct trainer {
    const phorl_gradient_settings *settings;
    const phorl_options *options;
    phorl_policy *policy;
    phorl_arena arena;
    phorl_objective objective;
    phorl_price *prices; /* [limits]; without a tariff where the weight is fixed */
    phorl_descent descent;
    phorl_review review;
    int update, tiles, workers;
    phorl_rollout *rollouts; /* [workers] */
    phorl_outcome *outcomes; /* [tiles] */
    float **gradients;       /* [tiles], summed in order so that threads make no difference */
    double halted;           /* a running mean of the share of steps that halt */
    json_t *curve;
} trainer;

static void learn_tile(void *context, size_t tile, int worker)
{
    trainer *t = context;
    phorl_draw draw = {t->options->seed, (uint64_t)t->update * (uint64_t)t->tiles + tile, false};
    memset(t->gradients[tile], 0, t->policy->weight_count * sizeof(float));
    phorl_rollout_forward(&t->rollouts[worker], &t->objective, draw, &t->outcomes[tile]);
    phorl_rollout_backward(&t->rollouts[worker], &t->objective, t->settings->learning,
                           t->gradients[tile], &t->outcomes[tile]);
    if (tile == 0)
        phorl_descent_watch(&t->descent, &t->rollouts[worker].scene.seen);
}

/* Once the pace has fallen low, the policy no longer answers a price in time. */
static void price_limits(trainer *t, double pace)
{
    for (int limit = 0; limit < t->policy->plant->limit_count; limit++)
        if (t->prices[limit].tariff && pace > 0.05)
            phorl_price_update(&t->prices[limit],
                               phorl_violation_rate(t->outcomes, t->tiles, limit));
        else if (t->prices[limit].tariff)
            phorl_price_settle(&t->prices[limit]);
}

/* The bound follows the adjoints' mean size down at once, but up only slowly. */
static void bound_adjoints(trainer *t)
{
    double sum = 0, *bound = &t->objective.adjoint_bound;
    for (int tile = 0; tile < t->tiles; tile++)
        sum += t->outcomes[tile].adjoint_size;
    double wanted = 20 * sum / (t->tiles * PHORL_TILE * t->settings->horizon);
    if (wanted > 0)
        *bound = isfinite(*bound) ? phorl_clamp(wanted, 0.8 * *bound, 1.02 * *bound) : wanted;
}

static void update(trainer *t)
{
    double pace = phorl_descent_pace(t->update, t->settings->updates);
    phorl_parallel_for(t->workers, (size_t)t->tiles, learn_tile, t);
    for (int tile = 1; tile < t->tiles; tile++)
        for (size_t i = 0; i < t->policy->weight_count; i++)
            t->gradients[0][i] += t->gradients[tile][i];
    phorl_descent_step(&t->descent, t->gradients[0], t->settings->rate, pace);
    t->halted += 0.1 * (t->outcomes->halted / (PHORL_TILE * t->settings->horizon) - t->halted);
    bound_adjoints(t);
    price_limits(t, pace);
    t->update++;
}

static void review(trainer *t)
{
    double train =
        t->update > 0 ? phorl_mean_reward(t->outcomes, t->tiles, t->settings->horizon) : NAN;
    phorl_review_candidate(&t->review, t->update);
    json_array_append_new(t->curve, json_pack("[ioo]", t->update, phorl_json_number(train),
                                              phorl_json_number(phorl_review_reward(&t->review))));
}

static void report(trainer *t, double logged_reward)
{
    json_t *report = t->policy->report;
    json_object_update_new(report, json_pack("{si sO}", "updates", t->update, "curve", t->curve));
    phorl_review_conclude(&t->review, t->settings->stops_early, logged_reward);
    if (t->settings->pessimism.algorithm == PHORL_MOREL)
        phorl_json_set(phorl_json_enter(report, "in_model"), "halted", t->halted);
    for (int limit = 0; limit < t->policy->plant->limit_count; limit++)
        if (t->prices[limit].tariff)
            phorl_price_report(&t->prices[limit],
                               phorl_violation_rate(t->review.outcomes, PHORL_REVIEW_TILES, limit),
                               report);
}

static phorl_tariff *limits_alone(const phorl_plant *plant, phorl_arena *arena)
{
    phorl_tariff *tariffs = PHORL_NEW(arena, phorl_tariff, plant->terms.count);
    for (int limit = 0; limit < plant->limit_count && tariffs; limit++)
        tariffs[limit].priced = tariffs[limit].in_rollouts = !plant->terms.at[limit].projected;
    return tariffs;
}

static phorl_status start_prices(trainer *t, phorl_error *error)
{
    const phorl_plant *plant = t->policy->plant;
    t->prices = PHORL_NEW(&t->arena, phorl_price, plant->limit_count);
    for (int limit = 0; limit < plant->limit_count && t->prices; limit++)
        if (t->objective.tariffs[limit].priced)
            t->prices[limit] =
                phorl_price_create(&plant->terms.at[limit], &t->objective.tariffs[limit],
                                   t->objective.reward_spread, &t->arena);
    PHORL_CHECK_MEMORY(&t->arena, error);
    return PHORL_OK;
}

static phorl_status equip(trainer *t, const phorl_world *world, const double *coefficients,
                          phorl_error *error)
{
    phorl_arena *arena = &t->arena;
    size_t weights = t->policy->weight_count;
    t->rollouts = PHORL_NEW(arena, phorl_rollout, t->workers);
    t->outcomes = PHORL_NEW(arena, phorl_outcome, t->tiles);
    t->gradients = PHORL_NEW(arena, float *, t->tiles);
    t->review = phorl_review_create(t->rollouts, t->workers, &t->objective, t->options->seed,
                                    t->policy, arena);
    t->descent = phorl_descent_create(t->policy, arena);
    t->objective.tariffs =
        t->settings->tariffs ? t->settings->tariffs : limits_alone(world->plant, arena);
    PHORL_CHECK_MEMORY(arena, error);
    for (int worker = 0; worker < t->workers; worker++)
        t->rollouts[worker] =
            phorl_rollout_create(world, t->policy, coefficients, t->settings->horizon, arena);
    for (int tile = 0; tile < t->tiles; tile++) {
        t->outcomes[tile] = phorl_outcome_create(world->plant, arena);
        t->gradients[tile] = PHORL_NEW(arena, float, weights);
    }
    PHORL_CHECK_MEMORY(arena, error);
    return PHORL_OK;
}

static void keep_trainer(void *context, phorl_snapshot *snapshot)
{
    trainer *t = context;
    t->update = (int)phorl_keep_within(snapshot, t->update, 0, t->settings->updates);
    phorl_review_keep(&t->review, snapshot);
    PHORL_KEEP(snapshot, t->halted);
    PHORL_KEEP(snapshot, t->objective.adjoint_bound);
    phorl_keep_json(snapshot, &t->curve);
    phorl_descent_keep(&t->descent, snapshot);
    for (int limit = 0; limit < t->policy->plant->limit_count; limit++)
        if (t->prices[limit].tariff)
            phorl_price_keep(&t->prices[limit], snapshot);
}

static phorl_status run_updates(void *context, phorl_error *error)
{
    trainer *t = context;
    const phorl_gradient_settings *settings = t->settings;
    while (t->update < settings->updates) {
        PHORL_TRY(phorl_report_progress(t->options, settings->stage,
                                        (double)t->update / settings->updates, error));
        update(t);
        if (phorl_review_is_due(&t->review, t->update, settings->updates))
            review(t);
    }
    return PHORL_OK;
}

static phorl_status train(trainer *t, const phorl_world *world, const double *coefficients,
                          phorl_error *error)
{
    double logged_reward = 0;
    PHORL_TRY(equip(t, world, coefficients, error));
    PHORL_TRY(phorl_study_operator(t->rollouts, t->options->seed, t->policy, &t->objective,
                                   &logged_reward, &t->arena, error));
    PHORL_TRY(start_prices(t, error));
    review(t);
    PHORL_TRY(phorl_run_resumable(t->options, keep_trainer, run_updates, t, error));
    report(t, logged_reward);
    return PHORL_OK;
}

phorl_status phorl_policy_gradient(const phorl_world *world, const double *coefficients,
                                   const phorl_gradient_settings *settings,
                                   const phorl_options *options, phorl_policy *policy,
                                   phorl_error *error)
{
    trainer t = {settings,
                 options,
                 policy,
                 .objective = {.smoothing = settings->smoothing, .pessimism = settings->pessimism},
                 .tiles = (int)phorl_tile_count((size_t)settings->batch),
                 .curve = json_pack("[[sss]]", "updates", "train_reward", "held_out_reward")};
    t.workers = phorl_worker_count(options->threads, (size_t)t.tiles);
    phorl_status status = train(&t, world, coefficients, error);
    json_decref(t.curve);
    phorl_arena_free(&t.arena);
    return status;
}
