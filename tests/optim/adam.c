#include "kernels/sets.h"

#include "optim/adam.h"

enum { MOST = 67 };
static const double scale = 0.3, rate = 0.02;

typedef struct plain_weight {
    double value, mean, square;
} plain_weight;

/* Returns the norm. */
static double plain_step(const phorl_adam *settings, plain_weight *weights, const float *gradient,
                         int step)
{
    double norm = 0;
    for (size_t i = 0; i < settings->count; i++)
        norm = hypot(norm, scale * gradient[i]);
    for (size_t i = 0; i < settings->count; i++) {
        plain_weight *w = &weights[i];
        double slope = scale * gradient[i] * fmin(1, settings->clip / norm);
        w->mean = 0.9 * w->mean + 0.1 * slope;
        w->square = 0.999 * w->square + 0.001 * slope * slope;
        double mean = w->mean / (1 - pow(0.9, step)), square = w->square / (1 - pow(0.999, step));
        w->value *= settings->decay ? 1 - rate * settings->decay[i] : 1;
        w->value -= rate * mean / (sqrt(square) + 1e-8);
    }
    return norm;
}

static phorl_adam adam_of(int set, size_t count)
{
    phorl_adam adam = phorl_adam_create(&test_arena, count);
    adam.kernels = test_set(set);
    return adam;
}

/* A step that must be refused, and must leave no trace on those after it. */
static void take_bad_step(phorl_adam *adam, float *weights, float bad, phorl_random *random)
{
    float *gradient = normals_f32(adam->count, random);
    gradient[phorl_random_below(random, adam->count)] = bad;
    ck_assert(!isfinite(phorl_adam_step(adam, weights, gradient, scale, rate)));
    for (size_t i = 0; i < adam->count; i++)
        ASSERT_NEAR(gradient[i], 0, 0);
}

static void follow(phorl_adam adam, phorl_random *random)
{
    float *weights = normals_f32(adam.count, random);
    plain_weight plain[MOST] = {0};
    for (size_t i = 0; i < adam.count; i++)
        plain[i].value = weights[i];
    for (int step = 1; step <= 30; step++) {
        float *gradient = normals_f32(adam.count, random);
        gradient[0] *= 1e-8F; /* near epsilon */
        double norm = plain_step(&adam, plain, gradient, step);
        ASSERT_NEAR(phorl_adam_step(&adam, weights, gradient, scale, rate), norm, 1e-12 * norm);
        for (size_t i = 0; i < adam.count; i++) {
            ASSERT_NEAR(weights[i], plain[i].value, 3e-6);
            ASSERT_NEAR(gradient[i], 0, 0);
        }
        if (step % 7 == 0)
            take_bad_step(&adam, weights, step % 2 ? NAN : -INFINITY, random);
    }
}

START_TEST(adam_follows_the_recurrence)
{
    phorl_random random = phorl_random_stream(1, "adam", 0);
    for (size_t count = 1; count <= MOST; count += 3) {
        follow(adam_of(_i, count), &random);
        phorl_adam adam = adam_of(_i, count);
        float *decay = PHORL_NEW(&test_arena, float, count);
        for (size_t i = 0; i < count; i++)
            decay[i] = (float)phorl_random_uniform(&random);
        adam.decay = decay;
        adam.clip = scale * sqrt((double)count); /* reached about every other step */
        follow(adam, &random);
    }
}
END_TEST

START_TEST(a_huge_gradient_freezes_no_weight)
{
    phorl_adam adam = adam_of(_i, MOST);
    float weights[MOST] = {0}, gradient[MOST] = {[5] = 0x1p120F};
    ASSERT_NEAR(phorl_adam_step(&adam, weights, gradient, scale, rate), scale * 0x1p120, 0);
    ASSERT_NEAR(weights[5], -rate, 1e-8);
    ck_assert(isfinite(adam.square[5]));
}
END_TEST

void add_tests(TCase *tests)
{
    add_for_each_set(tests, adam_follows_the_recurrence);
    add_for_each_set(tests, a_huge_gradient_freezes_no_weight);
}
