#include "control/gradient.h"

#include "base/json.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "base/statistics.h"
#include "control/study.h"
#include "optim/dual.h"
#include "optim/soap.h"

#include <cblas.h>

enum { CHECKPOINTS = 10, JUDGED_TILES = 2, JUDGED = JUDGED_TILES * PHORL_TILE, WARM_UP = 10 };

/* The share of steps that may be outside a limit, in the model. */
static const double BUDGET = 0.003;

/* A limit costs this much even while it holds, so that no update runs far past it unawares. */
static const double LEAST_PRICE = 0.3;

typedef struct checkpoint {
    int update;
    float *weights;
    double returns[JUDGED];
    double violations; /* the share of steps outside each limit, summed */
    double *rates;     /* [limits] */
    double ended;
} checkpoint;

typedef struct trainer {
    const phorl_gradient_settings *settings;
    const phorl_options *options;
    phorl_policy *policy;
    phorl_arena arena;
    phorl_objective objective;
    phorl_dual *dual;
    phorl_soap *net_soap, *linear_soap;
    phorl_track probe;     /* rows from the latest rollouts, on which a step is measured */
    float *before, *after; /* [actions][PHORL_TILE] */
    int update, tiles, workers, checkpoint_count;
    phorl_rollout *rollouts; /* [workers] */
    phorl_outcome *outcomes; /* [tiles] */
    float **gradients;       /* [tiles], summed in order so that threads make no difference */
    double first_norm, typical_norm;
    checkpoint checkpoints[CHECKPOINTS + 1];
    json_t *curve;
} trainer;

/* Each lane gives a row from another time. */
static void fill_probe(const trainer *t, const phorl_track *seen)
{
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        const double *from = phorl_track_at(seen, lane * seen->length / PHORL_TILE - t->probe.depth, 0);
        for (size_t at = (size_t)lane; at < phorl_track_size(&t->probe); at += PHORL_TILE)
            t->probe.values[at] = from[at];
    }
}

static void learn_tile(void *context, size_t tile, int worker)
{
    trainer *t = context;
    phorl_draw draw = {t->options->seed, (uint64_t)t->update * (uint64_t)t->tiles + tile, false};
    phorl_rollout_forward(&t->rollouts[worker], &t->objective, draw, &t->outcomes[tile]);
    phorl_rollout_backward(&t->rollouts[worker], &t->objective, t->settings->learning,
                           t->gradients[tile], &t->outcomes[tile]);
    if (tile == 0)
        fill_probe(t, &t->rollouts[worker].scene.seen);
}

static double violation_rate(const trainer *t, int tiles, int limit)
{
    double violations = 0, steps = 0;
    for (int tile = 0; tile < tiles; tile++) {
        violations += t->outcomes[tile].violations[limit];
        steps += t->outcomes[tile].steps;
    }
    return violations / fmax(steps, 1);
}

/* Rates span decades, so the constraint is on their logarithm. */
static void price_limits(trainer *t)
{
    for (int limit = 0; limit < t->policy->plant->limit_count; limit++) {
        double excess = log((violation_rate(t, t->tiles, limit) + BUDGET / 10) / BUDGET);
        phorl_dual_ascend(t->dual, limit, 0, 1, &excess);
        phorl_dual_slopes(t->dual, limit, 0, 1, &excess,
                          &t->objective.prices[PHORL_TASK_LIMITS + limit]);
        t->objective.prices[PHORL_TASK_LIMITS + limit] += LEAST_PRICE;
    }
    phorl_dual_review(t->dual);
}

/* Sums the tiles' gradients into the first. They shrink a hundredfold as the policy improves, so
 * the clip follows their typical norm. False if the sum is no use. */
static bool gather_gradient(trainer *t)
{
    int count = (int)t->policy->weight_count;
    for (int tile = 1; tile < t->tiles; tile++)
        cblas_saxpy(count, 1, t->gradients[tile], 1, t->gradients[0], 1);
    double norm = cblas_snrm2(count, t->gradients[0], 1);
    if (!isfinite(norm) || norm == 0)
        return false;
    if (t->first_norm == 0)
        t->first_norm = t->typical_norm = norm;
    if (getenv("DBG")) fprintf(stderr,"norm %.3g ended %g ",norm, t->outcomes[0].ended);
    double clipped = fmin(norm, 2 * t->typical_norm);
    t->typical_norm += 0.1 * (clipped - t->typical_norm);
    cblas_sscal(count, (float)(clipped / norm / t->first_norm), t->gradients[0], 1);
    return true;
}

/* The policy's drives on rows from the judged rollouts. */
static void probe(trainer *t, float *drives)
{
    phorl_actor *actor = &t->rollouts->actor;
    phorl_actor_act(actor, phorl_track_at(&t->probe, 0, 0));
    for (int i = 0; i < t->policy->net.outputs * PHORL_TILE; i++)
        drives[i] = (float)actor->reach[i];
}

static double knob(const char *n, double d) { return getenv(n) ? atof(getenv(n)) : d; }

/* The most that an action has changed, as a share of how much it varies anyway. */
static double distance(const trainer *t)
{
    double largest = 0;
    for (int at = 0; at < t->policy->net.outputs * PHORL_TILE; at += PHORL_TILE) {
        phorl_tally activity = {0}, change = {0};
        for (int lane = at; lane < at + PHORL_TILE; lane++) {
            phorl_tally_add(&activity, t->before[lane]);
            phorl_tally_add(&change, t->after[lane] - t->before[lane]);
        }
        largest = fmax(largest, phorl_tally_rms(&change) / (phorl_tally_sd(&activity) + 0.1));
    }
    return largest;
}

static void descend(trainer *t, double pace)
{
    const phorl_policy *policy = t->policy;
    int count = (int)policy->weight_count, drives = policy->net.outputs * PHORL_TILE;
    float *step = t->gradients[0], rate = (float)(pace * t->settings->rate);
    phorl_soap_direction(t->net_soap, step);
    phorl_soap_direction(t->linear_soap, step + policy->net.weight_count);
    cblas_sscal((int)policy->linear.weight_count, knob("LIN",3), step + policy->net.weight_count, 1);
    cblas_saxpy((int)policy->net.weight_count, knob("WD",0.1), policy->weights, 1, step, 1);
    probe(t, t->before);
    cblas_saxpy(count, -rate, step, 1, policy->weights, 1);
    probe(t, t->after);
    double moved = distance(t), most = knob("TR",0.15) * pace; (void)drives;
    if (getenv("DBG")) fprintf(stderr, "%d moved %.4f most %.4f r %.4g price %.3g viol %.4f\n", t->update, moved, most, t->outcomes[0].cost/64/t->settings->horizon, policy->plant->limit_count? t->objective.prices[2]:0,  policy->plant->limit_count?violation_rate(t,t->tiles,0):0);
    if (moved > most)
        cblas_saxpy(count, (float)(rate * (1 - most / moved)), step, 1, policy->weights, 1);
}

/* The bound follows the adjoints' mean size down at once, but up only slowly. */
static void bound_adjoints(trainer *t)
{
    double sum = 0, *bound = &t->objective.adjoint_bound;
    for (int tile = 0; tile < t->tiles; tile++)
        sum += t->outcomes[tile].adjoint_size;
    double wanted = knob("AB",20) * sum / (t->tiles * PHORL_TILE * t->settings->horizon);
    if (wanted > 0)
        *bound = isfinite(*bound) ? phorl_clamp(wanted, 0.8 * *bound, 1.02 * *bound) : wanted;
}

static void update(trainer *t)
{
    double pace = fmin((t->update + 1.0) / WARM_UP, 1) * (1 + cos(M_PI * t->update / t->settings->updates)) / 2;
    phorl_parallel_for(t->workers, (size_t)t->tiles, learn_tile, t);
    bound_adjoints(t);
    if (gather_gradient(t))
        descend(t, pace);
    for (int tile = 0; tile < t->tiles; tile++)
        memset(t->gradients[tile], 0, t->policy->weight_count * sizeof(float));
    if (pace > 0.05)
        price_limits(t);
    t->update++;
}

static void judge_tile(void *context, size_t tile, int worker)
{
    trainer *t = context;
    phorl_rollout_forward(&t->rollouts[worker], &t->objective,
                          (phorl_draw){t->options->seed, tile, true}, &t->outcomes[tile]);
}

static double mean_reward(const trainer *t, int tiles)
{
    double sum = 0;
    for (int tile = 0; tile < tiles; tile++)
        for (int lane = 0; lane < PHORL_TILE; lane++)
            sum += t->outcomes[tile].returns[lane];
    return sum / (tiles * PHORL_TILE * t->settings->horizon);
}

static void take_checkpoint(trainer *t)
{
    checkpoint *c = &t->checkpoints[t->checkpoint_count++];
    double train = t->update > 0 ? mean_reward(t, t->tiles) : NAN;
    phorl_parallel_for(PHORL_MIN(t->workers, JUDGED_TILES), JUDGED_TILES, judge_tile, t);
    c->update = t->update;
    memcpy(c->weights, t->policy->weights, t->policy->weight_count * sizeof(float));
    for (int tile = 0; tile < JUDGED_TILES; tile++) {
        memcpy(c->returns + tile * PHORL_TILE, t->outcomes[tile].returns,
               sizeof t->outcomes->returns);
        c->ended += t->outcomes[tile].ended / JUDGED;
    }
    for (int limit = 0; limit < t->policy->plant->limit_count; limit++)
        c->violations += c->rates[limit] = violation_rate(t, JUDGED_TILES, limit);
    json_array_append_new(t->curve, json_pack("[ioo]", t->update, phorl_json_number(train),
                                              phorl_json_number(mean_reward(t, JUDGED_TILES))));
}

static phorl_tally advantage(const checkpoint *c, const checkpoint *over)
{
    phorl_tally gain = {0};
    for (int i = 0; i < JUDGED; i++)
        phorl_tally_add(&gain, c->returns[i] - over->returns[i]);
    return gain;
}

/* One member's taste is noisy, so the last policy stands unless an earlier one, with no more
 * violations, beats it beyond chance and by a good part of all that was gained. */
static const checkpoint *choose_checkpoint(const trainer *t)
{
    const checkpoint *last = &t->checkpoints[t->checkpoint_count - 1], *best = last;
    double best_gain = 0;
    for (const checkpoint *c = t->checkpoints; c < last && t->settings->stops_early; c++) {
        phorl_tally gain = advantage(c, last);
        if (c->violations <= last->violations + BUDGET && gain.mean > best_gain &&
            gain.mean > 3 * phorl_tally_sd(&gain) / sqrt(JUDGED) &&
            gain.mean > 0.25 * advantage(c, t->checkpoints).mean) {
            best = c;
            best_gain = gain.mean;
        }
    }
    return best;
}

static void widen_sensors(trainer *t)
{
    judge_tile(t, 0, 0);
    const phorl_rollout *rollout = t->rollouts;
    for (int i = 0; i < t->policy->plant->observation_count; i++) {
        phorl_sensor *sensor = &t->policy->sensors[i];
        for (int lane = 0; lane < PHORL_TILE; lane++)
            for (int time = 0;
                 time <= t->settings->horizon && rollout->ends[lane] > t->settings->horizon;
                 time++) {
                double value = phorl_track_at(&rollout->scene.seen, time, sensor->column)[lane];
                sensor->low = fmin(sensor->low, value);
                sensor->high = fmax(sensor->high, value);
            }
    }
}

static void report(const trainer *t, const checkpoint *chosen, double logged_reward)
{
    const phorl_plant *plant = t->policy->plant;
    json_t *report = t->policy->report;
    double halted = 0, steps = (double)t->tiles * PHORL_TILE * t->settings->horizon;
    for (int tile = 0; tile < t->tiles; tile++)
        halted += t->outcomes[tile].halted;
    json_object_update_new(report, json_pack("{si si si sO}", "updates", t->update, "kept_update",
                                             chosen->update, "horizon", t->settings->horizon,
                                             "curve", t->curve));
    json_t *in_model = phorl_json_enter(report, "in_model");
    phorl_json_set(in_model, "logged_reward", logged_reward);
    phorl_json_set(in_model, "reward",
                   advantage(chosen, &(checkpoint){0}).mean / t->settings->horizon);
    phorl_json_set(in_model, "ended", chosen->ended);
    (void)halted, (void)steps;
    for (int limit = 0; limit < plant->limit_count; limit++)
        phorl_json_set(phorl_json_enter(in_model, "violations"), plant->limit_names[limit],
                       chosen->rates[limit]);
}

static phorl_dual *create_dual(trainer *t)
{
    int count = t->policy->plant->limit_count;
    phorl_constraint *limits = PHORL_NEW(&t->arena, phorl_constraint, count);
    for (int limit = 0; limit < count && limits; limit++)
        limits[limit] = (phorl_constraint){.points = 1, .scale = 1, .tolerance = 0.3, .penalty = LEAST_PRICE};
    phorl_dual_settings settings = phorl_dual_defaults();
    return limits ? phorl_dual_create(&t->arena, limits, count, &settings, t->options->seed) : NULL;
}

static phorl_status equip(trainer *t, const phorl_world *world, const double *coefficients,
                          phorl_error *error)
{
    phorl_arena *arena = &t->arena;
    size_t weights = t->policy->weight_count;
    int limits = world->plant->limit_count, outcomes = PHORL_MAX(t->tiles, JUDGED_TILES);
    t->rollouts = PHORL_NEW(arena, phorl_rollout, t->workers);
    t->outcomes = PHORL_NEW(arena, phorl_outcome, outcomes);
    t->gradients = PHORL_NEW(arena, float *, outcomes);
    t->net_soap = phorl_soap_create(&t->policy->net, arena);
    t->linear_soap = phorl_soap_create(&t->policy->linear, arena);
    t->probe = phorl_track_create(world->plant->width, t->policy->depth, 0, arena);
    t->before = PHORL_NEW_GRID(arena, float, t->policy->net.outputs, PHORL_TILE);
    t->after = PHORL_NEW_GRID(arena, float, t->policy->net.outputs, PHORL_TILE);
    t->dual = create_dual(t);
    PHORL_CHECK_MEMORY(arena, error);
    for (int worker = 0; worker < t->workers; worker++)
        t->rollouts[worker] =
            phorl_rollout_create(world, t->policy, coefficients, t->settings->horizon, arena);
    for (int tile = 0; tile < outcomes; tile++) {
        t->outcomes[tile].violations = PHORL_NEW(arena, double, limits);
        t->gradients[tile] = PHORL_NEW(arena, float, weights);
    }
    for (int i = 0; i <= CHECKPOINTS; i++) {
        t->checkpoints[i].weights = PHORL_NEW(arena, float, weights);
        t->checkpoints[i].rates = PHORL_NEW(arena, double, limits);
    }
    PHORL_CHECK_MEMORY(arena, error);
    return PHORL_OK;
}

static phorl_status train(trainer *t, const phorl_world *world, const double *coefficients,
                          phorl_error *error)
{
    const phorl_gradient_settings *settings = t->settings;
    double logged_reward = 0;
    PHORL_TRY(equip(t, world, coefficients, error));
    PHORL_TRY(phorl_study_operator(t->rollouts, t->options->seed, t->policy, &t->objective,
                                   &logged_reward, &t->arena, error));
    t->objective.smoothing = knob("SM",0);
    for (int limit = 0; limit < world->plant->limit_count; limit++)
        t->objective.prices[PHORL_TASK_LIMITS + limit] = LEAST_PRICE;
    take_checkpoint(t);
    while (t->update < settings->updates) {
        PHORL_TRY(phorl_report_progress(t->options, settings->stage,
                                        (double)t->update / settings->updates, error));
        update(t);
        if ((long)t->update * CHECKPOINTS >= (long)t->checkpoint_count * settings->updates)
            take_checkpoint(t);
    }
    const checkpoint *chosen = choose_checkpoint(t);
    memcpy(t->policy->weights, chosen->weights, t->policy->weight_count * sizeof(float));
    report(t, chosen, logged_reward);
    widen_sensors(t);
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
                 .objective.pessimism = settings->pessimism,
                 .tiles = (int)phorl_tile_count((size_t)settings->batch),
                 .curve = json_pack("[[sss]]", "updates", "train_reward", "held_out_reward")};
    t.workers = phorl_worker_count(options->threads, (size_t)t.tiles);
    phorl_status status = train(&t, world, coefficients, error);
    json_decref(t.curve);
    phorl_arena_free(&t.arena);
    return status;
}
