/* A fitted model as a world. Episodes start at rows of the log and replay its inputs; each tile
 * follows one member, with noise drawn from the fit's errors. The last member and the held-out
 * rows are kept for judging. */
#ifndef PHORL_CONTROL_IMAGINATION_H
#define PHORL_CONTROL_IMAGINATION_H

#include "control/variety.h"
#include "control/world.h"

typedef struct phorl_imagination {
    const phorl_model *model;
    const phorl_log *log;
    phorl_places train, held;
    phorl_places beginnings; /* of the episodes in `train` */
    phorl_places held_beginnings;
    double beginning_rate;         /* how many there are to each transition of `train` */
    const phorl_profile *profiles; /* [width] of the whole log */
    phorl_variety variety;
} phorl_imagination;

phorl_status phorl_imagination_init(phorl_imagination *imagination, const phorl_model *model,
                                    const phorl_log *log, phorl_arena *arena, phorl_error *error);

phorl_world phorl_imagination_world(const phorl_imagination *imagination);

/* horizon.c: the samples that the task's slowest state takes to go 63% of its way after a step in
 * the actions. */
phorl_status phorl_response_time(const phorl_imagination *imagination, phorl_arena *arena,
                                 int *samples, phorl_error *error);

#endif
