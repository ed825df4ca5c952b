/* The model's part in the runtime's estimate of drift. */
#ifndef PHORL_CONTROL_OFFSET_H
#define PHORL_CONTROL_OFFSET_H

#include "control/imagination.h"
#include "control/policy.h"

/* Gives a trained policy its rule for drift. A batch, which never comes to rest,
 * gets none. */
phorl_status phorl_prepare_drift(const phorl_imagination *imagination, phorl_policy *policy,
                                 phorl_arena *arena, phorl_error *error);

/* offset_map.c: fills in the rule's map and bounds. */
phorl_status phorl_map_offsets(const phorl_imagination *imagination, phorl_policy *policy,
                               phorl_arena *arena, phorl_error *error);

/* NULL if the policy follows no drift. Otherwise the runtime's history is deepened to suit. The
 * caller checks the arena for failure. */
phorl_drift *phorl_drift_for(const phorl_model *model, const phorl_policy *policy,
                             phorl_runtime *runtime, phorl_arena *arena);

#endif
