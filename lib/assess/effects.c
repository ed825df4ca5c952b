/* An operator who counters a disturbance that the log lacks makes the moves look idle: they and the
 * disturbance cancel. No fit can see through that, but physics that expects more of a move can. */
#include "assess/evidence.h"

enum { PAIRS = PHORL_TILE / 2 };

/* Pairs of lanes start from a logged row, and the second of each holds the action a little higher.
 * Writes each state's mean answer, in the log's spreads. */
static void answer(const phorl_inquiry *q, phorl_forecaster *forecaster, const phorl_track *track,
                   phorl_places starts, int member, int action, double *answers)
{
    const phorl_plant *plant = q->model->plant;
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        phorl_track_load(track, lane, q->log, starts.at[(size_t)(lane % PAIRS) % starts.count], 0);
        phorl_track_at(track, 0, action)[lane] +=
            (lane < PAIRS ? -0.1 : 0.1) * q->profiles[action].size;
    }
    for (int time = 0; time < q->model->depth + PHORL_MIN(q->response, 30); time++) {
        phorl_lanes_copy(phorl_track_at(track, 1, 0), phorl_track_at(track, 0, 0), plant->width);
        phorl_forecaster_step(forecaster, member, phorl_track_at(track, 0, 0));
        phorl_track_rewind(track, 1);
    }
    for (int m = 0; m < phorl_measured_count(plant); m++) {
        int state = plant->observed[m];
        double gaps[PAIRS];
        for (int lane = 0; lane < PAIRS; lane++) {
            double gap = phorl_track_at(track, 0, state)[lane + PAIRS] -
                         phorl_track_at(track, 0, state)[lane];
            gaps[lane] = isfinite(gap) ? gap / (0.2 * q->profiles[state].size) : 0;
        }
        answers[m] = phorl_quantile(gaps, PAIRS, 0.5);
    }
}

phorl_status phorl_compare_effects(const phorl_inquiry *q, double *ratios)
{
    const phorl_plant *plant = q->model->plant;
    phorl_forecaster forecaster = phorl_forecaster_create(q->model, q->arena);
    phorl_track track = phorl_track_create(plant->width, q->model->depth, 1, q->arena);
    phorl_places starts = phorl_list_places(q->log, q->log->segments, q->log->segment_count,
                                            q->model->depth, PAIRS, q->arena);
    double *expected = PHORL_NEW(q->arena, double, plant->states.count),
           *found = PHORL_NEW(q->arena, double, plant->states.count);
    PHORL_CHECK_MEMORY(q->arena, q->error);
    PHORL_FOR_SPAN (action, plant->actions) {
        double along = 0, squares = 0;
        answer(q, &forecaster, &track, starts, PHORL_PHYSICS_ALONE, action, expected);
        for (int member = 0; member < q->model->members; member++) {
            answer(q, &forecaster, &track, starts, member, action, found);
            for (int m = 0; m < phorl_measured_count(plant); m++) {
                along += expected[m] * found[m];
                squares += expected[m] * expected[m];
            }
        }
        *ratios++ = squares > 0.01 * q->model->members ? along / squares : NAN;
    }
    return PHORL_OK;
}
