/* The runtime alone, on a policy that is small enough to work out by hand. */
#include "../support/support.h"

#include "base/random.h"
#include "runtime/runtime.h"

enum { X, U, ELAPSED, WIDTH };

typedef struct rig {
    phorl_actuator actuator;
    phorl_runtime runtime;
    phorl_runtime_state state;
    double history[2 * WIDTH];
    float scratch[3 * 2];
} rig;

static rig *rig_with(double max_change, double fallback)
{
    static const phorl_sensor sensor = {X, -50, 50};
    static const phorl_feature features[] = {{X, 0, -1, 0, 0.5, 2}, {X, 0, X, -1, 0, 3}};
    static const int widths[] = {2, 1, 1};
    static const float weights[] = {0.5F, -0.25F, 0.125F, 1.5F, -0.5F, 0.25F, 0.75F, 0.375F};
    rig *r = PHORL_NEW(&test_arena, rig, 1);
    r->actuator = (phorl_actuator){2, 6, max_change, 3, fallback, isnan(fallback)};
    r->runtime = (phorl_runtime){WIDTH, 1, U,       ELAPSED,      0.5,      1,      1,
                                 2,     2, &sensor, &r->actuator, features, widths, weights};
    r->state = (phorl_runtime_state){.history = r->history, .scratch = r->scratch};
    phorl_runtime_reset(&r->runtime, &r->state);
    return r;
}

static double by_hand(double x, double before)
{
    double level = 2 * (x - 0.5), change = 3 * (x - before);
    double hidden = 0.5 * level - 0.25 * change + 0.125;
    double network = 1.5 * hidden / (1 + exp(-hidden)) - 0.5;
    return 4 + 2 * tanh(network + 0.25 * level + 0.75 * change + 0.375);
}

static double step(rig *r, double x, double applied)
{
    double action = NAN;
    bool known = phorl_runtime_step(&r->runtime, &r->state, &x, &applied, &action);
    ck_assert(known == (r->state.reason == PHORL_KNOWN));
    return action;
}

START_TEST(actions_match_the_formula)
{
    rig *r = rig_with(INFINITY, NAN);
    ASSERT_NEAR(step(r, 0.7, NAN), by_hand(0.7, 0.7), 1e-6);
    ASSERT_NEAR(step(r, 0.4, NAN), by_hand(0.4, 0.7), 1e-6);
    ASSERT_NEAR(step(r, 0.6, NAN), by_hand(0.6, 0.4), 1e-6);
    ASSERT_NEAR(r->history[WIDTH + ELAPSED], 1, 0);
    phorl_runtime_reset(&r->runtime, &r->state);
    ASSERT_NEAR(step(r, 0.3, NAN), by_hand(0.3, 0.3), 1e-6);
    ASSERT_NEAR(r->history[WIDTH + ELAPSED], 0, 0);
}
END_TEST

START_TEST(a_move_starts_from_what_was_held)
{
    rig *r = rig_with(0.5, NAN);
    double target = by_hand(0.7, 0.7), first = step(r, 0.7, NAN);
    ASSERT_NEAR(first, 3 + 0.5 * tanh((target - 3) / 0.5), 1e-6);
    ASSERT_NEAR(step(r, 0.7, NAN), first + 0.5 * tanh((target - first) / 0.5), 1e-6);
    ASSERT_NEAR(step(r, 0.7, 5.9), 5.9 + 0.5 * tanh((target - 5.9) / 0.5), 1e-6);
}
END_TEST

START_TEST(a_bad_measurement_holds_and_clears_the_history)
{
    rig *r = rig_with(INFINITY, NAN);
    ASSERT_NEAR(step(r, NAN, NAN), 3, 0);
    double last = step(r, 0.7, NAN);
    ASSERT_NEAR(step(r, INFINITY, NAN), last, 0);
    ck_assert_int_eq(r->state.reason, PHORL_BAD_MEASUREMENT);
    ASSERT_NEAR(step(r, -51, 2.5), 2.5, 0);
    ck_assert_int_eq(r->state.reason, PHORL_UNFAMILIAR_MEASUREMENT);
    ASSERT_NEAR(step(r, 0.4, NAN), by_hand(0.4, 0.4), 1e-6);
}
END_TEST

START_TEST(the_fallback_is_reached_at_the_allowed_pace)
{
    rig *r = rig_with(0.75, 5);
    ASSERT_NEAR(step(r, NAN, NAN), 3.75, 0);
    ASSERT_NEAR(step(r, NAN, NAN), 4.5, 0);
    ASSERT_NEAR(step(r, NAN, NAN), 5, 0);
}
END_TEST

static void spoil(void *context, double *now, bool first)
{
    *(bool *)context = first;
    now[X] = now[X] > 1 ? NAN : now[X];
}

START_TEST(an_estimate_that_fails_starts_again)
{
    rig *r = rig_with(INFINITY, 5);
    bool first = false;
    r->state.estimate = spoil;
    r->state.context = &first;
    step(r, 0.7, NAN);
    ck_assert(first);
    ASSERT_NEAR(step(r, 2, NAN), 5, 0);
    ck_assert(!first && r->state.reason == PHORL_NO_ANSWER);
    ASSERT_NEAR(step(r, 0.4, NAN), by_hand(0.4, 0.4), 1e-6);
    ck_assert(first);
}
END_TEST

static double wild(phorl_random *random)
{
    static const double odd[] = {NAN, INFINITY, -INFINITY, 1e300, -1e300, 49, -49};
    size_t pick = phorl_random_below(random, 3 * (size_t)PHORL_COUNT(odd));
    return pick < (size_t)PHORL_COUNT(odd) ? odd[pick] : 3 + 3 * phorl_random_normal(random);
}

START_TEST(the_range_and_then_the_rate_limit_always_hold)
{
    rig *r = rig_with(0.3, _i ? 5.5 : NAN);
    phorl_random random = phorl_random_stream(1, "wild", 0);
    double held = 3;
    for (int i = 0; i < 5000; i++) {
        double applied = i % 3 ? NAN : wild(&random), action = step(r, wild(&random), applied);
        held = isfinite(applied) ? applied : held;
        ASSERT_NEAR(action, 4, 2);
        if (fabs(held - 4) <= 2.3)
            ASSERT_NEAR(action, held, 0.3 + 1e-12);
        else
            ASSERT_NEAR(action, held > 4 ? 6 : 2, 0);
        held = action;
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, actions_match_the_formula);
    tcase_add_test(tests, a_move_starts_from_what_was_held);
    tcase_add_test(tests, a_bad_measurement_holds_and_clears_the_history);
    tcase_add_test(tests, the_fallback_is_reached_at_the_allowed_pace);
    tcase_add_test(tests, an_estimate_that_fails_starts_again);
    tcase_add_loop_test(tests, the_range_and_then_the_rate_limit_always_hold, 0, 2);
}
