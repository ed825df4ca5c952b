/* A run: everything that one plant file and one log lead to. */
#ifndef PHORL_RUN_RUN_H
#define PHORL_RUN_RUN_H

#include "control/policy.h"

enum { PHORL_FORMAT_VERSION = 2 };

struct phorl_run {
    phorl_arena arena;      /* owns the run itself too */
    const char *plant_text; /* as it was fitted, without later overrides */
    const char *folder;     /* that it was opened from, or NULL */
    phorl_plant *plant;
    phorl_log *log; /* completed; an opened run leaves it on disk until it is needed */
    phorl_model *model;
    phorl_policy *policy; /* NULL until trained */
};

/* A run with a plant of its own, and a model that is not yet fitted. */
phorl_status phorl_run_create(const char *plant_text, const char *name,
                              const char *const *overrides, const phorl_physics *physics,
                              phorl_run **run, phorl_error *error);

/* Passes the status on, and frees the run unless it is PHORL_OK. */
phorl_status phorl_run_keep_if_ok(phorl_status status, phorl_run **run);

/* Of the model and its plant file, which every stored part of the run names. */
uint64_t phorl_run_fingerprint(const phorl_run *run);

/* NULL until the policy has been judged. */
static inline json_t *phorl_run_judgement(const phorl_run *run)
{
    return run->policy ? json_object_get(run->policy->report, "judgement") : NULL;
}

/* choose.c. Both need the run's log. */
phorl_status phorl_choose_policy(const phorl_run *run, const phorl_options *options,
                                 phorl_policy **policy, phorl_error *error);
phorl_status phorl_judge_policy(const phorl_run *run, const phorl_options *options, json_t *report,
                                phorl_error *error);

/* logs.c */

/* Refuses a log that was read for a plant with other columns. */
phorl_status phorl_check_log(const phorl_plant *plant, const phorl_log *log, phorl_error *error);

/* Puts each set point that the log lacks at the middle of its range. */
void phorl_fill_setpoints(const phorl_plant *plant, phorl_log *log);

json_t *phorl_log_report(const phorl_log *log);

/* resume.c: each refuses a checkpoint that was made from another. A run stands for the seed, its
 * plant with all settings, and as much of its model as has been fitted. */
phorl_status phorl_depend_on_run(const phorl_run *run, const phorl_options *options,
                                 phorl_error *error);
phorl_status phorl_depend_on_log(const phorl_log *log, const phorl_options *options,
                                 phorl_error *error);

/* folder.c */

phorl_status phorl_run_load_log(const phorl_run *run, phorl_log **log, phorl_error *error);

/* Refuses what is no folder or cannot be written in and, unless `replace` is set, one where a new
 * run would overwrite. */
phorl_status phorl_check_folder(const char *folder, bool replace, phorl_error *error);

#endif
