/* Weighs the evidence. `better` needs every piece to agree, since the first duty is never to be
 * confidently worse than the operator; any doubt is given as a reason. */
#include "assess/evidence.h"

#include "base/json.h"
#include "control/imagination.h"

/* The model may find a move this much weaker than the physics does, before that is suspect. */
static const double WEAKEST_EFFECT = 0.5;

/* Physics is visibly wrong if it runs free with this many times the model's error. */
static const double FAULTY_PHYSICS = 1.15;

/* A limit is kept if the steps outside are this few, or within three times its budget. */
static const double FEW_VIOLATIONS = 0.01;

/* In an episode of this many response times, the beginning is a small part. */
enum { LASTING = 20 };

/* Fewer logged episodes than this do not show the range of their beginnings. */
enum { ENOUGH_BEGINNINGS = 12 };

typedef struct judgement {
    const phorl_inquiry *inquiry;
    const phorl_plant *plant;
    phorl_findings found;
    phorl_gain fitted_q;
    bool too_short;         /* for that */
    double *effects;        /* [actions] */
    const char *estimated;  /* an unmeasured state that the task reads, or NULL */
    json_t *doubts;         /* sentences */
    bool blind;             /* the log cannot be trusted on cause and effect, for better or worse */
    bool log_breaks_limits; /* so that earning less than it may be the price of keeping them */
} judgement;

#define DOUBT(j, ...) json_array_append_new((j)->doubts, json_sprintf(__VA_ARGS__))

static void weigh_causes(judgement *j)
{
    for (int action = 0; action < j->plant->actions.count; action++) {
        const char *name = phorl_plant_name(j->plant, PHORL_ACTIONS, action);
        const phorl_actuator *actuator = &j->inquiry->policy->actuators[action];
        bool used = actuator->high > actuator->low || j->inquiry->policy == j->inquiry->clone;
        if (used && !j->inquiry->identifiable[action])
            DOUBT(j, "The log cannot show what %s does: it never moves on its own.", name);
        else if (used && j->effects[action] < WEAKEST_EFFECT)
            DOUBT(j,
                  "In the log, %s has %.0f%% of the effect that the physics gives it. Either the "
                  "physics is wrong, or the "
                  "operator was countering something that the log does not record.",
                  name, 100 * j->effects[action]);
    }
}

static double worst_shortfall_of_physics(const phorl_model *model)
{
    double worst = 0;
    for (int m = 0; m < phorl_measured_count(model->plant); m++) {
        const json_t *errors = json_object_get(
            json_object_get(json_object_get(model->report, "held_out"),
                            model->plant->quantities[model->plant->observed[m]].name),
            "free_run");
        const json_t *physics = json_object_get(errors, "physics");
        worst = fmax(worst, (json_is_number(physics) ? json_number_value(physics) : INFINITY) /
                                json_number_value(json_object_get(errors, "model")));
    }
    return worst;
}

/* No residual can mend the estimate of a state that is never measured. */
static void weigh_estimates(judgement *j)
{
    for (int h = 0; h < j->plant->hidden_count; h++) {
        int state = j->plant->hidden[h];
        if (j->plant->schema.columns[state].need != PHORL_COLUMN_UNREAD ||
            !phorl_formula_reads(&j->plant->task, state))
            continue;
        j->estimated = j->plant->quantities[state].name;
        if (worst_shortfall_of_physics(j->inquiry->model) > FAULTY_PHYSICS)
            DOUBT(j,
                  "The reward or a limit rests on %s, which only the physics estimates, and the "
                  "physics "
                  "misses what is measured. Give its doubtful parameters a `fit` range.",
                  j->estimated);
    }
    j->blind = json_array_size(j->doubts) > 0;
}

static void weigh_gains(const judgement *j)
{
    const phorl_findings *found = &j->found;
    if (!(found->over_log.low > 0))
        DOUBT(j, found->over_log.high < 0
                     ? "It earns less than the logged operation."
                     : "Its gain over the logged operation could be chance or model error.");
    if (j->inquiry->policy == j->inquiry->clone)
        DOUBT(j, "It is a clone of the logged operation, without the noise.");
    else if (!(found->over_clone.low > 0))
        DOUBT(j, found->over_clone.high < 0
                     ? "It earns less than the logged operation would without its noise."
                     : "The logged operation without its noise might do as well.");
}

static void weigh_checks(const judgement *j)
{
    const phorl_findings *found = &j->found;
    if (!(found->over_log.low > 0))
        return;
    if (found->held_out.high < 0)
        DOUBT(j, "On the held-out episodes it earns less than the logged operation.");
    if (j->too_short)
        DOUBT(j, "The log is too short to check the gain without the model.");
    if (j->fitted_q.high < 0)
        DOUBT(j, "Fitted Q evaluation, which uses no model, finds a loss of %.3g a step.",
              -j->fitted_q.estimate);
    if (fmax(found->misfit.low, -found->misfit.high) > found->over_log.estimate)
        DOUBT(j, "The model misses the logged return by %.3g a step, which is more than the gain.",
              fabs(found->misfit.estimate));
}

static void weigh_limits(judgement *j)
{
    for (int limit = 0; limit < j->plant->limit_count; limit++) {
        double allowed = fmax(FEW_VIOLATIONS, 3 * j->plant->terms.at[limit].budget);
        j->log_breaks_limits |= j->found.logged_violations[limit] > allowed;
        if (j->found.violations[limit] > allowed + j->found.unavoidable[limit])
            DOUBT(j, "It is expected to be outside the limit '%s' for %.1f%% of the time.",
                  j->plant->limit_names[limit], 100 * j->found.violations[limit]);
    }
    if (j->found.trips > j->found.logged_trips + 0.01)
        DOUBT(j,
              "It is expected to trip, or to leave what the model can predict, in %.0f%% of the "
              "episodes.",
              100 * j->found.trips);
}

/* One trip can cost more than many episodes gain, and replays begin only as the log's did. */
static void weigh_beginnings(const judgement *j)
{
    const phorl_log *log = j->inquiry->log;
    size_t beginnings = 0;
    for (size_t i = 0; i < log->segment_count; i++)
        beginnings += log->segments[i].start == 0;
    bool brief = log->rows < beginnings * LASTING * (size_t)j->inquiry->response;
    if (j->plant->has_stop && beginnings < ENOUGH_BEGINNINGS && brief)
        DOUBT(
            j,
            "The plant can trip, and the log has too few episodes to show how the next may begin.");
}

static json_t *gain_json(phorl_gain gain)
{
    return json_pack("{sososo}", "estimate", phorl_json_number(gain.estimate), "low",
                     phorl_json_number(gain.low), "high", phorl_json_number(gain.high));
}

static void report_evidence(const judgement *j, json_t *report)
{
    const phorl_findings *found = &j->found;
    json_object_set_new(report, "gain", gain_json(found->over_log));
    json_t *evidence = json_pack("{si so so so so}", "jurors", found->jurors, "gain_over_clone",
                                 gain_json(found->over_clone), "gain_held_out",
                                 gain_json(found->held_out), "gain_by_fitted_q",
                                 gain_json(j->fitted_q), "return_misfit", gain_json(found->misfit));
    json_object_set_new(evidence, "shows_effects", json_boolean(!j->blind));
    json_object_set_new(evidence, "log_breaks_limits", json_boolean(j->log_breaks_limits));
    phorl_json_set(evidence, "logged_reward", found->logged_reward);
    phorl_json_set(evidence, "unknown", found->unknown);
    phorl_json_set(evidence, "trips", found->trips);
    for (int limit = 0; limit < j->plant->limit_count; limit++) {
        json_t *entry = phorl_json_enter(phorl_json_enter(evidence, "violations"),
                                         j->plant->limit_names[limit]);
        phorl_json_set(entry, "predicted", found->violations[limit]);
        phorl_json_set(entry, "logged", found->logged_violations[limit]);
    }
    for (int action = 0; action < j->plant->actions.count; action++)
        phorl_json_set(phorl_json_enter(evidence, "effects"),
                       phorl_plant_name(j->plant, PHORL_ACTIONS, action), j->effects[action]);
    json_object_set_new(report, "evidence", evidence);
}

/* Long enough for many switches of each action, and for the interval to shrink to the gain. */
static size_t test_length(const judgement *j)
{
    phorl_gain gain = j->found.over_clone;
    double factor = j->blind ? 0 : fmin(pow((gain.high - gain.estimate) / gain.estimate, 2), 10);
    double switches = 100.0 * j->plant->actions.count * (j->inquiry->response / 2.0 + 1);
    return (size_t)phorl_clamp(fmax(factor * (double)j->inquiry->log->rows, switches), 200, 5000);
}

static phorl_status pronounce(const judgement *j, json_t *report)
{
    const phorl_findings *found = &j->found;
    bool better = json_array_size(j->doubts) == 0;
    bool worse = !j->blind && !j->log_breaks_limits &&
                 (found->over_log.high < 0 || found->over_clone.high < 0);
    if (better) {
        DOUBT(j,
              "It beats the logged operation, with or without its noise, by more than chance and "
              "the model's error can explain%s.",
              j->plant->limit_count > 0 ? ", and keeps the limits" : "");
        DOUBT(j, "This assumes that the operator reacted only to what the log records.");
        if (j->estimated)
            DOUBT(j, "It also assumes that the physics is right about %s, which is not measured.",
                  j->estimated);
    }
    json_object_update_new(report, json_pack("{ss sO}", "verdict",
                                             better  ? "better"
                                             : worse ? "worse"
                                                     : "unproven",
                                             "reasons", j->doubts));
    report_evidence(j, report);
    if (better || worse)
        return PHORL_OK;
    json_object_set_new(report, "plant_test", json_array());
    return phorl_design_plant_test(j->inquiry, test_length(j),
                                   json_object_get(report, "plant_test"));
}

static phorl_status judge(judgement *j, phorl_inquiry *q, json_t *report)
{
    phorl_imagination imagination;
    PHORL_TRY(phorl_imagination_init(&imagination, q->model, q->log, q->arena, q->error));
    PHORL_TRY(phorl_response_time(&imagination, q->arena, &q->response, q->error));
    q->profiles = imagination.profiles;
    j->effects = PHORL_NEW(q->arena, double, j->plant->actions.count);
    PHORL_TRY(phorl_compare_effects(q, j->effects));
    PHORL_TRY(phorl_hear_jury(q, &j->found));
    PHORL_TRY(phorl_fitted_q_gain(q, &j->fitted_q, &j->too_short));
    weigh_causes(j);
    weigh_estimates(j);
    weigh_gains(j);
    weigh_checks(j);
    weigh_limits(j);
    weigh_beginnings(j);
    return pronounce(j, report);
}

phorl_status phorl_judge(phorl_inquiry inquiry, json_t *report)
{
    phorl_arena arena = {0};
    inquiry.arena = &arena;
    judgement j = {&inquiry, inquiry.model->plant, .doubts = json_array()};
    phorl_status status =
        j.doubts && report ? judge(&j, &inquiry, report) : PHORL_OUT_OF_MEMORY(inquiry.error);
    json_decref(j.doubts);
    phorl_arena_free(&arena);
    return status;
}
