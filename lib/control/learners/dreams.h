/* Imagined transitions: episodes of the exploring actor in the model's world. */
#ifndef PHORL_CONTROL_LEARNERS_DREAMS_H
#define PHORL_CONTROL_LEARNERS_DREAMS_H

#include "control/learners/method.h"
#include "model/doubt.h"

typedef struct phorl_dream_counts {
    double steps, halts;
} phorl_dream_counts;

typedef struct phorl_dreams {
    const phorl_scribe *scribe;
    const phorl_method *method;
    phorl_pessimism pessimism;
    phorl_gauge gauge;
    uint64_t seed;
    phorl_rollout *rollouts;         /* [workers] borrowed */
    struct phorl_sleeper *sleepers;  /* [workers] */
    uint64_t tiles;                  /* of episodes, so far */
    phorl_dream_counts all, settled; /* so far, and when the caller last cared to note it */
} phorl_dreams;

/* Equips dreams whose fields up to the rollouts are set. The caller checks the arena for failure.
 */
void phorl_dreams_equip(phorl_dreams *dreams, const phorl_model *model, phorl_arena *arena);

/* Adds `tiles` tiles of episodes to the buffer. */
void phorl_dream(phorl_dreams *dreams, int tiles, phorl_buffer *buffer);

#endif
