/* The vector kernels: each is written once, and compiled for every instruction set. */
#ifndef PHORL_KERNELS_KERNELS_H
#define PHORL_KERNELS_KERNELS_H

#include "kernels/tile.h"

typedef enum phorl_activation { PHORL_SILU, PHORL_TANH, PHORL_RELU } phorl_activation;

typedef struct phorl_kernels phorl_kernels;

/* The best set that this processor runs. PHORL_KERNELS=avx2 or PHORL_KERNELS=portable in the
 * environment forces a lower one. Objects keep the pointer, so that nothing global is set. */
const phorl_kernels *phorl_kernels_best(void);

/* The sets that this processor runs, from the best at index 0 to the portable one; then NULL. */
const phorl_kernels *phorl_kernels_available(int index);

/* "avx512", "avx2" or "portable". */
const char *phorl_kernels_name(const phorl_kernels *kernels);

#endif
