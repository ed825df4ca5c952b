/* Finding a schema's columns in a header line. */
#include "data/csv.h"

#include "base/text.h"

#include <limits.h>
#include <string.h>

/* The columns of a header that answer to one name. */
typedef struct matches {
    int count, first, second;
} matches;

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* Passes over spaces, the apostrophe that guards a formula, and the '#' of a commented header. */
static const char *skip_decoration(const char *name)
{
    name += name[0] == '\'' && name[1] && strchr("=+-@\t\r", name[1]);
    name += name[0] == '#' && name[1];
    return name + strspn(name, " \t\r");
}

static bool loosely_equal(const char *a, const char *b)
{
    a = skip_decoration(a);
    b = skip_decoration(b);
    for (; *a && lower(*a) == lower(*b); a++)
        b++;
    return !a[strspn(a, " \t")] && !b[strspn(b, " \t")];
}

/* With variables T and t, a column T must not stand in for a missing t. */
static bool belongs_to_another(const phorl_log_schema *schema, const char *cell)
{
    for (int i = 0; i < schema->width; i++)
        if (phorl_column_is_read(&schema->columns[i]) &&
            strcmp(cell, phorl_column_header(&schema->columns[i])) == 0)
            return true;
    return false;
}

static matches match(const phorl_csv *csv, const char *header)
{
    matches found = {.first = PHORL_NO_CELL};
    for (int pass = 0; pass < 2 && found.count == 0; pass++)
        for (int i = 0; i < csv->filled; i++) {
            const char *cell = csv->cells[i];
            if (pass == 0 ? strcmp(cell, header) == 0
                          : loosely_equal(cell, header) && !belongs_to_another(csv->schema, cell))
                *(found.count++ == 0 ? &found.first : &found.second) = i;
        }
    return found;
}

static bool is_none(const char *setting)
{
    return setting && strcmp(setting, PHORL_NO_COLUMN) == 0;
}

static int count_missing(const phorl_csv *csv)
{
    const phorl_log_schema *schema = csv->schema;
    const char *named[] = {schema->settings.time, schema->settings.date, schema->settings.episode};
    int missing = 0;
    for (int i = 0; i < PHORL_COUNT(named); i++)
        missing += named[i] && !is_none(named[i]) && match(csv, named[i]).count == 0;
    for (int i = 0; i < schema->width; i++) {
        const phorl_column *column = &schema->columns[i];
        if (phorl_column_is_read(column) && column->need == PHORL_COLUMN_REQUIRED)
            missing += match(csv, phorl_column_header(column)).count == 0;
    }
    return missing;
}

/* Among equals the comma comes last, since it is the likeliest to be part of a cell. */
int phorl_csv_try_header(phorl_csv *csv, const char *line)
{
    int fewest = INT_MAX;
    char best = ',';
    for (const char *separator = "\t;,"; *separator; separator++) {
        csv->separator = *separator;
        phorl_csv_split(csv, line);
        int missing = csv->count > 1 || *separator == ',' ? count_missing(csv) : INT_MAX;
        if (missing < fewest) {
            fewest = missing;
            best = *separator;
        }
    }
    csv->separator = best;
    phorl_csv_split(csv, line);
    return fewest;
}

static phorl_status refuse_missing(const phorl_csv *csv, const char *header, phorl_error *error)
{
    phorl_suggestion suggestion = {.wrong = header};
    char listed[400] = "", shown[sizeof listed];
    bool utf8 = true;
    for (int i = 0; i < csv->filled; i++) {
        size_t used = strlen(listed);
        snprintf(listed + used, sizeof listed - used, "%s'%s'", i ? ", " : "", csv->cells[i]);
        if (!belongs_to_another(csv->schema, csv->cells[i]))
            phorl_suggestion_offer(&suggestion, csv->cells[i]);
        utf8 = utf8 && phorl_is_utf8(csv->cells[i]);
    }
    if (!utf8)
        return PHORL_REFUSE(error,
                            "no column '%s', and the line is not UTF-8 text; set log.encoding to "
                            "the file's character set, such as latin1 or utf-16",
                            header);
    phorl_copy_printable(shown, sizeof shown, phorl_suggestion_hint(&suggestion));
    if (*shown)
        return PHORL_REFUSE(error, "no column '%s'%s", header, shown);
    phorl_copy_printable(shown, sizeof shown, listed);
    return PHORL_REFUSE(error, "no column '%s' among %s", header, shown);
}

static phorl_status find(const phorl_csv *csv, const char *header, bool required, int *position,
                         phorl_error *error)
{
    matches found = match(csv, header);
    *position = found.first;
    if (found.count > 1)
        return PHORL_REFUSE(error, "columns %d and %d are both called '%s'; rename one",
                            found.first + 1, found.second + 1, header);
    return found.count == 0 && required ? refuse_missing(csv, header, error) : PHORL_OK;
}

/* A column that a setting names must be there; the usual one need not be. */
static phorl_status find_special(const phorl_csv *csv, const char *setting, const char *usual,
                                 int *position, phorl_error *error)
{
    *position = PHORL_NO_CELL;
    if (is_none(setting))
        return PHORL_OK;
    return find(csv, setting ? setting : usual, setting != NULL, position, error);
}

static phorl_status find_time(phorl_csv *csv, phorl_error *error)
{
    static const char *const usual[] = {"time", "timestamp", "datetime"};
    const phorl_log_settings *settings = &csv->schema->settings;
    csv->time = PHORL_NO_CELL;
    for (int i = 0; i < PHORL_COUNT(usual) && csv->time == PHORL_NO_CELL; i++) {
        csv->time_header = settings->time ? settings->time : usual[i];
        PHORL_TRY(find_special(csv, settings->time, usual[i], &csv->time, error));
    }
    PHORL_TRY(find_special(csv, settings->date, "date", &csv->date, error));
    if (csv->date == csv->time)
        csv->date = PHORL_NO_CELL;
    return PHORL_OK;
}

phorl_status phorl_csv_read_header(phorl_csv *csv, const char *line, phorl_error *error)
{
    const phorl_log_schema *schema = csv->schema;
    phorl_csv_try_header(csv, line);
    if (csv->count > PHORL_MOST_CELLS)
        return PHORL_REFUSE(error, "more columns than the limit of %d", PHORL_MOST_CELLS);
    csv->fewest_cells = csv->filled;
    csv->most_cells = csv->count;
    /* Semicolons go with decimal commas, so there 1.234 may well be a thousand. */
    csv->numbers.assume_point = csv->separator != ';';
    for (int i = 0; i < schema->width; i++) {
        const phorl_column *column = &schema->columns[i];
        csv->positions[i] = PHORL_NO_CELL;
        if (phorl_column_is_read(column))
            PHORL_TRY(find(csv, phorl_column_header(column), column->need == PHORL_COLUMN_REQUIRED,
                           &csv->positions[i], error));
    }
    csv->end = PHORL_NO_CELL;
    for (int i = 0; i < csv->filled; i++)
        if (strcmp(csv->cells[i], PHORL_END_HEADER) == 0)
            csv->end = i;
    PHORL_TRY(find_time(csv, error));
    return find_special(csv, schema->settings.episode, "episode", &csv->episode, error);
}
