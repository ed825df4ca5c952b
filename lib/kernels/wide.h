/* `wide`: as many reals as fill PHORL_VECTOR_BYTES, with C's operators acting on each. */
#ifndef PHORL_KERNELS_WIDE_H
#define PHORL_KERNELS_WIDE_H

#include "kernels/real.h"
#include "kernels/set.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#define WIDTH (PHORL_VECTOR_BYTES * 8 / PHORL_REAL_BITS)
enum { TILE_VECTORS = PHORL_TILE / WIDTH };

typedef real wide __attribute__((vector_size(PHORL_VECTOR_BYTES)));
typedef BY_PRECISION(uint32_t, uint64_t) wide_bits __attribute__((vector_size(PHORL_VECTOR_BYTES)));
/* What a comparison gives: every bit set where it holds. */
typedef __typeof__((wide){0} < (wide){0}) wide_mask;

/* Arrays of vectors stay in registers only if the loops over them unroll, with constant bounds. */
#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 32")
#endif

/* The instructions that C has no operator for. */
#if PHORL_VECTOR_BYTES == 64 && defined(__AVX512F__)
#define NATIVE(name) BY_PRECISION(_mm512_##name##_ps, _mm512_##name##_pd)
#elif PHORL_VECTOR_BYTES == 32 && defined(__FMA__)
#define NATIVE(name) BY_PRECISION(_mm256_##name##_ps, _mm256_##name##_pd)
#endif
#ifdef NATIVE
#include <immintrin.h>
#endif

/* f(0, x), f(1, x) and so on, for each element of a vector. */
#define ELEMENTS_2(f, x, i) f((i), x), f((i) + 1, x)
#define ELEMENTS_4(f, x, i) ELEMENTS_2(f, x, i), ELEMENTS_2(f, x, (i) + 2)
#define ELEMENTS_8(f, x, i) ELEMENTS_4(f, x, i), ELEMENTS_4(f, x, (i) + 4)
#define ELEMENTS_16(f, x, i) ELEMENTS_8(f, x, i), ELEMENTS_8(f, x, (i) + 8)
#if WIDTH == 2
#define ELEMENTS(f, x) ELEMENTS_2(f, x, 0)
#elif WIDTH == 4
#define ELEMENTS(f, x) ELEMENTS_4(f, x, 0)
#elif WIDTH == 8
#define ELEMENTS(f, x) ELEMENTS_8(f, x, 0)
#else
#define ELEMENTS(f, x) ELEMENTS_16(f, x, 0)
#endif

/* Element i of the result is element index(i, x) of a and b laid end to end. */
#ifdef __clang__
#define SHUFFLE(a, b, index, x) __builtin_shufflevector(a, b, ELEMENTS(index, x))
#else
#define SHUFFLE(a, b, index, x) __builtin_shuffle(a, b, (wide_bits){ELEMENTS(index, x)})
#endif

#define SAME(i, x) (x)
#define COUNTING(i, x) ((i) + (x))

INLINE wide splat(real value)
{
    return (wide){ELEMENTS(SAME, value)};
}

/* The elements whose index is below `count`. */
INLINE wide_mask first_elements(int count)
{
    return (wide){ELEMENTS(COUNTING, 0)} < (real)count;
}

INLINE wide load(const real *from)
{
    wide value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE void store(real *to, wide value)
{
    memcpy(to, &value, sizeof value);
}

INLINE wide choose(wide_mask condition, wide yes, wide no)
{
    return (wide)((condition & (wide_mask)yes) | (~condition & (wide_mask)no));
}

/* The value where the condition holds, and zero elsewhere. */
INLINE wide only(wide_mask condition, wide value)
{
    return (wide)(condition & (wide_mask)value);
}

INLINE wide_bits sign_bit(wide x)
{
    return (wide_bits)x & (wide_bits)splat(-0.0F);
}

INLINE wide magnitude(wide x)
{
    return (wide)((wide_bits)x ^ sign_bit(x));
}

/* a * b + c, fused where the set can. Nothing else is fused, so no result hangs on inlining. */
INLINE wide multiply_add(wide a, wide b, wide c)
{
#ifdef NATIVE
    return NATIVE(fmadd)(a, b, c);
#else
    return a * b + c;
#endif
}

/* This and at_most return x if either is NaN. */
INLINE wide at_least(wide bound, wide x)
{
#ifdef NATIVE
    return NATIVE(max)(bound, x);
#else
    return choose(bound > x, bound, x);
#endif
}

INLINE wide at_most(wide bound, wide x)
{
#ifdef NATIVE
    return NATIVE(min)(bound, x);
#else
    return choose(bound < x, bound, x);
#endif
}

INLINE wide square_root(wide x)
{
#ifdef NATIVE
    return NATIVE(sqrt)(x);
#else
    for (int i = 0; i < WIDTH; i++)
        x[i] = BY_PRECISION(sqrtf, sqrt)(x[i]);
    return x;
#endif
}

/* step(1), step(2), step(4) and so on, below WIDTH. Shuffles need their indices as constants. */
#define FOR_EACH_SPAN(step)                                                                        \
    step(1);                                                                                       \
    if (WIDTH > 2)                                                                                 \
        step(2 % WIDTH);                                                                           \
    if (WIDTH > 4)                                                                                 \
        step(4 % WIDTH);                                                                           \
    if (WIDTH > 8)                                                                                 \
    step(8 % WIDTH)

#define PARTNER(i, span) ((i) ^ (span))
#define ADD_PARTNERS(span) x += SHUFFLE(x, x, PARTNER, span)

INLINE real total(wide x)
{
    FOR_EACH_SPAN(ADD_PARTNERS);
    return x[0];
}

#define UPPER_ROW(i, span) ((i) & (span) ? WIDTH + (i) - (span) : (i))
#define LOWER_ROW(i, span) ((i) & (span) ? WIDTH + (i) : (i) + (span))
#define SWAP_CORNERS(span)                                                                         \
    UNROLLED for (int i = 0; i < WIDTH; i++) if (!(i & (span)))                                    \
    {                                                                                              \
        wide upper = square[i], lower = square[i | (span)];                                        \
        square[i] = SHUFFLE(upper, lower, UPPER_ROW, span);                                        \
        square[i | (span)] = SHUFFLE(upper, lower, LOWER_ROW, span);                               \
    }

/* Swaps the off-diagonal corners of every 2 x 2 block, then of every 4 x 4 block, and so on. */
INLINE void transpose(wide square[WIDTH])
{
    FOR_EACH_SPAN(SWAP_CORNERS);
}

#endif
