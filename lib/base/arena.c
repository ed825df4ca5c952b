#include "base/arena.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64 };

/* One block per allocation keeps every array visible to AddressSanitizer. */
struct phorl_arena_block {
    struct phorl_arena_block *older;
};

void *phorl_arena_take(phorl_arena *arena, size_t count, size_t size)
{
    struct phorl_arena_block *block = NULL;
    if (size == 0 || count <= (PTRDIFF_MAX - ALIGNMENT) / size)
        block = calloc(1, count * size + ALIGNMENT);
    if (!block) {
        arena->failed = true;
        return NULL;
    }
    block->older = arena->newest;
    arena->newest = block;
    return (char *)block + ALIGNMENT - (uintptr_t)block % ALIGNMENT;
}

void *phorl_arena_copy(phorl_arena *arena, const void *source, size_t count, size_t size)
{
    void *copy = phorl_arena_take(arena, count, size);
    if (copy && count > 0)
        memcpy(copy, source, count * size);
    return copy;
}

char *phorl_arena_text(phorl_arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = phorl_arena_take(arena, size, 1);
    if (!text)
        return NULL;
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void phorl_arena_free(phorl_arena *arena)
{
    /* The arena may itself live in one of its blocks. */
    struct phorl_arena_block *block = arena->newest;
    *arena = (phorl_arena){0};
    while (block) {
        struct phorl_arena_block *older = block->older;
        free(block);
        block = older;
    }
}
