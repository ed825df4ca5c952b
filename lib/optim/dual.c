/* What the primal-dual trainer does at every step. */
#include "optim/dual.h"

#include "base/statistics.h"
#include "optim/dual_network.h"
#include "optim/dual_term.h"

const char *const phorl_dual_method_names[] = {"augmented",   "penalty", "adaptive",
                                               "multipliers", "network", NULL};

struct phorl_dual {
    int count;
    phorl_dual_term *terms;
};

phorl_dual_settings phorl_dual_defaults(void)
{
    return (phorl_dual_settings){
        .response = 20, .largest_penalty = 1e8, .largest_multiplier = 1e8, .largest_margin = 0.03};
}

/* A price starts low, because one large gradient slows Adam for hundreds of steps. So do bare
 * multipliers between solves, which diverge if their step is too long. */
static double default_penalty(const phorl_dual_term *term)
{
    if (phorl_dual_is_price(term))
        return 0.005;
    if (term->given.method == PHORL_DUAL_MULTIPLIERS)
        return phorl_dual_is_solved(term) ? 1e-3 : 1;
    return 10;
}

static void create_term(phorl_dual_term *term, phorl_arena *arena, phorl_random random)
{
    size_t points = term->given.points;
    if (term->given.penalty <= 0)
        term->given.penalty = default_penalty(term);
    term->penalty = phorl_dual_is_price(term) ? 0 : term->given.penalty; /* until it has a spread */
    term->scale = term->given.scale;
    term->benchmark = INFINITY;
    term->multiplier = PHORL_NEW(arena, double, points);
    term->latest = PHORL_NEW(arena, double, points);
    term->error = PHORL_NEW(arena, double, points);
    term->old_error = PHORL_NEW(arena, double, points);
    if (term->given.method == PHORL_DUAL_NETWORK && points > 1)
        term->network = phorl_dual_network_create(arena, &term->given, random);
    for (size_t i = 0; i < points && !arena->failed; i++)
        term->latest[i] = NAN;
}

phorl_dual *phorl_dual_create(phorl_arena *arena, const phorl_constraint *constraints, int count,
                              const phorl_dual_settings *settings, uint64_t seed)
{
    phorl_dual *dual = PHORL_NEW(arena, phorl_dual, 1);
    phorl_dual_term *terms = PHORL_NEW(arena, phorl_dual_term, count);
    if (arena->failed)
        return NULL;
    *dual = (phorl_dual){count, terms};
    for (int k = 0; k < count; k++) {
        terms[k] = (phorl_dual_term){.given = constraints[k], .settings = *settings};
        create_term(&terms[k], arena, phorl_random_stream(seed, "multipliers", k));
    }
    return arena->failed ? NULL : dual;
}

/* The weight of the squared residual in the Lagrangian. */
static double curvature(const phorl_dual_term *term)
{
    return term->given.method == PHORL_DUAL_MULTIPLIERS ? 0 : phorl_dual_weight(term);
}

static double slope_at(const phorl_dual_term *term, size_t point, double weight, double residual)
{
    if (!isfinite(residual))
        return 0;
    return phorl_dual_project(term, term->multiplier[point] + weight * (residual + term->margin));
}

void phorl_dual_slopes(const phorl_dual *dual, int constraint, size_t first, int count,
                       const double *residuals, double *slopes)
{
    const phorl_dual_term *term = &dual->terms[constraint];
    double weight = curvature(term);
    for (int i = 0; i < count; i++)
        slopes[i] = slope_at(term, first + i, weight, residuals[i]);
}

double phorl_dual_value(const phorl_dual *dual, int constraint, size_t first, int count,
                        const double *residuals)
{
    const phorl_dual_term *term = &dual->terms[constraint];
    double weight = curvature(term), mean = 0;
    for (int i = 0; i < count; i++) {
        if (!isfinite(residuals[i]))
            continue;
        double multiplier = term->multiplier[first + i], residual = residuals[i] + term->margin;
        if (!term->given.equality && weight > 0)
            residual = fmax(residual, -multiplier / weight);
        mean += residual * (multiplier + weight * residual / 2) / count;
    }
    return mean;
}

void phorl_dual_squares(const phorl_dual *dual, int constraint, size_t first, int count,
                        const double *residuals, double *shifted, double *gains)
{
    const phorl_dual_term *term = &dual->terms[constraint];
    double weight = curvature(term), root = sqrt(weight);
    for (int i = 0; i < count; i++) {
        double slope = slope_at(term, first + i, weight, residuals[i]);
        bool counts = root > 0 && isfinite(residuals[i]) && (term->given.equality || slope > 0);
        shifted[i] = counts ? slope / root : 0;
        gains[i] = counts ? root : 0;
    }
}

/* Without a penalty nothing damps the multipliers, so they also follow the residual's change. */
static double damping(const phorl_dual_term *term, size_t point, double residual, double rate)
{
    if (term->given.method != PHORL_DUAL_MULTIPLIERS || isnan(term->latest[point]))
        return 0;
    return (1 - rate) * (residual - term->latest[point]);
}

static void move_multiplier(phorl_dual_term *term, size_t point, double distance)
{
    double cap = term->settings.largest_multiplier / term->scale;
    double moved = term->multiplier[point] + phorl_dual_weight(term) * distance;
    term->multiplier[point] = phorl_clamp(phorl_dual_project(term, moved), -cap, cap);
}

static void ascend_point(phorl_dual_term *term, size_t point, double residual, double rate)
{
    /* An inequality is in error only as far as its multiplier can follow. */
    double least =
        term->given.equality ? -INFINITY : -term->multiplier[point] / phorl_dual_weight(term);
    term->error[point] += rate * (fmax(residual, least) - term->error[point]);
    if (phorl_dual_has_multipliers(term))
        move_multiplier(term, point,
                        rate * (residual + term->margin) + damping(term, point, residual, rate));
}

/* A point takes the full step only if the primal steps can answer it before the next visit. */
static void ascend_points(phorl_dual_term *term, size_t first, int count, const double *residuals)
{
    double rate = fmin(1, (double)term->given.points / count / term->settings.response);
    for (int i = 0; i < count; i++) {
        if (isfinite(residuals[i]) && term->scale > 0)
            ascend_point(term, first + i, residuals[i], rate);
        term->latest[first + i] = isfinite(residuals[i]) ? residuals[i] : NAN;
    }
}

static void track_lone_residual(phorl_dual_term *term, double residual)
{
    double memory = 1.0 / term->settings.response, *mean = term->latest;
    if (isnan(*mean)) {
        *mean = residual;
        term->mean_square = residual * residual;
    }
    *mean += 1.4 * memory * (residual - *mean);
    term->mean_square += 2 * memory * (residual * residual - term->mean_square);
    *term->error = *mean;
}

/* A price may lie anywhere in many decades, so it moves by a share of itself, whatever the size of
 * the residual. It slows down as the residual turns from signal into noise, or into rounding. */
static void ascend_price(phorl_dual_term *term, double residual)
{
    static const double stiffness = 0.45, least_signal = 0.03, least_spread = 1e-4;
    track_lone_residual(term, residual);
    if (term->mean_square == 0 || term->scale == 0)
        return;
    double level = fmax(fabs(*term->multiplier) * term->scale, term->given.penalty);
    double spread = fmax(sqrt(term->mean_square) / term->scale, least_spread);
    double signal = phorl_clamp(*term->latest * *term->latest / term->mean_square, least_signal, 1);
    term->penalty = fmin(stiffness * level / spread, term->settings.largest_penalty);
    move_multiplier(term, 0, fmin(1, 6.0 / term->settings.response) * signal * residual);
}

/* A fresh network's residuals are far smaller than typical ones, so it runs free for a while. */
static void measure_scale(phorl_dual_term *term, int count, const double *residuals)
{
    if (term->round.steps < term->settings.response && !phorl_dual_is_price(term))
        return;
    for (int i = 0; i < count; i++)
        if (isfinite(residuals[i]))
            term->scale = fmax(term->scale, fmax(fabs(residuals[i]), term->given.tolerance));
}

void phorl_dual_ascend(phorl_dual *dual, int constraint, size_t first, int count,
                       const double *residuals)
{
    phorl_dual_term *term = &dual->terms[constraint];
    if (count <= 0)
        return;
    if (!phorl_dual_is_price(term))
        ascend_points(term, first, count, residuals);
    else if (isfinite(*residuals))
        ascend_price(term, *residuals);
    term->round.visits += count;
    term->round.steps++;
    if (term->scale == 0)
        measure_scale(term, count, residuals);
}

phorl_dual_outcome phorl_dual_review(phorl_dual *dual)
{
    phorl_dual_outcome outcome = {PHORL_DUAL_FEASIBLE, -1};
    for (int k = 0; k < dual->count; k++) {
        phorl_dual_state state = phorl_dual_review_term(&dual->terms[k]);
        if (state != PHORL_DUAL_FEASIBLE && outcome.state != PHORL_DUAL_INFEASIBLE)
            outcome = (phorl_dual_outcome){state, state == PHORL_DUAL_INFEASIBLE ? k : -1};
    }
    return outcome;
}

phorl_dual_summary phorl_dual_summarise(const phorl_dual *dual, int constraint)
{
    const phorl_dual_term *term = &dual->terms[constraint];
    phorl_tally violation = {0}, multiplier = {0}, active = {0};
    for (size_t i = 0; i < term->given.points; i++) {
        phorl_tally_add(&multiplier, term->multiplier[i]);
        if (isnan(term->latest[i]))
            continue;
        double weight = phorl_dual_weight(term);
        phorl_tally_add(&violation, fabs(phorl_dual_project(term, term->latest[i])));
        phorl_tally_add(&active, slope_at(term, i, weight, term->latest[i]) != 0);
    }
    return (phorl_dual_summary){.mean_violation = violation.mean,
                                .worst_violation = violation.high,
                                .active = active.mean,
                                .mean_multiplier = multiplier.mean,
                                .penalty = term->penalty,
                                .scale = term->scale};
}

void phorl_dual_multipliers(const phorl_dual *dual, int constraint, size_t first, int count,
                            double *multipliers)
{
    for (int i = 0; i < count; i++)
        multipliers[i] = dual->terms[constraint].multiplier[first + i];
}

void phorl_dual_forget(phorl_dual *dual, int constraint, size_t first, int count)
{
    phorl_dual_term *term = &dual->terms[constraint];
    for (size_t point = first; point < first + count; point++) {
        term->multiplier[point] = term->error[point] = term->old_error[point] = 0;
        term->latest[point] = NAN;
    }
    if (term->network)
        phorl_dual_network_predict(term->network, first, count, term->multiplier + first);
}

static void keep_term(phorl_dual_term *term, phorl_snapshot *snapshot)
{
    double *numbers[] = {&term->scale, &term->penalty, &term->margin, &term->mean_square,
                         &term->benchmark};
    double *arrays[] = {term->multiplier, term->latest, term->error, term->old_error};
    for (int i = 0; i < PHORL_COUNT(numbers); i++)
        PHORL_KEEP(snapshot, *numbers[i]);
    for (int i = 0; i < PHORL_COUNT(arrays); i++)
        PHORL_KEEP_ARRAY(snapshot, arrays[i], term->given.points);
    PHORL_KEEP(snapshot, term->round.visits);
    term->round.steps = phorl_keep_count(snapshot, term->round.steps);
    term->stalls = (int)phorl_keep_within(snapshot, term->stalls, 0, INT_MAX / 2);
    if (term->network)
        phorl_dual_network_keep(term->network, snapshot);
}

void phorl_dual_keep(phorl_dual *dual, phorl_snapshot *snapshot)
{
    for (int k = 0; k < dual->count; k++)
        keep_term(&dual->terms[k], snapshot);
}
