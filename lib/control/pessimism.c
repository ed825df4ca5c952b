#include "control/pessimism.h"

#include <math.h>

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
    double lambda = phorl_pessimism_penalty(pessimism);
    return (phorl_charge){lambda * doubt, lambda, false};
}

/* MOReL: an unknown step ends the episode. A halt has no gradient, so a barrier steers away from
 * it; one as steep as the absorbing state's whole loss drowns the reward's gradient. */
static phorl_charge morel(const phorl_pessimism *pessimism, double doubt)
{
    static const double steepness = 0.2;
    double threshold = phorl_pessimism_frontier(pessimism);
    phorl_charge hazard = phorl_hazard(doubt - threshold, threshold / 16);
    return (phorl_charge){steepness * hazard.cost, steepness * hazard.slope, hazard.halts};
}

phorl_charge phorl_pessimism_charge(const phorl_pessimism *pessimism, double doubt)
{
    return pessimism->algorithm == PHORL_MOPO ? mopo(pessimism, doubt) : morel(pessimism, doubt);
}
