/* Whether the residual earns its place beside the physics.
 *
 * A log's slow errors are few, however many rows it has, and a residual can fit them by chance: it
 * then runs free better through the log, held-out blocks included, and worse on any other day. So
 * it must gain more than Akaike's criterion expects of chance, by the count of independent errors.
 */
#include "model/fitting.h"

#include "model/predict.h"

enum { RUN = 1000, MOST_ROWS = 6000, SETTLING = 30 };

/* About how many ways a residual has of bending one state's long runs. */
static const double FREEDOM = 8;

/* Lists one state's errors in time order, and returns their count. */
static size_t list_errors(const phorl_forecast_request *runs, const double *predicted, int states,
                          int state, double *errors)
{
    size_t count = 0;
    for (const phorl_segment *run = runs->pieces; run < runs->pieces + runs->piece_count; run++)
        for (size_t row = run->first + (size_t)runs->warmup; row < run->first + run->rows; row++)
            errors[count++] = predicted[row * (size_t)states + (size_t)state] -
                              phorl_readings(runs->log, states, row)[state];
    return count;
}

static double covariance(const double *errors, size_t count, size_t lag)
{
    double sum = 0;
    for (size_t i = lag; i < count; i++)
        sum += errors[i] * errors[i - lag];
    return sum / (double)count;
}

/* The rows that make one independent error: the autocorrelation's sum, up to its first zero. */
static double persistence(const double *errors, size_t count)
{
    double variance = covariance(errors, count, 0), sum = 1;
    for (size_t lag = 1, stride = 1; lag < count / 4; lag += stride, stride = 1 + lag / 8) {
        double correlation = covariance(errors, count, lag) / variance;
        if (!(correlation > 0))
            break;
        sum += 2 * (double)stride * correlation;
    }
    return sum;
}

/* The sum over the measured states of the logarithm of the error's variance, and for the model, of
 * what chance could have taken from that. */
static phorl_status charge(const phorl_fitting *fitting, const phorl_forecast_request *runs,
                           phorl_arena *arena, double *total)
{
    const phorl_model *model = fitting->model;
    int states = model->plant->states.count;
    phorl_prediction out = {.mean = PHORL_NEW_GRID(arena, double, fitting->log->rows, states)};
    double *errors = PHORL_NEW(arena, double, MOST_ROWS + 2 * RUN);
    PHORL_CHECK_MEMORY(arena, fitting->error);
    PHORL_TRY(phorl_predict(model, runs, fitting->options, &out, fitting->error));
    for (int m = 0; m < phorl_measured_count(model->plant); m++) {
        size_t count = list_errors(runs, out.mean, states, model->plant->observed[m], errors);
        *total += log(covariance(errors, count, 0) + pow(1e-3 * model->typical[m], 2));
        if (runs->predictor == PHORL_BY_MODEL)
            *total += fmin(2 * FREEDOM * persistence(errors, count) / (double)count, 1.5);
    }
    return PHORL_OK;
}

static bool has_all_equations(const phorl_plant *plant)
{
    PHORL_FOR_SPAN (state, plant->states)
        if (plant->quantities[state].dynamics == PHORL_NO_EQUATION && !plant->callback.step)
            return false;
    return true;
}

phorl_status phorl_weigh_residual(const phorl_fitting *fitting, bool *merited)
{
    const phorl_log *log = fitting->log;
    *merited = true;
    if (!has_all_equations(fitting->model->plant))
        return PHORL_OK;
    phorl_arena arena = {0};
    phorl_runs runs =
        phorl_cut_runs(log, log->segments, log->segment_count, 0, RUN, MOST_ROWS, &arena);
    phorl_forecast_request request = {log, runs.at, runs.count, .horizon = PHORL_FREE_RUN,
                                      .warmup =
                                          fitting->model->plant->hidden_count > 0 ? SETTLING : 1};
    double with = 0, without = 0;
    phorl_status status = charge(fitting, &request, &arena, &with);
    request.predictor = PHORL_BY_PHYSICS;
    if (status == PHORL_OK)
        status = charge(fitting, &request, &arena, &without);
    *merited = !isfinite(without) || with < without;
    phorl_arena_free(&arena);
    return status;
}
