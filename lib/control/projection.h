/* The linear limits on a tile of moves, with the adjoint: what the runtime's guard does for one. */
#ifndef PHORL_CONTROL_PROJECTION_H
#define PHORL_CONTROL_PROJECTION_H

#include "control/policy.h"
#include "plant/evaluator.h"
#include "runtime/fence.h"

/* One thread's workspace. */
typedef struct phorl_projection {
    int count; /* of lines; 0 if there is nothing to do */
    phorl_evaluator evaluator;
    phorl_binding binding;
    phorl_fence fence;
    double *lines, *wanted, *held, *move; /* of one lane */
    int *rows;                            /* of the fence, that bind there */
    double *forces;                       /* [rows] their multipliers */
    double *seeds;                        /* [lines][actions + 1][PHORL_TILE] */
} phorl_projection;

/* The caller checks the arena for failure. */
phorl_projection phorl_projection_create(const phorl_policy *policy, phorl_arena *arena);

/* Changes moves [actions][PHORL_TILE], which are to be made at the row `now`. */
void phorl_projection_apply(phorl_projection *projection, const double *now, double *moves);

/* `wanted` are the moves before projection. Turns the actions' adjoints in the row `adjoint` into
 * theirs, and adds to those of the history. An adjoint that asks for a move back inside passes
 * whole, or a policy that has strayed past a limit would never feel the way back. */
void phorl_projection_adjoint(phorl_projection *projection, const double *now, const double *wanted,
                              double *adjoint);

#endif
