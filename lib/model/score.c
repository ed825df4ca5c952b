/* How well a fitted model predicts. */
#include "model/predict.h"

#include "base/json.h"
#include "base/statistics.h"

/* `predicted` [log rows][states] is NULL for "no change". */
static double error_of(const phorl_forecast_request *request, const double *predicted,
                       size_t states, int state)
{
    const phorl_log *log = request->log;
    phorl_tally errors = {0};
    for (size_t i = 0; i < request->piece_count; i++) {
        phorl_segment piece = request->pieces[i];
        for (size_t row = piece.first + 1; row < piece.first + piece.rows; row++) {
            size_t origin = request->horizon == 1 ? row - 1 : piece.first;
            double guess = predicted ? predicted[row * states + (size_t)state]
                                     : phorl_readings(log, (int)states, origin)[state];
            phorl_tally_add(&errors, guess - phorl_readings(log, (int)states, row)[state]);
        }
    }
    return errors.count > 0 ? phorl_tally_rms(&errors) : NAN;
}

phorl_status phorl_measure_errors(const phorl_model *model, const phorl_forecast_request *request,
                                  const phorl_options *options, double *errors, phorl_error *error)
{
    const phorl_plant *plant = model->plant;
    phorl_arena arena = {0};
    phorl_prediction prediction = {0};
    phorl_status status = PHORL_OK;
    if (request->predictor != PHORL_BY_NO_CHANGE) {
        prediction.mean = PHORL_NEW_GRID(&arena, double, request->log->rows, plant->states.count);
        status = arena.failed ? PHORL_OUT_OF_MEMORY(error)
                              : phorl_predict(model, request, options, &prediction, error);
    }
    for (int m = 0; m < phorl_measured_count(plant) && status == PHORL_OK; m++)
        errors[m] =
            error_of(request, prediction.mean, (size_t)plant->states.count, plant->observed[m]);
    phorl_arena_free(&arena);
    return status;
}

phorl_status phorl_score(const phorl_model *model, const phorl_log *log,
                         const phorl_segment *pieces, size_t count, const phorl_options *options,
                         json_t *report, phorl_error *error)
{
    static const char *const names[] = {"model", "physics", "no_change"};
    const phorl_plant *plant = model->plant;
    double errors[PHORL_MAX_VARIABLES];
    for (int horizon = 1; horizon >= PHORL_FREE_RUN; horizon--)
        for (phorl_predictor by = PHORL_BY_MODEL; by <= PHORL_BY_NO_CHANGE; by++) {
            if (by == PHORL_BY_PHYSICS && !phorl_has_physics(plant))
                continue;
            phorl_forecast_request request = {log, pieces, count, horizon, 1, by};
            PHORL_TRY(phorl_measure_errors(model, &request, options, errors, error));
            for (int m = 0; m < phorl_measured_count(plant); m++) {
                json_t *state =
                    phorl_json_enter(report, plant->quantities[plant->observed[m]].name);
                phorl_json_set(phorl_json_enter(state, horizon == 1 ? "one_step" : "free_run"),
                               names[by], errors[m]);
            }
        }
    return PHORL_OK;
}
