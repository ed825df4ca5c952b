#include "expr/derive.h"

#include <float.h>

static phorl_expr times(phorl_graph *graph, phorl_expr a, phorl_expr b)
{
    return phorl_binary(graph, PHORL_OP_MULTIPLY, a, b);
}

static phorl_expr over(phorl_graph *graph, phorl_expr a, phorl_expr b)
{
    return phorl_binary(graph, PHORL_OP_DIVIDE, a, b);
}

static phorl_expr minus(phorl_graph *graph, phorl_expr a, phorl_expr b)
{
    return phorl_binary(graph, PHORL_OP_SUBTRACT, a, b);
}

static phorl_expr negative(phorl_graph *graph, phorl_expr a)
{
    return phorl_unary(graph, PHORL_OP_NEGATE, a);
}

/* 1 where operand `k` is the one chosen. A tie goes to the first. */
static phorl_expr chosen(phorl_graph *graph, phorl_expr first_is_chosen, int k)
{
    return k == 0 ? first_is_chosen : phorl_unary(graph, PHORL_OP_NOT, first_is_chosen);
}

/* A root's slope is infinite at zero, where one empty tank would ruin a whole gradient. */
static phorl_expr level_at_zero(phorl_graph *graph, phorl_expr base, phorl_expr slope)
{
    return phorl_select(graph, base, slope, PHORL_ZERO);
}

static phorl_expr power_slope(phorl_graph *graph, phorl_expr result, phorl_expr base,
                              phorl_expr exponent, int k)
{
    if (k == 1)
        return phorl_binary(graph, PHORL_OP_CHAIN, result, phorl_unary(graph, PHORL_OP_LOG, base));
    phorl_expr lower = minus(graph, exponent, PHORL_ONE);
    phorl_expr slope = times(graph, exponent, phorl_binary(graph, PHORL_OP_POWER, base, lower));
    phorl_expr is_root = phorl_binary(graph, PHORL_OP_LESS, exponent, PHORL_ONE);
    return phorl_select(graph, is_root, level_at_zero(graph, base, slope), slope);
}

/* The slope of a node with respect to its operand `k`. */
static phorl_expr slope(phorl_graph *graph, phorl_expr result, int k)
{
    phorl_node node = graph->nodes[result];
    phorl_expr a = node.operand[0], b = node.operand[1];
    if (node.kind == PHORL_NODE_CALL) {
        node.callee.slope = node.callee.slope * (PHORL_MAX_OPERANDS + 1) + k + 1;
        return phorl_call(graph, node.callee, node.operand, node.count);
    }
    switch (node.op) {
    case PHORL_OP_ADD:
        return PHORL_ONE;
    case PHORL_OP_SUBTRACT:
        return phorl_constant(graph, k == 0 ? 1 : -1);
    case PHORL_OP_NEGATE:
        return phorl_constant(graph, -1);
    case PHORL_OP_MULTIPLY:
    case PHORL_OP_CHAIN:
        return k == 0 ? b : a;
    case PHORL_OP_DIVIDE:
        return k == 0 ? over(graph, PHORL_ONE, b)
                      : negative(graph, times(graph, result, over(graph, PHORL_ONE, b)));
    case PHORL_OP_POWER:
        return power_slope(graph, result, a, b, k);
    case PHORL_OP_MIN:
        return chosen(graph, phorl_binary(graph, PHORL_OP_LESS_EQUAL, a, b), k);
    case PHORL_OP_MAX:
        return chosen(graph, phorl_binary(graph, PHORL_OP_LESS_EQUAL, b, a), k);
    case PHORL_OP_IF:
        return k == 0 ? PHORL_ZERO : chosen(graph, phorl_unary(graph, PHORL_OP_NOT, a), 2 - k);
    case PHORL_OP_ABS:
        return phorl_unary(graph, PHORL_OP_SIGN, a);
    case PHORL_OP_SQRT:
        return level_at_zero(graph, a, over(graph, phorl_constant(graph, 0.5), result));
    case PHORL_OP_EXP:
        return result;
    case PHORL_OP_LOG:
        return over(graph, PHORL_ONE, a);
    case PHORL_OP_SIN:
        return phorl_unary(graph, PHORL_OP_COS, a);
    case PHORL_OP_COS:
        return negative(graph, phorl_unary(graph, PHORL_OP_SIN, a));
    case PHORL_OP_TANH:
        return minus(graph, PHORL_ONE, times(graph, result, result));
    default:
        return PHORL_ZERO;
    }
}

void phorl_pull_back(phorl_graph *graph, const phorl_expr *outputs, const phorl_expr *seeds,
                     int output_count, const phorl_expr *by, phorl_expr *adjoints, int count)
{
    phorl_arena scratch = {0};
    phorl_walk walk = phorl_graph_walk(graph, outputs, output_count, &scratch);
    phorl_expr *sums = PHORL_NEW(&scratch, phorl_expr, walk.count);
    graph->failed |= scratch.failed;
    for (int k = 0; k < output_count && !graph->failed; k++) {
        phorl_expr *sum = &sums[graph->places[outputs[k]]];
        *sum = phorl_binary(graph, PHORL_OP_ADD, *sum, seeds[k]);
    }
    for (int i = walk.count - 1; i >= 0 && !graph->failed; i--) {
        phorl_node node = graph->nodes[walk.nodes[i]];
        for (int k = 0; k < node.count && sums[i] != PHORL_ZERO; k++) {
            if (phorl_is_constant(graph, node.operand[k]))
                continue;
            /* CHAIN keeps an undefined slope in a branch not taken out of the result. */
            phorl_expr term =
                phorl_binary(graph, PHORL_OP_CHAIN, sums[i], slope(graph, walk.nodes[i], k));
            phorl_expr *sum = &sums[graph->places[node.operand[k]]];
            *sum = phorl_binary(graph, PHORL_OP_ADD, *sum, term);
        }
    }
    for (int i = 0; i < count; i++) {
        int place = graph->places[by[i]];
        bool used = !graph->failed && place < walk.count && walk.nodes[place] == by[i];
        adjoints[i] = used ? sums[place] : PHORL_ZERO;
    }
    phorl_arena_free(&scratch);
}

phorl_expr phorl_derivative(phorl_graph *graph, phorl_expr expr, phorl_expr by)
{
    phorl_expr seed = PHORL_ONE, derivative = PHORL_ZERO;
    phorl_pull_back(graph, &expr, &seed, 1, &by, &derivative, 1);
    return derivative;
}

enum { NO_CONDITION = -1 };

/* Turns a tie into a failure, and changes no other sign. */
static phorl_expr strictly(phorl_graph *graph, phorl_expr excess)
{
    return phorl_binary(graph, PHORL_OP_ADD, excess, phorl_constant(graph, DBL_MIN));
}

/* `inner` holds the excesses of the node's operands. */
static phorl_expr excess_of(phorl_graph *graph, const phorl_node *node, const phorl_expr *inner)
{
    if (node->kind != PHORL_NODE_OPERATION)
        return NO_CONDITION;
    if (node->op == PHORL_OP_LESS)
        return strictly(graph, minus(graph, node->operand[0], node->operand[1]));
    if (node->op == PHORL_OP_LESS_EQUAL)
        return minus(graph, node->operand[0], node->operand[1]);
    if (node->op == PHORL_OP_EQUAL)
        return phorl_unary(graph, PHORL_OP_ABS, minus(graph, node->operand[0], node->operand[1]));
    if (inner[0] == NO_CONDITION || inner[1] == NO_CONDITION)
        return NO_CONDITION;
    if (node->op == PHORL_OP_AND || node->op == PHORL_OP_OR)
        return phorl_binary(graph, node->op == PHORL_OP_AND ? PHORL_OP_MAX : PHORL_OP_MIN, inner[0],
                            inner[1]);
    return node->op == PHORL_OP_NOT ? strictly(graph, negative(graph, inner[0])) : NO_CONDITION;
}

bool phorl_excess(phorl_graph *graph, phorl_expr condition, phorl_expr *excess)
{
    phorl_arena scratch = {0};
    phorl_walk walk = phorl_graph_walk(graph, &condition, 1, &scratch);
    phorl_expr *excesses = PHORL_NEW(&scratch, phorl_expr, walk.count);
    graph->failed |= scratch.failed;
    *excess = PHORL_ZERO;
    for (int i = 0; i < walk.count && !graph->failed; i++) {
        phorl_node node = graph->nodes[walk.nodes[i]];
        phorl_expr inner[PHORL_MAX_OPERANDS] = {0};
        for (int k = 0; k < node.count; k++)
            inner[k] = excesses[graph->places[node.operand[k]]];
        *excess = excesses[i] = excess_of(graph, &node, inner);
    }
    phorl_arena_free(&scratch);
    return *excess != NO_CONDITION;
}
