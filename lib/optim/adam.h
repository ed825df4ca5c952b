/* Adam, with clipping by the gradient's norm and decoupled weight decay. */
#ifndef PHORL_OPTIM_ADAM_H
#define PHORL_OPTIM_ADAM_H

#include "base/arena.h"
#include "base/snapshot.h"
#include "kernels/kernels.h"

typedef struct phorl_adam {
    const phorl_kernels *kernels;
    size_t count;
    float *mean, *square; /* [count] running moments of the gradient */
    const float *decay;   /* [count] each weight shrinks by rate * decay a step; NULL for none */
    double mean_memory, square_memory; /* 0.9 and 0.999 unless changed */
    double clip;                       /* the largest norm of a gradient; infinite unless changed */
    long steps;
} phorl_adam;

/* The caller checks the arena for failure. */
phorl_adam phorl_adam_create(phorl_arena *arena, size_t count);

/* Descends along `scale` times the gradient, and leaves the gradient zeroed for the next sum.
 * Returns the scaled gradient's norm before clipping. If that is not finite, no step is taken. */
double phorl_adam_step(phorl_adam *adam, float *weights, float *gradient, double scale,
                       double rate);

void phorl_adam_keep(phorl_adam *adam, phorl_snapshot *snapshot);

#endif
