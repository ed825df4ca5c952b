/* The small QP, against its optimality conditions, which prove a convex problem solved. */
#include "../support/support.h"

#include "base/random.h"
#include "runtime/qp.h"

enum { MOST = 12 };

typedef struct problem {
    double normals[MOST * MOST], bounds[MOST], solution[MOST], multipliers[MOST];
    double scratch[MOST * (MOST + 3)];
    bool equal[MOST];
    int active[2 * MOST];
} problem;

static bool solve(problem *p, int size, int count)
{
    return phorl_qp_solve(&(phorl_qp){size, count, p->normals, p->bounds, p->equal, p->solution,
                                      p->multipliers, p->scratch, p->active});
}

static double dot(const double *a, const double *b, int size)
{
    double sum = 0;
    for (int k = 0; k < size; k++)
        sum += a[k] * b[k];
    return sum;
}

/* Every constraint holds at one point, and some normals repeat or oppose the one before. */
static void draw(problem *p, int size, int count, phorl_random *random)
{
    double inside[MOST];
    for (int k = 0; k < size; k++)
        inside[k] = 3 * phorl_random_normal(random);
    for (int i = 0; i < count; i++) {
        double *normal = p->normals + i * size,
               echo = i > 0 ? (double)phorl_random_below(random, 8) - 1 : 0;
        for (int k = 0; k < size; k++)
            normal[k] = fabs(echo) == 1 ? echo * normal[k - size] : phorl_random_normal(random);
        double length = sqrt(dot(normal, normal, size));
        for (int k = 0; k < size; k++)
            normal[k] /= length;
        p->equal[i] = phorl_random_below(random, 6) == 0;
        p->bounds[i] = dot(normal, inside, size) + (p->equal[i] ? 0 : phorl_random_uniform(random));
    }
}

START_TEST(solutions_meet_the_optimality_conditions)
{
    phorl_random random = phorl_random_stream(3, "qp", 0);
    for (int trial = 0; trial < 20000; trial++) {
        int size = 1 + (int)phorl_random_below(&random, 7),
            count = 1 + (int)phorl_random_below(&random, MOST);
        problem p = {0};
        draw(&p, size, count, &random);
        ASSERT_NEAR(solve(&p, size, count), true, 0);
        double balance[MOST] = {0};
        for (int i = 0; i < count; i++) {
            double excess = dot(p.normals + i * size, p.solution, size) - p.bounds[i];
            ASSERT_NEAR(p.equal[i] || p.multipliers[i] > 0 ? excess : fmax(excess, 0), 0, 1e-7);
            ASSERT_NEAR(p.equal[i] ? 0 : fmin(p.multipliers[i], 0), 0, 1e-9);
            for (int k = 0; k < size; k++)
                balance[k] += p.multipliers[i] * p.normals[i * size + k];
        }
        for (int k = 0; k < size; k++)
            ASSERT_NEAR(p.solution[k] + balance[k], 0, 1e-6);
    }
}
END_TEST

START_TEST(a_conflict_is_reported_and_the_equality_kept)
{
    problem p = {
        .normals = {1, 0, 1, 0, 0, -1}, .bounds = {2, 3, -4}, .equal = {false, true, false}};
    ck_assert(!solve(&p, 2, 3));
    ASSERT_NEAR(p.solution[0], 3, 1e-12);
    ASSERT_NEAR(p.solution[1], 4, 1e-12);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, solutions_meet_the_optimality_conditions);
    tcase_add_test(tests, a_conflict_is_reported_and_the_equality_kept);
}
