#include "plant/simulator.h"

#include "base/statistics.h"

#include <math.h>

typedef enum purpose { START, SIGNAL, DISTURBANCE, SENSOR, DITHER, PURPOSES } purpose;

static phorl_random draws(const phorl_simulator *simulator, int lane, purpose why, int column,
                          int time)
{
    uint64_t index = ((uint64_t)time * PURPOSES + why) * PHORL_MAX_VARIABLES + (uint64_t)column;
    return (phorl_random){phorl_random_bits(&(phorl_random){simulator->keys[lane] + index})};
}

static void add_noise(const phorl_simulator *simulator, purpose why, int column, int time,
                      double sd, double *lanes)
{
    bool relative = why == SENSOR && simulator->plant->process->relative_noise[column];
    for (int lane = 0; lane < PHORL_TILE && sd > 0; lane++) {
        phorl_random random = draws(simulator, lane, why, column, time);
        lanes[lane] += sd * (relative ? lanes[lane] : 1) * phorl_random_normal(&random);
    }
}

phorl_simulator phorl_simulator_create(const phorl_plant *plant, phorl_substeps substeps, int depth,
                                       phorl_arena *arena)
{
    const phorl_process *process = plant->process;
    phorl_simulator simulator = {
        .plant = plant,
        .depth = depth,
        .stepper = phorl_stepper_create(plant, substeps, arena),
        .moves = phorl_binding_create(&process->moves, arena),
        .sources = PHORL_NEW(arena, phorl_binding, process->source_count),
    };
    const double *coefficients = phorl_plant_coefficients(plant, arena);
    if (arena->failed)
        return simulator;
    phorl_evaluator_use(&simulator.stepper.evaluator, coefficients);
    for (int i = 0; i < process->source_count; i++)
        simulator.sources[i] = phorl_binding_create(&process->sources[i].formula, arena);
    return simulator;
}

static void apply_source(phorl_simulator *simulator, const phorl_source *source,
                         const phorl_binding *binding, int time, double *row)
{
    double *lanes = row + source->column * PHORL_TILE;
    if (source->kind == PHORL_SOURCE_FORMULA) {
        phorl_lanes_copy(lanes, *phorl_evaluate(&simulator->stepper.evaluator, binding, row, row),
                         1);
        return;
    }
    purpose why = source->is_signal ? SIGNAL : START;
    int period = source->hold > 0 ? time / source->hold : 0;
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        phorl_random random = draws(simulator, lane, why, source->column, period);
        double value = source->kind == PHORL_SOURCE_UNIFORM
                           ? source->a + (source->b - source->a) * phorl_random_uniform(&random)
                           : source->a + source->b * phorl_random_normal(&random);
        lanes[lane] = phorl_clamp(value, source->low, source->high);
    }
}

static void apply_sources(phorl_simulator *simulator, int time, double *truth)
{
    const phorl_plant *plant = simulator->plant;
    const phorl_source *sources = plant->process->sources;
    phorl_lanes_fill(truth + plant->elapsed * PHORL_TILE, time * plant->schema.dt, 1);
    for (int i = 0; i < plant->process->source_count; i++)
        if (time == 0 || sources[i].is_signal)
            apply_source(simulator, &sources[i], &simulator->sources[i], time, truth);
}

static void measure(const phorl_simulator *simulator, int time, const double *truth, double *seen)
{
    const phorl_plant *plant = simulator->plant;
    phorl_lanes_copy(seen, truth, plant->reward);
    for (int column = 0; column < plant->reward; column++)
        add_noise(simulator, SENSOR, column, time, plant->process->sensor_noise[column],
                  seen + column * PHORL_TILE);
}

static void repeat_backwards(const phorl_simulator *simulator, double *now)
{
    int width = simulator->plant->width;
    for (int lag = 1; lag <= simulator->depth; lag++)
        phorl_lanes_copy(now + phorl_offset(width, 0, -lag), now, width);
}

static bool has_start(const phorl_process *process, int column)
{
    for (int i = 0; i < process->source_count; i++)
        if (process->sources[i].column == column)
            return true;
    return false;
}

void phorl_simulator_start(phorl_simulator *simulator, uint64_t seed, size_t first_episode,
                           double *truth, double *seen)
{
    const phorl_plant *plant = simulator->plant;
    for (int lane = 0; lane < PHORL_TILE; lane++)
        simulator->keys[lane] = phorl_random_stream(seed, "episode", first_episode + lane).state;
    phorl_lanes_fill(truth, 0, plant->width);
    PHORL_FOR_SPAN (column, plant->actions)
        phorl_lanes_fill(truth + column * PHORL_TILE,
                         (plant->quantities[column].low + plant->quantities[column].high) / 2, 1);
    apply_sources(simulator, 0, truth);
    phorl_lanes_copy(seen, truth, plant->width);
    measure(simulator, 0, truth, seen);
    repeat_backwards(simulator, seen);
    /* An action without a start has been held at the operator's first move, and the outputs answer
     * that. */
    phorl_simulator_operate(simulator, 0, false, seen);
    PHORL_FOR_SPAN (column, plant->actions) {
        double *given = truth + column * PHORL_TILE, *moved = seen + column * PHORL_TILE;
        bool keep = has_start(plant->process, column);
        phorl_lanes_copy(keep ? moved : given, keep ? given : moved, 1);
    }
    for (int i = 0; i < plant->process->source_count; i++) {
        const phorl_source *source = &plant->process->sources[i];
        if (source->column >= plant->outputs.first && source->column < plant->actions.first)
            apply_source(simulator, source, &simulator->sources[i], 0, truth);
    }
    measure(simulator, 0, truth, seen);
    repeat_backwards(simulator, truth);
    repeat_backwards(simulator, seen);
}

void phorl_simulator_operate(phorl_simulator *simulator, int time, bool dither, double *seen)
{
    const phorl_plant *plant = simulator->plant;
    const phorl_process *process = plant->process;
    const double *const *moves =
        phorl_evaluate(&simulator->stepper.evaluator, &simulator->moves, seen, seen);
    PHORL_FOR_SPAN (column, plant->actions) {
        double *lanes = seen + column * PHORL_TILE;
        phorl_lanes_copy(lanes, *moves++, 1);
        add_noise(simulator, DITHER, column, time / process->dither_hold[column],
                  dither ? process->dither[column] : 0, lanes);
        for (int lane = 0; lane < PHORL_TILE; lane++)
            lanes[lane] = phorl_clamp(lanes[lane], plant->quantities[column].low,
                                      plant->quantities[column].high);
    }
    PHORL_FOR_SPAN (column, process->memory)
        phorl_lanes_copy(seen + phorl_offset(plant->width, column, 1), *moves++, 1);
}

static void actuate(const phorl_plant *plant, double *truth, double *seen)
{
    PHORL_FOR_SPAN (column, plant->actions) {
        const phorl_quantity *action = &plant->quantities[column];
        const double *before = truth + phorl_offset(plant->width, column, -1);
        for (int lane = 0, at = column * PHORL_TILE; lane < PHORL_TILE; lane++, at++) {
            double reached = phorl_clamp(seen[at], before[lane] - action->max_change,
                                         before[lane] + action->max_change);
            truth[at] = seen[at] = phorl_clamp(reached, action->low, action->high);
        }
    }
}

static void disturb_and_step(phorl_simulator *simulator, int time, const double *truth,
                             double *next)
{
    const phorl_plant *plant = simulator->plant;
    PHORL_FOR_SPAN (state, plant->states) {
        double *knob = simulator->stepper.evaluator.knobs +
                       phorl_knob_of_disturbance(plant, state) * PHORL_TILE;
        phorl_lanes_fill(knob, 0, 1);
        add_noise(simulator, DISTURBANCE, state, time, plant->process->process_noise[state], knob);
    }
    phorl_physics_step(&simulator->stepper, truth, next);
}

void phorl_simulator_step(phorl_simulator *simulator, int time, double *truth, double *seen)
{
    const phorl_plant *plant = simulator->plant;
    ptrdiff_t next = phorl_offset(plant->width, 0, 1);
    actuate(plant, truth, seen);
    phorl_lanes_copy(truth + next, truth, plant->reward);
    disturb_and_step(simulator, time, truth, truth + next);
    apply_sources(simulator, time + 1, truth + next);
    measure(simulator, time + 1, truth + next, seen + next);
}

void phorl_simulator_adjoint(phorl_simulator *simulator, int time, const double *truth,
                             double *adjoint)
{
    phorl_stepper *stepper = &simulator->stepper;
    disturb_and_step(simulator, time, truth, stepper->seeds);
    phorl_physics_adjoint(stepper, truth, adjoint + phorl_offset(simulator->plant->width, 0, 1),
                          adjoint);
}

enum { TRIAL_LANES = 16, TRIAL_STEPS = 4096 };

/* Whether some state is about to move over twice as far as when this last said so. A plant at rest
 * is integrated well by any step, so the first upset needs a fresh look. */
static bool moves_further(phorl_stepper *stepper, const double *now, double *furthest)
{
    double *next = stepper->seeds;
    bool further = false;
    phorl_physics_step(stepper, now, next);
    PHORL_FOR_SPAN (state, stepper->evaluator.plant->states) {
        double move = 0;
        for (int at = state * PHORL_TILE; at < state * PHORL_TILE + TRIAL_LANES; at++)
            move += fabs(next[at] - now[at]);
        if (!(move <= 2 * furthest[state])) {
            furthest[state] = move;
            further = true;
        }
    }
    return further;
}

static phorl_status raise_substeps(phorl_stepper *stepper, const double *now, double tolerance,
                                   phorl_arena *arena, phorl_error *error)
{
    const phorl_plant *plant = stepper->evaluator.plant;
    const double *coefficients = stepper->evaluator.coefficients;
    phorl_substeps needed = stepper->substeps;
    PHORL_TRY(
        phorl_choose_substeps(plant, coefficients, now, TRIAL_LANES, tolerance, &needed, error));
    if (needed.count != stepper->substeps.count || needed.implicit != stepper->substeps.implicit) {
        *stepper = phorl_stepper_create(plant, needed, arena);
        PHORL_CHECK_MEMORY(arena, error);
        phorl_evaluator_use(&stepper->evaluator, coefficients);
    }
    return PHORL_OK;
}

/* Runs the operator, raising the sub-steps wherever the states that it meets need more. */
static phorl_status run_trial(const phorl_plant *plant, double tolerance, phorl_arena *arena,
                              phorl_substeps *substeps, phorl_error *error)
{
    int depth = PHORL_MAX(plant->depth, 1);
    phorl_simulator simulator = phorl_simulator_create(plant, *substeps, depth, arena);
    phorl_track truth = phorl_track_create(plant->width, depth, 1, arena);
    phorl_track seen = phorl_track_create(plant->width, depth, 1, arena);
    double *furthest = PHORL_NEW(arena, double, plant->states.count);
    PHORL_CHECK_MEMORY(arena, error);
    double *now = phorl_track_at(&truth, 0, 0), *measured = phorl_track_at(&seen, 0, 0);
    phorl_simulator_start(&simulator, 0, 0, now, measured);
    for (int time = 0; time < PHORL_MIN(plant->process->steps, TRIAL_STEPS); time++) {
        phorl_simulator_operate(&simulator, time, true, measured);
        actuate(plant, now, measured);
        if (moves_further(&simulator.stepper, now, furthest) || (time & (time - 1)) == 0)
            PHORL_TRY(raise_substeps(&simulator.stepper, now, tolerance, arena, error));
        phorl_simulator_step(&simulator, time, now, measured);
        phorl_track_rewind(&truth, 1);
        phorl_track_rewind(&seen, 1);
    }
    *substeps = simulator.stepper.substeps;
    return PHORL_OK;
}

static phorl_status calibrate(const phorl_plant *plant, double tolerance, phorl_substeps *substeps,
                              phorl_error *error)
{
    if (!plant->process)
        return PHORL_REFUSE(error, "'%s' is not a benchmark process: it has no `process` section",
                            plant->name);
    phorl_arena arena = {0};
    *substeps = (phorl_substeps){plant->has_rates, false};
    phorl_status status =
        plant->has_rates ? run_trial(plant, tolerance, &arena, substeps, error) : PHORL_OK;
    /* What was met before the method changed has not been tried with this one. */
    if (status == PHORL_OK && substeps->implicit)
        status = run_trial(plant, tolerance, &arena, substeps, error);
    phorl_arena_free(&arena);
    return status;
}

phorl_status phorl_simulator_calibrate(const phorl_plant *plant, phorl_substeps *substeps,
                                       phorl_error *error)
{
    PHORL_TRY(calibrate(plant, 1e-6, substeps, error));
    /* A state that falls far below its typical step, as in a tank that empties, is still to have
     * six digits. A stiff plant's can fall by decades in one sample. */
    int margin = substeps->implicit ? 6 : 3;
    substeps->count = PHORL_MIN(margin * substeps->count, PHORL_MAX_SUBSTEPS);
    return PHORL_OK;
}

phorl_status phorl_simulator_calibrate_roughly(const phorl_plant *plant, phorl_substeps *substeps,
                                               phorl_error *error)
{
    return calibrate(plant, 1e-4, substeps, error);
}
