/* The passes through a network, in either precision.
 *
 * For each hidden layer, memory holds its values and then what its adjoint needs: the slopes if
 * there is one channel, and otherwise the sums that were activated. */
#include "nn/channels.h"

#include "kernels/dense.h"

#include <math.h>
#include <string.h>

void REAL(phorl_net_randomise)(const phorl_net *net, real *weights, double last_gain,
                               phorl_random *random)
{
    /* SiLU and ReLU pass about half of their input's power, and tanh at first all of it. */
    double hidden_gain = net->activation == PHORL_TANH ? 1 : sqrt(2);
    for (int l = 0; l < net->layers; l++) {
        double gain = l + 1 < net->layers ? hidden_gain : last_gain;
        for (size_t i = net->matrix[l]; i < net->bias[l]; i++)
            weights[i] = (real)(gain / sqrt(net->width[l]) * phorl_random_normal(random));
        for (int i = 0; i < net->width[l + 1]; i++)
            weights[net->bias[l] + i] = 0;
    }
}

static const phorl_channels values_only = {0};

typedef struct pass {
    const phorl_net *net;
    const phorl_dense_kernels *kernels;
    const phorl_channels *channels;
    int count; /* of channels */
    const real *weights;
} pass;

static pass pass_of(const phorl_net *net, const phorl_channels *channels, const real *weights)
{
    return (pass){net, net->kernels->REAL(dense), channels, phorl_channel_count(channels), weights};
}

static phorl_layer layer_of(const pass *p, int l)
{
    return (phorl_layer){p->net->width[l], p->net->width[l + 1], p->weights + p->net->matrix[l],
                         p->weights + p->net->bias[l]};
}

/* The size of `count` tiles of layer l's input. */
static size_t tiles(const pass *p, int l, int count)
{
    return (size_t)count * p->net->width[l] * PHORL_TILE;
}

static void affine(const pass *p, int l, const real *input, real *sums)
{
    phorl_layer layer = layer_of(p, l);
    for (int c = 0; c < p->count; c++) {
        p->kernels->affine(&layer, input + tiles(p, l, c), sums + tiles(p, l + 1, c));
        layer.bias = NULL; /* a constant has no derivative */
    }
}

static void forward(pass p, const real *input, real *memory, real *output, bool keep_slopes)
{
    for (int l = 0; l + 1 < p.net->layers; l++) {
        int rows = p.net->width[l + 1];
        real *values = memory, *kept = memory + tiles(&p, l + 1, p.count);
        affine(&p, l, input, p.count == 1 ? values : kept);
        if (p.count == 1)
            p.kernels->activate(p.net->activation, rows, values, keep_slopes ? kept : NULL);
        else
            p.kernels->activate_channels(p.net->activation, p.channels, rows, kept, values);
        input = values;
        memory += tiles(&p, l + 1, 2 * p.count);
    }
    affine(&p, p.net->layers - 1, input, output);
}

/* One vector of lanes. The hidden values lie packed, so that a few rows of a tile hold them all. */
static void forward_narrow(pass p, const real *input, real *memory, real *output)
{
    int width = p.kernels->width, step = PHORL_TILE, last = p.net->layers - 1;
    for (int l = 0; l < last; l++, step = width) {
        phorl_layer layer = layer_of(&p, l);
        int used = layer.outputs * width, rows = (int)phorl_tile_count((size_t)used);
        p.kernels->affine_narrow(&layer, input, step, memory, width);
        memset(memory + used, 0, (size_t)(rows * PHORL_TILE - used) * sizeof(real));
        p.kernels->activate(p.net->activation, rows, memory, NULL);
        input = memory;
        memory += tiles(&p, l + 1, 1);
    }
    phorl_layer layer = layer_of(&p, last);
    p.kernels->affine_narrow(&layer, input, step, output, PHORL_TILE);
}

/* What a backward pass is asked for. Any may be NULL. */
typedef struct wanted {
    real *gradient, *input_adjoint, *jacobian;
    size_t stride;
} wanted;

static void differentiate_weights(const pass *p, int l, const real *input, const real *adjoint,
                                  const wanted *want)
{
    phorl_layer layer = layer_of(p, l);
    for (int c = 0; want->gradient && c < p->count; c++)
        p->kernels->gradient(&layer, input + tiles(p, l, c), adjoint + tiles(p, l + 1, c),
                             want->gradient + p->net->matrix[l],
                             c == 0 ? want->gradient + p->net->bias[l] : NULL);
    if (want->jacobian)
        p->kernels->jacobian(&layer, p->count, input, adjoint,
                             want->jacobian + p->net->matrix[l] * want->stride, want->stride);
}

/* Takes the adjoint back through layer l, and through the activation that left `kept`, if any. */
static void step_back(const pass *p, int l, const real *adjoint, const real *kept, real *earlier)
{
    phorl_layer layer = layer_of(p, l);
    for (int c = 0; c < p->count; c++)
        p->kernels->backward(&layer, adjoint + tiles(p, l + 1, c), p->count == 1 ? kept : NULL,
                             earlier + tiles(p, l, c));
    if (kept && p->count > 1)
        p->kernels->backward_channels(p->net->activation, p->channels, layer.inputs, kept, earlier);
}

static void backward(pass p, const real *input, const real *memory, const real *adjoint,
                     real *scratch, wanted want)
{
    size_t at = p.count * p.net->memory_count, half = p.count * p.net->scratch_count / 2;
    for (int l = p.net->layers - 1; l > 0; l--) {
        at -= tiles(&p, l, 2 * p.count);
        real *earlier = scratch + l % 2 * half;
        differentiate_weights(&p, l, memory + at, adjoint, &want);
        step_back(&p, l, adjoint, memory + at + tiles(&p, l, p.count), earlier);
        adjoint = earlier;
    }
    differentiate_weights(&p, 0, input, adjoint, &want);
    if (want.input_adjoint)
        step_back(&p, 0, adjoint, NULL, want.input_adjoint);
}

void REAL(phorl_net_forward)(const phorl_net *net, const real *weights, const real *input,
                             real *memory, real *output)
{
    if (net->lanes > 0)
        REAL(phorl_net_infer)(net, weights, input, memory, output);
    else
        forward(pass_of(net, &values_only, weights), input, memory, output, true);
}

void REAL(phorl_net_infer)(const phorl_net *net, const real *weights, const real *input,
                           real *memory, real *output)
{
    pass p = pass_of(net, &values_only, weights);
    if (net->lanes == 0 || 2 * net->lanes > PHORL_TILE)
        forward(p, input, memory, output, false);
    else
        for (int lane = 0; lane < net->lanes; lane += p.kernels->width)
            forward_narrow(p, input + lane, memory, output + lane);
}

void REAL(phorl_net_backward)(const phorl_net *net, const real *weights, const real *input,
                              const real *memory, const real *output_adjoint, real *scratch,
                              real *gradient, real *input_adjoint)
{
    backward(pass_of(net, &values_only, weights), input, memory, output_adjoint, scratch,
             (wanted){.gradient = gradient, .input_adjoint = input_adjoint});
}

void REAL(phorl_channels_forward)(const phorl_net *net, const phorl_channels *channels,
                                  const real *weights, const real *input, real *memory,
                                  real *output)
{
    forward(pass_of(net, channels, weights), input, memory, output, true);
}

void REAL(phorl_channels_backward)(const phorl_net *net, const phorl_channels *channels,
                                   const real *weights, const real *input, const real *memory,
                                   const real *output_adjoint, real *scratch, real *gradient,
                                   real *input_adjoint)
{
    backward(pass_of(net, channels, weights), input, memory, output_adjoint, scratch,
             (wanted){.gradient = gradient, .input_adjoint = input_adjoint});
}

void REAL(phorl_channels_jacobian)(const phorl_net *net, const phorl_channels *channels,
                                   const real *weights, const real *input, const real *memory,
                                   const real *output_adjoint, real *scratch, real *jacobian,
                                   size_t stride)
{
    backward(pass_of(net, channels, weights), input, memory, output_adjoint, scratch,
             (wanted){.jacobian = jacobian, .stride = stride});
}
