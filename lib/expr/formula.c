#include "expr/formula.h"

#include "expr/derive.h"

/* Moves the varying inputs to the front, and counts them. */
static int sort_inputs(phorl_references *inputs, int varying_limit)
{
    int varying = 0;
    for (int i = 0; i < inputs->count; i++) {
        phorl_reference input = inputs->at[i];
        if (input.variable < varying_limit) {
            inputs->at[i] = inputs->at[varying];
            inputs->at[varying++] = input;
        }
    }
    return varying;
}

phorl_formula phorl_formula_compile(phorl_graph *graph, const phorl_expr *outputs, int count,
                                    int varying_limit)
{
    phorl_formula formula = {.inputs = phorl_graph_references(graph, outputs, count, graph->arena),
                             .output_count = count};
    formula.varying = sort_inputs(&formula.inputs, varying_limit);
    int input_count = formula.inputs.count;
    phorl_expr *inputs = PHORL_NEW(graph->arena, phorl_expr, input_count + count);
    phorl_expr *adjoints = PHORL_NEW(graph->arena, phorl_expr, formula.varying);
    if (graph->arena->failed)
        return formula;
    phorl_expr *seeds = inputs + input_count;
    for (int i = 0; i < input_count; i++)
        inputs[i] =
            phorl_variable(graph, formula.inputs.at[i].variable, formula.inputs.at[i].shift);
    for (int k = 0; k < count; k++)
        seeds[k] = phorl_variable(graph, -1 - k, 0); /* no user's variable is negative */
    phorl_pull_back(graph, outputs, seeds, count, inputs, adjoints, formula.varying);
    formula.value = phorl_compile(graph, inputs, input_count, outputs, count);
    formula.adjoint = phorl_compile(graph, inputs, input_count + count, adjoints, formula.varying);
    return formula;
}

bool phorl_formula_reads(const phorl_formula *formula, int variable)
{
    for (int i = 0; i < formula->inputs.count; i++)
        if (formula->inputs.at[i].variable == variable)
            return true;
    return false;
}
