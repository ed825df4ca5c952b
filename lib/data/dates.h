/* Cells as dates and times of day. Whether 01/02 is in January or February is learnt from the
 * file's other dates. The machine's time zone plays no part. */
#ifndef PHORL_DATA_DATES_H
#define PHORL_DATA_DATES_H

#include "data/excerpt.h"
#include "data/log.h"

/* A date as it is written. */
typedef struct phorl_date {
    int field[3];
    phorl_date_order order; /* automatic unless a long year or a month's name shows it */
} phorl_date;

typedef struct phorl_dates {
    phorl_date_order order; /* in force; automatic until something shows it */
    bool declared;
    bool started, dated; /* whether a time has been read, and whether it had a date */
    phorl_date first, latest;
    double midnight, clock; /* seconds to the latest day, and within it */
    double hour;            /* the start of the latest hour, within its day */
    bool doubted;           /* a date was read on a guess */
    phorl_excerpt ambiguous, day_first, month_first;
} phorl_dates;

/* Seconds since the midnight before the first time read; NaN if the text is no time. `date` is the
 * text of a separate date column, or NULL. */
double phorl_dates_read(phorl_dates *dates, const char *date, const char *text, size_t line);

/* Scans ":30" or ":30:15.5" as seconds within an hour; NaN if neither is there. `separator` is
 * never a decimal mark. */
double phorl_dates_scan_minutes(const char **at, char separator);

/* Reads a time that differs from the latest only in those. */
static inline double phorl_dates_in_same_hour(phorl_dates *dates, double within)
{
    dates->clock = dates->hour + within;
    return dates->midnight + dates->clock;
}

/* Whether dates that were guessed at could be read now. */
static inline bool phorl_dates_outdated(const phorl_dates *dates)
{
    return dates->doubted && dates->order != PHORL_DATE_AUTO;
}

/* Refuses dates that stay ambiguous. Sets `again` if a second reading would differ. */
phorl_status phorl_dates_settle(phorl_dates *dates, const char *path, bool *again,
                                phorl_error *error);

#endif
