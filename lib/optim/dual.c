#include "optim/dual.h"

#include "base/statistics.h"

#include <math.h>

const char *const phorl_dual_method_names[] = {"augmented",   "penalty", "adaptive",
                                               "multipliers", "network", NULL};

typedef struct term {
    phorl_constraint is;
    double *multiplier, *latest;
    double seen, steps, before;
} term;

struct phorl_dual {
    phorl_dual_settings settings;
    int count;
    term *terms;
};

phorl_dual_settings phorl_dual_defaults(void)
{
    return (phorl_dual_settings){.response = 20, .largest_penalty = 1e3, .largest_multiplier = 1e6};
}

phorl_dual *phorl_dual_create(phorl_arena *arena, const phorl_constraint *constraints, int count,
                              const phorl_dual_settings *settings, uint64_t seed)
{
    (void)seed;
    phorl_dual *dual = PHORL_NEW(arena, phorl_dual, 1);
    term *terms = PHORL_NEW(arena, term, count);
    if (arena->failed)
        return NULL;
    *dual = (phorl_dual){*settings, count, terms};
    for (int k = 0; k < count; k++) {
        terms[k].is = constraints[k];
        terms[k].is.penalty = constraints[k].penalty > 0 ? constraints[k].penalty : 1;
        terms[k].multiplier = PHORL_NEW(arena, double, constraints[k].points);
        terms[k].latest = PHORL_NEW(arena, double, constraints[k].points);
        terms[k].before = INFINITY;
    }
    return arena->failed ? NULL : dual;
}

static double scale_of(const term *t, const double *residuals, int count)
{
    if (t->is.scale > 0)
        return t->is.scale;
    phorl_tally tally = {0};
    for (int i = 0; i < count; i++)
        if (isfinite(residuals[i]))
            phorl_tally_add(&tally, residuals[i]);
    return phorl_tally_rms(&tally);
}

static double project(const term *t, double value)
{
    return t->is.equality ? value : fmax(value, 0);
}

void phorl_dual_slopes(const phorl_dual *dual, int constraint, size_t first, int count,
                       const double *residuals, double *slopes)
{
    const term *t = &dual->terms[constraint];
    double scale = scale_of(t, residuals, count);
    for (int i = 0; i < count; i++) {
        double r = residuals[i] / scale;
        slopes[i] =
            isfinite(r) ? project(t, t->multiplier[first + i] + t->is.penalty * r) / scale : 0;
    }
}

void phorl_dual_ascend(phorl_dual *dual, int constraint, size_t first, int count,
                       const double *residuals)
{
    term *t = &dual->terms[constraint];
    t->is.scale = scale_of(t, residuals, count);
    double rate = fmin(1, (double)t->is.points / count / dual->settings.response);
    if (t->is.method == PHORL_DUAL_FIXED_PENALTY || t->is.method == PHORL_DUAL_ADAPTIVE_PENALTY)
        rate = 0;
    double cap = dual->settings.largest_multiplier;
    for (int i = 0; i < count; i++) {
        double r = residuals[i] / t->is.scale, *multiplier = &t->multiplier[first + i];
        if (!isfinite(r))
            continue;
        *multiplier = phorl_clamp(project(t, *multiplier + rate * t->is.penalty * r), -cap, cap);
        t->latest[first + i] = residuals[i];
    }
    t->seen += count;
    t->steps++;
}

phorl_dual_summary phorl_dual_summarise(const phorl_dual *dual, int constraint)
{
    const term *t = &dual->terms[constraint];
    phorl_dual_summary summary = {.penalty = t->is.penalty, .scale = t->is.scale};
    double share = 1 / (double)t->is.points;
    for (size_t i = 0; i < t->is.points && t->is.scale > 0; i++) {
        double violation = fabs(project(t, t->latest[i]));
        summary.mean_violation += share * violation;
        summary.worst_violation = fmax(summary.worst_violation, violation);
        summary.active += share * (t->multiplier[i] != 0);
        summary.mean_multiplier += share * t->multiplier[i] / t->is.scale;
    }
    return summary;
}

phorl_dual_outcome phorl_dual_review(phorl_dual *dual)
{
    phorl_dual_outcome outcome = {PHORL_DUAL_FEASIBLE, -1};
    for (int k = 0; k < dual->count; k++) {
        term *t = &dual->terms[k];
        double worst = phorl_dual_summarise(dual, k).worst_violation;
        if (worst > t->is.tolerance)
            outcome.state = PHORL_DUAL_RUNNING;
        if (t->seen < (double)t->is.points || t->steps < dual->settings.response)
            continue;
        if (t->is.method != PHORL_DUAL_FIXED_PENALTY && worst > t->is.tolerance &&
            worst > t->before / 2)
            t->is.penalty = fmin(2 * t->is.penalty, dual->settings.largest_penalty);
        t->before = worst;
        t->seen = t->steps = 0;
    }
    return outcome;
}

void phorl_dual_forget(phorl_dual *dual, int constraint, size_t first, int count)
{
    term *t = &dual->terms[constraint];
    for (int i = 0; i < count; i++)
        t->multiplier[first + i] = t->latest[first + i] = 0;
}
