/* Networks' inputs, read from a track: the one place where plant units become scaled float32. */
#ifndef PHORL_MODEL_FEATURES_H
#define PHORL_MODEL_FEATURES_H

#include "data/archive.h"
#include "plant/plant.h"
#include "plant/track.h"
#include "runtime/runtime.h"

/* How many past samples a network sees. */
typedef struct phorl_history {
    int states;  /* of the measured states */
    int moves;   /* of the actions and inputs */
    int targets; /* of the set points */
} phorl_history;

typedef struct phorl_features {
    int count;
    phorl_feature *at; /* NULL while they are only being counted */
} phorl_features;

void phorl_features_add(phorl_features *features, int column, int shift);
void phorl_features_add_difference(phorl_features *features, int column, int shift,
                                   int minus_column, int minus_shift);

/* Adds the states, their past changes, the inputs and the past moves. Changes are used because a
 * slow state's lags are nearly equal, and moves because a dead time then needs just one of them. */
void phorl_features_add_history(phorl_features *features, const phorl_plant *plant,
                                phorl_history history);

/* How many rows back the features reach. */
int phorl_features_depth(const phorl_features *features);

/* Centres and scales a feature by its mean and spread; `fallback` is the spread of a constant. */
void phorl_feature_standardise(phorl_feature *feature, double mean, double spread, double fallback);

/* A feature is the first of these less the second, before it is scaled. */
typedef struct phorl_feature_lanes {
    const double *plus, *minus;
} phorl_feature_lanes;

phorl_feature_lanes phorl_feature_lanes_at(const phorl_feature *feature, int width,
                                           const double *now, const double *next);

/* Writes tile [count][PHORL_TILE]. A shift of +1 reads `next`, which is laid out as a row. */
void phorl_features_read(const phorl_features *features, int width, const double *now,
                         const double *next, float *tile);

/* Adds the adjoint of phorl_features_read. */
void phorl_features_adjoint(const phorl_features *features, int width, const float *tile_adjoint,
                            double *now_adjoint, double *next_adjoint);

/* Saves or loads the scaling of features whose layout is already known. */
void phorl_features_archive(phorl_features *features, phorl_archive *archive, const char *name);

#endif
