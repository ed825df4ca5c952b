/* exp and the functions built on it. Each is good to a few units in the last place until exp nears
 * the ends of the floating-point range, has the right limits at infinity, and passes NaN on. */
#ifndef PHORL_KERNELS_FUNCTIONS_H
#define PHORL_KERNELS_FUNCTIONS_H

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

/* exp(x) = power * (1 + rest * ratio) */
typedef struct exp_parts {
    wide power, rest, ratio;
} exp_parts;

/* x is NaN, or from EXP_LOWEST to EXP_HIGHEST. */
INLINE exp_parts split_exp(wide x)
{
    /* Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits. */
    const real rounder = BY_PRECISION(0x1.8p23F + 127, 0x1.8p52 + 1023);
    /* The head of log(2) is short, so that its multiples are exact. */
    const real log2_head = BY_PRECISION(0x1.62ep-1F, 0x1.62e42feep-1);
    const real log2_tail = BY_PRECISION(3.19461849e-5F, 1.9082149292705877e-10);
    wide rounded = multiply_add(x, splat((real)M_LOG2E), splat(rounder)), whole = rounded - rounder;
    wide rest = multiply_add(whole, splat(-log2_tail), multiply_add(whole, splat(-log2_head), x));
    wide ratio = splat(exp_series[0]);
    UNROLLED
    for (size_t i = 1; i < sizeof exp_series / sizeof(real); i++)
        ratio = multiply_add(ratio, rest, splat(exp_series[i]));
    return (exp_parts){(wide)((wide_bits)rounded << BY_PRECISION(23, 52)), rest, ratio};
}

INLINE wide exponential(wide x)
{
    exp_parts e = split_exp(at_most(splat(EXP_HIGHEST), at_least(splat(EXP_LOWEST), x)));
    return e.power * multiply_add(e.rest, e.ratio, splat(1));
}

/* A function's value and its derivative. */
typedef struct sloped {
    wide value, slope;
} sloped;

/* Narrows x to where the sigmoid is not yet constant. */
INLINE wide sigmoid_range(wide x)
{
    return at_most(splat(-EXP_LOWEST), at_least(splat(-EXP_HIGHEST), x));
}

/* x comes from sigmoid_range. */
INLINE wide sigmoid(wide x)
{
    exp_parts e = split_exp(-x);
    return 1 / multiply_add(e.power, multiply_add(e.rest, e.ratio, splat(1)), splat(1));
}

INLINE sloped silu(wide x)
{
    wide near = sigmoid_range(x), gate = sigmoid(near);
    return (sloped){at_least(splat(-EXP_HIGHEST), x) * gate,
                    gate * multiply_add(near, 1 - gate, splat(1))};
}

/* From exp(-2|x|) - 1, which keeps its digits near zero. */
INLINE sloped hyperbolic_tangent(wide x)
{
    exp_parts e = split_exp(at_least(splat(EXP_LOWEST), -2 * magnitude(x)));
    wide drop = multiply_add(e.power, e.rest * e.ratio, e.power - 1);
    wide value = (wide)((wide_bits)magnitude(drop / (2 + drop)) | sign_bit(x));
    return (sloped){value, multiply_add(-value, value, splat(1))};
}

INLINE sloped relu(wide x)
{
    wide value = at_least(splat(0), x);
    return (sloped){value, choose(x > 0, splat(1), value)};
}

INLINE sloped activate(phorl_activation activation, wide x)
{
    if (activation == PHORL_SILU)
        return silu(x);
    return activation == PHORL_TANH ? hyperbolic_tangent(x) : relu(x);
}

/* log(1 + x) for x from 0 to 1, by the series of 2 atanh(x / (2 + x)). */
INLINE wide log_one_plus(wide x)
{
    wide ratio = x / (2 + x), square = ratio * ratio, sum = splat(0);
    UNROLLED
    for (int power = BY_PRECISION(13, 31); power > 0; power -= 2)
        sum = multiply_add(sum, square, splat((real)2 / (real)power));
    return ratio * sum;
}

INLINE sloped softplus(wide x)
{
    wide small = exponential(-magnitude(x));
    return (sloped){at_least(splat(0), x) + log_one_plus(small),
                    choose(x > 0, splat(1), small) / (1 + small)};
}

#endif
