#include "data/csv.h"

#include "data/decimal.h"
#include "data/lines.h"
#include "data/names.h"

#include <math.h>
#include <string.h>

phorl_status phorl_csv_start(phorl_csv *csv, const phorl_log_schema *schema, phorl_arena *arena,
                             phorl_error *error)
{
    const phorl_log_settings *settings = &schema->settings;
    *csv = (phorl_csv){
        .schema = schema,
        .sieve = phorl_sieve_create(schema, arena),
        .named = PHORL_NEW(arena, bool, (size_t)schema->width),
        .line = 1,
        .separator = ',',
        .positions = PHORL_NEW(arena, int, (size_t)schema->width),
        .cells = PHORL_NEW(arena, char *, PHORL_MOST_CELLS + 1),
        .text = PHORL_NEW(arena, char, PHORL_LONGEST_LINE + 1),
        .numbers = {.mark = "\0.,"[settings->decimal], .declared = settings->decimal != 0},
        .dates = {.order = settings->date_order, .declared = settings->date_order != 0},
        .label = PHORL_NEW(arena, char, PHORL_LONGEST_LINE + 1),
    };
    PHORL_CHECK_MEMORY(arena, error);
    return phorl_log_time_unit(settings, &csv->time_unit, error);
}

static bool is_blank(char c)
{
    return (unsigned char)c <= ' ' && (c == ' ' || c == '\t' || c == '\r' || c == '\n');
}

static inline char *trim(char *cell, char *end)
{
    while (end > cell && is_blank(end[-1]))
        end--;
    *end = '\0';
    while (is_blank(*cell))
        cell++;
    return cell;
}

/* Closes up the quoted text in place and blanks what that frees. Returns the place after the
 * closing quote, or NULL if there is none. */
static char *unquote(char *quote)
{
    char *to = quote, *from = quote + 1;
    for (; *from != '"' || from[1] == '"'; from += *from == '"' ? 2 : 1) {
        if (*from == '\0')
            return NULL;
        *to++ = *from;
    }
    memset(to, ' ', (size_t)(from + 1 - to));
    return from + 1;
}

/* Cuts up the copy in csv->text, but searches the line itself: reading bytes that have just been
 * written is slow. False if the line is not whole. */
static bool split_cells(phorl_csv *csv, const char *line)
{
    char *text = csv->text, **cells = csv->cells;
    const char separator = csv->separator, *at = line;
    int count = 0;
    bool more = true;
    for (; more && count <= PHORL_MOST_CELLS; at++) {
        char *cell = text + (at - line);
        while (*at == ' ')
            at++;
        if (*at == '"') {
            const char *after = unquote(text + (at - line));
            if (!after)
                break;
            at = line + (after - text);
        }
        at = strchrnul(at, separator);
        more = *at != '\0';
        cells[count++] = trim(cell, text + (at - line));
    }
    csv->count = count;
    while (count > 0 && !*cells[count - 1])
        count--;
    csv->filled = count;
    return !more;
}

phorl_csv_row phorl_csv_split(phorl_csv *csv, const char *line)
{
    if (phorl_csv_has_bom(line))
        line += 3;
    csv->count = csv->filled = 0;
    size_t length = strlen(line);
    if (length > PHORL_LONGEST_LINE)
        return PHORL_ROW_DAMAGED;
    memcpy(csv->text, line, length + 1);
    if (!split_cells(csv, line))
        return PHORL_ROW_DAMAGED;
    if (csv->filled == 0)
        return PHORL_ROW_EMPTY;
    bool fits = csv->count >= csv->fewest_cells && csv->filled <= csv->most_cells;
    return fits ? PHORL_ROW_SOUND : PHORL_ROW_DAMAGED;
}

int phorl_place_among(const char *const *texts, const char *cell, size_t length)
{
    for (int i = 0; texts[i]; i++)
        if (strncasecmp(cell, texts[i], length) == 0 && !texts[i][length])
            return i + 1;
    return 0;
}

double phorl_csv_parse(phorl_csv *csv, int column, const char *cell)
{
    static const char *const switches[] = {"true", "false", "on", "off", "yes", "no", NULL};
    const phorl_column *wanted = &csv->schema->columns[column];
    if (!*cell && (!wanted->texts || csv->schema->max_gap > 0))
        return phorl_flawed(PHORL_FLAW_EMPTY);
    if (wanted->texts)
        return phorl_place_among(wanted->texts, cell, strlen(cell));
    double value = phorl_numbers_read(&csv->numbers, cell, csv->line);
    int place = isnan(value) && !phorl_column_is_sensor(wanted)
                    ? phorl_place_among(switches, cell, strlen(cell))
                    : 0;
    return place ? place % 2 : value;
}

/* The first sound time decides whether the column holds numbers or dates. */
double phorl_csv_time(phorl_csv *csv)
{
    const char *cell = phorl_csv_cell(csv, csv->time);
    if (!csv->numeric_time) {
        const char *date = csv->date == PHORL_NO_CELL ? NULL : phorl_csv_cell(csv, csv->date);
        double seconds = phorl_dates_read(&csv->dates, date, cell, csv->line);
        if (csv->dates.started)
            return seconds;
    }
    double seconds = phorl_csv_seconds(csv, phorl_numbers_read(&csv->numbers, cell, csv->line));
    csv->numeric_time = csv->numeric_time || isfinite(seconds);
    return isfinite(seconds) ? seconds : NAN;
}

/* 7 and 7.0 are one label, but 7.1 and 7.10 are two. */
static bool same_label(const char *a, const char *b)
{
    phorl_numeral first, second;
    return strcmp(a, b) == 0 || (phorl_decimal_scan(a, &first) && phorl_decimal_scan(b, &second) &&
                                 first.value == second.value && fabs(first.value) < 0x1p53 &&
                                 first.value == floor(first.value));
}

long phorl_csv_episode(phorl_csv *csv)
{
    if (csv->episode == PHORL_NO_CELL)
        return 0;
    const char *label = phorl_csv_cell(csv, csv->episode);
    if (!*label)
        return -1;
    if (!same_label(label, csv->label)) {
        csv->episodes += *csv->label != '\0';
        memcpy(csv->label, label, strlen(label) + 1);
    }
    return csv->episodes;
}

phorl_status phorl_csv_settle(phorl_csv *csv, const char *path, bool *again, phorl_error *error)
{
    PHORL_TRY(phorl_numbers_settle(&csv->numbers, path, again, error));
    return phorl_dates_settle(&csv->dates, path, again, error);
}
