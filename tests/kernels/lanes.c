#include "sets.h"

#include "kernels/lanes.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

static double expected(phorl_op op, double a, double b, double c)
{
    const double results[PHORL_OP_COUNT] = {
        [PHORL_OP_ADD] = a + b,
        [PHORL_OP_SUBTRACT] = a - b,
        [PHORL_OP_MULTIPLY] = a * b,
        [PHORL_OP_DIVIDE] = a / b,
        [PHORL_OP_POWER] = pow(a, b),
        [PHORL_OP_MIN] = isunordered(a, b) ? NAN : fmin(a, b),
        [PHORL_OP_MAX] = isunordered(a, b) ? NAN : fmax(a, b),
        [PHORL_OP_LESS] = a < b,
        [PHORL_OP_LESS_EQUAL] = a <= b,
        [PHORL_OP_EQUAL] = a == b,
        [PHORL_OP_AND] = a != 0 && b != 0,
        [PHORL_OP_OR] = a != 0 || b != 0,
        [PHORL_OP_CHAIN] = a == 0 || b == 0 ? 0 : a * b,
        [PHORL_OP_COPY] = a,
        [PHORL_OP_NEGATE] = -a,
        [PHORL_OP_NOT] = a == 0,
        [PHORL_OP_ABS] = fabs(a),
        [PHORL_OP_SIGN] = isnan(a) || a == 0 ? a : copysign(1, a),
        [PHORL_OP_SQRT] = sqrt(a),
        [PHORL_OP_EXP] = exp(a),
        [PHORL_OP_LOG] = log(a),
        [PHORL_OP_SIN] = sin(a),
        [PHORL_OP_COS] = cos(a),
        [PHORL_OP_TANH] = tanh(a),
        [PHORL_OP_IF] = a != 0 ? b : c,
    };
    volatile double product = a * b; /* rounded before the sum, on any processor */
    return op == PHORL_OP_MULTIPLY_ADD ? product + c : results[op];
}

/* Half ordinary and half awkward. */
static double *operand(phorl_random *random)
{
    static const double awkward[] = {0,   -0.0, 1,    -1,     2,        -3,        0.5, 1e-310,
                                     800, -800, 1e22, -1e300, INFINITY, -INFINITY, NAN};
    double *values = PHORL_NEW(&test_arena, double, PHORL_TILE);
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        size_t pick = phorl_random_below(random, 2 * (size_t)PHORL_COUNT(awkward));
        values[lane] =
            pick < PHORL_COUNT(awkward) ? awkward[pick] : 3 * phorl_random_normal(random);
    }
    return values;
}

START_TEST(ops_agree_with_c)
{
    phorl_random random = phorl_random_stream(1, "ops", 0);
    _Alignas(64) double result[PHORL_TILE];
    for (int trial = 0; trial < 100 * PHORL_OP_COUNT; trial++) {
        phorl_op op = trial % PHORL_OP_COUNT;
        bool rough = op == PHORL_OP_POWER || (op >= PHORL_OP_EXP && op <= PHORL_OP_TANH);
        const double *a = operand(&random), *b = operand(&random), *c = operand(&random);
        phorl_kernels_ops(test_set(_i))[op](result, a, b, c, PHORL_TILE);
        for (int lane = 0; lane < PHORL_TILE; lane++) {
            double wanted = expected(op, a[lane], b[lane], c[lane]);
            ASSERT_MATCHES(result[lane], wanted, rough ? 4 * DBL_EPSILON * fabs(wanted) : 0);
            ASSERT_MATCHES(phorl_op_apply(op, a[lane], b[lane], c[lane]), wanted, 0);
        }
    }
}
END_TEST

START_TEST(a_lane_depends_on_no_other_and_may_be_overwritten_in_place)
{
    phorl_random random = phorl_random_stream(2, "ops", 0);
    _Alignas(64) double whole[PHORL_TILE];
    for (int trial = 0; trial < PHORL_TILE * PHORL_OP_COUNT; trial++) {
        phorl_lanes_op *op = phorl_kernels_ops(test_set(_i))[trial % PHORL_OP_COUNT];
        int lanes = 1 + trial / PHORL_OP_COUNT;
        double *in[] = {operand(&random), operand(&random), operand(&random)};
        op(whole, in[0], in[1], in[2], PHORL_TILE);
        for (int k = 0; k < 3; k++)
            memcpy(in[k] + lanes, operand(&random), (PHORL_TILE - lanes) * sizeof(double));
        op(in[lanes % 3], in[0], in[1], in[2], lanes);
        for (int lane = 0; lane < lanes; lane++)
            ASSERT_MATCHES(in[lanes % 3][lane], whole[lane], 0);
    }
}
END_TEST

START_TEST(the_environment_picks_among_the_sets_that_run)
{
    const phorl_kernels *last = NULL;
    for (int i = 0; phorl_kernels_available(i); i++) {
        last = phorl_kernels_available(i);
        setenv("PHORL_KERNELS", phorl_kernels_name(last), 1);
        ck_assert_ptr_eq(phorl_kernels_best(), last);
    }
    ck_assert_str_eq(phorl_kernels_name(last), "portable");
    setenv("PHORL_KERNELS", "avx512", 1);
    ck_assert_ptr_eq(phorl_kernels_best(), phorl_kernels_available(0));
    unsetenv("PHORL_KERNELS");
    ck_assert_ptr_eq(phorl_kernels_best(), phorl_kernels_available(0));
}
END_TEST

void add_tests(TCase *tests)
{
    add_for_each_set(tests, ops_agree_with_c);
    add_for_each_set(tests, a_lane_depends_on_no_other_and_may_be_overwritten_in_place);
    tcase_add_test(tests, the_environment_picks_among_the_sets_that_run);
}
