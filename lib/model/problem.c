#include "model/problem.h"

#include "base/parallel.h"

#include <float.h>
#include <gsl/gsl_blas.h>
#include <gsl/gsl_cdf.h>
#include <gsl/gsl_linalg.h>
#include <gsl/gsl_multifit_nlinear.h>

typedef struct worker {
    phorl_observer observer;
    phorl_sensing *sensing;
    double *point, *coefficients, *gain, *residuals;
} worker;

/* One solve, or one look at the surprises. */
typedef struct attempt {
    phorl_problem *problem;
    const phorl_trials *trials;
    phorl_span moving;
    size_t surprise_count, residual_count; /* the priors follow the surprises */
    int worker_count;
    worker *workers;
    const double *base_residuals;
    gsl_matrix *jacobian;
    phorl_arena arena;
} attempt;

/* ---- The unknowns ---- */

double phorl_firmness(const phorl_unknown *unknown)
{
    static const double by_role[] = {
        [PHORL_PARAMETER] = 0.3,     [PHORL_TERM_SIZE] = 0.3, [PHORL_TERM_WEIGHT] = 0.7,
        [PHORL_SIGNED_WEIGHT] = 0.5, [PHORL_TRUST] = 0.3,     [PHORL_GAIN] = 2};
    return by_role[unknown->role];
}

static void add_unknown(phorl_problem *p, phorl_unknown unknown)
{
    p->point[p->count] = unknown.anchor;
    p->unknowns[p->count++] = unknown;
}

/* A term is monotonic in an argument if its outer weights are positive, and the inner ones on that
 * argument have one sign. Returns the sign that a weight must have, or 0. */
static int weight_sign(const phorl_learned *term, size_t weight)
{
    const phorl_net *net = &term->net;
    bool any = false;
    for (int k = 0; k < net->inputs; k++)
        any |= term->trends[k] != 0;
    if (weight < net->bias[0])
        return term->trends[weight % (size_t)net->inputs];
    return any && weight >= net->matrix[1] && weight < net->bias[1];
}

static void add_term(phorl_problem *p, int index)
{
    const phorl_learned *term = &p->plant->learned[index];
    const double *coefficients = p->fitting->model->coefficients;
    int size = phorl_knob_of_size(p->plant, index),
        at = term->first_coefficient + 2 * term->net.inputs;
    add_unknown(p, (phorl_unknown){PHORL_TERM_SIZE, size, 0, coefficients[size], term->name});
    for (size_t weight = 0; weight < term->net.weight_count; weight++, at++) {
        int sign = weight_sign(term, weight);
        add_unknown(
            p, sign ? (phorl_unknown){PHORL_SIGNED_WEIGHT, at,
                                      log(expm1(fabs(coefficients[at]) + 0.05)), sign, term->name}
                    : (phorl_unknown){PHORL_TERM_WEIGHT, at, coefficients[at], 1, term->name});
    }
}

static bool has_physics(const phorl_plant *plant, int gauge)
{
    return plant->callback.step || plant->quantities[plant->gauges[gauge]].hidden ||
           plant->quantities[plant->gauges[gauge]].dynamics != PHORL_NO_EQUATION;
}

static void add_gauge(phorl_problem *p, int gauge)
{
    const phorl_plant *plant = p->plant;
    const phorl_profile *profiles = p->fitting->profiles;
    add_unknown(p, (phorl_unknown){PHORL_TRUST, gauge, 1, 1, NULL});
    for (int h = 0; h < plant->hidden_count; h++)
        if (plant->hidden[h] != plant->gauges[gauge])
            add_unknown(p, (phorl_unknown){PHORL_GAIN, h * plant->gauge_count + gauge, 0,
                                           profiles[plant->hidden[h]].size /
                                               profiles[plant->gauges[gauge]].size,
                                           NULL});
}

phorl_problem phorl_problem_create(phorl_fitting *fitting)
{
    const phorl_plant *plant = fitting->model->plant;
    int most = plant->coefficient_count + (1 + plant->hidden_count) * plant->gauge_count;
    phorl_problem p = {fitting,
                       plant,
                       .unknowns = PHORL_NEW(fitting->arena, phorl_unknown, most),
                       .point = PHORL_NEW(fitting->arena, double, most),
                       .covariance = PHORL_NEW_GRID(fitting->arena, double, most, most),
                       .reach = PHORL_NEW(fitting->arena, double, plant->parameter_count)};
    if (fitting->arena->failed)
        return p;
    for (int i = 0; i < plant->parameter_count; i++)
        add_unknown(&p, (phorl_unknown){PHORL_PARAMETER, i,
                                        phorl_parameter_position(&plant->parameters[i]), 1,
                                        plant->parameters[i].name});
    for (int i = 0; i < plant->learned_count; i++)
        add_term(&p, i);
    p.physical = p.count;
    for (int g = 0; g < plant->gauge_count; g++)
        if (has_physics(plant, g))
            add_gauge(&p, g);
    return p;
}

static double value_of(const phorl_problem *p, const phorl_unknown *u, double z)
{
    switch (u->role) {
    case PHORL_PARAMETER:
        return phorl_parameter_value(&p->plant->parameters[u->index], z);
    case PHORL_TERM_SIZE:
        return u->unit * exp(z);
    case PHORL_SIGNED_WEIGHT:
        return u->unit * (fmax(z, 0) + log1p(exp(-fabs(z))));
    case PHORL_TRUST:
        return p->filtering ? 0.02 + 0.98 * phorl_logistic(z) : 1;
    default:
        return u->unit * z;
    }
}

void phorl_problem_store(const phorl_problem *p, int set)
{
    const phorl_model *model = p->fitting->model;
    double *coefficients = phorl_coefficient_set(model, set);
    memmove(coefficients, model->coefficients,
            sizeof(double) * (size_t)p->plant->coefficient_count);
    for (int i = 0; i < (set == 0 ? p->count : p->physical); i++) {
        const phorl_unknown *u = &p->unknowns[i];
        *(u->role == PHORL_GAIN                       ? &model->observer_gain[u->index]
          : u->role != PHORL_TRUST                    ? &coefficients[u->index]
          : u->index < phorl_measured_count(p->plant) ? &p->fitting->trusts[u->index]
                                                      : &model->sensing[u->index].trust) =
            value_of(p, u, p->point[i]);
    }
}

/* ---- The surprises ---- */

phorl_trials phorl_trials_create(const phorl_problem *p, bool held_out, size_t length, size_t most,
                                 phorl_observing observing)
{
    const phorl_fitting *fitting = p->fitting;
    const phorl_split *split = &fitting->split;
    size_t warmup = (size_t)p->plant->depth + (p->plant->hidden_count > 0 ? 64 : 16);
    phorl_runs runs = phorl_cut_runs(fitting->log, held_out ? split->held : split->train,
                                     held_out ? split->held_count : split->train_count,
                                     p->plant->depth, length, most, fitting->arena);
    phorl_trials t = {.windows = PHORL_NEW(fitting->arena, phorl_window, runs.count),
                      .observing = observing,
                      .spreads = PHORL_NEW(fitting->arena, double, p->plant->gauge_count)};
    for (size_t i = 0; i < runs.count && t.windows; i++) {
        phorl_segment run = runs.at[i];
        const phorl_segment *segment = phorl_segment_at(fitting->log, run.first);
        size_t lead = PHORL_MIN(warmup, run.first - segment->first);
        t.windows[t.count++] =
            (phorl_window){segment, run.first - lead, lead, lead + run.rows - 1, t.rows};
        t.rows += run.rows - 1;
    }
    t.row_weights = PHORL_NEW(fitting->arena, double, t.rows);
    for (size_t row = 0; row < t.rows && t.row_weights; row++)
        t.row_weights[row] = 1;
    return t;
}

static void find_surprises(const attempt *a, worker *own)
{
    const phorl_problem *p = a->problem;
    const phorl_trials *t = a->trials;
    for (int i = 0; i < p->count; i++) {
        const phorl_unknown *u = &p->unknowns[i];
        *(u->role == PHORL_GAIN    ? &own->gain[u->index]
          : u->role == PHORL_TRUST ? &own->sensing[u->index].trust
                                   : &own->coefficients[u->index]) = value_of(p, u, own->point[i]);
    }
    phorl_evaluator_use(&own->observer.stepper.evaluator, own->coefficients);
    own->observer.volume = 0;
    for (size_t first = 0, room = phorl_observer_room(&own->observer); first < t->count;
         first += room)
        phorl_observer_follow(&own->observer, p->fitting->log, t->windows + first,
                              (int)PHORL_MIN(room, t->count - first), own->residuals, NULL);
    /* As in the likelihood. Without this, an unstable observer would make every surprise small. */
    double factor = exp(own->observer.volume / (double)a->surprise_count);
    for (size_t i = 0; i < a->surprise_count && factor != 1; i++)
        own->residuals[i] *= factor;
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

static void find_residuals(const attempt *a, worker *own)
{
    const phorl_problem *p = a->problem;
    const phorl_trials *t = a->trials;
    find_surprises(a, own);
    double *residual = own->residuals;
    for (size_t row = 0; row < t->rows; row++)
        for (int g = 0; g < p->plant->gauge_count; g++, residual++)
            *residual =
                t->spreads[g] > 0 ? t->row_weights[row] * soften(*residual / t->spreads[g]) : 0;
    PHORL_FOR_SPAN (i, a->moving)
        *residual++ = phorl_firmness(&p->unknowns[i]) * (own->point[i] - p->unknowns[i].anchor);
}

static void move_to(const attempt *a, worker *own, const double *moved)
{
    memcpy(own->point, a->problem->point, sizeof(double) * (size_t)a->problem->count);
    memcpy(own->point + a->moving.first, moved, sizeof(double) * (size_t)a->moving.count);
}

static phorl_status create_workers(attempt *a)
{
    const phorl_problem *p = a->problem;
    const phorl_model *model = p->fitting->model;
    size_t gauges = (size_t)p->plant->gauge_count;
    phorl_arena *arena = &a->arena;
    a->surprise_count = a->trials->rows * gauges;
    a->residual_count = a->surprise_count + (size_t)a->moving.count;
    a->worker_count = phorl_worker_count(p->fitting->options->threads, (size_t)a->moving.count + 1);
    a->workers = PHORL_NEW(arena, worker, a->worker_count);
    for (int w = 0; w < a->worker_count; w++) {
        worker own = {
            phorl_observer_create(model, arena),
            phorl_arena_copy(arena, model->sensing, gauges, sizeof(phorl_sensing)),
            phorl_arena_copy(arena, p->point, (size_t)p->count, sizeof(double)),
            phorl_arena_copy(arena, model->coefficients, (size_t)p->plant->coefficient_count,
                             sizeof(double)),
            phorl_arena_copy(arena, model->observer_gain, (size_t)p->plant->hidden_count,
                             gauges * sizeof(double)),
            PHORL_NEW(arena, double, a->residual_count),
        };
        PHORL_CHECK_MEMORY(arena, p->fitting->error);
        for (size_t g = 0; g < gauges; g++)
            own.sensing[g].spread = a->trials->spreads[g];
        own.observer.sensing = own.sensing;
        own.observer.gain = own.gain;
        own.observer.observing = a->trials->observing;
        a->workers[w] = own;
    }
    return PHORL_OK;
}

/* From the mean size, which a spike sways little. A row without a reading has no surprise. */
static double spread_of(const attempt *a, int gauge)
{
    const phorl_plant *plant = a->problem->plant;
    double size = a->problem->fitting->profiles[plant->gauges[gauge]].size, sum = 0, count = 0;
    bool sparse = plant->quantities[plant->gauges[gauge]].hidden;
    for (size_t at = (size_t)gauge; at < a->surprise_count; at += (size_t)plant->gauge_count) {
        double surprise = fabs(a->workers->residuals[at]);
        sum += sparse && isfinite(surprise) ? surprise : fmin(surprise, 100 * size);
        count += !sparse || surprise != 0;
    }
    return has_physics(plant, gauge) && count > 0 ? fmax(sqrt(M_PI / 2) * sum / count, 1e-7 * size)
                                                  : 0;
}

phorl_status phorl_problem_measure(phorl_problem *p, phorl_trials *trials)
{
    attempt a = {p, trials, .moving = {0}};
    phorl_status status = create_workers(&a);
    if (status == PHORL_OK) {
        find_surprises(&a, a.workers);
        for (int g = 0; g < p->plant->gauge_count; g++)
            trials->spreads[g] = spread_of(&a, g);
    }
    phorl_arena_free(&a.arena);
    return status;
}

/* ---- The solver ---- */

/* Even this goes through the parallel loop, so that denormals are treated alike everywhere. */
static void residual_task(void *context, size_t index, int worker_index)
{
    (void)index, (void)worker_index;
    const attempt *a = context;
    find_residuals(a, a->workers);
}

static int residuals_for_gsl(const gsl_vector *x, void *context, gsl_vector *residuals)
{
    attempt *a = context;
    move_to(a, a->workers, x->data);
    phorl_parallel_for(1, 1, residual_task, a);
    memcpy(residuals->data, a->workers->residuals, sizeof(double) * a->residual_count);
    a->base_residuals = residuals->data;
    return GSL_SUCCESS;
}

static void jacobian_column(void *context, size_t column, int worker_index)
{
    static const double step = 1e-6;
    const attempt *a = context;
    worker *own = &a->workers[worker_index];
    move_to(a, own, a->problem->point + a->moving.first);
    own->point[(size_t)a->moving.first + column] += step;
    find_residuals(a, own);
    for (size_t i = 0; i < a->residual_count; i++)
        a->jacobian->data[i * a->jacobian->tda + column] =
            (own->residuals[i] - a->base_residuals[i]) / step;
}

/* GSL asks for this only at a point that it has accepted and just evaluated. */
static int jacobian_for_gsl(const gsl_vector *x, void *context, gsl_matrix *jacobian)
{
    attempt *a = context;
    memcpy(a->problem->point + a->moving.first, x->data, sizeof(double) * (size_t)a->moving.count);
    a->jacobian = jacobian;
    phorl_parallel_for(a->worker_count, (size_t)a->moving.count, jacobian_column, a);
    return GSL_SUCCESS;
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
static double reach_by_stretches(const attempt *a, const gsl_multifit_nlinear_workspace *solver,
                                 int parameter)
{
    const phorl_problem *p = a->problem;
    size_t rows = a->trials->rows, count = (size_t)p->covered;
    size_t stretches = PHORL_MIN(PHORL_MAX(rows / 32, 4), 24);
    gsl_vector_view row = gsl_vector_view_array(p->covariance + (size_t)parameter * count, count);
    phorl_tally pulls = {0};
    double assumed = DBL_MIN, actual = DBL_MIN;
    for (size_t stretch = 1, i = 0; stretch <= stretches; stretch++) {
        double pull = 0, leverage = 0;
        for (; i < rows * stretch / stretches * (size_t)p->plant->gauge_count; i++) {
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

static void find_reaches(const attempt *a, const gsl_multifit_nlinear_workspace *solver)
{
    phorl_problem *p = a->problem;
    size_t count = (size_t)(p->covered = a->moving.count);
    gsl_matrix_view view = gsl_matrix_view_array(p->covariance, count, count);
    gsl_blas_dsyrk(CblasLower, CblasTrans, 1, solver->J, 0, &view.matrix);
    bool inverted = gsl_linalg_cholesky_decomp1(&view.matrix) == GSL_SUCCESS &&
                    gsl_linalg_cholesky_invert(&view.matrix) == GSL_SUCCESS;
    if (!inverted)
        gsl_matrix_set_identity(&view.matrix);
    for (int i = 0; i < p->plant->parameter_count; i++)
        p->reach[i] = inverted ? fmax(1.96 * sqrt(p->covariance[i * p->covered + i]),
                                      reach_by_stretches(a, solver, i))
                               : INFINITY;
}

static phorl_status solve(attempt *a, int iterations, double *cost)
{
    size_t count = (size_t)a->moving.count;
    gsl_multifit_nlinear_parameters choices = gsl_multifit_nlinear_default_parameters();
    choices.scale = gsl_multifit_nlinear_scale_levenberg;
    choices.solver = gsl_multifit_nlinear_solver_mcholesky;
    choices.factor_up = 4;
    gsl_multifit_nlinear_workspace *solver =
        gsl_multifit_nlinear_alloc(gsl_multifit_nlinear_trust, &choices, a->residual_count, count);
    if (!solver)
        return PHORL_OUT_OF_MEMORY(a->problem->fitting->error);
    gsl_multifit_nlinear_fdf functions = {residuals_for_gsl, jacobian_for_gsl,
                                          .n = a->residual_count, .p = count, .params = a};
    gsl_vector_view start = gsl_vector_view_array(a->problem->point + a->moving.first, count);
    gsl_multifit_nlinear_init(&start.vector, &functions, solver);
    descend(solver, iterations);
    if (a->moving.first < a->problem->plant->parameter_count)
        find_reaches(a, solver);
    if (cost)
        *cost = cost_of(solver);
    gsl_multifit_nlinear_free(solver);
    return PHORL_OK;
}

phorl_status phorl_problem_solve(phorl_problem *p, const phorl_trials *trials, phorl_span moving,
                                 int iterations, double *cost)
{
    if (moving.count == 0)
        return PHORL_OK;
    attempt a = {p, trials, .moving = moving};
    phorl_status status = create_workers(&a);
    if (status == PHORL_OK)
        status = solve(&a, iterations, cost);
    phorl_arena_free(&a.arena);
    return status;
}
