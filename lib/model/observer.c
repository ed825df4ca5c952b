#include "model/observer.h"

#include "base/parallel.h"

#include <math.h>

phorl_observer phorl_observer_create(const phorl_model *model, phorl_arena *arena)
{
    const phorl_plant *plant = model->plant;
    phorl_observer observer = {
        .stepper = phorl_stepper_create(plant, model->substeps, arena),
        .track = phorl_track_create(plant->width, plant->depth, 1, arena),
        .predicted = PHORL_NEW_GRID(arena, double, plant->states.count, PHORL_TILE),
        .gain = model->observer_gain,
    };
    if (!arena->failed)
        phorl_evaluator_use(&observer.stepper.evaluator, model->coefficients);
    return observer;
}

/* Gives the lanes that start at the beginning of their stretch the plant file's first guess. */
static void guess(phorl_observer *observer, const phorl_window *windows, int lanes)
{
    const phorl_plant *plant = observer->stepper.evaluator.plant;
    const phorl_track *track = &observer->track;
    double *guessed = phorl_track_at(track, 1, 0);
    phorl_lanes_copy(guessed, phorl_track_at(track, 0, 0), plant->width);
    phorl_physics_guess(&observer->stepper, guessed);
    for (int lane = 0; lane < lanes; lane++)
        for (int i = 0; i < plant->hidden_count; i++)
            for (int time = -track->depth; time <= 0; time++)
                if (windows[lane].start.row == windows[lane].start.first)
                    phorl_track_at(track, time, plant->hidden[i])[lane] =
                        guessed[plant->hidden[i] * PHORL_TILE + lane];
}

/* Fills one lane of the next row from the logged `row` and the prediction. */
static void correct(const phorl_observer *observer, int lane, const double *row, double *surprises)
{
    const phorl_plant *plant = observer->stepper.evaluator.plant;
    int measured = phorl_measured_count(plant);
    const double *predicted = observer->predicted + lane;
    double *next = phorl_track_at(&observer->track, 1, 0) + lane;
    for (int column = 0; column < plant->width; column++)
        next[column * PHORL_TILE] = row[column];
    for (int h = 0; h < plant->hidden_count; h++)
        next[plant->hidden[h] * PHORL_TILE] = predicted[plant->hidden[h] * PHORL_TILE];
    for (int m = 0; m < measured; m++) {
        int column = plant->observed[m];
        double surprise = row[column] - predicted[column * PHORL_TILE];
        double trust = observer->trust ? observer->trust[m] : 1;
        if (surprises)
            surprises[m] = surprise;
        if (trust < 1 && isfinite(surprise))
            next[column * PHORL_TILE] -= (1 - trust) * surprise;
        for (int h = 0; h < plant->hidden_count; h++)
            next[plant->hidden[h] * PHORL_TILE] +=
                observer->gain[h * measured + m] * trust * surprise;
    }
}

static void store_estimates(const phorl_observer *observer, int time, int lane, double *row)
{
    const phorl_plant *plant = observer->stepper.evaluator.plant;
    for (int h = 0; h < plant->hidden_count; h++)
        row[plant->hidden[h]] = phorl_track_at(&observer->track, time, plant->hidden[h])[lane];
}

void phorl_observer_follow(phorl_observer *observer, const phorl_log *log,
                           const phorl_window *windows, int lanes, double *surprises,
                           phorl_log *completed)
{
    size_t measured = (size_t)phorl_measured_count(observer->stepper.evaluator.plant), longest = 0;
    observer->stepper.evaluator.lanes = lanes;
    for (int lane = 0; lane < lanes; lane++) {
        phorl_track_load(&observer->track, lane, log, windows[lane].start, 0);
        longest = PHORL_MAX(longest, windows[lane].steps);
    }
    guess(observer, windows, lanes);
    for (int lane = 0; lane < lanes && completed; lane++)
        store_estimates(observer, 0, lane, phorl_log_row(completed, windows[lane].start.row));
    for (size_t step = 0; step < longest; step++) {
        phorl_physics_step(&observer->stepper, phorl_track_at(&observer->track, 0, 0),
                           observer->predicted);
        for (int lane = 0; lane < lanes; lane++) {
            const phorl_window *window = &windows[lane];
            if (step >= window->steps)
                continue;
            size_t row = window->start.row + step + 1;
            size_t at = (window->first_surprise + step - window->warmup) * measured;
            correct(observer, lane, phorl_log_row(log, row),
                    surprises && step >= window->warmup ? surprises + at : NULL);
            if (completed)
                store_estimates(observer, 1, lane, phorl_log_row(completed, row));
        }
        phorl_track_rewind(&observer->track, 1);
    }
}

void phorl_observer_estimate(void *context, double *now, bool first)
{
    phorl_observer *observer = context;
    const phorl_track *track = &observer->track;
    size_t before = first ? 0 : (size_t)track->depth + 1;
    phorl_log history = {.width = track->width, .values = now - before * (size_t)track->width};
    observer->stepper.evaluator.lanes = 1;
    if (first) {
        phorl_observer_follow(observer, &history, &(phorl_window){.start = {0, 0, 1}}, 1, NULL,
                              &history);
        return;
    }
    phorl_track_load(track, 0, &history, (phorl_place){before - 1, 0, before}, 0);
    phorl_physics_step(&observer->stepper, phorl_track_at(track, 0, 0), observer->predicted);
    correct(observer, 0, now, NULL);
    store_estimates(observer, 1, 0, now);
}

typedef struct completion {
    phorl_log *log;
    phorl_observer *observers;
} completion;

static void complete_tile(void *context, size_t tile, int worker)
{
    const completion *job = context;
    phorl_window windows[PHORL_TILE] = {0};
    int lanes = phorl_tile_lanes(job->log->segment_count, tile);
    for (int lane = 0; lane < lanes; lane++) {
        phorl_segment segment = job->log->segments[tile * PHORL_TILE + (size_t)lane];
        phorl_place start = {segment.first, segment.first, segment.first + segment.rows};
        windows[lane] = (phorl_window){start, .steps = segment.rows - 1};
    }
    phorl_observer_follow(&job->observers[worker], job->log, windows, lanes, NULL, job->log);
}

phorl_status phorl_model_complete(const phorl_model *model, phorl_log *log, int threads,
                                  phorl_error *error)
{
    if (model->plant->hidden_count == 0)
        return PHORL_OK;
    phorl_arena arena = {0};
    size_t tiles = phorl_tile_count(log->segment_count);
    int workers = phorl_worker_count(threads, tiles);
    completion job = {log, PHORL_NEW(&arena, phorl_observer, workers)};
    for (int worker = 0; worker < workers && !arena.failed; worker++)
        job.observers[worker] = phorl_observer_create(model, &arena);
    bool ready = !arena.failed;
    if (ready)
        phorl_parallel_for(workers, tiles, complete_tile, &job);
    phorl_arena_free(&arena);
    return ready ? PHORL_OK : PHORL_OUT_OF_MEMORY(error);
}
