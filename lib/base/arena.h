/* Memory that is freed all at once. A zeroed arena is an empty one.
 *
 * A failed allocation returns NULL and leaves `failed` set, so a function can make several
 * allocations and check once before it uses them. */
#ifndef PHORL_BASE_ARENA_H
#define PHORL_BASE_ARENA_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct phorl_arena {
    struct phorl_arena_block *newest;
    bool failed;
} phorl_arena;

/* Zeroed, and aligned to a cache line. A count of zero gives a valid pointer. */
void *phorl_arena_take(phorl_arena *arena, size_t count, size_t size);
void *phorl_arena_copy(phorl_arena *arena, const void *source, size_t count, size_t size);
char *phorl_arena_text(phorl_arena *arena, const char *format, ...) PHORL_PRINTF(2, 3);
void phorl_arena_free(phorl_arena *arena);

#define PHORL_NEW(arena, type, count) ((type *)phorl_arena_take(arena, count, sizeof(type)))
#define PHORL_NEW_GRID(arena, type, rows, columns)                                                 \
    ((type *)phorl_arena_take(arena, rows, (size_t)(columns) * sizeof(type)))

/* Returns from the calling function if any allocation so far has failed. */
#define PHORL_CHECK_MEMORY(arena, error)                                                           \
    do {                                                                                           \
        if ((arena)->failed)                                                                       \
            return PHORL_OUT_OF_MEMORY(error);                                                     \
    } while (0)

#define PHORL_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define PHORL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PHORL_MAX(a, b) ((a) > (b) ? (a) : (b))

#endif
