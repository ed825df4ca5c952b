#include "diagnose/tree.h"

#include "base/statistics.h"

#include <stdlib.h>

/* Enough for a switch with a dead band, whichever way it is first cut. */
enum { DEPTH = 3, SMALLEST_LEAF = 4 };

typedef struct entry {
    float key, target;
    const float *row;
} entry;

typedef struct cut {
    int feature;
    size_t at;
    double gain;
} cut;

static int by_key(const void *a, const void *b)
{
    const entry *left = a, *right = b;
    if (left->key != right->key)
        return left->key < right->key ? -1 : 1;
    return (left->row > right->row) - (left->row < right->row);
}

static void sort_by(entry *entries, size_t count, int feature)
{
    for (size_t i = 0; i < count; i++)
        entries[i].key = entries[i].row[feature];
    qsort(entries, count, sizeof *entries, by_key);
}

static void try_feature(entry *entries, size_t count, double mean, int feature, cut *best)
{
    sort_by(entries, count, feature);
    double below = 0;
    for (size_t at = 1; at + SMALLEST_LEAF <= count; at++) {
        below += entries[at - 1].target - mean;
        double gain = below * below / ((double)at * (double)(count - at));
        if (at >= SMALLEST_LEAF && entries[at - 1].key < entries[at].key && gain > best->gain)
            *best = (cut){feature, at, gain};
    }
}

static double squares_left(entry *entries, size_t count, int features, int depth)
{
    phorl_tally targets = {0};
    for (size_t i = 0; i < count; i++)
        phorl_tally_add(&targets, entries[i].target);
    cut best = {0};
    for (int feature = 0; feature < features && depth > 0 && targets.squares > 0; feature++)
        try_feature(entries, count, targets.mean, feature, &best);
    if (best.at == 0)
        return targets.squares;
    sort_by(entries, count, best.feature);
    return squares_left(entries, best.at, features, depth - 1) +
           squares_left(entries + best.at, count - best.at, features, depth - 1);
}

double phorl_tree_error(const phorl_examples *examples, int features, phorl_arena *arena)
{
    entry *entries = PHORL_NEW(arena, entry, examples->count);
    if (!entries)
        return 0;
    for (size_t i = 0; i < examples->count; i++) {
        const float *row = examples->rows + i * (size_t)examples->width;
        entries[i] = (entry){0, row[examples->width - 1], row};
    }
    return squares_left(entries, examples->count, features, DEPTH) / (double)examples->count;
}
