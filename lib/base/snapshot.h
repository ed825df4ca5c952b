/* The state of a training loop, as words in memory.
 *
 * Taking and restoring go through the same calls, so a trainer lists once what its loop changes. A
 * call may depend on what was kept before it. Pointers, and structs that hold one, are never kept.
 */
#ifndef PHORL_BASE_SNAPSHOT_H
#define PHORL_BASE_SNAPSHOT_H

#include <jansson.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct phorl_snapshot {
    uint64_t *words; /* [count], from malloc */
    size_t count, position;
    bool restoring, failed;
} phorl_snapshot;

typedef void phorl_keeper(void *trainer, phorl_snapshot *snapshot);

/* Replaces the snapshot's words, unless memory runs out. */
bool phorl_snapshot_take(phorl_snapshot *snapshot, phorl_keeper *keep, void *trainer);

/* False if the words are not such as `keep` takes. The trainer is then only fit to be freed. */
bool phorl_snapshot_restore(phorl_snapshot snapshot, phorl_keeper *keep, void *trainer);

void phorl_keep(phorl_snapshot *snapshot, void *bytes, size_t size);

#define PHORL_KEEP(snapshot, value) phorl_keep(snapshot, &(value), sizeof(value))
#define PHORL_KEEP_ARRAY(snapshot, array, count)                                                   \
    phorl_keep(snapshot, array, (size_t)(count) * sizeof *(array))

/* A snapshot may come from a file, so whatever counts or indexes is kept with its range. Returns
 * the value to assign: the restored one, or else `value`. */
long phorl_keep_within(phorl_snapshot *snapshot, long value, long low, long high);

/* The same for a count with no limit of its own. */
static inline long phorl_keep_count(phorl_snapshot *snapshot, long value)
{
    return phorl_keep_within(snapshot, value, 0, LONG_MAX / 2);
}

/* An array or an object. Restoring releases `*json`, and puts another in its place. */
void phorl_keep_json(phorl_snapshot *snapshot, json_t **json);

#endif
