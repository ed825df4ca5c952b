#include "control/limits.h"

#include "model/noise.h"

#include <gsl/gsl_cdf.h>

enum { SHORTEST = 4, TILES = 8, SAMPLES = TILES * PHORL_TILE };

/* This many steps past the longest lag, later moves can answer the noise, so it stops adding up. */
enum { RECOURSE = 3 };

/* Outside the log's range, the members share an error that neither their spread nor the noise
 * shows. A margin grows by this share there, until the model's offset is being corrected. */
static const double UNCHARTED = 0.4;

/* ---- When a policy is trained ---- */

/* A forecast must last until a retreat has turned the plant round. */
static phorl_status choose_horizon(const phorl_imagination *imagination, phorl_policy *policy,
                                   phorl_arena *arena, phorl_error *error)
{
    const phorl_plant *plant = policy->plant;
    bool reads_states = false;
    PHORL_FOR_SPAN (state, plant->states)
        reads_states |= phorl_formula_reads(&plant->limit_parts.foreseen, state);
    int response = 0;
    policy->foresight = 1;
    if (!reads_states)
        return PHORL_OK;
    PHORL_TRY(phorl_response_time(imagination, arena, &response, error));
    double ramp = 0;
    for (const phorl_actuator *a = policy->actuators; a < policy->actuators + plant->actions.count;
         a++)
        ramp = fmax(ramp, (a->high - a->low) / a->max_change);
    policy->foresight = (int)phorl_clamp(response + imagination->model->depth + ramp / 2, SHORTEST,
                                         PHORL_LONGEST_FORESIGHT);
    return PHORL_OK;
}

typedef struct trial {
    const phorl_imagination *imagination;
    phorl_lookahead ahead;
    phorl_binding excesses;
    phorl_noise noise;
    int steps;
    double *errors; /* [steps][comparisons][SAMPLES] */
} trial;

/* An estimate is off by the sensor's noise, times the root of the observer's trust in it. */
static void blur_start(trial *t)
{
    const phorl_model *model = t->imagination->model;
    phorl_noise_draw(&t->noise);
    for (int m = 0; m < phorl_measured_count(model->plant); m++)
        for (int time = -t->ahead.track.depth; time <= 0; time++)
            phorl_lanes_add_scaled(phorl_track_at(&t->ahead.track, time, model->plant->observed[m]),
                                   t->noise.sensors + m * PHORL_TILE,
                                   sqrt(phorl_sensing_of(model, m)->trust));
}

/* Adds the excesses of a forecast with noise to the errors, or takes those of a calm one away. */
static void forecast_tile(trial *t, int tile, bool noisy)
{
    const phorl_imagination *imagination = t->imagination;
    phorl_log estimates = phorl_estimates_of(imagination->log);
    phorl_random random = phorl_random_stream(imagination->model->seed, "margins", (uint64_t)tile);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        phorl_track_load(
            &t->ahead.track, lane, &estimates,
            imagination->train.at[phorl_random_below(&random, imagination->train.count)], 0);
    phorl_noise_start(&t->noise, &random);
    if (noisy)
        blur_start(t);
    double *errors = t->errors + tile * PHORL_TILE;
    for (int time = 0; time < t->steps; time++, phorl_lookahead_advance(&t->ahead)) {
        phorl_noise_draw(&t->noise);
        phorl_lookahead_step(&t->ahead, 0, noisy ? t->noise.values : NULL);
        const double *const *excesses = phorl_lookahead_evaluate(&t->ahead, &t->excesses);
        for (int k = 0; k < t->excesses.formula->output_count; k++, errors += SAMPLES)
            phorl_lanes_add_scaled(errors, excesses[k], noisy ? 1 : -1);
    }
}

phorl_status phorl_prepare_limits(const phorl_imagination *imagination, phorl_policy *policy,
                                  phorl_arena *arena, phorl_error *error)
{
    const phorl_model *model = imagination->model;
    const phorl_limit_parts *parts = &model->plant->limit_parts;
    int count = parts->foreseen_count;
    if (count == 0 || model->plant->policy.filter == PHORL_OFF)
        return PHORL_OK;
    PHORL_TRY(choose_horizon(imagination, policy, arena, error));
    trial t = {imagination,
               phorl_lookahead_create(model, (phorl_knowledge){0}, policy->depth, arena),
               phorl_binding_create(&parts->foreseen, arena), phorl_noise_create(model, arena),
               .steps = PHORL_MIN(policy->foresight, model->depth + RECOURSE)};
    t.errors = PHORL_NEW_GRID(arena, double, (t.steps * count), SAMPLES);
    PHORL_CHECK_MEMORY(arena, error);
    for (int i = 0; i < 2 * TILES; i++)
        forecast_tile(&t, i / 2, i % 2);
    for (int at = 0; at < policy->foresight * count; at++)
        policy->limit_noise[at] = at < t.steps * count
                                      ? phorl_tail_spread(t.errors + at * SAMPLES, SAMPLES)
                                      : policy->limit_noise[at - count];
    return PHORL_OK;
}

/* ---- When it is deployed ---- */

double *phorl_limit_cautions(const phorl_plant *plant, phorl_arena *arena)
{
    const phorl_limit_parts *parts = &plant->limit_parts;
    double *cautions = PHORL_NEW(arena, double, parts->foreseen_count);
    for (int k = 0; k < parts->foreseen_count && cautions; k++) {
        double budget = plant->terms.at[parts->owners[parts->linear_count + k]].budget;
        cautions[k] = fmax(gsl_cdf_ugaussian_Qinv(budget), 0);
    }
    return cautions;
}

typedef struct oracle {
    const phorl_policy *policy;
    phorl_lookahead ahead;
    phorl_binding lines, excesses;
    double *cautions; /* [comparisons] */
    /* For each plan, step and comparison: the members' opinions, and how far outside the log's
     * range they were given, from 0 to 1. */
    phorl_tally *opinions;
    double *strangeness;
} oracle;

static void draw_lines(void *context, const double *now, double *lines)
{
    oracle *o = context;
    phorl_lookahead_start(&o->ahead, now, 1);
    const double *const *values = phorl_lookahead_evaluate(&o->ahead, &o->lines);
    for (int i = 0; i < o->lines.formula->output_count; i++)
        lines[i] = *values[i];
}

static void make_moves(const oracle *o, const double *moves, int lanes)
{
    phorl_span actions = o->policy->plant->actions;
    for (int lane = 0; lane < lanes; lane++, moves += o->policy->foresight * actions.count)
        for (int i = 0; i < actions.count; i++)
            o->ahead.now[(actions.first + i) * PHORL_TILE + lane] = moves[i];
}

/* Adds one member's forecasts of a tile of the plans. */
static void follow(oracle *o, const double *now, const phorl_outlook *outlook, size_t tile,
                   int member)
{
    const phorl_plant *plant = o->policy->plant;
    const float *gate = phorl_viewpoint_of(&o->ahead.forecaster, member)->gate;
    int horizon = o->policy->foresight, count = plant->limit_parts.foreseen_count;
    int first = (int)tile * PHORL_TILE, lanes = phorl_tile_lanes((size_t)outlook->plans, tile);
    phorl_lookahead_start(&o->ahead, now, lanes);
    for (int time = 0; time < horizon; time++, phorl_lookahead_advance(&o->ahead)) {
        make_moves(o, outlook->moves + (first * horizon + time) * plant->actions.count, lanes);
        phorl_lookahead_step(&o->ahead, member, NULL);
        const double *const *excesses = phorl_lookahead_evaluate(&o->ahead, &o->excesses);
        for (int lane = 0; lane < lanes; lane++)
            for (int k = 0, at = ((first + lane) * horizon + time) * count; k < count; k++, at++) {
                phorl_tally_add(&o->opinions[at], excesses[k][lane]);
                o->strangeness[at] = 1 - gate[lane];
            }
    }
}

/* Nothing can be broken after a batch's last step. */
static void forgive_afterwards(const oracle *o, const double *now, const phorl_outlook *outlook)
{
    const phorl_plant *plant = o->policy->plant;
    int count = plant->limit_parts.foreseen_count, size = o->policy->foresight * count;
    double left = fmax(plant->batch.steps - round(now[plant->elapsed] / plant->schema.dt), 1);
    for (int at = 0; plant->batch.steps > 0 && at < outlook->plans * size; at++)
        if (at % size >= left * count) {
            outlook->excesses[at] = -1;
            outlook->margins[at] = 0;
        }
}

static void foresee(void *context, const double *now, const phorl_outlook *outlook)
{
    oracle *o = context;
    int count = o->excesses.formula->output_count, size = o->policy->foresight * count;
    double growth = phorl_shift_of(o->ahead.knowledge) ? 0 : UNCHARTED;
    memset(o->opinions, 0, (size_t)(outlook->plans * size) * sizeof *o->opinions);
    for (size_t tile = 0; tile < phorl_tile_count((size_t)outlook->plans); tile++)
        for (int member = 0; member < o->ahead.model->members; member++)
            follow(o, now, outlook, tile, member);
    for (int at = 0; at < outlook->plans * size; at++) {
        outlook->excesses[at] = o->opinions[at].mean;
        outlook->margins[at] =
            o->cautions[at % count] * (1 + growth * o->strangeness[at]) *
            hypot(o->policy->limit_noise[at % size], phorl_tally_sd(&o->opinions[at]));
    }
    forgive_afterwards(o, now, outlook);
}

phorl_guard *phorl_guard_for(const phorl_model *model, const phorl_policy *policy,
                             phorl_knowledge knowledge, phorl_arena *arena)
{
    const phorl_plant *plant = model->plant;
    const phorl_limit_parts *parts = &plant->limit_parts;
    phorl_limits limits = {plant->limit_count, parts->linear_count,
                           phorl_policy_foresees(policy) ? parts->foreseen_count : 0, parts->owners,
                           policy->foresight};
    if (!policy->projects || limits.linear_count + limits.foreseen_count == 0)
        return NULL;
    int actions = plant->actions.count, forecasts = limits.horizon * limits.foreseen_count;
    oracle fresh = {policy,
                    phorl_lookahead_create(model, knowledge, policy->depth, arena),
                    phorl_binding_create(&parts->lines, arena),
                    phorl_binding_create(&parts->foreseen, arena),
                    phorl_limit_cautions(plant, arena),
                    PHORL_NEW_GRID(arena, phorl_tally, 1 + 2 * actions, forecasts),
                    PHORL_NEW_GRID(arena, double, 1 + 2 * actions, forecasts)};
    phorl_oracle answers = {draw_lines, foresee, phorl_arena_copy(arena, &fresh, 1, sizeof fresh)};
    double *numbers = PHORL_NEW(arena, double, phorl_guard_numbers(&limits, actions));
    int *integers = PHORL_NEW(arena, int, phorl_guard_integers(&limits, actions));
    phorl_guard *guard = PHORL_NEW(arena, phorl_guard, 1);
    if (arena->failed)
        return NULL;
    *guard = phorl_guard_create(&limits, policy->actuators, actions, answers, numbers, integers);
    return guard;
}
