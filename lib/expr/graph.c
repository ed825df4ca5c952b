#include "expr/graph.h"

#include "base/random.h"

#include <math.h>
#include <string.h>

_Static_assert(sizeof(phorl_node) == sizeof(double) + (2 + PHORL_MAX_OPERANDS) * sizeof(int),
               "nodes are compared as bytes");

static bool is_at(const phorl_graph *graph, phorl_expr expr, const phorl_node *node)
{
    return memcmp((const char *)&graph->nodes[expr], (const char *)node, sizeof *node) == 0;
}

static int *find_bucket(const phorl_graph *graph, const phorl_node *node)
{
    size_t mask = 2 * (size_t)graph->capacity - 1;
    uint64_t hash =
        phorl_hash(1, node, offsetof(phorl_node, operand) + node->count * sizeof(phorl_expr));
    for (size_t at = (hash ^ hash >> 32) & mask;; at = (at + 1) & mask) {
        int *bucket = &graph->buckets[at];
        if (*bucket == 0 || is_at(graph, *bucket - 1, node))
            return bucket;
    }
}

static bool grow(phorl_graph *graph)
{
    if (graph->capacity >= PHORL_MAX_NODES)
        return false;
    int capacity = graph->capacity ? 2 * graph->capacity : 256;
    phorl_node *nodes = PHORL_NEW(graph->arena, phorl_node, capacity);
    int *buckets = PHORL_NEW(graph->arena, int, 2 * capacity);
    int *places = PHORL_NEW(graph->arena, int, capacity);
    if (graph->arena->failed)
        return false;
    for (int i = 0; i < graph->count; i++) {
        nodes[i] = graph->nodes[i];
        places[i] = graph->places[i];
    }
    *graph = (phorl_graph){graph->arena, false,   graph->count, capacity,
                           nodes,        buckets, places,       .visits = graph->visits};
    for (int i = 0; i < graph->count; i++)
        *find_bucket(graph, &nodes[i]) = i + 1;
    return true;
}

/* What is built again, such as a lag that is used twice, meets its nodes in their first order. That
 * spares a search which would miss the cache. */
static phorl_expr intern(phorl_graph *graph, const phorl_node *node)
{
    if (graph->failed || (graph->count == graph->capacity && !grow(graph))) {
        graph->failed = true;
        return PHORL_ZERO;
    }
    if (graph->expected < graph->count && is_at(graph, graph->expected, node))
        return graph->expected++;
    int *bucket = find_bucket(graph, node);
    if (*bucket == 0) {
        graph->nodes[graph->count] = *node;
        *bucket = ++graph->count;
    }
    graph->expected = *bucket;
    return *bucket - 1;
}

phorl_status phorl_graph_init(phorl_graph *graph, phorl_arena *arena, phorl_error *error)
{
    *graph = (phorl_graph){.arena = arena};
    phorl_constant(graph, 0);
    phorl_constant(graph, 1);
    return phorl_graph_status(graph, error);
}

phorl_status phorl_graph_status(const phorl_graph *graph, phorl_error *error)
{
    if (graph->failed && graph->count >= PHORL_MAX_NODES)
        return PHORL_REFUSE(error,
                            "the expressions and their derivatives pass the limit of %d terms",
                            PHORL_MAX_NODES);
    if (graph->visits > PHORL_MAX_VISITS)
        return PHORL_REFUSE(error,
                            "the expressions, counted again at each lag and each use, pass the "
                            "limit of %d terms",
                            PHORL_MAX_VISITS);
    return graph->failed || graph->arena->failed ? PHORL_OUT_OF_MEMORY(error) : PHORL_OK;
}

phorl_expr phorl_constant(phorl_graph *graph, double value)
{
    return intern(graph,
                  &(phorl_node){.kind = PHORL_NODE_CONSTANT, .value = value == 0 ? 0 : value});
}

phorl_expr phorl_variable(phorl_graph *graph, int variable, int shift)
{
    return intern(graph,
                  &(phorl_node){.kind = PHORL_NODE_VARIABLE, .reference = {variable, shift}});
}

static phorl_expr operation(phorl_graph *graph, phorl_op op, const phorl_expr *operands, int count)
{
    phorl_node node = {.value = 0, .kind = PHORL_NODE_OPERATION, .count = count};
    node.op = op;
    double values[3] = {0};
    bool constant = true;
    for (int i = 0; i < count; i++) {
        node.operand[i] = operands[i];
        constant = constant && phorl_is_constant(graph, operands[i]);
        values[i] = graph->nodes[operands[i]].value;
    }
    if (constant)
        return phorl_constant(graph, phorl_op_apply(op, values[0], values[1], values[2]));
    return intern(graph, &node);
}

phorl_expr phorl_unary(phorl_graph *graph, phorl_op op, phorl_expr a)
{
    const phorl_node *inner = &graph->nodes[a];
    if (op == PHORL_OP_NEGATE && inner->kind == PHORL_NODE_OPERATION && inner->op == op)
        return inner->operand[0];
    return operation(graph, op, &a, 1);
}

/* Small whole powers become products, which are exact for negative bases and much faster. */
static phorl_expr power(phorl_graph *graph, phorl_expr base, phorl_expr exponent)
{
    double value = phorl_is_constant(graph, exponent) ? graph->nodes[exponent].value : NAN;
    if (value == 0.5)
        return phorl_unary(graph, PHORL_OP_SQRT, base);
    if (value != floor(value) || fabs(value) > 16)
        return operation(graph, PHORL_OP_POWER, (phorl_expr[]){base, exponent}, 2);
    phorl_expr product = PHORL_ONE;
    for (int bit = 16; bit > 0; bit /= 2) {
        product = phorl_binary(graph, PHORL_OP_MULTIPLY, product, product);
        if ((int)fabs(value) & bit)
            product = phorl_binary(graph, PHORL_OP_MULTIPLY, product, base);
    }
    return value < 0 ? phorl_binary(graph, PHORL_OP_DIVIDE, PHORL_ONE, product) : product;
}

phorl_expr phorl_binary(phorl_graph *graph, phorl_op op, phorl_expr a, phorl_expr b)
{
    bool product = op == PHORL_OP_MULTIPLY || op == PHORL_OP_CHAIN;
    if ((product || op == PHORL_OP_ADD) && a > b)
        return phorl_binary(graph, op, b, a);
    if (op == PHORL_OP_POWER)
        return power(graph, a, b);
    if (product && a == PHORL_ZERO)
        return PHORL_ZERO;
    if ((product && a == PHORL_ONE) || (op == PHORL_OP_ADD && a == PHORL_ZERO))
        return b;
    if ((op == PHORL_OP_SUBTRACT && b == PHORL_ZERO) || (op == PHORL_OP_DIVIDE && b == PHORL_ONE))
        return a;
    if (op == PHORL_OP_SUBTRACT && a == PHORL_ZERO)
        return phorl_unary(graph, PHORL_OP_NEGATE, b);
    return operation(graph, op, (phorl_expr[]){a, b}, 2);
}

phorl_expr phorl_select(phorl_graph *graph, phorl_expr condition, phorl_expr a, phorl_expr b)
{
    if (a == b || phorl_is_constant(graph, condition))
        return condition == PHORL_ZERO ? b : a;
    return operation(graph, PHORL_OP_IF, (phorl_expr[]){condition, a, b}, 3);
}

phorl_expr phorl_call(phorl_graph *graph, phorl_callee callee, const phorl_expr *arguments,
                      int count)
{
    phorl_node node = {.kind = PHORL_NODE_CALL, .callee = callee, .count = count};
    memcpy(node.operand, arguments, (size_t)count * sizeof *arguments);
    return intern(graph, &node);
}

static bool push(phorl_walk *list, phorl_expr expr, phorl_arena *scratch)
{
    if (list->count == list->capacity) {
        phorl_expr *nodes = PHORL_NEW(scratch, phorl_expr, 2 * list->capacity + 64);
        if (!nodes)
            return false;
        for (int i = 0; i < list->count; i++)
            nodes[i] = list->nodes[i];
        *list = (phorl_walk){list->count, 2 * list->capacity + 64, nodes};
    }
    list->nodes[list->count++] = expr;
    return true;
}

static bool walked(const phorl_graph *graph, const phorl_walk *walk, phorl_expr expr)
{
    return graph->places[expr] < walk->count && walk->nodes[graph->places[expr]] == expr;
}

/* Depth first, which keeps few values alive at once, and with its own stack, since a long sum is
 * as deep as it is long. */
phorl_walk phorl_graph_walk(phorl_graph *graph, const phorl_expr *roots, int count,
                            phorl_arena *scratch)
{
    phorl_walk walk = {0}, stack = {0};
    bool room = !graph->failed;
    for (int root = 0; root < count && room; root++) {
        room = walked(graph, &walk, roots[root]) || push(&stack, roots[root], scratch);
        while (room && stack.count > 0) {
            phorl_expr top = stack.nodes[stack.count - 1];
            const phorl_node *node = &graph->nodes[top];
            int next = 0;
            while (next < node->count && walked(graph, &walk, node->operand[next]))
                next++;
            if (next < node->count) {
                room = push(&stack, node->operand[next], scratch);
            } else {
                graph->places[top] = walk.count;
                room = push(&walk, top, scratch);
                stack.count--;
            }
        }
    }
    graph->visits += walk.count;
    graph->failed = !room || graph->visits > PHORL_MAX_VISITS;
    return graph->failed ? (phorl_walk){0} : walk;
}

static phorl_expr rebuild(phorl_graph *graph, const phorl_node *node)
{
    const phorl_expr *operand = node->operand;
    if (node->kind == PHORL_NODE_CONSTANT)
        return intern(graph, node);
    if (node->kind == PHORL_NODE_CALL)
        return phorl_call(graph, node->callee, operand, node->count);
    if (node->count == 1)
        return phorl_unary(graph, node->op, operand[0]);
    if (node->count == 2)
        return phorl_binary(graph, node->op, operand[0], operand[1]);
    return phorl_select(graph, operand[0], operand[1], operand[2]);
}

void phorl_graph_rewrite(phorl_graph *graph, phorl_expr *exprs, int count, phorl_replace *replace,
                         void *context)
{
    phorl_arena scratch = {0};
    phorl_walk walk = phorl_graph_walk(graph, exprs, count, &scratch);
    phorl_expr *rewritten = PHORL_NEW(&scratch, phorl_expr, walk.count);
    graph->failed |= scratch.failed;
    for (int i = 0; i < walk.count && !graph->failed; i++) {
        phorl_node node = graph->nodes[walk.nodes[i]];
        for (int k = 0; k < node.count; k++)
            node.operand[k] = rewritten[graph->places[node.operand[k]]];
        rewritten[i] = node.kind == PHORL_NODE_VARIABLE ? replace(context, graph, node.reference)
                                                        : rebuild(graph, &node);
    }
    for (int i = 0; i < count; i++)
        exprs[i] = graph->failed ? PHORL_ZERO : rewritten[graph->places[exprs[i]]];
    phorl_arena_free(&scratch);
}

typedef struct substitution {
    const phorl_expr *values;
    int width, shift;
} substitution;

static phorl_expr substitute(void *context, phorl_graph *graph, phorl_reference reference)
{
    const substitution *s = context;
    return reference.variable < s->width && reference.shift == s->shift
               ? s->values[reference.variable]
               : phorl_variable(graph, reference.variable, reference.shift);
}

void phorl_substitute(phorl_graph *graph, phorl_expr *exprs, int count, const phorl_expr *values,
                      int width, int shift)
{
    phorl_graph_rewrite(graph, exprs, count, substitute, &(substitution){values, width, shift});
}

phorl_references phorl_graph_references(phorl_graph *graph, const phorl_expr *exprs, int count,
                                        phorl_arena *arena)
{
    phorl_arena scratch = {0};
    phorl_walk walk = phorl_graph_walk(graph, exprs, count, &scratch);
    int variables = 0;
    for (int i = 0; i < walk.count; i++)
        if (graph->nodes[walk.nodes[i]].kind == PHORL_NODE_VARIABLE)
            walk.nodes[variables++] = walk.nodes[i];
    phorl_references found = {0, PHORL_NEW(arena, phorl_reference, variables)};
    graph->failed |= !found.at;
    for (; found.at && found.count < variables; found.count++)
        found.at[found.count] = graph->nodes[walk.nodes[found.count]].reference;
    phorl_arena_free(&scratch);
    return found;
}
