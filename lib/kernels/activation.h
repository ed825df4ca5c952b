/* Activations, and the channels that carry derivatives through them. */
#ifndef PHORL_KERNELS_ACTIVATION_H
#define PHORL_KERNELS_ACTIVATION_H

typedef enum phorl_activation { PHORL_SILU, PHORL_TANH, PHORL_RELU } phorl_activation;

/* A second derivative, along two directions that may be the same. Directions count from 0. */
typedef struct phorl_direction_pair {
    int first, second;
} phorl_direction_pair;

/* Channel 0 holds values. A first derivative for each direction follows, and then a second
 * derivative for each pair. A zeroed struct means values alone. */
typedef struct phorl_channels {
    int directions;
    int pair_count;
    const phorl_direction_pair *pairs; /* [pair_count] */
} phorl_channels;

static inline int phorl_channel_count(const phorl_channels *channels)
{
    return 1 + channels->directions + channels->pair_count;
}

#endif
