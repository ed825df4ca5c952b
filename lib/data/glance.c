#include "data/glance.h"

enum { MOST_LINES = 1200, MOST_BYTES = 4 << 20, LINES_THAT_FOLLOW = 12 };

typedef struct excerpt {
    int count;
    phorl_line lines[MOST_LINES];
} excerpt;

static phorl_status read_first_lines(phorl_lines *lines, phorl_arena *arena, excerpt *first,
                                     phorl_error *error)
{
    for (size_t bytes = 0; first->count < MOST_LINES && bytes < MOST_BYTES;) {
        phorl_line line;
        PHORL_TRY(phorl_lines_next(lines, &line, error));
        if (!line.text)
            break;
        bytes += line.length;
        line.text = phorl_arena_copy(arena, line.text, line.length + 1, 1);
        PHORL_CHECK_MEMORY(arena, error);
        first->lines[first->count] = line;
        first->count += line.text[strspn(line.text, " ,;\t")] != '\0';
    }
    return PHORL_OK;
}

static phorl_cell_kind kind_of(const char *cell, double *number)
{
    phorl_numbers numbers = {.assume_point = true};
    phorl_dates dates = {0};
    *number = phorl_numbers_read(&numbers, cell, 1);
    if (!isnan(*number) || numbers.doubted)
        return PHORL_CELL_NUMBER;
    if (isnan(phorl_dates_read(&dates, NULL, cell, 1)))
        return *cell ? PHORL_CELL_TEXT : PHORL_CELL_EMPTY;
    return !dates.dated        ? PHORL_CELL_CLOCK
           : strchr(cell, ':') ? PHORL_CELL_MOMENT
                               : PHORL_CELL_DATE;
}

static int count_data_cells(const phorl_csv *csv)
{
    int count = 0;
    double number = 0;
    for (int i = 0; i < csv->filled; i++)
        count += kind_of(csv->cells[i], &number) >= PHORL_CELL_NUMBER;
    return count;
}

static bool is_like_a_unit(const char *cell)
{
    return *cell == '[' || *cell == '(' || phorl_csv_unit_seconds(cell) > 0 ||
           (strlen(cell) < 8 && strpbrk(cell, "%/\xb0"));
}

/* A header has many names and no numbers. Units and empty cells count for less. */
static double score_names(const phorl_csv *csv)
{
    double score = 0;
    for (int i = 0; i < csv->filled; i++) {
        const char *cell = csv->cells[i];
        bool repeats = i > 0 && strcmp(cell, csv->cells[i - 1]) == 0;
        score += !*cell || repeats ? 0 : strlen(cell) < 8 && is_like_a_unit(cell) ? 0.5 : 1;
    }
    return 4 * count_data_cells(csv) < csv->filled ? score : 0;
}

/* The rows of data that follow must have its shape. */
static double score_header(phorl_csv *csv, const excerpt *first, int at)
{
    phorl_csv_split(csv, first->lines[at].text);
    double score = score_names(csv);
    int cells = csv->count, names = csv->filled, alike = 0, rows = 0;
    for (int next = at + 1; score > 0 && next < PHORL_MIN(first->count, at + LINES_THAT_FOLLOW);
         next++) {
        phorl_csv_split(csv, first->lines[next].text);
        bool is_data = count_data_cells(csv) > 0;
        rows += is_data;
        alike += is_data && csv->filled <= cells && csv->count >= names - (names > 2);
    }
    return 2 * alike > rows ? score : 0;
}

/* Returns the header's place among the lines, or -1. */
static int find_header(phorl_csv *csv, const excerpt *first)
{
    double best = 0;
    int found = -1;
    char chosen = ',';
    for (const char *separator = "\t;,"; *separator; separator++) {
        csv->separator = *separator;
        for (int at = 0; at < first->count; at++) {
            double score = score_header(csv, first, at);
            if (score > best) {
                best = score;
                found = at;
                chosen = *separator;
            }
        }
    }
    csv->separator = chosen;
    return found;
}

static void note_row(const phorl_csv *csv, phorl_glance *glance)
{
    for (int i = 0; i < glance->count; i++) {
        phorl_glanced *column = &glance->columns[i];
        double number = 0;
        column->kinds[kind_of(phorl_csv_cell(csv, i), &number)]++;
        column->rises += number > column->latest;
        column->falls += number < column->latest;
        column->latest = isnan(number) ? column->latest : number;
    }
}

static void note_rows(phorl_csv *csv, const excerpt *first, int header, phorl_arena *arena,
                      phorl_glance *glance)
{
    for (int at = header + 1; at < first->count; at++) {
        phorl_csv_split(csv, first->lines[at].text);
        if (count_data_cells(csv) > 0)
            note_row(csv, glance);
        else if (at == header + 1)
            for (int i = 0; i < glance->count; i++)
                glance->columns[i].unit = phorl_arena_text(arena, "%s", phorl_csv_cell(csv, i));
    }
}

/* A line that is not UTF-8 could not be written into a plant file. */
static phorl_status refuse_header(const phorl_lines *lines, const phorl_line *garbled,
                                  phorl_error *error)
{
    if (garbled)
        return PHORL_REFUSE(error,
                            "%s:%zu: the line is not UTF-8 text; give the file's character set, as "
                            "in --set log.encoding=latin1 or --set log.encoding=utf-16",
                            lines->path, garbled->number);
    return PHORL_REFUSE(error, "%s has no line of column names above rows of numbers", lines->path);
}

phorl_status phorl_glance_at(phorl_lines *lines, phorl_csv *csv, phorl_arena *arena,
                             phorl_glance *glance, phorl_error *error)
{
    excerpt *first = PHORL_NEW(arena, excerpt, 1);
    PHORL_CHECK_MEMORY(arena, error);
    PHORL_TRY(read_first_lines(lines, arena, first, error));
    int header = find_header(csv, first);
    const phorl_line *line = &first->lines[PHORL_MAX(header, 0)];
    bool garbled = first->count > 0 && !phorl_is_utf8(line->text);
    if (header < 0 || garbled)
        return refuse_header(lines, garbled ? line : NULL, error);
    phorl_csv_split(csv, line->text);
    *glance = (phorl_glance){line->text, line->number, csv->separator, csv->filled,
                             PHORL_NEW(arena, phorl_glanced, (size_t)csv->filled)};
    if (!glance->columns)
        return PHORL_OUT_OF_MEMORY(error);
    for (int i = 0; i < glance->count; i++)
        glance->columns[i] =
            (phorl_glanced){phorl_arena_text(arena, "%s", csv->cells[i]), .latest = NAN};
    PHORL_CHECK_MEMORY(arena, error);
    note_rows(csv, first, header, arena, glance);
    PHORL_CHECK_MEMORY(arena, error);
    return PHORL_OK;
}

phorl_cell_kind phorl_glanced_kind(const phorl_glanced *column)
{
    phorl_cell_kind commonest = PHORL_CELL_TEXT;
    for (phorl_cell_kind kind = PHORL_CELL_NUMBER; kind < PHORL_CELL_KINDS; kind++)
        commonest = column->kinds[kind] >= column->kinds[commonest] && column->kinds[kind] > 0
                        ? kind
                        : commonest;
    return column->kinds[commonest] > 0 ? commonest : PHORL_CELL_EMPTY;
}
