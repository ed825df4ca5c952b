/* SPDX-License-Identifier: MIT
 *
 * The nearest move that keeps linear conditions. Each action is measured in its own range. Where
 * the conditions conflict, the range holds first, then `max_change`, and then each in its turn is
 * missed by as little as those before it allow.
 *
 * A line is a slope for each action and then a constant; it is kept where its value is at most 0.
 */
#ifndef PHORL_FENCE_H
#define PHORL_FENCE_H

#include "qp.h"
#include "runtime.h"

/* The values are one move or several, each with every action. Row 2 i is the upper bound of value
 * i, row 2 i + 1 is its lower bound, and the added conditions follow. */
typedef struct phorl_fence {
    int action_count;
    const phorl_actuator *actuators;
    const double *wanted, *held;
    double *units;            /* [values] what 1 in the QP's solution stands for */
    double *normals, *bounds; /* of the QP */
    double *lengths;          /* [rows] that the normals were divided by */
    phorl_qp qp;
} phorl_fence;

#define PHORL_FENCE_ROWS(values, conditions) (2 * (values) + (conditions))
#define PHORL_FENCE_NUMBERS(values, conditions)                                                    \
    ((values) * ((values) + 6) + PHORL_FENCE_ROWS(values, conditions) * ((values) + 3))
#define PHORL_FENCE_INTEGERS(values, conditions) ((values) + PHORL_FENCE_ROWS(values, conditions))

/* The caller supplies the memory, for at most so many values and conditions. */
phorl_fence phorl_fence_create(const phorl_actuator *actuators, int action_count, int values,
                               int conditions, double *numbers, int *integers);

/* Starts a problem; both arrays are borrowed. The first move follows held [actions]. Later moves
 * only have to be in range, and changing them costs next to nothing. */
void phorl_fence_begin(phorl_fence *fence, int moves, const double *wanted, const double *held);

/* Adds a condition with slopes [count] by the values from `first` on, and this excess at the
 * wanted moves. It is kept by the share `inside` of what the actions' ranges can do to it. A
 * condition that is not a number is left out. */
void phorl_fence_add(phorl_fence *fence, const double *slopes, int first, int count, double excess,
                     double inside);

/* Adds a line as a condition on one of the moves. */
void phorl_fence_add_line(phorl_fence *fence, const double *line, int move);

/* Writes the values, and says whether they keep every condition. */
bool phorl_fence_solve(phorl_fence *fence, double *values);

/* Whether a move is outside a line by more than rounding. */
bool phorl_fence_crosses(const phorl_fence *fence, const double *line, const double *move);

/* The whole job for one move and lines [count][actions + 1]. `move` may be `wanted`. */
bool phorl_fence_project(phorl_fence *fence, const double *lines, int count, const double *wanted,
                         const double *held, double *move);

#endif
