/* What a log shows of its plant when there is no plant file to go by. */
#ifndef PHORL_DATA_SKETCH_H
#define PHORL_DATA_SKETCH_H

#include "data/log.h"

typedef struct phorl_sketched {
    const char *header; /* or its tag, or a dataset's name for it */
    const char *unit;   /* from a row of units, or NULL */
    const char *doubt;  /* why it should be no variable, or NULL */
    bool is_action;
} phorl_sketched;

typedef struct phorl_sketch {
    phorl_log_settings settings; /* those given, and those that the file needs */
    double spacing;              /* the usual seconds between rows; 0 if there is no time */
    double longest_step;         /* 0 unless the log seems to record only changes */
    bool has_reward;
    int count;
    phorl_sketched *columns;
} phorl_sketch;

/* The sketch comes zeroed, but for the settings that are given. */
phorl_status phorl_sketch_csv(const char *path, int threads, phorl_arena *arena,
                              phorl_sketch *sketch, phorl_error *error);
phorl_status phorl_sketch_dataset(const char *path, phorl_arena *arena, phorl_sketch *sketch,
                                  phorl_error *error);

#endif
