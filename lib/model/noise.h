/* Noise for rollouts: the fit's own errors, replayed from a random row on.
 *
 * Replaying keeps what drawing at random would lose. Errors of different states are correlated,
 * which balances depend on; a sensor's error is taken back at the next step; and drift persists.
 * Two replays are blended, since a policy can learn one by heart and foresee its next error. */
#ifndef PHORL_MODEL_NOISE_H
#define PHORL_MODEL_NOISE_H

#include "model/model.h"

typedef struct phorl_noise {
    const phorl_model *model;
    int rows[PHORL_TILE][2];
    double shares[PHORL_TILE][2]; /* their squares sum to 1, which keeps the variance */
    double *values;               /* [targets][PHORL_TILE] in plant units */
} phorl_noise;

/* The caller checks the arena for failure. */
static inline phorl_noise phorl_noise_create(const phorl_model *model, phorl_arena *arena)
{
    return (phorl_noise){model,
                         .values = PHORL_NEW_GRID(arena, double, model->targets, PHORL_TILE)};
}

static inline void phorl_noise_start(phorl_noise *noise, phorl_random *random)
{
    for (int lane = 0; lane < PHORL_TILE; lane++)
        for (int replay = 0; replay < 2; replay++) {
            noise->rows[lane][replay] =
                (int)phorl_random_below(random, (size_t)noise->model->noise_count);
            noise->shares[lane][replay] = phorl_random_bits(random) % 2 ? M_SQRT1_2 : -M_SQRT1_2;
        }
}

/* Fills `values` for the next step. */
static inline void phorl_noise_draw(phorl_noise *noise)
{
    const phorl_model *model = noise->model;
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        int *rows = noise->rows[lane];
        const double *shares = noise->shares[lane];
        const float *first = model->noise + rows[0] * model->targets,
                    *second = model->noise + rows[1] * model->targets;
        for (int target = 0; target < model->targets; target++)
            noise->values[target * PHORL_TILE + lane] =
                model->scale[target] * (shares[0] * first[target] + shares[1] * second[target]);
        for (int replay = 0; replay < 2; replay++)
            rows[replay] = rows[replay] + 1 < model->noise_count ? rows[replay] + 1 : 0;
    }
}

#endif
