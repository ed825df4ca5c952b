/* Training a policy off-policy, by any of the methods. */
#ifndef PHORL_CONTROL_LEARNERS_LEARNER_H
#define PHORL_CONTROL_LEARNERS_LEARNER_H

#include "control/learners/dreams.h"

/* Trains a policy whose actuators are set, widens its sensors' ranges to what it met, and fills in
 * its report. `updates` may be PHORL_AUTO, and `span` is the samples that a move's effects last. */
phorl_status phorl_learn(const phorl_imagination *source, const phorl_method *method, int updates,
                         int span, const phorl_options *options, phorl_policy *policy,
                         phorl_error *error);

#endif
