#include "control/pessimism.h"

#include <math.h>
#include <stdlib.h>

phorl_charge phorl_hazard(double excess, double width)
{
    double z = excess / width;
    if (z < -20)
        return (phorl_charge){0};
    double small = exp(-fabs(z));
    return (phorl_charge){fmax(z, 0) + log1p(small), (z > 0 ? 1 : small) / ((1 + small) * width),
                          excess > 0};
}

/* MOPO: the reward less lambda times the uncertainty. */
static phorl_charge mopo(const phorl_pessimism *pessimism, double doubt)
{
    double lambda = 0.1 * pessimism->strength;
    return (phorl_charge){lambda * doubt, lambda, false};
}

/* MOReL: an unknown step leads to an absorbing state that is worse than anything in the log. */
static phorl_charge morel(const phorl_pessimism *pessimism, double stake, double doubt)
{
    double threshold = 2 * pessimism->threshold / pessimism->strength;
    phorl_charge hazard = phorl_hazard(doubt - threshold, threshold / 16);
    return (phorl_charge){stake * hazard.cost, stake * hazard.slope, hazard.halts};
}

phorl_charge phorl_pessimism_charge(const phorl_pessimism *pessimism, double stake, double doubt)
{
    return pessimism->algorithm == PHORL_MOPO ? mopo(pessimism, doubt)
                                              : morel(pessimism, stake, doubt);
}
