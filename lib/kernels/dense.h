/* The kernels of a fully connected layer, in the precision of the file that includes this. */
#ifndef PHORL_KERNELS_DENSE_H
#define PHORL_KERNELS_DENSE_H

#include "kernels/real.h"
#include "kernels/set.h"

typedef struct phorl_layer {
    int inputs, outputs;
    const real *matrix; /* [outputs][inputs] */
    const real *bias;   /* [outputs], or NULL for none */
} phorl_layer;

/* Inputs, outputs, slopes and adjoints are tiles, and do not overlap. */
typedef struct REAL(phorl_dense_kernels) {
    /* output = matrix input + bias */
    void (*affine)(const phorl_layer *layer, const real *input, real *output);
    /* The activation of the same, and its slope unless `slope` is NULL. */
    void (*activated)(const phorl_layer *layer, phorl_activation activation, const real *input,
                      real *output, real *slope);
    /* input_adjoint = matrix' adjoint, times `slope` unless that is NULL. */
    void (*backward)(const phorl_layer *layer, const real *adjoint, const real *slope,
                     real *input_adjoint);
    /* Adds adjoint input' to `matrix`, and each row's sum to `bias` unless that is NULL. */
    void (*gradient)(const phorl_layer *layer, const real *input, const real *adjoint, real *matrix,
                     real *bias);
} phorl_dense_kernels;

#endif
