/* SPDX-License-Identifier: MIT
 *
 * The filter that keeps a plant's limits, whatever proposed the move.
 *
 * A limit is made of comparisons. Those that are linear in the move are lines (see fence.h). The
 * others are foreseen: the model follows a plan, which is the move and then a ramp to a retreat,
 * where the actions stay. A move is safe if some retreat keeps every comparison, with its margin,
 * at every step. Otherwise the guard finds the nearest move that is, by QPs on the slopes of the
 * forecast. In a conflict the limits count in their order, and all of them before any margin. */
#ifndef PHORL_GUARD_H
#define PHORL_GUARD_H

#include "fence.h"

typedef struct phorl_limits {
    int count, linear_count, foreseen_count;
    const int *owners; /* [linear_count + foreseen_count] the limit of each comparison */
    int horizon;       /* steps of a forecast */
} phorl_limits;

/* A question to the model, and its answer. An excess is positive where a comparison is broken. */
typedef struct phorl_outlook {
    int plans;        /* 1, or at most 1 + 2 * actions */
    double *moves;    /* [plans][horizon][actions] */
    double *excesses; /* [plans][horizon][foreseen_count] as expected */
    double *margins;  /* the same shape: to be added for their uncertainty */
} phorl_outlook;

/* How the guard reaches the limits and the model. `now` is the last row of the runtime's history,
 * in which a bad measurement is NaN. */
typedef struct phorl_oracle {
    /* Writes lines [linear_count][actions + 1]. */
    void (*draw_lines)(void *context, const double *now, double *lines);
    void (*foresee)(void *context, const double *now, const phorl_outlook *outlook);
    void *context;
} phorl_oracle;

typedef struct phorl_guard {
    phorl_limits limits;
    phorl_oracle oracle;
    phorl_fence fence;
    phorl_outlook outlook;
    double *lines;
    /* Each is [2][actions]: a move, then a retreat. */
    double *plan, *aim, *next, *nudges, *slopes;
    bool pressed; /* the last plan had to be changed */
} phorl_guard;

/* The memory that a guard needs, in doubles and in ints. */
int phorl_guard_numbers(const phorl_limits *limits, int action_count);
int phorl_guard_integers(const phorl_limits *limits, int action_count);

phorl_guard phorl_guard_create(const phorl_limits *limits, const phorl_actuator *actuators,
                               int action_count, phorl_oracle oracle, double *numbers,
                               int *integers);

/* Both change move [actions], which must be within reach of held [actions], and return the first
 * limit that is still expected to be broken, or -1. This one keeps the lines alone. */
int phorl_guard_project(phorl_guard *guard, const double *now, const double *held, double *move);

/* `first` says that there is no earlier plan to go on from. */
int phorl_guard_filter(phorl_guard *guard, const double *now, const double *held, bool first,
                       double *move);

#endif
