/* The fitted physics against "no change", on rows that it was not fitted to. */
#include "diagnose/findings.h"

#include "model/predict.h"

enum { MANY_STEPS = 20, RUN = 256, MOST_STEPS = 1 << 16 };

static json_t *score_state(const phorl_forecast_request *request, const double *predicted,
                           size_t states, int state)
{
    phorl_tally errors = {0}, changes = {0}, levels = {0};
    size_t steps = (size_t)request->horizon;
    for (const phorl_segment *run = request->pieces; run < request->pieces + request->piece_count;
         run++)
        for (size_t row = run->first + steps; row < run->first + run->rows; row++) {
            double measured = phorl_readings(request->log, (int)states, row)[state];
            phorl_tally_add(&errors, predicted[row * states + (size_t)state] - measured);
            phorl_tally_add(
                &changes, measured - phorl_readings(request->log, (int)states, row - steps)[state]);
            phorl_tally_add(&levels, measured);
        }
    double rmse = phorl_tally_rms(&errors), no_change = phorl_tally_rms(&changes);
    json_t *score = json_object();
    phorl_json_set(score, "skill", 1 - pow(rmse / no_change, 2));
    phorl_json_set(score, "coverage", 1 - phorl_tally_sd(&errors) / phorl_tally_sd(&levels));
    phorl_json_set(score, "bias", errors.mean);
    phorl_json_set(score, "rmse", rmse);
    phorl_json_set(score, "no_change_rmse", no_change);
    /* A run that diverges is worse too. A tie within a percent is not. */
    json_object_set_new(score, "worse_than_no_change", json_boolean(!(rmse <= 1.005 * no_change)));
    return score;
}

/* The scores at one step go under each state's name, and those at many under its `key`. */
static phorl_status score(const phorl_fitting *fitting, phorl_forecast_request request,
                          const char *key, json_t *states)
{
    const phorl_plant *plant = fitting->model->plant;
    phorl_runs runs = phorl_cut_runs(request.log, request.pieces, request.piece_count, plant->depth,
                                     RUN, MOST_STEPS / (size_t)request.horizon, fitting->arena);
    phorl_prediction prediction = {
        .mean = PHORL_NEW_GRID(fitting->arena, double, request.log->rows, plant->states.count)};
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    if (runs.count == 0)
        return PHORL_REFUSE(fitting->error,
                            "the test log has no transition with the %d rows of history that the "
                            "lags need",
                            plant->depth);
    request.pieces = runs.at;
    request.piece_count = runs.count;
    PHORL_TRY(
        phorl_predict(fitting->model, &request, fitting->options, &prediction, fitting->error));
    for (int m = 0; m < phorl_measured_count(plant); m++) {
        json_t *entry = phorl_json_enter(states, plant->quantities[plant->observed[m]].name);
        json_object_update_new(key ? phorl_json_enter(entry, key) : entry,
                               score_state(&request, prediction.mean, (size_t)plant->states.count,
                                           plant->observed[m]));
    }
    return PHORL_OK;
}

phorl_status phorl_report_skill(const phorl_fitting *fitting, const phorl_log *log,
                                const phorl_segment *pieces, size_t count, json_t *report)
{
    phorl_forecast_request request = {log, pieces, count, 1, 1, PHORL_BY_PHYSICS};
    json_t *states = phorl_json_enter(report, "states");
    PHORL_TRY(score(fitting, request, NULL, states));
    size_t usual = phorl_count_places(log, pieces, count, fitting->model->plant->depth) / count;
    request.horizon = (int)PHORL_MIN(usual / 2 + 1, MANY_STEPS);
    json_object_set_new(report, "horizon", json_integer(request.horizon));
    return score(fitting, request, "many_steps", states);
}
