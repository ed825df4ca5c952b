/* Stepping a model on a track, and the adjoint of a step. One forecaster serves one thread. */
#ifndef PHORL_MODEL_FORECASTER_H
#define PHORL_MODEL_FORECASTER_H

#include "model/projector.h"
#include "plant/physics.h"

/* What the members that share one set of coefficients see. Arrays are tiles. */
typedef struct phorl_viewpoint {
    phorl_stepper stepper;
    double *physics, *physics_adjoint;  /* [states] */
    float *features, *features_adjoint; /* [features] */
    float *gate, *gate_adjoint;         /* [1] */
} phorl_viewpoint;

/* One member's answer. Arrays are tiles. */
typedef struct phorl_opinion {
    float *memory, *corrector_memory;
    float *output;     /* [2 * targets] of the network */
    float *correction; /* [2 * measured] */
    double *residual;  /* [targets] in plant units */
} phorl_opinion;

typedef struct phorl_forecaster {
    const phorl_model *model;
    phorl_projector projector;
    phorl_viewpoint *viewpoints; /* [coefficient_sets] */
    phorl_opinion *opinions;     /* [members] */
    double *mean;                /* [targets] of the members' predictions */
    /* [1] The members' spread, in typical steps: its root mean square over the targets. */
    double *disagreement;
    double *residual_adjoint;                                  /* [targets] */
    float *direct, *correction_seed, *seed, *pulled, *scratch; /* temporaries */
    float
        *gradient; /* NULL, or [member_size], to which adjoints add that of the member's weights */
} phorl_forecaster;

/* In place of a member: the fitted physics with no residual. */
enum { PHORL_PHYSICS_ALONE = -1 };

/* The caller checks the arena for failure. */
phorl_forecaster phorl_forecaster_create(const phorl_model *model, phorl_arena *arena);

static inline phorl_viewpoint *phorl_viewpoint_of(const phorl_forecaster *forecaster, int member)
{
    return &forecaster->viewpoints[member < 0 ? 0 : phorl_member_set(forecaster->model, member)];
}

/* The first half of a step: writes the states of the row after `now`, and the reward of `now` if it
 * is logged. */
void phorl_forecaster_propose(phorl_forecaster *forecaster, int member, double *now);

/* The second half: adds noise [targets][PHORL_TILE], unless it is NULL, and keeps the exact laws.
 */
void phorl_forecaster_commit(phorl_forecaster *forecaster, int member, const double *noise,
                             double *now);

static inline void phorl_forecaster_step(phorl_forecaster *forecaster, int member, double *now)
{
    phorl_forecaster_propose(forecaster, member, now);
    phorl_forecaster_commit(forecaster, member, NULL, now);
}

/* Follows a proposal: that member's variance of the noise, [targets][PHORL_TILE], in units of the
 * square of the model's scale. */
const float *phorl_forecaster_variance(phorl_forecaster *forecaster, int member);

/* Asks every member about the step from `now`, for the mean and the disagreement. */
void phorl_forecaster_consult(phorl_forecaster *forecaster, const double *now);

/* Follows a consultation: a member's prediction of one target, less the lanes in `minus`. */
void phorl_forecaster_deviation(const phorl_forecaster *forecaster, int member, int target,
                                const double *minus, double *restrict lanes);

/* Adds the adjoint of one member's step, whose result is in the row after `now`; `adjoint` is the
 * current row of the adjoint track. After a consultation, `weights` [PHORL_TILE] times the
 * disagreement's adjoint is added too; otherwise they are NULL. */
void phorl_forecaster_adjoint(phorl_forecaster *forecaster, int member, const double *now,
                              const double *weights, double *adjoint);

#endif
