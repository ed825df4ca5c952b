/* Physics as a callback must give what the same physics as an equation gives. */
#include "../support/runs.h"

#include <stdatomic.h>

#define FREE_GAIN LINE_VARIABLES LINE_REWARD "parameters: {b: {value: 1.5, fit: [0.2, 1.8]}}\n"
#define SETTINGS SET(QUICK_MODEL, QUICK_POLICY, "policy.steps=20")

typedef struct calls {
    atomic_int inside, overlaps, jacobians;
    double undefined_above;
} calls;

static void step(void *context, const phorl_physics_batch *batch, double *next)
{
    calls *c = context;
    c->overlaps += c->inside++;
    for (int i = 0; i < batch->count; i++) {
        const double *point = batch->points + i * batch->width;
        next[i] =
            point[0] > c->undefined_above ? NAN : 0.8 * point[0] + batch->parameters[0] * point[1];
    }
    c->inside--;
}

static void jacobian(void *context, const phorl_physics_batch *batch, double *slopes)
{
    ((calls *)context)->jacobians++;
    for (int i = 0; i < batch->count; i++) {
        slopes[i * batch->width] = 0.8;
        slopes[i * batch->width + 1] = batch->parameters[0];
    }
}

static const phorl_plant *bound_to(const phorl_physics *physics)
{
    phorl_plant *plant = plant_from(FREE_GAIN, SETTINGS);
    ASSERT_OK(phorl_plant_bind(plant, physics, &test_error));
    return plant;
}

static double move_at(const phorl_run *run, double x)
{
    double action = NAN;
    ck_assert(phorl_controller_step(controller_of(run), &x, NULL, &action));
    return action;
}

START_TEST(a_callback_matches_its_equation)
{
    calls c = {.undefined_above = INFINITY};
    const char *path = csv_from(LINE_PROCESS, 600, 1);
    const phorl_plant *plant =
        bound_to(&(phorl_physics){step, _i ? jacobian : NULL, .context = &c});
    phorl_run *in_c = fitted(plant, log_from(plant, path));
    ASSERT_OK(phorl_run_train(in_c, &(phorl_options){.threads = 2}, &test_error));
    phorl_run *written =
        trained(fitted_to(FREE_GAIN "equations: {next(x): 0.8 * x + b * u}\n", SETTINGS, path));
    double gain = number_at(summary_of(in_c), "fit.parameters.b.value");
    ASSERT_NEAR(gain, 0.5, 0.03);
    ASSERT_NEAR(gain, number_at(summary_of(written), "fit.parameters.b.value"), 1e-6);
    ASSERT_NEAR(move_at(in_c, 0.4), move_at(written, 0.4), 1e-3);
    ck_assert_double_lt(move_at(in_c, 0.4), -0.1);
    ck_assert_int_eq(c.jacobians > 0, _i);
    ck_assert_int_eq(c.overlaps, 0);
}
END_TEST

START_TEST(a_callback_is_bound_again_on_opening)
{
    enum { ROWS = 200 };
    phorl_physics physics = {step, .context = &(calls){.undefined_above = INFINITY}};
    const phorl_plant *plant = bound_to(&physics);
    const char *path = csv_from(LINE_PROCESS, ROWS, 1), *folder = scratch_path("run");
    const phorl_log *log = log_from(plant, path);
    phorl_run *run = fitted(plant, log), *refused = NULL;
    ASSERT_OK(phorl_run_save(run, folder, false, &test_error));
    ASSERT_REFUSED(phorl_run_open(folder, NULL, NULL, &refused, &test_error), "bound again");
    phorl_run *again = opened(folder, &physics);
    ck_assert_mem_eq(predicted(again, log, 3, 1).mean, predicted(run, log, 3, 1).mean,
                     ROWS * sizeof(double));
    ASSERT_NEAR(move_at(trained(again), 0.4), move_at(trained(run), 0.4), 0);
    ASSERT_OK(phorl_run_save(fitted_to(LINE_PLANT, SETTINGS, path), folder, true, &test_error));
    ASSERT_REFUSED(phorl_run_open(folder, NULL, &physics, &refused, &test_error),
                   "not fitted with");
}
END_TEST

START_TEST(nan_from_a_callback_is_refused)
{
    phorl_physics physics = {step, .context = &(calls){.undefined_above = 0.5}};
    const phorl_plant *plant = bound_to(&physics);
    phorl_run *run = NULL;
    ASSERT_REFUSED(phorl_run_fit(plant, log_from(plant, csv_from(LINE_PROCESS, 200, 1)), NULL, NULL,
                                 &run, &test_error),
                   "NaN");
    ASSERT_HOLDS(test_error.message, "row");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_callback_matches_its_equation, 0, 2);
    tcase_add_test(tests, a_callback_is_bound_again_on_opening);
    tcase_add_test(tests, nan_from_a_callback_is_refused);
}
