/* Fits what sits inside the physics, by Levenberg-Marquardt on the observer's surprises.
 *
 * Fitting the observer's trust alongside makes this a prediction-error method: it is a one-step
 * fit where the noise is the process's, and leans on longer runs where it is the sensor's. Unlike
 * a fit to free runs, it stays unbiased when an operator was reacting to the noise. */
#include "model/fitting.h"

#include "base/json.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "model/observer.h"

#include <float.h>
#include <gsl/gsl_blas.h>
#include <gsl/gsl_cdf.h>
#include <gsl/gsl_linalg.h>
#include <gsl/gsl_multifit_nlinear.h>

enum { WINDOW = 64, MAX_WINDOWS = 128, MAX_SURPRISES = 1 << 16, MAX_ROUNDS = 6 };

typedef enum role { PARAMETER, SIZE, WEIGHT, TRUST, GAIN } role;

/* The solver's unknowns are unbounded and of order one. A weak prior holds those that the log
 * cannot determine at their anchors. */
typedef struct unknown {
    role role;
    int index;
    double anchor, unit;
    const char *name; /* of its parameter or learned term; NULL for the observer's */
} unknown;

static const double firmness[] = {
    [PARAMETER] = 0.3, [SIZE] = 0.3, [WEIGHT] = 0.7, [TRUST] = 0.3, [GAIN] = 2};

typedef struct worker {
    phorl_observer observer;
    double *point, *coefficients, *trust, *gain, *residuals;
} worker;

typedef struct problem {
    phorl_fitting *fitting;
    const phorl_plant *plant;
    int measured;
    size_t window_count, rows;
    phorl_window *windows;
    double *inverse_spread; /* [measured] of the surprises; 0 for a state without physics */
    double *row_weights;    /* [rows] */
    int physical, count;    /* the unknowns inside the physics come first */
    unknown *unknowns;
    double *point; /* [count] the solution so far */
    double
        *covariance; /* [free_count][free_count] of the best fit, if its errors are independent */
    double *reach;   /* [parameters] half of each one's 95% interval */
    int first_free, free_count;
    bool filtering; /* otherwise measurements are trusted fully */
    int worker_count;
    worker *workers;
    const double *base_residuals;
    gsl_matrix *jacobian;
} problem;

static double logistic(double z)
{
    return 1 / (1 + exp(-z));
}

/* A range of a decade or more is searched in logarithms. */
static bool is_wide(const phorl_parameter *parameter)
{
    return parameter->low > 0 && parameter->high >= 10 * parameter->low;
}

static double parameter_value(const phorl_parameter *parameter, double z)
{
    if (is_wide(parameter))
        return parameter->low * pow(parameter->high / parameter->low, logistic(z));
    return parameter->low + (parameter->high - parameter->low) * logistic(z);
}

static double parameter_position(const phorl_parameter *parameter)
{
    double share =
        is_wide(parameter)
            ? log(parameter->value / parameter->low) / log(parameter->high / parameter->low)
            : (parameter->value - parameter->low) / (parameter->high - parameter->low);
    share = phorl_clamp(share, 0.01, 0.99);
    return log(share / (1 - share));
}

static void decode(const problem *p, worker *own)
{
    for (int i = 0; i < p->count; i++) {
        const unknown *u = &p->unknowns[i];
        double z = own->point[i];
        if (u->role == PARAMETER)
            own->coefficients[u->index] = parameter_value(&p->plant->parameters[u->index], z);
        else if (u->role == TRUST)
            own->trust[u->index] = p->filtering ? 0.02 + 0.98 * logistic(z) : 1;
        else if (u->role == GAIN)
            own->gain[u->index] = u->unit * z;
        else
            own->coefficients[u->index] = u->role == SIZE ? u->unit * exp(z) : z;
    }
    phorl_evaluator_use(&own->observer.stepper.evaluator, own->coefficients);
}

static void find_surprises(const problem *p, worker *own)
{
    decode(p, own);
    for (size_t tile = 0; tile < phorl_tile_count(p->window_count); tile++)
        phorl_observer_follow(&own->observer, p->fitting->log, p->windows + tile * PHORL_TILE,
                              phorl_tile_lanes(p->window_count, tile), own->residuals, NULL);
}

static const double KNEE = 3;

/* Its square is the pseudo-Huber loss, so a spike counts in proportion and not squared. */
static double soften(double residual)
{
    static const double worst = 1e6;
    residual = fabs(residual) < worst ? residual : worst;
    return residual * sqrt(2 / (1 + sqrt(1 + residual * residual / (KNEE * KNEE))));
}

/* The loss's curvature at a softened residual, as a share of what least squares takes it to be. */
static double curvature_share(double softened)
{
    double root = 1 + softened * softened / (2 * KNEE * KNEE);
    return 2 / (root * (root + 1));
}

static size_t residual_count(const problem *p)
{
    return p->rows * (size_t)p->measured + (size_t)p->free_count;
}

static void find_residuals(const problem *p, worker *own)
{
    find_surprises(p, own);
    double *residual = own->residuals;
    for (size_t row = 0; row < p->rows; row++)
        for (int m = 0; m < p->measured; m++, residual++)
            *residual = p->row_weights[row] * soften(*residual * p->inverse_spread[m]);
    for (int i = p->first_free; i < p->first_free + p->free_count; i++)
        *residual++ = firmness[p->unknowns[i].role] * (own->point[i] - p->unknowns[i].anchor);
}

static void move_to(const problem *p, worker *own, const double *free_values)
{
    memcpy(own->point, p->point, sizeof(double) * (size_t)p->count);
    memcpy(own->point + p->first_free, free_values, sizeof(double) * (size_t)p->free_count);
}

/* Even this goes through the parallel loop, so that denormals are treated alike everywhere. */
static void residual_task(void *context, size_t index, int worker_index)
{
    (void)index, (void)worker_index;
    const problem *p = context;
    find_residuals(p, p->workers);
}

static int residuals_for_gsl(const gsl_vector *x, void *context, gsl_vector *residuals)
{
    problem *p = context;
    move_to(p, p->workers, x->data);
    phorl_parallel_for(1, 1, residual_task, p);
    memcpy(residuals->data, p->workers->residuals, sizeof(double) * residual_count(p));
    p->base_residuals = residuals->data;
    return GSL_SUCCESS;
}

static void jacobian_column(void *context, size_t column, int worker_index)
{
    static const double step = 1e-6;
    const problem *p = context;
    worker *own = &p->workers[worker_index];
    move_to(p, own, p->point + p->first_free);
    own->point[(size_t)p->first_free + column] += step;
    find_residuals(p, own);
    for (size_t i = 0; i < residual_count(p); i++)
        p->jacobian->data[i * p->jacobian->tda + column] =
            (own->residuals[i] - p->base_residuals[i]) / step;
}

/* GSL asks for this only at a point that it has accepted and just evaluated. */
static int jacobian_for_gsl(const gsl_vector *x, void *context, gsl_matrix *jacobian)
{
    problem *p = context;
    memcpy(p->point + p->first_free, x->data, sizeof(double) * (size_t)p->free_count);
    p->jacobian = jacobian;
    phorl_parallel_for(p->worker_count, (size_t)p->free_count, jacobian_column, p);
    return GSL_SUCCESS;
}

static phorl_status create_workers(problem *p, const double *coefficients, phorl_arena *arena)
{
    const phorl_plant *plant = p->plant;
    p->worker_count = phorl_worker_count(p->fitting->options->threads, (size_t)p->free_count);
    p->workers = PHORL_NEW(arena, worker, p->worker_count);
    for (int w = 0; w < p->worker_count; w++) {
        worker own = {
            .observer = phorl_observer_create(p->fitting->model, arena),
            .point = phorl_arena_copy(arena, p->point, (size_t)p->count, sizeof(double)),
            .coefficients = phorl_arena_copy(arena, coefficients, (size_t)plant->coefficient_count,
                                             sizeof(double)),
            .trust = PHORL_NEW(arena, double, p->measured),
            .gain = PHORL_NEW(arena, double, plant->hidden_count * p->measured),
            .residuals = PHORL_NEW(arena, double, residual_count(p)),
        };
        PHORL_CHECK_MEMORY(arena, p->fitting->error);
        for (int m = 0; m < p->measured; m++)
            own.trust[m] = 1;
        own.observer.trust = own.trust;
        own.observer.gain = own.gain;
        p->workers[w] = own;
    }
    return PHORL_OK;
}

static bool has_physics(const phorl_plant *plant, int measured)
{
    return plant->callback.step ||
           plant->quantities[plant->observed[measured]].dynamics != PHORL_NO_EQUATION;
}

/* Returns the largest factor by which a spread has shrunk. */
static double measure_spreads(problem *p)
{
    move_to(p, p->workers, p->point + p->first_free);
    find_surprises(p, p->workers);
    double shrinkage = 1;
    for (int m = 0; m < p->measured; m++) {
        const phorl_profile *profile = &p->fitting->profiles[p->plant->observed[m]];
        double sum = 0, cap = 100 * profile->size;
        for (size_t row = 0; row < p->rows; row++)
            sum += fmin(fabs(p->workers->residuals[row * (size_t)p->measured + (size_t)m]), cap);
        double spread = fmax(sqrt(M_PI / 2) * sum / (double)p->rows, 1e-7 * profile->size);
        if (p->inverse_spread[m] > 0)
            shrinkage = fmax(shrinkage, 1 / (spread * p->inverse_spread[m]));
        p->inverse_spread[m] = has_physics(p->plant, m) ? 1 / spread : 0;
    }
    return shrinkage;
}

static double cost_of(const gsl_multifit_nlinear_workspace *solver)
{
    return pow(gsl_blas_dnrm2(gsl_multifit_nlinear_residual(solver)), 2);
}

/* Costs are in units of the noise's variance, so a gain well below 1 means nothing. */
static void descend(gsl_multifit_nlinear_workspace *solver, int iterations)
{
    for (int slow = 0; iterations > 0 && slow < 2; iterations--) {
        double before = cost_of(solver);
        if (gsl_multifit_nlinear_iterate(solver) != GSL_SUCCESS)
            return;
        slow = before - cost_of(solver) < 0.1 + 1e-4 * before ? slow + 1 : 0;
    }
}

/* The same half-width from how far each stretch of the log pulls on a parameter. This one holds
 * when the errors are correlated in time, or larger in some places than in others. */
static double reach_by_stretches(const problem *p, const gsl_multifit_nlinear_workspace *solver,
                                 int parameter)
{
    size_t stretches = PHORL_MIN(PHORL_MAX(p->rows / 32, 4), 24), count = (size_t)p->free_count;
    gsl_vector_view row = gsl_vector_view_array(p->covariance + (size_t)parameter * count, count);
    phorl_tally pulls = {0};
    double assumed = DBL_MIN, actual = DBL_MIN;
    for (size_t stretch = 1, i = 0; stretch <= stretches; stretch++) {
        double pull = 0, leverage = 0;
        for (; i < p->rows * stretch / stretches * (size_t)p->measured; i++) {
            gsl_vector_view slopes = gsl_matrix_row(solver->J, i);
            gsl_blas_ddot(&row.vector, &slopes.vector, &leverage);
            pull += leverage * gsl_vector_get(solver->f, i);
            assumed += leverage * leverage;
            actual += leverage * leverage * curvature_share(gsl_vector_get(solver->f, i));
        }
        phorl_tally_add(&pulls, pull);
    }
    return gsl_cdf_tdist_Pinv(0.975, pulls.count - 1) * phorl_tally_sd(&pulls) * sqrt(pulls.count) *
           assumed / actual;
}

static void find_reaches(problem *p, const gsl_multifit_nlinear_workspace *solver)
{
    size_t count = (size_t)p->free_count;
    gsl_matrix_view view = gsl_matrix_view_array(p->covariance, count, count);
    gsl_blas_dsyrk(CblasLower, CblasTrans, 1, solver->J, 0, &view.matrix);
    bool inverted = gsl_linalg_cholesky_decomp1(&view.matrix) == GSL_SUCCESS &&
                    gsl_linalg_cholesky_invert(&view.matrix) == GSL_SUCCESS;
    if (!inverted)
        gsl_matrix_set_identity(&view.matrix);
    for (int i = 0; i < p->plant->parameter_count; i++)
        p->reach[i] = inverted ? fmax(1.96 * sqrt(p->covariance[i * p->free_count + i]),
                                      reach_by_stretches(p, solver, i))
                               : INFINITY;
}

static phorl_status solve(problem *p, int iterations)
{
    size_t count = (size_t)p->free_count;
    gsl_multifit_nlinear_parameters choices = gsl_multifit_nlinear_default_parameters();
    choices.scale = gsl_multifit_nlinear_scale_levenberg;
    choices.solver = gsl_multifit_nlinear_solver_mcholesky;
    choices.factor_up = 4;
    gsl_multifit_nlinear_workspace *solver =
        gsl_multifit_nlinear_alloc(gsl_multifit_nlinear_trust, &choices, residual_count(p), count);
    if (!solver)
        return PHORL_OUT_OF_MEMORY(p->fitting->error);
    gsl_multifit_nlinear_fdf functions = {residuals_for_gsl, jacobian_for_gsl,
                                          .n = residual_count(p), .p = count, .params = p};
    gsl_vector_view start = gsl_vector_view_array(p->point + p->first_free, count);
    gsl_multifit_nlinear_init(&start.vector, &functions, solver);
    descend(solver, iterations);
    if (p->first_free < p->plant->parameter_count)
        find_reaches(p, solver);
    gsl_multifit_nlinear_free(solver);
    return PHORL_OK;
}

/* Improves the free unknowns, and writes the coefficients of `set`. Only the best fit, set 0,
 * measures the spreads and moves the observer. */
static phorl_status improve(problem *p, int set, int iterations, double *shrinkage)
{
    phorl_model *model = p->fitting->model;
    phorl_arena arena = {0};
    phorl_status status = create_workers(p, model->coefficients, &arena);
    if (status == PHORL_OK) {
        if (set == 0)
            measure_spreads(p);
        status = solve(p, iterations);
    }
    if (status == PHORL_OK) {
        move_to(p, p->workers, p->point + p->first_free);
        decode(p, p->workers);
        memcpy(phorl_coefficient_set(model, set), p->workers->coefficients,
               sizeof(double) * (size_t)p->plant->coefficient_count);
        if (set == 0) {
            *shrinkage = measure_spreads(p);
            memcpy(model->observer_gain, p->workers->gain,
                   sizeof(double) * (size_t)(p->plant->hidden_count * p->measured));
        }
    }
    phorl_arena_free(&arena);
    return status;
}

static phorl_status cut_windows(problem *p)
{
    const phorl_fitting *fitting = p->fitting;
    size_t warmup = (size_t)p->plant->depth + (p->plant->hidden_count > 0 ? 96 : 16);
    size_t affordable = PHORL_MIN(MAX_WINDOWS * WINDOW, MAX_SURPRISES / p->measured + 8 * WINDOW);
    phorl_runs runs = phorl_cut_runs(fitting->log, fitting->split.train, fitting->split.train_count,
                                     p->plant->depth, WINDOW, affordable, fitting->arena);
    p->windows = PHORL_NEW(fitting->arena, phorl_window, runs.count);
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    for (const phorl_segment *run = runs.at; run < runs.at + runs.count; run++) {
        phorl_place start = phorl_piece_start(fitting->log, *run);
        size_t lead = PHORL_MIN(warmup, start.row - start.first);
        start.row -= lead;
        p->windows[p->window_count++] = (phorl_window){start, lead, lead + run->rows - 1, p->rows};
        p->rows += run->rows - 1;
    }
    p->row_weights = PHORL_NEW(fitting->arena, double, p->rows);
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    for (size_t row = 0; row < p->rows; row++)
        p->row_weights[row] = 1;
    return PHORL_OK;
}

static void add_unknown(problem *p, unknown u, double start)
{
    p->point[p->count] = start;
    p->unknowns[p->count++] = u;
}

static void list_unknowns(problem *p)
{
    const phorl_plant *plant = p->plant;
    const double *coefficients = p->fitting->model->coefficients;
    for (int i = 0; i < plant->parameter_count; i++) {
        double position = parameter_position(&plant->parameters[i]);
        add_unknown(p, (unknown){PARAMETER, i, position, 1, plant->parameters[i].name}, position);
    }
    for (int i = 0; i < plant->learned_count; i++) {
        const phorl_learned *term = &plant->learned[i];
        int size = phorl_knob_of_size(plant, i);
        add_unknown(p, (unknown){SIZE, size, 0, coefficients[size], term->name}, 0);
        int first = term->first_coefficient + 2 * term->net.inputs;
        for (int k = first; k < first + (int)term->net.weight_count; k++)
            add_unknown(p, (unknown){WEIGHT, k, coefficients[k], 1, term->name}, coefficients[k]);
    }
    p->physical = p->count;
    const phorl_profile *profiles = p->fitting->profiles;
    for (int m = 0; m < p->measured; m++) {
        if (!has_physics(plant, m))
            continue;
        add_unknown(p, (unknown){TRUST, m, 1, 1, NULL}, 1);
        for (int h = 0; h < plant->hidden_count; h++) {
            double unit = profiles[plant->hidden[h]].size / profiles[plant->observed[m]].size;
            add_unknown(p, (unknown){GAIN, h * p->measured + m, 0, unit, NULL}, 0);
        }
    }
}

/* The first round is a plain one-step fit, which is hard to lead astray. */
static phorl_status fit_best(problem *p)
{
    phorl_fitting *fitting = p->fitting;
    double shrinkage = 1;
    for (int round = p->physical == 0; round < 3 || (round < MAX_ROUNDS && shrinkage > 1.5);
         round++) {
        PHORL_TRY(phorl_report_progress(fitting->options, "fitting the physics",
                                        (double)round / MAX_ROUNDS, fitting->error));
        p->filtering = round > 0;
        p->free_count = p->filtering ? p->count : p->physical;
        if (p->free_count == 0)
            break;
        PHORL_TRY(improve(p, 0, 25, &shrinkage));
        PHORL_TRY(phorl_refresh(fitting));
    }
    return PHORL_OK;
}

/* Each member refits the learned terms to reweighted rows, under a prior with anchors of its own,
 * so that the members differ wherever the log leaves a term open. */
static phorl_status fit_members(problem *p)
{
    phorl_fitting *fitting = p->fitting;
    double *best = phorl_arena_copy(fitting->arena, p->point, (size_t)p->count, sizeof(double));
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    p->first_free = p->plant->parameter_count;
    p->free_count = p->physical - p->first_free;
    for (int set = 1; set < fitting->model->coefficient_sets; set++) {
        PHORL_TRY(phorl_report_progress(fitting->options, "fitting the learned terms",
                                        (set - 1.0) / fitting->model->members, fitting->error));
        phorl_random random = phorl_random_stream(fitting->options->seed, "refit", (uint64_t)set);
        for (size_t row = 0; row < p->rows; row++)
            p->row_weights[row] = sqrt(-log(1 - phorl_random_uniform(&random)));
        for (int i = p->first_free; i < p->physical; i++)
            p->unknowns[i].anchor = (p->point[i] = best[i]) + 0.3 * phorl_random_normal(&random);
        PHORL_TRY(improve(p, set, 6, NULL));
    }
    return PHORL_OK;
}

/* Not if its interval spans most of its range, or is held in only by the parameters' priors. */
static bool is_identifiable(const problem *p, int parameter)
{
    const double *row = p->covariance + parameter * p->free_count;
    double z = p->point[parameter], reach = p->reach[parameter], from_priors = 0;
    for (int k = 0; k < p->plant->parameter_count; k++)
        from_priors += pow(firmness[PARAMETER] * row[k], 2);
    return from_priors < 0.5 * row[parameter] && logistic(z + reach) - logistic(z - reach) < 0.5;
}

/* The names of what can make up for a change in a parameter. */
static json_t *partners_of(const problem *p, int parameter)
{
    const double *row = p->covariance + parameter * p->free_count;
    json_t *partners = json_array();
    const char *last = NULL;
    for (int k = 0; k < p->physical; k++) {
        double correlation = row[k] / sqrt(row[parameter] * p->covariance[k * p->free_count + k]);
        bool pinned = k < p->plant->parameter_count && is_identifiable(p, k);
        if (k != parameter && p->unknowns[k].name != last &&
            fabs(correlation) > (pinned ? 0.9 : 0.2))
            json_array_append_new(partners, json_string(last = p->unknowns[k].name));
    }
    return partners;
}

static void report_parameters(const problem *p)
{
    phorl_model *model = p->fitting->model;
    for (int i = 0; i < p->plant->parameter_count; i++) {
        const phorl_parameter *parameter = &p->plant->parameters[i];
        json_t *entry =
            phorl_json_enter(phorl_json_enter(model->report, "parameters"), parameter->name);
        double z = p->point[i], reach = p->reach[i];
        phorl_json_set(entry, "value", model->coefficients[i]);
        phorl_json_set(entry, "low", parameter_value(parameter, z - reach));
        phorl_json_set(entry, "high", parameter_value(parameter, z + reach));
        json_object_set_new(entry, "identifiable", json_boolean(is_identifiable(p, i)));
        json_object_set_new(entry, "partners",
                            is_identifiable(p, i) ? json_array() : partners_of(p, i));
        if (fabs(logistic(z) - 0.5) > 0.495)
            PHORL_NOTE(model->report, "%s ended at the %s end of its fit range", parameter->name,
                       z > 0 ? "upper" : "lower");
    }
}

phorl_status phorl_calibrate(phorl_fitting *fitting)
{
    const phorl_plant *plant = fitting->model->plant;
    if (plant->coefficient_count == 0 && plant->hidden_count == 0)
        return PHORL_OK;
    problem p = {.fitting = fitting, .plant = plant, .measured = phorl_measured_count(plant)};
    int most = plant->coefficient_count + (1 + plant->hidden_count) * p.measured;
    p.unknowns = PHORL_NEW(fitting->arena, unknown, most);
    p.point = PHORL_NEW(fitting->arena, double, most);
    p.covariance = PHORL_NEW_GRID(fitting->arena, double, most, most);
    p.reach = PHORL_NEW(fitting->arena, double, plant->parameter_count);
    p.inverse_spread = PHORL_NEW(fitting->arena, double, p.measured);
    PHORL_TRY(cut_windows(&p));
    PHORL_TRY(phorl_start_learned(fitting));
    list_unknowns(&p);
    PHORL_TRY(fit_best(&p));
    report_parameters(&p);
    return fit_members(&p);
}
