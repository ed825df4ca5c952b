#include "control/policy.h"

#include "control/strategy.h"

#include <math.h>

/* Time is a feature only if a rate, an update or the task depends on it, as a batch's does. */
static void add_features(phorl_features *features, const phorl_plant *plant, phorl_history history)
{
    phorl_features_add_history(features, plant, history);
    PHORL_FOR_SPAN (setpoint, plant->setpoints) {
        phorl_features_add(features, setpoint, 0);
        for (int lag = 1; lag <= history.targets; lag++)
            phorl_features_add_difference(features, setpoint, 1 - lag, setpoint, -lag);
    }
    if (phorl_formula_reads(&plant->rates, plant->elapsed) ||
        phorl_formula_reads(&plant->update, plant->elapsed) ||
        phorl_formula_reads(&plant->task, plant->elapsed))
        phorl_features_add(features, plant->elapsed, 0);
}

phorl_history phorl_least_history(const phorl_plant *plant, phorl_history history)
{
    PHORL_FOR_SPAN (action, plant->actions)
        history.moves =
            PHORL_MAX(history.moves, isfinite(plant->quantities[action].max_change) != 0);
    const phorl_formula *formulas[] = {&plant->rates, &plant->update, &plant->task};
    for (int f = 0; f < PHORL_COUNT(formulas); f++)
        for (int i = 0; i < formulas[f]->varying; i++) {
            phorl_reference input = formulas[f]->inputs.at[i];
            int *length = input.variable < plant->states.count ? &history.states : &history.moves;
            *length = PHORL_MAX(*length, -input.shift);
        }
    return history;
}

phorl_history phorl_policy_history(const phorl_plant *plant, phorl_history history)
{
    enum { FILTERING = 2 }; /* enough to tell a sensor's noise from a real change */
    return phorl_least_history(plant, (phorl_history){PHORL_MAX(history.states, FILTERING),
                                                      PHORL_MAX(history.moves, FILTERING),
                                                      history.targets});
}

static phorl_drift_rule blank_rule(const phorl_plant *plant, phorl_arena *arena)
{
    int count = phorl_measured_count(plant), shifted = plant->inputs.first;
    return (phorl_drift_rule){count, shifted, .spreads = PHORL_NEW(arena, double, count),
                              .map = PHORL_NEW_GRID(arena, double, shifted, count),
                              .bounds = PHORL_NEW(arena, double, shifted)};
}

static void lay_out(phorl_policy *policy, phorl_widths hidden)
{
    const phorl_plant *plant = policy->plant;
    phorl_arena *arena = &policy->arena;
    phorl_features counted = {0};
    add_features(&counted, plant, policy->history);
    policy->features.at = PHORL_NEW(arena, phorl_feature, counted.count);
    policy->net = phorl_net_shape(counted.count, hidden, plant->actions.count, PHORL_SILU);
    policy->linear =
        phorl_net_shape(counted.count, (phorl_widths){0}, plant->actions.count, PHORL_SILU);
    policy->weight_count = policy->net.weight_count + policy->linear.weight_count;
    policy->weights = PHORL_NEW(arena, float, policy->weight_count);
    policy->sensors = PHORL_NEW(arena, phorl_sensor, plant->observation_count);
    policy->actuators = PHORL_NEW(arena, phorl_actuator, plant->actions.count);
    policy->drift = blank_rule(plant, arena);
    policy->coefficients = phorl_plant_coefficients(plant, arena);
    policy->limit_noise =
        PHORL_NEW_GRID(arena, double, PHORL_LONGEST_FORESIGHT, plant->limit_parts.foreseen_count);
    if (arena->failed)
        return;
    add_features(&policy->features, plant, policy->history);
    policy->depth = PHORL_MAX(phorl_features_depth(&policy->features), 1);
    for (int i = 0; i < plant->observation_count; i++)
        policy->sensors[i] = (phorl_sensor){plant->observed[i], -INFINITY, INFINITY};
    for (int i = 0; i < plant->actions.count; i++) {
        const phorl_quantity *action = &plant->quantities[plant->actions.first + i];
        policy->actuators[i] =
            (phorl_actuator){action->low, action->high, action->max_change,
                             .fallback = action->fallback, .holds = isnan(action->fallback)};
    }
}

phorl_status phorl_policy_create(const phorl_plant *plant, phorl_history history,
                                 phorl_widths hidden, phorl_policy **policy, phorl_error *error)
{
    phorl_arena arena = {0};
    if (!(*policy = PHORL_NEW(&arena, phorl_policy, 1)))
        return PHORL_OUT_OF_MEMORY(error);
    **policy = (phorl_policy){arena, plant, history, .report = json_pack("{s[]}", "notes"),
                              .projects = true};
    lay_out(*policy, hidden);
    if (!(*policy)->arena.failed && (*policy)->report)
        return PHORL_OK;
    phorl_policy_destroy(*policy);
    *policy = NULL;
    return PHORL_OUT_OF_MEMORY(error);
}

phorl_runtime phorl_policy_runtime(const phorl_policy *policy)
{
    const phorl_plant *plant = policy->plant;
    /* The estimator steps the physics from the row before, with that row's lags. */
    int depth = PHORL_MAX(policy->depth, plant->hidden_count > 0 ? plant->depth + 1 : 0);
    return (phorl_runtime){
        .width = plant->width,
        .depth = depth,
        .first_action = plant->actions.first,
        .elapsed = plant->elapsed,
        .dt = plant->schema.dt,
        .sensor_count = plant->observation_count,
        .action_count = plant->actions.count,
        .feature_count = policy->features.count,
        .layer_count = policy->net.layers,
        .sensors = policy->sensors,
        .actuators = policy->actuators,
        .features = policy->features.at,
        .widths = policy->net.width,
        .weights = policy->weights,
    };
}

static void archive_value(phorl_archive *archive, const char *variable, const char *field,
                          double *value)
{
    char name[160];
    snprintf(name, sizeof name, "variables/%s/%s", variable, field);
    phorl_archive_array(archive, name, PHORL_ELEMENT_DOUBLE, 1, value);
}

static void archive_limits(phorl_policy *policy, phorl_archive *archive)
{
    const phorl_plant *plant = policy->plant;
    phorl_archive_integer(archive, "limits/projects", false, true, &policy->projects);
    phorl_archive_integer(archive, "limits/foresight", 0, PHORL_LONGEST_FORESIGHT,
                          &policy->foresight);
    phorl_archive_array(archive, "limits/noise", PHORL_ELEMENT_DOUBLE,
                        (size_t)policy->foresight * (size_t)plant->limit_parts.foreseen_count,
                        policy->limit_noise);
    phorl_archive_array(archive, "limits/coefficients", PHORL_ELEMENT_DOUBLE,
                        (size_t)plant->coefficient_count, policy->coefficients);
}

static void archive_drift(phorl_drift_rule *rule, phorl_archive *archive)
{
    size_t count = (size_t)rule->count, shifted = (size_t)rule->shifted;
    phorl_archive_array(archive, "drift/pace", PHORL_ELEMENT_DOUBLE, 1, &rule->pace);
    phorl_archive_array(archive, "drift/spreads", PHORL_ELEMENT_DOUBLE, count, rule->spreads);
    phorl_archive_array(archive, "drift/map", PHORL_ELEMENT_DOUBLE, shifted * count, rule->map);
    phorl_archive_array(archive, "drift/bounds", PHORL_ELEMENT_DOUBLE, shifted, rule->bounds);
}

static void archive_contents(phorl_policy *policy, phorl_archive *archive)
{
    const phorl_plant *plant = policy->plant;
    phorl_features_archive(&policy->features, archive, "features/scaling");
    phorl_archive_array(archive, "weights", PHORL_ELEMENT_FLOAT, policy->weight_count,
                        policy->weights);
    for (int i = 0; i < plant->observation_count; i++) {
        const char *name = plant->quantities[plant->observed[i]].name;
        archive_value(archive, name, "low", &policy->sensors[i].low);
        archive_value(archive, name, "high", &policy->sensors[i].high);
    }
    for (int i = 0; i < plant->actions.count; i++) {
        const char *name = plant->quantities[plant->actions.first + i].name;
        archive_value(archive, name, "low", &policy->actuators[i].low);
        archive_value(archive, name, "high", &policy->actuators[i].high);
        archive_value(archive, name, "usual", &policy->actuators[i].usual);
    }
    if (phorl_archive_version(archive) >= 2) {
        archive_limits(policy, archive);
        archive_drift(&policy->drift, archive);
        phorl_strategy_archive(policy, archive);
    } else {
        policy->projects = false;
    }
    phorl_report_archive(&policy->report, archive);
}

/* Whatever a file says, no move may leave the range in the plant file. */
static void check_actuators(const phorl_policy *policy, phorl_archive *archive)
{
    const phorl_plant *plant = policy->plant;
    PHORL_FOR_SPAN (column, plant->actions) {
        const phorl_quantity *action = &plant->quantities[column];
        const phorl_actuator *a = &policy->actuators[column - plant->actions.first];
        if (!isfinite(a->high - a->low) || a->usual < a->low || a->usual > a->high ||
            (action->has_range && (a->low < action->low || a->high > action->high)))
            phorl_archive_reject(archive, action->name);
    }
}

void phorl_policy_archive(const phorl_plant *plant, phorl_policy **policy, phorl_archive *archive)
{
    enum { LONGEST = 1000, WIDEST = 2048 };
    phorl_history history = *policy ? (*policy)->history : (phorl_history){0};
    phorl_widths hidden = {*policy ? (*policy)->net.layers - 1 : 0, {0}};
    phorl_archive_integer(archive, "history/states", 0, LONGEST, &history.states);
    phorl_archive_integer(archive, "history/moves", 0, LONGEST, &history.moves);
    phorl_archive_integer(archive, "history/targets", 0, LONGEST, &history.targets);
    phorl_archive_integer(archive, "hidden/count", 1, PHORL_MAX_HIDDEN_LAYERS, &hidden.count);
    for (int layer = 0; layer < hidden.count; layer++) {
        char name[32];
        snprintf(name, sizeof name, "hidden/%d", layer);
        hidden.width[layer] = *policy ? (*policy)->net.width[layer + 1] : 0;
        phorl_archive_integer(archive, name, 1, WIDEST, &hidden.width[layer]);
    }
    if (*policy || phorl_policy_create(plant, history, hidden, policy, NULL) == PHORL_OK) {
        archive_contents(*policy, archive);
        check_actuators(*policy, archive);
    } else {
        phorl_archive_reject(archive, "a size that memory cannot hold");
    }
}

void phorl_policy_destroy(phorl_policy *policy)
{
    if (!policy)
        return;
    json_decref(policy->report);
    phorl_arena_free(&policy->arena);
}
