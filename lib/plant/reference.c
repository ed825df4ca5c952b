#include "plant/reference.h"

#include <gsl/gsl_errno.h>
#include <gsl/gsl_odeiv2.h>
#include <math.h>

/* The second method copes with stiffness, but each of its steps costs far more. */
enum { PLAIN, STIFF, METHODS };
static const unsigned long MOST_STEPS[METHODS] = {1000, 2000};

typedef struct integration {
    const phorl_plant *plant;
    const double *sizes; /* [states] */
    phorl_evaluator evaluator;
    phorl_binding rates;
    phorl_track single;             /* the lane that GSL is integrating, in lane 0 */
    double *state, *nudged, *ahead; /* [states] */
    gsl_odeiv2_driver *drivers[METHODS];
} integration;

static int rates_for_gsl(double time, const double *state, double *rate, void *context)
{
    integration *job = context;
    const phorl_plant *plant = job->plant;
    double *now = phorl_track_at(&job->single, 0, 0), *moving = phorl_track_at(&job->single, 1, 0);
    for (int i = 0; i < plant->states.count; i++)
        moving[i * PHORL_TILE] = state[i];
    moving[plant->elapsed * PHORL_TILE] = now[plant->elapsed * PHORL_TILE] + time;
    const double *const *rates = phorl_evaluate(&job->evaluator, &job->rates, now, moving);
    for (int i = 0; i < plant->states.count; i++)
        if (!isfinite(rate[i] = rates[i][0]))
            return GSL_EDOM; /* GSL then tries a shorter step */
    return GSL_SUCCESS;
}

/* By differences, so that the reference shares no derivative with the steps that it judges. */
static int jacobian_for_gsl(double time, const double *state, double *jacobian, double *drift,
                            void *context)
{
    integration *job = context;
    int states = job->plant->states.count;
    double *here = drift, moment = 1e-8 * job->plant->schema.dt;
    int status = rates_for_gsl(time, state, here, job);
    memcpy(job->nudged, state, (size_t)states * sizeof *state);
    for (int column = 0; column < states && status == GSL_SUCCESS; column++) {
        double nudge = 1e-8 * fmax(fabs(state[column]), 1e-3 * job->sizes[column]);
        job->nudged[column] += nudge;
        status = rates_for_gsl(time, job->nudged, job->ahead, job);
        job->nudged[column] = state[column];
        for (int row = 0; row < states; row++)
            jacobian[row * states + column] = (job->ahead[row] - here[row]) / nudge;
    }
    if (status == GSL_SUCCESS)
        status = rates_for_gsl(time + moment, state, job->ahead, job);
    for (int row = 0; row < states; row++)
        drift[row] = (job->ahead[row] - here[row]) / moment;
    return status;
}

static bool integrate_with(integration *job, gsl_odeiv2_driver *driver)
{
    double time = 0, dt = job->plant->schema.dt;
    PHORL_FOR_SPAN (i, job->plant->states)
        job->state[i] = *phorl_track_at(&job->single, 0, i);
    gsl_odeiv2_driver_reset_hstart(driver, dt / 8);
    return gsl_odeiv2_driver_apply(driver, &time, dt, job->state) == GSL_SUCCESS;
}

static void integrate_lane(integration *job, const double *now, int lane, double *reached)
{
    const phorl_plant *plant = job->plant;
    double *single = phorl_track_at(&job->single, 0, 0);
    for (int i = -plant->depth * plant->width; i < plant->width; i++)
        single[i * PHORL_TILE] = now[i * PHORL_TILE + lane];
    bool finished =
        integrate_with(job, job->drivers[PLAIN]) || integrate_with(job, job->drivers[STIFF]);
    PHORL_FOR_SPAN (i, plant->states)
        reached[i * PHORL_TILE + lane] = finished ? job->state[i] : NAN;
}

static bool open_drivers(integration *job, const gsl_odeiv2_system *system, double accuracy)
{
    const gsl_odeiv2_step_type *types[METHODS] = {gsl_odeiv2_step_rkck, gsl_odeiv2_step_bsimp};
    for (int method = 0; method < METHODS; method++) {
        job->drivers[method] = gsl_odeiv2_driver_alloc_scaled_new(
            system, types[method], job->plant->schema.dt, accuracy, accuracy, 1, 0, job->sizes);
        if (!job->drivers[method])
            return false;
        gsl_odeiv2_driver_set_nmax(job->drivers[method], MOST_STEPS[method]);
    }
    return true;
}

phorl_status phorl_integrate_reference(const phorl_plant *plant, const double *coefficients,
                                       const double *now, int lanes, const double *sizes,
                                       double accuracy, double *reached, phorl_error *error)
{
    phorl_arena arena = {0};
    int states = plant->states.count;
    integration job = {plant,
                       sizes,
                       phorl_evaluator_create(plant, &arena),
                       phorl_binding_create(&plant->rates, &arena),
                       phorl_track_create(plant->width, plant->depth, 1, &arena),
                       .state = PHORL_NEW(&arena, double, states),
                       .nudged = PHORL_NEW(&arena, double, states),
                       .ahead = PHORL_NEW(&arena, double, states)};
    gsl_odeiv2_system system = {rates_for_gsl, jacobian_for_gsl, (size_t)states, &job};
    bool ready = !arena.failed && open_drivers(&job, &system, accuracy);
    job.evaluator.lanes = 1;
    if (ready)
        phorl_evaluator_use(&job.evaluator, coefficients);
    for (int lane = 0; lane < lanes && ready; lane++)
        integrate_lane(&job, now, lane, reached);
    for (int method = 0; method < METHODS && job.drivers[method]; method++)
        gsl_odeiv2_driver_free(job.drivers[method]);
    phorl_arena_free(&arena);
    return ready ? PHORL_OK : PHORL_OUT_OF_MEMORY(error);
}
