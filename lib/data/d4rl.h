/* What the reader and the writer of D4RL's flat layout agree on. */
#ifndef PHORL_DATA_D4RL_H
#define PHORL_DATA_D4RL_H

#include "data/log.h"

typedef enum phorl_d4rl_array {
    PHORL_D4RL_OBSERVATIONS,
    PHORL_D4RL_ACTIONS,
    PHORL_D4RL_REWARDS,
    PHORL_D4RL_NEXT,
    PHORL_D4RL_TERMINALS,
    PHORL_D4RL_TIMEOUTS,
    PHORL_D4RL_EPISODES, /* these two are phorl's own: they tell a gap from an episode's end */
    PHORL_D4RL_SAMPLES,
    PHORL_D4RL_LABS, /* and these two hold any lab values */
    PHORL_D4RL_NEXT_LABS,
    PHORL_D4RL_ARRAYS
} phorl_d4rl_array;

extern const char *const phorl_d4rl_names[PHORL_D4RL_ARRAYS];

/* Attributes: of the observations and actions, and of the file. */
#define PHORL_D4RL_VARIABLES "variables"
#define PHORL_D4RL_SAMPLE_TIME "sample_seconds"
#define PHORL_D4RL_VERSION "phorl_format_version"

enum { PHORL_D4RL_LATEST = 1 };

/* Lists the schema's columns that belong in an array, in their order there, and returns their
 * number. An optional column is left out unless `present` is NULL or has it. */
int phorl_d4rl_columns(const phorl_log_schema *schema, phorl_d4rl_array array, const bool *present,
                       int *columns /* [width] */);

#endif
