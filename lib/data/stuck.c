/* Sensors that stay at one value for far longer than is usual for them. */
#include "data/table.h"

#include "base/parallel.h"

/* A freeze is this many times as long as the sensor's other spells at one value. */
enum { SPELLS_IN_A_FREEZE = 20 };
enum { BLOCKS = 32, ROWS_AT_ONCE = 256 };

/* What some rows show of one sensor. A spell is a run of rows at one value. */
typedef struct spells {
    size_t count, rows;
    phorl_freeze longest;
} spells;

typedef struct search {
    const phorl_table *table;
    spells *found; /* [BLOCKS][width] */
} search;

/* A block has the spells that begin in it. Most spells are one row long, and cost one comparison.
 */
static spells find_spells(const phorl_table *table, int column, size_t row, size_t end)
{
    size_t width = (size_t)table->schema->width;
    const double *values = table->values + column;
    spells found = {0};
    while (row > 0 && row < end && values[row * width] == values[(row - 1) * width])
        row++;
    while (row < end) {
        size_t first = row++;
        while (row < table->rows && values[row * width] == values[first * width])
            row++;
        if (isnan(values[first * width]))
            continue;
        found.count++;
        found.rows += row - first;
        if (row - first > found.longest.rows)
            found.longest = (phorl_freeze){first, row - first};
    }
    return found;
}

static void add_spells(spells *sum, spells more)
{
    sum->count += more.count;
    sum->rows += more.rows;
    sum->longest = more.longest.rows > sum->longest.rows ? more.longest : sum->longest;
}

static bool is_watched(const phorl_table *table, int column)
{
    return phorl_table_is_dense(table, column) &&
           phorl_column_is_sensor(&table->schema->columns[column]);
}

/* Takes so few rows at a time that they stay in the cache for all the columns. */
static void search_block(void *context, size_t block, int worker)
{
    (void)worker;
    const search *job = context;
    const phorl_table *table = job->table;
    size_t end = table->rows * (block + 1) / BLOCKS;
    for (size_t row = table->rows * block / BLOCKS; row < end; row += ROWS_AT_ONCE)
        for (int i = 0; i < table->schema->width; i++)
            if (is_watched(table, i))
                add_spells(&job->found[block * (size_t)table->schema->width + (size_t)i],
                           find_spells(table, i, row, PHORL_MIN(row + ROWS_AT_ONCE, end)));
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
static bool is_unusual(const phorl_table *table, int column, spells all)
{
    phorl_freeze longest = all.longest;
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
    int width = table->schema->width;
    search job = {table, PHORL_NEW_GRID(&arena, spells, BLOCKS, width)};
    PHORL_CHECK_MEMORY(&arena, error);
    phorl_parallel_for(phorl_worker_count(table->threads, table->rows >> 14), BLOCKS, search_block,
                       &job);
    for (int i = 0; i < width; i++) {
        spells all = {0};
        for (int block = 0; block < BLOCKS; block++)
            add_spells(&all, job.found[block * width + i]);
        freezes[i] = is_unusual(table, i, all) ? all.longest : (phorl_freeze){0};
    }
    phorl_arena_free(&arena);
    return PHORL_OK;
}
