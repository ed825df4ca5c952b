/* phorl: a hybrid model and a pessimistic controller, from plant logs and known physics.
 *
 * Every value is in the plant's own units, and every array is row-major. A function that creates
 * an object leaves NULL in its place if it fails, and every free function accepts NULL. An object
 * passed as const may be shared between threads; only one thread at a time may touch HDF5 files. */
#ifndef PHORL_PHORL_H
#define PHORL_PHORL_H

#include "phorl/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ---- Options ---- */

/* Called on the calling thread, with `done` from 0 to 1. Return false to cancel. */
typedef bool phorl_progress(void *context, const char *stage, double done);

/* Hears, as soon as it is known, something that the summary's notes will repeat. */
typedef void phorl_notice(void *context, const char *text);

/* All zeros, or a NULL pointer, gives the defaults. */
typedef struct phorl_options {
    uint64_t seed;
    int threads; /* 0 for every core; results do not depend on it */
    phorl_progress *progress;
    void *context; /* for both callbacks */
    phorl_notice *notice;
} phorl_options;

/* Frees a text that the library returned as `char *`. */
PHORL_API void phorl_text_free(char *text);

/* ---- Checkpoints ---- */

typedef struct phorl_checkpoint phorl_checkpoint;

/* Makes the options record the fitting, training and judging that they are passed to. `path` is
 * NULL for a new job, or a saved checkpoint: the same calls then go on from it, and give the bits
 * of an unbroken job. Other inputs are refused. Set the callbacks first, as this wraps them. The
 * options then serve one call at a time, until one is cancelled or the checkpoint is freed. */
PHORL_API phorl_status phorl_checkpoint_open(const char *path, phorl_options *options,
                                             phorl_checkpoint **checkpoint, phorl_error *error);

/* Call it after PHORL_CANCELLED, or between calls. */
PHORL_API phorl_status phorl_checkpoint_save(const phorl_checkpoint *checkpoint, const char *path,
                                             phorl_error *error);
PHORL_API void phorl_checkpoint_free(phorl_checkpoint *checkpoint);

/* ---- Plants ---- */

typedef struct phorl_plant phorl_plant;

/* `overrides` is NULL, or texts such as "model.members=7" followed by NULL. The path of an HDF5
 * dataset, in place of a plant file, gives its black box: every observation is a state, and the
 * reward is logged. */
PHORL_API phorl_status phorl_plant_load(const char *path, const char *const *overrides,
                                        phorl_plant **plant, phorl_error *error);
PHORL_API phorl_status phorl_plant_parse(const char *text, const char *const *overrides,
                                         phorl_plant **plant, phorl_error *error);
PHORL_API void phorl_plant_free(phorl_plant *plant);

/* The text of a plant file to start from, with a log's columns as its states. `overrides` may give
 * `sample_time` and the `log` settings. */
PHORL_API phorl_status phorl_plant_starter(const char *log, const char *const *overrides,
                                           const phorl_options *options, char **text,
                                           phorl_error *error);

typedef enum phorl_group {
    PHORL_STATES,
    PHORL_ACTIONS,
    PHORL_INPUTS,
    PHORL_SETPOINTS,
    PHORL_OBSERVATIONS, /* the measured states, then the inputs, then the set points */
    PHORL_PARAMETERS    /* those that have a `fit` range */
} phorl_group;

/* Names are in the plant file's order; past the last one, the name is NULL. */
PHORL_API int phorl_plant_count(const phorl_plant *plant, phorl_group group);
PHORL_API const char *phorl_plant_name(const phorl_plant *plant, phorl_group group, int index);

/* A point is the states, then the actions, then the inputs. */
typedef struct phorl_physics_batch {
    int count, states, width;
    const double *parameters; /* the PHORL_PARAMETERS */
    const double *points;     /* [count][width] */
} phorl_physics_batch;

/* Physics in C, for a plant file without rates or updates. Write NaN where it is undefined. */
typedef struct phorl_physics {
    /* Writes the states one sample later, next [count][states]. */
    void (*step)(void *context, const phorl_physics_batch *batch, double *next);
    /* Writes d next / d point, jacobian [count][states][width]. NULL for finite differences. */
    void (*jacobian)(void *context, const phorl_physics_batch *batch, double *jacobian);
    void *context;
    bool thread_safe; /* otherwise a plant or a run makes one call at a time */
} phorl_physics;

PHORL_API phorl_status phorl_plant_bind(phorl_plant *plant, const phorl_physics *physics,
                                        phorl_error *error);

/* A term of the shaped reward, in C. */
typedef struct phorl_term_callback {
    /* For the transitions from the batch's points to next [count][states], writes violations
     * [count]: positive where the term is broken. Its gradient comes from finite differences. */
    void (*violations)(void *context, const phorl_physics_batch *batch, const double *next,
                       double *violations);
    void *context;
    bool thread_safe; /* otherwise a plant or a run makes one call at a time */
} phorl_term_callback;

/* The plant file declares the term in `shaping.terms`, as `name: {callback: true}`. */
PHORL_API phorl_status phorl_plant_bind_term(phorl_plant *plant, const char *name,
                                             const phorl_term_callback *callback,
                                             phorl_error *error);

/* ---- Logs ---- */

typedef struct phorl_log phorl_log;

/* CSV or HDF5 files. A log is used only with the plant that it was read for. */
PHORL_API phorl_status phorl_log_read(const phorl_plant *plant, const char *const *paths, int count,
                                      const phorl_options *options, phorl_log **log,
                                      phorl_error *error);

/* From consecutive samples: columns [count] point to `rows` values each, and names [count] are
 * variables of the plant, "reward" or "episode". NaN marks a bad cell. */
PHORL_API phorl_status phorl_log_create(const phorl_plant *plant, const char *const *names,
                                        const double *const *columns, int count, size_t rows,
                                        phorl_log **log, phorl_error *error);

/* Runs a benchmark process under its operator until the log has `rows` rows. */
PHORL_API phorl_status phorl_log_collect(const phorl_plant *process, size_t rows,
                                         const phorl_options *options, phorl_log **log,
                                         phorl_error *error);

/* CSV if the path ends in ".csv", and otherwise HDF5 in D4RL's flat layout. */
PHORL_API phorl_status phorl_log_write(const phorl_plant *plant, const phorl_log *log,
                                       const char *path, const phorl_options *options,
                                       phorl_error *error);

/* Writes each row's shaped reward to rewards [rows], with NaN where no transition starts. Unless
 * `summary` is NULL it gets JSON: the log's summary, with an audit of the terms. */
PHORL_API phorl_status phorl_log_shape(const phorl_plant *plant, const phorl_log *log,
                                       double *rewards, const phorl_options *options,
                                       char **summary, phorl_error *error);

/* As phorl_log_write, with the rewards and the summary of phorl_log_shape. */
PHORL_API phorl_status phorl_log_write_shaped(const phorl_plant *plant, const phorl_log *log,
                                              const char *path, const phorl_options *options,
                                              char **summary, phorl_error *error);

PHORL_API size_t phorl_log_rows(const phorl_log *log);

/* JSON: what was read, kept and dropped. NULL if memory runs out. */
PHORL_API char *phorl_log_summary(const phorl_log *log);
PHORL_API void phorl_log_free(phorl_log *log);

/* ---- Diagnosis ---- */

/* JSON: what the physics explains and what it misses, and what the log can teach. No network is
 * trained. `test` is NULL, or a log that the physics is scored on in place of held-out rows. */
PHORL_API phorl_status phorl_diagnose(const phorl_plant *plant, const phorl_log *log,
                                      const phorl_log *test, const phorl_options *options,
                                      char **summary, phorl_error *error);

/* ---- Runs: a plant, its log, the fitted model and, once trained, a policy ---- */

typedef struct phorl_run phorl_run;

/* The run keeps its own copies. `test` is NULL, or a log that is scored and guides nothing. */
PHORL_API phorl_status phorl_run_fit(const phorl_plant *plant, const phorl_log *log,
                                     const phorl_log *test, const phorl_options *options,
                                     phorl_run **run, phorl_error *error);

/* Replaces the run's policy, if it succeeds. It is judged too, unless `policy.steps` is set. */
PHORL_API phorl_status phorl_run_train(phorl_run *run, const phorl_options *options,
                                       phorl_error *error);

/* Judges the policy from the log alone. The verdict and its evidence join the summary. */
PHORL_API phorl_status phorl_run_judge(phorl_run *run, const phorl_options *options,
                                       phorl_error *error);

/* "better", "unproven" or "worse"; NULL if the run has no policy that has been judged. */
PHORL_API const char *phorl_run_verdict(const phorl_run *run);

enum { PHORL_FREE_RUN = 0 };

/* The caller's arrays, each [log rows][states] or NULL. NaN marks a row with no prediction. */
typedef struct phorl_prediction {
    double *mean;
    double *sd;        /* the next two together */
    double *epistemic; /* from what the log could not teach */
    double *aleatoric; /* from noise */
} phorl_prediction;

/* Predicts each row from measurements `horizon` rows old. The first `warmup` rows of each unbroken
 * stretch, and at least one, are taken as measured; PHORL_FREE_RUN uses no later measurement. */
PHORL_API phorl_status phorl_run_predict(const phorl_run *run, const phorl_log *log, int horizon,
                                         int warmup, const phorl_options *options,
                                         const phorl_prediction *prediction, phorl_error *error);

/* JSON: a learned term over its arguments' logged ranges, with an array for each argument, for the
 * term and for `<term>_sd`. `name` may be NULL if the plant has just one. */
PHORL_API phorl_status phorl_run_tabulate(const phorl_run *run, const char *name, char **table,
                                          phorl_error *error);

/* JSON: the policy in closed loop on a benchmark process, beside its operator and the best. */
PHORL_API phorl_status phorl_run_evaluate(const phorl_run *run, const phorl_plant *process,
                                          const phorl_options *options, char **summary,
                                          phorl_error *error);

/* Refuses a folder that holds another model, unless `replace` is set. In the folder of the same
 * model it saves the policy, and keeps the one that was there in earlier/. The files are replaced
 * all together or not at all. */
PHORL_API phorl_status phorl_run_save(const phorl_run *run, const char *folder, bool replace,
                                      phorl_error *error);

/* Overrides may change the `policy`, `shaping` and `log` settings. `physics` is needed if, and only
 * if, the run was fitted with physics in C. */
PHORL_API phorl_status phorl_run_open(const char *folder, const char *const *overrides,
                                      const phorl_physics *physics, phorl_run **run,
                                      phorl_error *error);

/* A fit keeps the terms that were bound to its plant; an opened run needs them again to train. */
PHORL_API phorl_status phorl_run_bind_term(phorl_run *run, const char *name,
                                           const phorl_term_callback *callback, phorl_error *error);

PHORL_API const phorl_plant *phorl_run_plant(const phorl_run *run);

/* JSON, as in summary.json. NULL if memory runs out. */
PHORL_API char *phorl_run_summary(const phorl_run *run);
PHORL_API void phorl_run_free(phorl_run *run);

/* ---- Controllers ---- */

typedef struct phorl_controller phorl_controller;

/* The run must outlive the controller, and must not be trained again meanwhile. */
PHORL_API phorl_status phorl_controller_create(const phorl_run *run, phorl_controller **controller,
                                               phorl_error *error);

/* Forgets the history and the plant's drift, as for a new episode. */
PHORL_API void phorl_controller_reset(phorl_controller *controller);

/* Answers one sample's PHORL_OBSERVATIONS with PHORL_ACTIONS, and returns whether the situation
 * is known; if not, the actions are the fallback. `applied` is NULL, or what was really held over
 * the last interval, with NaN where that was the controller's own move. */
PHORL_API bool phorl_controller_step(phorl_controller *controller, const double *observation,
                                     const double *applied, double *action);

/* Gives the next step a lab value of a state with `measured: sometimes`. NaN stands for none. */
PHORL_API phorl_status phorl_controller_lab(phorl_controller *controller, const char *state,
                                            double value, phorl_error *error);

/* Why the last step was not known, or which limit no move could keep, or "". Valid until the next
 * call. */
PHORL_API const char *phorl_controller_reason(phorl_controller *controller);
PHORL_API void phorl_controller_free(phorl_controller *controller);

#endif
