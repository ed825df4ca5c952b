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
    const bool *equal;     /* [count], or NULL if there is no equality */
    double *solution;      /* [size] */
    double *multipliers;   /* [count]; the solution is minus their sum over the normals */
    double *scratch;       /* [size * (size + 3)], and [size] more to solve in order */
    int *active;           /* [size + count] */
} phorl_qp;

/* False if the constraints conflict. The solution then keeps those that it can, equalities first.
 */
bool phorl_qp_solve(const phorl_qp *qp);

/* For inequalities. Where they conflict, each is missed by as little as those before it allow, and
 * its place in `bounds`, which must be the problem's, is raised to suit. False if any was. */
bool phorl_qp_solve_in_order(const phorl_qp *qp, double *bounds);

#endif
