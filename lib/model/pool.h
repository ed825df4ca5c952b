/* The points on which one member's corrector is trained, with the member's frozen steps from them.
 */
#ifndef PHORL_MODEL_POOL_H
#define PHORL_MODEL_POOL_H

#include "model/collocation.h"

/* The first lanes of each tile are logged rows, and the others are from the envelope. */
enum {
    PHORL_POOL_TILES = 16,
    PHORL_POOL_SIZE = PHORL_POOL_TILES * PHORL_TILE,
    PHORL_LOGGED_LANES = 24
};

typedef struct phorl_pool_tile {
    phorl_track track;
    float *features; /* [variants][features][PHORL_TILE] */
    float *gates;    /* [variants][PHORL_TILE] */
    double *next;    /* [variants] rows, before correction and projection */
} phorl_pool_tile;

/* How badly one part of a law is broken. */
typedef struct phorl_need {
    double worst; /* of its violations */
    bool near;    /* some are in or near the data */
    double scale; /* for the primal-dual trainer; 0 if the part is not trained for */
} phorl_need;

typedef struct phorl_pool {
    phorl_examiner examiner;
    phorl_need *needs; /* [parts] */
    phorl_pool_tile tiles[PHORL_POOL_TILES];
    float *coordinates; /* [PHORL_POOL_SIZE][features], for multiplier networks */
} phorl_pool;

static inline bool phorl_is_trained_for(const phorl_model *model, int part)
{
    int enforcement = model->enforcement[model->plant->laws.parts[part].law];
    return enforcement == PHORL_DUAL || enforcement == PHORL_PENALTY;
}

/* Searches the envelope for violations, and gathers the worst with other points. False if there are
 * none, or if the arena has failed. */
bool phorl_pool_gather(phorl_pool *pool, const phorl_collocation *points, int member,
                       phorl_arena *arena);

#endif
