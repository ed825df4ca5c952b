/* The separate pieces of evidence that a verdict rests on. */
#ifndef PHORL_ASSESS_EVIDENCE_H
#define PHORL_ASSESS_EVIDENCE_H

#include "assess/replay.h"

/* A reward per step, with its 90% interval. */
typedef struct phorl_gain {
    double estimate, low, high;
} phorl_gain;

/* The caller fills in the first seven fields. To judge the clone, make it the policy too. */
typedef struct phorl_inquiry {
    const phorl_model *model;
    const phorl_policy *policy, *clone;
    const phorl_log *log;     /* the model's, completed */
    const bool *identifiable; /* [actions] */
    const phorl_options *options;
    phorl_error *error;
    phorl_arena *arena;
    const phorl_profile *profiles; /* [width] */
    int response;                  /* samples that the plant takes to answer a move */
} phorl_inquiry;

/* jury.c: replays by members that the policy was not trained on. */
typedef struct phorl_findings {
    int jurors;
    phorl_gain over_log, over_clone;
    phorl_gain held_out; /* over the log, on the episodes that training did not start from */
    phorl_gain misfit;   /* the logged operation as the jury simulates it, less the real one */
    double logged_reward;
    double *violations, *logged_violations; /* [limits] shares of the steps */
    double *unavoidable; /* [limits] of those, the part while leaving a start that was outside */
    double trips, logged_trips; /* shares of the windows */
    double unknown;             /* share of the steps */
} phorl_findings;

phorl_status phorl_hear_jury(const phorl_inquiry *inquiry, phorl_findings *findings);

/* fitted_q.c: the gain over the log with no model at all; NaN for a large plant or a short log. */
phorl_status phorl_fitted_q_gain(const phorl_inquiry *q, phorl_gain *gain, bool *too_short);

/* effects.c: each action's lasting effect in the model, or its push on the next sample if that is
 * whole, as a multiple of that in the physics; NaN where the physics has none. */
phorl_status phorl_compare_effects(const phorl_inquiry *q, double *ratios);

/* plant_test.c: a header and rows of moves that would excite the plant within its limits. */
phorl_status phorl_design_plant_test(const phorl_inquiry *q, size_t rows, json_t *table);

/* verdict.c */
phorl_status phorl_judge(phorl_inquiry inquiry, json_t *report);

#endif
