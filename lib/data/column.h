/* A column of a log: where its values are found, which of them are sound, and how they reach the
 * sample grid. */
#ifndef PHORL_DATA_COLUMN_H
#define PHORL_DATA_COLUMN_H

#include <stdbool.h>

typedef enum phorl_column_role {
    PHORL_COLUMN_STATE,
    PHORL_COLUMN_ACTION,
    PHORL_COLUMN_INPUT,
    PHORL_COLUMN_SETPOINT,
    PHORL_COLUMN_ELAPSED,  /* time since the episode began, in the plant's unit; never read */
    PHORL_COLUMN_REWARD,   /* earned from this row to the next */
    PHORL_COLUMN_CONDITION /* read for log.keep alone, and never part of a log */
} phorl_column_role;

typedef enum phorl_column_need {
    PHORL_COLUMN_REQUIRED,
    PHORL_COLUMN_OPTIONAL, /* a set point that the log may lack */
    PHORL_COLUMN_UNREAD,   /* an unmeasured state, or a value that is computed */
    /* Lab values. Each stands on the first row at or after its time. The other rows hold NaN, which
     * cuts nothing. It is no observation. */
    PHORL_COLUMN_SPARSE
} phorl_column_need;

typedef enum phorl_resampling {
    PHORL_RESAMPLE_BY_ROLE, /* the mean of an action, and a hold of anything else */
    PHORL_RESAMPLE_HOLD,
    PHORL_RESAMPLE_MEAN
} phorl_resampling;

/* What a logger writes in place of a reading, such as -9999. */
typedef struct phorl_codes {
    int count;
    const double *at;
} phorl_codes;

/* Past `need`, zeros are the defaults. */
typedef struct phorl_column {
    const char *name;   /* the variable's */
    const char *header; /* in a CSV file */
    phorl_column_role role;
    phorl_column_need need;
    const char *const *aliases; /* its headers in other files; NULL, or ends with NULL */
    const char *const *texts;   /* if not NULL, a cell reads as its place among these, from 1 */
    phorl_codes codes;
    double least, most; /* of a valid value, unless they are equal */
    double shift;       /* samples by which each value is moved later */
    double max_gap;     /* seconds for which a value may be held */
    phorl_resampling resampling;
} phorl_column;

static inline const char *phorl_column_header(const phorl_column *column)
{
    return column->header ? column->header : column->name;
}

static inline bool phorl_column_is_read(const phorl_column *column)
{
    return column->need != PHORL_COLUMN_UNREAD && column->role != PHORL_COLUMN_ELAPSED;
}

static inline bool phorl_column_is_sparse(const phorl_column *column)
{
    return column->need == PHORL_COLUMN_SPARSE;
}

static inline bool phorl_column_must_be_logged(const phorl_column *column)
{
    return phorl_column_is_read(column) && column->need != PHORL_COLUMN_OPTIONAL;
}

static inline bool phorl_column_is_sensor(const phorl_column *column)
{
    return column->role == PHORL_COLUMN_STATE || column->role == PHORL_COLUMN_INPUT;
}

/* Whether the value belongs to the interval after a row, and not to its instant. */
static inline bool phorl_column_spans_interval(const phorl_column *column)
{
    return column->role == PHORL_COLUMN_ACTION || column->role == PHORL_COLUMN_REWARD;
}

/* How the readings between two instants count. */
typedef enum phorl_blend {
    PHORL_BLEND_NONE,   /* the latest one stands */
    PHORL_BLEND_BEFORE, /* the mean of those that lead up to the instant */
    PHORL_BLEND_AFTER,  /* the mean over time until the next instant */
    PHORL_BLEND_SUM     /* the sum of those until the next instant */
} phorl_blend;

static inline phorl_blend phorl_column_blend(const phorl_column *column)
{
    if (column->role == PHORL_COLUMN_REWARD)
        return PHORL_BLEND_SUM;
    if (column->role == PHORL_COLUMN_ACTION)
        return column->resampling == PHORL_RESAMPLE_HOLD ? PHORL_BLEND_NONE : PHORL_BLEND_AFTER;
    return column->resampling == PHORL_RESAMPLE_MEAN ? PHORL_BLEND_BEFORE : PHORL_BLEND_NONE;
}

#endif
