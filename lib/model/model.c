#include "model/model.h"

#include "plant/physics.h"

enum { MAX_NOISE_ROWS = 1 << 16, CORRECTOR_WIDTH = 32 };

static void trust_readings(const phorl_model *model)
{
    const phorl_plant *plant = model->plant;
    for (int g = 0; g <= plant->gauge_count; g++)
        model->sensing[g].trust = 1;
    for (int h = 0; h < plant->hidden_count; h++)
        for (int g = 0; g < plant->gauge_count; g++)
            model->observer_gain[h * plant->gauge_count + g] = plant->gauges[g] == plant->hidden[h];
}

phorl_status phorl_model_create(const phorl_plant *plant, phorl_model **model, phorl_error *error)
{
    phorl_arena arena = {0};
    phorl_model fresh = {
        .plant = plant,
        .members = plant->model.members,
        .targets = phorl_measured_count(plant) + plant->logged_reward,
        .coefficient_sets = plant->learned_count > 0 ? plant->model.members + 1 : 1,
        .sensing = PHORL_NEW(&arena, phorl_sensing, plant->gauge_count + 1),
        .observer_gain = PHORL_NEW_GRID(&arena, double, plant->hidden_count, plant->gauge_count),
        .guesses = PHORL_NEW(&arena, phorl_guess, plant->hidden_count),
        .enforcement = PHORL_NEW(&arena, int, plant->laws.count),
        .report = json_pack("{s[]}", "notes"),
    };
    size_t count = (size_t)plant->coefficient_count;
    const double *given = phorl_plant_coefficients(plant, &arena);
    fresh.coefficients = PHORL_NEW_GRID(&arena, double, fresh.coefficient_sets, count);
    *model = PHORL_NEW(&arena, phorl_model, 1);
    if (arena.failed || !fresh.report) {
        json_decref(fresh.report);
        phorl_arena_free(&arena);
        *model = NULL;
        return PHORL_OUT_OF_MEMORY(error);
    }
    memcpy(fresh.coefficients, given, count * sizeof *given);
    for (int law = 0; law < plant->laws.count; law++)
        fresh.enforcement[law] = plant->laws.at[law].enforcement;
    trust_readings(&fresh);
    fresh.arena = arena;
    **model = fresh;
    return PHORL_OK;
}

/* What the physics predicts is a feature too, so that the linear map can rescale it. */
static void add_features(phorl_features *features, const phorl_plant *plant, phorl_history history)
{
    phorl_features_add_history(features, plant, history);
    PHORL_FOR_SPAN (action, plant->actions)
        phorl_features_add(features, action, 0);
    PHORL_FOR_SPAN (state, plant->states)
        if (!plant->quantities[state].hidden &&
            (plant->quantities[state].dynamics != PHORL_NO_EQUATION || plant->callback.step))
            phorl_features_add_difference(features, state, 1, state, 0);
    PHORL_FOR_SPAN (setpoint, plant->setpoints)
        if (plant->logged_reward)
            phorl_features_add(features, setpoint, 0);
}

phorl_features phorl_model_features(const phorl_plant *plant, phorl_history history,
                                    phorl_arena *arena)
{
    phorl_features counted = {0};
    add_features(&counted, plant, history);
    phorl_features features = {0, PHORL_NEW(arena, phorl_feature, counted.count)};
    add_features(&features, plant, history);
    return features;
}

phorl_status phorl_model_shape(phorl_model *model, phorl_history history, phorl_error *error)
{
    const phorl_plant *plant = model->plant;
    phorl_arena *arena = &model->arena;
    model->history = history;
    model->features = phorl_model_features(plant, history, arena);
    PHORL_CHECK_MEMORY(arena, error);
    int inputs = model->features.count, targets = model->targets;
    model->depth = PHORL_MAX(plant->depth, phorl_features_depth(&model->features));
    model->linear = phorl_net_shape(inputs, (phorl_widths){0}, targets, PHORL_SILU);
    model->net = phorl_net_shape(inputs, plant->model.hidden, 2 * targets, PHORL_SILU);
    model->member_size = model->net.weight_count + model->linear.weight_count + 3 * (size_t)targets;
    model->weights = PHORL_NEW(arena, float, model->members * model->member_size);
    model->corrector =
        phorl_net_shape(inputs, (phorl_widths){2, {CORRECTOR_WIDTH, CORRECTOR_WIDTH}},
                        2 * phorl_measured_count(plant), PHORL_SILU);
    model->corrections =
        PHORL_NEW_GRID(arena, float, model->members, model->corrector.weight_count);
    model->low = PHORL_NEW(arena, float, inputs);
    model->high = PHORL_NEW(arena, float, inputs);
    model->centre = PHORL_NEW(arena, double, targets);
    model->scale = PHORL_NEW(arena, double, targets);
    model->typical = PHORL_NEW(arena, double, targets);
    PHORL_CHECK_MEMORY(arena, error);
    return PHORL_OK;
}

static void add_to_states(const phorl_model *model, const double *values, int hidden, double *next)
{
    const phorl_plant *plant = model->plant;
    for (int m = 0; m < phorl_measured_count(plant); m++, values += PHORL_TILE) {
        phorl_lanes_add(next + plant->observed[m] * PHORL_TILE, values, 1);
        /* Gains apply to the trusted part of a surprise, which is less than the process noise. */
        double trusted = model->sensing[m].trust / phorl_process_share(&model->sensing[m]);
        for (int h = 0; h < hidden; h++)
            phorl_lanes_add_scaled(next + plant->hidden[h] * PHORL_TILE, values,
                                   trusted * model->observer_gain[h * plant->gauge_count + m]);
    }
}

static int states_reached_by_residual(const phorl_model *model)
{
    return model->filter_map ? 0 : model->plant->hidden_count;
}

void phorl_add_surprise(const phorl_model *model, const double *surprise, double *next)
{
    add_to_states(model, surprise, model->plant->hidden_count, next);
}

void phorl_add_residual(const phorl_model *model, const double *residual, double *next)
{
    add_to_states(model, residual, states_reached_by_residual(model), next);
}

void phorl_add_residual_adjoint(const phorl_model *model, const double *next_adjoint,
                                double *residual_adjoint)
{
    const phorl_plant *plant = model->plant;
    for (int m = 0; m < phorl_measured_count(plant); m++, residual_adjoint += PHORL_TILE) {
        phorl_lanes_add(residual_adjoint, next_adjoint + plant->observed[m] * PHORL_TILE, 1);
        for (int h = 0; h < states_reached_by_residual(model); h++)
            phorl_lanes_add_scaled(residual_adjoint, next_adjoint + plant->hidden[h] * PHORL_TILE,
                                   model->observer_gain[h * plant->gauge_count + m]);
    }
}

void phorl_centre_maps(const phorl_model *model, int target, const float *centre)
{
    for (int i = 0; i <= model->linear.inputs; i++) {
        size_t index = phorl_map_index(&model->linear, target, i);
        float shift = centre ? -centre[index] : 0;
        for (int member = 0; member < model->members; member++)
            shift += phorl_member_linear(model, member)[index] / (float)model->members;
        for (int member = 0; member < model->members; member++)
            phorl_member_linear(model, member)[index] -= shift;
    }
}

void phorl_report_archive(json_t **report, phorl_archive *archive)
{
    phorl_arena scratch = {0};
    char *saved = json_dumps(*report, JSON_COMPACT);
    const char *text = saved ? saved : "";
    phorl_archive_text(archive, "report", &scratch, &text);
    json_t *loaded = phorl_archive_saving(archive) ? NULL : json_loads(text, 0, NULL);
    if (loaded) {
        json_decref(*report);
        *report = loaded;
    }
    const json_t *archived = phorl_archive_saving(archive) ? *report : loaded;
    if (!json_is_object(archived) || !saved)
        phorl_archive_reject(archive, "report");
    free(saved);
    phorl_arena_free(&scratch);
}

static void archive_doubles(phorl_archive *archive, const char *name, int count, double *values)
{
    phorl_archive_array(archive, name, PHORL_ELEMENT_DOUBLE, (size_t)count, values);
}

static void archive_laws(phorl_model *model, phorl_archive *archive)
{
    if (model->plant->laws.count == 0)
        return;
    phorl_archive_array(archive, "laws/enforcement", PHORL_ELEMENT_INT,
                        (size_t)model->plant->laws.count, model->enforcement);
    for (int law = 0; law < model->plant->laws.count; law++)
        if (model->enforcement[law] != (int)model->plant->laws.at[law].enforcement &&
            model->enforcement[law] != PHORL_UNENFORCED)
            phorl_archive_reject(archive, "laws/enforcement");
    phorl_archive_integer(archive, "laws/corrected", 0, 1, &model->corrected);
    if (model->corrected)
        phorl_archive_array(archive, "laws/corrections", PHORL_ELEMENT_FLOAT,
                            (size_t)model->members * model->corrector.weight_count,
                            model->corrections);
}

static void archive_observer(phorl_model *model, phorl_archive *archive)
{
    const phorl_plant *plant = model->plant;
    int filtered = model->filter_map != NULL;
    archive_doubles(archive, "observer/sensing", 3 * plant->gauge_count, &model->sensing->trust);
    for (const phorl_sensing *s = model->sensing; s < model->sensing + plant->gauge_count; s++)
        if (!(s->trust > 0 && s->trust <= 1 && s->spread >= 0 && fabs(phorl_sensing_pole(s)) < 1))
            phorl_archive_reject(archive, "observer/sensing");
    archive_doubles(archive, "observer/guesses", 3 * plant->hidden_count, (double *)model->guesses);
    phorl_archive_integer(archive, "observer/filtered", 0, 1, &filtered);
    if (filtered && !model->filter_map)
        model->filter_map = PHORL_NEW(&model->arena, float, model->linear.weight_count);
    if (model->filter_map)
        phorl_archive_array(archive, "observer/map", PHORL_ELEMENT_FLOAT,
                            model->linear.weight_count, model->filter_map);
    else if (filtered)
        phorl_archive_reject(archive, "a size that memory cannot hold");
}

void phorl_model_archive(phorl_model *model, phorl_archive *archive)
{
    const phorl_plant *plant = model->plant;
    phorl_archive_integer(archive, "history/states", 0, PHORL_MAX_HISTORY, &model->history.states);
    phorl_archive_integer(archive, "history/moves", 0, PHORL_MAX_HISTORY, &model->history.moves);
    phorl_archive_integer(archive, "noise/count", 1, MAX_NOISE_ROWS, &model->noise_count);
    if (!model->weights) {
        model->noise = PHORL_NEW(&model->arena, float, model->noise_count * model->targets);
        if (phorl_model_shape(model, model->history, NULL) != PHORL_OK) {
            phorl_archive_reject(archive, "a size that memory cannot hold");
            return;
        }
    }
    size_t features = (size_t)model->features.count;
    phorl_archive_integer(archive, "physics/substeps", 0, PHORL_MAX_SUBSTEPS,
                          &model->substeps.count);
    int implicit = model->substeps.implicit;
    phorl_archive_integer(archive, "physics/implicit", 0, plant->has_implicit, &implicit);
    model->substeps.implicit = implicit;
    archive_doubles(archive, "physics/coefficients",
                    model->coefficient_sets * plant->coefficient_count, model->coefficients);
    archive_doubles(archive, "physics/observer_gain", plant->hidden_count * plant->gauge_count,
                    model->observer_gain);
    if (phorl_archive_version(archive) >= 2)
        archive_observer(model, archive);
    phorl_features_archive(&model->features, archive, "features/scaling");
    phorl_archive_array(archive, "features/low", PHORL_ELEMENT_FLOAT, features, model->low);
    phorl_archive_array(archive, "features/high", PHORL_ELEMENT_FLOAT, features, model->high);
    archive_doubles(archive, "targets/centre", model->targets, model->centre);
    archive_doubles(archive, "targets/scale", model->targets, model->scale);
    archive_doubles(archive, "targets/typical", model->targets, model->typical);
    phorl_archive_array(archive, "weights", PHORL_ELEMENT_FLOAT,
                        (size_t)model->members * model->member_size, model->weights);
    phorl_archive_array(archive, "noise/errors", PHORL_ELEMENT_FLOAT,
                        (size_t)model->noise_count * (size_t)model->targets, model->noise);
    archive_laws(model, archive);
    archive_doubles(archive, "threshold", 1, &model->threshold);
    phorl_archive_array(archive, "seed", PHORL_ELEMENT_UINT64, 1, &model->seed);
    phorl_report_archive(&model->report, archive);
}

uint64_t phorl_model_fingerprint(const phorl_model *model)
{
    const phorl_plant *plant = model->plant;
    uint64_t hash = phorl_hash(model->seed + 1, model->weights,
                               model->members * model->member_size * sizeof(float));
    hash = phorl_hash(hash, model->centre, model->targets * sizeof(double));
    hash = phorl_hash(hash, model->features.at, model->features.count * sizeof(phorl_feature));
    return phorl_hash(hash, model->coefficients,
                      model->coefficient_sets * plant->coefficient_count * sizeof(double));
}

void phorl_model_destroy(phorl_model *model)
{
    if (!model)
        return;
    json_decref(model->report);
    phorl_arena_free(&model->arena);
}
