/* The replay buffer: the logged transitions, and after them a ring of imagined ones. */
#ifndef PHORL_CONTROL_LEARNERS_BUFFER_H
#define PHORL_CONTROL_LEARNERS_BUFFER_H

#include "control/learners/agent.h"
#include "model/regression.h"

typedef struct phorl_buffer {
    phorl_examples logged; /* rows as the agent lays them out */
    float *ring;           /* in the same table */
    size_t room;           /* of the ring */
    size_t imagined;       /* rows that were ever added to it */
} phorl_buffer;

/* With space for `logged` rows. The caller checks the arena for failure. */
phorl_buffer phorl_buffer_create(int width, size_t logged, size_t room, phorl_arena *arena);

/* The newest rows replace the oldest. */
void phorl_buffer_add(phorl_buffer *buffer, const phorl_examples *imagined);

/* The imagined rows. */
void phorl_buffer_keep(phorl_buffer *buffer, phorl_snapshot *snapshot);

/* Fills the agent's batch for its next update. A share `real` of it is logged, and `normals` is the
 * method's. */
void phorl_buffer_deal(const phorl_buffer *buffer, const phorl_agent *agent, double real,
                       int normals, uint64_t seed);

#endif
