#include "base/snapshot.h"

#include <stdlib.h>
#include <string.h>

/* Moves past `size` bytes and returns their place, or NULL while the words are only counted. */
static void *advance(phorl_snapshot *snapshot, size_t size)
{
    size_t first = snapshot->position;
    snapshot->position += (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    snapshot->failed |= snapshot->words && snapshot->position > snapshot->count;
    return snapshot->words && !snapshot->failed ? snapshot->words + first : NULL;
}

void phorl_keep(phorl_snapshot *snapshot, void *bytes, size_t size)
{
    void *place = advance(snapshot, size);
    if (place && size > 0)
        memcpy(snapshot->restoring ? bytes : place, snapshot->restoring ? place : bytes, size);
}

long phorl_keep_within(phorl_snapshot *snapshot, long value, long low, long high)
{
    long kept = value;
    PHORL_KEEP(snapshot, kept);
    snapshot->failed |= snapshot->restoring && (kept < low || kept > high);
    return snapshot->failed ? value : kept;
}

static void restore_json(phorl_snapshot *snapshot, json_t **json)
{
    size_t size = phorl_keep_within(snapshot, 0, 0, (long)(snapshot->count * sizeof(uint64_t)));
    const char *text = advance(snapshot, size);
    json_t *restored = text ? json_loadb(text, size, 0, NULL) : NULL;
    snapshot->failed |= !restored;
    if (restored) {
        json_decref(*json);
        *json = restored;
    }
}

void phorl_keep_json(phorl_snapshot *snapshot, json_t **json)
{
    if (snapshot->restoring) {
        restore_json(snapshot, json);
        return;
    }
    long size = (long)json_dumpb(*json, NULL, 0, JSON_COMPACT);
    PHORL_KEEP(snapshot, size);
    char *text = advance(snapshot, (size_t)size);
    if (text)
        json_dumpb(*json, text, (size_t)size, JSON_COMPACT);
}

bool phorl_snapshot_take(phorl_snapshot *snapshot, phorl_keeper *keep, void *trainer)
{
    phorl_snapshot counted = {0};
    keep(trainer, &counted);
    phorl_snapshot taken = {calloc(counted.position + 1, sizeof(uint64_t)),
                            .count = counted.position};
    if (!taken.words)
        return false;
    keep(trainer, &taken);
    free(snapshot->words);
    *snapshot = (phorl_snapshot){taken.words, .count = taken.count};
    return true;
}

bool phorl_snapshot_restore(phorl_snapshot snapshot, phorl_keeper *keep, void *trainer)
{
    snapshot.restoring = true;
    keep(trainer, &snapshot);
    return !snapshot.failed && snapshot.position == snapshot.count;
}
