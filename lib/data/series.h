/* One column's readings, each with a time of its own. */
#ifndef PHORL_DATA_SERIES_H
#define PHORL_DATA_SERIES_H

#include "data/stamp.h"

typedef struct phorl_reading {
    phorl_stamp stamp; /* adrift for a damaged line, which may have held a reading */
    double value;
} phorl_reading;

/* A zeroed series is an empty one. A copy of one is a second cursor on the same readings. */
typedef struct phorl_series {
    phorl_reading *at;
    size_t count, capacity;
    size_t passed; /* by the cursor */
} phorl_series;

/* False if memory runs out. */
bool phorl_series_add(phorl_series *series, phorl_stamp stamp, double value);
void phorl_series_free(phorl_series *series);

static inline phorl_stamps phorl_series_stamps(const phorl_series *series)
{
    return (phorl_stamps){(phorl_stamp *)series->at, series->count, sizeof(phorl_reading)};
}

static inline bool phorl_is_by(const phorl_stamp *stamp, unsigned pass, double time)
{
    return stamp->episode == pass ? stamp->time <= time : stamp->episode < pass;
}

/* The next reading, or NULL at the end. */
static inline const phorl_reading *phorl_series_peek(const phorl_series *series)
{
    return series->passed < series->count ? &series->at[series->passed] : NULL;
}

/* Passes the next reading and returns it, unless it comes after that time of that pass. */
static inline const phorl_reading *phorl_series_next(phorl_series *series, unsigned pass,
                                                     double time)
{
    const phorl_reading *next = phorl_series_peek(series);
    if (!next || !phorl_is_by(&next->stamp, pass, time))
        return NULL;
    series->passed++;
    return next;
}

/* The earliest of several series' next readings, or NULL. */
const phorl_reading *phorl_series_earliest(const phorl_series *series, int count);

/* Times that differ by less than this are one time, which rounding has moved. */
static inline double phorl_time_slack(double sample, double time)
{
    return 1e-6 * sample + 1e-15 * (time < 0 ? -time : time);
}

void phorl_series_reverse(phorl_series *series);
void phorl_series_sort(phorl_series *series);

/* Gives each reading without a time that of the one before it, or drops it if it is first. */
void phorl_series_fill_times(phorl_series *series);

/* The times at which a series in order has two values, and the line of the first. */
typedef struct phorl_clashes {
    size_t count, line;
} phorl_clashes;

/* Keeps the last of the readings that share a time. */
phorl_clashes phorl_series_drop_repeats(phorl_series *series, double sample);

#endif
