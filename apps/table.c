#include "table.h"

#include "base/parallel.h"
#include "data/csv.h"

#include <math.h>

enum { PAGES = 32, CELLS_IN_A_PAGE = 4096 };

table table_start(bool json)
{
    return json ? (table){json_object(), json_array(), 0} : (table){0};
}

/* The JSON array that the next cell belongs in. For CSV, writes the separator and gives NULL. */
static json_t *next_cell(table *t)
{
    if (!t->object && t->column > 0)
        putchar_unlocked(',');
    return json_array_get(t->columns, t->column++);
}

void table_heading(table *t, const char *name, const char *suffix)
{
    char heading[128];
    snprintf(heading, sizeof heading, "%s%s", name, suffix);
    if (!t->object) {
        table_text(t, heading);
        return;
    }
    json_t *column = json_array();
    json_object_set(t->object, heading, column);
    json_array_append_new(t->columns, column);
}

void table_number(table *t, double value)
{
    json_t *column = next_cell(t);
    if (t->object)
        json_array_append_new(column, phorl_json_number(value));
    else
        phorl_csv_write_number(stdout, value);
}

void table_text(table *t, const char *text)
{
    json_t *column = next_cell(t);
    if (t->object)
        json_array_append_new(column, json_string(text));
    else
        phorl_csv_write_text(stdout, text);
}

void table_end_row(table *t)
{
    if (!t->object)
        putchar_unlocked('\n');
    t->column = 0;
}

/* Pages of CSV that are formatted at once, and then printed in order. */
typedef struct pages {
    const table_block *block;
    size_t first_row, rows_each;
    char *texts[PAGES];
    size_t lengths[PAGES];
} pages;

static void format_page(void *context, size_t page, int worker)
{
    (void)worker;
    pages *job = context;
    const table_block *block = job->block;
    size_t first = job->first_row + page * job->rows_each;
    char *at = job->texts[page];
    for (size_t row = first; row < PHORL_MIN(first + job->rows_each, block->rows); row++)
        for (size_t column = 0; column < block->count; column++) {
            double value = block->columns[column][row * block->stride];
            at += isnan(value) ? 0 : phorl_decimal_format_rounded(value, at);
            *at++ = column + 1 < block->count ? ',' : '\n';
        }
    job->lengths[page] = (size_t)(at - job->texts[page]);
}

static phorl_status print_pages(session *s, const table_block *block)
{
    pages job = {.block = block, .rows_each = CELLS_IN_A_PAGE / block->count + 1};
    for (int page = 0; page < PAGES; page++)
        job.texts[page] =
            phorl_arena_take(&s->arena, job.rows_each * block->count, PHORL_DECIMAL_SIZE);
    PHORL_CHECK_MEMORY(&s->arena, &s->error);
    for (; job.first_row < block->rows; job.first_row += PAGES * job.rows_each) {
        phorl_parallel_for(phorl_worker_count(s->options.threads, PAGES), PAGES, format_page, &job);
        for (int page = 0; page < PAGES; page++)
            fwrite(job.texts[page], 1, job.lengths[page], stdout);
    }
    return PHORL_OK;
}

phorl_status table_estimates(table *t, session *s, const table_block *block)
{
    if (!t->object)
        return print_pages(s, block);
    for (size_t row = 0; row < block->rows; row++) {
        for (size_t column = 0; column < block->count; column++)
            table_number(t, block->columns[column][row * block->stride]);
        table_end_row(t);
    }
    return PHORL_OK;
}

phorl_status table_finish(table *t, session *s, phorl_status status)
{
    if (status == PHORL_OK && s->json)
        status = print_json(s, t->object);
    json_decref(t->object);
    json_decref(t->columns);
    return status;
}
