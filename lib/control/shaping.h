/* Reward shaping: shaped reward = reward - the sum over the plant's terms of weight * violation.
 *
 * It works on one step of a track, so datasets and rollouts share it, and a learner needs to know
 * nothing of the terms. A violation is what a term's excess has above its tolerance. */
#ifndef PHORL_CONTROL_SHAPING_H
#define PHORL_CONTROL_SHAPING_H

#include "model/model.h"
#include "plant/evaluator.h"

/* What one term costs. Arrays of these follow the plant's terms. */
typedef struct phorl_tariff {
    double weight; /* reward for each unit of violation */
    double tolerance;
    double edge;      /* the excess over which a limit begins to count; 0 until a trainer sets it */
    bool priced;      /* a limit whose weight a trainer may move, to meet its budget */
    bool in_rollouts; /* false if there is nothing to look for, as with an exact law */
} phorl_tariff;

typedef enum phorl_venue {
    PHORL_ON_LOG,
    PHORL_IN_ROLLOUTS,
    PHORL_IN_TRIALS /* rollouts that compare policies, where budgets stand in for moving prices */
} phorl_venue;

/* One term's audit, as sums over steps. */
typedef struct phorl_bites {
    double steps, broken, violation;
    double undefined; /* steps at which the term was not a number, and cost nothing */
} phorl_bites;

static inline void phorl_bites_add(phorl_bites *sum, const phorl_bites *more)
{
    *sum = (phorl_bites){sum->steps + more->steps, sum->broken + more->broken,
                         sum->violation + more->violation, sum->undefined + more->undefined};
}

/* One thread's workspace. */
typedef struct phorl_shaper {
    phorl_evaluator evaluator;
    phorl_binding *bindings;   /* [terms] */
    phorl_physics_batch batch; /* for callbacks, as are the rest */
    double *points, *next;
    double *answer; /* [PHORL_TILE] */
} phorl_shaper;

/* `coefficients` are the plant's. The caller checks the arena for failure. */
phorl_shaper phorl_shaper_create(const phorl_plant *plant, const double *coefficients,
                                 phorl_arena *arena);

/* A term's excess in each lane of the step from `now`, valid until the shaper is used again. */
const double *phorl_shaper_excess(phorl_shaper *shaper, int term, const double *now);

static inline double phorl_weight_at(const phorl_plant *plant, const phorl_tariff *tariffs,
                                     int term, phorl_venue venue)
{
    const phorl_tariff *tariff = &tariffs[term];
    bool applies = venue == PHORL_ON_LOG
                       ? plant->terms.at[term].logged
                       : tariff->in_rollouts && !(venue == PHORL_IN_TRIALS && tariff->priced);
    return applies ? tariff->weight : 0;
}

/* Takes the step's penalties from rewards [PHORL_TILE], in the lanes that are `live`. Unless audit
 * [terms] is NULL it is added to, even for terms that cost nothing here. */
void phorl_shape(phorl_shaper *shaper, const phorl_tariff *tariffs, phorl_venue venue,
                 const double *now, const bool *live, double *rewards, phorl_bites *audit);

/* Adds `factor` times the adjoint of a rollout step's penalties to `adjoint`, the current row of
 * the adjoint track, and returns `factor` times their sum. A corner is rounded over the tariff's
 * edge: on a sharp one a policy sits exactly at its limit, and the model's least error puts the
 * plant outside. */
double phorl_shape_adjoint(phorl_shaper *shaper, const phorl_tariff *tariffs, const double *now,
                           const bool *live, double factor, double *adjoint);

/* Writes report.shaping.TERM for each term, with the audit of one venue. */
void phorl_report_shaping(const phorl_plant *plant, const phorl_tariff *tariffs, phorl_venue venue,
                          const phorl_bites *audit, json_t *report);

/* shaping_log.c. The log has its unmeasured states and set points filled in. */

/* Gives tariffs [terms] as the plant file says, calibrating what it leaves open. A priced limit
 * gets a calibrated weight too, for learners that do not move it. The model need not be fitted. */
phorl_status phorl_calibrate_tariffs(const phorl_model *model, const phorl_log *log,
                                     phorl_arena *arena, phorl_tariff **tariffs,
                                     phorl_error *error);

/* Audits the log into the report and, unless they are NULL, shapes rewards [rows]. */
phorl_status phorl_shape_log(const phorl_model *model, const phorl_log *log,
                             const phorl_tariff *tariffs, double *rewards, json_t *report,
                             phorl_arena *arena, phorl_error *error);

#endif
