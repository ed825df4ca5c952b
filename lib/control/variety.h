/* A short log shows a few of the beginnings and set points that a plant meets, and a policy would
 * learn those by heart. Training moves them about, the more so the fewer there are. */
#ifndef PHORL_CONTROL_VARIETY_H
#define PHORL_CONTROL_VARIETY_H

#include "model/survey.h"

typedef struct phorl_variety {
    const phorl_plant *plant;
    const phorl_log *log;
    phorl_places rows;
    double *beginning_spreads; /* [states] */
    double setpoint_spread;    /* as a share of the difference between two logged ones */
    bool few_setpoints;
} phorl_variety;

/* The caller checks the arena for failure. */
phorl_variety phorl_variety_create(const phorl_plant *plant, const phorl_log *log,
                                   phorl_places rows, const phorl_profile *profiles,
                                   phorl_arena *arena);

/* Both change one lane of a track that was loaded from the log. */
void phorl_vary_beginning(const phorl_variety *variety, const phorl_track *track, int lane,
                          phorl_random *random);

/* Leaves alone those with a `range`. Returns the first time at which one steps, or 0. */
int phorl_vary_setpoints(const phorl_variety *variety, const phorl_track *track, int lane,
                         phorl_random *random);

#endif
