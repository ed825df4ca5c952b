/* A policy: a network and a linear map from recent history to the actions. */
#ifndef PHORL_CONTROL_POLICY_H
#define PHORL_CONTROL_POLICY_H

#include "model/model.h"
#include "runtime/drift.h"

enum { PHORL_LONGEST_FORESIGHT = 40 };

typedef struct phorl_policy {
    phorl_arena arena; /* owns the policy itself too */
    const phorl_plant *plant;
    phorl_history history;
    phorl_features features;
    int depth; /* rows of history that a step needs; at least 1 */
    phorl_net net, linear;
    size_t weight_count;
    float *weights;            /* the network's, then the linear map's */
    phorl_sensor *sensors;     /* [observations] */
    phorl_actuator *actuators; /* [actions] */
    json_t *report;

    double *coefficients; /* the plant's, for its limits */
    int projects;         /* onto the linear limits; a policy of format version 1 does not */
    int foresight;        /* steps for which the other limits are foreseen; 0 if they are not */
    double *limit_noise;  /* [foresight][foreseen comparisons] the spread of a forecast's errors */
    phorl_drift_rule drift;          /* its pace is 0 if drift is not followed */
    struct phorl_strategy *strategy; /* NULL unless this is a planner */
} phorl_policy;

static inline bool phorl_policy_foresees(const phorl_policy *policy)
{
    return policy->foresight > 0 && policy->plant->policy.filter == PHORL_ON;
}

/* All weights are zero, and nothing is scaled yet. The plant must outlive the policy. */
phorl_status phorl_policy_create(const phorl_plant *plant, phorl_history history,
                                 phorl_widths hidden, phorl_policy **policy, phorl_error *error);

/* At least `history`, and as much as the plant's own lags and rate limits need. */
phorl_history phorl_least_history(const phorl_plant *plant, phorl_history history);

/* The same, and as much as noisy sensors need. */
phorl_history phorl_policy_history(const phorl_plant *plant, phorl_history history);

/* Borrows the policy's arrays. */
phorl_runtime phorl_policy_runtime(const phorl_policy *policy);

/* Saves `*policy`, or creates and loads it if it is NULL. */
void phorl_policy_archive(const phorl_plant *plant, phorl_policy **policy, phorl_archive *archive);

void phorl_policy_destroy(phorl_policy *policy);

typedef struct phorl_recipe {
    phorl_algorithm algorithm;
    int steps;          /* or PHORL_AUTO */
    const bool *pinned; /* [actions] to be left at their usual values; or NULL */
} phorl_recipe;

/* train.c: a policy for a fitted model, from its completed log. */
phorl_status phorl_policy_train(const phorl_model *model, const phorl_log *log, phorl_recipe recipe,
                                const phorl_options *options, phorl_policy **policy,
                                phorl_error *error);

phorl_status phorl_check_trainable(const phorl_plant *plant, phorl_error *error);

/* controller.c: the policy as deployed. The model estimates the unmeasured states. */
phorl_status phorl_controller_open(const phorl_model *model, const phorl_policy *policy,
                                   phorl_controller **controller, phorl_error *error);

/* A step on one lane of a track's current row, whose moves it writes. `first` resets. `columns` are
 * the track's for each of the plant's, or NULL if they are the same. Returns `known`. */
bool phorl_controller_drive(phorl_controller *controller, bool first, const int *columns, int width,
                            double *lane);

#endif
