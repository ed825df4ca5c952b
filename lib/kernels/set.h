/* What a set of kernels holds. Only the modules that wrap the kernels look inside. */
#ifndef PHORL_KERNELS_SET_H
#define PHORL_KERNELS_SET_H

#include "kernels/lanes.h"

struct phorl_kernels {
    const char *name;
    const struct phorl_dense_kernels_f32 *dense_f32; /* dense.h */
    const struct phorl_dense_kernels_f64 *dense_f64;
    const struct phorl_training_kernels *training; /* training.h */
    phorl_lanes_op *const *ops;
};

#define PHORL_PASTE(a, b) a##b
#define PHORL_JOIN(a, b) PHORL_PASTE(a, b)

/* The build defines PHORL_SET for the files that it compiles once for each set, and this tells
 * their symbols apart: IN_SET(phorl_ops) is phorl_ops_avx2. */
#define IN_SET(name) PHORL_JOIN(PHORL_JOIN(name, _), PHORL_SET)

#endif
