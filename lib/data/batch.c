#include "data/batch.h"

#include "base/parallel.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

enum {
    MOST_LINES = PHORL_LONGEST_LINE / 32,
    MOST_VALUES = 1 << 19,
    LINES_IN_A_TASK = 128,
    MOST_TEXTS = 5
};

typedef struct span {
    uint32_t start, end;
} span;

typedef struct row {
    phorl_line line;
    int cells; /* 0 unless the row is plain */
    span texts[MOST_TEXTS];
} row;

typedef struct cell {
    span place;
    double value;
} cell;

struct phorl_batch {
    phorl_csv *csv;
    int workers;
    size_t capacity, count, given;
    bool parsed;
    row *rows;      /* [capacity] */
    double *values; /* [capacity][width] */
    cell **cells;   /* [workers][PHORL_MOST_CELLS] scratch */

    /* From the header. */
    bool *numeric; /* [PHORL_MOST_CELLS] */
    int fewest_cells;
    int text_count, texts[MOST_TEXTS]; /* the positions that are read as text */
};

static size_t count_tasks(size_t lines)
{
    return (lines + LINES_IN_A_TASK - 1) / LINES_IN_A_TASK;
}

phorl_batch *phorl_batch_create(phorl_csv *csv, int threads, phorl_arena *arena)
{
    phorl_batch made = {.csv = csv};
    made.capacity = PHORL_MIN(MOST_LINES, MOST_VALUES / (size_t)csv->schema->width + 1);
    made.workers = phorl_worker_count(threads, count_tasks(made.capacity));
    made.rows = PHORL_NEW(arena, row, made.capacity);
    made.values = PHORL_NEW_GRID(arena, double, made.capacity, csv->schema->width);
    made.numeric = PHORL_NEW(arena, bool, PHORL_MOST_CELLS);
    made.cells = PHORL_NEW(arena, cell *, (size_t)made.workers);
    for (int worker = 0; made.cells && worker < made.workers; worker++)
        made.cells[worker] = PHORL_NEW(arena, cell, PHORL_MOST_CELLS);
    return arena->failed ? NULL : phorl_arena_copy(arena, &made, 1, sizeof made);
}

void phorl_batch_clear(phorl_batch *batch)
{
    batch->count = batch->given = 0;
}

void phorl_batch_forget(phorl_batch *batch)
{
    batch->parsed = false;
}

/* False if no column is read as a number. */
static bool follow_header(phorl_batch *batch)
{
    const phorl_csv *csv = batch->csv;
    const int texts[MOST_TEXTS] = {0, csv->time, csv->date, csv->episode, csv->end};
    int last_number = PHORL_NO_CELL, last_text = 0;
    for (int i = 0; i < csv->schema->width; i++)
        if (csv->schema->columns[i].texts || csv->tag != PHORL_NO_CELL)
            return false;
    memset(batch->numeric, 0, (size_t)csv->most_cells * sizeof(bool));
    for (int i = 0; i < csv->schema->width; i++)
        if (csv->positions[i] != PHORL_NO_CELL) {
            batch->numeric[csv->positions[i]] = true;
            last_number = PHORL_MAX(last_number, csv->positions[i]);
        }
    batch->text_count = 0;
    for (int i = 0; i < MOST_TEXTS; i++)
        if (i == 0 || texts[i] > 0) {
            batch->texts[batch->text_count++] = texts[i];
            last_text = PHORL_MAX(last_text, texts[i]);
        }
    batch->fewest_cells = PHORL_MAX(csv->fewest_cells, PHORL_MAX(last_number, last_text) + 1);
    return last_number != PHORL_NO_CELL;
}

/* Returns the end of the cell, or NULL if it is not plain. */
static const char *parse_number(const phorl_csv *csv, const char *at, const char *end,
                                double *value)
{
    phorl_numeral numeral;
    at = phorl_decimal_scan_front(at, end, csv->separator, &numeral);
    if (!at || (*at && *at != csv->separator) || isnan(numeral.value))
        return NULL;
    *value = numeral.value;
    return phorl_numbers_expect(&csv->numbers, &numeral) ? at : NULL;
}

/* Returns the number of cells, or 0 if the row is not plain. */
static int parse_cells(const phorl_batch *batch, phorl_line line, cell *cells)
{
    const phorl_csv *csv = batch->csv;
    const char *at = line.text, *end = at + line.length;
    for (int i = 0; i < csv->most_cells; i++, at++) {
        while (*at == ' ')
            at++;
        cells[i].place.start = (uint32_t)(at - line.text);
        if (batch->numeric[i])
            at = parse_number(csv, at, end, &cells[i].value);
        else
            at = *at == '"' ? NULL : strchrnul(at, csv->separator);
        if (!at)
            return 0;
        cells[i].place.end = (uint32_t)(at - line.text);
        if (at == end)
            return i + 1 >= batch->fewest_cells ? i + 1 : 0;
    }
    return 0;
}

static void parse_row(const phorl_batch *batch, size_t index, cell *cells)
{
    const phorl_csv *csv = batch->csv;
    row *own = &batch->rows[index];
    own->cells = phorl_csv_has_bom(own->line.text) ? 0 : parse_cells(batch, own->line, cells);
    if (own->cells == 0)
        return;
    double *values = batch->values + index * (size_t)csv->schema->width;
    for (int i = 0; i < csv->schema->width; i++)
        values[i] = csv->positions[i] == PHORL_NO_CELL ? 0 : cells[csv->positions[i]].value;
    for (int i = 0; i < batch->text_count; i++)
        own->texts[i] = cells[batch->texts[i]].place;
}

static void parse_rows(void *context, size_t task, int worker)
{
    const phorl_batch *batch = context;
    size_t end = PHORL_MIN((task + 1) * LINES_IN_A_TASK, batch->count);
    for (size_t index = task * LINES_IN_A_TASK; index < end; index++)
        parse_row(batch, index, batch->cells[worker]);
}

/* Batches start small, because the first rows have much to teach. */
static phorl_status refill(phorl_batch *batch, phorl_lines *lines, phorl_error *error)
{
    size_t wanted = PHORL_MIN(lines->number + 1, batch->capacity);
    phorl_batch_clear(batch);
    PHORL_TRY(phorl_lines_next(lines, &batch->rows[0].line, error));
    batch->count = 1;
    while (batch->count < wanted && phorl_lines_take(lines, &batch->rows[batch->count].line))
        batch->count++;
    batch->parsed = batch->rows[0].line.text && follow_header(batch);
    if (batch->parsed)
        phorl_parallel_for(batch->workers, count_tasks(batch->count), parse_rows, batch);
    return PHORL_OK;
}

phorl_status phorl_batch_next(phorl_batch *batch, phorl_lines *lines, phorl_line *line,
                              phorl_error *error)
{
    if (batch->given == batch->count)
        PHORL_TRY(refill(batch, lines, error));
    *line = batch->rows[batch->given++].line;
    return PHORL_OK;
}

const double *phorl_batch_split(phorl_batch *batch)
{
    size_t index = batch->given - 1;
    const row *own = &batch->rows[index];
    if (!batch->parsed || own->cells == 0)
        return NULL;
    batch->csv->count = own->cells;
    for (int i = 0; i < batch->text_count; i++)
        phorl_csv_set_cell(batch->csv, batch->texts[i], own->line.text, own->texts[i].start,
                           own->texts[i].end);
    return batch->values + index * (size_t)batch->csv->schema->width;
}
