/* An operator who counters a disturbance that the log lacks makes the moves look idle: they and the
 * disturbance cancel. No fit can see through that, but physics that expects more of a move can. */
#include "assess/evidence.h"

enum { PAIRS = PHORL_TILE / 2 };

/* A move whose push on the next sample is this near the physics' is not being cancelled. If its
 * lasting effect is still weak, the physics lacks some of what holds the plant back. */
static const double FULL_PUSH = 0.8;

typedef struct probe {
    const phorl_inquiry *inquiry;
    phorl_forecaster forecaster;
    phorl_track track;
    phorl_places starts;
    double *expected, *found; /* [measured] */
} probe;

/* Pairs of lanes start from a logged row, and the second of each holds the action a little higher:
 * from then on if the effect is to be `lasting`, and otherwise in all its lags, for one step.
 * Writes each state's mean answer, in the log's spreads. */
static void answer(probe *p, int member, int action, bool lasting, double *answers)
{
    const phorl_inquiry *q = p->inquiry;
    const phorl_plant *plant = q->model->plant;
    const phorl_track *track = &p->track;
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        phorl_track_load(track, lane, q->log,
                         p->starts.at[(size_t)(lane % PAIRS) % p->starts.count], 0);
        for (int time = lasting ? 0 : -track->depth; time <= 0; time++)
            phorl_track_at(track, time, action)[lane] +=
                (lane < PAIRS ? -0.1 : 0.1) * q->profiles[action].size;
    }
    for (int time = 0; time < (lasting ? q->model->depth + PHORL_MIN(q->response, 30) : 1);
         time++) {
        phorl_lanes_copy(phorl_track_at(track, 1, 0), phorl_track_at(track, 0, 0), plant->width);
        phorl_forecaster_step(&p->forecaster, member, phorl_track_at(track, 0, 0));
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

/* NaN if the physics' answer is under `least`. */
static double compare(probe *p, int action, bool lasting, double least)
{
    const phorl_model *model = p->inquiry->model;
    double along = 0, squares = 0;
    answer(p, PHORL_PHYSICS_ALONE, action, lasting, p->expected);
    for (int member = 0; member < model->members; member++) {
        answer(p, member, action, lasting, p->found);
        for (int m = 0; m < phorl_measured_count(model->plant); m++) {
            along += p->expected[m] * p->found[m];
            squares += p->expected[m] * p->expected[m];
        }
    }
    return squares > least * least * model->members ? along / squares : NAN;
}

phorl_status phorl_compare_effects(const phorl_inquiry *q, double *ratios)
{
    const phorl_plant *plant = q->model->plant;
    probe p = {q,
               phorl_forecaster_create(q->model, q->arena),
               phorl_track_create(plant->width, q->model->depth, 1, q->arena),
               phorl_list_places(q->log, q->log->segments, q->log->segment_count, q->model->depth,
                                 PAIRS, q->arena),
               PHORL_NEW(q->arena, double, plant->states.count),
               PHORL_NEW(q->arena, double, plant->states.count)};
    PHORL_CHECK_MEMORY(q->arena, q->error);
    PHORL_FOR_SPAN (action, plant->actions) {
        double lasting = compare(&p, action, true, 0.1), push = compare(&p, action, false, 0.03);
        *ratios++ = push >= FULL_PUSH && push > lasting ? push : lasting;
    }
    return PHORL_OK;
}
