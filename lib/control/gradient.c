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

enum { CANDIDATES = 10, JUDGED = PHORL_REVIEW_TILES * PHORL_TILE };

/* A difference in the share of steps outside the limits that is too small to choose a policy by. */
static const double SLIGHT_SHARE = 0.003;

typedef struct candidate {
    int update;
    float *weights;
    double returns[JUDGED]; /* shaped */
    double violations;      /* the share of steps outside each priced limit, summed */
} candidate;

typedef struct trainer {
    const phorl_gradient_settings *settings;
    const phorl_options *options;
    phorl_policy *policy;
    phorl_arena arena;
    phorl_objective objective;
    phorl_price *prices; /* [limits]; without a tariff where the weight is fixed */
    phorl_descent descent;
    phorl_review review;
    int update, tiles, workers, candidate_count;
    phorl_rollout *rollouts; /* [workers] */
    phorl_outcome *outcomes; /* [tiles] */
    float **gradients;       /* [tiles], summed in order so that threads make no difference */
    double halted;           /* a running mean of the share of steps that halt */
    candidate candidates[CANDIDATES + 1];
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

static double reviewed_rate(const trainer *t, int limit)
{
    return phorl_violation_rate(t->review.outcomes, PHORL_REVIEW_TILES, limit);
}

static void take_candidate(trainer *t)
{
    candidate *c = &t->candidates[t->candidate_count++];
    double train =
        t->update > 0 ? phorl_mean_reward(t->outcomes, t->tiles, t->settings->horizon) : NAN;
    phorl_review_run(&t->review);
    c->update = t->update;
    memcpy(c->weights, t->policy->weights, t->policy->weight_count * sizeof(float));
    for (int tile = 0; tile < PHORL_REVIEW_TILES; tile++)
        for (int lane = 0; lane < PHORL_TILE; lane++)
            c->returns[tile * PHORL_TILE + lane] =
                t->review.outcomes[tile].returns[lane] + t->review.outcomes[tile].shaping[lane];
    for (int limit = 0; limit < t->policy->plant->limit_count; limit++)
        c->violations += t->prices[limit].tariff ? reviewed_rate(t, limit) : 0;
    json_array_append_new(t->curve, json_pack("[ioo]", t->update, phorl_json_number(train),
                                              phorl_json_number(phorl_review_reward(&t->review))));
}

static phorl_tally advantage(const candidate *c, const candidate *over)
{
    phorl_tally gain = {0};
    for (int i = 0; i < JUDGED; i++)
        phorl_tally_add(&gain, c->returns[i] - over->returns[i]);
    return gain;
}

/* One member's taste is noisy, so the last policy stands unless an earlier one, with no more
 * violations, beats it beyond chance and by a good part of all that was gained. */
static const candidate *choose_candidate(const trainer *t)
{
    const candidate *last = &t->candidates[t->candidate_count - 1], *best = last;
    double best_gain = 0;
    for (const candidate *c = t->candidates; c < last && t->settings->stops_early; c++) {
        phorl_tally gain = advantage(c, last);
        if (c->violations <= last->violations + SLIGHT_SHARE && gain.mean > best_gain &&
            gain.mean > 3 * phorl_tally_sd(&gain) / sqrt(JUDGED) &&
            gain.mean > 0.25 * advantage(c, t->candidates).mean) {
            best = c;
            best_gain = gain.mean;
        }
    }
    return best;
}

/* The policy has the chosen weights. */
static void report(trainer *t, const candidate *chosen, double logged_reward)
{
    json_t *report = t->policy->report;
    json_object_update_new(report, json_pack("{si si si sO}", "updates", t->update, "kept_update",
                                             chosen->update, "horizon", t->settings->horizon,
                                             "curve", t->curve));
    phorl_review_report(&t->review, logged_reward, t->policy);
    if (t->settings->pessimism.algorithm == PHORL_MOREL)
        phorl_json_set(phorl_json_enter(report, "in_model"), "halted", t->halted);
    for (int limit = 0; limit < t->policy->plant->limit_count; limit++)
        if (t->prices[limit].tariff)
            phorl_price_report(&t->prices[limit], reviewed_rate(t, limit), report);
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
                                    world->plant, arena);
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
    for (int i = 0; i <= CANDIDATES; i++)
        t->candidates[i].weights = PHORL_NEW(arena, float, weights);
    PHORL_CHECK_MEMORY(arena, error);
    return PHORL_OK;
}

static void keep_trainer(void *context, phorl_snapshot *snapshot)
{
    trainer *t = context;
    t->update = (int)phorl_keep_within(snapshot, t->update, 0, t->settings->updates);
    t->candidate_count = (int)phorl_keep_within(snapshot, t->candidate_count, 1, CANDIDATES + 1);
    for (candidate *c = t->candidates; c < t->candidates + t->candidate_count; c++) {
        PHORL_KEEP(snapshot, c->update);
        PHORL_KEEP(snapshot, c->returns);
        PHORL_KEEP(snapshot, c->violations);
        PHORL_KEEP_ARRAY(snapshot, c->weights, t->policy->weight_count);
    }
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
        if ((long)t->update * CANDIDATES >= (long)t->candidate_count * settings->updates)
            take_candidate(t);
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
    take_candidate(t);
    PHORL_TRY(phorl_run_resumable(t->options, keep_trainer, run_updates, t, error));
    const candidate *chosen = choose_candidate(t);
    memcpy(t->policy->weights, chosen->weights, t->policy->weight_count * sizeof(float));
    report(t, chosen, logged_reward);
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
