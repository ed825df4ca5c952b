/* The benchmark processes against their sources, and the engineers' laws against the processes. */
#include "../plant/plants.h"
#include "../support/runs.h"

#include "assess/trial.h"
#include "base/statistics.h"
#include "base/text.h"

static const char *const names[] = {"coating",        "cstr",      "cstr-limited", "reactor",
                                    "three-variable", "four-tank", "evaporator"};

static const phorl_plant *process_named(const char *name, const char *const *settings)
{
    return plant_with(file_text(TEXT("configs/processes/%s.yaml", name), NULL), settings);
}

static phorl_substeps substeps_of(const phorl_plant *process)
{
    phorl_substeps substeps;
    ASSERT_OK(phorl_simulator_calibrate(process, &substeps, &test_error));
    return substeps;
}

static bench bench_named(const char *name)
{
    const phorl_plant *process = process_named(name, NULL);
    return bench_with(process, substeps_of(process));
}

/* `values` are the states, then the actions, which have been held for ever. */
static void put(const bench *b, const double *values)
{
    for (int column = 0; column < b->plant->inputs.first; column++)
        for (int time = -b->track.depth; time <= 0; time++)
            phorl_lanes_fill(phorl_track_at(&b->track, time, column), values[column], 1);
}

static const double *stepped(bench *b, const double *from, double *states)
{
    put(b, from);
    phorl_physics_step(&b->stepper, b->now, b->next);
    PHORL_FOR_SPAN (state, b->plant->states)
        states[state] = b->next[state * PHORL_TILE];
    return states;
}

enum { TANKS = 4, TANK_COLUMNS = 6, TANK_ROWS = 61 };

static void read_tanks(double rows[TANK_ROWS][TANK_COLUMNS])
{
    const char *at = strchr(file_text("tests/plant/four_tank.csv", NULL), '\n');
    for (int row = 0; row < TANK_ROWS; row++) {
        at = strchr(at, ',');
        for (int column = 0; column < TANK_COLUMNS; column++)
            rows[row][column] = phorl_scan_number(at + 1, &at);
    }
}

/* The reference all but empties a tank, which the operator's episodes never do. */
START_TEST(the_four_tanks_follow_the_reference_trajectory)
{
    double rows[TANK_ROWS][TANK_COLUMNS], levels[TANKS];
    read_tanks(rows);
    bench b = bench_named("four-tank");
    for (int row = 1; row < TANK_ROWS; row++) {
        stepped(&b, rows[row - 1], levels);
        for (int tank = 0; tank < TANKS; tank++) {
            ASSERT_NEAR(levels[tank], rows[row][tank], 1e-6 * rows[row][tank]);
            rows[row][tank] = levels[tank]; /* so that errors add up */
        }
    }
}
END_TEST

START_TEST(the_four_tanks_engineer_is_as_wrong_as_stated)
{
    static const double shares[] = {0.29, 0.65, 0.42, 0.18}; /* of the one-step change */
    double rows[TANK_ROWS][TANK_COLUMNS], levels[TANKS];
    bench b = bench_of(plant_at("configs/four-tank.yaml"), 16);
    read_tanks(rows);
    for (int tank = 0; tank < TANKS; tank++) {
        phorl_tally errors = {0}, changes = {0};
        for (int row = 1; row < TANK_ROWS; row++) {
            phorl_tally_add(&errors, stepped(&b, rows[row - 1], levels)[tank] - rows[row][tank]);
            phorl_tally_add(&changes, rows[row - 1][tank] - rows[row][tank]);
        }
        ASSERT_NEAR(phorl_tally_rms(&errors) / phorl_tally_rms(&changes), shares[tank], 0.005);
    }
}
END_TEST

/* The figure is for PC-Gym's evaluation, whose levels are scaled by 0.5 m in place of 0.6. */
START_TEST(the_four_tanks_have_the_reference_return)
{
    double row[] = {0.141, 0.112, 0.072, 0.42, 5.05, 5.05}, sum = 0;
    bench b = bench_named("four-tank");
    for (int time = 1; time < 60; time++) {
        bench_set(&b, "h3_sp", 0, time < 30 ? 0.5 : 0.1);
        bench_set(&b, "h4_sp", 0, time < 30 ? 0.2 : 0.3);
        stepped(&b, row, row);
        sum += bench_task(&b, PHORL_TASK_REWARD);
    }
    ASSERT_NEAR(sum * pow(0.6 / 0.5, 2), -19.7192, 5e-5);
}
END_TEST

START_TEST(the_processes_settle_where_their_sources_say)
{
    struct {
        const char *name;
        double row[TANK_COLUMNS], settled[TANKS]; /* 0 where the source is silent */
    } cases[] = {
        {"cstr-limited", {0.85, 325, 295}, {0.9268, 317.74}},
        {"cstr-limited", {0.85, 325, 302}, {0.8348, 328.70}},
        {"four-tank", {0.2, 0.2, 0.2, 0.2, 7.2828, 8.2423}, {0, 0, 0.5, 0.2}},
        {"four-tank", {0.2, 0.2, 0.2, 0.2, 8.9195, 3.6861}, {0, 0, 0.1, 0.3}},
        {"reactor", {0.8, 45, 0.659, 26.85, 0.1}, {0.8778252, 51.34660837, 0.659}},
    };
    for (int i = 0; i < PHORL_COUNT(cases); i++) {
        bench b = bench_named(cases[i].name);
        for (int time = 0; time < 200; time++)
            stepped(&b, cases[i].row, cases[i].row);
        PHORL_FOR_SPAN (state, b.plant->states)
            if (cases[i].settled[state] != 0)
                ASSERT_NEAR(cases[i].row[state] / cases[i].settled[state], 1, 6e-5);
    }
}
END_TEST

/* The mean of the logged rewards, over whole episodes. */
static double logged_return(const phorl_plant *process, int episodes)
{
    size_t length = (size_t)process->process->steps + 1;
    const phorl_log *log = collected(process, (size_t)episodes * length, 1);
    double sum = 0;
    for (size_t row = 0; row < log->rows; row++)
        sum += (row + 1) % length > 0 ? phorl_log_row(log, row)[process->reward] : 0;
    return sum / episodes;
}

#define AS_IN_THE_BOOK "process.signals.x0_sp=0.55", "process.signals.x1_sp=0.45"

START_TEST(the_three_variable_process_has_the_reference_returns)
{
    const phorl_plant *steady =
        process_named("three-variable", SET(AS_IN_THE_BOOK, "process.operator={u0: 0.5, u1: 0.6}"));
    const phorl_plant *idle =
        process_named("three-variable", SET(AS_IN_THE_BOOK, "process.operator={u0: 0, u1: 0}"));
    ASSERT_NEAR(logged_return(steady, 1000), -2.25, 0.06);
    ASSERT_NEAR(logged_return(idle, 1000), -26.842, 0.4); /* linear, so known exactly */
}
END_TEST

START_TEST(the_reactor_trips_unless_it_is_controlled)
{
    for (int controlled = 0; controlled < 2; controlled++) {
        const char *const *fixed = SET("process.operator.Tc=26.85");
        const phorl_log *log =
            collected(process_named("reactor", controlled ? NULL : fixed), 20000, 1);
        int trips = 0;
        for (size_t i = 0; i < log->segment_count; i++)
            trips += log->segments[i].terminal;
        ck_assert(controlled ? trips == 0 : trips > 5);
    }
}
END_TEST

START_TEST(excitation_multiplies_every_dither)
{
    const phorl_plant *usual = process_named(names[_i], NULL);
    const phorl_plant *narrow = process_named(names[_i], SET("parameters.excitation=0.3"));
    PHORL_FOR_SPAN (column, usual->actions)
        ASSERT_NEAR(narrow->process->dither[column] / usual->process->dither[column], 0.3, 1e-12);
}
END_TEST

/* The rows that the engineer's laws read: the true next state, and that after each nudge. */
static void fill_futures(phorl_trial *trial, const bench *engineer, double *futures)
{
    const phorl_plant *plant = engineer->plant, *process = trial->simulator.plant;
    double *now = phorl_track_at(&trial->truth, 0, 0), kept[PHORL_TILE];
    for (int time = -plant->depth; time <= 0; time++)
        phorl_lanes_copy(phorl_track_at(&engineer->track, time, 0),
                         phorl_track_at(&trial->truth, time, 0), plant->reward);
    phorl_lanes_copy(futures, phorl_track_at(&trial->truth, 1, 0), plant->reward);
    for (int d = 0; d < plant->laws.direction_count; d++) {
        phorl_reference by = plant->laws.directions[d];
        double *moved = now + phorl_offset(process->width, by.variable, by.shift);
        double *nudge =
            engineer->stepper.evaluator.knobs + phorl_knob_of_nudge(plant, d) * PHORL_TILE;
        phorl_lanes_fill(nudge, 1e-4, 1);
        phorl_lanes_copy(kept, moved, 1);
        phorl_lanes_add(moved, nudge, 1);
        phorl_physics_step(&trial->simulator.stepper, now,
                           futures + phorl_offset(plant->width, 0, 1 + d));
        phorl_lanes_copy(moved, kept, 1);
    }
}

START_TEST(the_engineers_laws_hold_on_a_wide_log_of_the_process)
{
    const phorl_plant *process = process_named(names[_i], SET("parameters.excitation=2"));
    bench b = bench_of(plant_at(TEXT("configs/%s.yaml", names[_i])), 1);
    const phorl_laws *laws = &b.plant->laws;
    phorl_binding residuals = phorl_binding_create(&laws->residuals, &test_arena);
    phorl_track futures = phorl_track_create(b.plant->width, 0, laws->direction_count, &test_arena);
    phorl_trial trial = phorl_trial_create(process, substeps_of(process), 0, &test_arena);
    ck_assert_int_gt(laws->count, 0);
    for (phorl_trial_start(&trial, 1, 0); trial.time < process->process->steps;
         phorl_trial_advance(&trial)) {
        phorl_simulator_operate(&trial.simulator, trial.time, true,
                                phorl_track_at(&trial.seen, 0, 0));
        ASSERT_OK(phorl_trial_step(&trial, &(const double *const *){0}, &test_error));
        fill_futures(&trial, &b, futures.values);
        const double *const *broken =
            phorl_evaluate(&b.stepper.evaluator, &residuals, b.now, futures.values);
        for (int part = 0; part < laws->part_count; part++)
            for (int lane = 0; lane < PHORL_TILE; lane++)
                if (trial.running[lane] && !(broken[part][lane] <= 1e-9))
                    ck_abort_msg("%s breaks '%s'", process->name,
                                 laws->at[laws->parts[part].law].name);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, free_plants);
    tcase_add_test(tests, the_four_tanks_follow_the_reference_trajectory);
    tcase_add_test(tests, the_four_tanks_engineer_is_as_wrong_as_stated);
    tcase_add_test(tests, the_four_tanks_have_the_reference_return);
    tcase_add_test(tests, the_processes_settle_where_their_sources_say);
    tcase_add_test(tests, the_three_variable_process_has_the_reference_returns);
    tcase_add_test(tests, the_reactor_trips_unless_it_is_controlled);
    tcase_add_loop_test(tests, excitation_multiplies_every_dither, 0, PHORL_COUNT(names));
    /* Not the coating line, whose noise comes after its clamps and so can pass its bounds. */
    tcase_add_loop_test(tests, the_engineers_laws_hold_on_a_wide_log_of_the_process, 1,
                        PHORL_COUNT(names));
}
