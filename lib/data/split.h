/* Dividing a log's transitions between training and held-out checks. */
#ifndef PHORL_DATA_SPLIT_H
#define PHORL_DATA_SPLIT_H

#include "data/log.h"

#include <stdint.h>

/* More held-out transitions than this cost time and tell nothing new. */
enum { PHORL_MOST_HELD = 20000 };

/* Pieces of the log's segments, in order, each with at least one transition. Every transition is
 * in exactly one piece, so a piece's last row may be another's first. */
typedef struct phorl_split {
    size_t train_count, held_count;
    phorl_segment *train, *held;
} phorl_split;

/* Holds out whole episodes if there are ten or more and none dominates; otherwise up to five time
 * blocks, spread over the log. Both sides get a transition, or the log is refused. */
phorl_status phorl_log_split(const phorl_log *log, double held_share, uint64_t seed,
                             phorl_arena *arena, phorl_split *split, phorl_error *error);

#endif
