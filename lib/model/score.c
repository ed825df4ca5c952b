/* How well a fitted model predicts, and what its errors say about noise and doubt. */
#include "model/fitting.h"

#include "base/json.h"
#include "model/forecaster.h"
#include "model/predict.h"

typedef struct scoring {
    const phorl_model *model;
    phorl_forecast_request request;
    double *predicted; /* [log rows][states] */
    json_t *report;
} scoring;

/* With `no_change`, the prediction is the measurement that it would have started from. */
static void add_errors(const scoring *s, const char *span, const char *predictor, bool no_change)
{
    const phorl_plant *plant = s->model->plant;
    const phorl_log *log = s->request.log;
    for (int m = 0; m < phorl_measured_count(plant); m++) {
        int state = plant->observed[m];
        phorl_tally errors = {0};
        for (size_t i = 0; i < s->request.piece_count; i++) {
            phorl_segment piece = s->request.pieces[i];
            for (size_t row = piece.first + 1; row < piece.first + piece.rows; row++) {
                size_t origin = s->request.horizon == 1 ? row - 1 : piece.first;
                double guess =
                    no_change ? phorl_log_row(log, origin)[state]
                              : s->predicted[row * (size_t)plant->states.count + (size_t)state];
                phorl_tally_add(&errors, guess - phorl_log_row(log, row)[state]);
            }
        }
        json_t *entry = phorl_json_enter(s->report, plant->quantities[state].name);
        phorl_json_set(phorl_json_enter(entry, span), predictor,
                       errors.count > 0 ? phorl_tally_rms(&errors) : NAN);
    }
}

static phorl_status score_span(scoring *s, const char *span, const phorl_options *options,
                               phorl_error *error)
{
    add_errors(s, span, "no_change", true);
    for (int physics = phorl_has_physics(s->model->plant); physics >= 0; physics--) {
        s->request.physics_alone = physics;
        PHORL_TRY(phorl_predict(s->model, &s->request, options,
                                &(phorl_prediction){.mean = s->predicted}, error));
        add_errors(s, span, physics ? "physics" : "model", false);
    }
    return PHORL_OK;
}

phorl_status phorl_score(const phorl_model *model, const phorl_log *log,
                         const phorl_segment *pieces, size_t count, const phorl_options *options,
                         json_t *report, phorl_error *error)
{
    phorl_arena arena = {0};
    scoring s = {model,
                 {log, pieces, count, .horizon = 1},
                 PHORL_NEW_GRID(&arena, double, log->rows, model->plant->states.count),
                 report};
    phorl_status status =
        arena.failed ? PHORL_OUT_OF_MEMORY(error) : score_span(&s, "one_step", options, error);
    s.request.horizon = PHORL_FREE_RUN;
    if (status == PHORL_OK)
        status = score_span(&s, "free_run", options, error);
    phorl_arena_free(&arena);
    return status;
}

/* Writes the ensemble's errors [places][targets] and disagreements [places]; either may be NULL. */
static phorl_status consult(const phorl_fitting *fitting, phorl_places places, float *errors,
                            double *disagreements)
{
    const phorl_model *model = fitting->model;
    const phorl_plant *plant = model->plant;
    phorl_forecaster forecaster = phorl_forecaster_create(model, fitting->arena);
    phorl_track track = phorl_track_create(plant->width, model->depth, 1, fitting->arena);
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    for (size_t tile = 0; tile < phorl_tile_count(places.count); tile++) {
        int lanes = phorl_load_tile(&track, fitting->log, places, tile, 1);
        phorl_forecaster_consult(&forecaster, phorl_track_at(&track, 0, 0));
        for (int lane = 0; lane < lanes && disagreements; lane++)
            *disagreements++ = forecaster.disagreement[lane];
        for (int lane = 0; lane < lanes && errors; lane++)
            for (int target = 0; target < model->targets; target++) {
                int column = phorl_target_column(plant, target);
                double logged = phorl_track_at(&track, column != plant->reward, column)[lane];
                *errors++ = (float)((logged - forecaster.mean[target * PHORL_TILE + lane]) /
                                    model->scale[target]);
            }
    }
    return PHORL_OK;
}

/* Whole rows of errors are kept, because the noise of different states is correlated. */
static phorl_status collect_noise(const phorl_fitting *fitting)
{
    enum { ROWS = 4096 };
    phorl_model *model = fitting->model;
    phorl_places places =
        phorl_list_places(fitting->log, fitting->split.train, fitting->split.train_count,
                          model->depth, ROWS, fitting->arena);
    model->noise_count = (int)places.count;
    model->noise = PHORL_NEW(&model->arena, float, model->noise_count * model->targets);
    PHORL_CHECK_MEMORY(&model->arena, fitting->error);
    PHORL_TRY(consult(fitting, places, model->noise, NULL));
    for (int target = 0; target < model->targets; target++) {
        phorl_tally tally = {0};
        for (int i = 0; i < model->noise_count; i++)
            phorl_tally_add(&tally, model->noise[i * model->targets + target]);
        if (!isfinite(tally.squares))
            return PHORL_FAIL(
                fitting->error, "the fit diverged: its errors in '%s' are not finite",
                model->plant->quantities[phorl_target_column(model->plant, target)].name);
        for (int i = 0; i < model->noise_count; i++)
            model->noise[i * model->targets + target] -= (float)tally.mean;
    }
    return PHORL_OK;
}

static phorl_status find_threshold(const phorl_fitting *fitting)
{
    enum { ROWS = 4096 };
    phorl_model *model = fitting->model;
    phorl_places places =
        phorl_list_places(fitting->log, fitting->split.held, fitting->split.held_count,
                          model->depth, ROWS, fitting->arena);
    double *disagreements = PHORL_NEW(fitting->arena, double, places.count);
    PHORL_TRY(consult(fitting, places, NULL, disagreements));
    model->threshold = phorl_quantile(disagreements, places.count, 0.99);
    return PHORL_OK;
}

phorl_status phorl_finish_fit(const phorl_fitting *fitting)
{
    const phorl_model *model = fitting->model;
    const phorl_split *split = &fitting->split;
    PHORL_TRY(collect_noise(fitting));
    PHORL_TRY(find_threshold(fitting));
    json_object_update_new(
        model->report, json_pack("{si si s{sisi} s{sIsI}}", "members", model->members, "substeps",
                                 model->substeps, "history", "states", model->history.states,
                                 "moves", model->history.moves, "transitions", "train",
                                 (json_int_t)phorl_count_places(fitting->log, split->train,
                                                                split->train_count, model->depth),
                                 "held_out",
                                 (json_int_t)phorl_count_places(fitting->log, split->held,
                                                                split->held_count, model->depth)));
    return phorl_score(model, fitting->log, split->held, split->held_count, fitting->options,
                       phorl_json_enter(model->report, "held_out"), fitting->error);
}
