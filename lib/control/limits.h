/* A plant's limits for the runtime's guard: their margins, and the answers to its questions. */
#ifndef PHORL_CONTROL_LIMITS_H
#define PHORL_CONTROL_LIMITS_H

#include "control/imagination.h"
#include "control/lookahead.h"
#include "control/policy.h"
#include "runtime/guard.h"

/* Gives a policy whose actuators are set its forecasts' horizon and their noise. */
phorl_status phorl_prepare_limits(const phorl_imagination *imagination, phorl_policy *policy,
                                  phorl_arena *arena, phorl_error *error);

/* For each foreseen comparison, how many standard deviations keep its limit within its budget. The
 * caller checks the arena for failure. */
double *phorl_limit_cautions(const phorl_plant *plant, phorl_arena *arena);

/* NULL if the policy keeps no limits. The caller checks the arena for failure. */
phorl_guard *phorl_guard_for(const phorl_model *model, const phorl_policy *policy,
                             phorl_knowledge knowledge, phorl_arena *arena);

#endif
