#include "base/random.h"

#include <math.h>
#include <string.h>

uint64_t phorl_hash(uint64_t hash, const void *bytes, size_t size)
{
    const unsigned char *byte = bytes;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ byte[i]) * 0x100000001b3U;
    return hash;
}

phorl_random phorl_random_stream(uint64_t seed, const char *purpose, uint64_t index)
{
    phorl_random random = {seed};
    random.state = phorl_hash(phorl_random_bits(&random), purpose, strlen(purpose));
    random.state = phorl_random_bits(&random) ^ index;
    random.state = phorl_random_bits(&random);
    return random;
}

double phorl_random_normal(phorl_random *random)
{
    double radius = sqrt(-2 * log(1 - phorl_random_uniform(random)));
    return radius * cos(2 * M_PI * phorl_random_uniform(random));
}
