#include "data/table.h"

#include <malloc.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

phorl_status phorl_table_start(phorl_table *table, const phorl_log_schema *schema, const char *path,
                               phorl_error *error)
{
    *table = (phorl_table){.schema = schema, .path = path};
    table->present = PHORL_NEW(&table->arena, bool, (size_t)schema->width);
    table->losses = PHORL_NEW(&table->arena, phorl_loss, PHORL_LOSS_CELL + (size_t)schema->width);
    PHORL_CHECK_MEMORY(&table->arena, error);
    if (schema->width < 1)
        return PHORL_REFUSE(error, "no column is wanted from %s", path);
    return PHORL_OK;
}

void phorl_table_free(phorl_table *table)
{
    free(table->values);
    free(table->stamps);
    phorl_arena_free(&table->arena);
}

void phorl_table_clear(phorl_table *table)
{
    table->rows = table->rows_read = 0;
    memset(table->losses, 0, (PHORL_LOSS_CELL + (size_t)table->schema->width) * sizeof(phorl_loss));
}

/* Advice for less than the whole block would keep it from being remapped. */
static void *enlarge(void *block, size_t count, size_t size)
{
    block = reallocarray(block, count, size);
    if (block)
        phorl_prefer_huge_pages(block, malloc_usable_size(block));
    return block;
}

/* Large blocks grow by remapping, and spare rows are never touched, so this costs no copy. */
static bool grow(phorl_table *table)
{
    size_t capacity = 2 * table->capacity + 64;
    double *values =
        enlarge(table->values, capacity, (size_t)table->schema->width * sizeof(double));
    if (!values)
        return false;
    table->values = values;
    phorl_stamp *stamps = enlarge(table->stamps, capacity, sizeof(phorl_stamp));
    if (!stamps)
        return false;
    table->stamps = stamps;
    table->capacity = capacity;
    return true;
}

double *phorl_table_add(phorl_table *table, phorl_stamp stamp)
{
    if (table->rows == table->capacity && !grow(table))
        return NULL;
    table->stamps[table->rows] = stamp;
    double *row = phorl_table_row(table, table->rows++);
    for (int i = 0; i < table->schema->width; i++)
        row[i] = table->present[i] ? NAN : 0;
    return row;
}

void phorl_table_count_samples(phorl_table *table)
{
    phorl_stamp *stamps = table->stamps;
    for (size_t row = 0; row < table->rows; row++) {
        bool continues = row > 0 && stamps[row].episode == stamps[row - 1].episode;
        stamps[row].time = continues ? stamps[row - 1].time + 1 : 0;
    }
}
