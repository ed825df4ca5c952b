#include "control/study.h"

#include "base/statistics.h"
#include "model/regression.h"

#include <math.h>

enum { TILES = 8, TIMES = 16, SAMPLES = TILES * TIMES * PHORL_TILE };

/* A halt lasts for ever, discounted at 0.99 a step. */
static const double HALTED_STEPS = 100;

/* A trip or a limit begins to count within this share of the spread of its excess. */
static const double EDGE = 0.15;

/* A move that is projected onto a limit may rest there. */
static const double NO_EDGE = 1e-12;

typedef struct study {
    phorl_rollout *rollout;
    phorl_policy *policy;
    phorl_tally *columns; /* [width] */
    phorl_tally *task;    /* [task outputs] */
    phorl_examples moves; /* the features, then each action's drive */
    phorl_tally whole;    /* the rewards of batches from their beginnings, as rollouts count them */
} study;

static void tally_step(study *s, int time, const int *steps)
{
    const phorl_plant *plant = s->policy->plant;
    const double *const *task = phorl_rollout_task(s->rollout, time);
    const double *truth = phorl_track_at(&s->rollout->scene.truth, time, 0);
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        for (int column = 0; column < plant->width && time < steps[lane]; column++)
            if (isfinite(truth[column * PHORL_TILE + lane]))
                phorl_tally_add(&s->columns[column], truth[column * PHORL_TILE + lane]);
        for (int k = 0; k < plant->task.output_count && time < steps[lane]; k++)
            if (isfinite(task[k][lane]))
                phorl_tally_add(&s->task[k], task[k][lane]);
    }
}

static void note_moves(study *s, int time, const int *steps)
{
    bool wanted[PHORL_TILE];
    for (int lane = 0; lane < PHORL_TILE; lane++)
        wanted[lane] = time < steps[lane];
    phorl_actor_note(&s->rollout->actor, phorl_track_at(&s->rollout->scene.seen, time, 0), wanted,
                     &s->moves);
}

/* Any step may be the one that earns a batch's final reward, so none is passed over. */
static void tally_batch(study *s, int time, const int *steps)
{
    const phorl_track *truth = &s->rollout->scene.truth;
    const double *begun = phorl_track_at(truth, 0, s->policy->plant->elapsed);
    int left[PHORL_TILE];
    memcpy(left, steps, sizeof left);
    for (int t = 0; time == 0 && t < truth->length; t++) {
        tally_step(s, t, left);
        const double *const *task = phorl_rollout_task(s->rollout, t);
        for (int lane = 0; lane < PHORL_TILE; lane++) {
            if (begun[lane] == 0)
                phorl_tally_add(&s->whole, t < left[lane] ? task[PHORL_TASK_REWARD][lane] : 0);
            left[lane] = task[PHORL_TASK_END][lane] > 0 ? 0 : left[lane];
        }
    }
}

static void watch(study *s, uint64_t seed, void (*observe)(study *, int, const int *))
{
    phorl_rollout *rollout = s->rollout;
    int steps[PHORL_TILE], length = rollout->scene.truth.length;
    for (uint64_t tile = 0; tile < TILES; tile++) {
        rollout->world->demonstrate(rollout->work, (phorl_draw){seed, tile, false}, &rollout->scene,
                                    steps);
        for (int i = 0; i < PHORL_MIN(TIMES, length); i++)
            observe(s, i * length / PHORL_MIN(TIMES, length), steps);
    }
}

static void scale_roughly(const study *s)
{
    const phorl_features *features = &s->policy->features;
    for (phorl_feature *f = features->at; f < features->at + features->count; f++) {
        f->centre = f->minus_column < 0 ? s->columns[f->column].mean : 0;
        f->gain = 1 / phorl_tally_spread(&s->columns[f->column]);
    }
}

/* A change is magnified, but not so far that its noise looks like a signal. An earlier move is
 * scaled as the drive is, or a small weight would close an unstable loop inside the policy. What
 * the policy cannot move, and never sees move, is left out. */
static void scale_finely(const study *s)
{
    const phorl_policy *policy = s->policy;
    const phorl_plant *plant = policy->plant;
    for (int i = 0; i < policy->features.count; i++) {
        phorl_feature *feature = &policy->features.at[i];
        phorl_tally tally = {0};
        for (size_t row = 0; row < s->moves.count; row++)
            phorl_tally_add(&tally, s->moves.rows[row * (size_t)s->moves.width + (size_t)i]);
        if (feature->minus_column >= 0) {
            feature->gain /= fmax(phorl_tally_sd(&tally), 0.3);
        } else if (feature->column >= plant->inputs.first) {
            feature->gain *= tally.high > tally.low;
        } else if (feature->column >= plant->actions.first) {
            const phorl_actuator *actuator =
                &policy->actuators[feature->column - plant->actions.first];
            feature->gain = fmin(feature->gain, 2 / (actuator->high - actuator->low));
        }
    }
}

/* Only from the present: an operator's last move predicts the next well, but steers nothing. */
static phorl_status imitate(const study *s, uint64_t seed, phorl_arena *arena, phorl_error *error)
{
    const phorl_policy *policy = s->policy;
    int features = policy->features.count, actions = policy->net.outputs;
    phorl_gram gram = phorl_gram_create(&s->moves, NULL, s->moves.count, arena);
    phorl_regression regression = phorl_regression_create(gram.order, actions, arena);
    PHORL_CHECK_MEMORY(arena, error);
    phorl_regression_choose(&regression, gram.order - 1, 0);
    for (int i = 0; i < features; i++)
        if (policy->features.at[i].shift == 0 && policy->features.at[i].minus_column < 0)
            phorl_regression_choose(&regression, i, 0.01 * (double)s->moves.count);
    phorl_regression_solve(&regression, &gram, features, actions);
    for (int action = 0; action < actions; action++)
        phorl_regression_store(&regression, action, 1, &policy->linear, action,
                               policy->weights + policy->net.weight_count);
    phorl_random random = phorl_random_stream(seed, "policy", 0);
    phorl_net_randomise_f32(&policy->net, policy->weights, 0.01, &random);
    return PHORL_OK;
}

static void set_objective(const study *s, phorl_objective *objective)
{
    const phorl_plant *plant = s->policy->plant;
    const phorl_tally *reward = &s->task[PHORL_TASK_REWARD];
    objective->reward_spread = phorl_tally_spread(reward);
    /* A finished batch earns 0 a step, which a halt must not beat. */
    double worst = plant->batch.steps > 0 ? fmin(reward->low, 0) : reward->low;
    objective->halting_reward = worst - objective->reward_spread;
    objective->stop_price =
        HALTED_STEPS * (reward->mean - objective->halting_reward) / objective->reward_spread;
    objective->adjoint_bound = INFINITY;
    objective->stop_edge = EDGE * phorl_tally_spread(&s->task[PHORL_TASK_STOP]);
    for (int limit = 0; limit < plant->limit_count; limit++)
        objective->tariffs[limit].edge = (plant->terms.at[limit].projected ? NO_EDGE : EDGE) *
                                         phorl_tally_spread(&s->task[PHORL_TASK_LIMITS + limit]);
    PHORL_FOR_SPAN (state, plant->states) {
        double reach = 1e4 * phorl_tally_spread(&s->columns[state]);
        objective->bounds[2 * state] = s->columns[state].mean - reach;
        objective->bounds[2 * state + 1] = s->columns[state].mean + reach;
    }
}

phorl_status phorl_study_operator(phorl_rollout *rollout, uint64_t seed, phorl_policy *policy,
                                  phorl_objective *objective, double *reward, phorl_arena *arena,
                                  phorl_error *error)
{
    const phorl_plant *plant = policy->plant;
    int outputs = plant->task.output_count, width = policy->features.count + plant->actions.count;
    study s = {rollout, policy, PHORL_NEW(arena, phorl_tally, plant->width),
               PHORL_NEW(arena, phorl_tally, outputs),
               .moves = {0, width, PHORL_NEW_GRID(arena, float, SAMPLES, width)}};
    objective->bounds = PHORL_NEW(arena, double, 2 * plant->states.count);
    PHORL_CHECK_MEMORY(arena, error);
    watch(&s, seed, plant->batch.steps > 0 ? tally_batch : tally_step);
    for (int k = 0; k < outputs; k++)
        if (s.task[k].count == 0)
            return PHORL_REFUSE(error, "%s is NaN or infinite wherever the operator went",
                                k == PHORL_TASK_REWARD ? "the reward"
                                : k == PHORL_TASK_STOP ? "the stop condition"
                                                       : plant->limit_names[k - PHORL_TASK_LIMITS]);
    set_objective(&s, objective);
    *reward = s.whole.count > 0 ? s.whole.mean : s.task[PHORL_TASK_REWARD].mean;
    scale_roughly(&s);
    watch(&s, seed, note_moves);
    scale_finely(&s);
    return imitate(&s, seed, arena, error);
}
