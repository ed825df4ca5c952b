/* Choosing the number of Runge-Kutta sub-steps by their measured error. */
#include "plant/physics.h"

#include <gsl/gsl_errno.h>
#include <gsl/gsl_odeiv2.h>
#include <math.h>

enum { MAX_REFERENCE_STEPS = 2000 };

typedef struct trial {
    const phorl_plant *plant;
    const double *coefficients, *now;
    int lanes;
    phorl_arena arena;
    phorl_evaluator evaluator;
    phorl_binding rates;
    phorl_track single; /* the lane that GSL is integrating, in lane 0 */
    double *exact;      /* [states][PHORL_TILE]; NaN in a lane that GSL could not finish */
    double *typical;    /* [states] root-mean-square step */
    int unfinished;     /* lanes with finite rates that GSL gave up on */
} trial;

static int rates_for_gsl(double time, const double *state, double *rate, void *context)
{
    trial *t = context;
    const phorl_plant *plant = t->plant;
    double *now = phorl_track_at(&t->single, 0, 0), *moving = phorl_track_at(&t->single, 1, 0);
    for (int i = 0; i < plant->states.count; i++)
        moving[i * PHORL_TILE] = state[i];
    moving[plant->elapsed * PHORL_TILE] = now[plant->elapsed * PHORL_TILE] + time;
    const double *const *rates = phorl_evaluate(&t->evaluator, &t->rates, now, moving);
    for (int i = 0; i < plant->states.count; i++)
        if (!isfinite(rate[i] = rates[i][0]))
            return GSL_EDOM; /* GSL then tries a shorter step */
    return GSL_SUCCESS;
}

static void integrate_lane(trial *t, gsl_odeiv2_driver *driver, int lane, double *state)
{
    const phorl_plant *plant = t->plant;
    double *now = phorl_track_at(&t->single, 0, 0);
    for (int i = -plant->depth * plant->width; i < plant->width; i++)
        now[i * PHORL_TILE] = t->now[i * PHORL_TILE + lane];
    for (int i = 0; i < plant->states.count; i++)
        state[i] = now[i * PHORL_TILE];
    double time = 0;
    gsl_odeiv2_driver_reset_hstart(driver, plant->schema.dt / 8);
    int status = gsl_odeiv2_driver_apply(driver, &time, plant->schema.dt, state);
    t->unfinished += status == GSL_EMAXITER;
    for (int i = 0; i < plant->states.count; i++)
        t->exact[i * PHORL_TILE + lane] = status == GSL_SUCCESS ? state[i] : NAN;
}

static phorl_status integrate_exactly(trial *t, double tolerance, phorl_error *error)
{
    int states = t->plant->states.count;
    double *state = PHORL_NEW(&t->arena, double, states);
    double *sizes = PHORL_NEW(&t->arena, double, states);
    PHORL_CHECK_MEMORY(&t->arena, error);
    for (int i = 0; i < states; i++) {
        sizes[i] = 1e-12;
        for (int lane = 0; lane < t->lanes; lane++)
            sizes[i] = fmax(sizes[i], fabs(t->now[i * PHORL_TILE + lane]));
    }
    gsl_odeiv2_system system = {rates_for_gsl, NULL, (size_t)states, t};
    double accuracy = fmax(1e-6 * tolerance, 1e-13);
    gsl_odeiv2_driver *driver = gsl_odeiv2_driver_alloc_scaled_new(
        &system, gsl_odeiv2_step_rkck, t->plant->schema.dt, accuracy, accuracy, 1, 0, sizes);
    if (!driver)
        return PHORL_OUT_OF_MEMORY(error);
    gsl_odeiv2_driver_set_nmax(driver, MAX_REFERENCE_STEPS);
    for (int lane = 0; lane < t->lanes; lane++)
        integrate_lane(t, driver, lane, state);
    gsl_odeiv2_driver_free(driver);
    for (int i = 0; i < states; i++) {
        double squares = 0;
        for (int at = i * PHORL_TILE; at < i * PHORL_TILE + t->lanes; at++)
            squares += isnan(t->exact[at]) ? 0 : pow(t->exact[at] - t->now[at], 2);
        t->typical[i] = fmax(sqrt(squares / t->lanes), 1e-6 * sizes[i]);
    }
    return PHORL_OK;
}

/* The worst state's root-mean-square error, as a share of its typical step. */
static double measure(trial *t, int substeps)
{
    const phorl_plant *plant = t->plant;
    phorl_arena arena = {0};
    phorl_stepper stepper = phorl_stepper_create(plant, substeps, &arena);
    double *next = PHORL_NEW_GRID(&arena, double, plant->states.count, PHORL_TILE), worst = 0;
    t->arena.failed |= arena.failed;
    if (!arena.failed) {
        phorl_evaluator_use(&stepper.evaluator, t->coefficients);
        phorl_physics_step(&stepper, t->now, next);
    }
    for (int i = 0; i < plant->states.count && !arena.failed; i++) {
        double squares = 0;
        for (int at = i * PHORL_TILE; at < i * PHORL_TILE + t->lanes; at++)
            squares += isnan(t->exact[at]) ? 0 : pow(next[at] - t->exact[at], 2);
        double share = isnan(squares) ? INFINITY : sqrt(squares / t->lanes) / t->typical[i];
        if (plant->quantities[i].dynamics == PHORL_RATE)
            worst = fmax(worst, share);
    }
    phorl_arena_free(&arena);
    return worst;
}

/* The state whose rate answers most strongly to the state itself. */
static int fastest_state(trial *t)
{
    const phorl_plant *plant = t->plant;
    phorl_track sums = phorl_track_create(plant->width, plant->depth, 1, &t->arena);
    double *seeds = PHORL_NEW_GRID(&t->arena, double, plant->states.count, PHORL_TILE);
    double highest = -1;
    int fastest = 0;
    t->evaluator.lanes = t->lanes;
    for (int i = 0; i < plant->states.count && !t->arena.failed; i++) {
        double *slopes = phorl_track_at(&sums, 1, i), speed = 0;
        phorl_lanes_fill(slopes, 0, 1);
        phorl_lanes_fill(seeds + i * PHORL_TILE, 1, 1);
        phorl_evaluate_adjoint(&t->evaluator, &t->rates, t->now, t->now, seeds,
                               phorl_track_at(&sums, 0, 0), phorl_track_at(&sums, 1, 0));
        phorl_lanes_fill(seeds + i * PHORL_TILE, 0, 1);
        for (int lane = 0; lane < t->lanes; lane++)
            speed = fmax(speed, fabs(slopes[lane]));
        if (plant->quantities[i].dynamics == PHORL_RATE && speed > highest) {
            highest = speed;
            fastest = i;
        }
    }
    return fastest;
}

/* About a third more, with the limit itself tried last. */
static int more_than(int substeps)
{
    int more = substeps + (substeps + 2) / 3;
    return substeps < PHORL_MAX_SUBSTEPS ? PHORL_MIN(more, PHORL_MAX_SUBSTEPS) : more;
}

static phorl_status search(trial *t, double tolerance, int *substeps, phorl_error *error)
{
    PHORL_CHECK_MEMORY(&t->arena, error);
    phorl_evaluator_use(&t->evaluator, t->coefficients);
    t->evaluator.lanes = 1;
    PHORL_TRY(integrate_exactly(t, tolerance, error));
    bool has_reference = 2 * t->unfinished <= t->lanes;
    for (*substeps = 1; has_reference && *substeps <= PHORL_MAX_SUBSTEPS;
         *substeps = more_than(*substeps)) {
        /* A rate with a jump converges slowly, so the demand eases as the cost rises. */
        double allowed = tolerance * fmax(1, pow(*substeps / 16.0, 2));
        double share = measure(t, *substeps);
        PHORL_CHECK_MEMORY(&t->arena, error);
        if (share <= fmin(allowed, 0.02))
            return PHORL_OK;
    }
    const phorl_quantity *fastest = &t->plant->quantities[fastest_state(t)];
    return PHORL_REFUSE(error,
                        "%sthe rates are too stiff to integrate in %d sub-steps a sample; check "
                        "time_unit and the parameters, or write '%s' as an equilibrium",
                        fastest->place, PHORL_MAX_SUBSTEPS, fastest->name);
}

phorl_status phorl_choose_substeps(const phorl_plant *plant, const double *coefficients,
                                   const double *now, int lanes, double tolerance, int *substeps,
                                   phorl_error *error)
{
    *substeps = 0;
    if (!plant->has_rates)
        return PHORL_OK;
    trial t = {.plant = plant, .coefficients = coefficients, .now = now, .lanes = lanes};
    t.evaluator = phorl_evaluator_create(plant, &t.arena);
    t.rates = phorl_binding_create(&plant->rates, &t.arena);
    t.single = phorl_track_create(plant->width, plant->depth, 1, &t.arena);
    t.exact = PHORL_NEW_GRID(&t.arena, double, plant->states.count, PHORL_TILE);
    t.typical = PHORL_NEW(&t.arena, double, plant->states.count);
    phorl_status status = search(&t, tolerance, substeps, error);
    phorl_arena_free(&t.arena);
    return status;
}
