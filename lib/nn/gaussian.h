/* A Gaussian head: a network's outputs as means and softly bounded log-variances.
 *
 * With n targets, outputs 0..n-1 are the means and n..2n-1 the raw log-variances. `bounds` [2n]
 * holds the n upper bounds, then the n lower ones; they are trained with the weights.
 *
 *     v = upper - softplus(upper - raw);   log-variance = lower + softplus(v - lower) */
#ifndef PHORL_NN_GAUSSIAN_H
#define PHORL_NN_GAUSSIAN_H

#include "nn/net.h"

/* variance [n][PHORL_TILE] from output [2n][PHORL_TILE]. */
void phorl_gaussian_variance(const phorl_net *net, const float *bounds, const float *output,
                             float *variance);

/* Returns the sum, over the targets and the first `lanes` lanes, of
 * (log-variance + (mean - target)^2 / variance) / 2. Overwrites `output_adjoint` [2n][PHORL_TILE],
 * with zeros in the other lanes, and adds to `bounds_gradient` [2n]. */
double phorl_gaussian_loss(const phorl_net *net, const float *bounds, const float *output,
                           const float *target, int lanes, float *output_adjoint,
                           float *bounds_gradient);

#endif
