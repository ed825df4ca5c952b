#include "data/series.h"

#include "data/log.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool phorl_series_add(phorl_series *series, phorl_stamp stamp, double value)
{
    if (series->count == series->capacity) {
        size_t capacity = 2 * series->capacity + 64;
        phorl_reading *grown = phorl_enlarge(series->at, capacity, sizeof *grown);
        if (!grown)
            return false;
        series->at = grown;
        series->capacity = capacity;
    }
    series->at[series->count++] = (phorl_reading){stamp, value};
    return true;
}

void phorl_series_free(phorl_series *series)
{
    free(series->at);
    *series = (phorl_series){0};
}

const phorl_reading *phorl_series_earliest(const phorl_series *series, int count)
{
    const phorl_reading *earliest = NULL;
    for (int i = 0; i < count; i++) {
        const phorl_reading *next = phorl_series_peek(&series[i]);
        if (next &&
            (!earliest || !phorl_is_by(&earliest->stamp, next->stamp.episode, next->stamp.time)))
            earliest = next;
    }
    return earliest;
}

void phorl_series_reverse(phorl_series *series)
{
    for (size_t low = 0; 2 * low + 1 < series->count; low++) {
        phorl_reading reading = series->at[low];
        series->at[low] = series->at[series->count - 1 - low];
        series->at[series->count - 1 - low] = reading;
    }
}

static int compare(const void *a, const void *b)
{
    const phorl_stamp *x = a, *y = b;
    if (x->episode == y->episode && x->time == y->time)
        return (x->line > y->line) - (x->line < y->line);
    return phorl_is_by(x, y->episode, y->time) ? -1 : 1;
}

void phorl_series_sort(phorl_series *series)
{
    for (size_t i = 1; i < series->count; i++) {
        const phorl_stamp *stamp = &series->at[i].stamp;
        if (!phorl_is_by(&series->at[i - 1].stamp, stamp->episode, stamp->time)) {
            qsort(series->at, series->count, sizeof *series->at, compare);
            return;
        }
    }
}

void phorl_series_fill_times(phorl_series *series)
{
    size_t first = 0;
    while (first < series->count && isnan(series->at[first].stamp.time))
        first++;
    series->count -= first;
    if (first > 0)
        memmove(series->at, series->at + first, series->count * sizeof *series->at);
    for (size_t i = 1; i < series->count; i++) {
        phorl_stamp *stamp = &series->at[i].stamp;
        if (!isnan(stamp->time))
            continue;
        uint32_t line = stamp->line;
        *stamp = series->at[i - 1].stamp;
        stamp->line = line;
        stamp->adrift = true;
    }
}

/* Damage at the time of a sound reading is put just after it. */
phorl_clashes phorl_series_drop_repeats(phorl_series *series, double sample)
{
    phorl_clashes clashes = {0};
    size_t kept = 0;
    for (size_t i = 0; i < series->count; i++) {
        phorl_reading *reading = &series->at[i];
        const phorl_reading *before = &series->at[kept - (kept > 0)];
        bool repeats = kept > 0 && before->stamp.episode == reading->stamp.episode &&
                       before->stamp.time >= reading->stamp.time;
        if (repeats && reading->stamp.adrift)
            reading->stamp.time += 4 * phorl_time_slack(sample, reading->stamp.time);
        else if (repeats && fabs(series->at[--kept].value - reading->value) > 0 &&
                 clashes.count++ == 0)
            clashes.line = reading->stamp.line;
        if (kept++ < i)
            series->at[kept - 1] = *reading;
    }
    series->count = kept;
    return clashes;
}
