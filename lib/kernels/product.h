/* A matrix times a tile, and what becomes of the sums before they are stored. */
#ifndef PHORL_KERNELS_PRODUCT_H
#define PHORL_KERNELS_PRODUCT_H

#include "kernels/dense.h"
#include "kernels/functions.h"

typedef enum finish {
    FINISH_SILU = PHORL_SILU,
    FINISH_TANH = PHORL_TANH,
    FINISH_RELU = PHORL_RELU,
    FINISH_PLAIN,
    FINISH_SCALED
} finish;

/* output[r] = finish(bias[r] + sum over k of matrix[r * row_step + k * depth_step] * input[k]) */
typedef struct product {
    int rows, depth;
    ptrdiff_t row_step, depth_step; /* one of them is 1 */
    const real *matrix;
    const real *bias;  /* [rows], or NULL */
    const real *input; /* [depth][PHORL_TILE] */
    finish finish;
    const real *scale; /* [rows][PHORL_TILE], for FINISH_SCALED */
    real *output;      /* [rows][PHORL_TILE] */
    real *slope;       /* [rows][PHORL_TILE] of the activation, or NULL */
} product;

/* `at` counts from the start of the output tile. */
INLINE void finish_vector(const product *p, finish how, wide sum, ptrdiff_t at)
{
    if (how == FINISH_PLAIN || how == FINISH_SCALED) {
        store(p->output + at, how == FINISH_SCALED ? sum * load(p->scale + at) : sum);
        return;
    }
    sloped result = activate((phorl_activation)how, sum);
    store((p->slope ? p->slope : p->output) + at, result.slope);
    store(p->output + at, result.value);
}

/* Each set takes these two from either product_fused.c or product_blas.c. */
#define multiply IN_SET(REAL(phorl_multiply))
#define add_outer_products IN_SET(REAL(phorl_add_outer_products))

void multiply(const product *p);

/* matrix [rows][columns] += left [rows][PHORL_TILE] times the transpose of right
 * [columns][PHORL_TILE] */
void add_outer_products(int rows, int columns, const real *left, const real *right, real *matrix);

#endif
