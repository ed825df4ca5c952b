/* SPDX-License-Identifier: MIT
 *
 * An estimate of how far the plant has moved from the model.
 *
 * The plant is taken to be the model with its states and actions shifted by constants. The policy
 * and the model see the history less the shift, and the actions' shift is added to each move. The
 * model's mean surprise over a block of samples moves the shift, until no surprise is left. The
 * policy is then at rest where it was trained to be, however rough the map from one to the other.
 * Surprises follow the moves that were really applied, so a saturated action winds nothing up.
 *
 * A state's surprises are ignored until a CUSUM test finds them biased. They then count for much,
 * and for less with each block, as in a running mean, until the test finds a bias again. */
#ifndef PHORL_DRIFT_H
#define PHORL_DRIFT_H

#include "runtime.h"

enum { PHORL_DRIFT_BLOCK = 8 };

typedef struct phorl_drift_rule {
    int count;       /* of the surprises: one for each measured state */
    int shifted;     /* the first so many columns: the states and the actions */
    int lags;        /* of the model; the history must be deeper than this by a block */
    double pace;     /* the most of a surprise that one block corrects */
    double *spreads; /* [count] of a block's mean surprise, while the plant is as it was logged */
    double *map;     /* [shifted][count] the shift that takes each surprise away */
    double *bounds;  /* [shifted] on the shift's size */
} phorl_drift_rule;

/* What is known of one state's surprises. A zeroed watch knows nothing. */
typedef struct phorl_watch {
    double evidence[2]; /* that they are high, and that they are low */
    int blocks[2];      /* over which it has gathered */
    double gain;
} phorl_watch;

/* The caller supplies the memory and the model. */
typedef struct phorl_drift {
    phorl_drift_rule rule;
    /* Writes means [count], of each measurement less its prediction, over the block of steps that
     * ends at the row `now`. `turn` counts the calls, so that members can take turns. */
    void (*surprise)(void *context, const double *now, unsigned turn, double *means);
    void *context;
    double *shift;        /* [shifted] */
    double *view;         /* laid out as the history */
    double *means;        /* [count] */
    phorl_watch *watches; /* [count] */
    bool active;          /* the shift may differ from zero */
    int wait;             /* samples until the next block is whole */
    unsigned turn;
} phorl_drift;

void phorl_drift_reset(phorl_drift *drift);

/* The last row of the history as the model sees it. Until the shift is active, that is `now`. */
double *phorl_drift_view(const phorl_drift *drift, const phorl_runtime *runtime, double *now);

/* Follows the estimate of each known sample. `first` says that the history begins here. */
void phorl_drift_update(phorl_drift *drift, const phorl_runtime *runtime, double *now, bool first);

#endif
