#include "control/review.h"

#include "base/json.h"
#include "base/parallel.h"

phorl_review phorl_review_create(phorl_rollout *rollouts, int workers,
                                 const phorl_objective *objective, uint64_t seed,
                                 const phorl_plant *plant, phorl_arena *arena)
{
    phorl_review review = {rollouts, PHORL_MIN(workers, PHORL_REVIEW_TILES), objective,
                           .seed = seed};
    for (int tile = 0; tile < PHORL_REVIEW_TILES; tile++)
        review.outcomes[tile] = phorl_outcome_create(plant, arena);
    return review;
}

static void review_tile(void *context, size_t tile, int worker)
{
    phorl_review *review = context;
    phorl_rollout_forward(&review->rollouts[worker], review->objective,
                          (phorl_draw){review->seed, tile, true}, &review->outcomes[tile]);
}

void phorl_review_run(phorl_review *review)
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

void phorl_review_report(phorl_review *review, double logged_reward, phorl_policy *policy)
{
    review_tile(review, 0, 0);
    widen_sensors(review->rollouts, policy);
    phorl_review_run(review);
    double ended = 0;
    for (int tile = 0; tile < PHORL_REVIEW_TILES; tile++)
        ended += review->outcomes[tile].ended / (PHORL_REVIEW_TILES * PHORL_TILE);
    json_t *in_model = phorl_json_enter(policy->report, "in_model");
    phorl_json_set(in_model, "logged_reward", logged_reward);
    phorl_json_set(in_model, "reward", phorl_review_reward(review));
    phorl_json_set(in_model, "ended", ended);
    report_terms(review, policy->plant, policy->report);
}
