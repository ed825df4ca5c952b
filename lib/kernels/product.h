/* The two matrix products. Each set takes them from product_fused.c or from product_blas.c. */
#ifndef PHORL_KERNELS_PRODUCT_H
#define PHORL_KERNELS_PRODUCT_H

#include "kernels/wide.h"

#include <stdbool.h>

/* output = (matrix input + bias) * scale, the last element by element */
typedef struct product {
    int rows, depth;
    bool transposed;
    const real *matrix; /* [rows][depth], or [depth][rows] if transposed */
    const real *bias;   /* [rows], or NULL */
    const real *input;  /* [depth][PHORL_TILE] */
    const real *scale;  /* [rows][PHORL_TILE], or NULL */
    real *output;       /* [rows][PHORL_TILE] */
} product;

#define multiply IN_SET(REAL(phorl_multiply))
void multiply(const product *p);

/* matrix [rows][columns] += left right', from the tiles left [rows] and right [columns]. */
#define add_outer_products IN_SET(REAL(phorl_add_outer_products))
void add_outer_products(int rows, int columns, const real *left, const real *right, real *matrix);

#endif
