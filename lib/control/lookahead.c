#include "control/lookahead.h"

phorl_lookahead phorl_lookahead_create(const phorl_model *model, phorl_knowledge knowledge,
                                       int depth, phorl_arena *arena)
{
    const phorl_plant *plant = model->plant;
    phorl_lookahead ahead = {
        .model = phorl_arena_copy(arena, model, 1, sizeof *model),
        .evaluator = phorl_evaluator_create(plant, arena),
        .knowledge = knowledge,
        .track = phorl_track_create(plant->width, PHORL_MAX(depth, model->depth), 1, arena),
    };
    if (arena->failed)
        return ahead;
    ahead.forecaster = phorl_forecaster_create(ahead.model, arena);
    ahead.now = phorl_track_at(&ahead.track, 0, 0);
    ahead.next = phorl_track_at(&ahead.track, 1, 0);
    phorl_evaluator_use(&ahead.evaluator, model->coefficients);
    return ahead;
}

void phorl_lookahead_use(phorl_lookahead *ahead, int lanes)
{
    phorl_model *model = ahead->model;
    model->net.lanes = model->linear.lanes = model->corrector.lanes = lanes;
    ahead->evaluator.lanes = lanes;
    for (int set = 0; set < model->coefficient_sets; set++)
        ahead->forecaster.viewpoints[set].stepper.evaluator.lanes = lanes;
}

void phorl_lookahead_start(phorl_lookahead *ahead, const double *now, int lanes)
{
    const phorl_track *track = &ahead->track, *estimates = ahead->knowledge.estimates;
    const double *shift = phorl_shift_of(ahead->knowledge);
    int states = ahead->model->plant->states.count;
    phorl_lookahead_use(ahead, lanes);
    for (int time = -track->depth; time <= 0; time++)
        for (int column = 0; column < track->width; column++)
            phorl_lanes_fill(phorl_track_at(track, time, column),
                             estimates && column < states && time >= -estimates->depth
                                 ? *phorl_track_at(estimates, time, column) +
                                       (shift ? shift[column] : 0)
                                 : now[time * track->width + column],
                             1);
}

/* Moves the rows that the model uses into its terms, or back. */
static void translate(const phorl_lookahead *ahead, double sign)
{
    const double *shift = phorl_shift_of(ahead->knowledge);
    for (int column = 0; shift && column < ahead->model->plant->inputs.first; column++)
        for (int time = -ahead->model->depth; time <= 1 && shift[column] != 0; time++) {
            double *lanes = phorl_track_at(&ahead->track, time, column),
                   change = sign * shift[column];
            for (int lane = 0; lane < ahead->evaluator.lanes; lane++)
                lanes[lane] += change;
        }
}

void phorl_lookahead_step(phorl_lookahead *ahead, int member, const double *noise)
{
    const phorl_plant *plant = ahead->model->plant;
    phorl_lanes_copy(ahead->next, ahead->now, plant->width);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        ahead->next[plant->elapsed * PHORL_TILE + lane] += plant->schema.dt;
    translate(ahead, -1);
    phorl_forecaster_propose(&ahead->forecaster, member, ahead->now);
    phorl_forecaster_commit(&ahead->forecaster, member, noise, ahead->now);
    translate(ahead, 1);
}

const double *phorl_lookahead_doubt(phorl_lookahead *ahead)
{
    translate(ahead, -1);
    phorl_forecaster_consult(&ahead->forecaster, ahead->now);
    translate(ahead, 1);
    return ahead->forecaster.disagreement;
}

const double *const *phorl_lookahead_evaluate(phorl_lookahead *ahead, const phorl_binding *binding)
{
    return phorl_evaluate(&ahead->evaluator, binding, ahead->now, ahead->next);
}

void phorl_lookahead_advance(const phorl_lookahead *ahead)
{
    phorl_track_rewind(&ahead->track, 1);
}
