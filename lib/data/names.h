/* Matching the names in a file, its headers or its tags, to those that a schema wants. */
#ifndef PHORL_DATA_NAMES_H
#define PHORL_DATA_NAMES_H

#include "base/text.h"
#include "data/log.h"

/* Loosely means without regard to case and surrounding spaces. */
typedef enum phorl_likeness { PHORL_UNLIKE, PHORL_LOOSELY, PHORL_EXACTLY } phorl_likeness;

/* `wanted` is one of the schema's columns, or stands for some other, such as the time. */
phorl_likeness phorl_name_likeness(const phorl_log_schema *schema, const phorl_column *wanted,
                                   const char *name);

/* Stops nearly every name that is unlike all of a schema's columns, in a time that does not grow
 * with their number. */
typedef struct phorl_sieve phorl_sieve;

/* NULL if the arena has failed. */
const phorl_sieve *phorl_sieve_create(const phorl_log_schema *schema, phorl_arena *arena);
bool phorl_sieve_passes(const phorl_sieve *sieve, const char *name);

/* The refusal of a file that lacks a name. Offer each name that it has, and then refuse. */
typedef struct phorl_absence {
    const phorl_log_schema *schema;
    const phorl_column *wanted;
    phorl_suggestion suggestion;
    char listed[400];
    bool garbled;
} phorl_absence;

void phorl_absence_offer(phorl_absence *absence, const char *name);

/* `kind` is "column" or "tag". The message does not give the place. */
phorl_status phorl_refuse_absence(phorl_absence *absence, const char *kind, phorl_error *error);

#endif
