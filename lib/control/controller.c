/* The runtime, given memory and the model's observer. */
#include "control/policy.h"

#include "model/observer.h"

struct phorl_controller {
    phorl_arena arena; /* owns the controller itself too */
    const phorl_plant *plant;
    phorl_runtime runtime;
    phorl_runtime_state state;
    phorl_observer observer;
    char reason[160];
};

phorl_status phorl_controller_open(const phorl_model *model, const phorl_policy *policy,
                                   phorl_controller **controller, phorl_error *error)
{
    phorl_arena arena = {0};
    phorl_controller fresh = {.plant = model->plant, .runtime = phorl_policy_runtime(policy)};
    int widest = 0;
    for (int layer = 0; layer <= policy->net.layers; layer++)
        widest = PHORL_MAX(widest, policy->net.width[layer]);
    fresh.state.history =
        PHORL_NEW(&arena, double, (fresh.runtime.depth + 1) * fresh.runtime.width);
    fresh.state.scratch = PHORL_NEW(&arena, float, 3 * widest);
    if (model->plant->hidden_count > 0) {
        fresh.observer = phorl_observer_create(model, &arena);
        fresh.state.estimate = phorl_observer_estimate;
    }
    *controller = PHORL_NEW(&arena, phorl_controller, 1);
    if (arena.failed) {
        phorl_arena_free(&arena);
        *controller = NULL;
        return PHORL_OUT_OF_MEMORY(error);
    }
    fresh.arena = arena;
    fresh.state.context = &(*controller)->observer;
    **controller = fresh;
    phorl_controller_reset(*controller);
    return PHORL_OK;
}

void phorl_controller_reset(phorl_controller *controller)
{
    phorl_runtime_reset(&controller->runtime, &controller->state);
}

bool phorl_controller_step(phorl_controller *controller, const double *observation,
                           const double *applied, double *action)
{
    return phorl_runtime_step(&controller->runtime, &controller->state, observation, applied,
                              action);
}

const char *phorl_controller_reason(phorl_controller *controller)
{
    const phorl_runtime_state *state = &controller->state;
    if (state->reason == PHORL_KNOWN)
        return "";
    if (state->reason == PHORL_NO_ANSWER)
        return "the physics is not a number here";
    snprintf(controller->reason, sizeof controller->reason,
             state->reason == PHORL_BAD_MEASUREMENT ? "bad measurement of %s"
                                                    : "%s is far outside what was trained for",
             phorl_plant_name(controller->plant, PHORL_OBSERVATIONS, state->culprit));
    return controller->reason;
}

void phorl_controller_free(phorl_controller *controller)
{
    if (controller)
        phorl_arena_free(&controller->arena);
}
