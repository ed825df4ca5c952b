/* Expressions, as nodes of one graph in which equal subexpressions are the same node.
 *
 * Building never fails on the spot: when memory or a limit runs out, `failed` is set and
 * every new expression is zero. Check with phorl_graph_status before using the result. */
#ifndef PHORL_EXPR_GRAPH_H
#define PHORL_EXPR_GRAPH_H

#include "base/arena.h"
#include "kernels/lanes.h"

/* A node's position. Operands come before the nodes that use them. */
typedef int phorl_expr;

enum { PHORL_ZERO, PHORL_ONE };
enum { PHORL_MAX_OPERANDS = 8, PHORL_MAX_NODES = 1 << 19 };

/* Each lag of a long expression walks all of it, so a short text could ask for hours of work. */
enum { PHORL_MAX_VISITS = 1 << 24 };

typedef enum phorl_node_kind {
    PHORL_NODE_CONSTANT,
    PHORL_NODE_VARIABLE,
    PHORL_NODE_OPERATION,
    PHORL_NODE_CALL /* a function that the graph's owner supplies, such as a table or a network */
} phorl_node_kind;

/* A variable at a time: `shift` is 0 for now, -2 for two samples ago and 1 for the next sample. */
typedef struct phorl_reference {
    int variable, shift;
} phorl_reference;

/* A supplied function or a derivative of it. `slope` is 0 for the function itself; differentiating
 * by argument i appends the digit i + 1, in base PHORL_MAX_OPERANDS + 1. */
typedef struct phorl_callee {
    int function, slope;
} phorl_callee;

/* Nodes are compared as bytes, so this has no padding. */
typedef struct phorl_node {
    union {
        double value;
        phorl_reference reference;
        phorl_op op;
        phorl_callee callee;
    };
    phorl_node_kind kind;
    int count;
    phorl_expr operand[PHORL_MAX_OPERANDS];
} phorl_node;

typedef struct phorl_graph {
    phorl_arena *arena;
    bool failed;
    int count, capacity;
    phorl_node *nodes;   /* [capacity]; moves as the graph grows */
    int *buckets;        /* [2 * capacity] a node's position plus one */
    int *places;         /* [capacity] a node's place in the latest walk */
    int visits;          /* nodes in all walks so far */
    phorl_expr expected; /* the node after the one last built or found */
} phorl_graph;

phorl_status phorl_graph_init(phorl_graph *graph, phorl_arena *arena, phorl_error *error);
phorl_status phorl_graph_status(const phorl_graph *graph, phorl_error *error);

/* These fold constants and drop terms that change nothing. */
phorl_expr phorl_constant(phorl_graph *graph, double value);
phorl_expr phorl_variable(phorl_graph *graph, int variable, int shift);
phorl_expr phorl_unary(phorl_graph *graph, phorl_op op, phorl_expr a);
phorl_expr phorl_binary(phorl_graph *graph, phorl_op op, phorl_expr a, phorl_expr b);
phorl_expr phorl_select(phorl_graph *graph, phorl_expr condition, phorl_expr a, phorl_expr b);
phorl_expr phorl_call(phorl_graph *graph, phorl_callee callee, const phorl_expr *arguments,
                      int count);

static inline phorl_expr phorl_add_product(phorl_graph *graph, phorl_expr base, phorl_expr a,
                                           phorl_expr b)
{
    return phorl_binary(graph, PHORL_OP_ADD, base, phorl_binary(graph, PHORL_OP_MULTIPLY, a, b));
}

static inline bool phorl_is_constant(const phorl_graph *graph, phorl_expr expr)
{
    return graph->nodes[expr].kind == PHORL_NODE_CONSTANT;
}

/* The nodes that some expressions depend on, operands first. Until the next walk of the same
 * graph, `graph->places` gives each one's place in it. A failed graph's walks are empty. */
typedef struct phorl_walk {
    int count, capacity;
    phorl_expr *nodes;
} phorl_walk;

phorl_walk phorl_graph_walk(phorl_graph *graph, const phorl_expr *roots, int count,
                            phorl_arena *scratch);

/* Replaces each variable in `exprs` by what `replace` returns, which must not walk the graph. */
typedef phorl_expr phorl_replace(void *context, phorl_graph *graph, phorl_reference reference);
void phorl_graph_rewrite(phorl_graph *graph, phorl_expr *exprs, int count, phorl_replace *replace,
                         void *context);

/* Stands `values` [width] in for the first `width` variables at one shift. */
void phorl_substitute(phorl_graph *graph, phorl_expr *exprs, int count, const phorl_expr *values,
                      int width, int shift);

/* The variables in some expressions, each once. The array is allocated in `arena`. */
typedef struct phorl_references {
    int count;
    phorl_reference *at;
} phorl_references;

phorl_references phorl_graph_references(phorl_graph *graph, const phorl_expr *exprs, int count,
                                        phorl_arena *arena);

#endif
