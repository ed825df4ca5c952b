/* Where training starts: the operator's behaviour sets every scale, and the first policy. */
#ifndef PHORL_CONTROL_STUDY_H
#define PHORL_CONTROL_STUDY_H

#include "control/rollout.h"

/* Scales the policy's features, makes the policy a linear imitation of the operator, and fills in
 * the objective's scales, with the edges of its limits' tariffs. Gives the operator's mean reward.
 */
phorl_status phorl_study_operator(phorl_rollout *rollout, uint64_t seed, phorl_policy *policy,
                                  phorl_objective *objective, double *reward, phorl_arena *arena,
                                  phorl_error *error);

#endif
