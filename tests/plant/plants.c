#include "plants.h"

#define TANK_VARIABLES                                                                             \
    "name: heated-tank\n"                                                                          \
    "sample_time: 30 s\n"                                                                          \
    "time_unit: min\n"                                                                             \
    "states:\n"                                                                                    \
    "  h: {unit: m, column: LIC-101.PV}\n"                                                         \
    "  T: {unit: degC, column: TIC-102.PV}\n"                                                      \
    "  Tw: {unit: degC, measured: false, initial: T}\n"                                            \
    "actions:\n"                                                                                   \
    "  valve: {unit: \"%\", range: [0, 100], max_change: 10}\n"                                    \
    "  heat: {unit: kW, range: [0, 40], fallback: 0}\n"                                            \
    "inputs:\n"                                                                                    \
    "  q_in: {unit: m3/min}\n"                                                                     \
    "setpoints:\n"                                                                                 \
    "  T_sp: {unit: degC, range: [40, 70]}\n"                                                      \
    "parameters:\n"                                                                                \
    "  area: 1.2\n"                                                                                \
    "  cv: {value: 0.004, fit: [0.001, 0.02]}\n"                                                   \
    "  ua: {value: 0.9, fit: [0.1, 5]}\n"                                                          \
    "limits:\n"                                                                                    \
    "  level: 0.3 <= h <= 1.8\n"                                                                   \
    "  power: heat + 0.1 * valve <= 45\n"                                                          \
    "stop: h > 2\n"                                                                                \
    "reward: -(next(T) - T_sp)^2 - 0.001 * (heat - heat[-1])^2\n"                                  \
    "equations:\n"                                                                                 \
    "  q_out: cv * valve[-2] * sqrt(max(h, 0))\n"                                                  \
    "  d(h): (q_in - q_out) / area\n"                                                              \
    "  d(Tw): (heat - ua * (Tw - T)) / 3\n"                                                        \
    "  d(T): (q_in * (20 - T) + (ua * (Tw - T) - loss) / 70) / (area * max(h, 0.05))\n"

const char *const heated_tank = TANK_VARIABLES "learned:\n  loss: {of: [T, h], min: 0}\n";

const char *const heated_tank_process =
    TANK_VARIABLES "  loss: 0.05 * (T - 20)\n"
                   "process:\n"
                   "  steps: 200\n"
                   "  start: {h: {uniform: [0.8, 1.2]}, T: {normal: [50, 2]}}\n"
                   "  signals: {q_in: 0.2, T_sp: {uniform: [45, 60], hold: 40}}\n"
                   "  noise: {h: {process: 0.002, sensor: 0.005}}\n"
                   "  operator:\n"
                   "    valve: {move: 50 + 80 * (h - 1), dither: 5}\n"
                   "    heat: {move: 20 + 3 * (T_sp - T), dither: 2}\n";

static phorl_plant *plants[64];
static int plant_count;

void free_plants(void)
{
    while (plant_count > 0)
        phorl_plant_free(plants[--plant_count]);
}

static phorl_plant **next_plant(void)
{
    ck_assert_int_lt(plant_count, PHORL_COUNT(plants));
    return &plants[plant_count++];
}

phorl_plant *plant_with(const char *text, const char *const *overrides)
{
    phorl_plant **plant = next_plant();
    ASSERT_OK(phorl_plant_parse(text, overrides, plant, &test_error));
    return *plant;
}

phorl_plant *plant_of(const char *text)
{
    return plant_with(text, NULL);
}

phorl_plant *plant_at(const char *path)
{
    phorl_plant **plant = next_plant();
    ASSERT_OK(phorl_plant_load(path, NULL, plant, &test_error));
    return *plant;
}

bench bench_with(const phorl_plant *plant, phorl_substeps substeps)
{
    bench b = {plant, phorl_plant_coefficients(plant, &test_arena),
               phorl_stepper_create(plant, substeps, &test_arena),
               .track = phorl_track_create(plant->width, plant->depth, 1, &test_arena)};
    phorl_evaluator_use(&b.stepper.evaluator, b.coefficients);
    b.now = phorl_track_at(&b.track, 0, 0);
    b.next = phorl_track_at(&b.track, 1, 0);
    return b;
}

bench bench_of(const phorl_plant *plant, int explicit_substeps)
{
    return bench_with(plant, (phorl_substeps){explicit_substeps, false});
}

double *lanes_of(const phorl_plant *plant, double *row, const char *name)
{
    int column = phorl_plant_find(plant, name);
    if (column < 0)
        ck_abort_msg("no variable is named '%s'", name);
    return row + column * PHORL_TILE;
}

void bench_set(const bench *b, const char *name, int time, double value)
{
    phorl_lanes_fill(lanes_of(b->plant, phorl_track_at(&b->track, time, 0), name), value, 1);
}

double bench_step(bench *b, const char *name)
{
    phorl_physics_step(&b->stepper, b->now, b->next);
    return *lanes_of(b->plant, b->next, name);
}

double bench_task(bench *b, int output)
{
    phorl_binding task = phorl_binding_create(&b->plant->task, &test_arena);
    return phorl_evaluate(&b->stepper.evaluator, &task, b->now, b->next)[output][0];
}
