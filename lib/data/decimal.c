#include "data/decimal.h"

#include "base/text.h"
#include "data/digits.h"

#include <locale.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { EXACT_POWERS = 22, MOST_DIGITS = 19, LONGEST_NUMERAL = 400 };

typedef __uint128_t wide;

static const double powers_of_ten[EXACT_POWERS + 1] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(1023 + exponent) << 52;
    double power = 0;
    memcpy(&power, &bits, sizeof power);
    return power;
}

static uint64_t power_of_five(int exponent)
{
    return (uint64_t)(int64_t)(powers_of_ten[exponent] * power_of_two(-exponent));
}

/* digits / 10^places. The quotient keeps over 60 bits and a trace of the remainder, so the one
 * rounding, into a double, is the right one. */
static double divide_exactly(uint64_t digits, int places)
{
    uint64_t divisor = power_of_five(places);
    int shift = 62 + __builtin_clzll(digits) - __builtin_clzll(divisor);
    wide dividend = (wide)digits << shift;
    uint64_t quotient = (uint64_t)(dividend / divisor);
    quotient |= (wide)quotient * divisor != dividend;
    return (double)(int64_t)quotient * power_of_two(-shift - places);
}

/* digits * 10^exponent, or NaN where that takes longer arithmetic. */
static double scale_exactly(uint64_t digits, int exponent)
{
    if (exponent < -EXACT_POWERS || exponent > EXACT_POWERS)
        return NAN;
    if (exponent == 0)
        return (double)digits;
    if (digits > (uint64_t)1 << 53)
        return exponent < 0 ? divide_exactly(digits, -exponent) : NAN;
    double whole = (double)(int64_t)digits;
    return exponent < 0 ? whole / powers_of_ten[-exponent] : whole * powers_of_ten[exponent];
}

static double scan_slowly(const char *text)
{
    char copy[LONGEST_NUMERAL];
    if (snprintf(copy, sizeof copy, "%s", text) >= (int)sizeof copy)
        return NAN;
    char *comma = strchr(copy, ',');
    if (comma)
        *comma = '.';
    const char *end = NULL;
    return phorl_scan_number(copy, &end);
}

/* Adds the digits among the next eight bytes, with no branch on their number, and returns it. */
static inline int scan_eight(const char *text, uint64_t *digits)
{
    uint64_t word = phorl_digits_load(text);
    size_t count = phorl_digits_count(word);
    *digits = *digits * phorl_digits_scale(count) + phorl_digits_value(word, count);
    return (int)count;
}

static inline const char *scan_digits(const char *at, uint64_t *digits)
{
    for (; phorl_is_digit(*at); at++)
        *digits = *digits * 10 + (uint64_t)(*at - '0');
    return at;
}

static inline const char *scan_many_digits(const char *at, const char *end, uint64_t *digits)
{
    for (; end - at >= 8; at += 8) {
        int count = scan_eight(at, digits);
        if (count < 8)
            return at + count;
    }
    return scan_digits(at, digits);
}

/* Returns `text` if no exponent starts there. */
static const char *scan_exponent(const char *text, int *exponent)
{
    if (*text != 'e' && *text != 'E')
        return text;
    uint64_t size = 0;
    const char *first = text + 1 + (text[1] == '-' || text[1] == '+');
    const char *after = scan_digits(first, &size);
    *exponent = (text[1] == '-' ? -1 : 1) * (after - first > 4 ? 9999 : (int)size);
    return after > first ? after : text;
}

static bool has_sign(const char *text)
{
    return (*text == '-') | (*text == '+');
}

const char *phorl_decimal_scan_front(const char *text, const char *end, char separator,
                                     phorl_numeral *numeral)
{
    uint64_t digits = 0;
    const char *first = text + has_sign(text), *mark = scan_digits(first, &digits);
    bool marked = (*mark == '.' || *mark == ',') && *mark != separator;
    const char *last = marked ? scan_many_digits(mark + 1, end, &digits) : mark;
    int whole = (int)(mark - first), places = (int)(last - mark) - marked, exponent = 0;
    int count = whole + places;
    if (count == 0)
        return NULL;
    const char *after = scan_exponent(last, &exponent);
    if (count > MOST_DIGITS)
        count -= (int)strspn(first, "0.,") - marked;
    double size = count <= MOST_DIGITS ? scale_exactly(digits, exponent - places) : NAN;
    numeral->value = copysign(size, *text == '-' ? -1 : 1);
    numeral->mark = marked ? *mark : '\0';
    numeral->ambiguous = places == 3 && whole >= 1 && whole <= 3 && *first != '0' && after == last;
    return after;
}

bool phorl_decimal_scan(const char *text, phorl_numeral *numeral)
{
    const char *end = text + strlen(text);
    if (phorl_decimal_scan_front(text, end, '\0', numeral) != end)
        return false;
    if (isnan(numeral->value))
        numeral->value = copysign(scan_slowly(text + has_sign(text)), numeral->value);
    return isfinite(numeral->value);
}

/* size * 10^places, rounded to a whole number. */
static uint64_t round_exactly(double size, int places)
{
    int exponent = 0;
    uint64_t fraction = (uint64_t)(int64_t)(frexp(size, &exponent) * 0x1p53);
    int shift = 53 - exponent - places;
    wide product = (wide)fraction * power_of_five(places);
    return (uint64_t)((product + ((wide)1 << shift >> 1)) >> shift);
}

static int format_fixed(bool negative, uint64_t digits, int places, char *text)
{
    for (; places > 0 && digits % 10 == 0; places--)
        digits /= 10;
    char backwards[PHORL_DECIMAL_SIZE], *end = backwards + sizeof backwards, *at = end;
    for (int written = 0; digits > 0 || written <= places; written++, digits /= 10) {
        if (written == places && places > 0)
            *--at = '.';
        *--at = (char)('0' + digits % 10);
    }
    if (negative)
        *--at = '-';
    *(char *)mempcpy(text, at, (size_t)(end - at)) = '\0';
    return (int)(end - at);
}

static int format_slowly(double value, int digits, char *text)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), host = uselocale(plain);
    int length = snprintf(text, PHORL_DECIMAL_SIZE, "%.*g", digits, value);
    uselocale(host);
    freelocale(plain);
    return length;
}

/* The decimal places that show so many significant digits. */
static int places_for(double size, int digits)
{
    int places = 1;
    while (size * powers_of_ten[places] < powers_of_ten[digits - 1])
        places++;
    return places;
}

/* Fifteen digits give back a number that was typed, and seventeen are enough for any. */
int phorl_decimal_format(double value, char text[PHORL_DECIMAL_SIZE])
{
    double size = fabs(value);
    if (size == 0)
        return format_fixed(signbit(value), 0, 0, text);
    if (!(size >= 1e-5 && size < 1e14)) {
        int length = format_slowly(value, 15, text);
        return scan_slowly(text) == value ? length : format_slowly(value, 17, text);
    }
    int places = places_for(size, 15);
    uint64_t digits = round_exactly(size, places);
    while (scale_exactly(digits, -places) != size)
        digits = round_exactly(size, ++places);
    return format_fixed(value < 0, digits, places, text);
}

int phorl_decimal_format_rounded(double value, char text[PHORL_DECIMAL_SIZE])
{
    enum { DIGITS = 10 };
    double size = fabs(value);
    if (size == 0)
        return format_fixed(signbit(value), 0, 0, text);
    if (!(size >= 1e-9 && size < 1e9))
        return format_slowly(value, DIGITS, text);
    int places = places_for(size, DIGITS);
    return format_fixed(value < 0, round_exactly(size, places), places, text);
}
