/* Structure in the physics' errors. For each state, suspects are added while they explain much, and
 * dropped again unless they are beyond chance. Those that are left are put into words. */
#include "diagnose/findings.h"

#include "diagnose/suspects.h"

#include <stdlib.h>

enum { MOST_TERMS = 8, MOST_HINTS = 8, STRETCHES = 32 };

/* A term must explain this share of the errors' variance, and this share of a state's usual step.
 */
static const double LEAST_SHARE = 0.02, LEAST_STEP = 0.01;

/* Its standard errors from zero: if the rows are independent; for the same odds by Student's t, if
 * only the stretches are; and against its own spread over the stretches, which a spike fails. */
static const double SURE = 4.5, SURE_BY_STRETCH = 5.4, WIDESPREAD = 3;

typedef struct selection {
    int count;
    int at[MOST_TERMS];
} selection;

typedef struct hint {
    double share; /* of the state's mean squared error */
    int order;
    json_t *entry;
} hint;

/* Errors and their variances are in the scaling's units. */
typedef struct inquiry {
    const phorl_plant *plant;
    phorl_suspects suspects;
    phorl_regression errors, term;
    int hint_count;
    hint *hints;

    int target, column; /* the state in question, and its errors' place in a row */
    int own;            /* its current value among the suspects */
    const char *name;
    double variance, mean_square, least_effect;
} inquiry;

static bool holds(const selection *chosen, int suspect)
{
    for (int i = 0; i < chosen->count; i++)
        if (chosen->at[i] == suspect)
            return true;
    return false;
}

static selection with(selection chosen, int suspect)
{
    if (!holds(&chosen, suspect))
        chosen.at[chosen.count++] = suspect;
    return chosen;
}

static selection without(selection chosen, int suspect)
{
    selection rest = {0};
    for (int i = 0; i < chosen.count; i++)
        rest = chosen.at[i] == suspect ? rest : with(rest, chosen.at[i]);
    return rest;
}

/* Returns the variance that is left of a column. */
static double regress(const inquiry *q, phorl_regression *regression, selection chosen, int column)
{
    const phorl_gram *gram = &q->suspects.gram;
    regression->count = 0;
    phorl_regression_choose(regression, gram->order - 1, 0);
    for (int i = 0; i < chosen.count; i++)
        phorl_regression_choose(regression, chosen.at[i], 1e-7 * phorl_gram_rows(gram));
    phorl_regression_solve(regression, gram, column, 1);
    return phorl_regression_error(regression, gram, column, 0);
}

static double left_by(inquiry *q, selection chosen)
{
    return regress(q, &q->errors, chosen, q->column);
}

/* The value of the same column that the physics uses, or else the current one. */
static int counterpart(const inquiry *q, int suspect)
{
    phorl_suspect value = q->suspects.at[suspect];
    if (value.kind != PHORL_SUSPECT_VALUE || phorl_physics_uses(q->plant, value.column, value.lag))
        return suspect;
    int lag = 0;
    while (lag <= q->plant->depth && !phorl_physics_uses(q->plant, value.column, lag))
        lag++;
    int used = phorl_suspects_find(&q->suspects, value.column, lag);
    return used >= 0 && lag <= q->plant->depth ? used
                                               : phorl_suspects_find(&q->suspects, value.column, 0);
}

static bool is_delay(const inquiry *q, int suspect)
{
    return counterpart(q, suspect) != suspect;
}

static bool is_own_past(const inquiry *q, int suspect)
{
    const phorl_suspect *at = q->suspects.at;
    return at[suspect].column == at[q->own].column && at[suspect].lag > 0;
}

/* When moves are rare, a wrong dead time or time constant shows only in a difference. So a suspect
 * is tried with its counterpart, and with the state. The state's own past is left out: it would
 * only say that the errors last. */
static selection grow(inquiry *q, selection chosen)
{
    selection best = chosen;
    double price = 0.25 * LEAST_SHARE * q->variance, lowest = left_by(q, chosen) - price;
    for (int i = 0; i < q->suspects.count; i++)
        for (int paired = 0; paired < 2 && !is_own_past(q, i); paired++) {
            selection trial = with(with(chosen, i), paired ? q->own : counterpart(q, i));
            double cost = left_by(q, trial) + price * (trial.count - chosen.count);
            if (cost < lowest) {
                lowest = cost;
                best = trial;
            }
        }
    return best;
}

/* Each stretch's mean of what a regression leaves of the errors, times what one leaves of a
 * suspect, unless that is -1. */
static phorl_tally by_stretch(const inquiry *q, int suspect)
{
    const phorl_examples *rows = &q->suspects.rows;
    size_t stretches = PHORL_MIN(rows->count, STRETCHES);
    phorl_tally means = {0};
    for (size_t stretch = 1, r = 0; stretch <= stretches; stretch++) {
        double sum = 0, count = 0;
        for (; r < rows->count * stretch / stretches; r++, count++) {
            const float *row = rows->rows + r * (size_t)rows->width;
            sum += (row[q->column] - phorl_regression_value(&q->errors, row)) *
                   (suspect < 0 ? 1 : row[suspect] - phorl_regression_value(&q->term, row));
        }
        phorl_tally_add(&means, sum / count);
    }
    return means;
}

static double standard_errors(const phorl_tally *means, double value)
{
    return fabs(value) * sqrt(means->count) / phorl_tally_sd(means);
}

/* At least 1 if an effect passes every test. */
static double weigh(const inquiry *q, double effect, double left, double by_stretches)
{
    double by_rows = sqrt(effect / left * (double)q->suspects.rows.count);
    return fmin(sqrt(effect / q->least_effect),
                fmin(by_rows / SURE, by_stretches / SURE_BY_STRETCH));
}

static double evidence_for(inquiry *q, selection chosen, int suspect)
{
    selection others = without(chosen, suspect);
    regress(q, &q->term, others, suspect);
    double left = left_by(q, chosen);
    phorl_tally noise = by_stretch(q, suspect);
    double effect = fmax(left_by(q, others) - left, 0);
    phorl_tally signal = by_stretch(q, suspect);
    return fmin(weigh(q, effect, left, standard_errors(&noise, signal.mean)),
                standard_errors(&signal, signal.mean) / WIDESPREAD);
}

/* A state less its response to past moves is the disturbance, so beside the state those moves
 * explain a lasting disturbance too. A delay must therefore stand without the state. */
static double evidence_alone(inquiry *q, selection chosen, int suspect)
{
    double evidence = evidence_for(q, chosen, suspect);
    return is_delay(q, suspect) && suspect != q->own && holds(&chosen, q->own)
               ? fmin(evidence, evidence_for(q, without(chosen, q->own), suspect))
               : evidence;
}

static selection prune(inquiry *q, selection chosen)
{
    int weakest = -1;
    double least = 1;
    for (int i = 0; i < chosen.count; i++) {
        double evidence = evidence_alone(q, chosen, chosen.at[i]);
        if (evidence < least) {
            least = evidence;
            weakest = chosen.at[i];
        }
    }
    return weakest < 0 ? chosen : prune(q, without(chosen, weakest));
}

static selection select_terms(inquiry *q)
{
    selection chosen = {0};
    for (int before = -1; chosen.count > before && chosen.count + 2 <= MOST_TERMS;) {
        before = chosen.count;
        chosen = grow(q, chosen);
    }
    return prune(q, chosen);
}

/* Takes the sentence and the details. */
static void add_hint(inquiry *q, const char *kind, double effect, json_t *sentence, json_t *details)
{
    double share = effect / q->mean_square;
    json_t *entry = json_pack("{ss ss so so}", "state", q->name, "kind", kind, "share",
                              phorl_json_number(share), "text", sentence);
    json_object_update_new(entry, details);
    q->hints[q->hint_count] = (hint){share, q->hint_count, entry};
    q->hint_count++;
}

static const char *name_of(const inquiry *q, int suspect)
{
    return q->plant->quantities[q->suspects.at[suspect].column].name;
}

static double gain_of(const inquiry *q, int suspect)
{
    return q->suspects.scaling.features.at[suspect].gain;
}

static void describe_delay(inquiry *q, int suspect, double effect)
{
    const char *name = name_of(q, suspect);
    int lag = q->suspects.at[suspect].lag;
    add_hint(q, "dead_time", effect,
             lag == 0 ? json_sprintf("%s responds to %s at once", q->name, name)
                      : json_sprintf("%s responds to %s %d sample%s late", q->name, name, lag,
                                     lag == 1 ? "" : "s"),
             json_pack("{s[s] si}", "variables", name, "lag", lag));
}

static void describe_line(inquiry *q, int suspect, double weight, double effect)
{
    const char *name = name_of(q, suspect);
    int lag = q->suspects.at[suspect].lag;
    char index[16] = "";
    if (lag > 0)
        snprintf(index, sizeof index, "[-%d]", lag);
    double slope = weight * gain_of(q, suspect);
    add_hint(q, "linear", effect,
             json_sprintf("the error in %s %s with %s%s, by %.2g a unit", q->name,
                          slope > 0 ? "grows" : "falls", name, index, fabs(slope)),
             json_pack("{s[s] si so}", "variables", name, "lag", lag, "slope",
                       phorl_json_number(slope)));
}

static void describe_product(inquiry *q, const int *factors, double weight, double effect)
{
    bool square = factors[0] == factors[1];
    const char *first = name_of(q, factors[0]), *second = name_of(q, factors[1]);
    double slope = weight * gain_of(q, factors[0]) * gain_of(q, factors[1]);
    add_hint(
        q, square ? "curvature" : "product", effect,
        json_sprintf("the error in %s %s with %s%s%s", q->name, slope > 0 ? "grows" : "falls",
                     first, square ? "^" : "*", square ? "2" : second),
        json_pack("{s[ss] so}", "variables", first, second, "slope", phorl_json_number(slope)));
}

static void describe_cube(inquiry *q, int factor, double weight, double effect)
{
    const char *name = name_of(q, factor);
    add_hint(q, "curvature", effect,
             json_sprintf("the error in %s %s with the cube of %s about its mean", q->name,
                          weight > 0 ? "grows" : "falls", name),
             json_pack("{s[sss] so}", "variables", name, name, name, "slope",
                       phorl_json_number(weight * pow(gain_of(q, factor), 3))));
}

/* `weight` is in the state's own units. */
static void describe(inquiry *q, int index, double weight, double effect)
{
    const phorl_suspect *suspect = &q->suspects.at[index];
    if (suspect->kind == PHORL_SUSPECT_PRODUCT)
        describe_product(q, suspect->factors, weight, effect);
    else if (suspect->kind == PHORL_SUSPECT_CUBE)
        describe_cube(q, suspect->factors[0], weight, effect);
    else if (suspect->kind == PHORL_SUSPECT_TIME || suspect->column == q->plant->elapsed)
        add_hint(q, "drift", effect,
                 json_sprintf("the error in %s drifts %s over %s", q->name,
                              weight > 0 ? "up" : "down",
                              suspect->kind == PHORL_SUSPECT_TIME ? "the log" : "each episode"),
                 json_object());
    else if (is_delay(q, index))
        describe_delay(q, index, effect);
    else
        describe_line(q, index, weight, effect);
}

/* Whether one term is just a side of another: the physics' own lag, which a dead time takes back,
 * the tail of a delayed response, or the slope that a product about zero has at its factors' means.
 */
static bool is_side_of(const inquiry *q, int side, double side_weight, int whole, double weight)
{
    const phorl_suspect *suspect = &q->suspects.at[whole];
    if (is_delay(q, whole) && counterpart(q, side) == counterpart(q, whole))
        return is_delay(q, side) ? fabs(side_weight) < fabs(weight) : side_weight * weight < 0;
    if (suspect->kind != PHORL_SUSPECT_PRODUCT)
        return false;
    double implied = 0;
    for (int k = 0; k < 2; k++) {
        const phorl_feature *other = &q->suspects.scaling.features.at[suspect->factors[1 - k]];
        implied += suspect->factors[k] == side ? weight * other->centre * other->gain : 0;
    }
    return fabs(side_weight - implied) < 0.5 * fabs(side_weight);
}

/* Each term's effect is what it explains beyond those before it, with that of its sides. */
static void describe_terms(inquiry *q, selection chosen)
{
    double effects[MOST_TERMS], before = q->variance;
    for (int i = 0; i < chosen.count; i++) {
        selection first = chosen;
        first.count = i + 1;
        before -= effects[i] = before - left_by(q, first);
    }
    const double *weights = q->errors.weights + 1;
    bool folded[MOST_TERMS] = {0};
    for (int i = 0; i < chosen.count; i++)
        for (int k = 0; k < chosen.count && !folded[i]; k++)
            if ((folded[i] = !folded[k] &&
                             is_side_of(q, chosen.at[i], weights[i], chosen.at[k], weights[k])))
                effects[k] += effects[i];
    for (int i = 0; i < chosen.count; i++)
        if (!folded[i])
            describe(q, chosen.at[i], weights[i] * q->suspects.scaling.scale[q->target],
                     effects[i]);
}

/* What is left may still be off on the whole, or for long stretches. */
static void describe_remainder(inquiry *q, selection chosen, double mean)
{
    double left = left_by(q, chosen), rows = (double)q->suspects.rows.count;
    phorl_tally means = by_stretch(q, -1);
    double by_chance = left * means.count / rows, slow = pow(phorl_tally_sd(&means), 2) - by_chance;
    double offset = mean * q->suspects.scaling.scale[q->target];
    if (weigh(q, mean * mean, left, standard_errors(&means, mean)) >= 1)
        add_hint(q, "offset", mean * mean,
                 json_sprintf("the physics puts %s too %s, by %.2g a step", q->name,
                              offset > 0 ? "low" : "high", fabs(offset)),
                 json_object());
    if (slow > 2.5 * by_chance && slow > q->least_effect)
        add_hint(
            q, "drift", fmin(slow, left),
            json_sprintf("the error in %s wanders slowly, as if something unmeasured acted on it",
                         q->name),
            json_object());
}

/* Returns the share of the state's mean squared error that its hints explain. */
static double question(inquiry *q, int target)
{
    const phorl_model *scaling = &q->suspects.scaling;
    q->target = target;
    q->column = q->suspects.count + target;
    q->own = phorl_suspects_find(&q->suspects, q->plant->observed[target], 0);
    q->name = q->plant->quantities[q->plant->observed[target]].name;
    q->variance = left_by(q, (selection){0});
    double mean = q->errors.weights[0] + scaling->centre[target] / scaling->scale[target];
    q->mean_square = q->variance + mean * mean;
    q->least_effect = fmax(LEAST_SHARE * q->variance,
                           pow(LEAST_STEP * scaling->typical[target] / scaling->scale[target], 2));
    int first = q->hint_count;
    selection chosen = select_terms(q);
    describe_terms(q, chosen);
    describe_remainder(q, chosen, mean);
    double structure = 0;
    for (int i = first; i < q->hint_count; i++)
        structure += q->hints[i].share;
    return structure;
}

static int strongest_first(const void *a, const void *b)
{
    const hint *left = a, *right = b;
    return left->share != right->share ? (left->share < right->share ? 1 : -1)
                                       : left->order - right->order;
}

phorl_status phorl_report_hints(const phorl_fitting *fitting, json_t *report)
{
    inquiry q = {.plant = fitting->model->plant};
    int measured = phorl_measured_count(q.plant);
    PHORL_TRY(phorl_suspects_gather(fitting, &q.suspects));
    q.errors = phorl_regression_create(MOST_TERMS + 1, 1, fitting->arena);
    q.term = phorl_regression_create(MOST_TERMS + 1, 1, fitting->arena);
    q.hints = PHORL_NEW_GRID(fitting->arena, hint, measured, MOST_TERMS + 2);
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    for (int target = 0; target < measured; target++) {
        double structure = question(&q, target);
        phorl_json_set(phorl_json_enter(phorl_json_enter(report, "states"), q.name), "structure",
                       structure);
    }
    qsort(q.hints, (size_t)q.hint_count, sizeof(hint), strongest_first);
    json_t *hints = json_array();
    for (int i = 0; i < q.hint_count; i++) {
        if (i < MOST_HINTS && q.hints[i].share >= LEAST_SHARE)
            json_array_append(hints, q.hints[i].entry);
        json_decref(q.hints[i].entry);
    }
    json_object_set_new(report, "hints", hints);
    return PHORL_OK;
}
