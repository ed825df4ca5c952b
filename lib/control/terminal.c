/* The value of where a plan ends: what the prior goes on to earn in the model, without noise. */
#include "control/planner.h"

enum { TILES = 32, SAMPLES = TILES * PHORL_TILE, MOST_CROSSED = 18, LONGEST = 100 };

/* Plans stray from the prior, so the rows are reached by straying up to this share of a range. */
static const double STRAY = 0.2;

/* A few rows on the way to a trip would decide the whole fit. */
static const double WORST_SHARE = 0.03;

static void add_features(phorl_features *features, const phorl_plant *plant)
{
    if (plant->batch.steps > 0)
        phorl_features_add(features, plant->elapsed, 0);
    for (int column = 0; column < plant->elapsed; column++)
        phorl_features_add(features, column,
                           column >= plant->actions.first && column < plant->inputs.first ? -1 : 0);
}

void phorl_value_shape(phorl_strategy *s, const phorl_plant *plant, phorl_arena *arena)
{
    s->features.at = PHORL_NEW(arena, phorl_feature, plant->width);
    add_features(&s->features, plant);
    s->crossed = s->features.count <= MOST_CROSSED ? s->features.count : 0;
    s->term_count = 1 + 2 * s->features.count + s->crossed * (s->crossed - 1) / 2;
    s->value = PHORL_NEW(arena, double, s->term_count);
}

void phorl_value_terms(const phorl_strategy *s, int width, const double *now, float *terms)
{
    const float *features = terms + PHORL_TILE;
    for (int lane = 0; lane < PHORL_TILE; lane++)
        terms[lane] = 1;
    phorl_features_read(&s->features, width, now, NULL, terms + PHORL_TILE);
    terms += (1 + s->features.count) * PHORL_TILE;
    for (int i = 0; i < s->features.count; i++)
        for (int k = i < s->crossed ? 0 : i; k <= i; k++)
            for (int lane = 0; lane < PHORL_TILE; lane++)
                *terms++ = features[i * PHORL_TILE + lane] * features[k * PHORL_TILE + lane];
}

static void scale_features(const phorl_imagination *imagination, const phorl_features *features)
{
    for (phorl_feature *f = features->at; f < features->at + features->count; f++) {
        const phorl_quantity *declared = &imagination->model->plant->quantities[f->column];
        const phorl_profile *profile = &imagination->profiles[f->column];
        double drawn = declared->has_range ? (declared->high - declared->low) / 4 : 0;
        phorl_feature_standardise(f, profile->level.mean, fmax(profile->size, drawn), 1);
    }
}

typedef struct fitter {
    phorl_policy *policy;
    phorl_rollout *rollout; /* for its starts */
    phorl_planner planner;
    int steps;           /* that the value covers */
    phorl_examples rows; /* the terms but the first, then the return */
} fitter;

static void widen_sensors(const fitter *f)
{
    for (int i = 0; i < phorl_measured_count(f->policy->plant); i++) {
        phorl_sensor *sensor = &f->policy->sensors[i];
        double values[PHORL_TILE];
        size_t count = 0;
        for (int lane = 0; lane < PHORL_TILE; lane++)
            if (f->planner.live[lane])
                values[count++] = f->planner.ahead.now[sensor->column * PHORL_TILE + lane];
        if (2 * count < PHORL_TILE)
            return;
        sensor->low = fmin(sensor->low, phorl_quantile(values, count, 0.05));
        sensor->high = fmax(sensor->high, phorl_quantile(values, count, 0.95));
    }
}

static void stray(fitter *f, int tile)
{
    phorl_planner *p = &f->planner;
    phorl_draw draw = {p->ahead.model->seed, (uint64_t)tile, false};
    phorl_random random = phorl_random_stream(draw.seed, "stray", draw.index);
    f->rollout->world->start(f->rollout->work, draw, &f->rollout->scene);
    phorl_lanes_copy(p->ahead.track.values,
                     phorl_track_at(&f->rollout->scene.truth, -p->ahead.track.depth, 0),
                     (p->ahead.track.depth + 1) * p->ahead.track.width);
    phorl_planner_begin(p);
    for (int at = 0; at < f->policy->net.outputs * PHORL_TILE; at++) {
        const phorl_actuator *actuator = &f->policy->actuators[at / PHORL_TILE];
        p->offsets[at] =
            STRAY * (actuator->high - actuator->low) * (2 * phorl_random_uniform(&random) - 1);
    }
    for (int time = 0; time < tile % 8; time++) {
        phorl_planner_move(p, time, p->offsets);
        phorl_lookahead_advance(&p->ahead);
    }
    widen_sensors(f);
}

static void sample(fitter *f, int tile)
{
    phorl_planner *p = &f->planner;
    bool begun[PHORL_TILE];
    stray(f, tile);
    phorl_value_terms(f->policy->strategy, p->ahead.track.width, p->ahead.now, p->terms);
    memcpy(begun, p->live, sizeof begun);
    phorl_planner_begin(p);
    for (int time = 0; time < f->steps; time++) {
        phorl_lanes_fill(p->offsets, 0, f->policy->net.outputs);
        phorl_planner_move(p, time, p->offsets);
        phorl_lookahead_advance(&p->ahead);
    }
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        float *row = f->rows.rows + f->rows.count * (size_t)f->rows.width, sum = 0;
        for (int term = 1; term < f->rows.width; term++)
            sum += *row++ = p->terms[term * PHORL_TILE + lane];
        sum += *row = (float)p->returns[lane];
        f->rows.count += begun[lane] && !p->tripped[lane] && isfinite(sum);
    }
}

static phorl_status regress(const fitter *f, phorl_arena *arena, phorl_error *error)
{
    phorl_strategy *s = f->policy->strategy;
    size_t count = f->rows.count, kept = 0;
    int last = f->rows.width - 1;
    double *returns = PHORL_NEW(arena, double, 2 * count);
    uint32_t *chosen = PHORL_NEW(arena, uint32_t, count);
    PHORL_CHECK_MEMORY(arena, error);
    for (size_t i = 0; i < count; i++)
        returns[i] = returns[count + i] = f->rows.rows[i * (size_t)f->rows.width + (size_t)last];
    double least = phorl_quantile(returns + count, count, WORST_SHARE), most = least;
    for (size_t i = 0; i < count; i++) {
        most = fmax(most, returns[i]);
        chosen[kept] = (uint32_t)i;
        kept += returns[i] >= least;
    }
    phorl_gram gram = phorl_gram_create(&f->rows, chosen, kept, arena);
    phorl_regression regression = phorl_regression_create(gram.order, 1, arena);
    PHORL_CHECK_MEMORY(arena, error);
    phorl_regression_choose(&regression, gram.order - 1, 0);
    for (int term = 0; term < last; term++)
        phorl_regression_choose(&regression, term, 1e-3 * (double)kept);
    phorl_regression_solve(&regression, &gram, last, 1);
    memcpy(s->value, regression.weights, (size_t)s->term_count * sizeof(double));
    s->extremes[0] = least - 10 * (most - least);
    s->extremes[1] = most + (most - least);
    return PHORL_OK;
}

phorl_status phorl_value_fit(const phorl_imagination *imagination, phorl_rollout *rollout,
                             phorl_policy *policy, phorl_arena *arena, phorl_error *error)
{
    const phorl_strategy *s = policy->strategy;
    int response = 0, whole = policy->plant->batch.steps;
    PHORL_TRY(phorl_response_time(imagination, arena, &response, error));
    fitter f = {policy,
                rollout,
                phorl_planner_create(imagination->model, policy, (phorl_knowledge){0}, arena),
                whole > 0 ? whole : PHORL_MIN(3 * response, LONGEST),
                {0, s->term_count, PHORL_NEW_GRID(arena, float, SAMPLES, s->term_count)}};
    PHORL_CHECK_MEMORY(arena, error);
    scale_features(imagination, &s->features);
    for (int tile = 0; tile < TILES; tile++)
        sample(&f, tile);
    return f.rows.count > 0 ? regress(&f, arena, error) : PHORL_OK;
}
