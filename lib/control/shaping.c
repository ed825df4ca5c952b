#include "control/shaping.h"

#include "base/json.h"
#include "control/pessimism.h"

phorl_shaper phorl_shaper_create(const phorl_plant *plant, const double *coefficients,
                                 phorl_arena *arena)
{
    int states = plant->states.count, width = plant->setpoints.first;
    phorl_shaper shaper = {
        .evaluator = phorl_evaluator_create(plant, arena),
        .bindings = PHORL_NEW(arena, phorl_binding, plant->terms.count),
        .points = PHORL_NEW_GRID(arena, double, PHORL_TILE, width),
        .next = PHORL_NEW_GRID(arena, double, PHORL_TILE, states),
        .answer = PHORL_NEW(arena, double, PHORL_TILE),
    };
    shaper.batch = (phorl_physics_batch){PHORL_TILE, states, width, coefficients, shaper.points};
    for (int term = 0; term < plant->terms.count && !arena->failed; term++)
        if (plant->terms.at[term].kind != PHORL_TERM_CALLBACK)
            shaper.bindings[term] = phorl_binding_create(&plant->terms.at[term].excess, arena);
    if (!arena->failed)
        phorl_evaluator_use(&shaper.evaluator, coefficients);
    return shaper;
}

static void call(const phorl_shaper *shaper, const phorl_term_callback *callback, double *answer)
{
    pthread_mutex_t *lock = shaper->evaluator.plant->callback_lock;
    if (!callback->thread_safe)
        pthread_mutex_lock(lock);
    callback->violations(callback->context, &shaper->batch, shaper->next, answer);
    if (!callback->thread_safe)
        pthread_mutex_unlock(lock);
}

static void to_rows(const double *lanes, int width, double *rows)
{
    for (int lane = 0; lane < PHORL_TILE; lane++)
        for (int column = 0; column < width; column++)
            rows[lane * width + column] = lanes[column * PHORL_TILE + lane];
}

const double *phorl_shaper_excess(phorl_shaper *shaper, int term, const double *now)
{
    const phorl_plant *plant = shaper->evaluator.plant;
    const double *next = now + phorl_offset(plant->width, 0, 1);
    if (plant->terms.at[term].kind != PHORL_TERM_CALLBACK)
        return *phorl_evaluate(&shaper->evaluator, &shaper->bindings[term], now, next);
    to_rows(now, shaper->batch.width, shaper->points);
    to_rows(next, shaper->batch.states, shaper->next);
    call(shaper, &plant->terms.at[term].callback, shaper->answer);
    return shaper->answer;
}

void phorl_shape(phorl_shaper *shaper, const phorl_tariff *tariffs, phorl_venue venue,
                 const double *now, const bool *live, double *rewards, phorl_bites *audit)
{
    const phorl_plant *plant = shaper->evaluator.plant;
    for (int term = 0; term < plant->terms.count; term++) {
        double weight = phorl_weight_at(plant, tariffs, term, venue);
        if (weight == 0 && !(audit && (venue == PHORL_ON_LOG || tariffs[term].in_rollouts)))
            continue;
        const double *excess = phorl_shaper_excess(shaper, term, now);
        phorl_bites *bites = audit ? &audit[term] : &(phorl_bites){0};
        for (int lane = 0; lane < PHORL_TILE; lane++) {
            bool defined = excess[lane] < INFINITY;
            double violation =
                live[lane] && defined ? fmax(excess[lane] - tariffs[term].tolerance, 0) : 0;
            rewards[lane] -= weight * violation;
            bites->steps += live[lane];
            bites->undefined += live[lane] && !defined;
            bites->broken += violation > 0;
            bites->violation += violation;
        }
    }
}

/* Adds seeds times a callback's central difference by one column, whose `centres` are lanes and
 * whose `cells` are `stride` apart in the batch. */
static void difference(const phorl_shaper *shaper, const phorl_term_callback *callback,
                       const double *centres, double *cells, int stride, const double *seeds,
                       double *adjoint)
{
    double size = 0, answers[2][PHORL_TILE];
    for (int lane = 0; lane < PHORL_TILE; lane++)
        size = fmax(size, seeds[lane] != 0 ? fabs(centres[lane]) : 0);
    double step = 1e-6 * (size > 0 ? size : 1);
    const double moves[] = {step, -step, 0};
    for (int k = 0; k < PHORL_COUNT(moves); k++) {
        for (int lane = 0; lane < PHORL_TILE; lane++)
            cells[lane * stride] = centres[lane] + moves[k];
        if (k < PHORL_COUNT(answers))
            call(shaper, callback, answers[k]);
    }
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        double slope = (answers[0][lane] - answers[1][lane]) / (2 * step);
        adjoint[lane] += isfinite(slope) ? seeds[lane] * slope : 0;
    }
}

/* Follows phorl_shaper_excess. Nothing needs the adjoints of a callback's inputs. */
static void excess_adjoint(phorl_shaper *shaper, int term, const double *now, const double *seeds,
                           double *adjoint)
{
    const phorl_plant *plant = shaper->evaluator.plant;
    const phorl_term_callback *callback = &plant->terms.at[term].callback;
    ptrdiff_t next = phorl_offset(plant->width, 0, 1);
    if (plant->terms.at[term].kind != PHORL_TERM_CALLBACK) {
        phorl_evaluate_adjoint(&shaper->evaluator, &shaper->bindings[term], now, now + next, seeds,
                               adjoint, adjoint + next);
        return;
    }
    for (int column = 0, at = 0; column < plant->inputs.first; column++, at += PHORL_TILE) {
        difference(shaper, callback, now + at, shaper->points + column, shaper->batch.width, seeds,
                   adjoint + at);
        if (column < plant->states.count)
            difference(shaper, callback, now + next + at, shaper->next + column,
                       shaper->batch.states, seeds, adjoint + next + at);
    }
}

static phorl_charge violation_of(const phorl_tariff *tariff, double excess)
{
    excess -= tariff->tolerance;
    if (tariff->edge == 0)
        return (phorl_charge){.cost = fmax(excess, 0), .slope = excess > 0};
    phorl_charge hazard = phorl_hazard(excess, tariff->edge);
    return (phorl_charge){.cost = tariff->edge * hazard.cost, .slope = tariff->edge * hazard.slope};
}

double phorl_shape_adjoint(phorl_shaper *shaper, const phorl_tariff *tariffs, const double *now,
                           const bool *live, double factor, double *adjoint)
{
    const phorl_plant *plant = shaper->evaluator.plant;
    double sum = 0;
    for (int term = 0; term < plant->terms.count; term++) {
        double weight = factor * phorl_weight_at(plant, tariffs, term, PHORL_IN_ROLLOUTS);
        if (weight == 0)
            continue;
        const double *excess = phorl_shaper_excess(shaper, term, now);
        double seeds[PHORL_TILE] = {0};
        bool bites = false;
        for (int lane = 0; lane < PHORL_TILE; lane++) {
            if (!live[lane] || !isfinite(excess[lane]))
                continue;
            phorl_charge violation = violation_of(&tariffs[term], excess[lane]);
            sum += weight * violation.cost;
            seeds[lane] = weight * violation.slope;
            bites |= violation.slope > 0;
        }
        if (bites)
            excess_adjoint(shaper, term, now, seeds, adjoint);
    }
    return sum;
}

void phorl_report_shaping(const phorl_plant *plant, const phorl_tariff *tariffs, phorl_venue venue,
                          const phorl_bites *audit, json_t *report)
{
    for (int term = 0; term < plant->terms.count; term++) {
        const phorl_term *given = &plant->terms.at[term];
        const phorl_bites *bites = &audit[term];
        json_t *entry = phorl_json_enter(phorl_json_enter(report, "shaping"), given->name);
        json_object_set_new(entry, "kind", json_string(phorl_term_kind_names[given->kind]));
        phorl_json_set(entry, "weight", tariffs[term].weight);
        phorl_json_set(entry, "tolerance", tariffs[term].tolerance);
        if (bites->steps == 0)
            continue;
        json_t *found = phorl_json_enter(entry, venue == PHORL_ON_LOG ? "log" : "rollouts");
        double mean = bites->violation / bites->steps;
        phorl_json_set(found, "share", bites->broken / bites->steps);
        phorl_json_set(found, "violation", mean);
        phorl_json_set(found, "cost", mean * phorl_weight_at(plant, tariffs, term, venue));
        if (bites->undefined > 0)
            phorl_json_set(found, "undefined", bites->undefined / bites->steps);
    }
}
