/* The passes through a network, in either precision. */
#include "nn/net.h"

#include "kernels/dense.h"

#include <math.h>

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

static phorl_layer layer_of(const phorl_net *net, const real *weights, int l)
{
    return (phorl_layer){net->width[l], net->width[l + 1], weights + net->matrix[l],
                         weights + net->bias[l]};
}

static void forward(const phorl_net *net, const real *weights, const real *input, real *memory,
                    real *output, bool keep_slopes)
{
    const phorl_dense_kernels *dense = net->kernels->REAL(dense);
    for (int l = 0; l + 1 < net->layers; l++) {
        phorl_layer layer = layer_of(net, weights, l);
        size_t size = (size_t)layer.outputs * PHORL_TILE;
        dense->activated(&layer, net->activation, input, memory,
                         keep_slopes ? memory + size : NULL);
        input = memory;
        memory += 2 * size;
    }
    phorl_layer last = layer_of(net, weights, net->layers - 1);
    dense->affine(&last, input, output);
}

void REAL(phorl_net_forward)(const phorl_net *net, const real *weights, const real *input,
                             real *memory, real *output)
{
    forward(net, weights, input, memory, output, true);
}

void REAL(phorl_net_infer)(const phorl_net *net, const real *weights, const real *input,
                           real *memory, real *output)
{
    forward(net, weights, input, memory, output, false);
}

void REAL(phorl_net_backward)(const phorl_net *net, const real *weights, const real *input,
                              const real *memory, const real *output_adjoint, real *scratch,
                              real *gradient, real *input_adjoint)
{
    const phorl_dense_kernels *dense = net->kernels->REAL(dense);
    const real *adjoint = output_adjoint;
    size_t at = net->memory_count;
    for (int l = net->layers - 1; l >= 0; l--) {
        phorl_layer layer = layer_of(net, weights, l);
        size_t size = (size_t)layer.inputs * PHORL_TILE;
        at -= l > 0 ? 2 * size : 0;
        if (gradient)
            dense->gradient(&layer, l > 0 ? memory + at : input, adjoint, gradient + net->matrix[l],
                            gradient + net->bias[l]);
        real *next = l > 0 ? scratch + l % 2 * (net->scratch_count / 2) : input_adjoint;
        if (next)
            dense->backward(&layer, adjoint, l > 0 ? memory + at + size : NULL, next);
        adjoint = next;
    }
}
