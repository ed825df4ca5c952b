/* Which controller a run gets, and its verdict. By default a learned policy is kept only where the
 * log gives some reason to prefer it; otherwise the run stays with the logged behaviour. */
#include "run/run.h"

#include "assess/evidence.h"
#include "base/json.h"
#include "diagnose/excitation.h"

typedef struct choice {
    const phorl_run *run;
    const phorl_options *options;
    phorl_error *error;
    bool identifiable[PHORL_MAX_VARIABLES], constant[PHORL_MAX_VARIABLES]; /* by action */
    phorl_policy *learned, *clone;
} choice;

static phorl_status measure_excitation(choice *c)
{
    const phorl_plant *plant = c->run->plant;
    for (int action = 0; action < plant->actions.count; action++) {
        phorl_excitation excitation;
        PHORL_TRY(phorl_measure_excitation(plant, c->run->log, plant->actions.first + action,
                                           &excitation, c->error));
        c->identifiable[action] = excitation.identifiable;
        c->constant[action] = excitation.mover == PHORL_MOVES_NEVER;
    }
    return PHORL_OK;
}

/* An action that never moved can be left where it is. One that only followed the plant cannot. */
static bool log_can_teach(const choice *c)
{
    bool any = false;
    for (int action = 0; action < c->run->plant->actions.count; action++) {
        if (!c->identifiable[action] && !c->constant[action])
            return false;
        any |= c->identifiable[action];
    }
    return any;
}

static phorl_status train(const choice *c, phorl_recipe recipe, phorl_policy **policy)
{
    return phorl_policy_train(c->run->model, c->run->log, recipe, c->options, policy, c->error);
}

static phorl_status judge(choice *c, const phorl_policy *policy, json_t *report)
{
    const char *algo = json_string_value(json_object_get(policy->report, "algo"));
    bool is_clone = algo && strcmp(algo, phorl_algorithm_names[PHORL_BC]) == 0;
    if (!c->clone && !is_clone)
        PHORL_TRY(train(c, (phorl_recipe){PHORL_BC, PHORL_AUTO, NULL}, &c->clone));
    return phorl_judge((phorl_inquiry){c->run->model, policy, is_clone ? policy : c->clone,
                                       c->run->log, c->identifiable, c->options, .error = c->error},
                       report);
}

/* Why a judged policy should give way to the clone, or NULL. */
static const char *objection(const json_t *judgement)
{
    const json_t *evidence = json_object_get(judgement, "evidence");
    if (json_is_false(json_object_get(evidence, "shows_effects")))
        return "the log and the physics disagree on what the actions do";
    if (!json_is_false(json_object_get(evidence, "log_breaks_limits")))
        return NULL;
    const json_t *gain = json_object_get(evidence, "gain_over_clone"),
                 *low = json_object_get(gain, "low");
    double estimate = json_number_value(json_object_get(gain, "estimate"));
    if (estimate < 0)
        return "the learned policy is expected to earn less";
    /* Without a check that needs no model, no loss at all may be plausible. */
    bool checked =
        json_is_number(json_object_get(json_object_get(evidence, "gain_by_fitted_q"), "estimate"));
    if (!json_is_number(low) || json_number_value(low) < (checked ? -estimate : 0))
        return "the log is too weak to rule out a loss from the learned policy";
    return NULL;
}

/* Leaves the chosen policy in `c->learned`, or else in `c->clone`. */
static phorl_status choose(choice *c)
{
    const phorl_policy_settings *settings = &c->run->plant->policy;
    bool automatic = settings->algo == PHORL_ALGO_AUTO, judged = settings->steps == PHORL_AUTO;
    const char *why = "the log cannot show what the actions do";
    if (automatic || judged)
        PHORL_TRY(measure_excitation(c));
    if (!automatic || log_can_teach(c)) {
        PHORL_TRY(train(c,
                        (phorl_recipe){automatic ? PHORL_MOPO : settings->algo, settings->steps,
                                       automatic ? c->constant : NULL},
                        &c->learned));
        json_t *judgement = judged ? phorl_json_enter(c->learned->report, "judgement") : NULL;
        PHORL_TRY(judged ? judge(c, c->learned, judgement) : PHORL_OK);
        if (!automatic || !(why = objection(judgement)))
            return PHORL_OK;
        phorl_policy_destroy(c->learned);
        c->learned = NULL;
    }
    if (!c->clone)
        PHORL_TRY(train(c, (phorl_recipe){PHORL_BC, settings->steps, NULL}, &c->clone));
    PHORL_NOTE(
        c->clone->report,
        "%s, so the controller keeps to the logged behaviour; --algo mopo trusts the model instead",
        why);
    return judged ? judge(c, c->clone, phorl_json_enter(c->clone->report, "judgement")) : PHORL_OK;
}

phorl_status phorl_choose_policy(const phorl_run *run, const phorl_options *options,
                                 phorl_policy **policy, phorl_error *error)
{
    PHORL_TRY(phorl_check_trainable(run->plant, error));
    choice c = {run, options, .error = error};
    phorl_status status = choose(&c);
    phorl_policy **chosen = c.learned ? &c.learned : &c.clone;
    if (status == PHORL_OK) {
        *policy = *chosen;
        *chosen = NULL;
    }
    phorl_policy_destroy(c.learned);
    phorl_policy_destroy(c.clone);
    return status;
}

phorl_status phorl_judge_policy(const phorl_run *run, const phorl_options *options, json_t *report,
                                phorl_error *error)
{
    choice c = {run, options, .error = error};
    phorl_status status = measure_excitation(&c);
    if (status == PHORL_OK)
        status = judge(&c, run->policy, report);
    phorl_policy_destroy(c.clone);
    return status;
}
