/* Sensors that stay at one value for far longer than is usual for them. */
#include "data/table.h"

/* A freeze is this many times as long as the sensor's other spells at one value. */
enum { SPELLS_IN_A_FREEZE = 20 };

typedef struct spells {
    size_t began, count, rows;
} spells;

static void end_spell(spells *so_far, size_t row, double value, phorl_freeze *longest)
{
    size_t rows = row - so_far->began;
    if (!isnan(value)) {
        if (rows > longest->rows)
            *longest = (phorl_freeze){so_far->began, rows};
        so_far->count++;
        so_far->rows += rows;
    }
    so_far->began = row;
}

/* Whether the rows change often, and by more than a flicker of the last digit. */
static bool is_lively(const phorl_table *table, int column, size_t first, size_t end)
{
    phorl_tally values = {0};
    double finest = INFINITY;
    size_t changes = 0;
    for (size_t row = first; row + 1 < end; row++) {
        double value = phorl_table_row(table, row)[column];
        double step = fabs(phorl_table_row(table, row + 1)[column] - value);
        if (!(step > 0))
            continue;
        phorl_tally_add(&values, value);
        finest = fmin(finest, step);
        changes++;
    }
    return changes >= SPELLS_IN_A_FREEZE / 2 && values.high - values.low > 2.5 * finest;
}

/* A plant comes to rest by degrees, whereas a sensor sticks at once. An input may well be constant
 * throughout, but a state that is tells the model nothing. */
static bool is_unusual(const phorl_table *table, int column, spells all, phorl_freeze longest)
{
    if (all.count <= 1)
        return table->schema->columns[column].role == PHORL_COLUMN_STATE &&
               longest.rows >= SPELLS_IN_A_FREEZE;
    if (longest.rows * (all.count - 1) < SPELLS_IN_A_FREEZE * (all.rows - longest.rows))
        return false;
    size_t span = longest.rows, first = longest.first, end = first + span;
    return first >= SPELLS_IN_A_FREEZE
               ? is_lively(table, column, first - PHORL_MIN(first, span), first)
               : is_lively(table, column, end, PHORL_MIN(end + span, table->rows));
}

phorl_status phorl_table_find_stuck(const phorl_table *table, phorl_freeze *freezes,
                                    phorl_error *error)
{
    phorl_arena arena = {0};
    int count = 0, width = table->schema->width;
    spells *all = PHORL_NEW(&arena, spells, (size_t)width);
    int *sensors = PHORL_NEW(&arena, int, (size_t)width);
    for (int i = 0; i < width && !arena.failed; i++)
        if (phorl_table_is_dense(table, i) && phorl_column_is_sensor(&table->schema->columns[i]))
            sensors[count++] = i;
    for (size_t row = 1; row <= table->rows; row++) {
        const double *before = phorl_table_row(table, row - 1);
        for (const int *i = sensors; i < sensors + count; i++)
            if (row == table->rows || before[width + *i] != before[*i])
                end_spell(&all[*i], row, before[*i], &freezes[*i]);
    }
    for (const int *i = sensors; i < sensors + count; i++)
        if (!is_unusual(table, *i, all[*i], freezes[*i]))
            freezes[*i].rows = 0;
    phorl_status status = arena.failed ? PHORL_OUT_OF_MEMORY(error) : PHORL_OK;
    phorl_arena_free(&arena);
    return status;
}
