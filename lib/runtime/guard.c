/* SPDX-License-Identifier: MIT */
#include "guard.h"

#include <math.h>
#include <string.h>

/* After so many passes a plan only has to become safe, and no longer to come near the wanted move.
 */
enum { SEEKING_PASSES = 4, MOST_PASSES = 12 };

/* In shares of an action's range. */
static const double NUDGE = 1e-3, INSIDE = 1e-4, SETTLED = 3e-3, STUCK = 5e-5;

/* A plan is safe with this share of its margins, which spares the passes that would polish it. */
static const double ENOUGH = 0.9;

/* Within a dead time, or for an action that has no effect, a model still shows small slopes, which
 * must not be leant on. A forecast is out of an action's reach if the whole range moves it by less
 * than this share of its margin. */
static const double OUT_OF_REACH = 0.25;

static int forecasts_of(const phorl_limits *limits)
{
    return limits->horizon * limits->foreseen_count;
}

static int conditions_of(const phorl_limits *limits)
{
    return 2 * (limits->linear_count + forecasts_of(limits));
}

int phorl_guard_numbers(const phorl_limits *limits, int action_count)
{
    int values = 2 * action_count;
    return 5 * values + limits->linear_count * (action_count + 1) +
           (values + 1) * limits->horizon * action_count + 2 * (values + 1) * forecasts_of(limits) +
           PHORL_FENCE_NUMBERS(values, conditions_of(limits));
}

int phorl_guard_integers(const phorl_limits *limits, int action_count)
{
    return PHORL_FENCE_INTEGERS(2 * action_count, conditions_of(limits));
}

phorl_guard phorl_guard_create(const phorl_limits *limits, const phorl_actuator *actuators,
                               int action_count, phorl_oracle oracle, double *numbers,
                               int *integers)
{
    int values = 2 * action_count;
    phorl_guard g = {.limits = *limits, .oracle = oracle};
    g.plan = numbers;
    g.aim = g.plan + values;
    g.next = g.aim + values;
    g.nudges = g.next + values;
    g.slopes = g.nudges + values;
    g.lines = g.slopes + values;
    g.outlook.moves = g.lines + limits->linear_count * (action_count + 1);
    g.outlook.excesses = g.outlook.moves + (values + 1) * limits->horizon * action_count;
    g.outlook.margins = g.outlook.excesses + (values + 1) * forecasts_of(limits);
    g.fence = phorl_fence_create(actuators, action_count, values, conditions_of(limits),
                                 g.outlook.margins + (values + 1) * forecasts_of(limits), integers);
    return g;
}

static void copy(double *to, const double *from, int count)
{
    memcpy(to, from, sizeof(double) * (size_t)count);
}

static const double *line_of(const phorl_guard *g, int line)
{
    return g->lines + line * (g->fence.action_count + 1);
}

static int first_crossed(const phorl_guard *g, const double *move)
{
    for (int line = 0; line < g->limits.linear_count; line++)
        if (phorl_fence_crosses(&g->fence, line_of(g, line), move))
            return g->limits.owners[line];
    return -1;
}

int phorl_guard_project(phorl_guard *g, const double *now, const double *held, double *move)
{
    if (g->limits.linear_count == 0)
        return -1;
    g->oracle.draw_lines(g->oracle.context, now, g->lines);
    phorl_fence_project(&g->fence, g->lines, g->limits.linear_count, move, held, move);
    return first_crossed(g, move);
}

/* The ramp is slow enough for any retreat, so that the moves are linear in the retreat. */
static void spell_out(const phorl_guard *g, const double *plan, double *moves)
{
    int actions = g->fence.action_count;
    for (int i = 0; i < actions; i++) {
        const phorl_actuator *actuator = &g->fence.actuators[i];
        double steps =
            fmax(actuator->high - plan[i], plan[i] - actuator->low) / actuator->max_change;
        for (int time = 0; time < g->limits.horizon; time++)
            moves[time * actions + i] =
                plan[i] + fmin(time / fmax(steps, 1), 1) * (plan[actions + i] - plan[i]);
    }
}

/* Asks about the plan, and about the plan with each of its first `nudged` values nudged. */
static void foresee(phorl_guard *g, const double *now, int nudged)
{
    int actions = g->fence.action_count, size = g->limits.horizon * actions;
    spell_out(g, g->plan, g->outlook.moves);
    for (int i = 0; i < nudged; i++) {
        const phorl_actuator *actuator = &g->fence.actuators[i % actions];
        bool high = 2 * g->plan[i] > actuator->low + actuator->high;
        copy(g->next, g->plan, 2 * actions);
        g->next[i] += g->nudges[i] = (high ? -NUDGE : NUDGE) * (actuator->high - actuator->low);
        spell_out(g, g->next, g->outlook.moves + (i + 1) * size);
    }
    g->outlook.plans = 1 + nudged;
    g->oracle.foresee(g->oracle.context, now, &g->outlook);
}

/* The first limit that the plan breaks with this share of the margins, or -1. */
static int first_broken(const phorl_guard *g, double share)
{
    const phorl_limits *limits = &g->limits;
    int first = first_crossed(g, g->plan);
    for (int at = 0; at < forecasts_of(limits); at++) {
        int owner = limits->owners[limits->linear_count + at % limits->foreseen_count];
        if (!(g->outlook.excesses[at] + share * g->outlook.margins[at] <= 0) &&
            (first < 0 || owner < first))
            first = owner;
    }
    return first;
}

static bool is_safe(const phorl_guard *g)
{
    return first_broken(g, ENOUGH) < 0 && first_crossed(g, g->plan + g->fence.action_count) < 0;
}

static bool is_within_reach(const phorl_guard *g, int at, int action)
{
    const double *excess = g->outlook.excesses + at;
    int size = forecasts_of(&g->limits);
    double by_move = excess[(1 + action) * size] - *excess;
    double by_retreat = excess[(1 + g->fence.action_count + action) * size] - *excess;
    return fabs(by_move) + fabs(by_retreat) > NUDGE * OUT_OF_REACH * g->outlook.margins[at];
}

static void add_forecast(phorl_guard *g, int at, double share)
{
    int actions = g->fence.action_count;
    const double *excess = g->outlook.excesses + at, *margin = g->outlook.margins + at;
    double here = *excess + share * *margin, on_the_way = 0;
    for (int i = 0; i < 2 * actions; i++) {
        int nudged = (i + 1) * forecasts_of(&g->limits);
        double rise = excess[nudged] + share * margin[nudged] - here;
        g->slopes[i] =
            g->nudges[i] != 0 && is_within_reach(g, at, i % actions) ? rise / g->nudges[i] : 0;
        on_the_way += g->slopes[i] * (g->aim[i] - g->plan[i]);
    }
    phorl_fence_add(&g->fence, g->slopes, 0, 2 * actions, here + on_the_way, INSIDE);
}

/* The nearer future comes first. */
static void add_forecasts(phorl_guard *g, int limit, double share)
{
    const phorl_limits *limits = &g->limits;
    for (int at = 0; at < forecasts_of(limits); at++)
        if (limits->owners[limits->linear_count + at % limits->foreseen_count] == limit)
            add_forecast(g, at, share);
}

/* Finds the next plan on the slopes of this one's forecast. False if the limits conflict there. */
static bool replan(phorl_guard *g, const double *held)
{
    const phorl_limits *limits = &g->limits;
    phorl_fence_begin(&g->fence, 2, g->aim, held);
    for (int limit = 0; limit < limits->count; limit++) {
        for (int line = 0; line < limits->linear_count; line++)
            for (int move = 0; move < 2 && limits->owners[line] == limit; move++)
                phorl_fence_add_line(&g->fence, line_of(g, line), move);
        add_forecasts(g, limit, 0);
    }
    for (int limit = 0; limit < limits->count; limit++)
        add_forecasts(g, limit, 1);
    return phorl_fence_solve(&g->fence, g->next);
}

static double way_to_next(const phorl_guard *g)
{
    double longest = 0;
    for (int i = 0; i < 2 * g->fence.action_count; i++)
        if (g->fence.units[i] > 0)
            longest = fmax(longest, fabs(g->next[i] - g->plan[i]) / g->fence.units[i]);
    return longest;
}

/* Takes a plan with its forecast and slopes, and leaves a better one. */
static void search(phorl_guard *g, const double *now, const double *held)
{
    int values = 2 * g->fence.action_count;
    for (int pass = 0;; pass++) {
        bool safe = is_safe(g);
        if (pass == MOST_PASSES || (safe && pass >= SEEKING_PASSES))
            return;
        if (pass >= SEEKING_PASSES)
            copy(g->aim, g->plan, values);
        bool agrees = replan(g, held);
        if (way_to_next(g) <= (safe ? SETTLED : agrees ? 0 : STUCK))
            return;
        copy(g->plan, g->next, values);
        foresee(g, now, values);
    }
}

int phorl_guard_filter(phorl_guard *g, const double *now, const double *held, bool first,
                       double *move)
{
    int actions = g->fence.action_count;
    copy(g->aim, move, actions);
    copy(g->aim + actions, move, actions);
    int crossed = phorl_guard_project(g, now, held, move);
    if (g->limits.foreseen_count == 0)
        return crossed;
    copy(g->plan, move, actions);
    if (first)
        copy(g->plan + actions, move, actions);
    /* A plan that is safe needs no slopes, but after one that was not they are likely to be needed.
     */
    bool expected = g->pressed && !first;
    foresee(g, now, expected ? 2 * actions : 0);
    g->pressed = !is_safe(g);
    if (g->pressed && !expected)
        foresee(g, now, 2 * actions);
    if (g->pressed)
        search(g, now, held);
    copy(move, g->plan, actions);
    return first_broken(g, 0);
}
