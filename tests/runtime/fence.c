/* Random lines, with and without conflicts. scripts/check_projection.py does more, beside a peer.
 */
#include "../support/support.h"

#include "base/random.h"
#include "runtime/fence.h"

enum { ACTIONS = 4, LINES = 6 };

typedef struct problem {
    int actions, count;
    phorl_actuator actuators[ACTIONS];
    double held[ACTIONS], wanted[ACTIONS], inside[ACTIONS], move[ACTIONS];
    double lines[LINES * (ACTIONS + 1)];
    double numbers[PHORL_FENCE_NUMBERS(ACTIONS, LINES)];
    int integers[PHORL_FENCE_INTEGERS(ACTIONS, LINES)];
    phorl_fence fence;
} problem;

static double within_reach(const problem *p, int i, phorl_random *random)
{
    const phorl_actuator *a = &p->actuators[i];
    return phorl_actuator_reach(a, p->held[i],
                                a->low + (a->high - a->low) * phorl_random_uniform(random));
}

/* Units differ by up to a million, and an action may be pinned or held outside its range. */
static void draw_actions(problem *p, phorl_random *random)
{
    for (int i = 0; i < p->actions; i++) {
        double unit = pow(10, 6 * phorl_random_uniform(random) - 3);
        double low = unit * phorl_random_normal(random);
        double span = phorl_random_below(random, 12) ? unit : 0;
        p->actuators[i] = (phorl_actuator){low, low + span, .max_change = INFINITY};
        if (phorl_random_below(random, 2))
            p->actuators[i].max_change = unit * phorl_random_uniform(random);
        p->held[i] = low + unit * (1.2 * phorl_random_uniform(random) - 0.1);
        p->wanted[i] = within_reach(p, i, random);
        p->inside[i] = within_reach(p, i, random);
    }
}

/* Each line passes the point `inside` by a random share of `slack`, which may be negative. */
static void draw(problem *p, double slack, phorl_random *random)
{
    p->actions = 1 + (int)phorl_random_below(random, ACTIONS);
    p->count = 1 + (int)phorl_random_below(random, LINES);
    draw_actions(p, random);
    for (double *line = p->lines; line < p->lines + p->count * (p->actions + 1);
         line += p->actions + 1) {
        line[p->actions] = -slack * phorl_random_uniform(random);
        for (int i = 0; i < p->actions; i++) {
            double span = p->actuators[i].high - p->actuators[i].low;
            line[i] = ((double)phorl_random_below(random, 5) - 2) / (span > 0 ? span : 1);
            line[p->actions] -= line[i] * p->inside[i];
        }
    }
    p->fence =
        phorl_fence_create(p->actuators, p->actions, p->actions, LINES, p->numbers, p->integers);
}

static double excess(const problem *p, int line, const double *move)
{
    const double *slopes = p->lines + line * (p->actions + 1);
    double sum = slopes[p->actions];
    for (int i = 0; i < p->actions; i++)
        sum += slopes[i] * move[i];
    return sum;
}

static void project(problem *p)
{
    phorl_fence_project(&p->fence, p->lines, p->count, p->wanted, p->held, p->move);
    for (int i = 0; i < p->actions; i++)
        ASSERT_NEAR(p->move[i], phorl_actuator_reach(&p->actuators[i], p->held[i], p->move[i]), 0);
}

/* The nearest point of a convex set has every other point of it on the far side. */
START_TEST(lines_that_can_be_kept_are_by_the_nearest_move)
{
    phorl_random random = phorl_random_stream(1, "fence", 0);
    for (int trial = 0; trial < 20000; trial++) {
        problem p = {0};
        draw(&p, 0.5, &random);
        project(&p);
        double along = 0;
        for (int line = 0; line < p.count; line++)
            ASSERT_NEAR(fmax(excess(&p, line, p.move), 0), 0, 0);
        for (int i = 0; i < p.actions; i++)
            if (p.fence.units[i] > 0)
                along += (p.wanted[i] - p.move[i]) * (p.inside[i] - p.move[i]) /
                         pow(p.fence.units[i], 2);
        ASSERT_NEAR(fmax(along, 0), 0, 1e-7);
    }
}
END_TEST

START_TEST(in_a_conflict_each_line_is_missed_by_the_least_that_earlier_ones_allow)
{
    phorl_random random = phorl_random_stream(2, "fence", 0);
    int conflicts = 0;
    for (int trial = 0; trial < 10000; trial++) {
        problem p = {0};
        draw(&p, -0.5, &random);
        project(&p);
        for (int line = 0; line < p.count; line++) {
            double missed = fmax(excess(&p, line, p.move), 0), other[ACTIONS];
            double *constant = &p.lines[line * (p.actions + 1) + p.actions];
            *constant -= missed - 1e-4;
            conflicts += missed > 1e-3;
            if (missed > 1e-3 &&
                phorl_fence_project(&p.fence, p.lines, line + 1, p.wanted, p.held, other))
                ck_abort_msg("trial %d could miss line %d by less", trial, line);
            *constant -= 1e-4 + 1e-7;
        }
    }
    ck_assert_int_gt(conflicts, 5000);
}
END_TEST

START_TEST(a_line_that_is_not_a_number_is_left_out)
{
    problem p = {2,
                 2,
                 {{0, 1, .max_change = INFINITY}, {0, 10, .max_change = INFINITY}},
                 .wanted = {1, 10},
                 .lines = {NAN, 1, -1, 10, 1, -12}};
    p.fence = phorl_fence_create(p.actuators, 2, 2, LINES, p.numbers, p.integers);
    project(&p);
    ASSERT_NEAR(p.move[0], 0.6, 1e-7);
    ASSERT_NEAR(p.move[1], 6, 1e-7);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, lines_that_can_be_kept_are_by_the_nearest_move);
    tcase_add_test(tests, in_a_conflict_each_line_is_missed_by_the_least_that_earlier_ones_allow);
    tcase_add_test(tests, a_line_that_is_not_a_number_is_left_out);
}
