/* SPDX-License-Identifier: MIT
 *
 * Goldfarb and Idnani's dual method: from z = 0, take in the most broken constraint, and let go of
 * any whose multiplier falls to zero on the way. */
#include "qp.h"

#include <math.h>
#include <string.h>

static const double TOLERANCE = 1e-11, DEPENDENT = 1e-12;

typedef struct solver {
    const phorl_qp *qp;
    int active_count;
    int *passed;       /* [count] whether a constraint is active or given up */
    double *factor;    /* [size][size] the Cholesky factor of the active normals' Gram matrix */
    double *overlap;   /* [size] the factor's next row */
    double *share;     /* [size] of each active normal in the entering one */
    double *direction; /* [size] what is left of the entering normal */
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
        if (!qp->equal[qp->active[i]] && fall > DEPENDENT && multiplier < *length * fall) {
            *length = multiplier / fall;
            leaving = i;
        }
    }
    return leaving;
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
        if (!isfinite(length))
            return false;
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

bool phorl_qp_solve(const phorl_qp *qp)
{
    double *vectors = qp->scratch + qp->size * qp->size;
    solver s = {qp,
                0,
                qp->active + qp->size,
                qp->scratch,
                vectors,
                vectors + qp->size,
                vectors + 2 * qp->size};
    memset(qp->solution, 0, sizeof(double) * (size_t)qp->size);
    memset(qp->multipliers, 0, sizeof(double) * (size_t)qp->count);
    memset(s.passed, 0, sizeof(int) * (size_t)qp->count);
    bool feasible = true;
    for (int i = 0; i < qp->count; i++)
        if (qp->equal[i])
            feasible = take_in(&s, i) && feasible;
    /* Rounding could make the method cycle, so its turns are counted. */
    for (int turns = 8 * qp->count, broken; (broken = most_broken(&s)) >= 0; turns--) {
        if (turns == 0)
            return false;
        feasible = take_in(&s, broken) && feasible;
    }
    return feasible;
}
