/* Numbers and names in text. Nothing here depends on the process's locale. */
#ifndef PHORL_BASE_TEXT_H
#define PHORL_BASE_TEXT_H

#include <stdbool.h>

/* Like strtod in the C locale. */
double phorl_scan_number(const char *text, const char **end);

/* True if all of `text` is one finite number. */
bool phorl_parse_number(const char *text, double *value);

/* Seconds in "ms", "s", "min", "h" or "d", or in their longer spellings; 0 for any other text. */
double phorl_unit_seconds(const char *unit);

/* Finds the valid name nearest to a wrong one: set `wrong`, offer each name, and read the hint. */
typedef struct phorl_suggestion {
    const char *wrong;
    const char *nearest;
    int distance;
    char hint[160];
} phorl_suggestion;

void phorl_suggestion_offer(phorl_suggestion *suggestion, const char *name);

/* "; did you mean 'name'?", or "" if nothing offered was close. */
const char *phorl_suggestion_hint(phorl_suggestion *suggestion);

#endif
