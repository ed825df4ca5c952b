/* The extraction column and the crystalliser, against PC-Gym's trajectories, rates and returns. */
#include "plants.h"

#include "base/file.h"
#include "base/statistics.h"
#include "base/text.h"
#include "plant/simulator.h"

#define TEXT(...) phorl_arena_text(&test_arena, __VA_ARGS__)

enum { ROWS = 61, MOST_CELLS = 13 };

typedef struct study {
    const char *name;
    int states, cells; /* the measured ones; in a row of the trajectory, the actions last */
    double probe[2];   /* actions at which PC-Gym gives these rates in the first row */
    double rates[10];
    double held[2]; /* actions that earn `anchor` over PC-Gym's evaluation */
    double anchor;
    double mismatch[2]; /* the least and the most of the engineer's error, over a state's step */
} study;

static const study studies[] = {
    {"extraction",
     10,
     13,
     {200, 500},
     {-0.3, -2.7, 2.0625, -3.0625, 0.2, -3.2, 0.3625, -3.3625, 2.8, -3.8},
     {252.5, 505},
     -0.2524,
     {0.13, 0.77}},
    {"crystallisation",
     5,
     9,
     {35},
     {806.5901377, 11646.13122, 394408.5098, 49907370.09, -1.660583523e-4},
     {39},
     -0.8503,
     {0.18, 0.25}},
};

typedef struct trajectory {
    double cells[ROWS][MOST_CELLS];
} trajectory;

static trajectory trajectory_of(const study *s)
{
    char *text = NULL;
    trajectory t = {0};
    ASSERT_OK(phorl_file_read(TEXT("tests/plant/%s.csv", s->name), 1 << 16, &test_arena, &text,
                              &(size_t){0}, &test_error));
    const char *at = strchr(text, '\n');
    for (int row = 0; row < ROWS; row++)
        for (int i = 0; i < s->cells; i++)
            t.cells[row][i] = phorl_scan_number(at + 1, &at);
    return t;
}

static bench process_of(const study *s)
{
    const phorl_plant *plant = plant_at(TEXT("configs/processes/%s.yaml", s->name));
    phorl_substeps substeps;
    ASSERT_OK(phorl_simulator_calibrate(plant, &substeps, &test_error));
    return bench_with(plant, substeps);
}

static bench engineer_of(const study *s)
{
    return bench_with(plant_at(TEXT("configs/%s.yaml", s->name)), (phorl_substeps){16, true});
}

static void set_row(const bench *b, int time, int first, int count, const double *values)
{
    for (int i = 0; i < count; i++)
        phorl_lanes_fill(phorl_track_at(&b->track, time, first + i), values[i], 1);
}

static void step_as_logged(bench *b, const study *s, const double *cells)
{
    phorl_span actions = b->plant->actions;
    set_row(b, 0, actions.first, actions.count, cells + s->cells - actions.count);
    phorl_physics_step(&b->stepper, b->now, b->next);
}

START_TEST(a_free_run_follows_the_reference_trajectory)
{
    const study *s = &studies[_i];
    trajectory t = trajectory_of(s);
    bench b = process_of(s);
    set_row(&b, 0, 0, s->states, t.cells[0] + 1);
    for (int row = 1; row < ROWS; row++) {
        step_as_logged(&b, s, t.cells[row - 1]);
        for (int i = 0; i < s->states; i++)
            ASSERT_NEAR(b.next[i * PHORL_TILE] / t.cells[row][1 + i], 1, 1e-6);
        phorl_lanes_copy(b.now, b.next, s->states);
    }
}
END_TEST

static void set_targets(const bench *b, int time)
{
    phorl_span targets = b->plant->setpoints;
    set_row(b, 0, targets.first, targets.count,
            b->plant->batch.steps > 0 ? (double[]){1, 15} : &(double){time / 20 == 1 ? 0.4 : 0.3});
}

START_TEST(the_rates_and_the_return_of_a_held_move_are_the_published_ones)
{
    const study *s = &studies[_i];
    trajectory t = trajectory_of(s);
    bench b = process_of(s);
    phorl_span actions = b.plant->actions;
    set_row(&b, 0, 0, s->states, t.cells[0] + 1);
    set_row(&b, 0, actions.first, actions.count, s->probe);
    phorl_binding binding = phorl_binding_create(&b.plant->rates, &test_arena);
    const double *const *rates = phorl_evaluate(&b.stepper.evaluator, &binding, b.now, b.now);
    for (int i = 0; i < s->states; i++)
        ASSERT_NEAR(rates[i][0] / s->rates[i], 1, 1e-8);
    double sum = 0;
    for (int time = -1; time <= 0; time++)
        set_row(&b, time, actions.first, actions.count, s->held);
    for (int time = 1; time <= (_i ? b.plant->batch.steps : 59); time++) {
        set_targets(&b, time);
        phorl_physics_step(&b.stepper, b.now, b.next);
        sum += bench_task(&b, PHORL_TASK_REWARD);
        phorl_lanes_copy(b.now, b.next, s->states);
    }
    ASSERT_NEAR(sum, s->anchor, 5e-5);
}
END_TEST

START_TEST(the_engineer_is_as_wrong_as_intended)
{
    const study *s = &studies[_i];
    trajectory t = trajectory_of(s);
    bench b = engineer_of(s);
    phorl_tally errors[MOST_CELLS] = {0}, changes[MOST_CELLS] = {0}, shares = {0};
    for (int row = 1; row < ROWS; row++) {
        set_row(&b, 0, 0, s->states, t.cells[row - 1] + 1);
        step_as_logged(&b, s, t.cells[row - 1]);
        for (int i = 0; i < s->states; i++) {
            phorl_tally_add(&errors[i], b.next[i * PHORL_TILE] - t.cells[row][1 + i]);
            phorl_tally_add(&changes[i], b.now[i * PHORL_TILE] - t.cells[row][1 + i]);
        }
    }
    for (int i = 0; i < s->states; i++)
        phorl_tally_add(&shares, phorl_tally_rms(&errors[i]) / phorl_tally_rms(&changes[i]));
    ASSERT_NEAR(shares.low, s->mismatch[0], 0.005);
    ASSERT_NEAR(shares.high, s->mismatch[1], 0.005);
}
END_TEST

/* The true process under its operator, and beside it the engineer's laws. */
typedef struct audit {
    const study *study;
    phorl_simulator simulator;
    phorl_track truth, seen;
    bench engineer;
    phorl_binding laws;
    double *ahead; /* rows: the next state, and then that after each nudge */
} audit;

static audit audit_of(const study *s)
{
    bench b = process_of(s), engineer = engineer_of(s);
    const phorl_laws *laws = &engineer.plant->laws;
    audit a = {
        s,
        phorl_simulator_create(b.plant, b.stepper.substeps, 1, &test_arena),
        phorl_track_create(b.plant->width, 1, 1, &test_arena),
        phorl_track_create(b.plant->width, 1, 1, &test_arena),
        engineer,
        phorl_binding_create(&laws->residuals, &test_arena),
        phorl_track_create(engineer.plant->width, 0, laws->direction_count, &test_arena).values};
    phorl_simulator_start(&a.simulator, 1, 0, phorl_track_at(&a.truth, 0, 0),
                          phorl_track_at(&a.seen, 0, 0));
    return a;
}

/* Follows a step, whose process noise each nudged one meets too. */
static void nudge_actions(audit *a, double *now)
{
    const phorl_plant *plant = a->engineer.plant;
    for (int d = 0; d < plant->laws.direction_count; d++) {
        const char *name = plant->quantities[plant->laws.directions[d].variable].name;
        double *action = lanes_of(a->simulator.plant, now, name), kept[PHORL_TILE];
        double *knobs = a->engineer.stepper.evaluator.knobs;
        phorl_lanes_fill(knobs + phorl_knob_of_nudge(plant, d) * PHORL_TILE, 1, 1);
        phorl_lanes_copy(kept, action, 1);
        phorl_lanes_add(action, knobs + phorl_knob_of_nudge(plant, d) * PHORL_TILE, 1);
        phorl_physics_step(&a->simulator.stepper, now,
                           a->ahead + phorl_offset(plant->width, 0, 1 + d));
        phorl_lanes_copy(action, kept, 1);
    }
}

static void check_laws(audit *a)
{
    const phorl_plant *plant = a->engineer.plant;
    double *now = phorl_track_at(&a->truth, 0, 0);
    for (int column = 0; column < plant->elapsed; column++)
        phorl_lanes_copy(a->engineer.now + column * PHORL_TILE,
                         lanes_of(a->simulator.plant, now, plant->quantities[column].name), 1);
    phorl_lanes_copy(a->ahead, phorl_track_at(&a->truth, 1, 0), a->study->states);
    nudge_actions(a, now);
    const double *const *residuals =
        phorl_evaluate(&a->engineer.stepper.evaluator, &a->laws, a->engineer.now, a->ahead);
    ck_assert_int_gt(plant->laws.part_count, 0);
    for (int part = 0; part < plant->laws.part_count; part++)
        for (int lane = 0; lane < PHORL_TILE; lane++) {
            double residual = residuals[part][lane];
            ASSERT_NEAR(plant->laws.parts[part].equality || !(residual < 0) ? residual : 0, 0,
                        1e-12);
        }
}

/* Half of the lanes ignore the operator, and move all over the ranges. */
static void wander(const phorl_plant *plant, phorl_random *random, double *seen)
{
    PHORL_FOR_SPAN (column, plant->actions)
        for (int lane = 0; lane < PHORL_TILE; lane += 2) {
            const phorl_quantity *action = &plant->quantities[column];
            double share = 1.4 * phorl_random_uniform(random) - 0.2;
            seen[column * PHORL_TILE + lane] = action->low + share * (action->high - action->low);
        }
}

START_TEST(the_laws_of_the_engineer_hold_on_the_true_process)
{
    audit a = audit_of(&studies[_i]);
    phorl_random random = phorl_random_stream(1, "moves", 0);
    double *truth = phorl_track_at(&a.truth, 0, 0), *seen = phorl_track_at(&a.seen, 0, 0);
    for (int time = 0; time < a.simulator.plant->process->steps; time++) {
        phorl_simulator_operate(&a.simulator, time, true, seen);
        wander(a.simulator.plant, &random, seen);
        phorl_simulator_step(&a.simulator, time, truth, seen);
        check_laws(&a);
        phorl_track_rewind(&a.truth, 1);
        phorl_track_rewind(&a.seen, 1);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    int count = PHORL_COUNT(studies);
    tcase_add_checked_fixture(tests, NULL, free_plants);
    tcase_add_loop_test(tests, a_free_run_follows_the_reference_trajectory, 0, count);
    tcase_add_loop_test(tests, the_rates_and_the_return_of_a_held_move_are_the_published_ones, 0,
                        count);
    tcase_add_loop_test(tests, the_engineer_is_as_wrong_as_intended, 0, count);
    tcase_add_loop_test(tests, the_laws_of_the_engineer_hold_on_the_true_process, 0, count);
}
