/* The portable products: OpenBLAS knows the registers of whatever processor this is. */
#include "kernels/product.h"

#include <cblas.h>

#define gemm BY_PRECISION(cblas_sgemm, cblas_dgemm)

void multiply(const product *p)
{
    gemm(CblasRowMajor, p->transposed ? CblasTrans : CblasNoTrans, CblasNoTrans, p->rows,
         PHORL_TILE, p->depth, 1, p->matrix, p->transposed ? p->rows : p->depth, p->input,
         PHORL_TILE, 0, p->output, PHORL_TILE);
    for (int row = 0; row < p->rows; row++) {
        real bias = p->bias ? p->bias[row] : 0;
        for (int at = row * PHORL_TILE; at < (row + 1) * PHORL_TILE; at += WIDTH) {
            wide sum = load(p->output + at) + bias;
            store(p->output + at, p->scale ? sum * load(p->scale + at) : sum);
        }
    }
}

void add_outer_products(int rows, int columns, const real *left, const real *right, real *matrix)
{
    gemm(CblasRowMajor, CblasNoTrans, CblasTrans, rows, columns, PHORL_TILE, 1, left, PHORL_TILE,
         right, PHORL_TILE, 1, matrix, columns);
}
