/* Behaviour cloning: the logged operation without its noise. It is what a new controller has to
 * beat, since taking the dither out of a log is no achievement. */
#include "control/clone.h"

#include "base/checkpoint.h"
#include "base/progress.h"
#include "control/descent.h"

enum { UPDATES = 120, TILES = 4, CHECKS = 12, MOST_ROWS = 8192 };

typedef struct cloner {
    const phorl_imagination *source;
    phorl_policy *policy;
    phorl_descent descent;
    phorl_track track, adjoint;
    float *gradient, *best;
    double best_error;
    const phorl_options *options;
    phorl_random random;
    int step, updates;
    bool stops_early;
} cloner;

/* An operator's integral action shows only in a long history. */
phorl_history phorl_clone_history(const phorl_plant *plant)
{
    enum { LONGEST = 8, MOST_FEATURES = 160 };
    int length = PHORL_MAX(PHORL_MIN(LONGEST, MOST_FEATURES / plant->elapsed), 1);
    return (phorl_history){length, length, length};
}

static void scale_features(const cloner *c)
{
    const phorl_features *features = &c->policy->features;
    for (phorl_feature *f = features->at; f < features->at + features->count; f++) {
        const phorl_profile *profile = &c->source->profiles[f->column];
        bool change = f->minus_column >= 0;
        f->centre = change ? 0 : profile->level.mean;
        f->gain = profile->level.low == profile->level.high
                      ? 0
                      : 1 / (change ? fmax(phorl_tally_sd(&profile->change), 0.1 * profile->size)
                                    : profile->size);
    }
}

static phorl_status start_linear(cloner *c, phorl_arena *arena, phorl_error *error)
{
    const phorl_policy *policy = c->policy;
    phorl_places places = c->source->train;
    int features = policy->features.count, width = features + policy->net.outputs;
    size_t tiles = phorl_tile_count(places.count), stride = tiles * PHORL_TILE / MOST_ROWS + 1;
    phorl_examples moves = {0, width,
                            PHORL_NEW_GRID(arena, float, MOST_ROWS + 2 * PHORL_TILE, width)};
    PHORL_CHECK_MEMORY(arena, error);
    for (size_t tile = 0; tile < tiles; tile += stride) {
        int lanes = phorl_load_tile(&c->track, c->source->log, places, tile, 0);
        bool wanted[PHORL_TILE] = {0};
        memset(wanted, true, (size_t)lanes);
        phorl_actor_note(&c->descent.actor, phorl_track_at(&c->track, 0, 0), wanted, &moves);
    }
    phorl_gram gram = phorl_gram_create(&moves, NULL, moves.count, arena);
    phorl_regression regression = phorl_regression_create(gram.order, 1, arena);
    PHORL_CHECK_MEMORY(arena, error);
    for (int action = 0; action < policy->net.outputs; action++) {
        regression.count = 0;
        phorl_regression_choose(&regression, gram.order - 1, 0);
        for (int i = 0; i < features; i++)
            phorl_regression_choose(&regression, i, 1e-3 * (double)moves.count);
        phorl_regression_sparsify(&regression, &gram, features + action);
        phorl_regression_solve(&regression, &gram, features + action, 1);
        phorl_regression_store(&regression, 0, 1, &policy->linear, action,
                               policy->weights + policy->net.weight_count);
    }
    return PHORL_OK;
}

/* The squared error over the loaded tile, in half ranges. Seeds the adjoint with its slope. */
static double miss(cloner *c, int lanes)
{
    const phorl_plant *plant = c->policy->plant;
    double *now = phorl_track_at(&c->track, 0, 0), sum = 0;
    phorl_lanes_copy(phorl_track_at(&c->track, 1, 0), now, plant->width);
    phorl_actor_act(&c->descent.actor, now);
    phorl_track_clear(&c->adjoint);
    PHORL_FOR_SPAN (column, plant->actions) {
        const phorl_actuator *actuator = &c->policy->actuators[column - plant->actions.first];
        double half = (actuator->high - actuator->low) / 2, gain = half > 0 ? 1 / half : 0;
        for (int lane = 0; lane < lanes; lane++) {
            double error = gain * (now[column * PHORL_TILE + lane] -
                                   phorl_track_at(&c->track, 1, column)[lane]);
            phorl_track_at(&c->adjoint, 0, column)[lane] = gain * error;
            sum += error * error;
        }
    }
    return sum;
}

static void keep_if_best(cloner *c)
{
    phorl_places held = c->source->held;
    size_t tiles = phorl_tile_count(held.count);
    double error = 0;
    for (size_t tile = 0; tile < tiles; tile += tiles / 32 + 1)
        error += miss(c, phorl_load_tile(&c->track, c->source->log, held, tile, 0));
    if (error < c->best_error) {
        c->best_error = error;
        memcpy(c->best, c->policy->weights, c->policy->weight_count * sizeof(float));
    }
}

static void update(cloner *c, double pace)
{
    phorl_places rows = c->source->train;
    memset(c->gradient, 0, c->policy->weight_count * sizeof(float));
    for (int tile = 0; tile < TILES; tile++) {
        for (int lane = 0; lane < PHORL_TILE; lane++)
            phorl_track_load(&c->track, lane, c->source->log,
                             rows.at[phorl_random_below(&c->random, rows.count)], 0);
        miss(c, PHORL_TILE);
        phorl_actor_adjoint(&c->descent.actor, phorl_track_at(&c->track, 0, 0),
                            phorl_track_at(&c->adjoint, 0, 0), c->gradient);
    }
    phorl_descent_watch(&c->descent, &c->track);
    phorl_descent_step(&c->descent, c->gradient, 0.002, pace);
}

static void keep_cloner(void *context, phorl_snapshot *snapshot)
{
    cloner *c = context;
    c->step = (int)phorl_keep_within(snapshot, c->step, 0, c->updates);
    PHORL_KEEP(snapshot, c->random);
    PHORL_KEEP(snapshot, c->best_error);
    PHORL_KEEP_ARRAY(snapshot, c->best, c->policy->weight_count);
    phorl_descent_keep(&c->descent, snapshot);
}

static phorl_status run_updates(void *context, phorl_error *error)
{
    for (cloner *c = context; c->step < c->updates; c->step++) {
        PHORL_TRY(phorl_report_progress(c->options, "cloning the operator",
                                        (double)c->step / c->updates, error));
        if (c->stops_early && c->step % (UPDATES / CHECKS) == 0)
            keep_if_best(c);
        update(c, phorl_descent_pace(c->step, c->updates));
    }
    return PHORL_OK;
}

phorl_status phorl_clone_operator(const phorl_imagination *source, int updates,
                                  const phorl_options *options, phorl_policy *policy,
                                  phorl_arena *arena, phorl_error *error)
{
    int width = policy->plant->width;
    cloner c = {source,
                policy,
                phorl_descent_create(policy, arena),
                phorl_track_create(width, policy->depth, 1, arena),
                phorl_track_create(width, policy->depth, 1, arena),
                PHORL_NEW(arena, float, policy->weight_count),
                PHORL_NEW(arena, float, policy->weight_count),
                INFINITY,
                options,
                phorl_random_stream(options->seed, "clone", 0),
                .updates = updates == PHORL_AUTO ? UPDATES : updates,
                .stops_early = updates == PHORL_AUTO};
    PHORL_CHECK_MEMORY(arena, error);
    scale_features(&c);
    PHORL_TRY(start_linear(&c, arena, error));
    phorl_net_randomise_f32(&policy->net, policy->weights, 0, &c.random);
    PHORL_TRY(phorl_run_resumable(options, keep_cloner, run_updates, &c, error));
    keep_if_best(&c);
    memcpy(policy->weights, c.best, policy->weight_count * sizeof(float));
    json_object_set_new(policy->report, "updates", json_integer(c.updates));
    return PHORL_OK;
}
