/* exp and the functions built on it. Each is good to a few units in the last place until exp nears
 * the ends of the floating-point range, has the right limits at infinity, and passes NaN on. */
#ifndef PHORL_KERNELS_FUNCTIONS_H
#define PHORL_KERNELS_FUNCTIONS_H

#include "kernels/activation.h"
#include "kernels/wide.h"

/* At these arguments the power of two in exp has become 0 and infinity. */
#define EXP_LOWEST BY_PRECISION(-88.0F, -709.0)
#define EXP_HIGHEST BY_PRECISION(89.0F, 710.0)

/* (exp(r) - 1) / r for |r| <= log(2) / 2, highest power first. All but the last term interpolate at
 * Chebyshev nodes. */
static const real exp_series[] = {
#if PHORL_REAL_BITS == 32
    0.00139261836F, 0.00836317905F, 0.0416665546F, 0.16666577F, 0.5F, 1
#else
    2.510038549551032e-08,
    2.7620088445409746e-07,
    2.7557268459997064e-06,
    2.4801521295954376e-05,
    0.00019841269863053618,
    0.0013888888917213717,
    0.008333333333330062,
    0.04166666666662413,
    0.16666666666666669,
    0.5000000000000001,
    1
#endif
};

/* These are long chains of dependent instructions, and a processor looks too few instructions
 * ahead to overlap them. So each function takes every step for a group of vectors at once. */
enum { GROUP = 4, GROUP_LANES = GROUP * WIDTH };
#define FOR_GROUP(i) FOR_UNROLLED (i, GROUP)

INLINE void load_group(const real *from, wide x[GROUP])
{
    FOR_GROUP (i)
        x[i] = load(from + i * WIDTH);
}

INLINE void store_group(real *to, const wide x[GROUP])
{
    FOR_GROUP (i)
        store(to + i * WIDTH, x[i]);
}

/* The coefficients start at the highest power. */
INLINE void polynomial(const real *coefficients, int count, const wide x[GROUP], wide y[GROUP])
{
    FOR_GROUP (i)
        y[i] = splat(coefficients[0]);
    UNROLLED
    for (int k = 1; k < count; k++)
        FOR_GROUP (i)
            y[i] = multiply_add(y[i], x[i], splat(coefficients[k]));
}

INLINE wide minus_log2_times(wide x, wide whole)
{
#if PHORL_REAL_BITS == 32 && defined(NATIVE)
    /* The fused product is exact, and log(2) happens to lie very near a float. */
    return multiply_add(whole, splat(-(real)M_LN2), x);
#else
    /* The head of log(2) is short, so that its multiples are exact. */
    const real head = BY_PRECISION(0x1.62ep-1F, 0x1.62e42feep-1);
    const real tail = BY_PRECISION(3.19461849e-5F, 1.9082149292705877e-10);
    return multiply_add(whole, splat(-tail), multiply_add(whole, splat(-head), x));
#endif
}

/* exp(x) = power * (1 + rest * ratio) */
typedef struct exp_parts {
    wide power[GROUP], rest[GROUP], ratio[GROUP];
} exp_parts;

/* x is NaN, or from EXP_LOWEST to EXP_HIGHEST. */
INLINE void split_exp(const wide x[GROUP], exp_parts *e)
{
    /* Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits. */
    const real rounder = BY_PRECISION(0x1.8p23F + 127, 0x1.8p52 + 1023);
    wide rounded[GROUP];
    FOR_GROUP (i)
        rounded[i] = multiply_add(x[i], splat((real)M_LOG2E), splat(rounder));
    FOR_GROUP (i)
        e->rest[i] = minus_log2_times(x[i], rounded[i] - rounder);
    polynomial(exp_series, sizeof exp_series / sizeof(real), e->rest, e->ratio);
    FOR_GROUP (i)
        e->power[i] = (wide)((wide_bits)rounded[i] << BY_PRECISION(23, 52));
}

INLINE void exp_in_range(const wide x[GROUP], wide y[GROUP])
{
    exp_parts e;
    split_exp(x, &e);
    FOR_GROUP (i)
        y[i] = e.power[i] * multiply_add(e.rest[i], e.ratio[i], splat(1));
}

/* Replaces x by its exponential. */
INLINE void exponentiate(wide x[GROUP])
{
    FOR_GROUP (i)
        x[i] = at_most(splat(EXP_HIGHEST), at_least(splat(EXP_LOWEST), x[i]));
    exp_in_range(x, x);
}

/* A function's values and derivatives. The compiler drops the work for those that go unread. */
typedef struct sloped {
    wide value[GROUP], slope[GROUP];
    wide second[GROUP], third[GROUP]; /* of activations only */
} sloped;

/* x times its gate, which is 1 / (1 + exp(-x)). */
INLINE void silu(const wide x[GROUP], sloped *y)
{
    wide near[GROUP], gate[GROUP];
    FOR_GROUP (i)
        near[i] = at_most(splat(-EXP_LOWEST), at_least(splat(EXP_LOWEST), x[i]));
    exp_in_range(near, gate);
    FOR_GROUP (i)
        gate[i] /= 1 + gate[i];
    FOR_GROUP (i) {
        wide gate_slope = gate[i] * (1 - gate[i]), tilt = 1 - 2 * gate[i];
        y->value[i] = at_least(splat(EXP_LOWEST), x[i]) * gate[i];
        y->slope[i] = multiply_add(near[i], gate_slope, gate[i]);
        y->second[i] = gate_slope * (2 + near[i] * tilt);
        y->third[i] = gate_slope * (3 * tilt + near[i] * (1 - 6 * gate_slope));
    }
}

/* From exp(-2|x|) - 1, which keeps its digits near zero. */
INLINE void hyperbolic_tangent(const wide x[GROUP], sloped *y)
{
    exp_parts e;
    wide drop[GROUP];
    FOR_GROUP (i)
        drop[i] = at_least(splat(EXP_LOWEST), -2 * magnitude(x[i]));
    split_exp(drop, &e);
    FOR_GROUP (i)
        drop[i] = multiply_add(e.power[i], e.rest[i] * e.ratio[i], e.power[i] - 1);
    FOR_GROUP (i)
        y->value[i] = (wide)((wide_bits)magnitude(drop[i] / (2 + drop[i])) | sign_bit(x[i]));
    FOR_GROUP (i) {
        y->slope[i] = multiply_add(-y->value[i], y->value[i], splat(1));
        y->second[i] = -2 * y->value[i] * y->slope[i];
        y->third[i] = y->slope[i] * (4 - 6 * y->slope[i]);
    }
}

INLINE void relu(const wide x[GROUP], sloped *y)
{
    FOR_GROUP (i) {
        y->value[i] = at_least(splat(0), x[i]);
        y->slope[i] = choose(x[i] > 0, splat(1), y->value[i]);
        y->second[i] = y->third[i] = splat(0);
    }
}

INLINE void activate_group(phorl_activation activation, const real *sums, sloped *y)
{
    wide x[GROUP];
    load_group(sums, x);
    if (activation == PHORL_SILU)
        silu(x, y);
    else if (activation == PHORL_TANH)
        hyperbolic_tangent(x, y);
    else
        relu(x, y);
}

/* log(1 + x) for x from 0 to 1, by the series of 2 atanh(x / (2 + x)). */
INLINE void log_one_plus(const wide x[GROUP], wide y[GROUP])
{
    enum { TERMS = BY_PRECISION(7, 16) };
    real series[TERMS];
    FOR_UNROLLED (k, TERMS)
        series[TERMS - 1 - k] = 2 / (real)(2 * k + 1);
    wide ratio[GROUP], square[GROUP];
    FOR_GROUP (i) {
        ratio[i] = x[i] / (2 + x[i]);
        square[i] = ratio[i] * ratio[i];
    }
    polynomial(series, TERMS, square, y);
    FOR_GROUP (i)
        y[i] *= ratio[i];
}

INLINE void softplus(const wide x[GROUP], sloped *y)
{
    wide small[GROUP];
    FOR_GROUP (i)
        small[i] = -magnitude(x[i]);
    exponentiate(small);
    log_one_plus(small, y->value);
    FOR_GROUP (i) {
        y->value[i] += at_least(splat(0), x[i]);
        y->slope[i] = choose(x[i] > 0, splat(1), small[i]) / (1 + small[i]);
    }
}

#endif
