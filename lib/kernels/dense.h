/* The kernels of a fully connected layer, in the precision of the file that includes this.
 *
 * Inputs, outputs, slopes and adjoints are tiles, and overlap only where that is said. */
#ifndef PHORL_KERNELS_DENSE_H
#define PHORL_KERNELS_DENSE_H

#include "kernels/activation.h"
#include "kernels/real.h"
#include "kernels/set.h"

typedef struct phorl_layer {
    int inputs, outputs;
    const real *matrix; /* [outputs][inputs] */
    const real *bias;   /* [outputs], or NULL for none */
} phorl_layer;

typedef struct REAL(phorl_dense_kernels) {
    /* output = matrix input + bias */
    void (*affine)(const phorl_layer *layer, const real *input, real *output);
    /* The same for the first `width` lanes alone, from and to rows that are so far apart. */
    int width;
    void (*affine_narrow)(const phorl_layer *layer, const real *input, int input_step, real *output,
                          int output_step);
    /* Replaces each value by its activation, and keeps the slope unless `slopes` is NULL. */
    void (*activate)(phorl_activation activation, int rows, real *values, real *slopes);
    /* input_adjoint = matrix' adjoint, times `slopes` unless that is NULL. */
    void (*backward)(const phorl_layer *layer, const real *adjoint, const real *slopes,
                     real *input_adjoint);
    /* Adds adjoint input' to `matrix`, and each row's sum to `bias` unless that is NULL. */
    void (*gradient)(const phorl_layer *layer, const real *input, const real *adjoint, real *matrix,
                     real *bias);

    /* The rest take a tile for each channel. These two are the activation and its adjoint, which
     * is taken in place. Both read `sums`, the activation's arguments. */
    void (*activate_channels)(phorl_activation activation, const phorl_channels *channels, int rows,
                              const real *sums, real *values);
    void (*backward_channels)(phorl_activation activation, const phorl_channels *channels, int rows,
                              const real *sums, real *adjoint);
    /* Overwrites a row of lanes for each of the layer's weights, matrix first, `stride` apart. */
    void (*jacobian)(const phorl_layer *layer, int channels, const real *input, const real *adjoint,
                     real *jacobian, size_t stride);
} phorl_dense_kernels;

#endif
