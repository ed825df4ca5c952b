#include "data/numbers.h"

#include "base/arena.h"

#include <math.h>
#include <string.h>

enum { LONGEST_STYLED = 64 };

static const char digits[] = "0123456789";

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* False if a setting rules the mark out. */
static bool note_mark(phorl_numbers *numbers, char mark, const char *text, size_t line)
{
    phorl_excerpt_keep(mark == '.' ? &numbers->point : &numbers->comma, line, text);
    if (!numbers->mark)
        numbers->mark = mark;
    return mark == numbers->mark || !numbers->declared;
}

static inline double interpret(phorl_numbers *numbers, const phorl_numeral *numeral,
                               const char *text, size_t line)
{
    if (!numeral->mark)
        return numeral->value;
    if (!numeral->ambiguous)
        return note_mark(numbers, numeral->mark, text, line) ? numeral->value : NAN;
    phorl_excerpt_keep(&numbers->ambiguous, line, text);
    if (!numbers->mark && numeral->mark == '.' && numbers->assume_point)
        numbers->mark = '.';
    if (numeral->mark == numbers->mark)
        return numeral->value;
    if (phorl_numbers_sure(numbers))
        return round(numeral->value * 1000);
    numbers->doubted = true;
    return NAN;
}

/* Takes off a sign: a hyphen before or after, a typographic minus, or brackets. */
static char *strip_sign(char *text, double *sign)
{
    static const char minus[] = "\xe2\x88\x92";
    char *last = text + strlen(text) - 1;
    *sign = -1;
    if (starts_with(text, minus))
        return text + strlen(minus);
    if (*text == '-')
        return text + 1;
    if (*last == '-' || (*text == '(' && *last == ')')) {
        text += *last == ')';
        *last = '\0';
        return text;
    }
    *sign = 1;
    return text + (*text == '+');
}

/* Takes out what sets off thousands, and returns its first byte; none if there is no such thing. */
static char strip_groups(char *text)
{
    static const char *const marks[] = {",", ".", " ", "'", "\xc2\xa0", "\xe2\x80\xaf"};
    size_t leading = strspn(text, digits);
    if (leading < 1 || leading > 3 || *text == '0')
        return '\0';
    for (int i = 0; i < PHORL_COUNT(marks); i++) {
        size_t size = strlen(marks[i]);
        char *at = text + leading;
        for (; starts_with(at, marks[i]) && strspn(at + size, digits) == 3; at += 3)
            memmove(at, at + size, strlen(at + size) + 1);
        if (at > text + leading)
            return marks[i][0];
    }
    return '\0';
}

/* Thousands marks that contradict the file are more likely two numbers run together. */
static double read_grouped(phorl_numbers *numbers, char *size, const char *text, size_t line)
{
    phorl_numeral numeral;
    char group = strip_groups(size);
    if (!group || !phorl_decimal_scan(size, &numeral) || numeral.mark == group)
        return NAN;
    if (group == '.' || group == ',') {
        numeral.mark = group == '.' ? ',' : '.';
        if (numbers->mark == group && phorl_numbers_sure(numbers))
            return NAN;
    }
    return interpret(numbers, &numeral, text, line);
}

static double read_styled(phorl_numbers *numbers, const char *text, size_t line)
{
    char copy[LONGEST_STYLED];
    size_t length = strnlen(text, sizeof copy);
    if (length == 0 || length == sizeof copy)
        return NAN;
    double sign = 1;
    char *size = strip_sign(memcpy(copy, text, length + 1), &sign);
    phorl_numeral numeral;
    if (*size != '-' && *size != '+' && phorl_decimal_scan(size, &numeral))
        return sign * interpret(numbers, &numeral, text, line);
    double value = read_grouped(numbers, size, text, line);
    return isnan(value) ? NAN : sign * value;
}

double phorl_numbers_read(phorl_numbers *numbers, const char *text, size_t line)
{
    phorl_numeral numeral;
    if (phorl_decimal_scan(text, &numeral))
        return interpret(numbers, &numeral, text, line);
    return read_styled(numbers, text, line);
}

phorl_status phorl_numbers_settle(phorl_numbers *numbers, const char *path, bool *again,
                                  phorl_error *error)
{
    const phorl_excerpt *point = &numbers->point, *comma = &numbers->comma;
    const phorl_excerpt *ambiguous = &numbers->ambiguous;
    if (numbers->declared || !ambiguous->line)
        return PHORL_OK;
    if (point->line && comma->line)
        return PHORL_REFUSE(error,
                            "%s:%zu: '%s' could hold decimals or thousands, since line %zu has "
                            "'%s' and line %zu has '%s'; set log.decimal to point or comma",
                            path, ambiguous->line, ambiguous->text, point->line, point->text,
                            comma->line, comma->text);
    if (numbers->doubted && !phorl_numbers_outdated(numbers))
        return PHORL_REFUSE(error,
                            "%s:%zu: '%s' could hold decimals or thousands, and no other number "
                            "shows which; set log.decimal to point or comma",
                            path, ambiguous->line, ambiguous->text);
    bool wrongly_assumed = comma->line && numbers->mark == '.';
    if (wrongly_assumed)
        numbers->mark = ',';
    *again = *again || wrongly_assumed || numbers->doubted;
    numbers->doubted = false;
    return PHORL_OK;
}
