#include "control/imagination.h"

#include "model/forecaster.h"
#include "model/noise.h"

typedef struct dreamer {
    const phorl_imagination *imagination;
    phorl_forecaster forecaster;
    phorl_random random;
    int member;
    phorl_noise noise;
} dreamer;

static phorl_places list_beginnings(const phorl_log *log, const phorl_segment *pieces, size_t count,
                                    phorl_arena *arena)
{
    phorl_places beginnings = {0, PHORL_NEW(arena, phorl_place, count)};
    for (size_t i = 0; i < count && beginnings.at; i++)
        if (pieces[i].start == 0)
            beginnings.at[beginnings.count++] = phorl_piece_start(log, pieces[i]);
    return beginnings;
}

phorl_status phorl_imagination_init(phorl_imagination *imagination, const phorl_model *model,
                                    const phorl_log *log, phorl_arena *arena, phorl_error *error)
{
    enum { MOST_STARTS = 1 << 16 };
    phorl_split split;
    PHORL_TRY(
        phorl_log_split(log, model->plant->model.held_out, model->seed, arena, &split, error));
    *imagination = (phorl_imagination){
        model,
        log,
        phorl_list_places(log, split.train, split.train_count, 0, MOST_STARTS, arena),
        phorl_list_places(log, split.held, split.held_count, 0, MOST_STARTS, arena),
        list_beginnings(log, split.train, split.train_count, arena),
        list_beginnings(log, split.held, split.held_count, arena),
        .profiles = phorl_profile_log(model->plant, log, log->segments, log->segment_count, arena)};
    PHORL_CHECK_MEMORY(arena, error);
    imagination->variety =
        phorl_variety_create(model->plant, log, imagination->train, imagination->profiles, arena);
    PHORL_CHECK_MEMORY(arena, error);
    imagination->beginning_rate =
        (double)imagination->beginnings.count /
        (double)phorl_count_places(log, split.train, split.train_count, 0);
    return PHORL_OK;
}

static void *open_dreamer(const void *source, const phorl_scene *scene, phorl_arena *arena)
{
    (void)scene;
    const phorl_imagination *imagination = source;
    dreamer d = {imagination, phorl_forecaster_create(imagination->model, arena),
                 .noise = phorl_noise_create(imagination->model, arena)};
    return phorl_arena_copy(arena, &d, 1, sizeof d);
}

/* A set point with a range is drawn from it, and changes once on the way, so that the policy also
 * meets states that only a new target leads to. Half of the lanes keep the log's, if it has any.
 * The change is invented, so the policy must not learn to hedge against it by sitting off target.
 */
static void draw_setpoints(dreamer *d, phorl_scene *scene, int lane)
{
    const phorl_track *track = &scene->truth;
    const phorl_plant *plant = d->imagination->model->plant;
    int change = (int)phorl_random_below(&d->random, (size_t)track->length);
    change = plant->batch.steps > 0 ? 0 : change; /* a batch has one recipe */
    scene->surprises[lane] = 0;
    PHORL_FOR_SPAN (column, plant->setpoints) {
        const phorl_quantity *setpoint = &plant->quantities[column];
        if (!setpoint->has_range || (d->imagination->log->present[column] && lane % 2 == 0))
            continue;
        double value = 0;
        scene->surprises[lane] = change;
        for (int time = -track->depth; time <= track->length; time++) {
            if (time == -track->depth || time == change)
                value = setpoint->low +
                        (setpoint->high - setpoint->low) * phorl_random_uniform(&d->random);
            phorl_track_at(track, time, column)[lane] = value;
        }
    }
}

static phorl_place draw_from(dreamer *d, phorl_places places)
{
    return places.at[phorl_random_below(&d->random, places.count)];
}

/* A batch is judged from its beginning. A quarter of the training starts part of the way through
 * one, where the log's upsets teach the policy to recover; so do all, if no beginning was logged.
 */
static phorl_place draw_batch_start(dreamer *d, bool held_out, int length)
{
    const phorl_imagination *imagination = d->imagination;
    const phorl_plant *plant = imagination->model->plant;
    phorl_places beginnings = held_out && imagination->held_beginnings.count > 0
                                  ? imagination->held_beginnings
                                  : imagination->beginnings;
    phorl_place anywhere = draw_from(d, held_out ? imagination->held : imagination->train);
    double elapsed = phorl_log_row(imagination->log, anywhere.row)[plant->elapsed];
    double whole_share = held_out ? 1 : 0.75;
    bool begins = phorl_random_uniform(&d->random) < whole_share * length / plant->batch.steps ||
                  elapsed > (plant->batch.steps - 0.5) * plant->schema.dt;
    return begins && beginnings.count > 0 ? draw_from(d, beginnings) : anywhere;
}

/* Past the end of its episode a log's last row repeats, but a batch's clock must run on. */
static void run_clock(const phorl_plant *plant, const phorl_track *track, int lane)
{
    double start = phorl_track_at(track, 0, plant->elapsed)[lane];
    for (int time = 1; time <= track->length && plant->batch.steps > 0; time++)
        phorl_track_at(track, time, plant->elapsed)[lane] = start + time * plant->schema.dt;
}

/* A beginning can only come first in a rollout, so it is drawn more often than other rows, to
 * weigh as much as it does in the log. */
static phorl_place draw_start(dreamer *d, bool held_out, int length)
{
    const phorl_imagination *imagination = d->imagination;
    if (imagination->model->plant->batch.steps > 0)
        return draw_batch_start(d, held_out, length);
    bool begins =
        phorl_random_uniform(&d->random) < fmin(length * imagination->beginning_rate, 0.3);
    phorl_places starts = held_out ? imagination->held
                          : begins ? imagination->beginnings
                                   : imagination->train;
    return draw_from(d, starts);
}

/* Where the set points are few, earlier moves must not prepare for a step of theirs: that would be
 * remembering the log. */
static void vary(dreamer *d, phorl_scene *scene, int lane, phorl_place place)
{
    const phorl_variety *variety = &d->imagination->variety;
    if (place.row == place.first && variety->plant->batch.steps == 0)
        phorl_vary_beginning(variety, &scene->truth, lane, &d->random);
    int step = phorl_vary_setpoints(variety, &scene->truth, lane, &d->random);
    if (scene->surprises[lane] == 0 && variety->plant->batch.steps == 0 && variety->few_setpoints)
        scene->surprises[lane] = step;
}

/* The truth begins at the estimates, and the policy sees the readings. */
static void load_readings(const dreamer *d, const phorl_scene *scene, const phorl_place *places,
                          int last)
{
    const phorl_plant *plant = d->imagination->model->plant;
    const phorl_log *log = d->imagination->log;
    if (!log->estimates)
        return;
    memcpy(scene->seen.values, scene->truth.values,
           phorl_track_size(&scene->seen) * sizeof(double));
    for (int lane = 0; lane < PHORL_TILE; lane++)
        for (int time = -scene->seen.depth; time <= last; time++) {
            size_t at = phorl_place_row(places[lane], time) * (size_t)log->width;
            PHORL_FOR_SPAN (state, plant->states)
                phorl_track_at(&scene->seen, time, state)[lane] +=
                    log->values[at + (size_t)state] - log->estimates[at + (size_t)state];
        }
}

static void load_lanes(dreamer *d, phorl_draw draw, phorl_scene *scene, phorl_place *places)
{
    const phorl_imagination *imagination = d->imagination;
    phorl_log estimates = phorl_estimates_of(imagination->log);
    int judge = imagination->model->members - 1;
    d->member = draw.held_out ? judge : (int)(draw.index % (uint64_t)judge);
    d->random = phorl_random_stream(draw.seed, draw.held_out ? "judging" : "rollout", draw.index);
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        places[lane] = draw_start(d, draw.held_out, scene->truth.length);
        phorl_track_load(&scene->truth, lane, &estimates, places[lane], scene->truth.length);
        draw_setpoints(d, scene, lane);
        run_clock(imagination->model->plant, &scene->truth, lane);
    }
}

static void demonstrate(void *work, phorl_draw draw, phorl_scene *scene, int *steps)
{
    phorl_place places[PHORL_TILE];
    load_lanes(work, draw, scene, places);
    load_readings(work, scene, places, scene->truth.length);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        steps[lane] =
            (int)PHORL_MIN(places[lane].end - 1 - places[lane].row, (size_t)scene->truth.length);
}

static void start(void *work, phorl_draw draw, phorl_scene *scene)
{
    phorl_place places[PHORL_TILE];
    dreamer *d = work;
    load_lanes(d, draw, scene, places);
    for (int lane = 0; lane < PHORL_TILE && !draw.held_out; lane++)
        vary(d, scene, lane, places[lane]);
    load_readings(d, scene, places, 0);
    phorl_noise_start(&d->noise, &d->random);
}

static void step(void *work, int time, double *truth, double *seen)
{
    (void)time;
    dreamer *d = work;
    const phorl_plant *plant = d->imagination->model->plant;
    ptrdiff_t moves = phorl_offset(plant->width, plant->actions.first, 0),
              next = phorl_offset(plant->width, 0, 1);
    if (seen != truth)
        phorl_lanes_copy(truth + moves, seen + moves, plant->actions.count);
    phorl_forecaster_propose(&d->forecaster, d->member, truth);
    phorl_noise_draw(&d->noise);
    phorl_forecaster_commit(&d->forecaster, d->member, d->noise.values, truth);
    if (seen != truth)
        phorl_noise_sense(&d->noise, truth + next, seen + next);
}

static const double *doubt(void *work, const double *truth)
{
    dreamer *d = work;
    phorl_forecaster_consult(&d->forecaster, truth);
    return d->forecaster.disagreement;
}

static void adjoint(void *work, int time, const double *truth, const double *weights, double *sums)
{
    (void)time;
    dreamer *d = work;
    phorl_forecaster_adjoint(&d->forecaster, d->member, truth, weights, sums);
}

phorl_world phorl_imagination_world(const phorl_imagination *imagination)
{
    return (phorl_world){.plant = imagination->model->plant,
                         .source = imagination,
                         .depth = imagination->model->depth,
                         .has_sensors = imagination->log->estimates != NULL,
                         .open = open_dreamer,
                         .demonstrate = demonstrate,
                         .start = start,
                         .step = step,
                         .doubt = doubt,
                         .adjoint = adjoint};
}
