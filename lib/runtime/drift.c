/* SPDX-License-Identifier: MIT */
#include "drift.h"

#include <math.h>
#include <string.h>

/* In spreads. With no block counting for more than WILD, one spike cannot raise the alarm. */
static const double ALLOWANCE = 0.5, ALARM = 6, WILD = 4;

/* Once a plant has moved, it is followed for good. */
static const double LEAST_GAIN = 0.04;

static double within(double value, double bound)
{
    return fmax(-bound, fmin(value, bound));
}

void phorl_drift_reset(phorl_drift *drift)
{
    memset(drift->shift, 0, sizeof(double) * (size_t)drift->rule.shifted);
    memset(drift->watches, 0, sizeof(phorl_watch) * (size_t)drift->rule.count);
    drift->active = false;
    drift->turn = 0;
}

double *phorl_drift_view(const phorl_drift *drift, const phorl_runtime *runtime, double *now)
{
    int last = runtime->depth * runtime->width;
    if (!drift || !drift->active)
        return now;
    memcpy(drift->view, now - last, sizeof(double) * (size_t)(last + runtime->width));
    for (int row = 0; row <= last; row += runtime->width)
        for (int column = 0; column < drift->rule.shifted; column++)
            drift->view[row + column] -= drift->shift[column];
    return drift->view + last;
}

/* Takes a block's surprise, in spreads, and returns how much of it to correct. The sooner the
 * alarm, the larger the bias, and the more one block says of it. */
static double weigh(phorl_watch *watch, double surprise, double pace)
{
    double tame = within(surprise, WILD);
    if (watch->gain > 0)
        watch->gain = fmax(watch->gain / (1 + watch->gain), fmin(LEAST_GAIN, pace));
    for (int side = 0; side < 2; side++) {
        double *evidence = &watch->evidence[side];
        watch->blocks[side] = *evidence > 0 ? watch->blocks[side] + 1 : 1;
        *evidence = fmax(*evidence + (side ? -tame : tame) - ALLOWANCE, 0);
        if (*evidence > ALARM) {
            watch->gain = fmax(watch->gain, fmin(2.0 / watch->blocks[side], pace));
            *evidence = 0;
            return watch->gain * surprise;
        }
    }
    return watch->gain * tame;
}

void phorl_drift_update(phorl_drift *drift, const phorl_runtime *runtime, double *now, bool first)
{
    const phorl_drift_rule *rule = &drift->rule;
    drift->wait = first ? rule->lags + PHORL_DRIFT_BLOCK : drift->wait - 1;
    if (drift->wait > 0)
        return;
    drift->wait = PHORL_DRIFT_BLOCK;
    drift->surprise(drift->context, phorl_drift_view(drift, runtime, now), drift->turn++,
                    drift->means);
    for (int i = 0; i < rule->count; i++) {
        double surprise = drift->means[i] / rule->spreads[i];
        double step = isfinite(surprise) ? weigh(&drift->watches[i], surprise, rule->pace) : 0;
        drift->means[i] = step * rule->spreads[i];
        drift->active = drift->active || step != 0;
    }
    for (int column = 0; column < rule->shifted; column++) {
        for (int i = 0; i < rule->count; i++)
            drift->shift[column] += rule->map[column * rule->count + i] * drift->means[i];
        drift->shift[column] = within(drift->shift[column], rule->bounds[column]);
    }
}
