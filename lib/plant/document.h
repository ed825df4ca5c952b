/* A YAML file as a tree that remembers where each part came from. */
#ifndef PHORL_PLANT_DOCUMENT_H
#define PHORL_PLANT_DOCUMENT_H

#include "base/arena.h"

enum { PHORL_MAX_DOCUMENT_BYTES = 1 << 22, PHORL_MAX_DOCUMENT_DEPTH = 16 };

typedef enum phorl_item_kind {
    PHORL_ITEM_TEXT,
    PHORL_ITEM_LIST,
    PHORL_ITEM_MAP,
    PHORL_ITEM_EMPTY /* a key with nothing after it */
} phorl_item_kind;

typedef struct phorl_item phorl_item;
struct phorl_item {
    phorl_item_kind kind;
    const char *text;      /* "" unless the kind is TEXT */
    const phorl_item *key; /* if this is a value in a map */
    phorl_item *first, *next;
    int count;
    bool inline_style;
    const char *origin; /* the file's name, or the override that made this item */
    const char *source; /* the file's text; NULL for an override */
    int line, column;   /* from 0 */
};

#define PHORL_EACH(child, parent)                                                                  \
    for (const phorl_item *(child) = (parent) ? (parent)->first : NULL; child;                     \
         (child) = (child)->next)

/* Duplicate keys are refused. `text` and `name` must outlive the tree. */
phorl_status phorl_document_parse(const char *text, const char *name, phorl_arena *arena,
                                  phorl_item **root, phorl_error *error);

/* Applies "section.key=value", where the value is YAML. */
phorl_status phorl_document_override(phorl_item *root, const char *assignment, phorl_arena *arena,
                                     phorl_error *error);

phorl_status phorl_document_write(const phorl_item *root, phorl_arena *arena, const char **text,
                                  phorl_error *error);

/* NULL if `map` is NULL, or has no such key, or nothing after it. */
const phorl_item *phorl_item_find(const phorl_item *map, const char *key);

/* The value under `key`, made an empty map if it is missing. NULL if memory runs out. */
phorl_item *phorl_item_enter(phorl_item *map, const char *key, phorl_arena *arena);

/* Gives `item` the content of a piece of YAML. */
phorl_status phorl_item_assign(phorl_item *item, const char *yaml, const char *origin,
                               phorl_arena *arena, phorl_error *error);

/* Puts the place of the item's `offset`th character in front of the message. */
void phorl_item_locate(const phorl_item *item, size_t offset, phorl_error *error);

#define PHORL_REFUSE_AT(item, error, ...)                                                          \
    (phorl_error_set(error, PHORL_BAD_INPUT, __VA_ARGS__), phorl_item_locate(item, 0, error),      \
     PHORL_BAD_INPUT)

#endif
