/* What the primal-dual trainer does once a round: it adapts a constraint's penalty and margin, and
 * judges its progress. */
#include "base/statistics.h"
#include "optim/dual_network.h"
#include "optim/dual_term.h"

/* Stalled rounds before a penalty may pass its ramp, and before a constraint looks infeasible. */
enum { STALLS_TO_PRESS = 3, STALLS_AT_A_CAP = 5, STALLS_WITHOUT_A_CAP = 60 };

/* Between solves, bare multipliers are stable only with short steps, so they never reach a cap. */
static bool has_bounded_steps(const phorl_dual_term *term)
{
    return term->given.method == PHORL_DUAL_MULTIPLIERS && phorl_dual_is_solved(term);
}

static phorl_tally tally_violations(const phorl_dual_term *term)
{
    phorl_tally tally = {0};
    for (size_t i = 0; i < term->given.points; i++)
        if (!isnan(term->latest[i]))
            phorl_tally_add(&tally, fabs(phorl_dual_project(term, term->latest[i])));
    return tally;
}

/* The share of the last round's error that is still in place: near 1 if nothing moved, near 0 for
 * quick convergence or mere noise, and negative after an overshoot. */
static double measure_persistence(phorl_dual_term *term)
{
    double kept = 0, before = 0;
    for (size_t i = 0; i < term->given.points; i++) {
        kept += term->error[i] * term->old_error[i];
        before += term->old_error[i] * term->old_error[i];
        term->old_error[i] = term->error[i];
    }
    return before > 0 ? kept / before : 0;
}

/* A penalty at its cap leaves a violation even where the constraint could be met. */
static bool presses_harder(const phorl_dual_term *term)
{
    return phorl_dual_has_multipliers(term) || term->penalty < term->settings.largest_penalty;
}

/* A violation that is tiny beside the scale is the limit of the model or the optimiser. */
static void count_stalls(phorl_dual_term *term, const phorl_tally *violations, double persistence)
{
    double size = phorl_tally_rms(violations);
    double tiny = (phorl_dual_is_solved(term) ? 1e-4 : 1e-2) * term->scale;
    if (violations->high <= term->given.tolerance || size <= tiny) {
        term->benchmark = INFINITY;
        term->stalls = 0;
    } else if (size < 0.9 * term->benchmark) {
        term->benchmark = size;
        term->stalls = 0;
    } else if (persistence > 0.8 || has_bounded_steps(term)) {
        term->stalls += presses_harder(term);
    } else {
        term->stalls /= 2;
    }
}

/* Between solves, the error should fall fourfold. A bare multiplier's step can also be too long. */
static double growth_between_solves(const phorl_dual_term *term, double persistence)
{
    if (has_bounded_steps(term))
        return persistence < -0.5 ? 0.25 : persistence > 0.9 ? 2 : 1;
    return persistence > 0.25 ? 4 : 1;
}

/* Minibatch noise never lets a violation vanish, and a penalty that chased it would drown the
 * objective. So the penalty climbs a ramp, and passes its end only for a stalled violation. */
static double growth_between_sweeps(const phorl_dual_term *term, double persistence)
{
    if (term->stalls >= STALLS_TO_PRESS)
        return 2;
    if (term->given.method == PHORL_DUAL_MULTIPLIERS)
        return persistence < 0 && term->penalty > term->given.penalty ? 0.5 : 1;
    double first = term->given.penalty, next = fmin(term->penalty + 10 * first, 400 * first);
    return phorl_clamp(next / term->penalty, 1, 2);
}

static void adapt_penalty(phorl_dual_term *term, double worst, double persistence)
{
    if (term->given.method == PHORL_DUAL_FIXED_PENALTY || phorl_dual_is_price(term))
        return;
    double growth = phorl_dual_is_solved(term) ? growth_between_solves(term, persistence)
                                               : growth_between_sweeps(term, persistence);
    if (growth < 1 || worst + term->margin > term->given.tolerance)
        term->penalty = fmin(growth * term->penalty, term->settings.largest_penalty);
}

/* Points that are sampled stand for a domain, and the worst violation among them is a guess at
 * what goes unseen between them. */
static void adapt_margin(phorl_dual_term *term, double worst)
{
    bool sampled = term->round.visits < term->round.steps * term->given.points;
    if (term->given.equality || !sampled || !phorl_dual_has_multipliers(term) ||
        phorl_dual_is_solved(term))
        return;
    term->margin =
        fmin(fmax(worst, 0.98 * term->margin), term->settings.largest_margin * term->scale);
}

static bool is_at_a_cap(const phorl_dual_term *term)
{
    for (size_t i = 0; i < term->given.points; i++)
        if (fabs(term->multiplier[i]) >= term->settings.largest_multiplier / term->scale)
            return true;
    return term->penalty >= term->settings.largest_penalty;
}

static bool looks_infeasible(const phorl_dual_term *term)
{
    if (has_bounded_steps(term))
        return term->stalls >= STALLS_WITHOUT_A_CAP;
    return term->stalls >= STALLS_AT_A_CAP && is_at_a_cap(term);
}

static void close_round(phorl_dual_term *term, const phorl_tally *violations)
{
    double persistence = measure_persistence(term);
    count_stalls(term, violations, persistence);
    adapt_penalty(term, violations->high, persistence);
    adapt_margin(term, violations->high);
    if (term->network)
        phorl_dual_network_smooth(term->network, term->multiplier);
    term->round = (phorl_dual_round){0};
}

phorl_dual_state phorl_dual_review_term(phorl_dual_term *term)
{
    phorl_tally violations = tally_violations(term);
    if (term->round.visits >= term->given.points && term->round.steps >= term->settings.response &&
        term->scale > 0)
        close_round(term, &violations);
    if (violations.high > term->given.tolerance)
        return looks_infeasible(term) ? PHORL_DUAL_INFEASIBLE : PHORL_DUAL_RUNNING;
    bool seen_all = violations.count == (double)term->given.points;
    return seen_all ? PHORL_DUAL_FEASIBLE : PHORL_DUAL_RUNNING;
}
