#include "kernels/wide.h"

#define QUOTE(name) #name
#define NAME_OF(set) QUOTE(set)

extern const struct phorl_dense_kernels_f32 IN_SET(phorl_dense_f32);
extern const struct phorl_dense_kernels_f64 IN_SET(phorl_dense_f64);
extern const struct phorl_training_kernels IN_SET(phorl_training);
extern phorl_lanes_op *const IN_SET(phorl_ops)[];

static double spin(void)
{
    enum { CHAINS = 12, ROUNDS = 50000 };
    volatile float opaque = 0.5F;
    wide half = splat(opaque), chains[CHAINS];
    FOR_UNROLLED (i, CHAINS)
        chains[i] = splat(opaque);
    for (int round = 0; round < ROUNDS; round++) {
        FOR_UNROLLED (i, CHAINS)
            chains[i] = multiply_add(chains[i], half, half);
    }
    FOR_UNROLLED (i, CHAINS)
        opaque += total(chains[i]);
    return 2.0 * CHAINS * ROUNDS * sizeof(wide) / sizeof(float);
}

const phorl_kernels IN_SET(phorl_kernels) = {
    .name = NAME_OF(PHORL_SET),
    .dense_f32 = &IN_SET(phorl_dense_f32),
    .dense_f64 = &IN_SET(phorl_dense_f64),
    .training = &IN_SET(phorl_training),
    .ops = IN_SET(phorl_ops),
    .spin = spin,
};
