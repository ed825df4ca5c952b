/* The primal-dual trainer, for `minimise objective subject to c = 0, d <= 0` over sampled points.
 *
 * The caller owns the loop and the primal step. The trainer owns multipliers, penalties, scaling
 * and the outcome:
 *
 *     for each step:
 *         find a constraint's residuals at some of its points
 *         phorl_dual_slopes, and descend on the objective and the mean of slope * residual
 *         phorl_dual_ascend, on the same residuals
 *         now and then, phorl_dual_review
 *
 * All values are in the residual's own units, except penalties and caps: those act on the residual
 * divided by its scale, and their defaults suit an objective of order one. Residuals that are not
 * finite are ignored. Nothing is allocated after creation, and an instance serves one thread at a
 * time. */
#ifndef PHORL_OPTIM_DUAL_H
#define PHORL_OPTIM_DUAL_H

#include "base/arena.h"
#include "base/snapshot.h"

#include <stdint.h>

typedef enum phorl_dual_method {
    PHORL_DUAL_AUGMENTED,        /* a multiplier for each point, and a penalty that adapts */
    PHORL_DUAL_FIXED_PENALTY,    /* no multipliers, so an active constraint stays a little broken */
    PHORL_DUAL_ADAPTIVE_PENALTY, /* likewise, but the penalty grows until the tolerance is met */
    PHORL_DUAL_MULTIPLIERS,      /* multipliers alone; the penalty is only their step size */
    PHORL_DUAL_NETWORK           /* augmented, with multipliers a function of the coordinates */
} phorl_dual_method;

/* In the order of the methods; ends with NULL. */
extern const char *const phorl_dual_method_names[];

/* Give the scale if it is known. Otherwise it is the largest residual that the dual step sees at
 * its `response`-th call, and until then the constraint exerts no force. */
typedef struct phorl_constraint {
    bool equality; /* residual = 0; otherwise residual <= 0 */
    size_t points;
    double scale;     /* a typical size of the residual; 0: measured */
    double tolerance; /* the violation, in the residual's units, that counts as met */
    /* The first, or the fixed, weight on the scaled residual; 0: default. For a lone point under
     * Adam, the size from which its scaled multiplier starts to grow. */
    double penalty;
    phorl_dual_method method;
    int dimensions;
    const float *coordinates; /* [points][dimensions], scaled; for multiplier networks only */
} phorl_constraint;

typedef struct phorl_dual_settings {
    /* The primal steps that answer a change of the multipliers. The default suits Adam; set 1 if
     * the primal problem is solved between dual steps. */
    int response;
    double largest_penalty, largest_multiplier;
    /* While minibatches break an inequality, multipliers aim inside it by up to this share of
     * the scale, which protects the points between the samples. The margin fades once it holds. */
    double largest_margin;
} phorl_dual_settings;

typedef enum phorl_dual_state {
    PHORL_DUAL_RUNNING,
    PHORL_DUAL_FEASIBLE,  /* every point was within its tolerance when last seen */
    PHORL_DUAL_INFEASIBLE /* a violation stays, however hard it is pressed */
} phorl_dual_state;

typedef struct phorl_dual_outcome {
    phorl_dual_state state;
    int constraint; /* the one that looks infeasible; otherwise -1 */
} phorl_dual_outcome;

/* One constraint, over its points as each was last seen. The residual of a lone point under
 * minibatch steps is noisy, so its running mean stands for it. */
typedef struct phorl_dual_summary {
    double mean_violation, worst_violation;
    double active;          /* the share of points that push on the solution */
    double mean_multiplier; /* the objective's gain for each unit that all points are relaxed */
    double penalty, scale;
} phorl_dual_summary;

typedef struct phorl_dual phorl_dual;

phorl_dual_settings phorl_dual_defaults(void);

/* NULL if the arena has failed. The constraints are copied, but not their coordinates. */
phorl_dual *phorl_dual_create(phorl_arena *arena, const phorl_constraint *constraints, int count,
                              const phorl_dual_settings *settings, uint64_t seed);

/* For residuals [count] at the points from `first` on, gives each point's slope of the Lagrangian
 * with respect to its residual. The primal gradient is the objective's, plus the MEAN over the
 * sampled points of slope * the residual's gradient. Changes nothing. */
void phorl_dual_slopes(const phorl_dual *dual, int constraint, size_t first, int count,
                       const double *residuals, double *slopes);

/* What the constraint adds to the Lagrangian: the mean over these points. */
double phorl_dual_value(const phorl_dual *dual, int constraint, size_t first, int count,
                        const double *residuals);

/* The same term for a least-squares solver: up to a constant, it is the mean of shifted^2 / 2, with
 * shifted = sqrt(mu) * (residual + lambda / mu), or 0 where an inequality is slack. `gains` are the
 * derivatives of `shifted`. Multipliers alone have no square: both are 0, and the solver takes
 * their gradient from the slopes. */
void phorl_dual_squares(const phorl_dual *dual, int constraint, size_t first, int count,
                        const double *residuals, double *shifted, double *gains);

/* The dual step, on the sampled multipliers only. Call it once for a primal step's whole sample:
 * the share of the points that it is given sets the size of its step. Multipliers drift if the
 * primal steps cannot answer, so stop calling it once their rate has decayed to a twentieth. */
void phorl_dual_ascend(phorl_dual *dual, int constraint, size_t first, int count,
                       const double *residuals);

/* Adapts penalties and judges progress. Call it after a sweep over the points or an inner solve;
 * more often does no harm. */
phorl_dual_outcome phorl_dual_review(phorl_dual *dual);

phorl_dual_summary phorl_dual_summarise(const phorl_dual *dual, int constraint);

/* multipliers [count]: the part of the slopes that does not come from the penalty. */
void phorl_dual_multipliers(const phorl_dual *dual, int constraint, size_t first, int count,
                            double *multipliers);

/* For points that the caller has redrawn, once their coordinates are in place. Their multipliers
 * start again from zero, or from the network's value. */
void phorl_dual_forget(phorl_dual *dual, int constraint, size_t first, int count);

void phorl_dual_keep(phorl_dual *dual, phorl_snapshot *snapshot);

#endif
