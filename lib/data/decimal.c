#include "data/decimal.h"

#include "base/text.h"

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

static inline int scan_digits(const char **at, uint64_t *digits)
{
    const char *first = *at;
    for (; phorl_is_digit(**at); ++*at)
        *digits = *digits * 10 + (uint64_t)(**at - '0');
    return (int)(*at - first);
}

static bool scan_exponent(const char *at, int *exponent)
{
    if (*at != 'e' && *at != 'E')
        return false;
    bool negative = *++at == '-';
    at += negative || *at == '+';
    uint64_t size = 0;
    int count = scan_digits(&at, &size);
    *exponent = (negative ? -1 : 1) * (count > 4 ? 9999 : (int)size);
    return count > 0 && *at == '\0';
}

bool phorl_decimal_scan(const char *text, phorl_numeral *numeral)
{
    const char *first = text + (*text == '-' || *text == '+'), *at = first;
    uint64_t digits = 0;
    int whole = scan_digits(&at, &digits), exponent = 0;
    numeral->mark = *at == '.' || *at == ',' ? *at++ : '\0';
    int places = scan_digits(&at, &digits), count = whole + places;
    if (count == 0 || (*at && !scan_exponent(at, &exponent)))
        return false;
    numeral->ambiguous = places == 3 && whole >= 1 && whole <= 3 && *first != '0' && !*at;
    if (count > MOST_DIGITS)
        count -= (int)strspn(first, "0.,") - (numeral->mark != '\0');
    double size = count <= MOST_DIGITS ? scale_exactly(digits, exponent - places) : NAN;
    if (isnan(size))
        size = scan_slowly(first);
    numeral->value = *text == '-' ? -size : size;
    return isfinite(size);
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

static int format_slowly(double value, char *text)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), host = uselocale(plain);
    int length = snprintf(text, PHORL_DECIMAL_SIZE, "%.15g", value);
    if (scan_slowly(text) != value)
        length = snprintf(text, PHORL_DECIMAL_SIZE, "%.17g", value);
    uselocale(host);
    freelocale(plain);
    return length;
}

/* Fifteen digits give back a number that was typed, and seventeen are enough for any. */
int phorl_decimal_format(double value, char text[PHORL_DECIMAL_SIZE])
{
    double size = fabs(value);
    if (size == 0)
        return format_fixed(signbit(value), 0, 0, text);
    if (!(size >= 1e-5 && size < 1e14))
        return format_slowly(value, text);
    int places = 1;
    while (size * powers_of_ten[places] < 1e14)
        places++;
    uint64_t digits = round_exactly(size, places);
    while (scale_exactly(digits, -places) != size)
        digits = round_exactly(size, ++places);
    return format_fixed(value < 0, digits, places, text);
}
