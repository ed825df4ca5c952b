#include "optim/dual_network.h"

#include "base/statistics.h"
#include "nn/net.h"
#include "optim/adam.h"

#include <math.h>

enum { WIDTH = 32, LEAST_STEPS = 200 };

struct phorl_dual_network {
    phorl_constraint constraint;
    phorl_net net;
    phorl_adam adam;
    phorl_random random;
    double level; /* the multipliers' RMS: the network learns only their shape */
    float *weights, *gradient, *memory, *scratch;
    float *input;  /* [inputs][PHORL_TILE] */
    float *output; /* [PHORL_TILE] */
};

phorl_dual_network *phorl_dual_network_create(phorl_arena *arena,
                                              const phorl_constraint *constraint,
                                              phorl_random random)
{
    phorl_net net = phorl_net_shape(PHORL_MAX(constraint->dimensions, 1),
                                    (phorl_widths){2, {WIDTH, WIDTH}}, 1, PHORL_TANH);
    phorl_dual_network network = {
        .constraint = *constraint,
        .net = net,
        .adam = phorl_adam_create(arena, net.weight_count),
        .random = random,
        .weights = PHORL_NEW(arena, float, net.weight_count),
        .gradient = PHORL_NEW(arena, float, net.weight_count),
        .memory = PHORL_NEW(arena, float, net.memory_count),
        .scratch = PHORL_NEW(arena, float, net.scratch_count),
        .input = PHORL_NEW_GRID(arena, float, net.inputs, PHORL_TILE),
        .output = PHORL_NEW(arena, float, PHORL_TILE),
    };
    if (arena->failed)
        return NULL;
    /* Each round moves the targets. A long memory of the tiny gradients at the end of the last
     * fit would make the first steps so long that the units saturate. */
    network.adam.square_memory = network.adam.mean_memory;
    phorl_net_randomise_f32(&net, network.weights, 0.1, &network.random);
    return phorl_arena_copy(arena, &network, 1, sizeof network);
}

static void place_point(phorl_dual_network *network, int lane, size_t point)
{
    int dimensions = network->constraint.dimensions;
    for (int d = 0; d < dimensions; d++)
        network->input[d * PHORL_TILE + lane] =
            network->constraint.coordinates[point * dimensions + d];
}

/* Softplus keeps an inequality's multipliers positive. */
static double shape_at(const phorl_dual_network *network, int lane)
{
    double raw = network->output[lane];
    return network->constraint.equality ? raw : fmax(raw, 0) + log1p(exp(-fabs(raw)));
}

/* The adjoint is the plain difference. It leaves out the slope of softplus, which would keep a
 * multiplier near zero from ever rising. */
static void fit_a_sample(phorl_dual_network *network, const double *multipliers, double rate)
{
    size_t points[PHORL_TILE], count = network->constraint.points;
    size_t start = phorl_random_below(&network->random, count);
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        points[lane] = (lane * count + start) / PHORL_TILE;
        place_point(network, lane, points[lane]);
    }
    phorl_net_forward_f32(&network->net, network->weights, network->input, network->memory,
                          network->output);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        network->output[lane] =
            (float)(shape_at(network, lane) - multipliers[points[lane]] / network->level);
    phorl_net_backward_f32(&network->net, network->weights, network->input, network->memory,
                           network->output, network->scratch, network->gradient, NULL);
    phorl_adam_step(&network->adam, network->weights, network->gradient, 1.0 / PHORL_TILE, rate);
}

void phorl_dual_network_smooth(phorl_dual_network *network, double *multipliers)
{
    size_t points = network->constraint.points;
    phorl_tally tally = {0};
    for (size_t i = 0; i < points; i++)
        phorl_tally_add(&tally, multipliers[i]);
    network->level = phorl_tally_rms(&tally);
    if (network->level == 0)
        return;
    size_t steps = PHORL_MAX(phorl_tile_count(points), LEAST_STEPS);
    for (size_t left = steps; left > 0; left--)
        fit_a_sample(network, multipliers, 0.01 * pow((double)left / (double)steps, 2));
    phorl_dual_network_predict(network, 0, points, multipliers);
}

void phorl_dual_network_predict(phorl_dual_network *network, size_t first, size_t count,
                                double *multipliers)
{
    for (size_t tile = 0; tile < phorl_tile_count(count); tile++) {
        int lanes = phorl_tile_lanes(count, tile);
        for (int lane = 0; lane < lanes; lane++)
            place_point(network, lane, first + tile * PHORL_TILE + lane);
        phorl_net_infer_f32(&network->net, network->weights, network->input, network->memory,
                            network->output);
        for (int lane = 0; lane < lanes; lane++)
            multipliers[tile * PHORL_TILE + lane] = network->level * shape_at(network, lane);
    }
}

void phorl_dual_network_keep(phorl_dual_network *network, phorl_snapshot *snapshot)
{
    PHORL_KEEP(snapshot, network->random);
    PHORL_KEEP(snapshot, network->level);
    PHORL_KEEP_ARRAY(snapshot, network->weights, network->net.weight_count);
    phorl_adam_keep(&network->adam, snapshot);
}
