/* Outputs: measured functions of the states and moves.
 *
 * Each is a measured state whose next value is its function of the next states, under the moves
 * that led there. A logged value also answers its own row's moves; that part is the feedthrough. */
#include "plant/reader.h"

static bool is_move(const phorl_plant *plant, int variable)
{
    return variable >= plant->actions.first && variable < plant->setpoints.first;
}

static bool known_to_outputs(const phorl_plant *plant, phorl_reference reference)
{
    bool output =
        reference.variable >= plant->outputs.first && reference.variable < plant->actions.first;
    return reference.shift <= 0 && !output &&
           (reference.variable < plant->setpoints.first || reference.variable == plant->elapsed);
}

static phorl_expr a_sample_later(void *context, phorl_graph *graph, phorl_reference reference)
{
    const phorl_plant *plant = context;
    phorl_expr same = phorl_variable(graph, reference.variable, reference.shift);
    if (reference.variable == plant->elapsed)
        return phorl_binary(graph, PHORL_OP_ADD, same, phorl_constant(graph, plant->schema.dt));
    bool holds = reference.variable >= plant->width ||
                 (is_move(plant, reference.variable) && reference.shift == 0);
    return holds ? same : phorl_variable(graph, reference.variable, reference.shift + 1);
}

static phorl_expr before_the_move(void *context, phorl_graph *graph, phorl_reference reference)
{
    bool fresh = is_move(context, reference.variable) && reference.shift == 0;
    return phorl_variable(graph, reference.variable, reference.shift - fresh);
}

static phorl_status read_output(phorl_reader *reader, const phorl_item *entry, phorl_expr *function)
{
    const phorl_item *equals = phorl_item_find(entry, "equals");
    if (!equals)
        return PHORL_MISTAKE(reader, entry->key ? entry->key : entry,
                             "an output needs its function, as in {equals: ocv + R * I}");
    PHORL_TRY(phorl_read_expression(reader, equals, function));
    return phorl_check_uses(reader, equals, *function, known_to_outputs,
                            "an output sees only states, actions and inputs, up to the present");
}

phorl_status phorl_read_outputs(phorl_reader *reader, phorl_expr *equations)
{
    phorl_plant *plant = reader->plant;
    phorl_graph *graph = reader->graph;
    phorl_expr *functions = PHORL_NEW(reader->scratch, phorl_expr, plant->states.count);
    phorl_expr *fed = PHORL_NEW(reader->scratch, phorl_expr, plant->states.count);
    PHORL_CHECK_MEMORY(reader->scratch, reader->error);
    int column = 0;
    for (; column < plant->outputs.first; column++)
        functions[column] = phorl_variable(graph, column, 0);
    PHORL_EACH (entry, phorl_item_find(reader->root, "outputs"))
        PHORL_TRY(read_output(reader, entry, &functions[column++]));
    if (plant->outputs.count == 0)
        return PHORL_OK;
    phorl_substitute(graph, equations, plant->states.count, functions, plant->states.count, 0);
    PHORL_FOR_SPAN (output, plant->outputs) {
        phorl_expr before = equations[output] = functions[output];
        phorl_graph_rewrite(graph, &equations[output], 1, a_sample_later, plant);
        phorl_graph_rewrite(graph, &before, 1, before_the_move, plant);
        plant->quantities[output].dynamics = PHORL_UPDATE;
        plant->has_feedthrough |= before != functions[output];
        if (before != functions[output])
            fed[output] = phorl_binary(graph, PHORL_OP_SUBTRACT, functions[output], before);
    }
    plant->has_updates = true;
    plant->feedthrough = phorl_reader_compile(reader, fed, plant->states.count);
    return PHORL_OK;
}
