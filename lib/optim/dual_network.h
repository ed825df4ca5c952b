/* A constraint's multipliers as a function of its points' coordinates. */
#ifndef PHORL_OPTIM_DUAL_NETWORK_H
#define PHORL_OPTIM_DUAL_NETWORK_H

#include "base/random.h"
#include "optim/dual.h"

typedef struct phorl_dual_network phorl_dual_network;

/* The caller checks the arena for failure. Until it is fitted, the network predicts zero. */
phorl_dual_network *phorl_dual_network_create(phorl_arena *arena,
                                              const phorl_constraint *constraint,
                                              phorl_random random);

/* Fits the network to multipliers [points], and replaces them with its own values. */
void phorl_dual_network_smooth(phorl_dual_network *network, double *multipliers);

/* multipliers [count], for the points from `first` on. */
void phorl_dual_network_predict(phorl_dual_network *network, size_t first, size_t count,
                                double *multipliers);

void phorl_dual_network_keep(phorl_dual_network *network, phorl_snapshot *snapshot);

#endif
