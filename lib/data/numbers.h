/* Cells as numbers, in the notations that spreadsheets use. Whether 1,234 is about one or about a
 * thousand is learnt from the file's other numbers. */
#ifndef PHORL_DATA_NUMBERS_H
#define PHORL_DATA_NUMBERS_H

#include "base/error.h"
#include "data/decimal.h"
#include "data/excerpt.h"

typedef struct phorl_numbers {
    char mark;         /* the decimal mark in force; none until something shows it */
    bool declared;     /* by a setting, so a number with the other mark is bad */
    bool assume_point; /* 1.234 needs no evidence */
    bool doubted;      /* a number was passed over for want of evidence */
    phorl_excerpt point, comma, ambiguous; /* the first number of each kind */
} phorl_numbers;

/* NaN if the text is no finite number, or cannot be read yet. */
double phorl_numbers_read(phorl_numbers *numbers, const char *text, size_t line);

/* Whether the mark in force is more than an assumption. */
static inline bool phorl_numbers_sure(const phorl_numbers *numbers)
{
    return numbers->declared || (numbers->mark == '.' ? numbers->point.line : numbers->comma.line);
}

/* Whether the numeral has its face value and shows nothing new. If so, it stays so until settling.
 */
static inline bool phorl_numbers_expect(const phorl_numbers *numbers, const phorl_numeral *numeral)
{
    const phorl_excerpt *first_of_kind = numeral->ambiguous     ? &numbers->ambiguous
                                         : numeral->mark == '.' ? &numbers->point
                                                                : &numbers->comma;
    return !numeral->mark || (numeral->mark == numbers->mark && first_of_kind->line);
}

/* Whether numbers that were passed over could be read now. */
static inline bool phorl_numbers_outdated(const phorl_numbers *numbers)
{
    return numbers->doubted && (numbers->point.line || numbers->comma.line);
}

/* Refuses numbers that stay ambiguous. Sets `again` if a second reading would differ. */
phorl_status phorl_numbers_settle(phorl_numbers *numbers, const char *path, bool *again,
                                  phorl_error *error);

#endif
