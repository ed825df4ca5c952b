#include "plants.h"

#include "base/random.h"

static double *uniforms(double *values, size_t count, const char *purpose)
{
    phorl_random random = phorl_random_stream(1, purpose, 0);
    for (size_t i = 0; i < count; i++)
        values[i] = 0.5 + phorl_random_uniform(&random);
    return values;
}

/* Each lane's next states, weighted by the seeds, with one column of the track moved. */
static double *weighted_step(bench *b, const double *seeds, double *lanes, double by)
{
    double *sums = PHORL_NEW(&test_arena, double, PHORL_TILE), kept[PHORL_TILE];
    phorl_lanes_copy(kept, lanes, 1);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        lanes[lane] += by;
    phorl_physics_step(&b->stepper, b->now, b->next);
    phorl_lanes_copy(lanes, kept, 1);
    for (int i = 0; i < b->plant->states.count * PHORL_TILE; i++)
        sums[i % PHORL_TILE] += seeds[i] * b->next[i];
    return sums;
}

static void check_adjoint(const phorl_plant *plant, bool implicit)
{
    const double h = 1e-6;
    bench b = bench_with(plant, (phorl_substeps){3, implicit}), sums = bench_of(plant, 3);
    size_t size = (size_t)plant->states.count * PHORL_TILE;
    const double *seeds = uniforms(PHORL_NEW(&test_arena, double, size), size, "seeds");
    uniforms(b.track.values, phorl_track_size(&b.track), "track");
    uniforms(b.coefficients + plant->parameter_count,
             (size_t)(plant->coefficient_count - plant->parameter_count), "weights");
    /* Steep networks would bend an implicit step too sharply for finite differences. */
    for (int i = 0; i < plant->learned_count && implicit; i++)
        b.coefficients[phorl_knob_of_size(plant, i)] /= 10;
    phorl_evaluator_use(&b.stepper.evaluator, b.coefficients);
    phorl_physics_step(&b.stepper, b.now, b.next);
    for (int pass = 0; pass < 2; pass++) /* adjoints add up */
        phorl_physics_adjoint(&b.stepper, b.now, seeds, sums.now);
    for (int time = -plant->depth; time <= 0; time++)
        for (int column = 0; column < plant->inputs.first; column++) {
            double *lanes = phorl_track_at(&b.track, time, column);
            const double *up = weighted_step(&b, seeds, lanes, h);
            const double *down = weighted_step(&b, seeds, lanes, -h);
            for (int lane = 0; lane < PHORL_TILE; lane++)
                ASSERT_NEAR(phorl_track_at(&sums.track, time, column)[lane] / 2,
                            (up[lane] - down[lane]) / (2 * h), 1e-6);
        }
}

#define VARIABLES "sample_time: 0.3\nstates: [a, b, c]\nactions: [u]\ninputs: [w]\n"

START_TEST(the_adjoint_matches_finite_differences)
{
    static const char *const plants[] = {
        VARIABLES "equations: {d(a): u * b - a^2, d(b): sin(a * c) * w}",
        VARIABLES "equations: {next(a): next(b) * a, next(b): b * tanh(u), next(c): 2}",
        VARIABLES "equations:\n  d(a): u[-2] * a[-1] - a * b + cos(5 * elapsed * a)\n"
                  "  next(b): next(a)^2 + b[-3] * elapsed\n",
        VARIABLES "tables: {t: [[0, 1], [0.8, 3], [1.2, 2]]}\n"
                  "equations:\n  d(a): table(a * u, 't')\n  next(b): table(b, 't')\n",
        VARIABLES
        "learned: {f: {of: [a, u]}, g: {of: [f], max: top}, k: {of: [b], min: -1, max: 3}}\n"
        "equations:\n  top: 2\n  d(a): g - f(b, a)\n  next(b): k[-1] + next(k(a))\n",
    };
    for (int i = 0; i < PHORL_COUNT(plants); i++)
        check_adjoint(plant_of(plants[i]), _i);
    check_adjoint(plant_of(heated_tank), _i);
}
END_TEST

START_TEST(learned_terms_keep_within_their_bounds)
{
    bench b = bench_of(plant_of(VARIABLES "learned: {f: {of: [a], min: 2}, g: {of: [a], max: -1}, "
                                          "k: {of: [a], min: 3, max: 4}}\n"
                                          "equations: {next(a): f, next(b): g, next(c): k}"),
                       0);
    phorl_random random = phorl_random_stream(1, "weights", 0);
    for (int draw = 0; draw < 50; draw++) {
        for (int i = 0; i < b.plant->coefficient_count; i++)
            b.coefficients[i] = i < 3 ? 1.5 : pow(1.2, draw) * phorl_random_normal(&random);
        phorl_evaluator_use(&b.stepper.evaluator, b.coefficients);
        ck_assert(bench_step(&b, "a") >= 2 && isfinite(bench_step(&b, "a")));
        ck_assert(bench_step(&b, "b") <= -1);
        ASSERT_NEAR(bench_step(&b, "c"), 3.5, 0.5);
    }
}
END_TEST

static void step_in_c(void *context, const phorl_physics_batch *batch, double *next)
{
    (void)context;
    for (int i = 0; i < batch->count; i++, next += 3) {
        const double *point = batch->points + i * batch->width;
        next[0] = batch->parameters[0] * point[1] * point[3];
        next[1] = sin(point[0]) + point[4];
        next[2] = point[2];
    }
}

static void jacobian_in_c(void *context, const phorl_physics_batch *batch, double *jacobian)
{
    ++*(int *)context;
    for (int i = 0; i < batch->count; i++) {
        const double *point = batch->points + i * batch->width, k = batch->parameters[0];
        const double slopes[3][5] = {
            {0, k * point[3], 0, k * point[1], 0}, {cos(point[0]), 0, 0, 0, 1}, {0, 0, 1, 0, 0}};
        memcpy(jacobian + i * 15, slopes, sizeof slopes);
    }
}

START_TEST(physics_in_c_steps_and_has_an_adjoint)
{
    int jacobians = 0;
    phorl_physics physics = {step_in_c, _i ? jacobian_in_c : NULL, .context = &jacobians};
    phorl_plant *plant = plant_of(VARIABLES "parameters: {k: {value: 1.5, fit: [1, 2]}}");
    ASSERT_OK(phorl_plant_bind(plant, &physics, &test_error));
    bench b = bench_of(plant, 0);
    bench_set(&b, "b", 0, 2);
    bench_set(&b, "u", 0, 7);
    ASSERT_NEAR(bench_step(&b, "a"), 21, 0);
    check_adjoint(plant, false);
    ck_assert_int_eq(jacobians > 0, _i);
    ASSERT_REFUSED(phorl_plant_bind(plant_of(heated_tank), &physics, &test_error), "be mixed");
}
END_TEST

START_TEST(time_passes_within_a_sample_while_lags_and_updates_hold)
{
    bench b = bench_with(plant_of(VARIABLES "equations:\n  d(a): cos(elapsed) + a[-1] + b\n"
                                            "  next(b): next(a)\n"),
                         (phorl_substeps){16, _i});
    bench_set(&b, "elapsed", 0, 2);
    bench_set(&b, "a", -1, 5);
    bench_set(&b, "b", 0, 4);
    bench_set(&b, "c", 0, 6);
    ASSERT_NEAR(bench_step(&b, "b"), sin(2.3) - sin(2) + 0.3 * 9, 1e-10);
    ASSERT_NEAR(bench_step(&b, "c"), 6, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, free_plants);
    tcase_add_loop_test(tests, the_adjoint_matches_finite_differences, 0, 2);
    tcase_add_test(tests, learned_terms_keep_within_their_bounds);
    tcase_add_loop_test(tests, physics_in_c_steps_and_has_an_adjoint, 0, 2);
    tcase_add_loop_test(tests, time_passes_within_a_sample_while_lags_and_updates_hold, 0, 2);
}
