#include "kernels/product.h"

static product forward_product(const phorl_layer *layer, finish how, const real *input,
                               real *output, real *slope)
{
    return (product){.rows = layer->outputs,
                     .depth = layer->inputs,
                     .row_step = layer->inputs,
                     .depth_step = 1,
                     .matrix = layer->matrix,
                     .bias = layer->bias,
                     .input = input,
                     .finish = how,
                     .output = output,
                     .slope = slope};
}

static void affine(const phorl_layer *layer, const real *input, real *output)
{
    product p = forward_product(layer, FINISH_PLAIN, input, output, NULL);
    multiply(&p);
}

static void activated(const phorl_layer *layer, phorl_activation activation, const real *input,
                      real *output, real *slope)
{
    product p = forward_product(layer, (finish)activation, input, output, slope);
    multiply(&p);
}

static void backward(const phorl_layer *layer, const real *adjoint, const real *slope,
                     real *input_adjoint)
{
    multiply(&(product){.rows = layer->inputs,
                        .depth = layer->outputs,
                        .row_step = 1,
                        .depth_step = layer->inputs,
                        .matrix = layer->matrix,
                        .input = adjoint,
                        .finish = slope ? FINISH_SCALED : FINISH_PLAIN,
                        .scale = slope,
                        .output = input_adjoint});
}

static void gradient(const phorl_layer *layer, const real *input, const real *adjoint, real *matrix,
                     real *bias)
{
    add_outer_products(layer->outputs, layer->inputs, adjoint, input, matrix);
    for (int row = 0; bias && row < layer->outputs; row++, adjoint += PHORL_TILE) {
        wide sum = load(adjoint);
        for (int lane = WIDTH; lane < PHORL_TILE; lane += WIDTH)
            sum += load(adjoint + lane);
        bias[row] += total(sum);
    }
}

const phorl_dense_kernels IN_SET(REAL(phorl_dense)) = {
    .affine = affine,
    .activated = activated,
    .backward = backward,
    .gradient = gradient,
};
