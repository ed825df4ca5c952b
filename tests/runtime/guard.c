/* The guard on plants whose safe moves are known in closed form. */
#include "../support/support.h"

#include "runtime/guard.h"

enum { HORIZON = 12, U = 0, V = 1, ACTIONS = 2 };

/* x' = pole x + 0.5 u + leak u, and as the model has it + leak v, where the first u is `late` by a
 * sample or not. The foreseen comparison is x <= 1, or else u^2 + v^2 <= 1. The line is u >= floor.
 */
typedef struct rig {
    double pole, leak, margin, floor;
    bool late, round;
    phorl_actuator actuators[ACTIONS];
    int owners[2];
    double x, held[ACTIONS];
    phorl_guard guard;
    bool begun;
} rig;

static double next_state(const rig *r, double x, double before, double u)
{
    return r->pole * x + 0.5 * (r->late ? before : u) + r->leak * u;
}

static void draw_lines(void *context, const double *now, double *lines)
{
    (void)now;
    memcpy(lines, (double[]){-1, 0, ((const rig *)context)->floor}, 3 * sizeof *lines);
}

static void foresee(void *context, const double *now, const phorl_outlook *outlook)
{
    const rig *r = context;
    const double *move = outlook->moves;
    for (int plan = 0; plan < outlook->plans; plan++) {
        double x = *now, before = r->held[U];
        for (int time = 0; time < HORIZON; time++, move += ACTIONS) {
            x = next_state(r, x, before, move[U]) + r->leak * move[V];
            before = move[U];
            outlook->excesses[plan * HORIZON + time] =
                (r->round ? move[U] * move[U] + move[V] * move[V] : x) - 1;
            outlook->margins[plan * HORIZON + time] = r->margin;
        }
    }
}

static rig *rig_of(rig given, double max_change, bool line_first)
{
    rig *r = phorl_arena_copy(&test_arena, &given, 1, sizeof given);
    r->actuators[U] = r->actuators[V] = (phorl_actuator){-4, 4, .max_change = max_change};
    r->owners[line_first] = 1;
    phorl_limits limits = {2, 1, 1, r->owners, HORIZON};
    r->guard =
        phorl_guard_create(&limits, r->actuators, ACTIONS, (phorl_oracle){draw_lines, foresee, r},
                           PHORL_NEW(&test_arena, double, phorl_guard_numbers(&limits, ACTIONS)),
                           PHORL_NEW(&test_arena, int, phorl_guard_integers(&limits, ACTIONS)));
    return r;
}

/* Makes the move that the guard allows, and returns the limit that it gave up. */
static int step(rig *r, double u, double v)
{
    double move[] = {phorl_actuator_reach(&r->actuators[U], r->held[U], u), v};
    int breach = phorl_guard_filter(&r->guard, &r->x, r->held, !r->begun, move);
    r->x = next_state(r, r->x, r->held[U], move[U]);
    memcpy(r->held, move, sizeof move);
    r->begun = true;
    return breach;
}

START_TEST(a_move_is_changed_only_as_far_as_the_margin_needs)
{
    rig *r = rig_of((rig){0.8, .margin = 0.1, .floor = -9, .x = -1}, INFINITY, true);
    ck_assert_int_eq(step(r, 2.5, 0.7), -1); /* it could not be held, but can be taken back */
    ASSERT_NEAR(r->held[U], 2.5, 0.01);
    double x = r->x;
    ck_assert_int_eq(step(r, 2.5, 0.7), -1);
    ASSERT_NEAR(r->held[U], (0.9 - 0.8 * x) / 0.5, 0.002);
    ASSERT_NEAR(r->held[V], 0.7, 0);
    step(r, -0.3, 0.7);
    ASSERT_NEAR(r->held[U], -0.3, 0);
}
END_TEST

START_TEST(a_slow_actuator_is_turned_round_in_time)
{
    rig *r = rig_of((rig){1, .floor = -9, .x = -12}, 0.6, true);
    double fastest = 0;
    for (int time = 0; time < 60; time++) {
        double before = r->held[U];
        ck_assert_int_eq(step(r, 4, 0), -1);
        ASSERT_NEAR(r->held[U], before, 0.6 + 1e-12);
        ck_assert_double_le(r->x, 1);
        fastest = fmax(fastest, r->held[U]);
    }
    ck_assert_double_gt(fastest, 2);
    ASSERT_NEAR(r->x, 1, 0.02);
}
END_TEST

/* The next state is outside whatever is done, and the one after it is put right. */
START_TEST(a_slight_slope_within_a_dead_time_is_not_leant_on)
{
    rig *r = rig_of((rig){0.8, 0.002, 0.1, -9, .late = true, .x = 1.3}, INFINITY, true);
    ck_assert_int_eq(step(r, 1, 0), 1);
    ASSERT_NEAR(r->held[U], (0.9 - 0.8 * 1.04) / 0.5, 0.03);
}
END_TEST

START_TEST(an_action_with_next_to_no_effect_is_spared_in_a_conflict)
{
    rig *r = rig_of((rig){0.3, 0.001, 0.1, -9, .x = 12}, INFINITY, true);
    ck_assert_int_eq(step(r, 1, 0.7), 1);
    ASSERT_NEAR(r->held[U], -4, 1e-6);
    ASSERT_NEAR(r->held[V], 0.7, 0);
}
END_TEST

START_TEST(a_curved_limit_on_the_actions_is_kept)
{
    for (int i = 0; i < 40; i++) {
        rig *r = rig_of((rig){.floor = -9, .round = true}, INFINITY, true);
        double angle = 0.37 * i, radius = 1.05 + 0.07 * i;
        ck_assert_int_eq(step(r, radius * cos(angle), radius * sin(angle)), -1);
        ck_assert_double_le(hypot(r->held[U], r->held[V]), 1);
        ASSERT_NEAR(hypot(r->held[U] - cos(angle), r->held[V] - sin(angle)), 0, 0.1);
    }
}
END_TEST

/* Keeping x <= 1 needs u <= -0.4, and the line needs u >= 0.25. */
START_TEST(the_earlier_limit_wins_and_the_other_is_named)
{
    rig *r = rig_of((rig){0.8, .margin = 0.1, .floor = 0.25, .x = 1.5}, INFINITY, _i);
    ck_assert_int_eq(step(r, 2, 0), 1);
    ASSERT_NEAR(r->held[U], _i ? 0.25 : -0.4, 0.002);
}
END_TEST

START_TEST(no_limit_is_broken_for_the_sake_of_a_margin)
{
    rig *r = rig_of((rig){0.8, .margin = 0.3, .floor = 0.25, .x = 1}, INFINITY, false);
    ck_assert_int_eq(step(r, 2, 0), -1);
    ASSERT_NEAR(r->held[U], 0.25, 1e-6);
}
END_TEST

START_TEST(a_forecast_that_is_not_a_number_leaves_the_move_and_says_so)
{
    rig *r = rig_of((rig){NAN, .floor = -9}, 0.5, true);
    ck_assert_int_eq(step(r, 0.3, 0.2), 1);
    ASSERT_NEAR(r->held[U], 0.3, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_move_is_changed_only_as_far_as_the_margin_needs);
    tcase_add_test(tests, a_slow_actuator_is_turned_round_in_time);
    tcase_add_test(tests, a_slight_slope_within_a_dead_time_is_not_leant_on);
    tcase_add_test(tests, an_action_with_next_to_no_effect_is_spared_in_a_conflict);
    tcase_add_test(tests, a_curved_limit_on_the_actions_is_kept);
    tcase_add_loop_test(tests, the_earlier_limit_wins_and_the_other_is_named, 0, 2);
    tcase_add_test(tests, no_limit_is_broken_for_the_sake_of_a_margin);
    tcase_add_test(tests, a_forecast_that_is_not_a_number_leaves_the_move_and_says_so);
}
