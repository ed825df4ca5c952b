/* The portable products: OpenBLAS knows the registers of whatever processor this is. */
#include "kernels/product.h"

#include <cblas.h>

#define gemm BY_PRECISION(cblas_sgemm, cblas_dgemm)

void multiply(const product *p)
{
    int by_rows = p->depth_step == 1 && p->row_step == p->depth;
    gemm(CblasRowMajor, by_rows ? CblasNoTrans : CblasTrans, CblasNoTrans, p->rows, PHORL_TILE,
         p->depth, 1, p->matrix, by_rows ? p->depth : p->rows, p->input, PHORL_TILE, 0, p->output,
         PHORL_TILE);
    for (int row = 0; row < p->rows; row++) {
        real bias = p->bias ? p->bias[row] : 0;
        for (int at = row * PHORL_TILE; at < (row + 1) * PHORL_TILE; at += WIDTH)
            finish_vector(p, p->finish, load(p->output + at) + bias, at);
    }
}

void add_outer_products(int rows, int columns, const real *left, const real *right, real *matrix)
{
    gemm(CblasRowMajor, CblasNoTrans, CblasTrans, rows, columns, PHORL_TILE, 1, left, PHORL_TILE,
         right, PHORL_TILE, 1, matrix, columns);
}
