#include "optim/adam.h"

#include "kernels/training.h"

#include <math.h>
#include <string.h>

static const double epsilon = 1e-8;

/* The square of a larger gradient could overflow float32, and freeze its weight for good. */
static const double largest_norm = 1e18;

phorl_adam phorl_adam_create(phorl_arena *arena, size_t count)
{
    return (phorl_adam){.kernels = phorl_kernels_best(),
                        .count = count,
                        .mean = PHORL_NEW(arena, float, count),
                        .square = PHORL_NEW(arena, float, count),
                        .mean_memory = 0.9,
                        .square_memory = 0.999,
                        .clip = INFINITY};
}

double phorl_adam_step(phorl_adam *adam, float *weights, float *gradient, double scale, double rate)
{
    const phorl_training_kernels *kernels = adam->kernels->training;
    double norm = fabs(scale) * sqrt(kernels->sum_of_squares(gradient, adam->count));
    if (!isfinite(norm)) {
        memset(gradient, 0, adam->count * sizeof *gradient);
        return norm;
    }
    adam->steps++;
    double clip = fmin(adam->clip, largest_norm);
    double mean_share = 1 - pow(adam->mean_memory, (double)adam->steps);
    double root_share = sqrt(1 - pow(adam->square_memory, (double)adam->steps));
    phorl_adam_update update = {.gradient_scale = norm > clip ? scale * clip / norm : scale,
                                .mean_uptake = 1 - adam->mean_memory,
                                .square_uptake = 1 - adam->square_memory,
                                .step_size = rate * root_share / mean_share,
                                .epsilon = epsilon * root_share,
                                .decay_rate = rate,
                                .gradient = gradient,
                                .mean = adam->mean,
                                .square = adam->square,
                                .decay = adam->decay};
    kernels->adam(&update, weights, adam->count);
    return norm;
}

void phorl_adam_keep(phorl_adam *adam, phorl_snapshot *snapshot)
{
    adam->steps = phorl_keep_count(snapshot, adam->steps);
    PHORL_KEEP_ARRAY(snapshot, adam->mean, adam->count);
    PHORL_KEEP_ARRAY(snapshot, adam->square, adam->count);
}
