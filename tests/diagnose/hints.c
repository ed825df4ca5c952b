/* Hints name the faults that were planted, and no others. */
#include "cases.h"

#include "base/random.h"
#include "data/log.h"

enum { SEEDS = 4 };

static const char *const noises[] = {"process: 0.1", "sensor: 0.3", "process: 0.1, sensor: 0.3"};
static const char *const loops[][2] = {
    {"0", "0.6"}, {"-1.2 * x", "0.1"}, {"-1.2 * x", "0"}, {"-tanh(4 * x)", "0.2"}};
static const char *const equations[] = {"0.99 * x + 0.05 * u", LINE " - 0.3 * sin(3 * x)",
                                        "1.2 * x - 0.4 * x[-1] + 0.3 * u[-2]"};

static void assert_no_hints(const char *plant, const char *process)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++)
        ck_assert_str_eq(hints_of(diagnosed(plant, process, seed % 2 ? 300 : 3000, seed)), "");
}

START_TEST(noise_and_feedback_give_no_hints)
{
    const char *const *loop = loops[_i / PHORL_COUNT(noises)];
    assert_no_hints(LINE_PLANT,
                    operated(LINE_PLANT, noises[_i % PHORL_COUNT(noises)], loop[0], loop[1]));
}
END_TEST

START_TEST(slow_bent_and_lagged_physics_give_none_if_right)
{
    const char *plant = line_with(equations[_i]);
    assert_no_hints(plant, operated(plant, "process: 0.03, sensor: 0.1", "-0.2 * x", "0.6"));
}
END_TEST

START_TEST(an_unmeasured_state_gives_none)
{
    const char *rest = "sample_time: 1\nactions: {u: {range: [-3, 3]}}\n" LINE_REWARD
                       "equations: {next(w): 0.8 * w + 0.3 * u, next(x): 0.9 * x + 0.2 * w}\n";
    const char *plant = TEXT("%sstates: {x: {}, w: {measured: false, initial: 0}}\n", rest);
    assert_no_hints(plant, operated(plant, noises[_i], "-x", "0.1"));
}
END_TEST

START_TEST(rounding_gives_none)
{
    assert_no_hints(LINE_PLANT, operated(LINE_PLANT, "process: 0", "-0.5 * x", "0.6"));
}
END_TEST

START_TEST(spikes_give_none)
{
    const phorl_plant *process = plant_from(LINE_PROCESS, NULL);
    phorl_log *log = collected(process, 3000, (uint64_t)_i);
    for (size_t row = 150; row < log->rows; row += 400 << _i)
        phorl_log_row(log, row)[0] -= 8;
    ck_assert_str_eq(hints_of(diagnosis_of(process, log, NULL, 1)), "");
}
END_TEST

START_TEST(a_wrong_time_constant_is_not_taken_for_a_delay)
{
    const char *process = operated(line_with("0.6 * x + u"), "process: 0.02", "0", "0.6, hold: 40");
    const char *hints = hints_of(diagnosed(LINE_PLANT, process, 3000, 1));
    ASSERT_HOLDS(hints, "falls with x, by 0.2 a unit");
    ASSERT_HOLDS(hints, "grows with u, by 0.5 a unit");
    ck_assert_ptr_null(strstr(hints, "late"));
}
END_TEST

static const struct {
    const char *truth, *physics, *dither, *hint;
    double slope;
} faults[] = {
    {"0.8 * x + 0.5 * u[-3]", LINE, "0.6", "x responds to u 3 samples late", 0},
    {"0.8 * x + 0.5 * u[-4]", LINE, "0.6, hold: 50", "x responds to u 4 samples late", 0},
    {LINE, "0.8 * x + 0.5 * u[-2]", "0.6", "x responds to u at once", 0},
    {"0.7 * x + 0.5 * u", LINE, "0.6", "the error in x falls with x,", -0.1},
    {"0.8 * x + 0.6 * u", LINE, "0.6", "the error in x grows with u,", 0.1},
    {LINE " + 0.1 * x * u", LINE, "0.6", "the error in x grows with x*u", 0.1},
    {LINE " - 0.1 * u^2", LINE, "0.6", "the error in x falls with u^2", -0.1},
    {LINE " - 0.1 * u^3 + 0.11 * u", LINE, "0.6", "falls with the cube of u", -0.1},
    {LINE " + 0.001 * (elapsed - 100)", LINE, "0.6", "drifts up over each episode", 0},
    {LINE " + 0.05", LINE, "0.6", "the physics puts x too low", 0},
};

START_TEST(a_planted_fault_is_the_strongest_hint)
{
    const char *process = operated(line_with(faults[_i].truth), "process: 0.03, sensor: 0.02",
                                   "-0.1 * x", faults[_i].dither);
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        const json_t *hints =
            json_at(diagnosed(line_with(faults[_i].physics), process, 3000, seed), "hints");
        const json_t *first = json_array_get(hints, 0);
        ASSERT_HOLDS(text_at(first, "text"), faults[_i].hint);
        if (faults[_i].slope != 0)
            ASSERT_NEAR(number_at(first, "slope"), faults[_i].slope, 0.015);
        for (size_t i = 1; i < json_array_size(hints); i++)
            ck_assert_str_eq(text_at(json_array_get(hints, i), "kind"), "offset");
    }
}
END_TEST

START_TEST(a_product_far_from_zero_is_one_hint)
{
    const char *process =
        operated(line_with("0.5 * x + 0.5 * u + 0.1 * x * u"), "process: 0.01", "1.5", "0.4");
    const char *hints = hints_of(diagnosed(line_with("0.5 * x + 0.5 * u"), process, 3000, 1));
    ASSERT_HOLDS(hints, "grows with x*u");
    ck_assert_ptr_null(strstr(hints, "a unit"));
}
END_TEST

/* `ramp` is added over the whole log, and `memory` is that of the disturbance. */
static const char *hints_of_disturbed_line(double ramp, double memory)
{
    enum { ROWS = 4000 };
    static double x[ROWS], u[ROWS];
    phorl_random random = phorl_random_stream(1, "disturbance", 0);
    double disturbance = 0;
    for (int row = 0; row + 1 < ROWS; row++) {
        u[row] = row % 10 ? u[row - 1] : phorl_random_normal(&random);
        disturbance = memory * disturbance + 0.03 * phorl_random_normal(&random);
        x[row + 1] = 0.8 * x[row] + 0.5 * u[row] + disturbance + ramp * row / ROWS;
    }
    const phorl_plant *plant = plant_from(LINE_PLANT, NULL);
    phorl_log *log = NULL;
    ASSERT_OK(phorl_log_create(plant, SET("x", "u"), (const double *[]){x, u}, 2, ROWS, &log,
                               &test_error));
    const char *hints = hints_of(diagnosis_of(plant, log, NULL, 1));
    phorl_log_free(log);
    return hints;
}

START_TEST(drift_is_named_and_not_taken_for_a_delay)
{
    ASSERT_HOLDS(hints_of_disturbed_line(0.1, 0), "drifts up over the log");
    const char *hints = hints_of_disturbed_line(0, 0.95);
    ASSERT_HOLDS(hints, "wanders slowly");
    ck_assert_ptr_null(strstr(hints, "late"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, noise_and_feedback_give_no_hints, 0,
                        PHORL_COUNT(noises) * PHORL_COUNT(loops));
    tcase_add_loop_test(tests, slow_bent_and_lagged_physics_give_none_if_right, 0,
                        PHORL_COUNT(equations));
    tcase_add_loop_test(tests, an_unmeasured_state_gives_none, 0, PHORL_COUNT(noises));
    tcase_add_test(tests, rounding_gives_none);
    tcase_add_loop_test(tests, spikes_give_none, 0, 4);
    tcase_add_test(tests, a_wrong_time_constant_is_not_taken_for_a_delay);
    tcase_add_loop_test(tests, a_planted_fault_is_the_strongest_hint, 0, PHORL_COUNT(faults));
    tcase_add_test(tests, a_product_far_from_zero_is_one_hint);
    tcase_add_test(tests, drift_is_named_and_not_taken_for_a_delay);
}
