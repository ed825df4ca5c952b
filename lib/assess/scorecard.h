/* What each driver achieved on the same episodes of a process, and the report that compares them.
 */
#ifndef PHORL_ASSESS_SCORECARD_H
#define PHORL_ASSESS_SCORECARD_H

#include "assess/targets.h"
#include "assess/trial.h"
#include "base/statistics.h"

/* The logged operation is the operator with its dither. */
typedef enum phorl_driver {
    PHORL_BY_LOGGED,
    PHORL_BY_OPERATOR,
    PHORL_BY_POLICY,
    PHORL_BY_BEST,
    PHORL_DRIVERS
} phorl_driver;

typedef struct phorl_record {
    double *returns;       /* [episodes] */
    double *lost;          /* [episodes] steps after a trip */
    phorl_tally *errors;   /* [states] from the target */
    double *retreats;      /* [states] steps that led away from the target */
    phorl_tally *excesses; /* [limits] in the steps outside */
    double *travel;        /* [actions] */
    double steps, trips, unknown;
} phorl_record;

typedef struct phorl_scorecard {
    const phorl_plant *process;
    phorl_targets targets;
    phorl_record records[PHORL_DRIVERS];
    double worst_reward;
} phorl_scorecard;

/* The caller checks the arena for failure. */
phorl_scorecard phorl_scorecard_create(const phorl_plant *process, phorl_arena *arena);

/* Enters the step that the trial has just taken, whose task outputs are `task`. */
void phorl_scorecard_enter(phorl_scorecard *card, phorl_driver who, const phorl_trial *trial,
                           const double *const *task, size_t first_episode);

/* Without the best, there is no score. */
void phorl_scorecard_report(const phorl_scorecard *card, json_t *report);

#endif
