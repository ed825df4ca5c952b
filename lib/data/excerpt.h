/* A piece of a user's file, kept for a message. */
#ifndef PHORL_DATA_EXCERPT_H
#define PHORL_DATA_EXCERPT_H

#include <stdbool.h>
#include <stddef.h>

typedef struct phorl_excerpt {
    size_t line; /* 0 while nothing is kept */
    char text[64];
} phorl_excerpt;

/* Copies as much as fits, in a form that a terminal and JSON can take. */
void phorl_copy_printable(char *copy, size_t size, const char *text);

bool phorl_is_utf8(const char *text);

/* Keeps the first text that it is given. */
static inline void phorl_excerpt_keep(phorl_excerpt *excerpt, size_t line, const char *text)
{
    if (excerpt->line)
        return;
    excerpt->line = line;
    phorl_copy_printable(excerpt->text, sizeof excerpt->text, text);
}

#endif
