/* Exact conversion between doubles and plain decimals, several times faster than the C library for
 * the sizes that logs hold. Nothing here depends on the locale. */
#ifndef PHORL_DATA_DECIMAL_H
#define PHORL_DATA_DECIMAL_H

#include <stdbool.h>

static inline bool phorl_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

typedef struct phorl_numeral {
    double value;   /* correctly rounded, with the mark taken as decimal */
    char mark;      /* '.', ',' or none */
    bool ambiguous; /* the mark could also set off thousands, as in 1,234 */
} phorl_numeral;

/* True if all of `text` is a finite number: a sign, digits with one mark, and an exponent. */
bool phorl_decimal_scan(const char *text, phorl_numeral *numeral);

/* Scans the number at the front of a text, reading ahead as far as `end`, and returns the place
 * after it, or NULL if there is none. `separator` is never a mark. The value is NaN if it takes
 * slow arithmetic.
 */
const char *phorl_decimal_scan_front(const char *text, const char *end, char separator,
                                     phorl_numeral *numeral);

enum { PHORL_DECIMAL_SIZE = 32 };

/* Writes digits that read back as the same double, and returns their length. */
int phorl_decimal_format(double value, char text[PHORL_DECIMAL_SIZE]);

/* The same with ten significant digits. */
int phorl_decimal_format_rounded(double value, char text[PHORL_DECIMAL_SIZE]);

#endif
