/* What the logged episodes would have been under another controller.
 *
 * A juror is one member of a model that the policy was not trained on. Whatever it cannot explain
 * of a logged step is taken as that step's disturbance, and happens again in the replay. Logged
 * moves would therefore reproduce the log, and only the juror's idea of a change of moves matters.
 */
#ifndef PHORL_ASSESS_REPLAY_H
#define PHORL_ASSESS_REPLAY_H

#include "control/actor.h"
#include "model/forecaster.h"
#include "model/noise.h"
#include "model/survey.h"

/* The windows of the log that are replayed. A short log's windows are scored in several parts, so
 * that there are enough units to tell chance from gain. */
typedef struct phorl_case {
    const phorl_log *log;
    phorl_runs windows;
    int length, parts;
    size_t units;          /* windows * parts */
    double halting_reward; /* for the steps that a trip cuts off: below any in the log */
    double worst_reward;   /* a replay that runs away earns no less than this */
} phorl_case;

typedef struct phorl_conduct {
    const phorl_policy *policy; /* NULL for the logged moves, which leave the log as it is */
    /* Adds the logged moves' departures from the policy's, and meets other disturbances than the
     * logged ones: for a clone, that is the logged operation on another day. */
    bool imitates;
    bool holds_usual; /* in place of the policy's moves */
    /* Offsets [schedule_rows][actions] to add to the moves, over and over. */
    const double *schedule;
    size_t schedule_rows;
} phorl_conduct;

/* Sums over one juror's replays. */
typedef struct phorl_record {
    double *rewards, *steps; /* [units] */
    double *violations;      /* [limits] steps */
    double *inherited;       /* [limits] of those, the ones in an unbroken run from the start */
    double trips, unknown;   /* windows; steps */
} phorl_record;

/* One thread's workspace. */
typedef struct phorl_replayer {
    const phorl_case *hearing;
    phorl_forecaster forecaster;
    int member;
    phorl_noise noise;
    phorl_binding task;
    phorl_track logged, replayed; /* the estimates */
    phorl_track read, seen;       /* the same two, as the sensors have them */
    double *disturbances;         /* [length][states, then the reward][PHORL_TILE] */
    double *spare;                /* a row */
    bool *inside; /* [PHORL_TILE][limits] whether a lane has kept a limit at any step so far */
    size_t tile;
    int steps[PHORL_TILE]; /* in each lane's window */
    int reach[PHORL_TILE]; /* of its replay: further, where a batch may now take longer */
} phorl_replayer;

/* The caller checks the arena for failure. `depth` is the most history that a driver needs. */
phorl_case phorl_case_create(const phorl_model *model, const phorl_log *log, phorl_arena *arena);
phorl_record phorl_record_create(const phorl_case *hearing, const phorl_plant *plant,
                                 phorl_arena *arena);
phorl_replayer phorl_replayer_create(const phorl_case *hearing, const phorl_model *model,
                                     int member, int depth, phorl_arena *arena);

/* Loads a tile of the windows, and works out its disturbances. */
void phorl_replayer_load(phorl_replayer *replayer, size_t tile);

/* Adds the loaded tile's replay to the record. `actor` is the driver's policy's, if it has one. */
void phorl_replay(phorl_replayer *replayer, const phorl_conduct *driver, phorl_actor *actor,
                  phorl_record *record);

#endif
