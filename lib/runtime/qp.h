/* SPDX-License-Identifier: MIT
 *
 * The shortest vector z with normal . z <= bound, or = bound, for each of a few constraints. */
#ifndef PHORL_QP_H
#define PHORL_QP_H

#include <stdbool.h>

/* The caller supplies all of the memory. */
typedef struct phorl_qp {
    int size, count;
    const double *normals; /* [count][size], each of length 1 or 0 */
    const double *bounds;  /* [count] */
    const bool *equal;     /* [count] */
    double *solution;      /* [size] */
    double *multipliers;   /* [count]; the solution is minus their sum over the normals */
    double *scratch;       /* [size * (size + 3)] */
    int *active;           /* [size + count] */
} phorl_qp;

/* False if the constraints conflict. The solution then keeps those that it can, equalities first.
 */
bool phorl_qp_solve(const phorl_qp *qp);

#endif
