/* A layer's kernels against plain loops. Each precision's suite is this file. */
#include "sets.h"

#include "kernels/dense.h"

#include <float.h>

#define EPSILON BY_PRECISION(FLT_EPSILON, DBL_EPSILON)

/* Every remainder of the blocks of rows, and both sides of every vector and panel width. */
static const int sizes[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 16, 17, 25, 32, 37, 53, 64, 67};

typedef struct trial {
    const phorl_dense_kernels *kernels;
    phorl_layer layer;
    real *input, *adjoint;
    phorl_random *random;
} trial;

static real *random_tile(int rows, phorl_random *random)
{
    return REAL(normals)((size_t)rows * PHORL_TILE, random);
}

static void try_every_shape(int set, void check(const trial *))
{
    phorl_random random = phorl_random_stream(1, "dense", 0);
    for (int shape = 0; shape < PHORL_COUNT(sizes) * PHORL_COUNT(sizes); shape++) {
        int inputs = sizes[shape / PHORL_COUNT(sizes)], outputs = sizes[shape % PHORL_COUNT(sizes)];
        trial t = {test_set(set)->REAL(dense), {inputs, outputs, NULL, NULL}, .random = &random};
        t.layer.matrix = REAL(normals)((size_t)inputs * outputs, &random);
        t.layer.bias = REAL(normals)(outputs, &random);
        t.input = random_tile(inputs, &random);
        t.adjoint = random_tile(outputs, &random);
        check(&t);
        phorl_arena_free(&test_arena);
    }
}

static double dot(const real *a, int a_step, const real *b, int b_step, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += (double)a[i * a_step] * b[i * b_step];
    return sum;
}

static void check_affine(const trial *t)
{
    int inputs = t->layer.inputs;
    real *output = random_tile(t->layer.outputs, t->random);
    t->kernels->affine(&t->layer, t->input, output);
    for (int at = 0; at < t->layer.outputs * PHORL_TILE; at++) {
        int row = at / PHORL_TILE, lane = at % PHORL_TILE;
        double sum = dot(t->layer.matrix + row * inputs, 1, t->input + lane, PHORL_TILE, inputs);
        ASSERT_NEAR(output[at], sum + t->layer.bias[row], 200 * EPSILON);
    }
}

static void check_backward(const trial *t)
{
    int inputs = t->layer.inputs;
    real *plain = random_tile(inputs, t->random), *scaled = random_tile(inputs, t->random);
    const real *slopes = t->input;
    t->kernels->backward(&t->layer, t->adjoint, NULL, plain);
    t->kernels->backward(&t->layer, t->adjoint, slopes, scaled);
    for (int at = 0; at < inputs * PHORL_TILE; at++) {
        const real *column = t->layer.matrix + at / PHORL_TILE,
                   *lane = t->adjoint + at % PHORL_TILE;
        ASSERT_NEAR(plain[at], dot(column, inputs, lane, PHORL_TILE, t->layer.outputs),
                    200 * EPSILON);
        ASSERT_NEAR(scaled[at], plain[at] * slopes[at], 0);
    }
}

static void check_gradient(const trial *t)
{
    int inputs = t->layer.inputs, outputs = t->layer.outputs;
    real *matrix = phorl_arena_copy(&test_arena, t->layer.matrix, inputs * outputs, sizeof(real));
    real *bias = phorl_arena_copy(&test_arena, t->layer.bias, outputs, sizeof(real)), one = 1;
    t->kernels->gradient(&t->layer, t->input, t->adjoint, matrix, bias);
    for (int o = 0; o < outputs; o++) {
        const real *adjoint = t->adjoint + o * PHORL_TILE;
        ASSERT_NEAR(bias[o] - t->layer.bias[o], dot(adjoint, 1, &one, 0, PHORL_TILE),
                    200 * EPSILON);
        for (int i = 0; i < inputs; i++)
            ASSERT_NEAR(matrix[o * inputs + i] - t->layer.matrix[o * inputs + i],
                        dot(adjoint, 1, t->input + i * PHORL_TILE, 1, PHORL_TILE), 200 * EPSILON);
    }
}

START_TEST(affine_matches_a_loop)
{
    try_every_shape(_i, check_affine);
}
END_TEST

START_TEST(backward_matches_a_loop)
{
    try_every_shape(_i, check_backward);
}
END_TEST

START_TEST(gradient_adds_what_a_loop_gives)
{
    try_every_shape(_i, check_gradient);
}
END_TEST

static void exact_activation(phorl_activation activation, long double x, double *value,
                             double *slope)
{
    long double gate = 1 / (1 + expl(-x));
    if (activation == PHORL_SILU)
        *value = x * gate, *slope = gate + x * gate * (1 - gate);
    else if (activation == PHORL_TANH)
        *value = tanhl(x), *slope = 1 - tanhl(x) * tanhl(x);
    else
        *value = x > 0 ? x : 0, *slope = x > 0;
}

START_TEST(activations_are_good_to_a_few_units_in_the_last_place)
{
    enum { ROWS = 1001, COUNT = ROWS * PHORL_TILE };
    const double largest = BY_PRECISION(80, 700);
    phorl_random random = phorl_random_stream(2, "activations", 0);
    real *x = random_tile(ROWS, &random), *slopes = random_tile(ROWS, &random);
    for (int i = 0; i < COUNT; i += 2)
        x[i] = copysign(largest * exp(-20.0 * i / COUNT), x[i]);
    for (phorl_activation activation = PHORL_SILU; activation <= PHORL_RELU; activation++) {
        real *values = phorl_arena_copy(&test_arena, x, COUNT, sizeof(real));
        test_set(_i)->REAL(dense)->activate(activation, ROWS, values, slopes);
        for (int i = 0; i < COUNT; i++) {
            double value = 0, slope = 0;
            exact_activation(activation, x[i], &value, &slope);
            ASSERT_NEAR(values[i], value, 4 * EPSILON * fabs(value));
            ASSERT_NEAR(slopes[i], slope, (4 + fmin(fabs((double)x[i]), 40)) * EPSILON);
        }
    }
}
END_TEST

START_TEST(activations_reach_their_limits_and_pass_nan_on)
{
    const real big = BY_PRECISION(FLT_MAX, DBL_MAX);
    const real x[] = {-INFINITY, -big, -1000, 1000, big, INFINITY, NAN};
    const real ramp[] = {0, 0, 0, 1000, big, INFINITY, NAN}, step[] = {0, 0, 0, 1, 1, 1, NAN};
    for (phorl_activation activation = PHORL_SILU; activation <= PHORL_RELU; activation++) {
        _Alignas(64) real values[PHORL_TILE], slopes[PHORL_TILE];
        for (int lane = 0; lane < PHORL_TILE; lane++)
            values[lane] = x[lane % PHORL_COUNT(x)];
        test_set(_i)->REAL(dense)->activate(activation, 1, values, slopes);
        for (int lane = 0; lane < PHORL_TILE; lane++) {
            int i = lane % PHORL_COUNT(x);
            ASSERT_MATCHES(values[lane], activation == PHORL_TANH ? 2 * step[i] - 1 : ramp[i], 0);
            ASSERT_MATCHES(slopes[lane], activation == PHORL_TANH ? 0 * step[i] : step[i], 0);
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    add_for_each_set(tests, affine_matches_a_loop);
    add_for_each_set(tests, backward_matches_a_loop);
    add_for_each_set(tests, gradient_adds_what_a_loop_gives);
    add_for_each_set(tests, activations_are_good_to_a_few_units_in_the_last_place);
    add_for_each_set(tests, activations_reach_their_limits_and_pass_nan_on);
}
