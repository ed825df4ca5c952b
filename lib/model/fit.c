#include "model/fitting.h"

#include "base/json.h"
#include "model/predict.h"

enum { FEWEST_TRANSITIONS = 20 };

static phorl_status check_plant(const phorl_plant *plant, phorl_error *error)
{
    for (int h = 0; h < plant->hidden_count; h++) {
        const phorl_quantity *state = &plant->quantities[plant->hidden[h]];
        if (state->dynamics == PHORL_NO_EQUATION && !plant->callback.step)
            return PHORL_REFUSE(error, "%s'%s' is not measured, so it needs an equation",
                                state->place, state->name);
        if (!state->has_initial)
            return PHORL_REFUSE(error, "%s'%s' is not measured, so it needs an `initial` guess",
                                state->place, state->name);
    }
    return PHORL_OK;
}

static phorl_status check_size(const phorl_fitting *fitting, int depth)
{
    const phorl_log *log = fitting->log;
    const phorl_split *split = &fitting->split;
    size_t usable = phorl_count_places(log, log->segments, log->segment_count, depth);
    if (usable >= UINT32_MAX)
        return PHORL_REFUSE(fitting->error, "a fit takes at most %u transitions", UINT32_MAX - 1);
    if (usable < FEWEST_TRANSITIONS ||
        (split->train && (phorl_count_places(log, split->train, split->train_count, depth) < 2 ||
                          phorl_count_places(log, split->held, split->held_count, depth) < 1)))
        return PHORL_REFUSE(fitting->error,
                            "the log is too short: it has %zu transitions with the %d rows of "
                            "history that the lags need, and a fit needs at least %d",
                            usable, depth, FEWEST_TRANSITIONS);
    return PHORL_OK;
}

static phorl_status profile(phorl_fitting *fitting)
{
    fitting->profiles = phorl_profile_log(fitting->model->plant, fitting->log, fitting->split.train,
                                          fitting->split.train_count, fitting->arena);
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    return PHORL_OK;
}

phorl_status phorl_refresh(phorl_fitting *fitting)
{
    PHORL_TRY(phorl_model_settle(fitting->model, fitting->log, fitting->options->threads,
                                 fitting->error));
    return profile(fitting);
}

phorl_status phorl_estimate_again(phorl_fitting *fitting)
{
    PHORL_TRY(phorl_model_complete(fitting->model, fitting->log, fitting->options->threads,
                                   fitting->error));
    return fitting->model->plant->hidden_count > 0 ? profile(fitting) : PHORL_OK;
}

static void note_constants(const phorl_fitting *fitting)
{
    const phorl_plant *plant = fitting->model->plant;
    for (int column = 0; column < plant->setpoints.first; column++) {
        const phorl_tally *level = &fitting->profiles[column].level;
        if (level->low == level->high && !plant->quantities[column].hidden)
            PHORL_NOTE(fitting->model->report,
                       "%s is constant at %g in the log, so nothing is learned about it",
                       plant->quantities[column].name, level->low);
    }
}

static void record_range(const phorl_model *model, const phorl_examples *examples)
{
    const float *row = examples->rows;
    for (size_t i = 0; i < examples->count; i++, row += examples->width)
        for (int k = 0; k < model->features.count; k++) {
            model->low[k] = PHORL_MIN(model->low[k], row[k]);
            model->high[k] = PHORL_MAX(model->high[k], row[k]);
        }
}

static phorl_status prepare_lessons(const phorl_fitting *fitting)
{
    phorl_lesson *lessons = fitting->lessons;
    const phorl_model *model = fitting->model;
    const phorl_split *split = &fitting->split;
    phorl_arena *arena = fitting->arena;
    phorl_places train = phorl_list_places(
        fitting->log, split->train, split->train_count,
        fitting->pads_history ? model->plant->depth : model->depth, SIZE_MAX, arena);
    phorl_places held = phorl_list_places(fitting->log, split->held, split->held_count,
                                          model->depth, SIZE_MAX, arena);
    for (int member = 0; member < model->members; member++) {
        phorl_lesson *lesson = &lessons[member];
        int set = phorl_member_set(model, member);
        *lesson = lessons[0];
        if (member == 0 || set > 0) {
            PHORL_TRY(phorl_gather_examples(fitting, model, set, train, PHORL_LASTING_TARGETS,
                                            arena, &lesson->train));
            PHORL_TRY(phorl_gather_examples(fitting, model, set, held, PHORL_LASTING_TARGETS, arena,
                                            &lesson->held));
        }
        lesson->sample = PHORL_NEW(arena, uint32_t, train.count);
        PHORL_CHECK_MEMORY(arena, fitting->error);
        phorl_draw_sample(model, member, lesson->sample, train.count);
    }
    record_range(model, &lessons->train);
    return PHORL_OK;
}

static phorl_status fit_linear_path(phorl_fitting *fitting)
{
    phorl_model *model = fitting->model;
    phorl_history history;
    PHORL_TRY(phorl_choose_history(fitting, &history));
    PHORL_TRY(phorl_model_shape(model, history, fitting->error));
    PHORL_TRY(check_size(fitting, model->depth));
    PHORL_TRY(phorl_standardise(fitting, model));
    PHORL_TRY(prepare_lessons(fitting));
    return phorl_fit_linear(fitting, fitting->lessons);
}

static phorl_status report(const phorl_fitting *fitting)
{
    const phorl_model *model = fitting->model;
    const phorl_split *split = &fitting->split;
    size_t train = phorl_count_places(fitting->log, split->train, split->train_count, model->depth);
    size_t held = phorl_count_places(fitting->log, split->held, split->held_count, model->depth);
    json_object_update_new(
        model->report,
        json_pack("{si si sb s{sisi} s{sIsI}}", "members", model->members, "substeps",
                  model->substeps.count, "implicit", model->substeps.implicit, "history", "states",
                  model->history.states, "moves", model->history.moves, "transitions", "train",
                  (json_int_t)train, "held_out", (json_int_t)held));
    return phorl_score(model, fitting->log, split->held, split->held_count, fitting->options,
                       phorl_json_enter(model->report, "held_out"), fitting->error);
}

static phorl_status equip(phorl_fitting *fitting)
{
    phorl_model *model = fitting->model;
    model->seed = fitting->options->seed;
    fitting->lessons = PHORL_NEW(fitting->arena, phorl_lesson, model->members);
    fitting->trusts = PHORL_NEW(fitting->arena, double, model->targets);
    fitting->spreads = PHORL_NEW(fitting->arena, double, model->targets);
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    return PHORL_OK;
}

phorl_status phorl_fit_begin(phorl_fitting *fitting)
{
    phorl_model *model = fitting->model;
    const phorl_plant *plant = model->plant;
    PHORL_TRY(equip(fitting));
    PHORL_TRY(check_plant(plant, fitting->error));
    PHORL_TRY(check_size(fitting, plant->depth));
    PHORL_TRY(phorl_log_split(fitting->log, plant->model.held_out, model->seed, fitting->arena,
                              &fitting->split, fitting->error));
    PHORL_TRY(check_size(fitting, plant->depth));
    PHORL_TRY(phorl_mend_spikes(fitting));
    PHORL_TRY(phorl_refresh(fitting));
    note_constants(fitting);
    PHORL_TRY(phorl_look_for_feedback(fitting));
    PHORL_TRY(phorl_calibrate(fitting));
    if (phorl_log_transitions(fitting->log) > PHORL_SETTLE_CHECKS)
        PHORL_TRY(phorl_check_physics(model, fitting->log, SIZE_MAX, fitting->options->threads,
                                      fitting->error));
    PHORL_TRY(fit_linear_path(fitting));
    return phorl_check_laws(fitting);
}

/* The networks learn what the observer's map leaves. Beside a member's own, they would learn to
 * undo its departure from that, and with it the ensemble's doubt. */
static phorl_status train_beside_filter(const phorl_fitting *fitting)
{
    const phorl_model *model = fitting->model;
    size_t size = model->linear.weight_count * sizeof(float);
    char *own = phorl_arena_take(fitting->arena, (size_t)model->members, size);
    PHORL_TRY(prepare_lessons(fitting));
    for (int member = 0; member < model->members; member++) {
        memcpy(own + (size_t)member * size, phorl_member_linear(model, member), size);
        memcpy(phorl_member_linear(model, member), model->filter_map, size);
    }
    PHORL_TRY(phorl_train_residual(fitting, fitting->lessons));
    for (int member = 0; member < model->members; member++)
        memcpy(phorl_member_linear(model, member), own + (size_t)member * size, size);
    return PHORL_OK;
}

/* Only where nobody was reacting to the plant. A refit is there to doubt, and keeps its residual as
 * it is. */
static phorl_status go_by_free_runs(const phorl_fitting *fitting)
{
    bool unrolled = false, merited = true;
    /* Where the physics gained nothing from them, the runs' errors are the plant's own noise. */
    if (fitting->multi_step)
        PHORL_TRY(phorl_unroll_residual(fitting, &unrolled));
    PHORL_TRY(phorl_weigh_residual(fitting, &merited));
    if (!merited)
        phorl_drop_residual(fitting->model);
    json_object_set_new(fitting->model->report, "free_runs",
                        json_pack("{sb sb sb}", "fitted_physics", fitting->multi_step,
                                  "fitted_residual", unrolled && merited, "kept_residual",
                                  merited));
    return PHORL_OK;
}

static phorl_status fit_networks(const phorl_fitting *fitting)
{
    PHORL_TRY(fitting->model->filter_map ? train_beside_filter(fitting)
                                         : phorl_train_residual(fitting, fitting->lessons));
    if (fitting->model->plant->model.epochs == PHORL_AUTO)
        PHORL_TRY(phorl_prune_residual(fitting));
    if (fitting->model->plant->model.epochs == PHORL_AUTO &&
        (fitting->multi_step || fitting->feedback < PHORL_NO_FEEDBACK) && !fitting->doubts_moves)
        PHORL_TRY(go_by_free_runs(fitting));
    return phorl_measure_uncertainty(fitting);
}

/* Keeping a law far from the data is not worth predicting badly within it. */
static phorl_status correct_if_harmless(const phorl_fitting *fitting)
{
    phorl_model *model = fitting->model;
    double with[PHORL_MAX_VARIABLES], without[PHORL_MAX_VARIABLES];
    PHORL_TRY(phorl_train_corrector(fitting));
    if (!model->corrected || model->plant->model.epochs != PHORL_AUTO)
        return PHORL_OK;
    phorl_runs runs = phorl_cut_runs(fitting->log, fitting->split.held, fitting->split.held_count,
                                     model->depth, 64, 2048, fitting->arena);
    phorl_forecast_request steps = {fitting->log, runs.at, runs.count, .horizon = 1};
    PHORL_TRY(phorl_measure_errors(model, &steps, fitting->options, with, fitting->error));
    model->corrected = false;
    PHORL_TRY(phorl_measure_errors(model, &steps, fitting->options, without, fitting->error));
    for (int m = 0; m < phorl_measured_count(model->plant); m++)
        if (with[m] > 2 * without[m] + 0.05 * model->typical[m]) {
            PHORL_NOTE(model->report,
                       "training for the laws more than doubled the error of %s, so it was undone; "
                       "give the states a `range` over which the physics holds",
                       model->plant->quantities[model->plant->observed[m]].name);
            return PHORL_OK;
        }
    model->corrected = true;
    return PHORL_OK;
}

phorl_status phorl_fit_finish(phorl_fitting *fitting)
{
    const phorl_model_settings *settings = &fitting->model->plant->model;
    if (settings->epochs == PHORL_AUTO &&
        (settings->history == PHORL_AUTO || settings->history == 0))
        PHORL_TRY(phorl_fit_sensors(fitting));
    PHORL_TRY(fit_networks(fitting));
    PHORL_TRY(correct_if_harmless(fitting));
    PHORL_TRY(phorl_audit_laws(fitting));
    return report(fitting);
}

/* The log's estimates came from the original's filter, so that and its scaling are kept. */
static phorl_status refit_filtered_maps(const phorl_fitting *fitting, const phorl_model *original)
{
    phorl_model *model = fitting->model;
    PHORL_TRY(phorl_model_shape(model, original->history, fitting->error));
    model->features = original->features;
    model->centre = original->centre;
    model->scale = original->scale;
    model->typical = original->typical;
    model->filter_map = original->filter_map;
    return phorl_fit_filtered_maps(fitting);
}

static phorl_status refit(phorl_fitting *fitting, const phorl_model *original)
{
    phorl_model *model = fitting->model;
    const phorl_plant *plant = model->plant;
    phorl_split *split = &fitting->split;
    PHORL_TRY(equip(fitting));
    model->substeps = original->substeps;
    model->sensing = original->sensing;
    model->coefficients = original->coefficients;
    model->observer_gain = original->observer_gain;
    model->enforcement = original->enforcement;
    PHORL_TRY(phorl_log_split(fitting->log, plant->model.held_out, model->seed, fitting->arena,
                              split, fitting->error));
    if (check_size(fitting, plant->depth) != PHORL_OK) /* a tiny log may have just one good split */
        PHORL_TRY(phorl_log_split(fitting->log, plant->model.held_out, original->seed,
                                  fitting->arena, split, fitting->error));
    PHORL_TRY(profile(fitting));
    PHORL_TRY(original->filter_map ? refit_filtered_maps(fitting, original)
                                   : fit_linear_path(fitting));
    return fit_networks(fitting);
}

phorl_status phorl_model_refit(const phorl_model *original, const phorl_log *log,
                               const phorl_options *options, phorl_model **model,
                               phorl_error *error)
{
    PHORL_TRY(phorl_model_create(original->plant, model, error));
    phorl_arena arena = {0};
    /* Only the fit of the physics writes to a log. */
    phorl_status status = refit(&(phorl_fitting){*model, (phorl_log *)log, options, error, &arena,
                                                 "fitting the jury", .doubts_moves = true},
                                original);
    phorl_arena_free(&arena);
    return status;
}
