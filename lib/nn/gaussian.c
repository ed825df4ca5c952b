#include "nn/gaussian.h"

#include "kernels/training.h"

void phorl_gaussian_variance(const phorl_net *net, const float *bounds, const float *output,
                             float *variance)
{
    net->kernels->training->gaussian_variance(net->outputs / 2, bounds, output, variance);
}

double phorl_gaussian_loss(const phorl_net *net, const float *bounds, const float *output,
                           const float *target, int lanes, float *output_adjoint,
                           float *bounds_gradient)
{
    return net->kernels->training->gaussian_loss(net->outputs / 2, bounds, output, target, lanes,
                                                 output_adjoint, bounds_gradient);
}
