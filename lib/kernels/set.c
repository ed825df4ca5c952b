#include "kernels/set.h"

#define QUOTE(name) #name
#define NAME_OF(set) QUOTE(set)

extern const struct phorl_dense_kernels_f32 IN_SET(phorl_dense_f32);
extern const struct phorl_dense_kernels_f64 IN_SET(phorl_dense_f64);
extern const struct phorl_training_kernels IN_SET(phorl_training);
extern phorl_lanes_op *const IN_SET(phorl_ops)[];

const phorl_kernels IN_SET(phorl_kernels) = {
    .name = NAME_OF(PHORL_SET),
    .dense_f32 = &IN_SET(phorl_dense_f32),
    .dense_f64 = &IN_SET(phorl_dense_f64),
    .training = &IN_SET(phorl_training),
    .ops = IN_SET(phorl_ops),
};
