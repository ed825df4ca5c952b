/* The stages of a fit, and what they share. A diagnosis reads a fit that has only begun. */
#ifndef PHORL_MODEL_FITTING_H
#define PHORL_MODEL_FITTING_H

#include "model/regression.h"
#include "model/survey.h"

/* One member's data. Members that share their coefficients share the examples too. */
typedef struct phorl_lesson {
    phorl_examples train, held;
    uint32_t *sample; /* [train.count] the bootstrap sample of rows */
} phorl_lesson;

/* The caller fills in the first five fields. */
typedef struct phorl_fitting {
    phorl_model *model;
    phorl_log *log;
    const phorl_options *options;
    phorl_error *error;
    phorl_arena *arena; /* freed when the fit ends */
    const char *stage;  /* what progress calls the networks' training, or NULL */
    phorl_split split;
    phorl_profile *profiles; /* [width] of the training pieces */
    bool pads_history;       /* rows too early for the residual's history are learned from too */
    bool doubts_moves;     /* the linear path drops no action, so that members show all doubt of its
                              effect */
    double feedback;       /* the largest share of a move's variance that answered the plant */
    bool multi_step;       /* the physics was fitted to free runs */
    phorl_lesson *lessons; /* [members] */
    struct phorl_calibration *calibration; /* NULL if there is nothing to fit in the physics */
    double *trusts;                        /* [measured] under which the physics was fitted */
    double *spreads;                       /* [targets] of a filtered model's surprises */
} phorl_fitting;

/* fit.c. The beginning is all that comes before a network: the split, the physics, the history, the
 * linear path and the check of the laws. It completes the log, as phorl_model_complete does. */
phorl_status phorl_fit_begin(phorl_fitting *fitting);
phorl_status phorl_fit_finish(phorl_fitting *fitting);

/* spikes.c */
phorl_status phorl_mend_spikes(const phorl_fitting *fitting);

/* feedback.c. Weak feedback biases a fit to free runs little, but they decide nothing else unless
 * there is none. */
#define PHORL_WEAK_FEEDBACK 0.05
#define PHORL_NO_FEEDBACK 0.01
phorl_status phorl_look_for_feedback(phorl_fitting *fitting);

/* calibrate.c: fits the parameters, learned terms and observer, and chooses the sub-steps. */
phorl_status phorl_calibrate(phorl_fitting *fitting);

/* Fits the gains and `trusts` afresh, for an observer that has got a linear map since. */
phorl_status phorl_recalibrate_observer(const phorl_fitting *fitting);

/* After the model's physics has changed: sub-steps, estimates, the check for NaN, profiles. */
phorl_status phorl_refresh(phorl_fitting *fitting);

/* After its observer has changed: estimates and profiles. */
phorl_status phorl_estimate_again(phorl_fitting *fitting);

/* learned.c: scales each learned term to its arguments and its effect, and draws its weights. */
phorl_status phorl_start_learned(phorl_fitting *fitting);

/* Each learned term's arguments, one after another. The caller checks the arena for failure. */
phorl_tally *phorl_tally_arguments(const phorl_model *model, const phorl_log *log,
                                   phorl_places places, phorl_arena *arena);

/* Under a filter, the next reading is not what a step from the estimates is asked to predict. */
typedef enum phorl_targets {
    PHORL_STEP_TARGETS,   /* the reading, less what is left of the last one's error */
    PHORL_LASTING_TARGETS /* the observer's prediction, and the lasting part of its surprise */
} phorl_targets;

/* examples.c. Loads a tile of transitions from the estimates, with targets as the next states. */
int phorl_load_targets(const phorl_model *model, const phorl_track *track, const phorl_log *log,
                       phorl_places places, size_t tile, phorl_targets targets);

/* A member's bootstrap sample [count] of as many rows. */
void phorl_draw_sample(const phorl_model *model, int member, uint32_t *sample, size_t count);

/* `model` is the fitting's own, or a trial with another history. */
phorl_status phorl_standardise(const phorl_fitting *fitting, phorl_model *model);
phorl_status phorl_gather_examples(const phorl_fitting *fitting, const phorl_model *model, int set,
                                   phorl_places places, phorl_targets targets, phorl_arena *arena,
                                   phorl_examples *examples);

/* history.c. The longest leaves most transitions usable, and enough of them for each feature. */
phorl_history phorl_longest_history(const phorl_fitting *fitting);
double phorl_history_margin(const phorl_model *model, double rows);
phorl_status phorl_choose_history(phorl_fitting *fitting, phorl_history *history);

/* linear.c: fits each member's linear map, and rescales the targets to the size of what it leaves.
 */
phorl_status phorl_fit_linear(const phorl_fitting *fitting, const phorl_lesson *lessons);

/* The features that a target's map uses, after the Gram matrix's column `constant`. */
void phorl_choose_regressors(const phorl_model *model, const phorl_gram *gram, int constant,
                             int target, bool doubts_moves, phorl_regression *regression);

/* sensors.c: makes the model a filtered one, with its members' linear maps, if that suits the log.
 */
phorl_status phorl_fit_sensors(phorl_fitting *fitting);
phorl_status phorl_fit_filtered_maps(const phorl_fitting *fitting);

/* What the linear map leaves has this root mean square, which the variance bounds suit. */
#define PHORL_REMAINDER_SIZE (1.0 / 3)

/* residual.c */
phorl_status phorl_train_residual(const phorl_fitting *fitting, const phorl_lesson *lessons);

/* prune.c */
phorl_status phorl_prune_residual(const phorl_fitting *fitting);
void phorl_drop_residual(const phorl_model *model);

/* merit.c */
phorl_status phorl_weigh_residual(const phorl_fitting *fitting, bool *merited);

/* unroll.c: sets `changed` if any member gains from it. */
phorl_status phorl_unroll_residual(const phorl_fitting *fitting, bool *changed);

/* law_checks.c: names the laws that the log contradicts, and stops enforcing them. Then, once all
 * is fitted, measures each law on fresh points. */
phorl_status phorl_check_laws(const phorl_fitting *fitting);
phorl_status phorl_audit_laws(const phorl_fitting *fitting);

/* corrector.c */
phorl_status phorl_train_corrector(const phorl_fitting *fitting);

/* uncertainty.c: the noise, the offsets and the threshold. */
phorl_status phorl_measure_uncertainty(const phorl_fitting *fitting);

#endif
