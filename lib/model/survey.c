#include "model/survey.h"

#include "base/parallel.h"
#include "plant/physics.h"

#include <math.h>
#include <stdio.h>

const phorl_segment *phorl_piece_at(const phorl_segment *pieces, size_t count, size_t row)
{
    size_t low = 0, high = count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(pieces[middle].first <= row ? &low : &high) = middle;
    }
    return &pieces[low];
}

const phorl_segment *phorl_segment_at(const phorl_log *log, size_t row)
{
    return phorl_piece_at(log->segments, log->segment_count, row);
}

phorl_place phorl_piece_start(const phorl_log *log, phorl_segment piece)
{
    phorl_segment whole = *phorl_segment_at(log, piece.first);
    return (phorl_place){piece.first, whole.first, whole.first + whole.rows};
}

/* The first place in a piece that has `depth` rows before it, and how many follow from there. */
static size_t usable(const phorl_log *log, phorl_segment piece, int depth, phorl_place *start)
{
    *start = phorl_piece_start(log, piece);
    start->row = PHORL_MAX(start->row, start->first + (size_t)depth);
    size_t last = piece.first + piece.rows - 1;
    return last > start->row ? last - start->row : 0;
}

size_t phorl_count_places(const phorl_log *log, const phorl_segment *pieces, size_t count,
                          int depth)
{
    phorl_place start;
    size_t places = 0;
    for (size_t i = 0; i < count; i++)
        places += usable(log, pieces[i], depth, &start);
    return places;
}

phorl_places phorl_list_places(const phorl_log *log, const phorl_segment *pieces, size_t count,
                               int depth, size_t most, phorl_arena *arena)
{
    phorl_place place;
    size_t left = phorl_count_places(log, pieces, count, depth), wanted = PHORL_MIN(left, most);
    phorl_places places = {0, PHORL_NEW(arena, phorl_place, wanted)};
    /* Picking at random keeps clear of any period in the log. */
    phorl_random random = phorl_random_stream(0, "places", 0);
    for (size_t i = 0; i < count && places.at; i++)
        for (size_t n = usable(log, pieces[i], depth, &place); n > 0; n--, left--, place.row++)
            if (phorl_random_below(&random, left) < wanted - places.count)
                places.at[places.count++] = place;
    return places;
}

phorl_runs phorl_cut_runs(const phorl_log *log, const phorl_segment *pieces, size_t count,
                          int depth, size_t length, size_t most, phorl_arena *arena)
{
    size_t total = phorl_count_places(log, pieces, count, depth), passed = 0, kept = 0;
    phorl_runs runs = {
        0, PHORL_NEW(arena, phorl_segment, PHORL_MIN(total / length + count, most + 1))};
    for (size_t i = 0; i < count && runs.at; i++) {
        phorl_place start;
        for (size_t left = usable(log, pieces[i], depth, &start), steps = 0; left > 0;
             left -= steps) {
            steps = PHORL_MIN(left, length);
            if (kept * total <= passed * most) {
                runs.at[runs.count++] = (phorl_segment){.first = start.row, .rows = steps + 1};
                kept += steps;
            }
            passed += steps;
            start.row += steps;
        }
    }
    return runs;
}

int phorl_load_tile(const phorl_track *track, const phorl_log *log, phorl_places places,
                    size_t tile, int last)
{
    int lanes = phorl_tile_lanes(places.count, tile);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        phorl_track_load(track, lane, log,
                         places.at[tile * PHORL_TILE + (size_t)PHORL_MIN(lane, lanes - 1)], last);
    return lanes;
}

static double size_of(const phorl_quantity *quantity, const phorl_tally *level)
{
    double spread = phorl_tally_sd(level);
    if (spread > 1e-12 * fabs(level->mean))
        return spread;
    if (quantity->has_range)
        return (quantity->high - quantity->low) / 10;
    return level->mean != 0 ? fabs(level->mean) / 100 : 1;
}

phorl_profile *phorl_profile_log(const phorl_plant *plant, const phorl_log *log,
                                 const phorl_segment *pieces, size_t count, phorl_arena *arena)
{
    enum { ENOUGH = 1 << 17 };
    phorl_places places = phorl_list_places(log, pieces, count, 0, ENOUGH, arena);
    phorl_profile *profiles = PHORL_NEW(arena, phorl_profile, plant->width);
    for (size_t i = 0; i < places.count && profiles; i++) {
        const double *row = phorl_log_row(log, places.at[i].row), *next = row + log->width;
        for (int column = 0; column < plant->width; column++) {
            phorl_tally_add(&profiles[column].level, row[column]);
            phorl_tally_add(&profiles[column].change, next[column] - row[column]);
        }
    }
    for (int column = 0; column < plant->width && profiles; column++)
        profiles[column].size = size_of(&plant->quantities[column], &profiles[column].level);
    return profiles;
}

typedef struct inspector {
    phorl_stepper stepper;
    phorl_binding rates;
    phorl_track track;
    size_t first_fault; /* among the places */
} inspector;

typedef struct inspection {
    const phorl_log *log;
    phorl_places places;
    inspector *inspectors;
} inspection;

static int first_bad_state(const phorl_plant *plant, const double *row, int lane)
{
    PHORL_FOR_SPAN (state, plant->states)
        if (!isfinite(row[state * PHORL_TILE + lane]))
            return state;
    return -1;
}

static void inspect_tile(void *context, size_t tile, int worker)
{
    const inspection *job = context;
    inspector *own = &job->inspectors[worker];
    int lanes = phorl_load_tile(&own->track, job->log, job->places, tile, 0);
    double *next = phorl_track_at(&own->track, 1, 0);
    phorl_physics_step(&own->stepper, phorl_track_at(&own->track, 0, 0), next);
    for (int lane = 0; lane < lanes; lane++)
        if (first_bad_state(own->stepper.evaluator.plant, next, lane) >= 0)
            own->first_fault = PHORL_MIN(own->first_fault, tile * PHORL_TILE + (size_t)lane);
}

/* A bad rate spreads to the other states within a step, so the rates are asked first. */
static int blame(inspector *own, int lane)
{
    const phorl_plant *plant = own->stepper.evaluator.plant;
    const double *now = phorl_track_at(&own->track, 0, 0);
    int state = first_bad_state(plant, now, lane);
    const double *const *rates = phorl_evaluate(&own->stepper.evaluator, &own->rates, now, now);
    for (int i = 0; i < plant->states.count && state < 0; i++)
        state = isfinite(rates[i][lane]) ? -1 : i;
    return state >= 0 ? state : first_bad_state(plant, phorl_track_at(&own->track, 1, 0), lane);
}

static phorl_status explain_fault(inspection *job, size_t fault, phorl_error *error)
{
    inspect_tile(job, fault / PHORL_TILE, 0);
    const phorl_plant *plant = job->inspectors->stepper.evaluator.plant;
    int state = blame(job->inspectors, (int)(fault % PHORL_TILE));
    const phorl_quantity *culprit = &plant->quantities[PHORL_MAX(state, 0)];
    size_t row = job->places.at[fault].row;
    char values[400] = "";
    for (int column = 0; column < plant->setpoints.first; column++) {
        size_t used = strlen(values);
        snprintf(values + used, sizeof values - used, "%s%s = %.6g", column ? ", " : "",
                 plant->quantities[column].name, phorl_log_row(job->log, row)[column]);
    }
    for (int i = 0; i < plant->parameter_count; i++) {
        size_t used = strlen(values);
        snprintf(values + used, sizeof values - used, ", %s = %.6g", plant->parameters[i].name,
                 job->inspectors->stepper.evaluator.coefficients[i]);
    }
    return PHORL_REFUSE(error,
                        "%sthe physics of '%s' is NaN or infinite at row %zu of the log (%s); "
                        "guard roots, logarithms and divisions, as in sqrt(max(x, 0))",
                        culprit->place, culprit->name, row + 1, values);
}

static phorl_status inspect(const phorl_model *model, const phorl_log *log, size_t most,
                            int threads, phorl_arena *arena, phorl_error *error)
{
    const phorl_plant *plant = model->plant;
    inspection job = {
        log, phorl_list_places(log, log->segments, log->segment_count, 0, most, arena), NULL};
    size_t tiles = phorl_tile_count(job.places.count), fault = SIZE_MAX;
    int workers = phorl_worker_count(threads, tiles);
    job.inspectors = PHORL_NEW(arena, inspector, workers);
    for (int worker = 0; worker < workers; worker++) {
        inspector own = {phorl_stepper_create(plant, model->substeps, arena),
                         phorl_binding_create(&plant->rates, arena),
                         phorl_track_create(plant->width, plant->depth, 1, arena), SIZE_MAX};
        PHORL_CHECK_MEMORY(arena, error);
        phorl_evaluator_use(&own.stepper.evaluator, model->coefficients);
        job.inspectors[worker] = own;
    }
    phorl_parallel_for(workers, tiles, inspect_tile, &job);
    for (int worker = 0; worker < workers; worker++)
        fault = PHORL_MIN(fault, job.inspectors[worker].first_fault);
    return fault == SIZE_MAX ? PHORL_OK : explain_fault(&job, fault, error);
}

phorl_status phorl_check_physics(const phorl_model *model, const phorl_log *log, size_t most,
                                 int threads, phorl_error *error)
{
    if (!phorl_has_physics(model->plant))
        return PHORL_OK;
    phorl_arena arena = {0};
    phorl_status status = inspect(model, log, most, threads, &arena, error);
    phorl_arena_free(&arena);
    return status;
}

/* The fastest dynamics are often at the edge of the data. */
static void mix_in_extremes(const phorl_log *log, phorl_places all, int columns,
                            phorl_places picked)
{
    for (size_t k = 0; k < 2 * (size_t)columns && k < picked.count / 2; k++) {
        double sign = k % 2 ? 1 : -1;
        for (size_t i = 0; i < all.count; i++)
            if (sign * phorl_log_row(log, all.at[i].row)[k / 2] >
                sign * phorl_log_row(log, picked.at[2 * k].row)[k / 2])
                picked.at[2 * k] = all.at[i];
    }
}

/* On rows from all over the log, and on each column's extremes. */
static phorl_status choose_substeps(phorl_model *model, const phorl_log *log, phorl_error *error)
{
    static const double tolerance = 1e-3;
    const phorl_plant *plant = model->plant;
    if (!plant->has_rates)
        return PHORL_OK;
    phorl_arena arena = {0};
    phorl_places all =
        phorl_list_places(log, log->segments, log->segment_count, 0, 1 << 16, &arena);
    phorl_places picked =
        phorl_list_places(log, log->segments, log->segment_count, 0, PHORL_TILE, &arena);
    phorl_track track = phorl_track_create(plant->width, plant->depth, 0, &arena);
    phorl_status status = arena.failed ? PHORL_OUT_OF_MEMORY(error) : PHORL_OK;
    if (status == PHORL_OK) {
        mix_in_extremes(log, all, plant->setpoints.first, picked);
        int lanes = phorl_load_tile(&track, log, picked, 0, 0);
        model->substeps = (phorl_substeps){0};
        status = phorl_choose_substeps(plant, model->coefficients, phorl_track_at(&track, 0, 0),
                                       lanes, tolerance, &model->substeps, error);
    }
    phorl_arena_free(&arena);
    return status;
}

phorl_status phorl_model_settle(phorl_model *model, phorl_log *log, int threads, phorl_error *error)
{
    /* The sub-steps are measured at the estimated states, which in turn need enough sub-steps. */
    double before = 0, after = phorl_substeps_work(model->plant, model->substeps);
    do {
        before = after;
        PHORL_TRY(phorl_model_complete(model, log, threads, error));
        PHORL_TRY(choose_substeps(model, log, error));
        after = phorl_substeps_work(model->plant, model->substeps);
    } while (model->plant->hidden_count > 0 && after > before);
    if (after != before)
        PHORL_TRY(phorl_model_complete(model, log, threads, error));
    return phorl_check_physics(model, log, PHORL_SETTLE_CHECKS, threads, error);
}
