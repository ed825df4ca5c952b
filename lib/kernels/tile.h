/* Batches are cut into tiles of PHORL_TILE samples, called lanes. A tile holds one array of lanes
 * per variable, tile[variable * PHORL_TILE + lane], and is aligned to a cache line. Networks and
 * expressions share this layout, and a tile stays in cache while it crosses either. */
#ifndef PHORL_KERNELS_TILE_H
#define PHORL_KERNELS_TILE_H

#include <stddef.h>

enum { PHORL_TILE = 64 };

static inline size_t phorl_tile_count(size_t samples)
{
    return (samples + PHORL_TILE - 1) / PHORL_TILE;
}

/* How many lanes of tile `tile` hold a sample. */
static inline int phorl_tile_lanes(size_t samples, size_t tile)
{
    size_t left = samples - tile * PHORL_TILE;
    return left < PHORL_TILE ? (int)left : PHORL_TILE;
}

#endif
