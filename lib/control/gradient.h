/* Policy gradient through a differentiable world. */
#ifndef PHORL_CONTROL_GRADIENT_H
#define PHORL_CONTROL_GRADIENT_H

#include "control/rollout.h"

#define PHORL_GRADIENT_RATE 0.015

typedef struct phorl_gradient_settings {
    const char *stage; /* for progress */
    int updates, batch;
    int horizon, learning; /* the steps of a rollout, and those whose moves are learned from */
    double rate, smoothing;
    bool stops_early; /* goes back to an earlier policy if held-out rollouts clearly prefer it */
    phorl_pessimism pessimism;
    /* [terms], whose priced weights the training moves. NULL prices the limits, and nothing else.
     */
    phorl_tariff *tariffs;
} phorl_gradient_settings;

/* Trains a policy whose actuators are set, widens its sensors' ranges to what it met, and fills in
 * its report. `coefficients` are the plant's, for the task. */
phorl_status phorl_policy_gradient(const phorl_world *world, const double *coefficients,
                                   const phorl_gradient_settings *settings,
                                   const phorl_options *options, phorl_policy *policy,
                                   phorl_error *error);

#endif
