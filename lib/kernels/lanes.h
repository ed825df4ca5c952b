/* Elementwise float64 operations on the lanes of a tile, for the expression interpreter.
 *
 * Comparisons and logic give 0 or 1, and take all but zero as true. MIN, MAX and SIGN pass NaN on.
 * The functions that C has treat zeros, negatives, infinities and NaN as C does. */
#ifndef PHORL_KERNELS_LANES_H
#define PHORL_KERNELS_LANES_H

#include "kernels/kernels.h"

typedef enum phorl_op {
    /* Of a and b. */
    PHORL_OP_ADD,
    PHORL_OP_SUBTRACT,
    PHORL_OP_MULTIPLY,
    PHORL_OP_DIVIDE,
    PHORL_OP_POWER,
    PHORL_OP_MIN,
    PHORL_OP_MAX,
    PHORL_OP_LESS,
    PHORL_OP_LESS_EQUAL,
    PHORL_OP_EQUAL,
    PHORL_OP_AND,
    PHORL_OP_OR,
    PHORL_OP_CHAIN, /* a * b, but 0 if either is 0: the chain rule's product */
    /* Of a. */
    PHORL_OP_COPY,
    PHORL_OP_NEGATE,
    PHORL_OP_NOT,
    PHORL_OP_ABS,
    PHORL_OP_SIGN,
    PHORL_OP_SQRT,
    PHORL_OP_EXP,
    PHORL_OP_LOG,
    PHORL_OP_SIN,
    PHORL_OP_COS,
    PHORL_OP_TANH,
    /* Of a, b and c. */
    PHORL_OP_IF,           /* a ? b : c, whatever the other branch holds */
    PHORL_OP_MULTIPLY_ADD, /* a * b + c, rounded twice, just as MULTIPLY and then ADD */
    PHORL_OP_COUNT
} phorl_op;

/* Each array is [PHORL_TILE] and aligned to a cache line, the unused operands too. `result` may be
 * one of the operands. Lanes past `lanes` may be overwritten, and never affect those before. */
typedef void phorl_lanes_op(double *result, const double *a, const double *b, const double *c,
                            int lanes);

/* [PHORL_OP_COUNT] */
phorl_lanes_op *const *phorl_kernels_ops(const phorl_kernels *kernels);

/* One lane of the portable set. The other sets give the same bits, but for POWER, EXP, LOG, SIN,
 * COS and TANH, which are within four units in the last place. */
double phorl_op_apply(phorl_op op, double a, double b, double c);

#endif
