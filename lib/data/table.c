#include "data/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

phorl_status phorl_table_start(phorl_table *table, const phorl_log_schema *schema, const char *path,
                               int threads, phorl_error *error)
{
    *table = (phorl_table){.schema = schema, .plain = schema, .path = path, .threads = threads};
    size_t fault = 0;
    PHORL_TRY(phorl_keep_compile(schema, &table->arena, &table->keep, &fault, error));
    table->schema = table->keep ? &table->keep->schema : schema;
    int width = table->schema->width;
    table->present = PHORL_NEW(&table->arena, bool, (size_t)width);
    table->series = PHORL_NEW(&table->arena, phorl_series, (size_t)width);
    table->losses = PHORL_NEW(&table->arena, phorl_loss, (size_t)phorl_loss_of(width, 0));
    PHORL_CHECK_MEMORY(&table->arena, error);
    if (schema->width < 1)
        return PHORL_REFUSE(error, "no column is wanted from %s", path);
    return PHORL_OK;
}

static void free_series(phorl_table *table)
{
    for (int i = 0; table->series && i < table->schema->width; i++)
        phorl_series_free(&table->series[i]);
}

void phorl_table_free(phorl_table *table)
{
    free(table->values);
    free(table->stamps);
    free_series(table);
    phorl_arena_free(&table->arena);
}

void phorl_table_clear(phorl_table *table)
{
    table->rows = table->rows_read = table->rows_added = 0;
    free_series(table);
    memset(table->losses, 0, (size_t)phorl_loss_of(table->schema->width, 0) * sizeof(phorl_loss));
}

/* Large blocks grow by remapping, and spare rows are never touched, so this costs no copy. */
bool phorl_table_reserve(phorl_table *table, size_t rows)
{
    if (rows <= table->capacity)
        return true;
    size_t capacity = PHORL_MAX(2 * table->capacity + 64, rows);
    double *values =
        phorl_enlarge(table->values, capacity, (size_t)table->schema->width * sizeof(double));
    if (!values)
        return false;
    table->values = values;
    phorl_stamp *stamps = phorl_enlarge(table->stamps, capacity, sizeof(phorl_stamp));
    if (!stamps)
        return false;
    table->stamps = stamps;
    table->capacity = capacity;
    return true;
}

double *phorl_table_add(phorl_table *table, phorl_stamp stamp)
{
    if (!phorl_table_reserve(table, table->rows + 1))
        return NULL;
    table->stamps[table->rows] = stamp;
    double *row = phorl_table_row(table, table->rows++);
    for (int i = 0; i < table->schema->width; i++)
        row[i] = table->present[i] ? NAN : 0;
    return row;
}

void phorl_table_balance(phorl_table *table)
{
    size_t entered = table->rows_read + table->rows_added, left = table->rows_merged + table->rows;
    for (int kind = 0; kind < PHORL_LOSS_CELL; kind++)
        left += table->losses[kind].rows;
    table->rows_merged += entered > left ? entered - left : 0;
    table->rows_added += left > entered ? left - entered : 0;
}

const char *phorl_table_locate(const phorl_table *table, size_t *line)
{
    const phorl_record *record = table->record;
    if (!record)
        return table->path;
    int file = 0;
    while (file + 1 < record->count && *line > record->first_lines[file + 1])
        file++;
    *line -= record->first_lines[file];
    return record->paths[file];
}
