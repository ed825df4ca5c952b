#include "control/review.h"

#include "base/json.h"
#include "base/parallel.h"
#include "base/statistics.h"

/* A difference in the share of steps outside the limits that is too small to choose a policy by. */
static const double SLIGHT_SHARE = 0.003;

phorl_review phorl_review_create(phorl_rollout *rollouts, int workers,
                                 const phorl_objective *objective, uint64_t seed,
                                 phorl_policy *policy, phorl_arena *arena)
{
    phorl_review review = {rollouts, PHORL_MIN(workers, PHORL_REVIEW_TILES), objective, seed,
                           .policy = policy};
    for (int tile = 0; tile < PHORL_REVIEW_TILES; tile++)
        review.outcomes[tile] = phorl_outcome_create(policy->plant, arena);
    for (int i = 0; i <= PHORL_REVIEWS; i++)
        review.candidates[i].weights = PHORL_NEW(arena, float, policy->weight_count);
    return review;
}

static void review_tile(void *context, size_t tile, int worker)
{
    phorl_review *review = context;
    phorl_rollout_forward(&review->rollouts[worker], review->objective,
                          (phorl_draw){review->seed, tile, true}, &review->outcomes[tile]);
}

static void run(phorl_review *review)
{
    phorl_parallel_for(review->workers, PHORL_REVIEW_TILES, review_tile, review);
}

double phorl_mean_reward(const phorl_outcome *outcomes, int tiles, int horizon)
{
    double sum = 0;
    for (int tile = 0; tile < tiles; tile++)
        for (int lane = 0; lane < PHORL_TILE; lane++)
            sum += outcomes[tile].returns[lane];
    return sum / (tiles * PHORL_TILE * horizon);
}

double phorl_violation_rate(const phorl_outcome *outcomes, int tiles, int limit)
{
    double violations = 0, steps = 0;
    for (int tile = 0; tile < tiles; tile++) {
        violations += outcomes[tile].violations[limit];
        steps += outcomes[tile].steps;
    }
    return violations / fmax(steps, 1);
}

void phorl_review_candidate(phorl_review *review, int update)
{
    const phorl_policy *policy = review->policy;
    phorl_candidate *c = &review->candidates[review->count++];
    run(review);
    c->update = update;
    memcpy(c->weights, policy->weights, policy->weight_count * sizeof(float));
    for (int i = 0; i < PHORL_REVIEWED; i++) {
        const phorl_outcome *outcome = &review->outcomes[i / PHORL_TILE];
        c->returns[i] = outcome->returns[i % PHORL_TILE] + outcome->shaping[i % PHORL_TILE];
    }
    for (int limit = 0; limit < policy->plant->limit_count; limit++)
        if (review->objective->tariffs[limit].priced)
            c->violations += phorl_violation_rate(review->outcomes, PHORL_REVIEW_TILES, limit);
}

void phorl_review_keep(phorl_review *review, phorl_snapshot *snapshot)
{
    review->count = (int)phorl_keep_within(snapshot, review->count, 1, PHORL_REVIEWS + 1);
    for (phorl_candidate *c = review->candidates; c < review->candidates + review->count; c++) {
        PHORL_KEEP(snapshot, c->update);
        PHORL_KEEP(snapshot, c->returns);
        PHORL_KEEP(snapshot, c->violations);
        PHORL_KEEP_ARRAY(snapshot, c->weights, review->policy->weight_count);
    }
}

static phorl_tally advantage(const phorl_candidate *c, const phorl_candidate *over)
{
    phorl_tally gain = {0};
    for (int i = 0; i < PHORL_REVIEWED; i++)
        phorl_tally_add(&gain, c->returns[i] - over->returns[i]);
    return gain;
}

/* One member's taste is noisy, so the last policy stands unless an earlier one, with no more
 * violations, beats it beyond chance and by a good part of all that was gained. */
static const phorl_candidate *choose(const phorl_review *review, bool may_go_back)
{
    const phorl_candidate *last = &review->candidates[review->count - 1], *best = last;
    double best_gain = 0;
    for (const phorl_candidate *c = review->candidates; c < last && may_go_back; c++) {
        phorl_tally gain = advantage(c, last);
        if (c->violations <= last->violations + SLIGHT_SHARE && gain.mean > best_gain &&
            gain.mean > 3 * phorl_tally_sd(&gain) / sqrt(PHORL_REVIEWED) &&
            gain.mean > 0.25 * advantage(c, review->candidates).mean) {
            best = c;
            best_gain = gain.mean;
        }
    }
    return best;
}

/* -1 for an episode that ended badly. */
static int sound_steps(const phorl_rollout *rollout, int lane)
{
    int end = rollout->ends[lane], length = rollout->scene.truth.length;
    return rollout->finished[lane] ? end : end > length ? length : -1;
}

static void widen_sensors(const phorl_rollout *rollout, phorl_policy *policy)
{
    for (int i = 0; i < policy->plant->observation_count; i++) {
        phorl_sensor *sensor = &policy->sensors[i];
        for (int lane = 0; lane < PHORL_TILE; lane++)
            for (int time = 0; time <= sound_steps(rollout, lane); time++) {
                double value = phorl_track_at(&rollout->scene.seen, time, sensor->column)[lane];
                sensor->low = fmin(sensor->low, value);
                sensor->high = fmax(sensor->high, value);
            }
    }
}

static void report_terms(const phorl_review *review, const phorl_plant *plant, json_t *report)
{
    json_t *in_model = phorl_json_enter(report, "in_model");
    phorl_bites *audit = review->outcomes->audit;
    for (int tile = 1; tile < PHORL_REVIEW_TILES; tile++)
        for (int term = 0; term < plant->terms.count; term++)
            phorl_bites_add(&audit[term], &review->outcomes[tile].audit[term]);
    phorl_report_shaping(plant, review->objective->tariffs, PHORL_IN_ROLLOUTS, audit, report);
    for (int limit = 0; limit < plant->limit_count; limit++)
        phorl_json_set(phorl_json_enter(in_model, "violations"), plant->limit_names[limit],
                       phorl_violation_rate(review->outcomes, PHORL_REVIEW_TILES, limit));
}

void phorl_review_conclude(phorl_review *review, bool may_go_back, double logged_reward)
{
    phorl_policy *policy = review->policy;
    const phorl_candidate *chosen = choose(review, may_go_back);
    memcpy(policy->weights, chosen->weights, policy->weight_count * sizeof(float));
    json_object_update_new(policy->report,
                           json_pack("{si si}", "kept_update", chosen->update, "horizon",
                                     review->rollouts->scene.truth.length));
    review_tile(review, 0, 0);
    widen_sensors(review->rollouts, policy);
    run(review);
    double ended = 0;
    for (int tile = 0; tile < PHORL_REVIEW_TILES; tile++)
        ended += review->outcomes[tile].ended / PHORL_REVIEWED;
    json_t *in_model = phorl_json_enter(policy->report, "in_model");
    phorl_json_set(in_model, "logged_reward", logged_reward);
    phorl_json_set(in_model, "reward", phorl_review_reward(review));
    phorl_json_set(in_model, "ended", ended);
    report_terms(review, policy->plant, policy->report);
}
