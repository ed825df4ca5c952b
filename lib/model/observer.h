/* Following a plant's readings with the model, to estimate its states.
 *
 *     surprise         = reading - prediction
 *     measured state   = prediction + trust * surprise
 *     unmeasured state = prediction + gain * trust * surprise
 *
 * The prediction is the physics, with the filter's linear map if the model has one. Less than full
 * trust filters out sensor noise.
 *
 * These gains suit an estimate that has settled. A first guess may be far off, so copies of the
 * estimate, each begun with one unmeasured state nudged, run in the lanes beside it. They show what
 * another beginning would have predicted, and recursive least squares corrects the beginning. */
#ifndef PHORL_MODEL_OBSERVER_H
#define PHORL_MODEL_OBSERVER_H

#include "model/model.h"
#include "plant/physics.h"

/* What readings do once a window's warm-up is over. */
typedef enum phorl_observing {
    PHORL_FOLLOWS,
    PHORL_SHOOTS, /* they only revise a beginning that had no warm-up */
    PHORL_COASTS  /* nothing */
} phorl_observing;

/* One thread's workspace. It follows several trajectories, each in `copies` adjacent lanes. */
typedef struct phorl_observer {
    const phorl_model *model;
    phorl_stepper stepper;
    phorl_binding feedthrough;
    phorl_track track; /* the estimates; time 0 is the latest */
    int copies;
    phorl_observing observing;
    const phorl_sensing *sensing; /* these two are the model's, unless a fit is trying others */
    const double *gain;
    double volume;  /* sums the logarithms of the factors by which surprises were made smaller */
    double *labs;   /* [states] lab values for the next call of phorl_observer_estimate, or NaN */
    double *mapped; /* [measured][PHORL_TILE] */
    /* The rest are [gauges][PHORL_TILE]. */
    double *surprises; /* NaN without a reading */
    double *unrest;    /* the variance of the last surprise, over that of a settled estimate's */
    double *fed;       /* the part of an output's reading that its own row's moves made */
} phorl_observer;

/* The samples from `start` on, gaps included. The first `warmup` only settle the estimate. */
typedef struct phorl_window {
    const phorl_segment *segment; /* that holds the start */
    size_t start, warmup, steps;
    size_t first_surprise; /* the row of the surprises where this window's go */
} phorl_window;

/* Uses the model's best coefficients. The caller checks the arena for failure. */
phorl_observer phorl_observer_create(const phorl_model *model, phorl_arena *arena);

/* How many trajectories an observer follows at once. */
static inline size_t phorl_observer_room(const phorl_observer *observer)
{
    return (size_t)(PHORL_TILE / observer->copies);
}

/* Writes the states of the track's time 1, from its time 0. */
void phorl_observer_predict(phorl_observer *observer);

/* Follows as many windows as there is room for. Writes surprises [rows][gauges], which are 0 where
 * there is no reading, and the estimates of `completed`, which is the log; either may be NULL. */
void phorl_observer_follow(phorl_observer *observer, const phorl_log *log,
                           const phorl_window *windows, int count, double *surprises,
                           phorl_log *completed);

/* The runtime's estimator, with an observer as its context. It is called for every sample, and
 * fills in the unmeasured states of `now`, the last row of a history. Lane 0 of the observer's
 * track then holds the estimates of all the states. */
void phorl_observer_estimate(void *context, double *now, bool first);

void phorl_observer_forget_labs(const phorl_observer *observer);

/* Whether the estimate is carried into this segment, over a short gap, from the one before. */
bool phorl_continues(const phorl_log *log, const phorl_segment *segment);

#endif
