/* The limits as a controller keeps them: one comparison at a time, the linear ones set apart. */
#include "plant/reader.h"

#include "expr/derive.h"

/* A limit with more comparisons than this keeps some of them joined. */
enum { MOST_PARTS = 32, DEEPEST_SUM = 3 };

/* In the move that is being made. Whatever depends on a state counts as curved. */
typedef enum degree { LEVEL, LINEAR, CURVED } degree;

typedef struct part {
    phorl_expr excess;
    int limit;
    bool linear;
} part;

/* Gives two expressions, of which this one is the greater, if it has such a form. */
static bool halve(phorl_graph *graph, phorl_expr expr, int depth, phorl_expr *halves)
{
    phorl_node node = graph->nodes[expr];
    phorl_op op = node.kind == PHORL_NODE_OPERATION ? node.op : PHORL_OP_COUNT;
    if (op == PHORL_OP_MAX || op == PHORL_OP_ABS) {
        halves[0] = node.operand[0];
        halves[1] = op == PHORL_OP_MAX ? node.operand[1]
                                       : phorl_unary(graph, PHORL_OP_NEGATE, node.operand[0]);
        return true;
    }
    if ((op != PHORL_OP_ADD && op != PHORL_OP_SUBTRACT) || depth == DEEPEST_SUM ||
        !halve(graph, node.operand[0], depth + 1, halves))
        return false;
    for (int k = 0; k < 2; k++)
        halves[k] = phorl_binary(graph, op, halves[k], node.operand[1]);
    return true;
}

static degree degree_of(const phorl_plant *plant, const phorl_node *node, const degree *inner)
{
    if (node->kind == PHORL_NODE_VARIABLE && node->reference.variable < plant->states.count)
        return CURVED;
    if (node->kind == PHORL_NODE_VARIABLE)
        return node->reference.variable < plant->inputs.first && node->reference.shift == 0;
    degree highest = LEVEL;
    for (int k = 0; k < node->count; k++)
        highest = PHORL_MAX(highest, inner[k]);
    phorl_op op = node->kind == PHORL_NODE_OPERATION ? node->op : PHORL_OP_COUNT;
    bool keeps = op == PHORL_OP_ADD || op == PHORL_OP_SUBTRACT || op == PHORL_OP_NEGATE ||
                 (inner[0] == LEVEL && (op == PHORL_OP_MULTIPLY || op == PHORL_OP_IF)) ||
                 (inner[1] == LEVEL && (op == PHORL_OP_MULTIPLY || op == PHORL_OP_DIVIDE));
    return keeps || highest == LEVEL ? highest : CURVED;
}

static bool is_linear(phorl_reader *reader, phorl_expr expr)
{
    phorl_graph *graph = reader->graph;
    phorl_arena scratch = {0};
    phorl_walk walk = phorl_graph_walk(graph, &expr, 1, &scratch);
    degree *degrees = PHORL_NEW(&scratch, degree, walk.count), last = CURVED;
    graph->failed |= scratch.failed;
    for (int i = 0; i < walk.count && !graph->failed; i++) {
        const phorl_node *node = &graph->nodes[walk.nodes[i]];
        degree inner[PHORL_MAX_OPERANDS] = {LEVEL};
        for (int k = 0; k < node->count; k++)
            inner[k] = degrees[graph->places[node->operand[k]]];
        last = degrees[i] = degree_of(reader->plant, node, inner);
    }
    phorl_arena_free(&scratch);
    return last != CURVED;
}

/* Returns the count of the parts. */
static int split(phorl_reader *reader, int limit, part *parts)
{
    int count = 1;
    bool *projected = &reader->plant->terms.at[limit].projected;
    parts[0].excess = reader->limit_excesses[limit];
    *projected = true;
    for (part *p = parts; p < parts + count; p++) {
        for (phorl_expr halves[2];
             count < MOST_PARTS && halve(reader->graph, p->excess, 0, halves);) {
            p->excess = halves[0];
            parts[count++].excess = halves[1];
        }
        p->limit = limit;
        p->linear = is_linear(reader, p->excess);
        *projected &= p->linear;
    }
    return count;
}

static phorl_expr without_move(void *context, phorl_graph *graph, phorl_reference reference)
{
    const phorl_plant *plant = context;
    return reference.shift == 0 && reference.variable < plant->inputs.first
               ? PHORL_ZERO
               : phorl_variable(graph, reference.variable, reference.shift);
}

static void write_line(phorl_reader *reader, phorl_expr excess, phorl_expr *line)
{
    phorl_span actions = reader->plant->actions;
    PHORL_FOR_SPAN (column, actions)
        line[column - actions.first] =
            phorl_derivative(reader->graph, excess, phorl_variable(reader->graph, column, 0));
    line[actions.count] = excess;
    phorl_graph_rewrite(reader->graph, line, actions.count + 1, without_move, reader->plant);
}

static phorl_status compile(phorl_reader *reader, const part *parts, int count)
{
    phorl_plant *plant = reader->plant;
    phorl_limit_parts *found = &plant->limit_parts;
    int width = plant->actions.count + 1, linear = 0;
    phorl_expr *lines = PHORL_NEW_GRID(reader->scratch, phorl_expr, count, width);
    phorl_expr *foreseen = PHORL_NEW(reader->scratch, phorl_expr, count);
    found->owners = PHORL_NEW(&plant->arena, int, count);
    PHORL_CHECK_MEMORY(reader->scratch, reader->error);
    PHORL_CHECK_MEMORY(&plant->arena, reader->error);
    for (const part *p = parts; p < parts + count; p++)
        found->linear_count += p->linear;
    for (const part *p = parts; p < parts + count; p++) {
        found->owners[p->linear ? linear : found->linear_count + found->foreseen_count] = p->limit;
        if (p->linear)
            write_line(reader, p->excess, lines + linear++ * width);
        else
            foreseen[found->foreseen_count++] = p->excess;
    }
    found->lines = phorl_reader_compile(reader, lines, linear * width);
    found->foreseen = phorl_formula_compile(reader->graph, foreseen, found->foreseen_count, 0);
    return PHORL_OK;
}

phorl_status phorl_split_limits(phorl_reader *reader)
{
    part *parts = PHORL_NEW_GRID(reader->scratch, part, reader->plant->limit_count, MOST_PARTS);
    PHORL_CHECK_MEMORY(reader->scratch, reader->error);
    int count = 0;
    for (int limit = 0; limit < reader->plant->limit_count; limit++)
        count += split(reader, limit, parts + count);
    return compile(reader, parts, count);
}
