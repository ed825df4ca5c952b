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
    phorl_case hearing = {log,
                          phorl_cut_runs(log, log->segments, log->segment_count, 0, LONGEST_WINDOW,
                                         MOST_STEPS, arena),
                          .parts = 1, .halting_reward = rewards.low - phorl_tally_sd(&rewards),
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
        .disturbances =
            PHORL_NEW_GRID(arena, double, hearing->length, (model->targets * PHORL_TILE)),
        .inside = PHORL_NEW_GRID(arena, bool, PHORL_TILE, model->plant->limit_count),
        .spare = PHORL_NEW(arena, double, phorl_offset(width, 0, 1)),
    };
}

static double *disturbances_at(const phorl_replayer *r, int time)
{
    return r->disturbances + (size_t)time * (size_t)r->forecaster.model->targets * PHORL_TILE;
}

static void start_from_log(const phorl_replayer *r)
{
    memcpy(r->replayed.values, r->logged.values, phorl_track_size(&r->logged) * sizeof(double));
}

void phorl_replayer_load(phorl_replayer *r, size_t tile)
{
    const phorl_model *model = r->forecaster.model;
    const phorl_plant *plant = model->plant;
    const phorl_case *hearing = r->hearing;
    r->tile = tile;
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        size_t window = PHORL_MIN(tile * PHORL_TILE + (size_t)lane, hearing->windows.count - 1);
        phorl_track_load(&r->logged, lane, hearing->log,
                         phorl_piece_start(hearing->log, hearing->windows.at[window]),
                         hearing->length);
    }
    start_from_log(r);
    for (int time = hearing->length - 1; time >= 0;
         time--) { /* each step spoils the row after it */
        phorl_forecaster_propose(&r->forecaster, r->member, phorl_track_at(&r->replayed, time, 0));
        for (int target = 0; target < model->targets; target++) {
            int column = phorl_target_column(plant, target),
                then = time + (column != plant->reward);
            double *lanes = disturbances_at(r, time) + target * PHORL_TILE;
            phorl_lanes_copy(lanes, phorl_track_at(&r->logged, then, column), 1);
            phorl_lanes_add_scaled(lanes, phorl_track_at(&r->replayed, then, column), -1);
        }
    }
}

/* Writes the moves of one step, within their ranges and rates. */
static void drive(phorl_replayer *r, const phorl_driver *driver, phorl_actor *actor, int time)
{
    const phorl_plant *plant = r->forecaster.model->plant;
    double *now = phorl_track_at(&r->replayed, time, 0),
           *logged = phorl_track_at(&r->logged, time, 0);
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
}

static void step(phorl_replayer *r, const phorl_driver *driver, phorl_actor *actor, int time)
{
    double *now = phorl_track_at(&r->replayed, time, 0);
    drive(r, driver, actor, time);
    phorl_forecaster_propose(&r->forecaster, r->member, now);
    if (driver->imitates)
        phorl_noise_draw(&r->noise);
    phorl_forecaster_commit(&r->forecaster, r->member,
                            driver->imitates ? r->noise.values : disturbances_at(r, time), now);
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

void phorl_replay(phorl_replayer *r, const phorl_driver *driver, phorl_actor *actor,
                  phorl_record *record)
{
    const phorl_case *hearing = r->hearing;
    phorl_viewpoint *view = phorl_viewpoint_of(&r->forecaster, r->member);
    phorl_random random = phorl_random_stream(r->forecaster.model->seed + (uint64_t)r->member,
                                              "another day", r->tile);
    bool ended[PHORL_TILE] = {0};
    memset(r->inside, 0, PHORL_TILE * (size_t)r->forecaster.model->plant->limit_count);
    phorl_noise_start(&r->noise, &random);
    start_from_log(r);
    for (int time = 0; time < hearing->length; time++) {
        if (driver->policy)
            step(r, driver, actor, time);
        const double *const *task = phorl_evaluate(&view->stepper.evaluator, &r->task,
                                                   phorl_track_at(&r->replayed, time, 0),
                                                   phorl_track_at(&r->replayed, time + 1, 0));
        for (int lane = 0; lane < phorl_tile_lanes(hearing->windows.count, r->tile); lane++) {
            size_t window = r->tile * PHORL_TILE + (size_t)lane,
                   steps = hearing->windows.at[window].rows - 1;
            if ((size_t)time >= steps)
                continue;
            size_t unit = window * (size_t)hearing->parts + (size_t)(time * hearing->parts) / steps;
            record->steps[unit]++;
            record->unknown += driver->policy && !ended[lane] && view->gate[lane] < 0.9F;
            ended[lane] = ended[lane] || !score(r, task, time, lane, record, unit);
            record->rewards[unit] += ended[lane] ? hearing->halting_reward : 0;
        }
    }
}
