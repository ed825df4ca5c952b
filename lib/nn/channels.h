/* Passes that carry derivatives with respect to a network's inputs, and Jacobians lane by lane.
 *
 * With C = phorl_channel_count(channels), inputs, outputs and their adjoints hold a tile for each
 * channel, [C][width][PHORL_TILE]; `memory` and `scratch` are C times their usual size.
 *
 * The input's channels are its own derivatives. For a coordinate, a direction's tile is 1 in that
 * coordinate's row and 0 in the others, and a pair's tile is all 0. Inputs that are functions of
 * the coordinates, such as sin(x), bring their own first and second derivatives. */
#ifndef PHORL_NN_CHANNELS_H
#define PHORL_NN_CHANNELS_H

#include "nn/net.h"

/* Channel 0 of the output has the same bits as phorl_net_forward gives. */
void phorl_channels_forward_f32(const phorl_net *net, const phorl_channels *channels,
                                const float *weights, const float *input, float *memory,
                                float *output);

/* As phorl_net_backward, after a forward pass with the same channels. */
void phorl_channels_backward_f32(const phorl_net *net, const phorl_channels *channels,
                                 const float *weights, const float *input, const float *memory,
                                 const float *output_adjoint, float *scratch, float *gradient,
                                 float *input_adjoint);

/* The gradient of each lane by itself: overwrites jacobian[weight * stride + lane], for all
 * PHORL_TILE lanes. That is a block of rows of a column-major Jacobian with leading dimension
 * `stride`, and needs no alignment. With zeroed `channels` it may follow phorl_net_forward. */
void phorl_channels_jacobian_f32(const phorl_net *net, const phorl_channels *channels,
                                 const float *weights, const float *input, const float *memory,
                                 const float *output_adjoint, float *scratch, float *jacobian,
                                 size_t stride);

/* The same in float64. */
void phorl_channels_forward_f64(const phorl_net *net, const phorl_channels *channels,
                                const double *weights, const double *input, double *memory,
                                double *output);
void phorl_channels_backward_f64(const phorl_net *net, const phorl_channels *channels,
                                 const double *weights, const double *input, const double *memory,
                                 const double *output_adjoint, double *scratch, double *gradient,
                                 double *input_adjoint);
void phorl_channels_jacobian_f64(const phorl_net *net, const phorl_channels *channels,
                                 const double *weights, const double *input, const double *memory,
                                 const double *output_adjoint, double *scratch, double *jacobian,
                                 size_t stride);

#endif
