/* float64 is checked against plain loops and finite differences, and float32 against float64. */
#include "kernels/sets.h"

#include "nn/channels.h"

#include <string.h>

static const phorl_direction_pair pairs[] = {{0, 0}, {2, 0}, {1, 2}};
static const phorl_channels channel_choices[] = {{0}, {.directions = 1}, {3, 3, pairs}};
static const phorl_widths hidden_choices[] = {{0}, {1, {1}}, {3, {7, 18, 5}}};
enum { INPUTS = 3, OUTPUTS = 2, WIDEST = 18 };

typedef struct trial {
    phorl_net net;
    phorl_channels channels;
    int count;
    size_t input_size, output_size;
    double *weights, *input, *output, *adjoint, *memory, *scratch, *gradient, *input_adjoint;
    phorl_random random;
} trial;

static trial trial_of(phorl_net net, phorl_channels channels)
{
    trial t = {net, channels, phorl_channel_count(&channels), .random = {net.weight_count}};
    t.input_size = (size_t)t.count * INPUTS * PHORL_TILE;
    t.output_size = (size_t)t.count * OUTPUTS * PHORL_TILE;
    t.weights = normals_f64(net.weight_count, &t.random);
    for (size_t i = 0; i < net.weight_count; i++)
        t.weights[i] /= 4;
    t.input = normals_f64(t.input_size, &t.random);
    t.input_adjoint = normals_f64(t.input_size, &t.random);
    t.output = normals_f64(t.output_size, &t.random);
    t.adjoint = normals_f64(t.output_size, &t.random);
    t.memory = normals_f64(t.count * net.memory_count, &t.random);
    t.scratch = normals_f64(t.count * net.scratch_count, &t.random);
    t.gradient = PHORL_NEW(&test_arena, double, net.weight_count);
    return t;
}

static void forward(const trial *t)
{
    phorl_channels_forward_f64(&t->net, &t->channels, t->weights, t->input, t->memory, t->output);
}

static void run_both_ways(const trial *t)
{
    forward(t);
    phorl_channels_backward_f64(&t->net, &t->channels, t->weights, t->input, t->memory, t->adjoint,
                                t->scratch, t->gradient, t->input_adjoint);
}

/* Each check starts after a pass both ways. Differences step over ReLU's kink only by bad luck. */
static void try_every_net(int set, void check(trial *))
{
    for (phorl_activation activation = PHORL_SILU; activation <= PHORL_RELU; activation++)
        for (int h = 0; h < PHORL_COUNT(hidden_choices); h++)
            for (int c = 0; c < PHORL_COUNT(channel_choices); c++) {
                phorl_net net = phorl_net_shape(INPUTS, hidden_choices[h], OUTPUTS, activation);
                net.kernels = test_set(set);
                trial t = trial_of(net, channel_choices[c]);
                run_both_ways(&t);
                check(&t);
            }
}

static double plain_activation(phorl_activation activation, double x)
{
    if (activation == PHORL_SILU)
        return x / (1 + exp(-x));
    return activation == PHORL_TANH ? tanh(x) : fmax(x, 0);
}

/* One output, with the lane's input moved by `a` times channel i, by `b` times channel j, and by
 * both times channel `pair`. */
static double plain_output(const trial *t, int output, int lane, int i, double a, int j, double b,
                           int pair)
{
    double x[WIDEST] = {0}, y[WIDEST] = {0};
    const double *weight = t->weights;
    for (int k = 0; k < INPUTS; k++) {
        const double *in = t->input + k * PHORL_TILE + lane;
        int size = INPUTS * PHORL_TILE;
        x[k] = in[0] + a * in[i * size] + b * in[j * size] + a * b * in[pair * size];
    }
    for (int l = 0; l < t->net.layers; l++) {
        int inputs = t->net.width[l], outputs = t->net.width[l + 1];
        for (int o = 0; o < outputs; o++) {
            y[o] = weight[inputs * outputs + o];
            for (int k = 0; k < inputs; k++)
                y[o] += weight[o * inputs + k] * x[k];
        }
        for (int o = 0; o < outputs; o++)
            x[o] = plain_activation(t->net.activation, y[o]);
        weight += (inputs + 1) * outputs;
    }
    return y[output];
}

static double plain_channel(const trial *t, int c, int output, int lane)
{
    if (c == 0)
        return plain_output(t, output, lane, 0, 0, 0, 0, 0);
    if (c <= t->channels.directions)
        return (plain_output(t, output, lane, c, 1e-6, 0, 0, 0) -
                plain_output(t, output, lane, c, -1e-6, 0, 0, 0)) /
               2e-6;
    phorl_direction_pair pair = t->channels.pairs[c - 1 - t->channels.directions];
    double step = t->net.activation == PHORL_RELU ? 1e-5 : 1e-4, sum = 0;
    for (int a = -1; a <= 1; a += 2)
        for (int b = -1; b <= 1; b += 2)
            sum += a * b *
                   plain_output(t, output, lane, 1 + pair.first, a * step, 1 + pair.second,
                                b * step, c);
    return sum / (4 * step * step);
}

static void check_outputs(trial *t)
{
    for (int at = 0; at < (int)t->output_size; at++) {
        int c = at / PHORL_TILE / OUTPUTS;
        double tolerance = c == 0 ? 1e-14 : c <= t->channels.directions ? 1e-8 : 2e-6;
        ASSERT_NEAR(t->output[at], plain_channel(t, c, at / PHORL_TILE % OUTPUTS, at % PHORL_TILE),
                    tolerance);
    }
}

/* For each lane, the slope of adjoint' output as `count` neighbouring values move together. */
static void differentiate(const trial *t, double *values, int count, double slopes[PHORL_TILE])
{
    const double step = 1e-7;
    double saved[PHORL_TILE];
    memcpy(saved, values, count * sizeof(double));
    memset(slopes, 0, PHORL_TILE * sizeof(double));
    for (int sign = -1; sign <= 1; sign += 2) {
        for (int i = 0; i < count; i++)
            values[i] = saved[i] + sign * step;
        forward(t);
        for (size_t at = 0; at < t->output_size; at++)
            slopes[at % PHORL_TILE] += sign * t->adjoint[at] * t->output[at] / (2 * step);
    }
    memcpy(values, saved, count * sizeof(double));
}

static void check_weight_derivatives(trial *t)
{
    enum { STRIDE = PHORL_TILE + 3 };
    double *jacobian = normals_f64(t->net.weight_count * STRIDE, &t->random), slopes[PHORL_TILE];
    phorl_channels_jacobian_f64(&t->net, &t->channels, t->weights, t->input, t->memory, t->adjoint,
                                t->scratch, jacobian + 3, STRIDE);
    for (size_t w = 0; w < t->net.weight_count; w++) {
        differentiate(t, t->weights + w, 1, slopes);
        double sum = 0;
        for (int lane = 0; lane < PHORL_TILE; lane++) {
            ASSERT_NEAR(jacobian[3 + w * STRIDE + lane], slopes[lane], 2e-7);
            sum += jacobian[3 + w * STRIDE + lane];
        }
        ASSERT_NEAR(t->gradient[w], sum, 1e-12);
    }
}

static void check_input_adjoint(trial *t)
{
    double slopes[PHORL_TILE];
    for (size_t row = 0; row < t->input_size; row += PHORL_TILE) {
        differentiate(t, t->input + row, PHORL_TILE, slopes);
        for (int lane = 0; lane < PHORL_TILE; lane++)
            ASSERT_NEAR(t->input_adjoint[row + lane], slopes[lane], 2e-7);
    }
}

static float *narrowed(const double *values, size_t count)
{
    float *narrow = PHORL_NEW(&test_arena, float, count);
    for (size_t i = 0; i < count; i++)
        narrow[i] = (float)values[i];
    return narrow;
}

static void assert_all_near(const float *actual, const double *expected, size_t count,
                            double tolerance)
{
    for (size_t i = 0; i < count; i++)
        ASSERT_NEAR(actual[i], expected[i], tolerance);
}

static void assert_rows_add_up(const float *jacobian, const double *gradient, size_t count)
{
    for (size_t w = 0; w < count; w++) {
        double sum = 0;
        for (int lane = 0; lane < PHORL_TILE; lane++)
            sum += jacobian[w * PHORL_TILE + lane];
        ASSERT_NEAR(sum, gradient[w], 1e-4);
    }
}

static void check_float32(trial *t)
{
    const phorl_net *net = &t->net;
    float *weights = narrowed(t->weights, net->weight_count),
          *input = narrowed(t->input, t->input_size);
    float *adjoint = narrowed(t->adjoint, t->output_size),
          *output = normals_f32(t->output_size, &t->random);
    float *memory = normals_f32(t->count * net->memory_count, &t->random);
    float *scratch = normals_f32(t->count * net->scratch_count, &t->random);
    float *gradient = PHORL_NEW(&test_arena, float, net->weight_count);
    float *input_adjoint = normals_f32(t->input_size, &t->random);
    phorl_channels_forward_f32(net, &t->channels, weights, input, memory, output);
    phorl_channels_backward_f32(net, &t->channels, weights, input, memory, adjoint, scratch,
                                gradient, input_adjoint);
    float *jacobian = normals_f32(net->weight_count * PHORL_TILE, &t->random);
    phorl_channels_jacobian_f32(net, &t->channels, weights, input, memory, adjoint, scratch,
                                jacobian, PHORL_TILE);
    assert_all_near(output, t->output, t->output_size, 1e-5);
    assert_all_near(input_adjoint, t->input_adjoint, t->input_size, 1e-5);
    assert_all_near(gradient, t->gradient, net->weight_count, 1e-4);
    assert_rows_add_up(jacobian, t->gradient, net->weight_count);
}

static void check_narrow_passes(const trial *t)
{
    for (phorl_net net = t->net; (net.lanes += 9) < PHORL_TILE;) {
        trial narrow = trial_of(t->net, t->channels);
        phorl_net_infer_f64(&net, t->weights, t->input, narrow.memory, narrow.output);
        for (int at = 0; at < OUTPUTS * PHORL_TILE; at++)
            if (at % PHORL_TILE < net.lanes)
                ASSERT_NEAR(narrow.output[at], t->output[at], 1e-12);
    }
}

static void check_plain_passes(trial *t)
{
    check_narrow_passes(t);
    trial plain = trial_of(t->net, t->channels);
    size_t bytes = sizeof(double) * OUTPUTS * PHORL_TILE;
    phorl_net_infer_f64(&t->net, t->weights, t->input, plain.memory, plain.output);
    ck_assert_mem_eq(plain.output, t->output, bytes);
    memset(plain.output, 0, bytes);
    phorl_net_forward_f64(&t->net, t->weights, t->input, plain.memory, plain.output);
    ck_assert_mem_eq(plain.output, t->output, bytes);
    if (t->count > 1)
        return;
    for (int i = 0; i < 3; i++)
        phorl_net_backward_f64(&t->net, t->weights, t->input, plain.memory, t->adjoint,
                               plain.scratch, i < 2 ? plain.gradient : NULL,
                               i < 2 ? NULL : plain.input_adjoint);
    ck_assert_mem_eq(plain.input_adjoint, t->input_adjoint, t->input_size * sizeof(double));
    for (size_t w = 0; w < t->net.weight_count; w++)
        ASSERT_NEAR(plain.gradient[w], 2 * t->gradient[w], 1e-12);
}

static void check_lanes_stay_apart(trial *t)
{
    trial spoilt = trial_of(t->net, t->channels);
    for (int lane = 0; lane < PHORL_TILE; lane += 3)
        spoilt.input[lane] = spoilt.adjoint[lane] = NAN;
    run_both_ways(&spoilt);
    for (size_t at = 0; at < (size_t)OUTPUTS * PHORL_TILE; at++)
        ASSERT_MATCHES(spoilt.output[at], at % PHORL_TILE % 3 ? t->output[at] : NAN, 0);
    for (size_t at = 0; at < t->input_size; at++)
        if (at % PHORL_TILE % 3)
            ASSERT_NEAR(spoilt.input_adjoint[at], t->input_adjoint[at], 0);
}

START_TEST(channels_match_differences_of_a_plain_loop)
{
    try_every_net(_i, check_outputs);
}
END_TEST

START_TEST(gradient_and_jacobian_match_differences)
{
    try_every_net(_i, check_weight_derivatives);
}
END_TEST

START_TEST(input_adjoint_matches_differences)
{
    try_every_net(_i, check_input_adjoint);
}
END_TEST

START_TEST(float32_follows_float64)
{
    try_every_net(_i, check_float32);
}
END_TEST

START_TEST(every_pass_gives_the_same_bits)
{
    try_every_net(_i, check_plain_passes);
}
END_TEST

START_TEST(nan_stays_in_its_lane)
{
    try_every_net(_i, check_lanes_stay_apart);
}
END_TEST

START_TEST(gather_turns_rows_into_lanes)
{
    phorl_random random = phorl_random_stream(3, "gather", 0);
    phorl_net net = {.kernels = test_set(_i)};
    uint32_t rows[PHORL_TILE];
    for (int width = 1; width < 36; width++) {
        const float *table = normals_f32(21 * width + PHORL_GATHER_SLACK, &random);
        float *tile = normals_f32(width * PHORL_TILE, &random);
        for (int lane = 0; lane < PHORL_TILE; lane++)
            rows[lane] = phorl_random_below(&random, 21);
        phorl_net_gather(&net, table, width, rows, tile);
        for (int at = 0; at < width * PHORL_TILE; at++)
            ASSERT_NEAR(tile[at], table[rows[at % PHORL_TILE] * width + at / PHORL_TILE], 0);
    }
}
END_TEST

START_TEST(random_weights_suit_their_layer)
{
    phorl_random random = phorl_random_stream(4, "weights", 0);
    phorl_net net = phorl_net_shape(50, (phorl_widths){1, {200}}, 40, PHORL_SILU);
    ck_assert_uint_eq(net.weight_count, 51 * 200 + 201 * 40);
    float *weights = normals_f32(net.weight_count, &random);
    phorl_net_randomise_f32(&net, weights, 0.1, &random);
    for (int l = 0; l < 2; l++) {
        double power = 0, wanted = l == 0 ? 2 : 0.01;
        for (size_t i = net.matrix[l]; i < net.bias[l]; i++)
            power += weights[i] * weights[i] / net.width[l + 1];
        ASSERT_NEAR(power, wanted, 0.06 * wanted);
        for (int i = 0; i < net.width[l + 1]; i++)
            ASSERT_NEAR(weights[net.bias[l] + i], 0, 0);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    add_for_each_set(tests, channels_match_differences_of_a_plain_loop);
    add_for_each_set(tests, gradient_and_jacobian_match_differences);
    add_for_each_set(tests, input_adjoint_matches_differences);
    add_for_each_set(tests, float32_follows_float64);
    add_for_each_set(tests, every_pass_gives_the_same_bits);
    add_for_each_set(tests, nan_stays_in_its_lane);
    add_for_each_set(tests, gather_turns_rows_into_lanes);
    tcase_add_test(tests, random_weights_suit_their_layer);
}
