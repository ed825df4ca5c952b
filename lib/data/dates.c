#include "data/dates.h"

#include "data/decimal.h"

#include <math.h>
#include <string.h>

enum { HOUR = 3600, DAY = 24 * HOUR };

static bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static bool skip(const char **at, char c)
{
    bool found = **at == c;
    *at += found;
    return found;
}

/* Newer spreadsheets put a narrow no-break space before AM and PM. */
static void skip_spaces(const char **at)
{
    while (**at == ' ' || (**at == '\xe2' && strncmp(*at, "\xe2\x80\xaf", 3) == 0))
        *at += **at == ' ' ? 1 : 3;
}

/* Returns the number of digits. */
static int scan_whole(const char **at, int most, int *value)
{
    const char *text = *at;
    int count = 0, whole = 0;
    for (; count < most && phorl_is_digit(text[count]); count++)
        whole = whole * 10 + text[count] - '0';
    *at += count;
    *value = whole;
    return count;
}

/* Takes a word of at least `fewest` letters that begins `name`. */
static bool scan_word(const char **at, const char *name, int fewest)
{
    int length = 0;
    for (; is_letter((*at)[length]); length++)
        if (((*at)[length] | 0x20) != name[length])
            return false;
    *at += length >= fewest ? length : 0;
    return length >= fewest;
}

static bool scan_month(const char **at, int *month)
{
    static const char *const names[] = {"january",   "february", "march",    "april",
                                        "may",       "june",     "july",     "august",
                                        "september", "october",  "november", "december"};
    for (*month = 1; *month <= PHORL_COUNT(names); ++*month)
        if (scan_word(at, names[*month - 1], 3))
            return true;
    return false;
}

static bool skip_date_separator(const char **at)
{
    const char *from = *at;
    if (**at == '-' || **at == '/' || **at == '.' || **at == ',')
        ++*at;
    skip_spaces(at);
    return *at > from;
}

/* Moves on only if a date is there. */
static bool scan_date(const char **text, phorl_date *date)
{
    const char *at = *text;
    int digits[3];
    for (int i = 0; i < 3; i++) {
        if (i > 0 && !skip_date_separator(&at))
            return false;
        digits[i] = scan_whole(&at, 4, &date->field[i]);
        if (digits[i] == 3 || (digits[i] == 0 && (i == 2 || !scan_month(&at, &date->field[i]))))
            return false;
    }
    date->order = digits[0] == 4   ? PHORL_DATE_YMD
                  : digits[0] == 0 ? PHORL_DATE_MDY
                  : digits[1] == 0 ? PHORL_DATE_DMY
                                   : PHORL_DATE_AUTO;
    *text = at;
    return true;
}

static double scan_fraction(const char **at)
{
    if (!skip(at, '.') && !skip(at, ','))
        return 0;
    int digits = 0;
    double scale = 1;
    for (int count = scan_whole(at, 9, &digits); count > 0; count--)
        scale *= 10;
    *at += strspn(*at, "0123456789");
    return digits / scale;
}

/* Seconds ahead of UTC. A zone's name counts for nothing, so a change of name shows as a jump. */
static double scan_zone(const char **at)
{
    skip_spaces(at);
    for (int letters = 0; letters < 4 && is_letter(**at); letters++)
        ++*at;
    int sign = skip(at, '+') ? 1 : skip(at, '-') ? -1 : 0, hours = 0, minutes = 0;
    if (sign == 0)
        return 0;
    if (scan_whole(at, 2, &hours) == 0)
        return NAN;
    skip(at, ':');
    scan_whole(at, 2, &minutes);
    return sign * (hours * HOUR + minutes * 60);
}

/* Turns the hours of a twelve-hour clock into those of the day. */
static bool scan_half_day(const char **at, int *hours)
{
    skip_spaces(at);
    char half = (char)(**at | 0x20);
    if (half != 'a' && half != 'p')
        return true;
    const char *rest = *at + 1;
    skip(&rest, '.');
    if (!skip(&rest, 'm') && !skip(&rest, 'M'))
        return true;
    skip(&rest, '.');
    *at = rest;
    bool valid = *hours <= 12;
    *hours = *hours % 12 + (half == 'p' ? 12 : 0);
    return valid;
}

double phorl_dates_scan_minutes(const char **at, char separator)
{
    int minutes = 0, seconds = 0;
    double fraction = 0;
    if (!skip(at, ':') || !scan_whole(at, 2, &minutes))
        return NAN;
    if (skip(at, ':')) {
        if (!scan_whole(at, 2, &seconds))
            return NAN;
        fraction = **at == separator ? 0 : scan_fraction(at);
    }
    return minutes > 59 || seconds > 60 ? NAN : minutes * 60 + seconds + fraction;
}

/* All of the text as seconds since midnight, or NaN; and the start of its hour. Without a date,
 * hours may run on past 24. */
static double scan_clock(const char *at, bool dated, double *hour)
{
    int hours = 0;
    double within = scan_whole(&at, 6, &hours) ? phorl_dates_scan_minutes(&at, '\0') : NAN;
    if (isnan(within) || (*at && !scan_half_day(&at, &hours)))
        return NAN;
    *hour = (double)hours * HOUR - (*at ? scan_zone(&at) : 0);
    return *at || (dated && hours > 24) ? NAN : *hour + within;
}

/* Days since a fixed day long ago, or NaN if the calendar has no such date. */
static double count_days(const phorl_date *date, phorl_date_order order)
{
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    order = date->order == PHORL_DATE_AUTO ? order : date->order;
    int year = date->field[order == PHORL_DATE_YMD ? 0 : 2];
    int month = date->field[order == PHORL_DATE_MDY ? 0 : 1];
    int day = date->field[order == PHORL_DATE_YMD ? 2 : order == PHORL_DATE_MDY ? 1 : 0];
    year += year < 70 ? 2000 : year < 100 ? 1900 : 0;
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (month < 1 || month > 12 || day < 1 ||
        day > before[month] - before[month - 1] + (leap && month == 2))
        return NAN;
    int past = year - 1, leap_days = past / 4 - past / 100 + past / 400 + (leap && month > 2);
    return 365 * past + leap_days + before[month - 1] + day;
}

static double seconds_between(const phorl_date *from, const phorl_date *to, phorl_date_order order)
{
    return (count_days(to, order) - count_days(from, order)) * DAY;
}

/* The order shows when only one gives a real date, or carries the log smoothly over midnight. */
static void learn_order(phorl_dates *dates, const phorl_date *date, double clock, const char *text,
                        size_t line)
{
    bool day_first = !isnan(count_days(date, PHORL_DATE_DMY));
    bool month_first = !isnan(count_days(date, PHORL_DATE_MDY));
    if (day_first && month_first && dates->started && dates->order == PHORL_DATE_AUTO) {
        double step = clock - dates->clock;
        day_first = fabs(seconds_between(&dates->latest, date, PHORL_DATE_DMY) + step) <= HOUR;
        month_first = fabs(seconds_between(&dates->latest, date, PHORL_DATE_MDY) + step) <= HOUR;
    }
    if (day_first == month_first)
        return;
    phorl_excerpt_keep(day_first ? &dates->day_first : &dates->month_first, line, text);
    if (dates->order == PHORL_DATE_AUTO)
        dates->order = day_first ? PHORL_DATE_DMY : PHORL_DATE_MDY;
}

/* Counting from the first date means that a log of one day needs no order at all. */
static bool change_date(phorl_dates *dates, const phorl_date *date, double clock, const char *text,
                        size_t line)
{
    if (!dates->declared)
        learn_order(dates, date, clock, text, line);
    const phorl_date *first = dates->started ? &dates->first : date;
    double midnight = seconds_between(first, date, dates->order);
    if (isnan(midnight))
        return false;
    if (dates->order == PHORL_DATE_AUTO &&
        midnight != seconds_between(first, date, PHORL_DATE_MDY)) {
        dates->doubted = true;
        phorl_excerpt_keep(&dates->ambiguous, line, text);
    }
    dates->first = *first;
    dates->latest = *date;
    dates->midnight = midnight;
    return true;
}

/* A clock with no date wraps round at midnight, backwards too if the newest row is first. */
static void follow_clock(phorl_dates *dates, double clock)
{
    if (dates->started && clock - dates->clock < -12 * HOUR)
        dates->midnight += DAY;
    else if (dates->started && clock - dates->clock >= 23 * HOUR && clock < DAY)
        dates->midnight -= DAY;
}

double phorl_dates_read(phorl_dates *dates, const char *date, const char *text, size_t line)
{
    phorl_date day;
    const char *at = text, *source = text;
    bool dated = scan_date(&at, &day), date_alone = dated && !*at;
    if (dated) {
        at += *at == 'T' || *at == 't' || *at == ',' || *at == '_';
        skip_spaces(&at);
    } else if (date) {
        source = date;
        dated = true;
        if (!scan_date(&date, &day))
            return NAN;
    }
    double hour = 0, clock = date_alone ? 0 : scan_clock(at, dated, &hour);
    if (isnan(clock) || (dates->started && dated != dates->dated))
        return NAN;
    if (!dated)
        follow_clock(dates, clock);
    else if ((!dates->started || memcmp(&day, &dates->latest, sizeof day) != 0) &&
             !change_date(dates, &day, clock, source, line))
        return NAN;
    dates->started = true;
    dates->dated = dated;
    dates->hour = hour;
    dates->clock = clock;
    return dates->midnight + clock;
}

phorl_status phorl_dates_settle(phorl_dates *dates, const char *path, bool *again,
                                phorl_error *error)
{
    const phorl_excerpt *day = &dates->day_first, *month = &dates->month_first;
    if (day->line && month->line)
        return PHORL_REFUSE(error,
                            "%s:%zu: '%s' has the day first, but '%s' on line %zu has the month "
                            "first; correct the dates, or set log.date_order to dmy or mdy",
                            path, day->line, day->text, month->text, month->line);
    if (dates->doubted && dates->order == PHORL_DATE_AUTO)
        return PHORL_REFUSE(error,
                            "%s:%zu: day and month cannot be told apart in '%s'; set "
                            "log.date_order to dmy or mdy",
                            path, dates->ambiguous.line, dates->ambiguous.text);
    *again = *again || dates->doubted;
    dates->doubted = false;
    return PHORL_OK;
}
