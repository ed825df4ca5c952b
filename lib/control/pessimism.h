/* What uncertainty costs. Costs are in units of the logged reward's spread, and uncertainty is the
 * members' disagreement in typical steps, so one default suits every plant. */
#ifndef PHORL_CONTROL_PESSIMISM_H
#define PHORL_CONTROL_PESSIMISM_H

#include "plant/settings.h"

typedef struct phorl_pessimism {
    phorl_algorithm algorithm;
    double strength;  /* 0 for none */
    double threshold; /* the uncertainty above which the log no longer vouches for a step */
} phorl_pessimism;

typedef struct phorl_charge {
    double cost, slope; /* and its derivative by the uncertainty */
    bool halts;         /* the episode enters the absorbing state */
} phorl_charge;

/* The steps between looks at the uncertainty. A look asks every member, and a sum of penalties is
 * as well estimated from every few steps, but a halt must not be missed. */
static inline int phorl_pessimism_stride(const phorl_pessimism *pessimism)
{
    return pessimism->algorithm == PHORL_MOPO ? 4 : 1;
}

/* MOPO's lambda. */
static inline double phorl_pessimism_penalty(const phorl_pessimism *pessimism)
{
    return 0.1 * pessimism->strength;
}

/* The uncertainty above which MOReL halts. */
static inline double phorl_pessimism_frontier(const phorl_pessimism *pessimism)
{
    return 2 * pessimism->threshold / pessimism->strength;
}

phorl_charge phorl_pessimism_charge(const phorl_pessimism *pessimism, double doubt);

/* A smooth stand-in for the chance that `excess` is positive. It keeps rising past the edge, so
 * that it still says which way is back. */
phorl_charge phorl_hazard(double excess, double width);

#endif
