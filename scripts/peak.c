/* Prints the kernels in use and the most float32 GFLOP/s that they reach on one core, as JSON. */
#include "kernels/kernels.h"

#include <stdio.h>

int main(void)
{
    const phorl_kernels *kernels = phorl_kernels_best();
    printf("{\"kernels\": \"%s\", \"gflops\": %g}\n", phorl_kernels_name(kernels),
           phorl_kernels_peak(kernels));
    return 0;
}
