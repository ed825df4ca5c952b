/* The state of one constraint, shared by the files of the primal-dual trainer. */
#ifndef PHORL_OPTIM_DUAL_TERM_H
#define PHORL_OPTIM_DUAL_TERM_H

#include "optim/dual.h"

#include <math.h>

/* A round has seen every point, and has given the primal steps time to answer. */
typedef struct phorl_dual_round {
    size_t visits;
    long steps;
} phorl_dual_round;

typedef struct phorl_dual_term {
    phorl_constraint given;
    phorl_dual_settings settings;
    double scale;       /* 0 until it is measured */
    double penalty;     /* on the scaled residual */
    double margin;      /* added to the residual */
    double *multiplier; /* [points] */
    double *latest;     /* [points] residuals; NaN where there is none */
    double *error;      /* [points] running distances from the optimality conditions */
    double *old_error;  /* [points] the same, a round ago */
    double mean_square; /* a lone point's running mean of the squared residual */
    phorl_dual_round round;
    double benchmark; /* the RMS violation when it last made progress */
    int stalls;       /* rounds since then in which a large violation stayed in place */
    struct phorl_dual_network *network;
} phorl_dual_term;

static inline bool phorl_dual_has_multipliers(const phorl_dual_term *term)
{
    return term->given.method != PHORL_DUAL_FIXED_PENALTY &&
           term->given.method != PHORL_DUAL_ADAPTIVE_PENALTY;
}

static inline bool phorl_dual_is_solved(const phorl_dual_term *term)
{
    return term->settings.response <= 1;
}

/* One multiplier that follows a noisy residual at every step, such as a limit on a policy. */
static inline bool phorl_dual_is_price(const phorl_dual_term *term)
{
    return term->given.points == 1 && phorl_dual_has_multipliers(term) &&
           term->given.method != PHORL_DUAL_MULTIPLIERS && !phorl_dual_is_solved(term);
}

/* An inequality has no negative multiplier or violation. */
static inline double phorl_dual_project(const phorl_dual_term *term, double value)
{
    return term->given.equality || value > 0 ? value : 0;
}

/* The penalty in the residual's own units. */
static inline double phorl_dual_weight(const phorl_dual_term *term)
{
    return term->scale > 0 ? term->penalty / term->scale / term->scale : 0;
}

/* Closes the round, if it is complete, and says how the constraint stands. */
phorl_dual_state phorl_dual_review_term(phorl_dual_term *term);

#endif
