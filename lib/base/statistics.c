#include "base/statistics.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

double phorl_tally_sd(const phorl_tally *tally)
{
    return tally->count > 1 ? sqrt(tally->squares / (tally->count - 1)) : 0;
}

double phorl_tally_rms(const phorl_tally *tally)
{
    return tally->count > 0 ? sqrt(tally->squares / tally->count + tally->mean * tally->mean) : 0;
}

double phorl_tally_spread(const phorl_tally *tally)
{
    double spread = phorl_tally_sd(tally);
    return spread > 1e-12 * fabs(tally->mean) ? spread
           : tally->mean != 0                 ? fabs(tally->mean) / 100
                                              : 1;
}

double phorl_quantile(double *values, size_t count, double share)
{
    if (count == 0)
        return 0;
    return gsl_stats_select(values, 1, count, (size_t)lround(share * (double)(count - 1)));
}

double phorl_tail_spread(double *errors, size_t count)
{
    static const double normal_bound = 1.6448536;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (isfinite(errors[i]))
            errors[kept++] = fabs(errors[i]);
    return phorl_quantile(errors, kept, 0.9) / normal_bound;
}
