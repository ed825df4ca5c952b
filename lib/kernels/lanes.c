#include "kernels/wide.h"

/* Defines wide_exp and its like. glibc's vector library names a function by its instruction set
 * and width; calling it on whole vectors only keeps a lane's result free of the lane count. */
#ifdef PHORL_LIBMVEC
#define FROM_LIBM(name) wide wide_##name(wide) __asm__(PHORL_LIBMVEC "v_" #name);
wide wide_pow(wide, wide) __asm__(PHORL_LIBMVEC "vv_pow");
#else
#define FROM_LIBM(name)                                                                            \
    INLINE wide wide_##name(wide x)                                                                \
    {                                                                                              \
        for (int i = 0; i < WIDTH; i++)                                                            \
            x[i] = name(x[i]);                                                                     \
        return x;                                                                                  \
    }

INLINE wide wide_pow(wide base, wide exponent)
{
    for (int i = 0; i < WIDTH; i++)
        base[i] = pow(base[i], exponent[i]);
    return base;
}
#endif

FROM_LIBM(exp)
FROM_LIBM(log)
FROM_LIBM(sin)
FROM_LIBM(cos)
FROM_LIBM(tanh)

INLINE wide truth(wide_mask condition)
{
    return only(condition, splat(1));
}

INLINE wide_mask is_number(wide x)
{
    return x <= INFINITY;
}

#define OPERATIONS(X)                                                                              \
    X(ADD, a + b)                                                                                  \
    X(SUBTRACT, a - b)                                                                             \
    X(MULTIPLY, (a * b))                                                                           \
    X(DIVIDE, a / b)                                                                               \
    X(POWER, wide_pow(a, b))                                                                       \
    X(MIN, choose(is_number(a), at_most(a, b), a))                                                 \
    X(MAX, choose(is_number(a), at_least(a, b), a))                                                \
    X(LESS, truth(a < b))                                                                          \
    X(LESS_EQUAL, truth(a <= b))                                                                   \
    X(EQUAL, truth(a == b))                                                                        \
    X(AND, truth((a != 0) & (b != 0)))                                                             \
    X(OR, truth((a != 0) | (b != 0)))                                                              \
    X(CHAIN, only((a != 0) & (b != 0), (a * b)))                                                   \
    X(COPY, a)                                                                                     \
    X(NEGATE, -a)                                                                                  \
    X(NOT, truth(a == 0))                                                                          \
    X(ABS, magnitude(a))                                                                           \
    X(SIGN, choose(is_number(a), truth(a > 0) - truth(a < 0), a))                                  \
    X(SQRT, square_root(a))                                                                        \
    X(EXP, wide_exp(a))                                                                            \
    X(LOG, wide_log(a))                                                                            \
    X(SIN, wide_sin(a))                                                                            \
    X(COS, wide_cos(a))                                                                            \
    X(TANH, wide_tanh(a))                                                                          \
    X(IF, choose(a != 0, b, c))                                                                    \
    X(MULTIPLY_ADD, (a * b) + c)

#define DEFINE(name, formula)                                                                      \
    static void op_##name(double *result, const double *as, const double *bs, const double *cs,    \
                          int lanes)                                                               \
    {                                                                                              \
        for (int lane = 0; lane < lanes; lane += WIDTH) {                                          \
            wide a = load(as + lane), b = load(bs + lane), c = load(cs + lane);                    \
            (void)b, (void)c;                                                                      \
            store(result + lane, formula);                                                         \
        }                                                                                          \
    }
OPERATIONS(DEFINE)

#define ENTRY(name, formula) [PHORL_OP_##name] = op_##name,
phorl_lanes_op *const IN_SET(phorl_ops)[PHORL_OP_COUNT] = {OPERATIONS(ENTRY)};
