/* Random streams. Each piece of work draws from a stream of its own, named by the seed, a purpose
 * and an index, so that results do not depend on which thread runs it. */
#ifndef PHORL_BASE_RANDOM_H
#define PHORL_BASE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

typedef struct phorl_random {
    uint64_t state;
} phorl_random;

phorl_random phorl_random_stream(uint64_t seed, const char *purpose, uint64_t index);

/* The SplitMix64 generator. */
static inline uint64_t phorl_random_bits(phorl_random *random)
{
    uint64_t bits = random->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

/* In [0, 1). */
static inline double phorl_random_uniform(phorl_random *random)
{
    return (double)(int64_t)(phorl_random_bits(random) >> 11) * 0x1p-53;
}

/* In [0, count). */
static inline size_t phorl_random_below(phorl_random *random, size_t count)
{
    return (size_t)(int64_t)(phorl_random_uniform(random) * (double)(int64_t)count);
}

double phorl_random_normal(phorl_random *random);

/* FNV-1a, continued from `hash`. It tells contents apart; it is no defence against forgery. */
uint64_t phorl_hash(uint64_t hash, const void *bytes, size_t size);

#endif
