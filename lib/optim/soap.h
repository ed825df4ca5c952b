/* Adam in the eigenbasis of each layer's gradients (SOAP: Vyas et al., arXiv:2409.11321).
 *
 * A step costs a few small matrix products. That pays where a gradient is dear and the inputs are
 * strongly correlated, as they are for a policy that sees a slow plant's history. */
#ifndef PHORL_OPTIM_SOAP_H
#define PHORL_OPTIM_SOAP_H

#include "base/snapshot.h"
#include "nn/net.h"

typedef struct phorl_soap phorl_soap;

/* The caller checks the arena for failure. */
phorl_soap *phorl_soap_create(const phorl_net *net, phorl_arena *arena);

/* Turns a finite gradient [weight_count], in place, into the step to subtract at a rate of 1. */
void phorl_soap_direction(phorl_soap *soap, float *gradient);

void phorl_soap_keep(phorl_soap *soap, phorl_snapshot *snapshot);

#endif
