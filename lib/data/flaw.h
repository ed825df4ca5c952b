/* Why a value is bad. On its way into a log it is a NaN that carries the cause, through any mean
 * that it spoils, to the account. */
#ifndef PHORL_DATA_FLAW_H
#define PHORL_DATA_FLAW_H

#include "data/log.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

typedef enum phorl_flaw {
    PHORL_FLAW_TEXT, /* a plain NaN */
    PHORL_FLAW_EMPTY,
    PHORL_FLAW_CODE,
    PHORL_FLAW_RANGE,
    PHORL_FLAW_SILENT, /* the column has no reading for this time */
    PHORL_FLAW_SHIFTED,
    PHORL_FLAW_UNWANTED, /* log.keep left the reading out */
    PHORL_FLAW_DAMAGE,   /* a damaged line may have held a reading */
    PHORL_FLAWS
} phorl_flaw;

static inline double phorl_flawed(phorl_flaw flaw)
{
    uint64_t bits = UINT64_C(0x7ff8000000000000) | flaw;
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The value must be NaN. */
static inline phorl_flaw phorl_flaw_of(double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return (phorl_flaw)(bits % PHORL_FLAWS);
}

static inline bool phorl_is_empty(double value)
{
    return isnan(value) && phorl_flaw_of(value) == PHORL_FLAW_EMPTY;
}

/* A code may have been stored in single precision. */
static inline bool phorl_is_code(phorl_codes codes, double value)
{
    for (int i = 0; i < codes.count; i++)
        if (value == codes.at[i] || value == (float)codes.at[i])
            return true;
    return false;
}

/* The value, unless the plant file declares it bad. */
static inline double phorl_screen(const phorl_log_schema *schema, int index, double value)
{
    const phorl_column *column = &schema->columns[index];
    if (column->texts)
        return value;
    if (phorl_is_code(column->codes, value) || phorl_is_code(schema->codes, value))
        return phorl_flawed(PHORL_FLAW_CODE);
    bool outside = column->least < column->most && (value < column->least || value > column->most);
    return outside ? phorl_flawed(PHORL_FLAW_RANGE) : value;
}

#endif
