/* Rollouts' noise has the statistics of the fit's errors, but is no copy of them. */
#include "../support/runs.h"

#include "base/statistics.h"
#include "model/noise.h"

enum { ROWS = 64, TILES = 64 };

/* Two targets: a wave, whose correlation with its last value is cos(pi / 4), and its negative. */
static phorl_noise wave_noise(phorl_model *model, phorl_arena *arena)
{
    *model = (phorl_model){.plant = plant_from("states: [x, y]", NULL),
                           .sensing = PHORL_NEW(arena, phorl_sensing, 2),
                           .targets = 2,
                           .scale = PHORL_NEW(arena, double, 2),
                           .noise_count = ROWS,
                           .noise = PHORL_NEW_GRID(arena, float, ROWS, 2)};
    model->scale[0] = model->scale[1] = 3;
    model->sensing[0].trust = model->sensing[1].trust = 1;
    for (int row = 0; row < ROWS; row++) {
        model->noise[2 * row] = (float)(M_SQRT2 * sin(M_PI / 4 * row + 0.3));
        model->noise[2 * row + 1] = -model->noise[2 * row];
    }
    return phorl_noise_create(model, arena);
}

START_TEST(variance_and_correlations_are_kept_but_the_values_are_new)
{
    phorl_arena arena = {0};
    phorl_model model;
    phorl_noise noise = wave_noise(&model, &arena);
    phorl_random random = phorl_random_stream(1, "noise", 0);
    phorl_tally values = {0}, lagged = {0};
    for (int tile = 0; tile < TILES; tile++) {
        double before[PHORL_TILE];
        phorl_noise_start(&noise, &random);
        phorl_noise_draw(&noise);
        memcpy(before, noise.values, sizeof before);
        phorl_noise_draw(&noise);
        for (int lane = 0; lane < PHORL_TILE; lane++) {
            phorl_tally_add(&values, noise.values[lane]);
            phorl_tally_add(&lagged, noise.values[lane] * before[lane] / 9);
            ASSERT_NEAR(noise.values[PHORL_TILE + lane], -noise.values[lane], 1e-12);
        }
    }
    ASSERT_NEAR(values.mean, 0, 0.15);
    ASSERT_NEAR(phorl_tally_sd(&values), 3, 0.1);
    ASSERT_NEAR(lagged.mean, M_SQRT1_2, 0.06);
    ck_assert_double_gt(values.high, 3 * M_SQRT2); /* above any one error */
    phorl_arena_free(&arena);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, variance_and_correlations_are_kept_but_the_values_are_new);
}
