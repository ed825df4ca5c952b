/* The table of data against physics from "Offline RL: From Theory to Industrial Practice", chapter
 * 9, with phorl's own means in each cell. */
#include "diagnose/findings.h"

typedef enum grade { NONE, PARTIAL, STRONG } grade;

static const char *const grades[] = {"none", "partial", "strong"};

/* [dense][grade] */
static const char *const advice[2][3] = {
    {"Nothing guides the model outside the log, so stay close to the operator with --algo morel. "
     "Equations, laws or a log with bolder moves would let a controller go further.",
     "The residual makes up for the physics only inside the log, so keep the controller there with "
     "--algo morel. Mend the equations, and state what you are sure of as laws.",
     "The physics can carry the hybrid model past the log, but is untested there. Start with "
     "--algo morel."},
    {"The log is enough for a black-box model. Use the default, MOPO.",
     "The log is enough for the residual to make up for the physics. Use the default, MOPO, "
     "and state what you are sure of as laws.",
     "The physics and the log support each other. Use the default, MOPO."}};

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

/* Noise is no fault of the physics, so its gain over "no change" is set against the structure that
 * it leaves. It is strong with 70% of the two together. */
static grade grade_state(const phorl_plant *plant, int column, const json_t *state)
{
    if (plant->quantities[column].dynamics == PHORL_NO_EQUATION && !plant->callback.step)
        return NONE;
    double skill = fmax(number(state, "skill"), 0),
           missed = (1 - skill) * number(state, "structure");
    bool worse = json_is_true(json_object_get(state, "worse_than_no_change"));
    return !worse && skill >= 0.7 * (skill + missed) ? STRONG : PARTIAL;
}

static grade grade_physics(const phorl_plant *plant, const json_t *states)
{
    bool any = plant->laws.count > 0, all = true;
    for (int m = 0; m < phorl_measured_count(plant); m++) {
        json_t *state = json_object_get(states, plant->quantities[plant->observed[m]].name);
        grade found = grade_state(plant, plant->observed[m], state);
        json_object_set_new(state, "physics", json_string(grades[found]));
        any |= found != NONE;
        all &= found == STRONG;
    }
    return all ? STRONG : any ? PARTIAL : NONE;
}

/* An envelope that was not declared is made from the log, and says nothing of its coverage. */
static bool is_dense(const json_t *envelope)
{
    const char *name;
    const json_t *variable;
    json_object_foreach(json_object_get(envelope, "variables"), name,
                        variable) if (json_is_true(json_object_get(variable, "declared")) &&
                                      number(variable, "covered") < 0.5) return false;
    return number(envelope, "moves") >= 0.5;
}

static bool can_learn_every_action(const json_t *report)
{
    const char *name;
    const json_t *action;
    json_object_foreach(
        json_object_get(report, "actions"), name,
        action) if (!json_is_true(json_object_get(action, "identifiable"))) return false;
    return true;
}

void phorl_recommend(const phorl_plant *plant, json_t *report)
{
    grade physics = grade_physics(plant, json_object_get(report, "states"));
    bool learnable = can_learn_every_action(report);
    bool dense = learnable && is_dense(json_object_get(report, "envelope"));
    const char *warning = learnable ? ""
                                    : "The log cannot show what every action does: first log "
                                      "independent steps or dither on those that it cannot. ";
    json_object_set_new(report, "recommendation",
                        json_pack("{ss ss ss ss+}", "data", dense ? "dense" : "sparse", "physics",
                                  grades[physics], "algo", dense ? "mopo" : "morel", "text",
                                  warning, advice[dense][physics]));
}
