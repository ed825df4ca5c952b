/* Episodes of a benchmark process under some controller, a tile at a time. */
#ifndef PHORL_ASSESS_TRIAL_H
#define PHORL_ASSESS_TRIAL_H

#include "control/policy.h"
#include "plant/simulator.h"

/* One thread's workspace. Its tracks hold one step, and are rewound as time passes. */
typedef struct phorl_trial {
    phorl_simulator simulator;
    phorl_binding task;
    phorl_track truth, seen;
    int time;
    bool running[PHORL_TILE]; /* until the episode trips, or its batch ends */
} phorl_trial;

/* `depth` is the history that the controller needs. The caller checks the arena for failure. */
phorl_trial phorl_trial_create(const phorl_plant *process, phorl_substeps substeps, int depth,
                               phorl_arena *arena);

void phorl_trial_start(phorl_trial *trial, uint64_t seed, size_t first_episode);

/* Applies the actions in the current row of `seen`, and gives the step's task outputs. Refuses a
 * process whose state stops being a number. */
phorl_status phorl_trial_step(phorl_trial *trial, const double *const **task, phorl_error *error);

/* Follows a step: ends the episodes that tripped or finished, and makes the next row the current
 * one. */
void phorl_trial_advance(phorl_trial *trial);

/* best.c: the best policy that can be found with the process's true equations and state. */
phorl_status phorl_find_best(const phorl_plant *process, const phorl_options *options,
                             phorl_policy **best, phorl_error *error);

/* closed_loop.c: a policy on a process, beside the operator and the best. */
phorl_status phorl_assess_closed_loop(const phorl_model *model, const phorl_policy *policy,
                                      const phorl_plant *process, const phorl_options *options,
                                      json_t *report, phorl_error *error);

#endif
