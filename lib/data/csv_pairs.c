/* Two-column tables of numbers. */
#include "data/csv.h"

#include "data/decimal.h"
#include "data/lines.h"

#include <math.h>
#include <string.h>

enum { MOST_LINES = 100000 };

static bool starts_like_a_number(const char *cell)
{
    return phorl_is_digit(cell[strspn(cell, "+-.,")]);
}

/* Lines above the first number are a header, unless their cells look like numbers gone wrong. */
static bool is_heading(phorl_csv *csv, const char *line)
{
    phorl_csv_try_header(csv, line);
    return !starts_like_a_number(phorl_csv_cell(csv, 0)) &&
           isnan(phorl_numbers_read(&csv->numbers, phorl_csv_cell(csv, 1), csv->line));
}

static phorl_status read_pair(phorl_csv *csv, const char *path, double pair[2], phorl_error *error)
{
    for (int i = 0; i < 2; i++) {
        pair[i] = phorl_numbers_read(&csv->numbers, phorl_csv_cell(csv, i), csv->line);
        if (isnan(pair[i]) && !csv->numbers.doubted) {
            phorl_excerpt cell = {0};
            phorl_excerpt_keep(&cell, csv->line, phorl_csv_cell(csv, i));
            return PHORL_REFUSE(error, "%s:%zu: '%s' is not a number", path, cell.line, cell.text);
        }
    }
    return PHORL_OK;
}

/* Counts the pairs, and stores as many as there is room for. */
static phorl_status read_pass(phorl_lines *lines, phorl_csv *csv, double *pairs, size_t room,
                              size_t *count, phorl_error *error)
{
    for (*count = 0;;) {
        phorl_line line;
        PHORL_TRY(phorl_lines_next(lines, &line, error));
        if (!line.text)
            return PHORL_OK;
        if (line.number > MOST_LINES)
            return PHORL_REFUSE(error, "%s has more lines than a table's limit of %d", lines->path,
                                MOST_LINES);
        csv->line = line.number;
        if (*count == 0 && is_heading(csv, line.text))
            continue;
        phorl_csv_row row = phorl_csv_split(csv, line.text);
        if (row == PHORL_ROW_EMPTY)
            continue;
        if (row == PHORL_ROW_DAMAGED)
            return PHORL_REFUSE(error, "%s:%zu: expected two numbers, but the line has %d cells",
                                lines->path, csv->line, csv->filled);
        double spare[2];
        PHORL_TRY(read_pair(csv, lines->path, *count < room ? pairs + 2 * *count : spare, error));
        ++*count;
    }
}

/* The first pass finds the size and the decimal mark. */
static phorl_status read_twice(phorl_lines *lines, phorl_csv *csv, phorl_arena *arena,
                               double **pairs, size_t *count, phorl_error *error)
{
    csv->fewest_cells = csv->most_cells = 2;
    csv->numbers.assume_point = true;
    size_t room = 0;
    bool again = false;
    PHORL_TRY(read_pass(lines, csv, NULL, 0, &room, error));
    if (room == 0)
        return PHORL_REFUSE(error, "%s has no rows of numbers", lines->path);
    if (phorl_csv_settle(csv, lines->path, &again, NULL) != PHORL_OK)
        return PHORL_REFUSE(error,
                            "%s:%zu: '%s' could hold decimals or thousands; write the table with "
                            "decimal points and no other marks",
                            lines->path, csv->numbers.ambiguous.line, csv->numbers.ambiguous.text);
    *pairs = PHORL_NEW(arena, double, 2 * room);
    PHORL_CHECK_MEMORY(arena, error);
    *count = 0;
    if (phorl_lines_rewind(lines))
        PHORL_TRY(read_pass(lines, csv, *pairs, room, count, error));
    if (*count != room)
        return PHORL_REFUSE(error, "%s is a pipe, or changed while it was read", lines->path);
    return PHORL_OK;
}

phorl_status phorl_csv_read_pairs(const char *path, phorl_arena *arena, double **pairs,
                                  size_t *count, phorl_error *error)
{
    static const phorl_log_schema no_columns = {0};
    phorl_arena scratch = {0};
    phorl_csv csv;
    phorl_lines lines;
    phorl_status status = phorl_csv_start(&csv, &no_columns, &scratch, error);
    if (status == PHORL_OK)
        status = phorl_lines_open(&lines, path, NULL, &scratch, error);
    if (status == PHORL_OK) {
        status = read_twice(&lines, &csv, arena, pairs, count, error);
        phorl_lines_close(&lines);
    }
    phorl_arena_free(&scratch);
    return status;
}
