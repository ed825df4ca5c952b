#include "model/collocation.h"

void phorl_envelope_of(const phorl_quantity *quantity, const phorl_profile *profile, double *low,
                       double *high)
{
    const phorl_tally *logged = &profile->level;
    double width = fmax(logged->high - logged->low, profile->size);
    *low = fmin(logged->low - width, quantity->least_limit);
    *high = fmax(logged->high + width, quantity->most_limit);
    double room = fmin(logged->mean - quantity->floor, quantity->ceiling - logged->mean);
    if (room < 20 * width) {
        *low = fmin(*low, logged->mean - room);
        *high = fmax(*high, logged->mean + room);
    }
    *low = fmax(quantity->has_range ? quantity->low : *low, quantity->floor);
    *high = fmin(quantity->has_range ? quantity->high : *high, quantity->ceiling);
}

/* A point outside is a logged one, moved some of the way to a random corner or inner point of the
 * envelope. A state takes its history along; every past move is drawn on its own. */
void phorl_collocation_load(const phorl_collocation *points, size_t index, bool outside,
                            const phorl_track *track, int lane)
{
    const phorl_plant *plant = points->model->plant;
    phorl_random random = {phorl_random_bits(&(phorl_random){points->key + index})};
    phorl_track_load(track, lane, points->log,
                     points->places.at[phorl_random_below(&random, points->places.count)], 0);
    double way = fmin(1.5 * phorl_random_uniform(&random), 1);
    for (int column = 0; column < plant->setpoints.first && outside; column++) {
        const phorl_quantity *quantity = &plant->quantities[column];
        double low = 0, high = 0, shift = 0;
        phorl_envelope_of(quantity, &points->profiles[column], &low, &high);
        for (int time = 0; time >= -track->depth; time--) {
            double *value = phorl_track_at(track, time, column) + lane;
            if (time == 0 || column >= plant->states.count) {
                double share = phorl_clamp(1.2 * phorl_random_uniform(&random) - 0.1, 0, 1);
                shift = way * (low + share * (high - low) - *value);
            }
            *value = phorl_clamp(*value + shift, quantity->floor, quantity->ceiling);
        }
    }
}

phorl_examiner phorl_examiner_create(const phorl_collocation *points, phorl_arena *arena)
{
    const phorl_model *model = points->model;
    const phorl_plant *plant = model->plant;
    int variants = plant->laws.direction_count + 1;
    phorl_examiner examiner = {
        .forecaster = phorl_forecaster_create(model, arena),
        .residuals = phorl_binding_create(&plant->laws.residuals, arena),
        .track = phorl_track_create(plant->width, model->depth, 1, arena),
        .variants = variants,
        .next = PHORL_NEW(arena, double, phorl_offset(plant->width, 0, variants)),
        .furthest = PHORL_NEW(arena, double, plant->states.count),
    };
    for (int state = 0; state < plant->states.count && !arena->failed; state++) {
        double low = 0, high = 0;
        phorl_envelope_of(&plant->quantities[state], &points->profiles[state], &low, &high);
        examiner.furthest[state] = plant->has_rates ? 10 * (high - low) : INFINITY;
    }
    for (int d = 0; d < plant->laws.direction_count && !arena->failed; d++) {
        examiner.nudges[d] =
            PHORL_NUDGE * points->profiles[plant->laws.directions[d].variable].size;
        for (int set = 0; set < model->coefficient_sets; set++)
            phorl_lanes_fill(examiner.forecaster.viewpoints[set].stepper.evaluator.knobs +
                                 phorl_knob_of_nudge(plant, d) * PHORL_TILE,
                             examiner.nudges[d], 1);
    }
    return examiner;
}

static double *nudged_lanes(const phorl_examiner *examiner, int variant, double *now)
{
    const phorl_plant *plant = examiner->forecaster.model->plant;
    phorl_reference by = plant->laws.directions[variant - 1];
    return now + phorl_offset(plant->width, by.variable, by.shift);
}

void phorl_examiner_nudge(phorl_examiner *examiner, int variant, double *now)
{
    if (variant == 0)
        return;
    double *lanes = nudged_lanes(examiner, variant, now);
    phorl_lanes_copy(examiner->unnudged, lanes, 1);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        lanes[lane] += examiner->nudges[variant - 1];
}

void phorl_examiner_restore(const phorl_examiner *examiner, int variant, double *now)
{
    if (variant > 0)
        phorl_lanes_copy(nudged_lanes(examiner, variant, now), examiner->unnudged, 1);
}

void phorl_examiner_screen(const phorl_examiner *examiner, int member, double *now)
{
    const phorl_plant *plant = examiner->forecaster.model->plant;
    const double *physics = phorl_viewpoint_of(&examiner->forecaster, member)->physics;
    double *next = now + phorl_offset(plant->width, 0, 1);
    for (int at = 0; at < plant->states.count * PHORL_TILE; at++)
        if (fabs(physics[at] - now[at]) > examiner->furthest[at / PHORL_TILE])
            PHORL_FOR_SPAN (state, plant->states)
                next[state * PHORL_TILE + at % PHORL_TILE] = NAN;
}

const double *const *phorl_examine(phorl_examiner *examiner, int member)
{
    const phorl_plant *plant = examiner->forecaster.model->plant;
    double *now = phorl_track_at(&examiner->track, 0, 0);
    for (int variant = 0; variant < examiner->variants; variant++) {
        phorl_examiner_nudge(examiner, variant, now);
        phorl_forecaster_step(&examiner->forecaster, member, now);
        phorl_examiner_screen(examiner, member, now);
        phorl_examiner_restore(examiner, variant, now);
        phorl_lanes_copy(examiner->next + phorl_offset(plant->width, 0, variant),
                         phorl_track_at(&examiner->track, 1, 0), plant->states.count);
    }
    return phorl_evaluate(&phorl_viewpoint_of(&examiner->forecaster, member)->stepper.evaluator,
                          &examiner->residuals, now, examiner->next);
}
