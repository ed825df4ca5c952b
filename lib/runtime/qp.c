/* SPDX-License-Identifier: MIT
 *
 * Goldfarb and Idnani's dual method: from z = 0, take in the most broken constraint, and let go of
 * any whose multiplier falls to zero on the way. */
#include "qp.h"

#include <math.h>
#include <string.h>

static const double TOLERANCE = 1e-11, DEPENDENT = 1e-12;

/* A raised bound leaves this much room, or rounding would bring the conflict back. */
static const double ROOM = 1e-10;

typedef struct solver {
    const phorl_qp *qp;
    int active_count;
    int *passed;       /* [count] whether a constraint is active or given up */
    double *factor;    /* [size][size] the Cholesky factor of the active normals' Gram matrix */
    double *overlap;   /* [size] the factor's next row */
    double *share;     /* [size] of each active normal in the entering one */
    double *direction; /* [size] what is left of the entering normal */
    double shortfall;  /* how far the last bound must rise to end the first conflict, or 0 */
} solver;

static double dot(const double *a, const double *b, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static const double *normal_of(const phorl_qp *qp, int constraint)
{
    return qp->normals + constraint * qp->size;
}

static bool is_equality(const phorl_qp *qp, int constraint)
{
    return qp->equal && qp->equal[constraint];
}

static double excess_of(const phorl_qp *qp, int constraint)
{
    return dot(normal_of(qp, constraint), qp->solution, qp->size) - qp->bounds[constraint];
}

/* Splits a normal into its shares of the first `count` active ones and the rest, whose squared
 * length it returns. */
static double split(const solver *s, int constraint, int count)
{
    const phorl_qp *qp = s->qp;
    const double *normal = normal_of(qp, constraint);
    for (int i = 0; i < count; i++) {
        const double *row = s->factor + i * qp->size;
        s->overlap[i] =
            (dot(normal_of(qp, qp->active[i]), normal, qp->size) - dot(row, s->overlap, i)) /
            row[i];
    }
    memcpy(s->direction, normal, sizeof(double) * (size_t)qp->size);
    for (int i = count - 1; i >= 0; i--) {
        s->share[i] = s->overlap[i];
        for (int k = i + 1; k < count; k++)
            s->share[i] -= s->factor[k * qp->size + i] * s->share[k];
        s->share[i] /= s->factor[i * qp->size + i];
        for (int k = 0; k < qp->size; k++)
            s->direction[k] -= s->share[i] * normal_of(qp, qp->active[i])[k];
    }
    return dot(s->direction, s->direction, qp->size);
}

/* Follows a split against the constraints before `place`. */
static void put(const solver *s, int constraint, int place, double rest)
{
    double *row = s->factor + place * s->qp->size;
    memcpy(row, s->overlap, sizeof(double) * (size_t)place);
    row[place] = sqrt(rest);
    s->qp->active[place] = constraint;
}

static void let_go(solver *s, int place)
{
    const phorl_qp *qp = s->qp;
    qp->multipliers[qp->active[place]] = 0;
    s->passed[qp->active[place]] = false;
    for (s->active_count--; place < s->active_count; place++)
        put(s, qp->active[place + 1], place, split(s, qp->active[place + 1], place));
}

/* The active inequality whose multiplier reaches zero first, if it does within `*length`. */
static int first_to_leave(const solver *s, double sign, double *length)
{
    const phorl_qp *qp = s->qp;
    int leaving = -1;
    for (int i = 0; i < s->active_count; i++) {
        double fall = sign * s->share[i], multiplier = qp->multipliers[qp->active[i]];
        if (!is_equality(qp, qp->active[i]) && fall > DEPENDENT && multiplier < *length * fall) {
            *length = multiplier / fall;
            leaving = i;
        }
    }
    return leaving;
}

/* The entering constraint is a sum of active ones, which hold it off by its excess. */
static void note_conflict(solver *s, int constraint, double excess)
{
    int last = s->qp->count - 1;
    double weight = constraint == last;
    for (int i = 0; i < s->active_count; i++)
        weight -= s->qp->active[i] == last ? s->share[i] : 0;
    if (s->shortfall == 0)
        s->shortfall = weight > DEPENDENT ? excess / weight : INFINITY;
}

static bool take_in(solver *s, int constraint)
{
    const phorl_qp *qp = s->qp;
    s->passed[constraint] = true;
    for (;;) {
        double rest = split(s, constraint, s->active_count), excess = excess_of(qp, constraint);
        bool independent = rest > DEPENDENT && s->active_count < qp->size;
        if (!independent && fabs(excess) <= TOLERANCE * (1 + fabs(qp->bounds[constraint])))
            return true;
        double sign = excess < 0 ? -1 : 1, length = independent ? fabs(excess) / rest : INFINITY;
        int leaving = first_to_leave(s, sign, &length);
        if (!isfinite(length)) {
            note_conflict(s, constraint, excess);
            return false;
        }
        for (int i = 0; i < s->active_count; i++)
            qp->multipliers[qp->active[i]] -= sign * length * s->share[i];
        qp->multipliers[constraint] += sign * length;
        for (int k = 0; k < qp->size && independent; k++)
            qp->solution[k] -= sign * length * s->direction[k];
        if (leaving < 0) {
            put(s, constraint, s->active_count++, rest);
            return true;
        }
        let_go(s, leaving);
    }
}

static int most_broken(const solver *s)
{
    int worst = -1;
    double most = TOLERANCE;
    for (int i = 0; i < s->qp->count; i++) {
        double excess = s->passed[i] ? 0 : excess_of(s->qp, i);
        worst = excess > most ? i : worst;
        most = fmax(most, excess);
    }
    return worst;
}

static solver solver_for(const phorl_qp *qp)
{
    double *vectors = qp->scratch + qp->size * qp->size;
    memset(qp->solution, 0, sizeof(double) * (size_t)qp->size);
    memset(qp->multipliers, 0, sizeof(double) * (size_t)qp->count);
    memset(qp->active + qp->size, 0, sizeof(int) * (size_t)qp->count);
    return (solver){.qp = qp,
                    .passed = qp->active + qp->size,
                    .factor = qp->scratch,
                    .overlap = vectors,
                    .share = vectors + qp->size,
                    .direction = vectors + 2 * qp->size};
}

/* Rounding could make the method cycle, so its turns are counted. */
static bool take_in_broken(solver *s, bool past_conflicts)
{
    bool feasible = true;
    for (int turns = 8 * s->qp->count, broken; (broken = most_broken(s)) >= 0; turns--) {
        feasible = turns > 0 && take_in(s, broken) && feasible;
        if (turns == 0 || (!feasible && !past_conflicts))
            break;
    }
    return feasible;
}

bool phorl_qp_solve(const phorl_qp *qp)
{
    solver s = solver_for(qp);
    bool feasible = true;
    for (int i = 0; i < qp->count; i++)
        if (is_equality(qp, i))
            feasible = take_in(&s, i) && feasible;
    return take_in_broken(&s, true) && feasible;
}

/* The solution keeps all constraints but the last. Each conflict shows how far at least its bound
 * must rise, and there are few. If rounding defeats that, the solution stays as it was. */
static void admit_last(const phorl_qp *qp, double *bound)
{
    double *before = qp->scratch + qp->size * (qp->size + 3);
    double enough = *bound + excess_of(qp, qp->count - 1) + ROOM;
    memcpy(before, qp->solution, sizeof(double) * (size_t)qp->size);
    for (int tries = 0; tries < 4 * qp->size + 8 && *bound < enough; tries++) {
        solver s = solver_for(qp);
        if (take_in_broken(&s, false))
            return;
        *bound += s.shortfall + ROOM;
    }
    *bound = enough;
    memcpy(qp->solution, before, sizeof(double) * (size_t)qp->size);
}

bool phorl_qp_solve_in_order(const phorl_qp *qp, double *bounds)
{
    solver s = solver_for(qp);
    if (take_in_broken(&s, false))
        return true;
    phorl_qp some = *qp;
    solver_for(qp);
    for (some.count = 1; some.count <= qp->count; some.count++)
        if (excess_of(qp, some.count - 1) > TOLERANCE)
            admit_last(&some, bounds + some.count - 1);
    return false;
}
