/* `wide`: as many reals as fill PHORL_VECTOR_BYTES, with C's operators acting on each. */
#ifndef PHORL_KERNELS_WIDE_H
#define PHORL_KERNELS_WIDE_H

#include "kernels/real.h"
#include "kernels/set.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#define WIDTH (PHORL_VECTOR_BYTES * 8 / PHORL_REAL_BITS)

typedef BY_PRECISION(uint32_t, uint64_t) real_bits;
typedef real wide __attribute__((vector_size(PHORL_VECTOR_BYTES)));
typedef real_bits wide_bits __attribute__((vector_size(PHORL_VECTOR_BYTES)));
/* What a comparison gives: every bit set where it holds. */
typedef __typeof__((wide){0} < (wide){0}) wide_mask;

/* Arrays of vectors stay in registers only if the loops over them unroll, with constant bounds. */
#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 32")
#endif
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `i` */
#define FOR_UNROLLED(i, count) UNROLLED for (int i = 0; (i) < (count); (i)++)

/* The instructions that C has no operator for. */
#if PHORL_VECTOR_BYTES == 64 && defined(__AVX512F__)
#define NATIVE(name) BY_PRECISION(_mm512_##name##_ps, _mm512_##name##_pd)
#elif PHORL_VECTOR_BYTES == 32 && defined(__FMA__)
#define NATIVE(name) BY_PRECISION(_mm256_##name##_ps, _mm256_##name##_pd)
#endif
#ifdef NATIVE
#include <immintrin.h>
#endif

INLINE wide splat(real value)
{
    return value - (wide){0};
}

/* 0, 1, 2 and so on. */
INLINE wide_mask positions(void)
{
    static const real_bits counting[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    wide_mask position;
    memcpy(&position, counting, sizeof position);
    return position;
}

/* The elements whose index is below `count`. */
INLINE wide_mask first_elements(int count)
{
    return positions() < count;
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

INLINE void add_to(real *to, wide value)
{
    store(to, load(to) + value);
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

/* Element i is element from[i] of a and b laid end to end. It is fast if `from` is constant. */
INLINE wide shuffle(wide a, wide b, wide_mask from)
{
#ifndef __clang__
    return __builtin_shuffle(a, b, from);
#elif defined(NATIVE) && PHORL_VECTOR_BYTES == 64
    return NATIVE(permutex2var)(a, (__m512i)from, b);
#else
    wide result = {0};
    FOR_UNROLLED (i, WIDTH)
        result[i] = from[i] < WIDTH ? a[from[i] % WIDTH] : b[from[i] % WIDTH];
    return result;
#endif
}

INLINE real total(wide x)
{
    UNROLLED
    for (int span = WIDTH / 2; span > 0; span /= 2)
        x += shuffle(x, x, positions() ^ span);
    return x[0];
}

/* Swaps the off-diagonal quarters of every 2 x 2 block, then of every 4 x 4 block, and so on. */
INLINE void transpose(wide square[WIDTH])
{
    UNROLLED
    for (int span = 1; span < WIDTH; span *= 2) {
        wide_mask from = positions() + (((positions() & span) != 0) & (WIDTH - span));
        FOR_UNROLLED (pair, WIDTH / 2) {
            int row = pair + pair / span * span;
            wide upper = square[row], lower = square[row + span];
            square[row] = shuffle(upper, lower, from);
            square[row + span] = shuffle(upper, lower, from + span);
        }
    }
}

#endif
