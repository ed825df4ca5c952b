/* The vector kernels: each is written once, and compiled for every instruction set. */
#ifndef PHORL_KERNELS_KERNELS_H
#define PHORL_KERNELS_KERNELS_H

#include "kernels/tile.h"

typedef struct phorl_kernels phorl_kernels;

/* The best set that this processor runs. PHORL_KERNELS=avx2 or PHORL_KERNELS=portable in the
 * environment forces a lower one. Objects keep the pointer, so that nothing global is set. */
const phorl_kernels *phorl_kernels_best(void);

#endif
