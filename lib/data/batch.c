#include "data/batch.h"

#include "base/parallel.h"

enum {
    SLICE_BYTES = PHORL_LONGEST_LINE / 32,
    MOST_SLICES = 256,
    MOST_LINES = PHORL_LONGEST_LINE / 8,
    MOST_VALUES = 1 << 22
};

/* Whole lines, which one task parses. */
typedef struct slice {
    const char *start;
    size_t first; /* of the batch's lines */
} slice;

struct phorl_batch {
    phorl_table *table;
    phorl_csv *csv;
    phorl_lines *lines;
    phorl_tags *tags;
    phorl_plain plain;
    int *absent, absent_count; /* columns */
    slice slices[MOST_SLICES + 1];
    size_t slice_count;

    /* Places in the file's text: of the last header, the batch's first line, and its end. */
    size_t header, start, end;
    size_t first_row, count, passed;
    uint32_t *starts; /* [count + 1] of each line, from `start` */
    bool *is_plain;   /* [count + 1] */
};

phorl_batch *phorl_batch_create(phorl_table *table, phorl_csv *csv, phorl_lines *lines,
                                phorl_tags *tags)
{
    phorl_arena *arena = &table->arena;
    phorl_batch made = {
        table,
        csv,
        lines,
        tags,
        .plain = {csv, tags, .cells = PHORL_NEW(arena, phorl_plain_cell, PHORL_MOST_CELLS)},
        .absent = PHORL_NEW(arena, int, (size_t)table->schema->width),
        .starts = PHORL_NEW(arena, uint32_t, MOST_LINES + SLICE_BYTES + 2),
        .is_plain = PHORL_NEW(arena, bool, MOST_LINES + SLICE_BYTES + 2)};
    return arena->failed ? NULL : phorl_arena_copy(arena, &made, 1, sizeof made);
}

void phorl_batch_forget(phorl_batch *batch)
{
    batch->header = batch->end = phorl_lines_place(batch->lines);
    batch->count = batch->passed = 0;
    batch->absent_count = 0;
    for (int i = 0; i < batch->table->schema->width; i++)
        if (batch->csv->positions[i] == PHORL_NO_CELL)
            batch->absent[batch->absent_count++] = i;
}

/* Counts in bytes, which the compiler turns into vectors. */
static size_t count_lines(const char *at, const char *end)
{
    enum { BLOCK = 240 };
    size_t count = 0;
    for (; end - at >= BLOCK; at += BLOCK) {
        uint8_t in_block = 0;
        for (int i = 0; i < BLOCK; i++)
            in_block += at[i] == '\n';
        count += in_block;
    }
    for (; at < end; at++)
        count += *at == '\n';
    return count;
}

/* A batch is no longer than the text since the header, because the first rows have much to teach.
 */
static void cut_slices(phorl_batch *batch)
{
    const phorl_lines *lines = batch->lines;
    size_t most = PHORL_MIN(MOST_LINES, MOST_VALUES / (size_t)batch->table->schema->width);
    size_t size = PHORL_MIN(batch->start - batch->header + 256, (size_t)(lines->end - lines->at));
    const char *at = lines->at, *limit = at + size;
    batch->slice_count = batch->count = batch->passed = 0;
    for (const char *end; batch->slice_count < MOST_SLICES && batch->count < most; at = end + 1) {
        if (!(end = memrchr(at, '\n', PHORL_MIN(SLICE_BYTES, (size_t)(limit - at)))))
            break;
        batch->slices[batch->slice_count++] = (slice){at, batch->count};
        batch->count += count_lines(at, end + 1);
    }
    batch->slices[batch->slice_count] = (slice){at, batch->count};
    batch->starts[batch->count] = (uint32_t)(at - lines->at);
    batch->is_plain[batch->count] = false;
    batch->end = batch->start + (batch->count > 0 ? batch->starts[batch->count] : size);
}

static void parse_slice(const phorl_batch *batch, const slice *own)
{
    phorl_table *table = batch->table;
    phorl_context context = {0};
    const char *line = own->start;
    for (size_t i = own->first; i < own[1].first; i++) {
        double *values = phorl_table_row(table, batch->first_row + i);
        batch->starts[i] = (uint32_t)(line - batch->lines->at);
        for (int k = 0; k < batch->absent_count; k++)
            values[batch->absent[k]] = 0;
        batch->is_plain[i] = phorl_plain_parse(&batch->plain, &line, &context, values,
                                               &table->stamps[batch->first_row + i].time);
    }
}

/* Fresh memory is slow to touch, and two workers would wait for the same page. So one of them
 * touches what the next batch will need. */
static void touch_next_rows(const phorl_batch *batch)
{
    enum { STAMPS_IN_A_PAGE = 256, VALUES_IN_A_PAGE = 512 };
    phorl_table *table = batch->table;
    size_t first = batch->first_row + batch->count, width = (size_t)table->schema->width;
    for (size_t i = 0; i < batch->count; i += STAMPS_IN_A_PAGE)
        table->stamps[first + i].time = 0;
    for (size_t i = 0; i < batch->count * width; i += VALUES_IN_A_PAGE)
        phorl_table_row(table, first)[i] = 0;
}

static void run_task(void *context, size_t task, int worker)
{
    (void)worker;
    const phorl_batch *batch = context;
    if (task > 0)
        parse_slice(batch, &batch->slices[task - 1]);
    else if (!batch->lines->exhausted)
        touch_next_rows(batch);
}

static phorl_status parse_ahead(phorl_batch *batch, phorl_error *error)
{
    PHORL_TRY(phorl_lines_top_up(batch->lines, error));
    batch->start = phorl_lines_place(batch->lines);
    batch->first_row = batch->table->rows;
    cut_slices(batch);
    if (!phorl_plain_prepare(&batch->plain, batch->table) ||
        batch->lines->passed + batch->count > PHORL_MOST_LINES)
        batch->count = 0;
    if (batch->count == 0)
        return PHORL_OK;
    if (!phorl_table_reserve(batch->table, batch->first_row + 2 * batch->count))
        return PHORL_OUT_OF_MEMORY(error);
    phorl_parallel_for(phorl_worker_count(batch->table->threads, batch->slice_count),
                       batch->slice_count + 1, run_task, batch);
    return PHORL_OK;
}

/* A plain line takes its hour and its episode from the line before, which must be a sound row. The
 * reader's own rows must not have reached its place in the table. */
static bool can_go_on(phorl_batch *batch, const phorl_stamp *before)
{
    const phorl_table *table = batch->table;
    size_t here = phorl_lines_place(batch->lines) - batch->start;
    while (batch->passed < batch->count && batch->starts[batch->passed] < here)
        batch->passed++;
    if (batch->passed == batch->count || batch->starts[batch->passed] != here)
        return false;
    return !before->adrift && before->line == batch->lines->passed &&
           table->rows <= batch->first_row + batch->passed;
}

static double full_time(phorl_csv *csv, double parsed)
{
    if (csv->time == PHORL_NO_CELL)
        return NAN;
    return csv->numeric_time ? phorl_csv_seconds(csv, parsed)
                             : phorl_dates_in_same_hour(&csv->dates, parsed);
}

static phorl_status take_line(phorl_batch *batch, phorl_stamp *latest, phorl_error *error)
{
    phorl_table *table = batch->table;
    size_t row = batch->first_row + batch->passed++;
    const double *values = phorl_table_row(table, row);
    latest->time = full_time(batch->csv, table->stamps[row].time);
    latest->line++;
    if (table->in_series)
        return phorl_tags_add_parsed(batch->tags, (int)values[PHORL_PLAIN_COLUMN], *latest,
                                     values[PHORL_PLAIN_READING], values, error);
    table->stamps[row] = *latest;
    phorl_table_move_row(table, row, table->rows++);
    return PHORL_OK;
}

phorl_status phorl_batch_add_rows(phorl_batch *batch, phorl_stamp *latest, size_t *added,
                                  phorl_error *error)
{
    *added = 0;
    if (phorl_lines_place(batch->lines) >= batch->end)
        PHORL_TRY(parse_ahead(batch, error));
    if (!can_go_on(batch, latest))
        return PHORL_OK;
    size_t first = batch->passed;
    phorl_stamp stamp = *latest;
    stamp.terminal = false;
    while (batch->is_plain[batch->passed])
        PHORL_TRY(take_line(batch, &stamp, error));
    *latest = stamp;
    *added = batch->passed - first;
    batch->table->rows_read += *added;
    phorl_lines_skip(batch->lines, batch->starts[batch->passed] - batch->starts[first], *added);
    return PHORL_OK;
}
