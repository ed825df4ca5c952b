/* The float32 kernels on either side of a network in a training step. nn/gaussian.h, nn/net.h and
 * optim/adam.h say what they compute. */
#ifndef PHORL_KERNELS_TRAINING_H
#define PHORL_KERNELS_TRAINING_H

#include "kernels/set.h"

#include <stdint.h>

/* One step's constants, with clipping and the corrections for bias already folded in. */
typedef struct phorl_adam_update {
    float gradient_scale;
    float mean_uptake, square_uptake; /* one minus the memories */
    float step_size, epsilon;         /* a weight moves by step_size * mean / (root + epsilon) */
    float decay_rate;
    float *weights, *gradient, *mean, *square;
    const float *decay; /* or NULL */
} phorl_adam_update;

typedef struct phorl_training_kernels {
    void (*gather)(const float *table, int width, const uint32_t *rows, float *tile);
    void (*gaussian_variance)(int targets, const float *bounds, const float *output,
                              float *variance);
    double (*gaussian_loss)(int targets, const float *bounds, const float *output,
                            const float *target, int lanes, float *output_adjoint,
                            float *bounds_gradient);
    double (*sum_of_squares)(const float *values, size_t count);
    void (*adam)(const phorl_adam_update *update, size_t count);
} phorl_training_kernels;

#endif
