/* From a fitted model to a pessimistic policy. */
#include "control/policy.h"

#include "base/json.h"
#include "control/clone.h"
#include "control/gradient.h"
#include "control/learners/learner.h"
#include "control/limits.h"
#include "control/offset.h"
#include "control/strategy.h"

enum { UPDATES = 300, BATCH = 128, PRIOR_WIDTH = 12 };

static bool physics_reads(const phorl_plant *plant, int column)
{
    return plant->callback.step || phorl_formula_reads(&plant->rates, column) ||
           phorl_formula_reads(&plant->update, column);
}

static phorl_status set_actuators(const phorl_imagination *imagination, const bool *pinned,
                                  phorl_policy *policy, phorl_arena *arena, phorl_error *error)
{
    const phorl_plant *plant = policy->plant;
    double *moves = PHORL_NEW(arena, double, imagination->train.count);
    PHORL_CHECK_MEMORY(arena, error);
    PHORL_FOR_SPAN (column, plant->actions) {
        phorl_actuator *actuator = &policy->actuators[column - plant->actions.first];
        const phorl_quantity *action = &plant->quantities[column];
        const phorl_tally *logged = &imagination->profiles[column].level;
        for (size_t i = 0; i < imagination->train.count; i++)
            moves[i] = phorl_log_row(imagination->log, imagination->train.at[i].row)[column];
        actuator->low = action->has_range ? action->low : logged->low;
        actuator->high = action->has_range ? action->high : logged->high;
        actuator->usual = phorl_clamp(phorl_quantile(moves, imagination->train.count, 0.5),
                                      actuator->low, actuator->high);
        bool unknowable = logged->low == logged->high && !physics_reads(plant, column);
        if (unknowable || (pinned && pinned[column - plant->actions.first])) {
            actuator->low = actuator->high = actuator->usual;
            PHORL_NOTE(policy->report, "the log does not show what %s does, so it stays at %g",
                       action->name, actuator->usual);
        }
    }
    return PHORL_OK;
}

static void start_sensors(const phorl_imagination *imagination, phorl_policy *policy)
{
    const phorl_plant *plant = policy->plant;
    for (phorl_sensor *sensor = policy->sensors;
         sensor < policy->sensors + plant->observation_count; sensor++) {
        const phorl_quantity *declared = &plant->quantities[sensor->column];
        const phorl_tally *logged = &imagination->profiles[sensor->column].level;
        sensor->low = declared->has_range ? fmin(declared->low, logged->low) : logged->low;
        sensor->high = declared->has_range ? fmax(declared->high, logged->high) : logged->high;
    }
}

/* Feedback learned inside a range still points the right way well outside it, and beats holding
 * still there. A target that was never trained for has less excuse, but a log may hold only a few
 * of those in use. */
static void add_margins(const phorl_imagination *imagination, phorl_policy *policy)
{
    const phorl_plant *plant = policy->plant;
    for (phorl_sensor *sensor = policy->sensors;
         sensor < policy->sensors + plant->observation_count; sensor++) {
        double width = sensor->high - sensor->low,
               size = imagination->profiles[sensor->column].size;
        double reach = plant->quantities[sensor->column].has_range ? width / 4 : width;
        double margin = sensor->column >= plant->setpoints.first ? fmax(reach, size / 100)
                                                                 : 2 * fmax(width, 5 * size);
        sensor->low -= margin;
        sensor->high += margin;
    }
}

/* The samples that a rollout needs. Its last part only values what came before, and must cover the
 * plant's answer. */
static phorl_status measure_span(const phorl_imagination *imagination, int *span,
                                 phorl_arena *arena, phorl_error *error)
{
    int response = 0;
    if ((*span = imagination->model->plant->batch.steps) > 0)
        return PHORL_OK;
    PHORL_TRY(phorl_response_time(imagination, arena, &response, error));
    *span = (int)phorl_clamp(4 * response, 40, 200);
    return PHORL_OK;
}

/* A whole batch has nothing after it to value. */
static phorl_status plan(const phorl_imagination *imagination, phorl_recipe recipe,
                         phorl_gradient_settings *settings, phorl_arena *arena, phorl_error *error)
{
    const phorl_policy_settings *given = &imagination->model->plant->policy;
    int whole = imagination->model->plant->batch.steps, horizon = given->horizon;
    if (horizon == PHORL_AUTO || (whole > 0 && horizon > whole))
        PHORL_TRY(measure_span(imagination, &horizon, arena, error));
    *settings = (phorl_gradient_settings){
        .stage = "training the controller",
        .updates = recipe.steps == PHORL_AUTO ? UPDATES : recipe.steps,
        .batch = (int)phorl_given_or(given->batch, BATCH),
        .horizon = horizon,
        .learning = horizon == whole ? horizon : horizon - horizon / 3,
        .rate = phorl_given_or(given->rate, PHORL_GRADIENT_RATE),
        .smoothing = PHORL_SMOOTHING,
        .stops_early = recipe.steps == PHORL_AUTO,
        .pessimism = {recipe.algorithm, given->pessimism, imagination->model->threshold},
    };
    return PHORL_OK;
}

static phorl_status improve(const phorl_imagination *imagination, phorl_recipe recipe,
                            const phorl_options *options, phorl_policy *policy, phorl_arena *arena,
                            phorl_error *error)
{
    const phorl_model *model = imagination->model;
    const phorl_method *method = phorl_method_of(recipe.algorithm);
    if (method) {
        int span = 0;
        PHORL_TRY(measure_span(imagination, &span, arena, error));
        return phorl_learn(imagination, method, recipe.steps, span, options, policy, error);
    }
    if (phorl_is_planner(recipe.algorithm))
        return phorl_prepare_planner(imagination, recipe, options, policy, arena, error);
    phorl_gradient_settings settings;
    PHORL_TRY(plan(imagination, recipe, &settings, arena, error));
    PHORL_TRY(phorl_calibrate_tariffs(model, imagination->log, arena, &settings.tariffs, error));
    phorl_world world = phorl_imagination_world(imagination);
    PHORL_TRY(
        phorl_policy_gradient(&world, model->coefficients, &settings, options, policy, error));
    return phorl_shape_log(model, imagination->log, settings.tariffs, NULL, policy->report, arena,
                           error);
}

static phorl_status train(const phorl_model *model, const phorl_log *log, phorl_recipe recipe,
                          const phorl_options *options, phorl_policy *policy, phorl_arena *arena,
                          phorl_error *error)
{
    phorl_imagination imagination;
    PHORL_TRY(phorl_imagination_init(&imagination, model, log, arena, error));
    PHORL_TRY(set_actuators(&imagination, recipe.pinned, policy, arena, error));
    start_sensors(&imagination, policy);
    memcpy(policy->coefficients, model->coefficients,
           (size_t)model->plant->coefficient_count * sizeof(double));
    PHORL_TRY(phorl_prepare_limits(&imagination, policy, arena, error));
    json_object_set_new(policy->report, "algo",
                        json_string(phorl_algorithm_names[recipe.algorithm]));
    PHORL_TRY(recipe.algorithm == PHORL_BC
                  ? phorl_clone_operator(&imagination, recipe.steps, options, policy, arena, error)
                  : improve(&imagination, recipe, options, policy, arena, error));
    add_margins(&imagination, policy);
    return phorl_prepare_drift(&imagination, policy, arena, error);
}

/* A dataset with its own rewards and no sensor noise holds whole states. The published learners
 * see nothing else, and so get only as much of the past as the model needs. */
static phorl_history history_for(const phorl_model *model, phorl_algorithm algorithm)
{
    const phorl_plant *plant = model->plant;
    int given = plant->policy.history;
    if (given != PHORL_AUTO)
        return phorl_least_history(plant, (phorl_history){given, given, 0});
    if (phorl_method_of(algorithm) && plant->logged_reward && !model->filter_map)
        return phorl_least_history(plant, model->history);
    return phorl_policy_history(plant, algorithm == PHORL_BC ? phorl_clone_history(plant)
                                                             : model->history);
}

phorl_status phorl_policy_train(const phorl_model *model, const phorl_log *log, phorl_recipe recipe,
                                const phorl_options *options, phorl_policy **policy,
                                phorl_error *error)
{
    const phorl_plant *plant = model->plant;
    /* A planner runs its prior at every step of every candidate, and needs only a rough one. */
    phorl_widths hidden = phorl_is_planner(recipe.algorithm) ? (phorl_widths){1, {PRIOR_WIDTH}}
                                                             : plant->policy.hidden;
    PHORL_TRY(
        phorl_policy_create(plant, history_for(model, recipe.algorithm), hidden, policy, error));
    phorl_arena arena = {0};
    phorl_status status = train(model, log, recipe, options, *policy, &arena, error);
    phorl_arena_free(&arena);
    if (status != PHORL_OK) {
        phorl_policy_destroy(*policy);
        *policy = NULL;
    }
    return status;
}

phorl_status phorl_check_trainable(const phorl_plant *plant, phorl_error *error)
{
    if (plant->actions.count == 0 || !plant->has_reward)
        return PHORL_REFUSE(error, "a controller needs `actions` and a `reward` in the plant file");
    return PHORL_OK;
}
