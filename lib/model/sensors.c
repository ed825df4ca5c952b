/* Tells sensor noise from process noise.
 *
 * A sensor's error enters one step's residual, and is taken back, times the state's slope, in the
 * next. Running the residuals and the features through the observer's own pole makes them
 * independent again. So each state's pole is the one under which a regression fits best, and that
 * regression is the observer's linear map: it minimises the error of a filter, not of one step.
 * The passes after the first read their features from the estimates, which are far less noisy.
 *
 * The filter is kept unless a residual with lags of the states predicts better. */
#include "model/fitting.h"

#include "base/json.h"
#include "base/parallel.h"
#include "model/observer.h"

static const double poles[] = {0, 0.2, 0.35, 0.5, 0.62, 0.72, 0.8, 0.87, 0.92, 0.96};
enum { POLES = PHORL_COUNT(poles), PASSES = 2, RUN = 512, MOST_ROWS = 1 << 14 };

static const double LEAST_TRUST = 0.04, AS_GOOD_AS_FULL_TRUST = 0.9;

/* A state with less slope than this forgets a disturbance as soon as a sensor forgets its error. */
static const double LEAST_SLOPE = 0.15;

/* One pass over the training rows. Its arena is freed when the pass ends. */
typedef struct pass {
    const phorl_fitting *fitting;
    phorl_model *model;
    phorl_arena arena;
    phorl_places places;
    phorl_examples examples;
    phorl_gram grams[POLES];
    double volumes[POLES]; /* the mean logarithm of the rows' variances, over a settled one's */
    phorl_arena arenas[POLES];
    phorl_regression regression;
    double *scores; /* [targets][POLES] the logarithm of each error's variance */
} pass;

/* Divides the rows by the Cholesky factor of a moving average's covariance. A further column gets
 * what that makes of a constant. */
static phorl_examples whiten(const pass *p, double pole, double *volume, phorl_arena *arena)
{
    int width = p->examples.width + 1;
    phorl_examples white = {p->places.count, width,
                            PHORL_NEW_GRID(arena, float, p->places.count, width)};
    float *carried = PHORL_NEW(arena, float, width);
    double variance = 1;
    *volume = 0;
    for (size_t row = 0; row < white.count && !arena->failed; row++) {
        bool follows = row > 0 && p->places.at[row].row == p->places.at[row - 1].row + 1;
        float memory = follows ? (float)(pole / variance) : 0;
        variance = 1 + pole * (pole - memory);
        *volume += variance > 1.0001 ? log(variance) / (double)white.count : 0;
        const float *plain = p->examples.rows + row * (size_t)(width - 1);
        float *out = white.rows + row * (size_t)width, gain = (float)(1 / sqrt(variance));
        for (int i = 0; i < width; i++)
            out[i] = gain * (carried[i] = (i + 1 < width ? plain[i] : 1) + memory * carried[i]);
    }
    return white;
}

static void sum_pole(void *context, size_t pole, int worker)
{
    (void)worker;
    pass *p = context;
    phorl_arena scratch = {0};
    phorl_examples white = whiten(p, poles[pole], &p->volumes[pole], &scratch);
    if (!scratch.failed)
        p->grams[pole] = phorl_gram_create(&white, NULL, white.count, &p->arenas[pole]);
    p->arenas[pole].failed |= scratch.failed;
    phorl_arena_free(&scratch);
}

static phorl_status sum_rows(pass *p)
{
    const phorl_fitting *fitting = p->fitting;
    const phorl_split *split = &fitting->split;
    int depth = fitting->pads_history ? p->model->plant->depth : p->model->depth;
    phorl_runs runs = phorl_cut_runs(fitting->log, split->train, split->train_count, depth, RUN,
                                     MOST_ROWS, &p->arena);
    p->places = phorl_list_places(fitting->log, runs.at, runs.count, depth, SIZE_MAX, &p->arena);
    PHORL_TRY(phorl_gather_examples(fitting, p->model, 0, p->places, PHORL_STEP_TARGETS, &p->arena,
                                    &p->examples));
    phorl_parallel_for(phorl_worker_count(fitting->options->threads, POLES), POLES, sum_pole, p);
    for (int pole = 0; pole < POLES; pole++)
        PHORL_CHECK_MEMORY(&p->arenas[pole], fitting->error);
    p->regression = phorl_regression_create(p->grams->order, p->model->targets, &p->arena);
    p->scores = PHORL_NEW_GRID(&p->arena, double, p->model->targets, POLES);
    PHORL_CHECK_MEMORY(&p->arena, fitting->error);
    return PHORL_OK;
}

/* A pole must earn its place, and so must each weight. Returns the sum of the targets' best. */
static double score_poles(pass *p, int moves)
{
    const phorl_features *features = &p->model->features;
    double rows = (double)p->places.count, total = 0;
    for (int pole = 0; pole < POLES; pole++) {
        p->regression.count = 0;
        phorl_regression_choose(&p->regression, p->examples.width, 0);
        for (int i = 0; i < features->count; i++)
            if (-features->at[i].shift <= moves)
                phorl_regression_choose(&p->regression, i, 1e-6 * rows);
        phorl_regression_solve(&p->regression, &p->grams[pole], features->count, p->model->targets);
        for (int target = 0; target < p->model->targets; target++) {
            double error =
                phorl_regression_error(&p->regression, &p->grams[pole], features->count, target);
            double floor = 0.01 * p->model->typical[target] / p->model->scale[target];
            p->scores[target * POLES + pole] = log(error + floor * floor) + p->volumes[pole] +
                                               (2.0 * p->regression.count + 8 * (pole > 0)) / rows;
        }
    }
    for (const double *scores = p->scores; scores < p->scores + p->model->targets * POLES;
         scores += POLES) {
        double best = scores[0];
        for (int pole = 1; pole < POLES; pole++)
            best = fmin(best, scores[pole]);
        total += best;
    }
    return total;
}

static int best_pole(const pass *p, int target)
{
    const double *scores = p->scores + target * POLES;
    int best = 0;
    for (int pole = 1; pole < POLES && target < phorl_measured_count(p->model->plant); pole++)
        best = scores[pole] < scores[best] ? pole : best;
    return best;
}

/* The lowest point of a parabola through the best pole and its neighbours. */
static double exact_pole(const pass *p, int target)
{
    int best = best_pole(p, target);
    if (best == 0 || best + 1 == POLES)
        return poles[best];
    const double *x = poles + best, *y = p->scores + target * POLES + best;
    double left = (y[0] - y[-1]) / (x[0] - x[-1]), right = (y[1] - y[0]) / (x[1] - x[0]);
    return (x[-1] + x[0]) / 2 + (x[1] - x[-1]) / 2 * left / (left - right - 1e-300);
}

/* Lags of the moves that only helped to average out the noise are no longer needed. */
static phorl_status shorten_history(pass *p)
{
    double best = INFINITY, margin = phorl_history_margin(p->model, (double)p->places.count);
    int chosen = 0;
    for (int moves = 0; moves <= p->model->history.moves; moves += 1 + moves / 6) {
        double score = score_poles(p, moves);
        if (score < best - margin) {
            best = score;
            chosen = moves;
        }
    }
    if (score_poles(p, p->model->history.moves) >= best - margin)
        p->model->history.moves = chosen;
    return PHORL_OK;
}

/* Leaves the target's sparse regression solved, and returns its Gram matrix. */
static const phorl_gram *regress(pass *p, int target)
{
    const phorl_gram *gram = &p->grams[best_pole(p, target)];
    phorl_choose_regressors(p->model, gram, p->examples.width, target, p->fitting->doubts_moves,
                            &p->regression);
    phorl_regression_solve(&p->regression, gram, p->model->features.count + target, 1);
    return gram;
}

static double spread_left(const pass *p, const phorl_gram *gram, int target)
{
    double error =
        phorl_regression_error(&p->regression, gram, p->model->features.count + target, 0);
    return p->model->scale[target] * fmax(sqrt(error), 1e-4);
}

/* Each measured state's typical slope by itself, in the physics and the filter's map. */
static phorl_status measure_slopes(pass *p)
{
    const phorl_model *model = p->model;
    const phorl_plant *plant = model->plant;
    const phorl_split *split = &p->fitting->split;
    phorl_log estimates = phorl_estimates_of(p->fitting->log);
    phorl_places places =
        phorl_list_places(&estimates, split->train, split->train_count, 0, PHORL_TILE, &p->arena);
    phorl_observer observer = phorl_observer_create(model, &p->arena);
    PHORL_CHECK_MEMORY(&p->arena, p->fitting->error);
    int lanes = phorl_load_tile(&observer.track, &estimates, places, 0, 0);
    for (int m = 0; m < phorl_measured_count(plant); m++) {
        double *now = phorl_track_at(&observer.track, 0, plant->observed[m]), slopes[PHORL_TILE];
        const double *next = phorl_track_at(&observer.track, 1, plant->observed[m]);
        double nudge = 0.03 * p->fitting->profiles[plant->observed[m]].size;
        phorl_observer_predict(&observer);
        phorl_lanes_copy(slopes, next, 1);
        for (int lane = 0; lane < lanes; lane++)
            now[lane] += nudge;
        phorl_observer_predict(&observer);
        for (int lane = 0; lane < lanes; lane++) {
            now[lane] -= nudge;
            slopes[lane] =
                isfinite(next[lane] - slopes[lane]) ? (next[lane] - slopes[lane]) / nudge : 0;
        }
        model->sensing[m].slope = phorl_quantile(slopes, (size_t)lanes, 0.5);
    }
    return PHORL_OK;
}

static void set_trust(phorl_sensing *sensing, double pole)
{
    sensing->trust = fmax(1 - fmin(pole, poles[POLES - 1]) / sensing->slope, LEAST_TRUST);
    if (sensing->slope < LEAST_SLOPE || sensing->trust > AS_GOOD_AS_FULL_TRUST)
        *sensing = (phorl_sensing){1, 0, sensing->spread};
}

static phorl_status fit_filter(pass *p)
{
    phorl_model *model = p->model;
    int measured = phorl_measured_count(model->plant);
    score_poles(p, model->history.moves);
    memset(model->filter_map, 0, model->linear.weight_count * sizeof(float));
    for (int target = 0; target < model->targets; target++) {
        const phorl_gram *gram = regress(p, target);
        phorl_regression_store(&p->regression, 0, 1, &model->linear, target, model->filter_map);
        if (target < measured)
            model->sensing[target].spread = spread_left(p, gram, target);
    }
    PHORL_TRY(measure_slopes(p));
    for (int m = 0; m < measured; m++)
        set_trust(&model->sensing[m], exact_pole(p, m));
    return PHORL_OK;
}

/* The members' maps differ as their samples of the whitened rows do, around the map of all rows. */
static phorl_status fit_maps_with(pass *p, int pole, phorl_arena *arena)
{
    const phorl_model *model = p->model;
    double volume = 0;
    phorl_examples white = whiten(p, poles[pole], &volume, arena);
    uint32_t *sample = PHORL_NEW(arena, uint32_t, white.count);
    float *whole = PHORL_NEW(arena, float, model->linear.weight_count);
    phorl_gram grams[PHORL_MAX_MEMBERS];
    for (int member = 0; member < model->members && !arena->failed; member++) {
        phorl_draw_sample(model, member, sample, white.count);
        grams[member] = phorl_gram_create(&white, sample, white.count, arena);
    }
    PHORL_CHECK_MEMORY(arena, p->fitting->error);
    for (int target = 0; target < model->targets; target++) {
        if (best_pole(p, target) != pole)
            continue;
        p->fitting->spreads[target] = spread_left(p, regress(p, target), target);
        phorl_regression_store(&p->regression, 0, 1, &model->linear, target, whole);
        for (int member = 0; member < model->members; member++) {
            phorl_regression_solve(&p->regression, &grams[member], model->features.count + target,
                                   1);
            phorl_regression_store(&p->regression, 0, 1, &model->linear, target,
                                   phorl_member_linear(model, member));
        }
        phorl_centre_maps(model, target, whole);
    }
    return PHORL_OK;
}

static phorl_status fit_maps(pass *p)
{
    bool used[POLES] = {0};
    score_poles(p, p->model->history.moves);
    for (int target = 0; target < p->model->targets; target++)
        used[best_pole(p, target)] = true;
    for (int pole = 0; pole < POLES; pole++) {
        phorl_arena arena = {0};
        phorl_status status = used[pole] ? fit_maps_with(p, pole, &arena) : PHORL_OK;
        phorl_arena_free(&arena);
        PHORL_TRY(status);
    }
    return PHORL_OK;
}

static phorl_status make_pass(const phorl_fitting *fitting, phorl_status (*use)(pass *))
{
    pass p = {fitting, .model = fitting->model};
    phorl_status status = sum_rows(&p);
    if (status == PHORL_OK)
        status = use(&p);
    for (int pole = 0; pole < POLES; pole++)
        phorl_arena_free(&p.arenas[pole]);
    phorl_arena_free(&p.arena);
    return status;
}

phorl_status phorl_fit_filtered_maps(const phorl_fitting *fitting)
{
    return make_pass(fitting, fit_maps);
}

static bool doubts_a_sensor(const phorl_model *model)
{
    for (int m = 0; m < phorl_measured_count(model->plant); m++)
        if (model->sensing[m].trust < 1)
            return true;
    return false;
}

static phorl_status reshape(const phorl_fitting *fitting)
{
    phorl_model *model = fitting->model;
    PHORL_TRY(
        phorl_model_shape(model, (phorl_history){0, model->history.moves, 0}, fitting->error));
    return phorl_standardise(fitting, model);
}

/* Where the physics is biased, its gains were fitted to make up for that through the unmeasured
 * states. The map does it better, so a `blind` start leaves those states to their equations. */
static phorl_status start_filter(phorl_fitting *fitting, bool blind)
{
    phorl_model *model = fitting->model;
    const phorl_plant *plant = model->plant;
    size_t gauges = (size_t)plant->gauge_count, hidden = (size_t)plant->hidden_count;
    phorl_arena *arena = &model->arena;
    model->sensing = phorl_arena_copy(arena, model->sensing, gauges + 1, sizeof *model->sensing);
    model->observer_gain =
        phorl_arena_copy(arena, model->observer_gain, hidden * gauges, sizeof(double));
    model->guesses = phorl_arena_copy(arena, model->guesses, hidden, sizeof *model->guesses);
    PHORL_CHECK_MEMORY(arena, fitting->error);
    for (int m = 0; m < phorl_measured_count(plant); m++)
        for (size_t h = 0; h < hidden; h++) {
            model->sensing[m].trust = fitting->trusts[m];
            model->observer_gain[h * gauges + (size_t)m] *= !blind;
            model->guesses[h].spread *= !blind || plant->quantities[plant->hidden[h]].constant;
        }
    PHORL_TRY(phorl_estimate_again(fitting));
    PHORL_TRY(reshape(fitting));
    int moves = model->history.moves;
    if (moves > 0 && plant->model.history == PHORL_AUTO)
        PHORL_TRY(make_pass(fitting, shorten_history));
    if (model->history.moves < moves)
        PHORL_TRY(reshape(fitting));
    model->filter_map = PHORL_NEW(&model->arena, float, model->linear.weight_count);
    PHORL_CHECK_MEMORY(&model->arena, fitting->error);
    return PHORL_OK;
}

/* With unmeasured states a pole is only a rough guide, so the trusts are fitted with the gains. */
static phorl_status refit_gains(const phorl_fitting *fitting)
{
    const phorl_model *model = fitting->model;
    PHORL_TRY(phorl_recalibrate_observer(fitting));
    for (int m = 0; m < phorl_measured_count(model->plant); m++)
        if (model->sensing[m].slope > 0 && fitting->trusts[m] > 0)
            set_trust(&model->sensing[m], model->sensing[m].slope * (1 - fitting->trusts[m]));
    return PHORL_OK;
}

/* On a tie the filter wins, since it knows what is noise. */
static phorl_status try_filter(phorl_fitting *fitting, const phorl_model *rival, bool blind,
                               bool *wins)
{
    const phorl_model *model = fitting->model;
    PHORL_TRY(start_filter(fitting, blind));
    for (int round = 0; round < PASSES; round++) {
        PHORL_TRY(make_pass(fitting, fit_filter));
        if (!doubts_a_sensor(model))
            return PHORL_OK;
        if (model->plant->hidden_count > 0)
            PHORL_TRY(refit_gains(fitting));
        PHORL_TRY(phorl_estimate_again(fitting));
    }
    PHORL_TRY(phorl_fit_filtered_maps(fitting));
    double excess = 0;
    for (int target = 0; target < model->targets; target++) {
        double floor = 0.01 * model->typical[target];
        excess += log(hypot(fitting->spreads[target], floor) /
                      hypot(PHORL_REMAINDER_SIZE * rival->scale[target], floor));
    }
    *wins = excess / model->targets < 0.03 + 15.0 / (double)fitting->lessons->train.count;
    return PHORL_OK;
}

/* Gives what the network is to learn the size that it expects. */
static void rescale(const phorl_fitting *fitting)
{
    const phorl_model *model = fitting->model;
    for (int target = 0; target < model->targets; target++) {
        double lasting = 1 - phorl_sensing_pole(phorl_sensing_of(model, target));
        double scale = lasting * fitting->spreads[target] / PHORL_REMAINDER_SIZE;
        for (int member = -1; member < model->members; member++) {
            float *map = member < 0 ? model->filter_map : phorl_member_linear(model, member);
            for (int i = 0; i <= model->linear.inputs; i++)
                map[phorl_map_index(&model->linear, target, i)] *=
                    (float)(model->scale[target] / scale);
        }
        model->scale[target] = scale;
    }
}

static void report(const phorl_model *model)
{
    for (int m = 0; m < phorl_measured_count(model->plant); m++) {
        const phorl_sensing *sensing = &model->sensing[m];
        json_t *entry = phorl_json_enter(phorl_json_enter(model->report, "noise"),
                                         model->plant->quantities[model->plant->observed[m]].name);
        phorl_json_set(entry, "sensor", sensing->spread * phorl_sensor_share(sensing));
        phorl_json_set(entry, "process", sensing->spread * phorl_process_share(sensing));
    }
}

phorl_status phorl_fit_sensors(phorl_fitting *fitting)
{
    phorl_model *model = fitting->model, rival = *model;
    bool wins = false;
    for (int blind = model->plant->hidden_count > 0; blind >= 0; blind--) {
        PHORL_TRY(try_filter(fitting, &rival, blind, &wins));
        if (wins) {
            rescale(fitting);
            report(model);
            return PHORL_OK;
        }
        rival.arena = model->arena;
        *model = rival;
    }
    return phorl_estimate_again(fitting);
}
