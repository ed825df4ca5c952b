/* An off-policy algorithm: what it does with a batch and with an imagined step, and its defaults.
 */
#ifndef PHORL_CONTROL_LEARNERS_METHOD_H
#define PHORL_CONTROL_LEARNERS_METHOD_H

#include "control/learners/experience.h"
#include "control/learners/passes.h"
#include "control/pessimism.h"

typedef struct phorl_method {
    void (*update)(phorl_agent *agent);
    int normals; /* tiles of noise for each action in an update, beside those for samples */
    /* Makes an imagined step pessimistic, given its uncertainty. NULL leaves it as it is. */
    void (*revise)(const phorl_pessimism *pessimism, const double *doubt, phorl_step *step);
    /* What `auto` means in the settings of these names. */
    int steps, samples;
    double rate, critic_rate, real, exploration;
} phorl_method;

extern const phorl_method phorl_mopo_sac, phorl_morel_sac, phorl_td3bc, phorl_iql, phorl_cql,
    phorl_combo;

/* NULL for an algorithm of another kind. */
const phorl_method *phorl_method_of(phorl_algorithm algorithm);

/* sac.c */
void phorl_sac_update(phorl_agent *agent);
/* The half of it that moves the actor and the temperature, with the batch's second noise. */
void phorl_sac_improve(phorl_agent *agent);

/* cql.c */
void phorl_cql_update(phorl_agent *agent);

#endif
