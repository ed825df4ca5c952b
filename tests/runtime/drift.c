/* The estimate of drift, for a surprise that is an offset less the action's shift, with noise. */
#include "../support/support.h"

#include "base/random.h"
#include "runtime/drift.h"

enum { X, U, WIDTH, DEPTH = PHORL_DRIFT_BLOCK };

typedef struct rig {
    double offset, spike, map[WIDTH], bounds[WIDTH], spread;
    double shift[WIDTH], mean, history[(DEPTH + 1) * WIDTH], view[(DEPTH + 1) * WIDTH];
    phorl_watch watch;
    phorl_random random;
    phorl_drift drift;
} rig;

/* The history is all zeros, so the view is minus the shift. */
static void surprise(void *context, const double *now, unsigned turn, double *means)
{
    (void)turn;
    rig *r = context;
    *means = r->offset + r->spike + now[U - WIDTH] + r->spread * phorl_random_normal(&r->random);
    r->spike = 0;
}

static rig *rig_with(double offset, double map)
{
    rig *r = PHORL_NEW(&test_arena, rig, 1);
    *r = (rig){offset, .map = {0, map}, .bounds = {0, 3}, .spread = 0.01,
               .random = phorl_random_stream(1, "drift", 0)};
    r->drift = (phorl_drift){{1, WIDTH, 0, 0.7, &r->spread, r->map, r->bounds},
                             surprise,
                             r,
                             r->shift,
                             r->view,
                             &r->mean,
                             .watches = &r->watch};
    phorl_drift_reset(&r->drift);
    return r;
}

static double after(rig *r, int blocks)
{
    phorl_runtime runtime = {.width = WIDTH, .depth = DEPTH};
    for (int sample = 0; sample <= blocks * PHORL_DRIFT_BLOCK; sample++)
        phorl_drift_update(&r->drift, &runtime, r->history + DEPTH * WIDTH, sample == 0);
    return r->shift[U];
}

START_TEST(an_offset_is_found_however_rough_the_map)
{
    rig *r = rig_with(0.8, 0.4 + 0.6 * _i);
    ASSERT_NEAR(after(r, 40), 0.8, 0.01);
    r->offset = 0.77;
    ASSERT_NEAR(after(r, 40), 0.77, 0.01);
    phorl_drift_reset(&r->drift);
    ASSERT_NEAR(r->shift[U], 0, 0);
}
END_TEST

START_TEST(noise_and_a_spike_move_nothing)
{
    rig *r = rig_with(0, 1);
    for (int i = 0; i < 3; i++) {
        r->spike = (double[]){1e6, NAN, -INFINITY}[i];
        ASSERT_NEAR(after(r, 15), 0, 0);
    }
}
END_TEST

START_TEST(the_shift_is_bounded_and_comes_straight_back)
{
    rig *r = rig_with(50, 1);
    ASSERT_NEAR(after(r, 100), 3, 0);
    r->offset = 1;
    ASSERT_NEAR(after(r, 10), 1, 0.02);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, an_offset_is_found_however_rough_the_map, 0, 4);
    tcase_add_test(tests, noise_and_a_spike_move_nothing);
    tcase_add_test(tests, the_shift_is_bounded_and_comes_straight_back);
}
