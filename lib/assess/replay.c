#include "assess/replay.h"

enum { LONGEST_WINDOW = 400, MOST_STEPS = 2 * PHORL_TILE * 100, FEWEST_UNITS = 12 };
enum { RECOVERY = 20 }; /* steps that a controller gets to leave a start outside a limit */

static phorl_tally logged_rewards(const phorl_model *model, const phorl_log *log,
                                  phorl_arena *arena)
{
    const phorl_plant *plant = model->plant;
    phorl_places places =
        phorl_list_places(log, log->segments, log->segment_count, 0, MOST_STEPS, arena);
    phorl_evaluator evaluator = phorl_evaluator_create(plant, arena);
    phorl_binding task = phorl_binding_create(&plant->task, arena);
    phorl_track track = phorl_track_create(plant->width, plant->depth, 1, arena);
    phorl_tally rewards = {0};
    for (size_t tile = 0; tile < phorl_tile_count(places.count) && !arena->failed; tile++) {
        int lanes = phorl_load_tile(&track, log, places, tile, 1);
        phorl_evaluator_use(&evaluator, model->coefficients);
        const double *values = phorl_evaluate(&evaluator, &task, phorl_track_at(&track, 0, 0),
                                              phorl_track_at(&track, 1, 0))[PHORL_TASK_REWARD];
        for (int lane = 0; lane < lanes; lane++)
            if (isfinite(values[lane]))
                phorl_tally_add(&rewards, values[lane]);
    }
    return rewards;
}

phorl_case phorl_case_create(const phorl_model *model, const phorl_log *log, phorl_arena *arena)
{
    phorl_tally rewards = logged_rewards(model, log, arena);
    phorl_case hearing = {
        log,
        phorl_cut_runs(log, log->segments, log->segment_count, 0,
                       (size_t)PHORL_MAX(LONGEST_WINDOW, model->plant->batch.steps), MOST_STEPS,
                       arena),
        .length = model->plant->batch.steps,
        .parts = 1,
        .halting_reward = rewards.low - phorl_tally_sd(&rewards),
        .worst_reward = rewards.low - 10 * (rewards.high - rewards.low)};
    for (size_t i = 0; i < hearing.windows.count; i++)
        hearing.length = PHORL_MAX(hearing.length, (int)hearing.windows.at[i].rows - 1);
    while (hearing.windows.count > 0 &&
           hearing.windows.count * (size_t)hearing.parts < FEWEST_UNITS)
        hearing.parts++;
    hearing.units = hearing.windows.count * (size_t)hearing.parts;
    return hearing;
}

phorl_record phorl_record_create(const phorl_case *hearing, const phorl_plant *plant,
                                 phorl_arena *arena)
{
    return (phorl_record){PHORL_NEW(arena, double, hearing->units),
                          PHORL_NEW(arena, double, hearing->units),
                          .violations = PHORL_NEW(arena, double, plant->limit_count),
                          .inherited = PHORL_NEW(arena, double, plant->limit_count)};
}

phorl_replayer phorl_replayer_create(const phorl_case *hearing, const phorl_model *model,
                                     int member, int depth, phorl_arena *arena)
{
    int width = model->plant->width;
    depth = PHORL_MAX(depth, model->depth);
    return (phorl_replayer){
        .hearing = hearing,
        .forecaster = phorl_forecaster_create(model, arena),
        .member = member,
        .noise = phorl_noise_create(model, arena),
        .task = phorl_binding_create(&model->plant->task, arena),
        .logged = phorl_track_create(width, depth, hearing->length, arena),
        .replayed = phorl_track_create(width, depth, hearing->length, arena),
        .read = phorl_track_create(width, depth, hearing->length, arena),
        .seen = phorl_track_create(width, depth, hearing->length, arena),
        .disturbances = PHORL_NEW_GRID(arena, double, hearing->length,
                                       ((model->plant->states.count + 1) * PHORL_TILE)),
        .inside = PHORL_NEW_GRID(arena, bool, PHORL_TILE, model->plant->limit_count),
        .spare = PHORL_NEW(arena, double, phorl_offset(width, 0, 1)),
    };
}

static double *disturbances_at(const phorl_replayer *r, int time)
{
    return r->disturbances +
           (size_t)time * (size_t)(r->forecaster.model->plant->states.count + 1) * PHORL_TILE;
}

static void start_from_log(const phorl_replayer *r)
{
    memcpy(r->replayed.values, r->logged.values, phorl_track_size(&r->logged) * sizeof(double));
    memcpy(r->seen.values, r->read.values, phorl_track_size(&r->read) * sizeof(double));
}

static const double *const *task_at(phorl_replayer *r, const phorl_track *track, int time)
{
    return phorl_evaluate(&phorl_viewpoint_of(&r->forecaster, r->member)->stepper.evaluator,
                          &r->task, phorl_track_at(track, time, 0),
                          phorl_track_at(track, time + 1, 0));
}

static void load_lane(phorl_replayer *r, int lane)
{
    const phorl_case *hearing = r->hearing;
    const phorl_plant *plant = r->forecaster.model->plant;
    size_t index = r->tile * PHORL_TILE + (size_t)lane;
    phorl_segment window = hearing->windows.at[PHORL_MIN(index, hearing->windows.count - 1)];
    phorl_place start = phorl_piece_start(hearing->log, window);
    phorl_log estimates = phorl_estimates_of(hearing->log);
    phorl_track_load(&r->logged, lane, &estimates, start, hearing->length);
    phorl_track_load(&r->read, lane, hearing->log, start, hearing->length);
    r->steps[lane] = r->reach[lane] = index < hearing->windows.count ? (int)window.rows - 1 : 0;
    for (int time = 1; time <= hearing->length; time++)
        phorl_track_at(&r->read, time, plant->elapsed)[lane] =
            phorl_track_at(&r->logged, time, plant->elapsed)[lane] =
                phorl_track_at(&r->logged, 0, plant->elapsed)[lane] + time * plant->schema.dt;
}

/* Spoils the replayed row after `time`. Past a window's end there is no disturbance. */
static void find_disturbances(phorl_replayer *r, int time)
{
    const phorl_model *model = r->forecaster.model;
    phorl_forecaster_propose(&r->forecaster, r->member, phorl_track_at(&r->replayed, time, 0));
    double *disturbance = disturbances_at(r, time);
    for (int i = 0; i < model->plant->states.count + model->plant->logged_reward; i++) {
        int column = i < model->plant->states.count ? i : model->plant->reward,
            then = time + (column != model->plant->reward);
        const double *logged = phorl_track_at(&r->logged, then, column),
                     *expected = phorl_track_at(&r->replayed, then, column);
        for (int lane = 0; lane < PHORL_TILE; lane++)
            *disturbance++ = time < r->steps[lane] ? logged[lane] - expected[lane] : 0;
    }
}

void phorl_replayer_load(phorl_replayer *r, size_t tile)
{
    r->tile = tile;
    for (int lane = 0; lane < PHORL_TILE; lane++)
        load_lane(r, lane);
    start_from_log(r);
    for (int time = r->hearing->length - 1; time >= 0; time--) {
        find_disturbances(r, time);
        const double *ends = task_at(r, &r->logged, time)[PHORL_TASK_END];
        for (int lane = 0; lane < PHORL_TILE; lane++)
            if (time + 1 == r->steps[lane] && ends[lane] > 0)
                r->reach[lane] = r->hearing->length;
    }
}

/* Writes the moves of one step, within their ranges and rates. */
static void drive(phorl_replayer *r, const phorl_conduct *driver, phorl_actor *actor, int time)
{
    const phorl_plant *plant = r->forecaster.model->plant;
    double *now = phorl_track_at(&r->seen, time, 0), *logged = phorl_track_at(&r->read, time, 0);
    phorl_lanes_copy(r->spare, logged, plant->width);
    if (driver->imitates)
        phorl_actor_act(actor, logged);
    phorl_actor_act(actor, now);
    for (int action = 0; action < plant->actions.count; action++) {
        const phorl_actuator *actuator = &driver->policy->actuators[action];
        for (int lane = 0, at = (plant->actions.first + action) * PHORL_TILE; lane < PHORL_TILE;
             lane++, at++) {
            double move =
                (driver->holds_usual ? actuator->usual : now[at]) + r->spare[at] - logged[at];
            if (driver->schedule)
                move += driver->schedule[(size_t)(time + 37 * lane) % driver->schedule_rows *
                                             (size_t)plant->actions.count +
                                         (size_t)action];
            double before = now[at + phorl_offset(plant->width, 0, -1)];
            now[at] = phorl_clamp(
                phorl_clamp(move, before - actuator->max_change, before + actuator->max_change),
                actuator->low, actuator->high);
        }
    }
    phorl_lanes_copy(logged, r->spare, plant->width);
    phorl_lanes_copy(phorl_track_at(&r->replayed, time, plant->actions.first),
                     now + plant->actions.first * PHORL_TILE, plant->actions.count);
}

/* The step to `time` is disturbed, and the sensors err, as in the log. */
static void recall(const phorl_replayer *r, int time)
{
    const phorl_plant *plant = r->forecaster.model->plant;
    const double *disturbances = disturbances_at(r, time - 1);
    phorl_lanes_add(phorl_track_at(&r->replayed, time, 0), disturbances, plant->states.count);
    phorl_lanes_add(phorl_track_at(&r->replayed, time - 1, plant->reward),
                    disturbances + plant->states.count * PHORL_TILE, 1);
    for (int m = 0; m < phorl_measured_count(plant); m++) {
        const double *read = phorl_track_at(&r->read, time, plant->observed[m]),
                     *estimate = phorl_track_at(&r->logged, time, plant->observed[m]);
        for (int lane = 0; lane < PHORL_TILE; lane++)
            r->noise.sensors[m * PHORL_TILE + lane] =
                time <= r->steps[lane] ? read[lane] - estimate[lane] : 0;
    }
}

static void step(phorl_replayer *r, const phorl_conduct *driver, phorl_actor *actor, int time)
{
    double *now = phorl_track_at(&r->replayed, time, 0);
    drive(r, driver, actor, time);
    phorl_forecaster_propose(&r->forecaster, r->member, now);
    if (driver->imitates)
        phorl_noise_draw(&r->noise);
    else
        recall(r, time + 1);
    phorl_forecaster_commit(&r->forecaster, r->member, driver->imitates ? r->noise.values : NULL,
                            now);
    phorl_noise_sense(&r->noise, phorl_track_at(&r->replayed, time + 1, 0),
                      phorl_track_at(&r->seen, time + 1, 0));
}

/* Scores one lane's step. False if its episode trips there, or stops making sense. */
static bool score(const phorl_replayer *r, const double *const *task, int time, int lane,
                  phorl_record *record, size_t unit)
{
    const phorl_plant *plant = r->forecaster.model->plant;
    double reward = task[PHORL_TASK_REWARD][lane];
    if (!(task[PHORL_TASK_STOP][lane] <= 0) || !isfinite(reward)) {
        record->trips++;
        return false;
    }
    record->rewards[unit] += fmax(reward, r->hearing->worst_reward);
    for (int limit = 0; limit < plant->limit_count; limit++) {
        bool outside = task[PHORL_TASK_LIMITS + limit][lane] > 0,
             *inside = &r->inside[lane * plant->limit_count + limit];
        record->violations[limit] += outside;
        record->inherited[limit] += outside && !*inside && time < RECOVERY;
        *inside |= !outside;
    }
    return true;
}

typedef enum fate { RUNNING, FINISHED, TRIPPED } fate;

static fate account(const phorl_replayer *r, const double *const *task, int time, int lane,
                    fate so_far, phorl_record *record)
{
    const phorl_case *hearing = r->hearing;
    size_t part = (size_t)(PHORL_MIN(time, r->steps[lane] - 1) * hearing->parts / r->steps[lane]);
    size_t unit = (r->tile * PHORL_TILE + (size_t)lane) * (size_t)hearing->parts + part;
    record->steps[unit] += time < r->steps[lane];
    if (so_far == RUNNING && !score(r, task, time, lane, record, unit))
        so_far = TRIPPED;
    if (so_far == TRIPPED && time < r->steps[lane])
        record->rewards[unit] += hearing->halting_reward;
    return so_far == RUNNING && task[PHORL_TASK_END][lane] > 0 ? FINISHED : so_far;
}

void phorl_replay(phorl_replayer *r, const phorl_conduct *driver, phorl_actor *actor,
                  phorl_record *record)
{
    const float *gate = phorl_viewpoint_of(&r->forecaster, r->member)->gate;
    phorl_random random = phorl_random_stream(r->forecaster.model->seed + (uint64_t)r->member,
                                              "another day", r->tile);
    fate fates[PHORL_TILE] = {RUNNING};
    memset(r->inside, 0, PHORL_TILE * (size_t)r->forecaster.model->plant->limit_count);
    phorl_noise_start(&r->noise, &random);
    start_from_log(r);
    for (int time = 0; time < r->hearing->length; time++) {
        if (driver->policy)
            step(r, driver, actor, time);
        const double *const *task = task_at(r, &r->replayed, time);
        for (int lane = 0; lane < PHORL_TILE; lane++) {
            if (time >= r->reach[lane])
                continue;
            record->unknown += driver->policy && fates[lane] == RUNNING && gate[lane] < 0.9F;
            fates[lane] = account(r, task, time, lane, fates[lane], record);
        }
    }
}
