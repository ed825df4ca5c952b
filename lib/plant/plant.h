/* A plant file, read and compiled. It is constant afterwards, and threads share it.
 *
 * Logs and rollouts have the same columns: the states, actions, inputs and set points in the
 * file's order, then the elapsed time, the reward and, in a process, the operator's memory. The
 * variables of expressions are those columns, followed by the knobs: values that hold for a whole
 * step, at the positions given by the phorl_knob_ functions. */
#ifndef PHORL_PLANT_PLANT_H
#define PHORL_PLANT_PLANT_H

#include "data/log.h"
#include "expr/formula.h"
#include "nn/net.h"
#include "phorl/phorl.h"
#include "plant/settings.h"

#include <pthread.h>

enum { PHORL_MAX_VARIABLES = 1024, PHORL_MAX_TABLES = 256 };
enum { PHORL_MAX_LAW_PARTS = 256, PHORL_MAX_DIRECTIONS = 32 };

typedef struct phorl_span {
    int first, count;
} phorl_span;

#define PHORL_FOR_SPAN(column, span)                                                               \
    for (int(column) = (span).first; (column) < (span).first + (span).count; (column)++)

typedef enum phorl_dynamics { PHORL_NO_EQUATION, PHORL_RATE, PHORL_UPDATE } phorl_dynamics;

/* What the file says of one column. */
typedef struct phorl_quantity {
    const char *name, *unit;
    const char *place; /* "file:line:column: " of its equation, or else of its declaration */
    bool hidden;       /* a state with `measured: false` */
    phorl_dynamics dynamics;
    bool constant; /* a state whose equation says that it never moves */
    bool has_initial, has_range;
    double low, high;
    double spread;         /* of an unmeasured state around its `initial`; NaN unless given */
    double floor, ceiling; /* that the laws set; infinite where there is none */
    double least_limit, most_limit; /* numbers that limits compare it with; NaN if none do */
    double max_change;              /* infinite if there is none */
    double fallback;                /* NaN to hold */
} phorl_quantity;

/* A parameter with a `fit` range. The others are constants inside the expressions. */
typedef struct phorl_parameter {
    const char *name;
    double value, low, high;
} phorl_parameter;

/* Its coefficients are a centre and a width for each argument, then the network's weights. */
typedef struct phorl_learned {
    const char *name;
    phorl_net net;
    int first_coefficient;
    double low, high;               /* infinite where unbounded */
    int trends[PHORL_MAX_OPERANDS]; /* the sign of the network's slope by each argument, or 0 */
    const char *arguments[PHORL_MAX_OPERANDS]; /* as the file spells them */
} phorl_learned;

typedef struct phorl_table {
    const char *file;
    size_t count;
    const double *pairs; /* [count][2], with x rising */
} phorl_table;

/* From the strongest to the weakest. */
typedef enum phorl_enforcement {
    PHORL_EXACT,
    PHORL_DUAL,
    PHORL_PENALTY,
    PHORL_UNENFORCED
} phorl_enforcement;
extern const char *const phorl_enforcement_names[];

typedef struct phorl_law {
    const char *name, *place;
    phorl_enforcement enforcement;
    phorl_span parts;
    int direction; /* of a slope in it, or -1 */
    bool curved;   /* not linear in the next states */
} phorl_law;

/* One comparison of a law, as a residual that must be 0, or at most 0. */
typedef struct phorl_law_part {
    int law;
    bool equality;
} phorl_law_part;

typedef struct phorl_laws {
    int count, part_count, direction_count;
    phorl_law *at;
    phorl_law_part *parts;
    phorl_reference directions[PHORL_MAX_DIRECTIONS]; /* what slopes are taken by */
    /* [parts]. The next state after a nudge in direction d is the row 2 + d samples ahead. */
    phorl_formula residuals;
    phorl_formula plain;   /* [parts] the same, but 0 in a law with a slope */
    phorl_formula normals; /* [parts][states] the gradients of those by the next states */
} phorl_laws;

typedef enum phorl_term_kind {
    PHORL_TERM_LIMIT,
    PHORL_TERM_LAW,
    PHORL_TERM_CONDITION,
    PHORL_TERM_CALLBACK
} phorl_term_kind;
extern const char *const phorl_term_kind_names[];

/* Something that shaping charges for, as the file gives it. */
typedef struct phorl_term {
    const char *name;
    phorl_term_kind kind;
    int law;                           /* its position, if it is one */
    phorl_formula excess;              /* [1] positive where it is broken; a callback has none */
    phorl_term_callback callback;      /* `violations` is NULL until one is bound */
    double weight, tolerance, typical; /* each may be PHORL_AUTO */
    double budget;                     /* of a limit: the share of steps that may be outside */
    bool logged;                       /* it shapes logged rows, and not only rollouts */
    bool projected;                    /* a limit that is linear in the move throughout */
} phorl_term;

/* The limits in their order, the laws without a slope, then those of the `shaping` section. */
typedef struct phorl_terms {
    int count, depth; /* the longest lag, which may pass the plant's */
    phorl_term *at;
} phorl_terms;

/* The limits' comparisons: those that are linear in the move and read no state, then the rest. */
typedef struct phorl_limit_parts {
    int linear_count, foreseen_count;
    int *owners;            /* [linear_count + foreseen_count] limits */
    phorl_formula lines;    /* [linear_count][actions + 1] slopes, and the excess with no move */
    phorl_formula foreseen; /* [foreseen_count] excesses */
} phorl_limit_parts;

/* A quantity of a process that is drawn at random or given by an expression. */
typedef struct phorl_source {
    int column;
    bool is_signal;
    enum { PHORL_SOURCE_FORMULA, PHORL_SOURCE_UNIFORM, PHORL_SOURCE_NORMAL } kind;
    double a, b;      /* the ends, or the mean and the standard deviation */
    double low, high; /* a draw is clipped to these */
    int hold;         /* samples between the draws of a signal; 0 for one draw an episode */
    phorl_formula formula;
} phorl_source;

/* The `process` section. Arrays without a count have a value for each column. */
typedef struct phorl_process {
    int steps;
    /* Each comes after those that it uses. Signals are applied at every sample, the rest at 0. */
    int source_count;
    phorl_source *sources;
    double *process_noise, *sensor_noise, *dither;
    bool *relative_noise; /* its sizes are shares of the value */
    int *dither_hold;
    phorl_span memory;
    phorl_formula moves; /* each action's move, then the memory's next values */
} phorl_process;

/* The outputs of a plant's `task`. */
enum {
    PHORL_TASK_REWARD,
    PHORL_TASK_STEP_REWARD, /* the same without a batch's final reward */
    PHORL_TASK_END,         /* 1 if the move ends a batch, and else 0 */
    PHORL_TASK_STOP, /* from here on, excesses: positive when the plant trips or breaks the limit */
    PHORL_TASK_LIMITS
};

/* An excess that is positive once `until` holds, and the final reward if the move were the last. */
enum { PHORL_BATCH_UNTIL, PHORL_BATCH_FINAL, PHORL_BATCH_OUTPUTS };
enum { PHORL_MAX_BATCH_STEPS = 10000 };

typedef struct phorl_batch {
    int steps; /* 0 for a plant that runs on and on */
    bool has_until;
    phorl_formula progress; /* [PHORL_BATCH_OUTPUTS] */
} phorl_batch;

struct phorl_plant {
    phorl_arena arena; /* owns the plant itself too */
    const char *name;
    const char *resolved; /* the file with its overrides and tables, standing alone */

    int width;
    phorl_span states, actions, inputs, setpoints;
    phorl_span outputs; /* the last of the states */
    int elapsed, reward;
    phorl_quantity *quantities; /* [width] */
    phorl_log_schema schema;
    int observation_count, hidden_count;
    int *observed; /* [observation_count] columns; the measured states come first */
    int *hidden;   /* [hidden_count] columns */
    int gauge_count;
    int *gauges; /* the states that have readings: the measured ones, then those with lab values */
    int depth;   /* the longest lag in any expression */

    int parameter_count, learned_count, table_count, limit_count;
    phorl_parameter *parameters;
    phorl_learned *learned;
    phorl_table *tables;
    const char **limit_names;
    /* What a fit determines: the parameters, each learned term's size, then its coefficients. */
    int coefficient_count;

    /* In the first four, x[+1] is the state that is being advanced. */
    bool has_rates, has_updates;
    bool has_corners;      /* a min, max, abs or comparison in the physics depends on a parameter */
    bool has_implicit;     /* false if that step would pass the graph's limits */
    phorl_formula rates;   /* [states]; zero for a state without one */
    phorl_formula substep; /* [states + 1] a Runge-Kutta step of the states and the elapsed time */
    phorl_formula implicit_substep; /* the same by a Rosenbrock method */
    phorl_formula update;  /* [states] the discrete equations, which follow the sub-steps */
    phorl_formula initial; /* [states] the first guess of each unmeasured state */
    /* [states] what a row's own moves add to an output, beyond those of the row before. */
    phorl_formula feedthrough;
    bool has_feedthrough;
    phorl_formula learned_arguments; /* each learned term's `of`, one after another */
    phorl_formula learned_values;    /* [learned] each at the argument knobs */

    bool has_reward, logged_reward, has_stop;
    phorl_formula task;
    phorl_batch batch;
    phorl_laws laws;
    phorl_terms terms;
    phorl_limit_parts limit_parts;

    phorl_physics callback; /* `step` is NULL unless one is bound */
    pthread_mutex_t *callback_lock;
    phorl_process *process; /* NULL unless this is a benchmark process */
    phorl_model_settings model;
    phorl_shaping_settings shaping;
    phorl_policy_settings policy;
    phorl_evaluate_settings evaluate;
    phorl_graph graph;
};

static inline int phorl_knob_of_size(const phorl_plant *plant, int learned)
{
    return plant->parameter_count + learned;
}

static inline int phorl_knob_of_substep(const phorl_plant *plant)
{
    return plant->parameter_count + plant->learned_count;
}

static inline int phorl_knob_of_disturbance(const phorl_plant *plant, int state)
{
    return phorl_knob_of_substep(plant) + 1 + state;
}

static inline int phorl_knob_of_argument(const phorl_plant *plant, int argument)
{
    return phorl_knob_of_disturbance(plant, plant->states.count) + argument;
}

static inline int phorl_knob_of_nudge(const phorl_plant *plant, int direction)
{
    return phorl_knob_of_argument(plant, PHORL_MAX_OPERANDS) + direction;
}

static inline int phorl_measured_count(const phorl_plant *plant)
{
    return plant->states.count - plant->hidden_count;
}

static inline bool phorl_has_physics(const phorl_plant *plant)
{
    return plant->has_rates || plant->has_updates || plant->callback.step;
}

/* Reads a text that came from the file `name`, whose folder holds the tables. */
phorl_status phorl_plant_read(const char *text, const char *name, const char *const *overrides,
                              phorl_plant **plant, phorl_error *error);

/* The column of the variable with this name, or -1. */
int phorl_plant_find(const phorl_plant *plant, const char *name);

/* The shaping term with this name, or NULL. */
phorl_term *phorl_find_term(const phorl_plant *plant, const char *name);

#endif
