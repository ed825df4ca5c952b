/* A track is a tile of trajectories: rows in time, each holding every column's lanes.
 *
 * Code that works on one step takes `now`, a pointer to the current row. Lags are the rows before
 * it and the next state is in the row after, so nothing is shifted as time passes, and adjoints are
 * summed into a second track of the same shape. */
#ifndef PHORL_PLANT_TRACK_H
#define PHORL_PLANT_TRACK_H

#include "base/arena.h"
#include "data/log.h"
#include "kernels/tile.h"

#include <string.h>

/* Where a column's lanes are, from the start of the current row. */
static inline ptrdiff_t phorl_offset(int width, int column, int shift)
{
    return ((ptrdiff_t)shift * width + column) * PHORL_TILE;
}

typedef struct phorl_track {
    int width;
    int depth;  /* rows before time 0 */
    int length; /* steps; the last row is time `length` */
    double *values;
} phorl_track;

static inline size_t phorl_track_size(const phorl_track *track)
{
    return (size_t)phorl_offset(track->width, 0, track->depth + track->length + 1);
}

/* The caller checks the arena for failure. */
static inline phorl_track phorl_track_create(int width, int depth, int length, phorl_arena *arena)
{
    phorl_track track = {width, depth, length, NULL};
    track.values = PHORL_NEW(arena, double, phorl_track_size(&track));
    return track;
}

static inline double *phorl_track_at(const phorl_track *track, int time, int column)
{
    return track->values + phorl_offset(track->width, column, track->depth + time);
}

static inline void phorl_track_clear(const phorl_track *track)
{
    memset(track->values, 0, phorl_track_size(track) * sizeof(double));
}

/* Makes `time` the new time 0, keeping its history. */
static inline void phorl_track_rewind(const phorl_track *track, int time)
{
    memmove(track->values, phorl_track_at(track, time - track->depth, 0),
            (size_t)phorl_offset(track->width, 0, track->depth + 1) * sizeof(double));
}

/* A row of a log, and the unbroken stretch [first, end) around it. */
typedef struct phorl_place {
    size_t row, first, end;
} phorl_place;

/* The row `time` samples on. Past either end of the stretch, its first or last row repeats. */
static inline size_t phorl_place_row(phorl_place place, ptrdiff_t time)
{
    ptrdiff_t row = (ptrdiff_t)place.row + time;
    return row < (ptrdiff_t)place.first ? place.first : PHORL_MIN((size_t)row, place.end - 1);
}

/* Fills one lane, from its deepest lag to time `last`, with the log around `place`. */
static inline void phorl_track_load(const phorl_track *track, int lane, const phorl_log *log,
                                    phorl_place place, int last)
{
    for (int time = -track->depth; time <= last; time++) {
        const double *row = phorl_log_row(log, phorl_place_row(place, time));
        double *values = phorl_track_at(track, time, 0) + lane;
        for (int column = 0; column < track->width; column++)
            values[column * PHORL_TILE] = row[column];
    }
}

static inline void phorl_lanes_copy(double *restrict to, const double *restrict from, int columns)
{
    memcpy(to, from, (size_t)columns * PHORL_TILE * sizeof *to);
}

static inline void phorl_lanes_fill(double *to, double value, int columns)
{
    for (int i = 0; i < columns * PHORL_TILE; i++)
        to[i] = value;
}

static inline void phorl_lanes_add(double *restrict to, const double *restrict from, int columns)
{
    for (int i = 0; i < columns * PHORL_TILE; i++)
        to[i] += from[i];
}

static inline void phorl_lanes_add_scaled(double *restrict to, const double *restrict from,
                                          double factor)
{
    for (int lane = 0; lane < PHORL_TILE; lane++)
        to[lane] += factor * from[lane];
}

#endif
