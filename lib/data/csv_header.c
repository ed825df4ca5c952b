/* Finding a schema's columns in a header line. */
#include "data/csv.h"

#include "data/names.h"

#include <limits.h>
#include <string.h>

/* The usual names of the columns that settings can name, the likeliest first. */
static const char *const time_names[] = {"time",       "timestamp", "datetime",
                                         "time stamp", "date time", "date/time",
                                         "time_stamp", "date_time", NULL};
static const char *const date_names[] = {"date", NULL}, *const episode_names[] = {"episode", NULL};
static const char *const tag_names[] = {"tag",    "tagname", "tag name", "tag_name", "variable",
                                        "signal", "sensor",  "channel",  "name",     NULL};
static const char *const value_names[] = {"value", NULL};

/* The columns of a header that answer to one name. */
typedef struct matches {
    int count, first, second;
    phorl_likeness likeness;
} matches;

static void add_match(matches *found, int position, phorl_likeness likeness)
{
    if (likeness > found->likeness)
        *found = (matches){1, position, .likeness = likeness};
    else if (likeness == found->likeness && likeness != PHORL_UNLIKE && found->count++ == 1)
        found->second = position;
}

static matches match(const phorl_csv *csv, const phorl_column *wanted)
{
    matches found = {.first = PHORL_NO_CELL};
    for (int i = 0; i < csv->filled; i++)
        add_match(&found, i, phorl_name_likeness(csv->schema, wanted, csv->cells[i]));
    return found;
}

/* The first of the usual names that the header has, unless a setting gives another. */
static phorl_column special(const phorl_csv *csv, const char *setting, const char *const *usual)
{
    bool none = setting && strcmp(setting, PHORL_NO_COLUMN) == 0;
    if (setting)
        return (phorl_column){.name = setting,
                              .need = none ? PHORL_COLUMN_UNREAD : PHORL_COLUMN_REQUIRED};
    phorl_column wanted = {.name = *usual, .need = PHORL_COLUMN_OPTIONAL};
    while (usual[1] && match(csv, &wanted).count == 0)
        wanted.name = *++usual;
    return wanted;
}

static bool has(const phorl_csv *csv, phorl_column wanted)
{
    return match(csv, &wanted).count > 0;
}

static bool lacks(const phorl_csv *csv, phorl_column wanted)
{
    return phorl_column_must_be_logged(&wanted) && !has(csv, wanted);
}

double phorl_csv_unit_seconds(const char *text)
{
    char unit[16];
    size_t start = strcspn(text, "[(");
    snprintf(unit, sizeof unit, "%s", text[start] ? text + start + 1 : text);
    unit[strcspn(unit, "])")] = '\0';
    return phorl_unit_seconds(unit);
}

/* The time's header may also carry its unit, as in "Time (min)". */
static phorl_column time_column(const phorl_csv *csv)
{
    phorl_column wanted = special(csv, csv->schema->settings.time, time_names);
    for (int i = 0; i < csv->filled && wanted.need == PHORL_COLUMN_OPTIONAL; i++) {
        const char *cell = csv->cells[i];
        if (strncasecmp(cell, "time", 4) == 0 && strchr("[(", cell[4 + strspn(cell + 4, " ")]) &&
            phorl_csv_unit_seconds(cell) > 0)
            return has(csv, wanted) ? wanted : (phorl_column){.name = cell};
    }
    return wanted;
}

/* Every line of a long preamble is tried, and both a file and a plant may be wide. */
static void mark_named(const phorl_csv *csv)
{
    const phorl_log_schema *schema = csv->schema;
    memset(csv->named, 0, (size_t)schema->width * sizeof *csv->named);
    for (int cell = 0; cell < csv->filled; cell++)
        if (phorl_sieve_passes(csv->sieve, csv->cells[cell]))
            for (int i = 0; i < schema->width; i++)
                csv->named[i] |= phorl_name_likeness(schema, &schema->columns[i],
                                                     csv->cells[cell]) != PHORL_UNLIKE;
}

static int count_missing_variables(const phorl_csv *csv)
{
    int missing = 0, found = 0;
    mark_named(csv);
    for (int i = 0; i < csv->schema->width; i++) {
        bool there = csv->named[i];
        found += there;
        missing += !there && phorl_column_must_be_logged(&csv->schema->columns[i]);
    }
    return csv->is_part ? (found == 0) + !has(csv, time_column(csv)) : missing;
}

/* Without settings, the long form is known by its usual names, if the variables are not there. */
static bool is_long(const phorl_csv *csv)
{
    const phorl_log_settings *settings = &csv->schema->settings;
    phorl_column tag = special(csv, settings->tag, tag_names);
    phorl_column value = special(csv, settings->value, value_names);
    if (!csv->may_be_long || !phorl_column_is_read(&tag) || count_missing_variables(csv) == 0)
        return false;
    return settings->tag || settings->value ||
           (has(csv, tag) && has(csv, value) && has(csv, time_column(csv)));
}

static int count_missing(const phorl_csv *csv)
{
    const phorl_log_settings *settings = &csv->schema->settings;
    int missing = lacks(csv, time_column(csv)) +
                  lacks(csv, special(csv, settings->date, date_names)) +
                  lacks(csv, special(csv, settings->episode, episode_names));
    if (!is_long(csv))
        return missing + count_missing_variables(csv);
    return missing + !has(csv, special(csv, settings->tag, tag_names)) +
           !has(csv, special(csv, settings->value, value_names));
}

/* Among equals the comma comes last, since it is the likeliest to be part of a cell. */
int phorl_csv_try_header(phorl_csv *csv, const char *line)
{
    int fewest = INT_MAX;
    char best = ',', known[] = {csv->separator, '\0'};
    for (const char *separator = csv->knows_separator ? known : "\t;,"; *separator; separator++) {
        csv->separator = *separator;
        phorl_csv_split(csv, line);
        int missing = csv->count > 1 || !separator[1] ? count_missing(csv) : INT_MAX;
        if (missing < fewest) {
            fewest = missing;
            best = *separator;
        }
    }
    csv->separator = best;
    phorl_csv_split(csv, line);
    return fewest;
}

static phorl_status find(const phorl_csv *csv, phorl_column wanted, bool required, int *position,
                         phorl_error *error)
{
    matches found = match(csv, &wanted);
    *position = found.first;
    if (found.count > 1)
        return PHORL_REFUSE(error, "columns %d and %d are both called '%s'; rename one",
                            found.first + 1, found.second + 1, phorl_column_header(&wanted));
    if (found.count > 0 || !required)
        return PHORL_OK;
    phorl_absence absence = {csv->schema, .wanted = &wanted};
    for (int i = 0; i < csv->filled; i++)
        phorl_absence_offer(&absence, csv->cells[i]);
    return phorl_refuse_absence(&absence, "column", error);
}

/* A column that a setting names must be there; a usual one need not be. */
static phorl_status find_special(const phorl_csv *csv, const char *setting,
                                 const char *const *usual, int *position, phorl_error *error)
{
    phorl_column wanted = special(csv, setting, usual);
    return find(csv, wanted, phorl_column_must_be_logged(&wanted), position, error);
}

static phorl_status find_time(phorl_csv *csv, bool required, phorl_error *error)
{
    const phorl_log_settings *settings = &csv->schema->settings;
    phorl_column wanted = time_column(csv);
    PHORL_TRY(find(csv, wanted, phorl_column_must_be_logged(&wanted), &csv->time, error));
    if (required && csv->time == PHORL_NO_CELL)
        return PHORL_REFUSE(error, "%s needs a time column; name it in log.time",
                            csv->is_part ? "each joined file" : "the long form");
    phorl_copy_printable(csv->time_header, sizeof csv->time_header, wanted.name);
    double unit = strpbrk(wanted.name, "[(") ? phorl_csv_unit_seconds(wanted.name) : 0;
    csv->has_time_unit = settings->time_unit || unit > 0;
    PHORL_TRY(phorl_log_time_unit(settings, &csv->time_unit, error));
    csv->time_unit = settings->time_unit || unit == 0 ? csv->time_unit : unit;
    PHORL_TRY(find_special(csv, settings->date, date_names, &csv->date, error));
    if (csv->date == csv->time)
        csv->date = PHORL_NO_CELL;
    return PHORL_OK;
}

/* The long form's variables are tags, though log.keep may read its columns. */
static phorl_status find_variables(phorl_csv *csv, bool in_long_form, phorl_error *error)
{
    const phorl_log_schema *schema = csv->schema;
    bool partial = in_long_form || (csv->is_part && count_missing_variables(csv) == 0);
    for (int i = 0; i < schema->width; i++) {
        const phorl_column *column = &schema->columns[i];
        csv->positions[i] = PHORL_NO_CELL;
        if (!in_long_form || column->role == PHORL_COLUMN_CONDITION)
            PHORL_TRY(find(csv, *column, !partial && phorl_column_must_be_logged(column),
                           &csv->positions[i], error));
    }
    csv->tag = csv->value = PHORL_NO_CELL;
    if (!in_long_form)
        return PHORL_OK;
    PHORL_TRY(find(csv, special(csv, schema->settings.tag, tag_names), true, &csv->tag, error));
    return find(csv, special(csv, schema->settings.value, value_names), true, &csv->value, error);
}

phorl_status phorl_csv_read_header(phorl_csv *csv, const char *line, phorl_error *error)
{
    phorl_csv_try_header(csv, line);
    if (csv->count > PHORL_MOST_CELLS)
        return PHORL_REFUSE(error, "more columns than the limit of %d", PHORL_MOST_CELLS);
    csv->fewest_cells = csv->filled;
    csv->most_cells = csv->count;
    /* Semicolons go with decimal commas, so there 1.234 may well be a thousand. */
    csv->numbers.assume_point = csv->separator != ';';
    bool in_long_form = is_long(csv);
    if (csv->is_part)
        PHORL_TRY(find_time(csv, true, error));
    PHORL_TRY(find_variables(csv, in_long_form, error));
    csv->end = PHORL_NO_CELL;
    for (int i = 0; i < csv->filled; i++)
        if (strcmp(csv->cells[i], PHORL_END_HEADER) == 0)
            csv->end = i;
    PHORL_TRY(find_time(csv, in_long_form, error));
    return find_special(csv, csv->schema->settings.episode, episode_names, &csv->episode, error);
}
