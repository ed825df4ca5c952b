#include "plants.h"

#include "base/file.h"
#include "base/statistics.h"
#include "base/text.h"
#include "plant/simulator.h"

/* A tile of whole episodes. */
typedef struct episodes {
    const phorl_plant *plant;
    phorl_simulator simulator;
    phorl_track truth, seen;
} episodes;

static phorl_substeps calibrate(const phorl_plant *plant)
{
    phorl_substeps substeps;
    ASSERT_OK(phorl_simulator_calibrate(plant, &substeps, &test_error));
    return substeps;
}

/* `forced` is NULL for the operator, or the value to ask of every action. */
static episodes run(const phorl_plant *plant, uint64_t seed, size_t first, const double *forced)
{
    int depth = PHORL_MAX(plant->depth, 1), steps = plant->process->steps;
    episodes e = {plant, phorl_simulator_create(plant, calibrate(plant), depth, &test_arena),
                  phorl_track_create(plant->width, depth, steps, &test_arena),
                  phorl_track_create(plant->width, depth, steps, &test_arena)};
    for (int time = 0; time < steps; time++) {
        double *truth = phorl_track_at(&e.truth, time, 0), *seen = phorl_track_at(&e.seen, time, 0);
        if (time == 0)
            phorl_simulator_start(&e.simulator, seed, first, truth, seen);
        if (forced)
            phorl_lanes_fill(seen + plant->actions.first * PHORL_TILE, *forced,
                             plant->actions.count);
        else
            phorl_simulator_operate(&e.simulator, time, true, seen);
        phorl_simulator_step(&e.simulator, time, truth, seen);
    }
    return e;
}

static const double *truth_of(const episodes *e, const char *name, int time)
{
    return lanes_of(e->plant, phorl_track_at(&e->truth, time, 0), name);
}

static const double *seen_of(const episodes *e, const char *name, int time)
{
    return lanes_of(e->plant, phorl_track_at(&e->seen, time, 0), name);
}

static const char *const noisy =
    "states: [x, copy]\nactions: {u: {range: [-50, 50]}}\ninputs: [w]\nsetpoints: [goal]\n"
    "equations: {next(x): u, next(copy): next(x)}\n"
    "process:\n"
    "  steps: 120\n"
    "  start: {x: {normal: [5, 2], within: [4, 9]}, copy: x}\n"
    "  signals: {w: {normal: [3, 0.5], hold: 1}, goal: {uniform: [2, 8], hold: 7}}\n"
    "  noise: {x: {process: 0.3, sensor: 0.1}, w: {sensor: 0.2}}\n"
    "  operator: {u: {move: 1, dither: 1.5, hold: 3}}\n";

START_TEST(controllers_meet_the_same_random_numbers)
{
    const phorl_plant *plant = plant_of(noisy);
    episodes a = run(plant, 7, 0, NULL), b = run(plant, 7, 10, &(double){4});
    episodes other = run(plant, 8, 0, NULL);
    for (int time = 1; time <= 120; time++)
        for (int lane = 0; lane < PHORL_TILE - 10; lane++) {
            ASSERT_NEAR(seen_of(&a, "w", time)[lane + 10], seen_of(&b, "w", time)[lane], 0);
            ASSERT_NEAR(seen_of(&a, "x", time)[lane + 10] - seen_of(&a, "u", time - 1)[lane + 10],
                        seen_of(&b, "x", time)[lane] - 4, 1e-14);
        }
    ASSERT_NEAR(truth_of(&a, "x", 0)[10], truth_of(&b, "x", 0)[0], 0);
    ck_assert(*seen_of(&a, "w", 5) != *seen_of(&other, "w", 5));
}
END_TEST

/* To four standard errors. */
static void assert_spread(const phorl_tally *tally, double draws, double mean, double sd)
{
    ASSERT_NEAR(tally->mean, mean, 4 * sd / sqrt(draws));
    ASSERT_NEAR(phorl_tally_sd(tally), sd, 4 * sd / sqrt(2 * draws));
}

START_TEST(noise_has_its_stated_size)
{
    episodes e = run(plant_of(noisy), 1, 0, NULL);
    phorl_tally process = {0}, both = {0}, input = {0}, sensor = {0}, goal = {0}, dither = {0};
    for (int time = 0; time < 119; time++)
        for (int lane = 0; lane < PHORL_TILE; lane++) {
            double u = truth_of(&e, "u", time)[lane], w = truth_of(&e, "w", time)[lane];
            phorl_tally_add(&process, truth_of(&e, "copy", time + 1)[lane] - u);
            phorl_tally_add(&both, seen_of(&e, "x", time + 1)[lane] - u);
            phorl_tally_add(&input, w);
            phorl_tally_add(&sensor, seen_of(&e, "w", time)[lane] - w);
            phorl_tally_add(&goal, seen_of(&e, "goal", time)[lane]);
            phorl_tally_add(&dither, u);
            ASSERT_NEAR(truth_of(&e, "x", 0)[lane], 6.5, 2.5);
        }
    assert_spread(&process, process.count, 0, 0.3);
    assert_spread(&both, both.count, 0, hypot(0.3, 0.1));
    assert_spread(&input, input.count, 3, 0.5);
    assert_spread(&sensor, sensor.count, 0, 0.2);
    assert_spread(&goal, goal.count / 7, 5, sqrt(3));
    assert_spread(&dither, dither.count / 3, 1, 1.5);
}
END_TEST

START_TEST(relative_noise_follows_the_value)
{
    const char *const relative[] = {"process.noise.x.relative=true", NULL};
    episodes plain = run(plant_of(noisy), 1, 0, &(double){-4});
    episodes e = run(plant_with(noisy, relative), 1, 0, &(double){-4});
    for (int time = 1; time <= 120; time++) {
        double x = *truth_of(&e, "x", time), plain_x = *truth_of(&plain, "x", time);
        ASSERT_NEAR(x + 4, (plain_x + 4) * -4, 1e-12);
        ASSERT_NEAR(*seen_of(&e, "x", time) - x, (*seen_of(&plain, "x", time) - plain_x) * x,
                    1e-12);
    }
}
END_TEST

START_TEST(draws_are_held)
{
    episodes e = run(plant_of(noisy), 1, 0, NULL);
    for (int time = 1; time < 120; time++) {
        ck_assert((*seen_of(&e, "goal", time) == *seen_of(&e, "goal", time - 1)) == (time % 7 > 0));
        ck_assert((*seen_of(&e, "u", time) == *seen_of(&e, "u", time - 1)) == (time % 3 > 0));
    }
}
END_TEST

START_TEST(starts_and_signals_work_in_any_order)
{
    episodes e = run(plant_of("sample_time: 2\n"
                              "states: {a: , b: , c: {measured: false, initial: e + 1}, e: }\n"
                              "inputs: [p, q, r]\n"
                              "process:\n  start: {a: b + 1, b: c + 1, e: p}\n"
                              "  signals: {p: q + 1, q: r + 1, r: 10 + elapsed}\n"),
                     0, 0, NULL);
    ASSERT_NEAR(*truth_of(&e, "a", 0), 15, 0);
    ASSERT_NEAR(*truth_of(&e, "p", 5), 22, 0);
}
END_TEST

START_TEST(the_operator_remembers_and_moves_are_limited)
{
    const phorl_plant *plant =
        plant_of("states: [x]\nactions: {u: {range: [0, 20], max_change: 3}}\n"
                 "equations: {next(x): x + 1}\n"
                 "process:\n  steps: 10\n  start: {x: 0, sum: 2}\n"
                 "  operator: {u: sum, next(sum): sum + x}\n");
    static const double operated[] = {2, 2, 3, 5, 8, 11, 14, 17, 20, 20};
    episodes e = run(plant, 0, 0, NULL), forced = run(plant, 0, 0, &(double){99});
    ASSERT_NEAR(*truth_of(&e, "u", -1), 2, 0);
    for (int time = 0; time < 10; time++) {
        ASSERT_NEAR(*seen_of(&e, "sum", time), 2 + time * (time - 1) / 2.0, 0);
        ASSERT_NEAR(*seen_of(&e, "u", time), operated[time], 0);
        ASSERT_NEAR(*truth_of(&forced, "u", time), fmin(5 + 3 * time, 20), 0);
    }
}
END_TEST

START_TEST(a_process_at_rest_gets_the_sub_steps_of_its_first_upset)
{
    episodes e = run(plant_of("sample_time: 1\nstates: [x]\ninputs: [w]\n"
                              "equations: {d(x): 5 * (w - x)}\n"
                              "process: {steps: 320, start: {x: 0}, signals: {w: elapsed >= 300}}"),
                     0, 0, NULL);
    ASSERT_NEAR(*truth_of(&e, "x", 301), 1 - exp(-5), 1e-5);
}
END_TEST

START_TEST(the_heated_tank_settles_where_its_flows_balance)
{
    episodes e = run(plant_of(heated_tank_process), 0, 0, NULL);
    phorl_tally level = {0};
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        ASSERT_NEAR(truth_of(&e, "h", 0)[lane], 1, 0.2);
        ASSERT_NEAR(truth_of(&e, "Tw", 0)[lane], truth_of(&e, "T", 0)[lane], 0);
        phorl_tally_add(&level, truth_of(&e, "h", 200)[lane]);
    }
    ASSERT_NEAR(level.mean, 1, 0.01); /* where 0.004 * 50 * sqrt(h) = 0.2 */
    ASSERT_REFUSED(
        phorl_simulator_calibrate(plant_of(heated_tank), &(phorl_substeps){0}, &test_error),
        "no `process` section");
}
END_TEST

static bench reactor(double concentration, double temperature, double coolant)
{
    const phorl_plant *plant = plant_at("configs/processes/cstr.yaml");
    bench b = bench_with(plant, calibrate(plant));
    bench_set(&b, "Ca", 0, concentration);
    bench_set(&b, "T", 0, temperature);
    bench_set(&b, "Tc", -1, coolant);
    bench_set(&b, "Tc", 0, coolant);
    return b;
}

/* Returns the reward. */
static double advance(bench *b)
{
    phorl_physics_step(&b->stepper, b->now, b->next);
    double reward = bench_task(b, PHORL_TASK_REWARD);
    phorl_lanes_copy(b->now, b->next, b->plant->states.count);
    return reward;
}

START_TEST(the_reactor_follows_the_reference_trajectory)
{
    char *text = NULL;
    ASSERT_OK(phorl_file_read("tests/plant/cstr.csv", 1 << 16, &test_arena, &text, &(size_t){0},
                              &test_error));
    bench b = reactor(0.8, 330, 295);
    const char *at = strchr(text, '\n');
    for (int row = 0; row <= 60; row++) {
        double cells[4];
        for (int i = 0; i < PHORL_COUNT(cells); i++)
            cells[i] = phorl_scan_number(at + 1, &at);
        ASSERT_NEAR(*lanes_of(b.plant, b.now, "Ca"), cells[1], 1e-6 * cells[1]);
        ASSERT_NEAR(*lanes_of(b.plant, b.now, "T"), cells[2], 1e-6 * cells[2]);
        bench_set(&b, "Tc", 0, cells[3]);
        advance(&b);
    }
}
END_TEST

START_TEST(the_reactor_has_the_reference_rates_steady_states_and_return)
{
    bench b = reactor(0.8, 330, 300);
    phorl_binding binding = phorl_binding_create(&b.plant->rates, &test_arena);
    const double *const *rates = phorl_evaluate(&b.stepper.evaluator, &binding, b.now, b.now);
    ASSERT_NEAR(rates[0][0], 0.02419205661, 1e-11);
    ASSERT_NEAR(rates[1][0], -5.981601801, 1e-9);
    static const double steady[][3] = {
        {295, 0.9268, 317.74}, {300, 0.8773, 324.48}, {302, 0.8348, 328.70}};
    for (int i = 0; i < PHORL_COUNT(steady); i++) {
        b = reactor(0.85, 325, steady[i][0]);
        for (int time = 0; time < 200; time++)
            advance(&b);
        ASSERT_NEAR(bench_step(&b, "Ca"), steady[i][1], 5e-5);
        ASSERT_NEAR(bench_step(&b, "T"), steady[i][2], 5e-3);
    }
    double sum = 0;
    b = reactor(0.85, 330, 298.5);
    for (int time = 1; time < 60; time++) {
        bench_set(&b, "Ca_sp", 0, time / 20 == 1 ? 0.89 : 0.86);
        sum += advance(&b);
    }
    ASSERT_NEAR(sum, -0.5173, 5e-5);
}
END_TEST

static double idle_return(const phorl_plant *plant, size_t first_episode)
{
    episodes e = run(plant, 0, first_episode, &(double){0});
    phorl_binding task = phorl_binding_create(&plant->task, &test_arena);
    double sum = 0;
    for (int time = 0; time < plant->process->steps; time++) {
        const double *const *outputs =
            phorl_evaluate(&e.simulator.stepper.evaluator, &task, phorl_track_at(&e.truth, time, 0),
                           phorl_track_at(&e.truth, time + 1, 0));
        for (int lane = 0; lane < PHORL_TILE; lane++)
            sum += outputs[PHORL_TASK_REWARD][lane];
    }
    return sum / PHORL_TILE;
}

/* The book's equations, written in NumPy, give this mean and spread over 20,000 episodes. */
START_TEST(the_coating_line_has_the_reference_return)
{
    const phorl_plant *plant = plant_at("configs/processes/coating.yaml");
    phorl_tally tiles = {0};
    for (size_t tile = 0; tile < 16; tile++)
        phorl_tally_add(&tiles, idle_return(plant, tile * PHORL_TILE));
    assert_spread(&tiles, tiles.count, -7.244, 1.035 / sqrt(PHORL_TILE));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, free_plants);
    tcase_add_test(tests, controllers_meet_the_same_random_numbers);
    tcase_add_test(tests, noise_has_its_stated_size);
    tcase_add_test(tests, relative_noise_follows_the_value);
    tcase_add_test(tests, draws_are_held);
    tcase_add_test(tests, starts_and_signals_work_in_any_order);
    tcase_add_test(tests, the_operator_remembers_and_moves_are_limited);
    tcase_add_test(tests, a_process_at_rest_gets_the_sub_steps_of_its_first_upset);
    tcase_add_test(tests, the_heated_tank_settles_where_its_flows_balance);
    tcase_add_test(tests, the_reactor_follows_the_reference_trajectory);
    tcase_add_test(tests, the_reactor_has_the_reference_rates_steady_states_and_return);
    tcase_add_test(tests, the_coating_line_has_the_reference_return);
}
