#include "base/text.h"

#include "base/arena.h"

#include <ctype.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

double phorl_scan_number(const char *text, const char **end)
{
    /* The C locale is built in, so asking for it neither allocates nor fails. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *stop = NULL;
    double value = strtod_l(text, &stop, plain);
    freelocale(plain);
    *end = stop;
    return value;
}

bool phorl_parse_number(const char *text, double *value)
{
    const char *end = NULL;
    *value = phorl_scan_number(text, &end);
    return end != text && *end == '\0' && isfinite(*value);
}

double phorl_unit_seconds(const char *unit)
{
    static const struct {
        const char *spellings[5];
        double seconds;
    } units[] = {
        {{"ms", "msec", "millisecond", "milliseconds"}, 1e-3},
        {{"s", "sec", "secs", "second", "seconds"}, 1},
        {{"min", "mins", "minute", "minutes"}, 60},
        {{"h", "hr", "hrs", "hour", "hours"}, 3600},
        {{"d", "day", "days"}, 86400},
    };
    for (int i = 0; i < PHORL_COUNT(units); i++)
        for (int k = 0; k < PHORL_COUNT(units[i].spellings) && units[i].spellings[k]; k++)
            if (strcasecmp(unit, units[i].spellings[k]) == 0)
                return units[i].seconds;
    return 0;
}

enum { LONGEST_COMPARED = 64 };

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, changes and swaps of neighbours, without regard to case. */
static int edit_distance(const char *a, const char *b)
{
    int rows = (int)strnlen(a, LONGEST_COMPARED), columns = (int)strnlen(b, LONGEST_COMPARED);
    int cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1] = {{0}};
    for (int i = 0; i <= rows; i++)
        for (int j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            int best = PHORL_MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = PHORL_MIN(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = PHORL_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    return cost[rows][columns];
}

void phorl_suggestion_offer(phorl_suggestion *suggestion, const char *name)
{
    int distance = edit_distance(suggestion->wrong, name);
    int length = (int)PHORL_MAX(strlen(suggestion->wrong), strlen(name));
    if (2 * distance > length || (suggestion->nearest && distance >= suggestion->distance))
        return;
    suggestion->nearest = name;
    suggestion->distance = distance;
}

const char *phorl_suggestion_hint(phorl_suggestion *suggestion)
{
    if (!suggestion->nearest)
        return "";
    snprintf(suggestion->hint, sizeof suggestion->hint, "; did you mean '%.100s'?",
             suggestion->nearest);
    return suggestion->hint;
}
