/* Episodes of a benchmark process, one in each lane.
 *
 * `truth` and `seen` are the current rows of two tracks: what is, and what the sensors say. What
 * is drawn at random depends only on the seed, the episode and the time, so that two controllers
 * meet the same starts, signals and noise. */
#ifndef PHORL_PLANT_SIMULATOR_H
#define PHORL_PLANT_SIMULATOR_H

#include "plant/physics.h"

typedef struct phorl_simulator {
    const phorl_plant *plant;
    int depth; /* of the tracks */
    phorl_stepper stepper;
    phorl_binding moves, *sources;
    uint64_t keys[PHORL_TILE];
} phorl_simulator;

/* Checks that the plant is a process, and chooses its sub-steps on a trial run. */
phorl_status phorl_simulator_calibrate(const phorl_plant *plant, phorl_substeps *substeps,
                                       phorl_error *error);

/* The same, but only as fine as a search for a policy needs. */
phorl_status phorl_simulator_calibrate_roughly(const phorl_plant *plant, phorl_substeps *substeps,
                                               phorl_error *error);

/* `depth` is at least the plant's, and at least 1. The caller checks the arena for failure. */
phorl_simulator phorl_simulator_create(const phorl_plant *plant, phorl_substeps substeps, int depth,
                                       phorl_arena *arena);

/* Fills time 0 and the history before it. */
void phorl_simulator_start(phorl_simulator *simulator, uint64_t seed, size_t first_episode,
                           double *truth, double *seen);

/* Writes the operator's move into `seen`. */
void phorl_simulator_operate(phorl_simulator *simulator, int time, bool dither, double *seen);

/* Applies the actions in `seen`, within their ranges and rates, and fills the next rows. */
void phorl_simulator_step(phorl_simulator *simulator, int time, double *truth, double *seen);

/* Adds the adjoint of that step to `adjoint`, the current row of the one adjoint track. */
void phorl_simulator_adjoint(phorl_simulator *simulator, int time, const double *truth,
                             double *adjoint);

#endif
