#include "model/doubt.h"

/* The weight of a target's square in a mean square. */
static double weight_of(const phorl_model *model, int target)
{
    return 1 / (model->typical[target] * model->typical[target] * model->targets);
}

/* Adds the square of a member's distance from another, or from the mean if that is the same one. */
static void add_distance(const phorl_forecaster *forecaster, int member, int other, double *squares)
{
    double from[PHORL_TILE], gap[PHORL_TILE];
    for (int target = 0; target < forecaster->model->targets; target++) {
        const double *mean = forecaster->mean + target * PHORL_TILE;
        phorl_forecaster_deviation(forecaster, other, target, mean, from);
        phorl_forecaster_deviation(forecaster, member, target, mean, gap);
        for (int lane = 0; lane < PHORL_TILE; lane++) {
            gap[lane] -= other == member ? 0 : from[lane];
            squares[lane] += weight_of(forecaster->model, target) * gap[lane] * gap[lane];
        }
    }
}

static void add_noise(phorl_forecaster *forecaster, int member, double *squares)
{
    const phorl_model *model = forecaster->model;
    const float *variance = phorl_forecaster_variance(forecaster, member);
    for (int target = 0; target < model->targets; target++) {
        double weight = weight_of(model, target) * model->scale[target] * model->scale[target];
        for (int lane = 0; lane < PHORL_TILE; lane++)
            squares[lane] += weight * variance[target * PHORL_TILE + lane];
    }
}

/* The mixture's variance is a mean over the members. The other measures are maxima. */
static void measure_squares(phorl_uncertainty measure, phorl_forecaster *forecaster, double *result)
{
    int members = forecaster->model->members;
    phorl_lanes_fill(result, 0, 1);
    for (int member = 0; member < members; member++)
        for (int other = measure == PHORL_PAIRWISE ? 0 : member; other <= member; other++) {
            double squares[PHORL_TILE] = {0};
            if (measure != PHORL_ALEATORIC)
                add_distance(forecaster, member, other, squares);
            if (measure == PHORL_ALEATORIC || measure == PHORL_MIXTURE)
                add_noise(forecaster, member, squares);
            for (int lane = 0; lane < PHORL_TILE; lane++)
                result[lane] = measure == PHORL_MIXTURE ? result[lane] + squares[lane] / members
                                                        : fmax(result[lane], squares[lane]);
        }
}

void phorl_gauge_read(const phorl_gauge *gauge, phorl_forecaster *forecaster, const double *now,
                      double *doubt)
{
    phorl_forecaster_consult(forecaster, now);
    if (gauge->measure == PHORL_SPREAD) {
        phorl_lanes_copy(doubt, forecaster->disagreement, 1);
        return;
    }
    measure_squares(gauge->measure, forecaster, doubt);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        doubt[lane] = gauge->scale * sqrt(doubt[lane]);
}

phorl_gauge phorl_gauge_calibrate(const phorl_model *model, phorl_uncertainty measure,
                                  const phorl_log *log, phorl_places held, phorl_arena *arena)
{
    phorl_gauge gauge = {measure, 1};
    if (measure == PHORL_SPREAD)
        return gauge;
    phorl_forecaster forecaster = phorl_forecaster_create(model, arena);
    phorl_track track = phorl_track_create(model->plant->width, model->depth, 1, arena);
    phorl_log estimates = phorl_estimates_of(log);
    size_t tiles = phorl_tile_count(held.count);
    double *doubts = PHORL_NEW_GRID(arena, double, tiles, PHORL_TILE);
    if (arena->failed)
        return gauge;
    for (size_t tile = 0; tile < tiles; tile++) {
        phorl_load_tile(&track, &estimates, held, tile, 1);
        phorl_gauge_read(&gauge, &forecaster, phorl_track_at(&track, 0, 0),
                         doubts + tile * PHORL_TILE);
    }
    double high = phorl_quantile(doubts, held.count, 0.99);
    gauge.scale = high > 0 ? model->threshold / high : 1;
    return gauge;
}
