/* Fits what sits inside the physics: parameters, learned terms and the observer's gains.
 *
 * Fitting the observer's trust alongside makes this a prediction-error method: it is a one-step
 * fit where the noise is the process's, and leans on longer runs where it is the sensor's. It stays
 * unbiased when an operator was reacting to the noise. Where nobody was, a fit to free runs is
 * unbiased too, and if the physics is imperfect it predicts far better; it is then tried as well.
 */
#include "model/problem.h"

#include "base/progress.h"

#include <gsl/gsl_qrng.h>

enum { WINDOW = 64, LONG_WINDOW = 256, MOST_ROWS = 8192, MAX_SURPRISES = 1 << 16, MAX_ROUNDS = 6 };
enum { STARTS = 8, START_ROWS = 2048, MOST_REVISED = 7 };

typedef struct phorl_calibration {
    phorl_problem problem;
    phorl_fitting *fitting;
    const phorl_plant *plant;
    phorl_span physics, observer, all; /* of the unknowns */
    phorl_trials trials;               /* that the best fit was made on */
    size_t most_rows;
    bool revises; /* first guesses */
} calibration;

static phorl_status report_stage(const calibration *c, double done)
{
    return phorl_report_progress(c->fitting->options, "fitting the physics", done,
                                 c->fitting->error);
}

static double *copy_point(const calibration *c)
{
    return phorl_arena_copy(c->fitting->arena, c->problem.point, (size_t)c->problem.count,
                            sizeof(double));
}

static void move_to(const calibration *c, const double *point)
{
    memcpy(c->problem.point, point, (size_t)c->problem.count * sizeof *point);
}

static phorl_status adopt(calibration *c)
{
    phorl_problem_store(&c->problem, 0);
    phorl_status status = phorl_refresh(c->fitting);
    if (status != PHORL_BAD_INPUT || !c->revises)
        return status;
    /* A revised guess may be one for which the physics is not a number. */
    c->revises = false;
    memset(c->fitting->model->guesses, 0, (size_t)c->plant->hidden_count * sizeof(phorl_guess));
    return phorl_refresh(c->fitting);
}

/* The sum of the logarithms of the surprises' spreads. */
static phorl_status misfit(calibration *c, phorl_trials *trials, double *sum)
{
    PHORL_CHECK_MEMORY(c->fitting->arena, c->fitting->error);
    PHORL_TRY(phorl_problem_measure(&c->problem, trials));
    *sum = 0;
    for (int g = 0; g < c->plant->gauge_count; g++)
        *sum += trials->spreads[g] > 0 ? log(trials->spreads[g]) : 0;
    return PHORL_OK;
}

/* Solves with spreads that are measured afresh, and says how far their logarithms then fell. */
static phorl_status improve(calibration *c, phorl_trials *trials, phorl_span moving, int iterations,
                            double *fall)
{
    double before = 0, after = 0;
    PHORL_TRY(misfit(c, trials, &before));
    PHORL_TRY(phorl_problem_solve(&c->problem, trials, moving, iterations, NULL));
    PHORL_TRY(misfit(c, trials, &after));
    *fall = before - after;
    return PHORL_OK;
}

/* A threshold that is never reached has no slope, so a descent from the file's values cannot find
 * it. Other starts, from all over the ranges, must win clearly. */
static phorl_status try_starts(calibration *c, gsl_qrng *sequence)
{
    int count = (int)sequence->dimension;
    phorl_trials trials =
        phorl_trials_create(&c->problem, false, WINDOW, START_ROWS, PHORL_FOLLOWS);
    double *best = copy_point(c), *first = copy_point(c), least = 0, cost = 0,
           shares[PHORL_MAX_VARIABLES];
    PHORL_TRY(misfit(c, &trials, &cost));
    for (int start = 0; start <= STARTS; start++) {
        move_to(c, first);
        gsl_qrng_get(sequence, shares);
        for (int i = 0; i < count && start > 0; i++)
            c->problem.point[i] = log((0.05 + shares[i]) / (1.05 - shares[i]));
        PHORL_TRY(phorl_problem_solve(&c->problem, &trials, (phorl_span){0, count}, 12, &cost));
        if (start == 0 || cost < 0.98 * least - 10) {
            least = cost;
            memcpy(best, c->problem.point, (size_t)c->problem.count * sizeof *best);
        }
    }
    move_to(c, best);
    return PHORL_OK;
}

static phorl_status search_widely(calibration *c)
{
    enum { MOST_DIMENSIONS = 40 }; /* of GSL's Sobol sequence */
    int count = PHORL_MIN(c->plant->parameter_count, MOST_DIMENSIONS);
    if (count == 0 || !(c->plant->has_corners || c->plant->hidden_count > 0))
        return PHORL_OK;
    gsl_qrng *sequence = gsl_qrng_alloc(gsl_qrng_sobol, (unsigned)count);
    phorl_status status =
        sequence ? try_starts(c, sequence) : PHORL_OUT_OF_MEMORY(c->fitting->error);
    gsl_qrng_free(sequence);
    return status;
}

/* A first guess is taken to be as far off as it is in ordinary running. For a state that never
 * moves, such as a parameter that differs by episode, that says nothing at first. */
static phorl_status measure_guesses(const calibration *c)
{
    const phorl_fitting *fitting = c->fitting;
    const phorl_plant *plant = c->plant;
    phorl_arena *arena = fitting->arena;
    phorl_observer observer = phorl_observer_create(fitting->model, arena);
    phorl_places places = phorl_list_places(fitting->log, fitting->split.train,
                                            fitting->split.train_count, 0, PHORL_TILE, arena);
    PHORL_CHECK_MEMORY(arena, fitting->error);
    int lanes = phorl_load_tile(&observer.track, fitting->log, places, 0, 0);
    double *guesses = phorl_track_at(&observer.track, 1, 0);
    phorl_lanes_copy(guesses, phorl_track_at(&observer.track, 0, 0), plant->width);
    phorl_physics_guess(&observer.stepper, guesses);
    for (int h = 0; h < plant->hidden_count && c->revises; h++) {
        int state = plant->hidden[h];
        const phorl_quantity *quantity = &plant->quantities[state];
        const phorl_tally *level = &fitting->profiles[state].level;
        phorl_tally errors = {0};
        for (int lane = 0; lane < lanes; lane++)
            phorl_tally_add(&errors, guesses[state * PHORL_TILE + lane] -
                                         phorl_track_at(&observer.track, 0, state)[lane]);
        double least = quantity->constant ? 0.2 * fabs(level->mean) : 0;
        double spread =
            isnan(quantity->spread) ? fmax(phorl_tally_rms(&errors), least) : quantity->spread;
        double margin = (quantity->constant || !isnan(quantity->spread) ? 3 : 0.3) * spread;
        fitting->model->guesses[h] =
            (phorl_guess){spread, fmax(level->low - margin, quantity->floor),
                          fmin(level->high + margin, quantity->ceiling)};
    }
    return PHORL_OK;
}

static bool has_constant_state(const phorl_plant *plant)
{
    for (int h = 0; h < plant->hidden_count; h++)
        if (plant->quantities[plant->hidden[h]].constant)
            return true;
    return false;
}

/* The first round is a plain one-step fit, which is hard to lead astray. */
static phorl_status fit_to_surprises(calibration *c)
{
    phorl_model *model = c->fitting->model;
    double fall = 0;
    c->trials =
        phorl_trials_create(&c->problem, false, has_constant_state(c->plant) ? LONG_WINDOW : WINDOW,
                            c->most_rows, PHORL_FOLLOWS);
    PHORL_TRY(improve(c, &c->trials, c->physics, 25, &fall));
    PHORL_TRY(search_widely(c));
    PHORL_TRY(adopt(c));
    c->problem.filtering = true;
    for (int round = 1; round < 3 || (round < MAX_ROUNDS && fall > 0.4); round++) {
        PHORL_TRY(report_stage(c, 0.6 * round / MAX_ROUNDS));
        PHORL_TRY(measure_guesses(c));
        PHORL_TRY(improve(c, &c->trials, c->all, 25, &fall));
        for (int g = 0; g < c->plant->gauge_count; g++)
            model->sensing[g].spread = c->trials.spreads[g];
        PHORL_TRY(adopt(c));
    }
    return PHORL_OK;
}

/* Multiple shooting: each long window starts from the observer's estimate, and then runs free. */
static phorl_status shoot(calibration *c, phorl_trials *runs)
{
    double fall = 1;
    for (int round = 0; round < 3 && fall > 0.05; round++) {
        PHORL_TRY(report_stage(c, 0.6 + 0.1 * round));
        PHORL_TRY(improve(c, runs, c->physics, 15, &fall));
        PHORL_TRY(improve(c, &c->trials, c->observer, 10, &(double){0}));
        PHORL_TRY(adopt(c));
    }
    return PHORL_OK;
}

static phorl_status try_free_runs(calibration *c)
{
    phorl_problem *p = &c->problem, before = *p;
    phorl_arena *arena = c->fitting->arena;
    phorl_trials runs = phorl_trials_create(p, false, LONG_WINDOW, c->most_rows, PHORL_SHOOTS);
    phorl_trials held = phorl_trials_create(p, true, LONG_WINDOW, c->most_rows, PHORL_COASTS);
    double *point = copy_point(c), first[2], second[2];
    p->covariance = PHORL_NEW_GRID(arena, double, p->count, p->count);
    p->reach = PHORL_NEW(arena, double, c->plant->parameter_count);
    PHORL_TRY(misfit(c, &held, &first[0]));
    PHORL_TRY(misfit(c, &runs, &first[1]));
    phorl_status status = shoot(c, &runs);
    bool ran = status != PHORL_BAD_INPUT; /* it may end where the physics is not a number */
    PHORL_TRY(ran ? status : PHORL_OK);
    PHORL_TRY(misfit(c, &held, &second[0]));
    PHORL_TRY(misfit(c, &runs, &second[1]));
    /* A few held-out runs are a noisy judge, so a large gain on the others counts for something. */
    c->fitting->multi_step =
        ran && first[0] - second[0] + 0.5 * (first[1] - second[1]) > 0.03 * c->plant->gauge_count;
    if (c->fitting->multi_step) {
        c->trials = runs;
        return PHORL_OK;
    }
    *p = before;
    move_to(c, point);
    PHORL_TRY(misfit(c, &c->trials, &first[0]));
    return adopt(c);
}

/* Each member refits the learned terms to reweighted rows, under a prior with anchors of its own,
 * so that the members differ wherever the log leaves a term open. */
static phorl_status fit_members(calibration *c)
{
    phorl_fitting *fitting = c->fitting;
    phorl_problem *p = &c->problem;
    phorl_span terms = {c->plant->parameter_count, p->physical - c->plant->parameter_count};
    double *best = copy_point(c);
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    for (int set = 1; set < fitting->model->coefficient_sets; set++) {
        PHORL_TRY(phorl_report_progress(fitting->options, "fitting the learned terms",
                                        (set - 1.0) / fitting->model->members, fitting->error));
        phorl_random random = phorl_random_stream(fitting->options->seed, "refit", (uint64_t)set);
        for (size_t row = 0; row < c->trials.rows; row++)
            c->trials.row_weights[row] = sqrt(-log(1 - phorl_random_uniform(&random)));
        PHORL_FOR_SPAN (i, terms)
            p->unknowns[i].anchor = (p->point[i] = best[i]) + 0.3 * phorl_random_normal(&random);
        PHORL_TRY(phorl_problem_solve(p, &c->trials, terms, 4, NULL));
        phorl_problem_store(p, set);
    }
    move_to(c, best);
    return PHORL_OK;
}

phorl_status phorl_calibrate(phorl_fitting *fitting)
{
    const phorl_plant *plant = fitting->model->plant;
    if (plant->coefficient_count == 0 && plant->hidden_count == 0)
        return PHORL_OK;
    PHORL_TRY(phorl_start_learned(fitting));
    phorl_problem p = phorl_problem_create(fitting);
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    calibration start = {p,
                         fitting,
                         plant,
                         {0, p.physical},
                         {p.physical, p.count - p.physical},
                         {0, p.count},
                         .most_rows =
                             PHORL_MIN(MOST_ROWS, MAX_SURPRISES / plant->gauge_count + 8 * WINDOW),
                         .revises = plant->hidden_count > 0 && plant->hidden_count <= MOST_REVISED};
    calibration *c = fitting->calibration =
        phorl_arena_copy(fitting->arena, &start, 1, sizeof start);
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    PHORL_TRY(report_stage(c, 0));
    PHORL_TRY(fit_to_surprises(c));
    if (p.physical > 0 && fitting->feedback < PHORL_WEAK_FEEDBACK &&
        plant->model.epochs == PHORL_AUTO)
        PHORL_TRY(try_free_runs(c));
    phorl_report_parameters(&c->problem);
    return fit_members(c);
}

phorl_status phorl_recalibrate_observer(const phorl_fitting *fitting)
{
    calibration *c = fitting->calibration;
    phorl_trials trials =
        phorl_trials_create(&c->problem, false, WINDOW, c->most_rows, PHORL_FOLLOWS);
    PHORL_FOR_SPAN (i, c->observer)
        c->problem.point[i] = c->problem.unknowns[i].anchor;
    PHORL_TRY(measure_guesses(c));
    PHORL_TRY(improve(c, &trials, c->observer, 12, &(double){0}));
    phorl_problem_store(&c->problem, 0);
    return PHORL_OK;
}
