/* Some expressions compiled together with their adjoint. */
#ifndef PHORL_EXPR_FORMULA_H
#define PHORL_EXPR_FORMULA_H

#include "expr/program.h"

typedef struct phorl_formula {
    /* The first `varying` of them are the ones that the adjoint is taken by. */
    phorl_references inputs;
    int varying, output_count;
    phorl_program value;   /* inputs -> outputs */
    phorl_program adjoint; /* inputs, then a seed for each output -> an adjoint for each varying */
} phorl_formula;

/* Variables below `varying_limit` vary. A failure shows in the graph's status. */
phorl_formula phorl_formula_compile(phorl_graph *graph, const phorl_expr *outputs, int count,
                                    int varying_limit);

bool phorl_formula_reads(const phorl_formula *formula, int variable);

#endif
