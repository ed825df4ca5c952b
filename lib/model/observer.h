/* Following a log with the physics, to estimate what is not measured.
 *
 *     surprise = measurement - predicted measurement
 *     measured state   = predicted + trust * surprise
 *     unmeasured state = predicted + gain * trust * surprise
 *
 * The model itself trusts measurements fully. Less trust filters out sensor noise, which keeps the
 * noise from biasing fitted parameters. */
#ifndef PHORL_MODEL_OBSERVER_H
#define PHORL_MODEL_OBSERVER_H

#include "model/model.h"
#include "plant/physics.h"

/* One thread's workspace. */
typedef struct phorl_observer {
    phorl_stepper stepper;
    phorl_track track;
    double *predicted;   /* [states][PHORL_TILE] */
    const double *trust; /* [measured], or NULL for 1 */
    const double *gain;  /* [hidden][measured] */
} phorl_observer;

/* The transitions from `start` on. The first `warmup` of them only settle the estimate. */
typedef struct phorl_window {
    phorl_place start;
    size_t warmup, steps;
    size_t first_surprise; /* the row of the surprises where this window's go */
} phorl_window;

/* Uses the model's best coefficients and its gain. The caller checks the arena for failure. */
phorl_observer phorl_observer_create(const phorl_model *model, phorl_arena *arena);

/* Follows up to PHORL_TILE windows. Writes surprises [rows][measured], and the unmeasured states of
 * `completed`, which has the log's shape; either may be NULL. */
void phorl_observer_follow(phorl_observer *observer, const phorl_log *log,
                           const phorl_window *windows, int lanes, double *surprises,
                           phorl_log *completed);

/* The runtime's estimator, with an observer as its context. `now` is the last row of a history at
 * least plant->depth + 1 deep. */
void phorl_observer_estimate(void *context, double *now, bool first);

#endif
