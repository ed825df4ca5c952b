#include "model/features.h"

#include <math.h>

void phorl_features_add_difference(phorl_features *features, int column, int shift,
                                   int minus_column, int minus_shift)
{
    if (features->at)
        features->at[features->count] =
            (phorl_feature){column, shift, minus_column, minus_shift, .centre = 0, .gain = 1};
    features->count++;
}

void phorl_features_add(phorl_features *features, int column, int shift)
{
    phorl_features_add_difference(features, column, shift, -1, 0);
}

void phorl_features_add_history(phorl_features *features, const phorl_plant *plant,
                                phorl_history history)
{
    PHORL_FOR_SPAN (state, plant->states) {
        phorl_features_add(features, state, 0);
        for (int lag = 1; lag <= history.states && !plant->quantities[state].hidden; lag++)
            phorl_features_add_difference(features, state, 1 - lag, state, -lag);
    }
    PHORL_FOR_SPAN (input, plant->inputs)
        phorl_features_add(features, input, 0);
    for (int column = plant->actions.first; column < plant->setpoints.first; column++)
        for (int lag = 1; lag <= history.moves; lag++)
            phorl_features_add(features, column, -lag);
}

int phorl_features_depth(const phorl_features *features)
{
    int depth = 0;
    for (int i = 0; i < features->count; i++)
        depth = PHORL_MAX(depth, -PHORL_MIN(features->at[i].shift, features->at[i].minus_shift));
    return depth;
}

void phorl_feature_standardise(phorl_feature *feature, double mean, double spread, double fallback)
{
    feature->centre = mean;
    feature->gain = 1 / (spread > 1e-9 * fallback ? spread : fallback);
}

static ptrdiff_t offset_of(int width, int column, int shift)
{
    return phorl_offset(width, column, PHORL_MIN(shift, 0));
}

phorl_feature_lanes phorl_feature_lanes_at(const phorl_feature *f, int width, const double *now,
                                           const double *next)
{
    static const double nothing[PHORL_TILE] = {0};
    return (phorl_feature_lanes){
        (f->shift > 0 ? next : now) + offset_of(width, f->column, f->shift),
        f->minus_column < 0 ? nothing : now + offset_of(width, f->minus_column, f->minus_shift)};
}

void phorl_features_read(const phorl_features *features, int width, const double *now,
                         const double *next, float *restrict tile)
{
    for (int i = 0; i < features->count; i++, tile += PHORL_TILE) {
        phorl_feature f = features->at[i];
        phorl_feature_lanes of = phorl_feature_lanes_at(&f, width, now, next);
        for (int lane = 0; lane < PHORL_TILE; lane++)
            tile[lane] = (float)((of.plus[lane] - of.minus[lane] - f.centre) * f.gain);
    }
}

static void add_scaled(double *restrict sum, const float *restrict lanes, double factor)
{
    for (int lane = 0; lane < PHORL_TILE; lane++)
        sum[lane] += factor * lanes[lane];
}

void phorl_features_adjoint(const phorl_features *features, int width, const float *tile_adjoint,
                            double *now_adjoint, double *next_adjoint)
{
    for (int i = 0; i < features->count; i++, tile_adjoint += PHORL_TILE) {
        phorl_feature f = features->at[i];
        add_scaled((f.shift > 0 ? next_adjoint : now_adjoint) + offset_of(width, f.column, f.shift),
                   tile_adjoint, f.gain);
        if (f.minus_column >= 0)
            add_scaled(now_adjoint + offset_of(width, f.minus_column, f.minus_shift), tile_adjoint,
                       -f.gain);
    }
}

void phorl_features_archive(phorl_features *features, phorl_archive *archive, const char *name)
{
    phorl_arena scratch = {0};
    double *scaling = PHORL_NEW(&scratch, double, 2 * features->count);
    if (!scaling) {
        phorl_archive_reject(archive, "a size that memory cannot hold");
        return;
    }
    for (int i = 0; i < features->count; i++) {
        scaling[2 * i] = features->at[i].centre;
        scaling[2 * i + 1] = features->at[i].gain;
    }
    phorl_archive_array(archive, name, PHORL_ELEMENT_DOUBLE, 2 * (size_t)features->count, scaling);
    for (int i = 0; i < features->count; i++) {
        features->at[i].centre = scaling[2 * i];
        features->at[i].gain = scaling[2 * i + 1];
    }
    phorl_arena_free(&scratch);
}
