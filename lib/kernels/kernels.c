#include "kernels/set.h"

#include <stdlib.h>
#include <string.h>

extern const phorl_kernels phorl_kernels_avx512, phorl_kernels_avx2, phorl_kernels_portable;

const phorl_kernels *phorl_kernels_available(int index)
{
    const phorl_kernels *sets[3];
    int count = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
        sets[count++] = &phorl_kernels_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        sets[count++] = &phorl_kernels_avx2;
#endif
    sets[count++] = &phorl_kernels_portable;
    return index >= 0 && index < count ? sets[index] : NULL;
}

const phorl_kernels *phorl_kernels_best(void)
{
    const char *wanted = getenv("PHORL_KERNELS");
    for (int i = 0; wanted && phorl_kernels_available(i); i++)
        if (strcmp(phorl_kernels_available(i)->name, wanted) == 0)
            return phorl_kernels_available(i);
    return phorl_kernels_available(0);
}

const char *phorl_kernels_name(const phorl_kernels *kernels)
{
    return kernels->name;
}

phorl_lanes_op *const *phorl_kernels_ops(const phorl_kernels *kernels)
{
    return kernels->ops;
}

double phorl_op_apply(phorl_op op, double a, double b, double c)
{
    _Alignas(64) double operands[3][PHORL_TILE] = {{a}, {b}, {c}};
    phorl_kernels_portable.ops[op](operands[0], operands[0], operands[1], operands[2], 1);
    return operands[0][0];
}
