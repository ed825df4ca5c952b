#include "control/learners/experience.h"

#include "control/learners/passes.h"

/* In their spreads. A regression learns nothing else from a batch that holds larger ones. */
static const double FARTHEST_FEATURE = 1e3, DEEPEST_REWARD = 100;

phorl_step phorl_step_create(const phorl_agent *agent, phorl_arena *arena)
{
    return (phorl_step){PHORL_NEW_GRID(arena, float, agent->layout.action, PHORL_TILE),
                        PHORL_NEW(arena, float, phorl_action_lanes(agent)),
                        .next = PHORL_NEW_GRID(arena, float, agent->layout.action, PHORL_TILE)};
}

static double half_range(const phorl_actuator *actuator)
{
    return (actuator->high - actuator->low) / 2;
}

static bool is_paced(const phorl_actuator *actuator)
{
    return actuator->max_change < half_range(actuator);
}

static double place_in_range(const phorl_actuator *actuator, double value)
{
    return half_range(actuator) > 0 ? (value - actuator->low) / half_range(actuator) - 1 : 0;
}

static double move_for(const phorl_actuator *actuator, double before, double action)
{
    double most = actuator->max_change, move = actuator->low + half_range(actuator) * (1 + action);
    if (isfinite(most))
        move = before + most * (is_paced(actuator) ? action : tanh((move - before) / most));
    return phorl_clamp(move, actuator->low, actuator->high);
}

/* The inverse, which gives the nearest action for a move that breaks a limit. */
static double action_for(const phorl_actuator *actuator, double before, double move)
{
    double most = actuator->max_change, share = phorl_clamp((move - before) / most, -1, 1);
    if (is_paced(actuator))
        return share;
    double target = isfinite(most) ? before + most * atanh(share) : move;
    return phorl_clamp(place_in_range(actuator, target), -1, 1);
}

static ptrdiff_t moves_at(const phorl_plant *plant, int shift)
{
    return phorl_offset(plant->width, plant->actions.first, shift);
}

void phorl_read_state(const phorl_policy *policy, const double *now, float *state)
{
    const phorl_plant *plant = policy->plant;
    const double *before = now + moves_at(plant, -1);
    phorl_features_read(&policy->features, plant->width, now, NULL, state);
    state += policy->features.count * PHORL_TILE;
    for (int i = 0; i < plant->actions.count * PHORL_TILE; i++)
        state[i] = (float)place_in_range(&policy->actuators[i / PHORL_TILE], before[i]);
}

void phorl_write_moves(const phorl_policy *policy, const float *action, double *now)
{
    const phorl_plant *plant = policy->plant;
    double *moves = now + moves_at(plant, 0), *before = now + moves_at(plant, -1);
    for (int i = 0; i < plant->actions.count * PHORL_TILE; i++)
        moves[i] = move_for(&policy->actuators[i / PHORL_TILE], before[i], action[i]);
}

static void read_action(const phorl_policy *policy, const double *now, float *action)
{
    const phorl_plant *plant = policy->plant;
    const double *moves = now + moves_at(plant, 0), *before = now + moves_at(plant, -1);
    for (int i = 0; i < plant->actions.count * PHORL_TILE; i++)
        action[i] = (float)action_for(&policy->actuators[i / PHORL_TILE], before[i], moves[i]);
}

static double scaled(const phorl_scribe *scribe, double reward)
{
    return (reward - scribe->logged_reward) / scribe->objective->reward_spread;
}

void phorl_scale_rewards(const phorl_scribe *scribe, phorl_step *step)
{
    PHORL_FOR_LANES(lane)
    step->reward[lane] = scaled(scribe, step->reward[lane]);
}

/* With all that follows it, if the episode ends there. A finished batch earns nothing more; unless
 * it can finish early that favours no action, and the critics are spared the offset. */
static double whole_reward(const phorl_scribe *scribe, double reward, phorl_sequel sequel)
{
    double discount = scribe->agent->settings.discount, rest = discount / (1 - discount);
    double halting = scaled(scribe, scribe->objective->halting_reward);
    reward = fmax(reward, halting - DEEPEST_REWARD);
    if (sequel == PHORL_MISHAP || sequel == PHORL_HALT)
        return fmin(halting, reward - 1) * (1 + rest);
    bool earns_nothing = sequel == PHORL_FINISH && scribe->policy->plant->batch.has_until;
    return reward + (earns_nothing ? rest * scaled(scribe, 0) : 0);
}

/* Nothing that a policy sees foretells such a change of set point. It would add noise to the values
 * that drowns the actions' effects, and teach the policy to hedge by sitting off target. */
static bool target_jumps(const phorl_plant *plant, const double *now)
{
    ptrdiff_t row = phorl_offset(plant->width, 0, 1);
    bool jumps = false;
    PHORL_FOR_SPAN (column, plant->setpoints) {
        const double *target = now + column * PHORL_TILE;
        jumps |= target[-row] == *target && target[row] != *target;
    }
    return jumps;
}

/* Says whether the values are fit to learn from. */
static bool copy_lane(const float *lanes, int count, float *row)
{
    bool sound = true;
    for (int i = 0; i < count; i++)
        sound &= fabsf(row[i] = lanes[i * PHORL_TILE]) < FARTHEST_FEATURE;
    return sound;
}

void phorl_record(const phorl_scribe *scribe, const double *now, phorl_step *step,
                  phorl_examples *transitions)
{
    const phorl_plant *plant = scribe->policy->plant;
    phorl_layout layout = scribe->agent->layout;
    phorl_read_state(scribe->policy, now + phorl_offset(plant->width, 0, 1), step->next);
    PHORL_FOR_LANES(lane)
    {
        float *row = transitions->rows + transitions->count * (size_t)layout.width;
        phorl_sequel sequel = step->sequel[lane];
        if (sequel == PHORL_NO_STEP || !copy_lane(step->state + lane, layout.action, row) ||
            !copy_lane(step->action + lane, plant->actions.count, row + layout.action))
            continue;
        if (sequel == PHORL_MORE_STEPS &&
            !copy_lane(step->next + lane, layout.action, row + layout.next))
            sequel = PHORL_MISHAP;
        if (sequel != PHORL_MORE_STEPS)
            memset(row + layout.next, 0, (size_t)layout.action * sizeof(float));
        row[layout.reward] = (float)whole_reward(scribe, step->reward[lane], sequel);
        row[layout.goes_on] = sequel == PHORL_MORE_STEPS;
        transitions->count += sequel != PHORL_MORE_STEPS || !target_jumps(plant, now + lane);
    }
}

typedef struct reader {
    const phorl_scribe *scribe;
    const phorl_log *log;
    phorl_places places;
    bool *terminal;  /* [rows] whether the log says that an episode truly ends there */
    double *shaping; /* [rows] what it adds to the rewards */
    phorl_track track;
    phorl_evaluator evaluator;
    phorl_binding task;
    phorl_step step;
} reader;

/* An ending that the plant file does not explain may be a trip, so it must not be a gain. */
static phorl_sequel logged_sequel(const reader *r, const double *const *task, int lane, size_t row)
{
    if (!isfinite(task[PHORL_TASK_REWARD][lane]))
        return PHORL_NO_STEP;
    if (task[PHORL_TASK_STOP][lane] > 0)
        return PHORL_MISHAP;
    if (task[PHORL_TASK_END][lane] > 0)
        return PHORL_FINISH;
    if (!r->terminal[row + 1])
        return PHORL_MORE_STEPS;
    return r->scribe->policy->plant->batch.has_until ? PHORL_FINISH : PHORL_MISHAP;
}

static void record_tile(reader *r, size_t tile, phorl_examples *transitions)
{
    int lanes = phorl_load_tile(&r->track, r->log, r->places, tile, 1);
    const double *now = phorl_track_at(&r->track, 0, 0);
    const double *const *task =
        phorl_evaluate(&r->evaluator, &r->task, now, phorl_track_at(&r->track, 1, 0));
    PHORL_FOR_LANES(lane)
    {
        size_t row = r->places.at[tile * PHORL_TILE + (size_t)PHORL_MIN(lane, lanes - 1)].row;
        r->step.reward[lane] = task[PHORL_TASK_REWARD][lane] + r->shaping[row];
        r->step.sequel[lane] = lane < lanes ? logged_sequel(r, task, lane, row) : PHORL_NO_STEP;
    }
    phorl_read_state(r->scribe->policy, now, r->step.state);
    read_action(r->scribe->policy, now, r->step.action);
    phorl_scale_rewards(r->scribe, &r->step);
    phorl_record(r->scribe, now, &r->step, transitions);
}

/* A log often covers a small part of an action's range, and the critics must tell it apart. */
static void set_levers(const phorl_scribe *scribe, const phorl_examples *logged)
{
    for (int i = 0; i < scribe->agent->settings.actions; i++) {
        const phorl_actuator *actuator = &scribe->policy->actuators[i];
        const float *action = logged->rows + scribe->agent->layout.action + i;
        phorl_tally tally = {0};
        for (size_t row = 0; row < logged->count; row++, action += logged->width)
            phorl_tally_add(&tally, *action);
        scribe->agent->levers[i] = (phorl_lever){
            is_paced(actuator) ? half_range(actuator) / actuator->max_change : 0, (float)tally.mean,
            half_range(actuator) > 0 ? (float)(1 / fmax(phorl_tally_sd(&tally), 0.1)) : 0};
    }
}

phorl_status phorl_record_log(const phorl_scribe *scribe, const phorl_imagination *source,
                              size_t room, phorl_buffer *buffer, phorl_arena *arena,
                              phorl_error *error)
{
    const phorl_model *model = source->model;
    const phorl_plant *plant = model->plant;
    const phorl_log *log = source->log;
    phorl_split split;
    PHORL_TRY(phorl_log_split(log, plant->model.held_out, model->seed, arena, &split, error));
    reader r = {
        scribe,
        log,
        phorl_list_places(log, split.train, split.train_count, 0, INT32_MAX, arena),
        PHORL_NEW(arena, bool, log->rows),
        PHORL_NEW(arena, double, log->rows),
        phorl_track_create(plant->width, PHORL_MAX(scribe->policy->depth, plant->depth), 1, arena),
        phorl_evaluator_create(plant, arena),
        phorl_binding_create(&plant->task, arena),
        phorl_step_create(scribe->agent, arena)};
    *buffer = phorl_buffer_create(scribe->agent->layout.width, r.places.count, room, arena);
    PHORL_CHECK_MEMORY(arena, error);
    PHORL_TRY(phorl_shape_log(model, log, scribe->objective->tariffs, r.shaping,
                              scribe->policy->report, arena, error));
    phorl_evaluator_use(&r.evaluator, model->coefficients);
    for (const phorl_segment *s = log->segments; s < log->segments + log->segment_count; s++)
        r.terminal[s->first + s->rows - 1] = s->terminal;
    for (size_t tile = 0; tile < phorl_tile_count(r.places.count); tile++)
        record_tile(&r, tile, &buffer->logged);
    if (buffer->logged.count == 0)
        return PHORL_REFUSE(error, "the log has no transition with a reward to learn from");
    set_levers(scribe, &buffer->logged);
    return PHORL_OK;
}
