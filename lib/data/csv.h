/* Lines of CSV: a header that fixes the separator and the columns, then rows of cells. Log files
 * and streams of single lines are both read through this. */
#ifndef PHORL_DATA_CSV_H
#define PHORL_DATA_CSV_H

#include "data/dates.h"
#include "data/flaw.h"
#include "data/numbers.h"

#include <stdio.h>

/* The column that marks a true end, and its mark. */
#define PHORL_END_HEADER "episode_end"
#define PHORL_END_TERMINAL "terminal"

enum { PHORL_MOST_CELLS = 16384, PHORL_NO_CELL = -1 };

typedef struct phorl_csv {
    const phorl_log_schema *schema;
    const struct phorl_sieve *sieve;
    size_t line;          /* for messages; the caller may keep it up to date */
    bool may_be_long;     /* the caller can read the long form */
    bool knows_separator; /* a header does not choose it */
    bool is_part;         /* of joined files, so it needs a time, but only some of the variables */

    /* From the header. A position is PHORL_NO_CELL where the column is absent or never read. */
    char separator;
    int *positions; /* [schema->width] */
    int time, date, episode, end;
    int tag, value; /* of the long form */
    char time_header[128];
    double time_unit;
    bool has_time_unit;
    int fewest_cells, most_cells; /* in a sound row */

    /* The line last split. */
    int count, filled; /* its cells, and those up to the last that is not empty */
    char **cells, *text;
    bool *named; /* [schema->width] whether, as a header, it has each column */

    /* What the rows so far have shown. */
    phorl_numbers numbers;
    phorl_dates dates;
    bool numeric_time;
    char *label;
    long episodes;
} phorl_csv;

/* Only the schema's columns and settings are used. The schema must outlive `csv`. */
phorl_status phorl_csv_start(phorl_csv *csv, const phorl_log_schema *schema, phorl_arena *arena,
                             phorl_error *error);

/* The number of required columns that the line lacks as a header. It sets the separator. */
int phorl_csv_try_header(phorl_csv *csv, const char *line);

/* Fixes the separator and the positions. A header matches exactly, or else uniquely without regard
 * to case and surrounding spaces. The message does not give the place. */
phorl_status phorl_csv_read_header(phorl_csv *csv, const char *line, phorl_error *error);

/* Seconds in the unit that a text such as "min", "[min]" or "Time (min)" gives, or 0. */
double phorl_csv_unit_seconds(const char *text);

static inline const char *phorl_csv_unit_name(double seconds)
{
    return seconds < 1       ? "ms"
           : seconds == 1    ? "s"
           : seconds == 60   ? "min"
           : seconds == 3600 ? "h"
                             : "d";
}

typedef enum phorl_csv_row {
    PHORL_ROW_SOUND,
    PHORL_ROW_EMPTY,  /* nothing but spaces and separators */
    PHORL_ROW_DAMAGED /* too many cells or too few, or a quote left open */
} phorl_csv_row;

/* The line may still have its line end. Read the cells of a sound row only. */
phorl_csv_row phorl_csv_split(phorl_csv *csv, const char *line);

/* Whether the line starts with a byte-order mark. */
static inline bool phorl_csv_has_bom(const char *line)
{
    return line[0] == '\xef' && line[1] == '\xbb' && line[2] == '\xbf';
}

/* Without quotes and surrounding spaces; "" where the row has no such cell. */
static inline const char *phorl_csv_cell(const phorl_csv *csv, int position)
{
    return position >= 0 && position < csv->count ? csv->cells[position] : "";
}

/* A cell as a value of the schema's column. NaN if it is empty or bad, or if it is like 1,234 and
 * nothing so far has shown the decimal mark. */
double phorl_csv_parse(phorl_csv *csv, int column, const char *cell);

/* The value of the schema's column, or NaN also if it is absent or the plant file declares it bad.
 */
static inline double phorl_csv_number(phorl_csv *csv, int column)
{
    const char *cell = phorl_csv_cell(csv, csv->positions[column]);
    return phorl_screen(csv->schema, column, phorl_csv_parse(csv, column, cell));
}

/* The place of a cell among the texts, from 1 and without regard to case; 0 if it is none of them.
 */
int phorl_place_among(const char *const *texts, const char *cell, size_t length);

/* A numeric time in seconds. Spreadsheets keep their days to a millisecond. */
static inline double phorl_csv_seconds(const phorl_csv *csv, double number)
{
    double seconds = number * csv->time_unit;
    return csv->time_unit == 86400 ? round(seconds * 1000) / 1000 : seconds;
}

/* Seconds from an arbitrary origin; NaN if the time is absent or bad. */
double phorl_csv_time(phorl_csv *csv);

/* A number that grows when the episode's label changes; 0 with no such column, -1 for an empty
 * label. */
long phorl_csv_episode(phorl_csv *csv);

/* Refuses numbers and dates that the rows so far leave ambiguous. Sets `again` if they have shown
 * something that would change the reading of earlier rows. */
phorl_status phorl_csv_settle(phorl_csv *csv, const char *path, bool *again, phorl_error *error);

/* A file of two columns of numbers, with or without a header. */
phorl_status phorl_csv_read_pairs(const char *path, phorl_arena *arena,
                                  double **pairs /* [count][2] */, size_t *count,
                                  phorl_error *error);

/* One cell. Text that a spreadsheet would run as a formula gets an apostrophe in front. */
void phorl_csv_write_text(FILE *stream, const char *text);

/* One cell, which reads back as the same double. NaN is an empty cell. */
void phorl_csv_write_number(FILE *stream, double value);

#endif
