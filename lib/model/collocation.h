/* Points at which laws are trained for and measured: logged rows, and rows from all over the
 * operating envelope. */
#ifndef PHORL_MODEL_COLLOCATION_H
#define PHORL_MODEL_COLLOCATION_H

#include "model/forecaster.h"
#include "model/survey.h"

/* A variable's declared range; or else the log's, three times as wide, and stretched to its limits
 * and, both ways, as far as a nearby bound. Either stays within the bounds that the laws set. */
void phorl_envelope_of(const phorl_quantity *quantity, const phorl_profile *profile, double *low,
                       double *high);

typedef struct phorl_collocation {
    const phorl_model *model;
    const phorl_log *log;
    const phorl_profile *profiles;
    phorl_places places;
    uint64_t key;
} phorl_collocation;

/* Fills one lane up to time 0. A point depends only on the key and its index. */
void phorl_collocation_load(const phorl_collocation *points, size_t index, bool outside,
                            const phorl_track *track, int lane);

/* In spreads of the variable. */
#define PHORL_NUDGE 0.05

/* One thread's means of evaluating the laws. A step is taken from each point as it is, called
 * variant 0, and after a nudge in each direction d of a slope, called variant d + 1. */
typedef struct phorl_examiner {
    phorl_forecaster forecaster;
    phorl_binding residuals;
    phorl_track track; /* to load the points into */
    int variants;
    double nudges[PHORL_MAX_DIRECTIONS];
    double unnudged[PHORL_TILE];
    double *next;     /* [variants] rows */
    double *furthest; /* [states] a longer step than this is the integrator's blowing up */
} phorl_examiner;

/* The caller checks the arena for failure. */
phorl_examiner phorl_examiner_create(const phorl_collocation *points, phorl_arena *arena);

/* Nudges the row `now` into a variant, and back again before the next one. */
void phorl_examiner_nudge(phorl_examiner *examiner, int variant, double *now);
void phorl_examiner_restore(const phorl_examiner *examiner, int variant, double *now);

/* Follows a step from `now`. Where the physics blew up, the next states become NaN. */
void phorl_examiner_screen(const phorl_examiner *examiner, int member, double *now);

/* The residuals [parts] of one member's steps from the track. */
const double *const *phorl_examine(phorl_examiner *examiner, int member);

static inline double phorl_violation(const phorl_laws *laws, int part, double residual)
{
    return laws->parts[part].equality ? fabs(residual) : residual < 0 ? 0 : residual;
}

#endif
