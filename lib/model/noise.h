/* Noise for rollouts: the fit's own errors, replayed from a random row on.
 *
 * Replaying keeps what drawing at random would lose. Errors of different states are correlated,
 * which balances depend on; a sensor's error is taken back at the next step; and drift persists. */
#ifndef PHORL_MODEL_NOISE_H
#define PHORL_MODEL_NOISE_H

#include "model/model.h"

typedef struct phorl_noise {
    const phorl_model *model;
    int rows[PHORL_TILE];
    double signs[PHORL_TILE];
    double *values; /* [targets][PHORL_TILE] in plant units */
} phorl_noise;

/* The caller checks the arena for failure. */
static inline phorl_noise phorl_noise_create(const phorl_model *model, phorl_arena *arena)
{
    return (phorl_noise){model,
                         .values = PHORL_NEW_GRID(arena, double, model->targets, PHORL_TILE)};
}

static inline void phorl_noise_start(phorl_noise *noise, phorl_random *random)
{
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        noise->rows[lane] = (int)phorl_random_below(random, (size_t)noise->model->noise_count);
        noise->signs[lane] = phorl_random_bits(random) % 2 ? 1 : -1;
    }
}

/* Fills `values` for the next step. */
static inline void phorl_noise_draw(phorl_noise *noise)
{
    const phorl_model *model = noise->model;
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        const float *errors = model->noise + noise->rows[lane] * model->targets;
        for (int target = 0; target < model->targets; target++)
            noise->values[target * PHORL_TILE + lane] =
                noise->signs[lane] * model->scale[target] * errors[target];
        noise->rows[lane] = noise->rows[lane] + 1 < model->noise_count ? noise->rows[lane] + 1 : 0;
    }
}

#endif
