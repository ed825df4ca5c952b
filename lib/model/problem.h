/* What sits inside the physics, as a least-squares problem on the observer's surprises. */
#ifndef PHORL_MODEL_PROBLEM_H
#define PHORL_MODEL_PROBLEM_H

#include "model/fitting.h"
#include "model/observer.h"

typedef enum phorl_unknown_role {
    PHORL_PARAMETER,
    PHORL_TERM_SIZE,
    PHORL_TERM_WEIGHT,
    PHORL_SIGNED_WEIGHT, /* of a monotonic term; its unit is its sign */
    PHORL_TRUST,
    PHORL_GAIN
} phorl_unknown_role;

/* The solver's unknowns are unbounded and of order one. A weak prior holds those that the log
 * cannot determine at their anchors. */
typedef struct phorl_unknown {
    phorl_unknown_role role;
    int index;
    double anchor, unit;
    const char *name; /* of its parameter or learned term; NULL for the observer's */
} phorl_unknown;

/* Stretches of the log, and what is asked of the physics on them. */
typedef struct phorl_trials {
    size_t count, rows;
    phorl_window *windows;
    phorl_observing observing;
    double *spreads;     /* [gauges] of the surprises; 0 until measured */
    double *row_weights; /* [rows] */
} phorl_trials;

typedef struct phorl_problem {
    phorl_fitting *fitting;
    const phorl_plant *plant;
    int physical, count; /* the unknowns inside the physics come first */
    phorl_unknown *unknowns;
    double *point;  /* [count] the solution so far */
    bool filtering; /* otherwise readings are trusted fully */
    /* Of the last solve that moved the parameters. */
    int covered;        /* the unknowns that it moved */
    double *covariance; /* [covered][covered], if the errors are independent */
    double *reach;      /* [parameters] half of each one's 95% interval */
} phorl_problem;

/* Starts from the model's coefficients. The caller checks the fitting's arena for failure. */
phorl_problem phorl_problem_create(phorl_fitting *fitting);

/* Windows of at most `length` steps and `most` in all, each after a warm-up where the log has one.
 */
phorl_trials phorl_trials_create(const phorl_problem *problem, bool held_out, size_t length,
                                 size_t most, phorl_observing observing);

/* Measures the trials' spreads at the point. */
phorl_status phorl_problem_measure(phorl_problem *problem, phorl_trials *trials);

/* Improves the `moving` unknowns, by Levenberg-Marquardt. `cost` may be NULL. */
phorl_status phorl_problem_solve(phorl_problem *problem, const phorl_trials *trials,
                                 phorl_span moving, int iterations, double *cost);

/* Writes the point as the coefficients of `set`. The best fit, set 0, moves the observer too. */
void phorl_problem_store(const phorl_problem *problem, int set);

/* parameters.c: a parameter's value at a position, and the reverse. */
double phorl_parameter_value(const phorl_parameter *parameter, double position);
double phorl_parameter_position(const phorl_parameter *parameter);
void phorl_report_parameters(const phorl_problem *problem);

/* How firmly the prior holds an unknown at its anchor. */
double phorl_firmness(const phorl_unknown *unknown);

static inline double phorl_logistic(double z)
{
    return 1 / (1 + exp(-z));
}

#endif
