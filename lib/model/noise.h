/* Noise for rollouts: the fit's own errors, replayed from a random row on.
 *
 * Replaying keeps what drawing at random would lose. Errors of different states are correlated,
 * which balances depend on; a sensor's error is taken back at the next step; and drift persists.
 * Two replays are blended, since a policy can learn one by heart and foresee its next error.
 *
 * A filtered model's errors are split in two. The blend moves the plant, and the replays'
 * difference, which is uncorrelated with it, is the sensors' noise. */
#ifndef PHORL_MODEL_NOISE_H
#define PHORL_MODEL_NOISE_H

#include "model/model.h"

typedef struct phorl_noise {
    const phorl_model *model;
    int rows[PHORL_TILE][2];
    double shares[PHORL_TILE][2]; /* their squares sum to 1, which keeps the variance */
    double *values, *sensors;     /* [targets][PHORL_TILE] in plant units */
} phorl_noise;

/* The caller checks the arena for failure. */
static inline phorl_noise phorl_noise_create(const phorl_model *model, phorl_arena *arena)
{
    return (phorl_noise){model, .values = PHORL_NEW_GRID(arena, double, model->targets, PHORL_TILE),
                         .sensors = PHORL_NEW_GRID(arena, double, model->targets, PHORL_TILE)};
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

/* A surprise's size, in plant units, for each unit of a target's errors. */
static inline double phorl_surprise_scale(const phorl_model *model, int target)
{
    return model->scale[target] / (1 - phorl_sensing_pole(phorl_sensing_of(model, target)));
}

/* Fills `values` and `sensors` for the next step. */
static inline void phorl_noise_draw(phorl_noise *noise)
{
    const phorl_model *model = noise->model;
    for (int target = 0, at = 0; target < model->targets; target++) {
        const phorl_sensing *sensing = phorl_sensing_of(model, target);
        double process = phorl_surprise_scale(model, target) * phorl_process_share(sensing),
               sensor = phorl_surprise_scale(model, target) * phorl_sensor_share(sensing);
        for (int lane = 0; lane < PHORL_TILE; lane++, at++) {
            const int *rows = noise->rows[lane];
            double first = noise->shares[lane][0] * model->noise[rows[0] * model->targets + target],
                   second =
                       noise->shares[lane][1] * model->noise[rows[1] * model->targets + target];
            noise->values[at] = process * (first + second);
            noise->sensors[at] = sensor * (first - second);
        }
    }
    for (int lane = 0; lane < PHORL_TILE; lane++)
        for (int *row = noise->rows[lane]; row < noise->rows[lane] + 2; row++)
            *row = *row + 1 < model->noise_count ? *row + 1 : 0;
}

/* Writes the states of `seen` from those of the row `truth`, with the last draw's sensor noise. */
static inline void phorl_noise_sense(const phorl_noise *noise, const double *truth, double *seen)
{
    const phorl_plant *plant = noise->model->plant;
    phorl_lanes_copy(seen, truth, plant->states.count);
    for (int m = 0; m < phorl_measured_count(plant); m++)
        phorl_lanes_add(seen + plant->observed[m] * PHORL_TILE, noise->sensors + m * PHORL_TILE, 1);
}

#endif
