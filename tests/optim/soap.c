#include "kernels/sets.h"

#include "optim/adam.h"
#include "optim/soap.h"

#include <stdlib.h>

enum { INPUTS = 7, OUTPUTS = 3, COUNT = OUTPUTS * (INPUTS + 1), STEPS = 200 };
static const double first_rate = 0.2;

static phorl_net linear_map(void)
{
    return phorl_net_shape(INPUTS, (phorl_widths){0}, OUTPUTS, PHORL_TANH);
}

/* The biases follow the matrix among the weights, and count as its last column. */
static int place_of(int row, int column)
{
    return column < INPUTS ? row * INPUTS + column : OUTPUTS * INPUTS + row;
}

/* Of a quadratic whose rows and columns are each strongly correlated with their neighbours. */
static void find_gradient(const float *weights, const float *minimum, float *gradient)
{
    for (int i = 0; i < COUNT; i++) {
        double sum = 0;
        for (int j = 0; j < COUNT; j++) {
            int apart = abs(i / OUTPUTS - j / OUTPUTS) + abs(i % OUTPUTS - j % OUTPUTS);
            int place = place_of(j % OUTPUTS, j / OUTPUTS);
            sum += pow(0.9, apart) * (weights[place] - minimum[place]);
        }
        gradient[place_of(i % OUTPUTS, i / OUTPUTS)] = (float)sum;
    }
}

static double distance(const float *a, const float *b)
{
    double length = 0;
    for (int i = 0; i < COUNT; i++)
        length = hypot(length, a[i] - b[i]);
    return length;
}

static double miss_of_soap(const float *minimum, int steps)
{
    phorl_net net = linear_map();
    phorl_soap *soap = phorl_soap_create(&net, &test_arena);
    float weights[COUNT] = {0}, step[COUNT];
    for (int left = steps; left > 0; left--) {
        find_gradient(weights, minimum, step);
        phorl_soap_direction(soap, step);
        for (int i = 0; i < COUNT; i++)
            weights[i] -= (float)(first_rate * left / steps * step[i]);
    }
    return distance(weights, minimum);
}

static double miss_of_adam(const float *minimum, int steps)
{
    phorl_adam adam = phorl_adam_create(&test_arena, COUNT);
    adam.square_memory = 0.95; /* as SOAP's, so that only the bases differ */
    float weights[COUNT] = {0}, gradient[COUNT];
    for (int left = steps; left > 0; left--) {
        find_gradient(weights, minimum, gradient);
        phorl_adam_step(&adam, weights, gradient, 1, first_rate * left / steps);
    }
    return distance(weights, minimum);
}

START_TEST(soap_reaches_a_narrow_minimum_before_adam)
{
    phorl_random random = phorl_random_stream(1, "soap", (uint64_t)_i);
    const float *minimum = normals_f32(COUNT, &random);
    double miss = miss_of_soap(minimum, STEPS);
    ck_assert_double_lt(miss, 0.005);
    ck_assert_double_gt(miss_of_adam(minimum, STEPS), 100 * miss);
}
END_TEST

START_TEST(no_gradient_gives_no_step)
{
    phorl_net net = linear_map();
    float step[COUNT] = {0};
    phorl_soap_direction(phorl_soap_create(&net, &test_arena), step);
    for (int i = 0; i < COUNT; i++)
        ASSERT_NEAR(step[i], 0, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, soap_reaches_a_narrow_minimum_before_adam, 0, 5);
    tcase_add_test(tests, no_gradient_gives_no_step);
}
