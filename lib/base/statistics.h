/* Summaries of samples. */
#ifndef PHORL_BASE_STATISTICS_H
#define PHORL_BASE_STATISTICS_H

#include <stddef.h>

/* Gathers one value at a time. A zeroed tally is an empty one. */
typedef struct phorl_tally {
    double count, mean, squares; /* `squares` sums the squared distances from the mean */
    double low, high;
} phorl_tally;

static inline void phorl_tally_add(phorl_tally *tally, double value)
{
    if (tally->count == 0 || value < tally->low)
        tally->low = value;
    if (tally->count == 0 || value > tally->high)
        tally->high = value;
    double before = value - tally->mean;
    tally->mean += before / ++tally->count;
    tally->squares += before * (value - tally->mean);
}

double phorl_tally_sd(const phorl_tally *tally);
double phorl_tally_rms(const phorl_tally *tally);

/* The standard deviation or, for a constant, some other sensible unit; never 0. */
double phorl_tally_spread(const phorl_tally *tally);

/* The value that a `share` of the sample lies below; 0 if it is empty. Reorders the values. */
double phorl_quantile(double *values, size_t count, double share);

/* The standard deviation of the centred normal that has these errors' 90% bound. Those that are not
 * numbers are left out. Spoils them. */
double phorl_tail_spread(double *errors, size_t count);

static inline double phorl_clamp(double value, double low, double high)
{
    return value < low ? low : value > high ? high : value;
}

#endif
