#include "nn/net.h"

#include "kernels/training.h"

phorl_net phorl_net_shape(int inputs, phorl_widths hidden, int outputs, phorl_activation activation)
{
    phorl_net net = {.kernels = phorl_kernels_best(),
                     .activation = activation,
                     .inputs = inputs,
                     .outputs = outputs,
                     .layers = hidden.count + 1,
                     .width = {inputs}};
    for (int l = 0; l < net.layers; l++) {
        net.width[l + 1] = l < hidden.count ? hidden.width[l] : outputs;
        net.matrix[l] = net.weight_count;
        net.bias[l] = net.matrix[l] + (size_t)net.width[l] * net.width[l + 1];
        net.weight_count = net.bias[l] + net.width[l + 1];
    }
    for (int l = 0; l < hidden.count; l++) {
        size_t two_tiles = 2 * (size_t)hidden.width[l] * PHORL_TILE;
        net.memory_count += two_tiles;
        net.scratch_count = PHORL_MAX(net.scratch_count, two_tiles);
    }
    return net;
}

void phorl_net_gather(const phorl_net *net, const float *table, int width, const uint32_t *rows,
                      float *tile)
{
    net->kernels->training->gather(table, width, rows, tile);
}
