/* Derivatives, and distances from conditions. Both are expressions, so they can be taken again. */
#ifndef PHORL_EXPR_DERIVE_H
#define PHORL_EXPR_DERIVE_H

#include "expr/graph.h"

/* adjoints[i] = sum over k of seeds[k] * d outputs[k] / d by[i] */
void phorl_pull_back(phorl_graph *graph, const phorl_expr *outputs, const phorl_expr *seeds,
                     int output_count, const phorl_expr *by, phorl_expr *adjoints, int count);

phorl_expr phorl_derivative(phorl_graph *graph, phorl_expr expr, phorl_expr by);

/* By how much a condition fails, so `a <= b` gives a - b. It is positive exactly where the
 * condition fails, ties included. False if the expression is not made of comparisons, `and`, `or`
 * and `not`. */
bool phorl_excess(phorl_graph *graph, phorl_expr condition, phorl_expr *excess);

#endif
