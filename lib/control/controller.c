/* The runtime, given memory and the model. */
#include "control/limits.h"
#include "control/offset.h"
#include "control/planner.h"
#include "model/observer.h"

struct phorl_controller {
    phorl_arena arena; /* owns the controller itself too */
    const phorl_plant *plant;
    phorl_runtime runtime;
    phorl_runtime_state state;
    phorl_observer observer;
    phorl_planner planner;
    double *observation, *applied, *action; /* gathered from a track */
    char reason[256];
};

/* A policy has learned to see through its sensors' noise, but a forecast starts from estimates. */
static const phorl_track *observe(phorl_controller *c, const phorl_model *model, bool forecasts)
{
    if (!phorl_model_estimates(model) ||
        (!forecasts && model->plant->hidden_count == 0 && !model->plant->has_feedthrough))
        return NULL;
    c->observer = phorl_observer_create(model, &c->arena);
    c->state.estimate = phorl_observer_estimate;
    c->state.context = &c->observer;
    return &c->observer.track;
}

static void equip(phorl_controller *c, const phorl_model *model, const phorl_policy *policy)
{
    int widest = 0;
    for (int layer = 0; layer <= policy->net.layers; layer++)
        widest = PHORL_MAX(widest, policy->net.width[layer]);
    c->runtime.depth =
        PHORL_MAX(PHORL_MAX(c->runtime.depth, model->depth), model->plant->terms.depth);
    c->state.drift = phorl_drift_for(model, policy, &c->runtime, &c->arena);
    c->state.history = PHORL_NEW_GRID(&c->arena, double, c->runtime.depth + 1, c->runtime.width);
    c->state.scratch = PHORL_NEW(&c->arena, float, 3 * widest);
    c->observation = PHORL_NEW(&c->arena, double, c->runtime.sensor_count);
    c->applied = PHORL_NEW(&c->arena, double, c->runtime.action_count);
    c->action = PHORL_NEW(&c->arena, double, c->runtime.action_count);
    phorl_knowledge knowledge = {
        observe(c, model, phorl_policy_foresees(policy) || policy->strategy), c->state.drift};
    c->state.guard = phorl_guard_for(model, policy, knowledge, &c->arena);
    if (!policy->strategy)
        return;
    c->planner = phorl_planner_create(model, policy, knowledge, &c->arena);
    c->state.plan = phorl_planner_plan;
    c->state.planner = &c->planner;
}

phorl_status phorl_controller_open(const phorl_model *model, const phorl_policy *policy,
                                   phorl_controller **controller, phorl_error *error)
{
    phorl_arena arena = {0};
    if (!(*controller = PHORL_NEW(&arena, phorl_controller, 1)))
        return PHORL_OUT_OF_MEMORY(error);
    **controller = (phorl_controller){arena, model->plant, .runtime = phorl_policy_runtime(policy)};
    equip(*controller, model, policy);
    if ((*controller)->arena.failed) {
        phorl_controller_free(*controller);
        *controller = NULL;
        return PHORL_OUT_OF_MEMORY(error);
    }
    phorl_controller_reset(*controller);
    return PHORL_OK;
}

void phorl_controller_reset(phorl_controller *controller)
{
    phorl_runtime_reset(&controller->runtime, &controller->state);
    if (controller->observer.labs)
        phorl_observer_forget_labs(&controller->observer);
}

phorl_status phorl_controller_lab(phorl_controller *controller, const char *state, double value,
                                  phorl_error *error)
{
    int column = phorl_plant_find(controller->plant, state);
    if (column < 0 || controller->plant->schema.columns[column].need != PHORL_COLUMN_SPARSE)
        return PHORL_REFUSE(error, "'%s' is not a state with `measured: sometimes`", state);
    const phorl_drift *drift = controller->state.drift;
    if (isfinite(value))
        controller->observer.labs[column] = value - (drift ? drift->shift[column] : 0);
    return PHORL_OK;
}

bool phorl_controller_step(phorl_controller *controller, const double *observation,
                           const double *applied, double *action)
{
    return phorl_runtime_step(&controller->runtime, &controller->state, observation, applied,
                              action);
}

static ptrdiff_t place_of(const int *columns, int column)
{
    return (ptrdiff_t)(columns ? columns[column] : column) * PHORL_TILE;
}

bool phorl_controller_drive(phorl_controller *c, bool first, const int *columns, int width,
                            double *lane)
{
    const phorl_plant *plant = c->plant;
    const double *before = lane + phorl_offset(width, 0, -1);
    if (first)
        phorl_controller_reset(c);
    for (int i = 0; i < plant->observation_count; i++)
        c->observation[i] = lane[place_of(columns, plant->observed[i])];
    for (int i = 0; i < plant->actions.count; i++)
        c->applied[i] = before[place_of(columns, plant->actions.first + i)];
    bool known = phorl_controller_step(c, c->observation, c->applied, c->action);
    for (int i = 0; i < plant->actions.count; i++)
        lane[place_of(columns, plant->actions.first + i)] = c->action[i];
    return known;
}

const char *phorl_controller_reason(phorl_controller *controller)
{
    const phorl_runtime_state *state = &controller->state;
    const phorl_plant *plant = controller->plant;
    if (state->reason == PHORL_KNOWN && state->breach < 0)
        return "";
    if (state->reason == PHORL_NO_ANSWER)
        return "the physics is not a number here";
    if (state->reason == PHORL_KNOWN)
        snprintf(controller->reason, sizeof controller->reason,
                 "no move keeps the limit '%s', so this is the least bad",
                 plant->limit_names[state->breach]);
    else
        snprintf(controller->reason, sizeof controller->reason,
                 state->reason == PHORL_BAD_MEASUREMENT ? "bad measurement of %s"
                                                        : "%s is far outside what was trained for",
                 phorl_plant_name(plant, PHORL_OBSERVATIONS, state->culprit));
    return controller->reason;
}

void phorl_controller_free(phorl_controller *controller)
{
    if (controller)
        phorl_arena_free(&controller->arena);
}
