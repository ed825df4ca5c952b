/* Shaping and a log: the log calibrates the tariffs, and they shape its rewards. */
#include "control/shaping.h"

#include "model/noise.h"
#include "model/survey.h"

enum { SAMPLED_ROWS = 4096 };

/* Noise seldom goes beyond this many of its standard deviations. */
static const double NOISE_REACH = 3.5;

/* A typical violation, as a share of how far a term's excess moves in ordinary operation. */
static const double TYPICAL_SHARE = 0.1;

typedef struct survey {
    const phorl_model *model;
    const phorl_log *log;
    const phorl_profile *profiles;
    phorl_places places;
    phorl_track track;
    phorl_shaper shaper;
    phorl_noise noise;
    phorl_random random;
    double *excesses; /* [places] */
    double *logged;   /* [states][PHORL_TILE] the next states, while they are disturbed */
} survey;

/* What the sampled rows say of one term. */
typedef struct findings {
    phorl_tally excess;
    phorl_tally by_step, by_noise; /* its changes when the next state is disturbed */
} findings;

typedef void disturbance(survey *s, double *next);

static void add_typical_step(survey *s, double *next)
{
    PHORL_FOR_SPAN (state, s->model->plant->states) {
        double size = phorl_tally_rms(&s->profiles[state].change);
        for (int lane = 0; lane < PHORL_TILE; lane++)
            next[state * PHORL_TILE + lane] += phorl_random_bits(&s->random) % 2 ? size : -size;
    }
}

static void add_model_noise(survey *s, double *next)
{
    phorl_noise_start(&s->noise, &s->random);
    phorl_noise_draw(&s->noise);
    phorl_add_surprise(s->model, s->noise.values, next);
}

static void tally_changes(survey *s, int term, disturbance *disturb, const double *before,
                          int lanes, phorl_tally *changes)
{
    int states = s->model->plant->states.count;
    double *next = phorl_track_at(&s->track, 1, 0);
    phorl_lanes_copy(s->logged, next, states);
    disturb(s, next);
    const double *after = phorl_shaper_excess(&s->shaper, term, phorl_track_at(&s->track, 0, 0));
    for (int lane = 0; lane < lanes; lane++)
        if (isfinite(after[lane] - before[lane]))
            phorl_tally_add(changes, after[lane] - before[lane]);
    phorl_lanes_copy(next, s->logged, states);
}

/* Leaves the finite excesses in the survey. */
static findings examine(survey *s, int term)
{
    findings found = {0};
    double excess[PHORL_TILE];
    s->random = phorl_random_stream(0, "tariffs", 0);
    for (size_t tile = 0; tile < phorl_tile_count(s->places.count); tile++) {
        int lanes = phorl_load_tile(&s->track, s->log, s->places, tile, 1);
        phorl_lanes_copy(excess,
                         phorl_shaper_excess(&s->shaper, term, phorl_track_at(&s->track, 0, 0)), 1);
        for (int lane = 0; lane < lanes; lane++)
            if (isfinite(excess[lane])) {
                s->excesses[(size_t)found.excess.count] = excess[lane];
                phorl_tally_add(&found.excess, excess[lane]);
            }
        tally_changes(s, term, add_typical_step, excess, lanes, &found.by_step);
        if (s->model->noise_count > 0)
            tally_changes(s, term, add_model_noise, excess, lanes, &found.by_noise);
    }
    return found;
}

/* The plant keeps its laws, so the log's excesses are noise. Their reach is taken from quantiles,
 * which glitches do not move: this sum is 3.6 standard deviations of normal noise, or of its size.
 * A bound that the log stays clear of shows no noise, but the model's could still cross it. */
static double reach_of_noise(const survey *s, const findings *found)
{
    size_t count = (size_t)found->excess.count;
    double fence =
        3 * phorl_quantile(s->excesses, count, 0.95) - 2 * phorl_quantile(s->excesses, count, 0.75);
    return fmax(fmin(fence, found->excess.high), NOISE_REACH * phorl_tally_rms(&found->by_noise));
}

/* A balance's excess varies only by noise, so its measure is what a typical step would do to it. */
static double typical_violation(const findings *found, double tolerance)
{
    double by_step = phorl_tally_rms(&found->by_step);
    double movement = by_step > 0 ? fmax(by_step, phorl_tally_sd(&found->excess))
                                  : phorl_tally_spread(&found->excess);
    return fmax(TYPICAL_SHARE * movement, tolerance);
}

/* The reward that a typical violation costs. */
static double typical_cost(survey *s, const phorl_binding *task)
{
    const phorl_shaping_settings *settings = &s->model->plant->shaping;
    bool by_mean = settings->scale == PHORL_BY_MEAN;
    phorl_tally rewards = {0};
    for (size_t tile = 0; tile < phorl_tile_count(s->places.count); tile++) {
        int lanes = phorl_load_tile(&s->track, s->log, s->places, tile, 1);
        const double *reward =
            phorl_evaluate(&s->shaper.evaluator, task, phorl_track_at(&s->track, 0, 0),
                           phorl_track_at(&s->track, 1, 0))[PHORL_TASK_REWARD];
        for (int lane = 0; lane < lanes; lane++)
            if (isfinite(reward[lane]))
                phorl_tally_add(&rewards, by_mean ? fabs(reward[lane]) : reward[lane]);
    }
    double share = settings->cost != PHORL_AUTO ? settings->cost : by_mean ? 0.3 : 1;
    return share * (by_mean ? rewards.mean : phorl_tally_spread(&rewards));
}

/* A law that the fit found contradicted is not charged for either, unless it has a weight. */
static void follow_model(const phorl_model *model, const phorl_term *term, phorl_tariff *tariff)
{
    if (term->kind != PHORL_TERM_LAW || model->noise_count == 0)
        return;
    int enforcement = model->enforcement[term->law];
    tariff->in_rollouts = enforcement != PHORL_EXACT;
    if (enforcement == PHORL_UNENFORCED && term->weight == PHORL_AUTO &&
        model->plant->laws.at[term->law].enforcement != PHORL_UNENFORCED)
        tariff->weight = 0;
}

static phorl_status calibrate_term(survey *s, int index, double cost, phorl_tariff *tariff,
                                   phorl_error *error)
{
    const phorl_plant *plant = s->model->plant;
    const phorl_term *term = &plant->terms.at[index];
    if (term->kind == PHORL_TERM_CALLBACK && !term->callback.violations)
        return PHORL_REFUSE(error, "the term '%s' is a callback, which the C API must bind",
                            term->name);
    findings found = examine(s, index);
    if (found.excess.count == 0 && s->places.count > 0)
        return PHORL_REFUSE(error, "the %s '%s' is NaN or infinite throughout the log",
                            phorl_term_kind_names[term->kind], term->name);
    tariff->tolerance = term->tolerance != PHORL_AUTO ? term->tolerance : reach_of_noise(s, &found);
    double typical =
        term->typical != PHORL_AUTO ? term->typical : typical_violation(&found, tariff->tolerance);
    tariff->weight = term->weight != PHORL_AUTO ? term->weight : cost / typical;
    tariff->priced = term->kind == PHORL_TERM_LIMIT && term->weight == PHORL_AUTO &&
                     plant->shaping.limits == PHORL_PRICED && !term->projected;
    tariff->in_rollouts = !term->projected;
    follow_model(s->model, term, tariff);
    return PHORL_OK;
}

static phorl_track track_for(const phorl_plant *plant, phorl_arena *arena)
{
    return phorl_track_create(plant->width, PHORL_MAX(plant->depth, plant->terms.depth), 1, arena);
}

phorl_status phorl_calibrate_tariffs(const phorl_model *model, const phorl_log *log,
                                     phorl_arena *arena, phorl_tariff **tariffs, phorl_error *error)
{
    const phorl_plant *plant = model->plant;
    *tariffs = PHORL_NEW(arena, phorl_tariff, plant->terms.count);
    PHORL_CHECK_MEMORY(arena, error);
    if (plant->terms.count == 0)
        return PHORL_OK;
    survey s = {model,
                log,
                phorl_profile_log(plant, log, log->segments, log->segment_count, arena),
                phorl_list_places(log, log->segments, log->segment_count, 0, SAMPLED_ROWS, arena),
                track_for(plant, arena),
                phorl_shaper_create(plant, model->coefficients, arena),
                phorl_noise_create(model, arena),
                .excesses = PHORL_NEW(arena, double, SAMPLED_ROWS),
                .logged = PHORL_NEW_GRID(arena, double, plant->states.count, PHORL_TILE)};
    phorl_binding task = phorl_binding_create(&plant->task, arena);
    PHORL_CHECK_MEMORY(arena, error);
    double cost = typical_cost(&s, &task);
    for (int term = 0; term < plant->terms.count; term++)
        PHORL_TRY(calibrate_term(&s, term, cost, &(*tariffs)[term], error));
    return PHORL_OK;
}

/* A dataset must not pass an undefined violation off as none. */
static phorl_status check_defined(const phorl_plant *plant, const phorl_tariff *tariffs,
                                  const phorl_bites *audit, phorl_error *error)
{
    for (int term = 0; term < plant->terms.count; term++)
        if (audit[term].undefined > 0 && phorl_weight_at(plant, tariffs, term, PHORL_ON_LOG) > 0)
            return PHORL_REFUSE(error, "the %s '%s' is NaN or infinite in %.0f of the log's rows",
                                phorl_term_kind_names[plant->terms.at[term].kind],
                                plant->terms.at[term].name, audit[term].undefined);
    return PHORL_OK;
}

phorl_status phorl_shape_log(const phorl_model *model, const phorl_log *log,
                             const phorl_tariff *tariffs, double *rewards, json_t *report,
                             phorl_arena *arena, phorl_error *error)
{
    const phorl_plant *plant = model->plant;
    if (plant->terms.count == 0)
        return PHORL_OK;
    phorl_places places =
        phorl_list_places(log, log->segments, log->segment_count, 0, SIZE_MAX, arena);
    phorl_track track = track_for(plant, arena);
    phorl_shaper shaper = phorl_shaper_create(plant, model->coefficients, arena);
    phorl_bites *audit = PHORL_NEW(arena, phorl_bites, plant->terms.count);
    PHORL_CHECK_MEMORY(arena, error);
    for (size_t tile = 0; tile < phorl_tile_count(places.count); tile++) {
        int lanes = phorl_load_tile(&track, log, places, tile, 1);
        double changes[PHORL_TILE] = {0};
        bool live[PHORL_TILE];
        for (int lane = 0; lane < PHORL_TILE; lane++)
            live[lane] = lane < lanes;
        phorl_shape(&shaper, tariffs, PHORL_ON_LOG, phorl_track_at(&track, 0, 0), live, changes,
                    audit);
        for (int lane = 0; lane < lanes && rewards; lane++)
            rewards[places.at[tile * PHORL_TILE + (size_t)lane].row] += changes[lane];
    }
    phorl_report_shaping(plant, tariffs, PHORL_ON_LOG, audit, report);
    return rewards ? check_defined(plant, tariffs, audit, error) : PHORL_OK;
}
