/* A policy that imitates the logged operation. */
#ifndef PHORL_CONTROL_CLONE_H
#define PHORL_CONTROL_CLONE_H

#include "control/imagination.h"
#include "control/policy.h"

phorl_history phorl_clone_history(const phorl_plant *plant);

/* Trains a policy whose actuators are set. `updates` may be PHORL_AUTO. */
phorl_status phorl_clone_operator(const phorl_imagination *source, int updates,
                                  const phorl_options *options, phorl_policy *policy,
                                  phorl_arena *arena, phorl_error *error);

#endif
