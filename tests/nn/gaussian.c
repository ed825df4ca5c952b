#include "kernels/sets.h"

#include "nn/gaussian.h"

enum { TARGETS = 3, HALF = TARGETS * PHORL_TILE };
static const float bounds[2 * TARGETS] = {0.5F, 2, -1, -10, -3, -1.5F};

/* What one lane of one target depends on. */
enum { MEAN, RAW, UPPER, LOWER, TARGET, ARGUMENTS };

static double softplus(double x)
{
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

static double log_variance(double raw, double upper, double lower)
{
    return lower + softplus(upper - softplus(upper - raw) - lower);
}

/* The loss with one argument moved by `step`. */
static double plain_loss(const float *output, const float *target, int at, int argument,
                         double step)
{
    int t = at / PHORL_TILE;
    double x[ARGUMENTS] = {output[at], output[HALF + at], bounds[t], bounds[TARGETS + t],
                           target[at]};
    x[argument] += step;
    double spread = log_variance(x[RAW], x[UPPER], x[LOWER]);
    return (spread + pow(x[MEAN] - x[TARGET], 2) / exp(spread)) / 2;
}

static double plain_slope(const float *output, const float *target, int at, int argument)
{
    return (plain_loss(output, target, at, argument, 1e-5) -
            plain_loss(output, target, at, argument, -1e-5)) /
           2e-5;
}

START_TEST(variance_follows_its_formula_out_to_infinity)
{
    phorl_random random = phorl_random_stream(1, "variance", 0);
    phorl_net net = {.kernels = test_set(_i), .outputs = 2 * TARGETS};
    float *output = normals_f32(2 * HALF, &random), *variance = normals_f32(HALF, &random);
    const float awkward[] = {-INFINITY, -1e30F, -100, 100, 1e30F, INFINITY, NAN};
    for (int at = 0; at < HALF; at++)
        output[HALF + at] = at % 4 ? 5 * output[at] : awkward[at % PHORL_COUNT(awkward)];
    phorl_gaussian_variance(&net, bounds, output, variance);
    for (int at = 0; at < HALF; at++) {
        int t = at / PHORL_TILE;
        double expected = exp(log_variance(output[HALF + at], bounds[t], bounds[TARGETS + t]));
        ASSERT_MATCHES(variance[at], expected, 2e-6 * expected);
    }
}
END_TEST

static void check_loss(const phorl_net *net, int lanes, phorl_random *random)
{
    float *output = normals_f32(2 * HALF, random), *target = normals_f32(HALF, random);
    float *adjoint = normals_f32(2 * HALF, random), gradient[2 * TARGETS] = {7, 7, 7, 7, 7, 7};
    for (int at = 0; at < HALF; at++)
        output[HALF + at] *= at % PHORL_TILE < lanes ? 2 : NAN;
    double loss = phorl_gaussian_loss(net, bounds, output, target, lanes, adjoint, gradient);
    double plain = 0, plain_gradient[2 * TARGETS] = {0};
    for (int at = 0; at < 2 * HALF; at++) {
        bool used = at % PHORL_TILE < lanes;
        double slope = used ? plain_slope(output, target, at % HALF, MEAN + at / HALF) : 0;
        ASSERT_NEAR(adjoint[at], slope, used ? 1e-5 * (1 + fabs(slope)) : 0);
        plain += used && at < HALF ? plain_loss(output, target, at, MEAN, 0) : 0;
        plain_gradient[at / PHORL_TILE] +=
            used ? plain_slope(output, target, at % HALF, UPPER + at / HALF) : 0;
    }
    ASSERT_NEAR(loss, plain, 1e-5 * (1 + fabs(plain)));
    for (int i = 0; i < 2 * TARGETS; i++)
        ASSERT_NEAR(gradient[i], 7 + plain_gradient[i], 1e-5 * (10 + fabs(plain_gradient[i])));
}

START_TEST(loss_and_its_slopes_count_only_the_used_lanes)
{
    phorl_random random = phorl_random_stream(2, "loss", 0);
    phorl_net net = {.kernels = test_set(_i), .outputs = 2 * TARGETS};
    for (int lanes = 1; lanes <= PHORL_TILE; lanes++)
        check_loss(&net, lanes, &random);
}
END_TEST

void add_tests(TCase *tests)
{
    add_for_each_set(tests, variance_follows_its_formula_out_to_infinity);
    add_for_each_set(tests, loss_and_its_slopes_count_only_the_used_lanes);
}
