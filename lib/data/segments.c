/* From a table on the sample grid to a log's rows and segments. */
#include "data/table.h"

#include "base/parallel.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS_IN_A_TASK = 1 << 14 };

/* The one look at every value: it finds the rows with bad cells, and fills in the elapsed time. */
static void inspect_rows(void *context, size_t task, int worker)
{
    (void)worker;
    phorl_table *table = context;
    const phorl_log_schema *schema = table->schema;
    int elapsed = -1;
    for (int i = 0; i < schema->width; i++)
        elapsed = schema->columns[i].role == PHORL_COLUMN_ELAPSED ? i : elapsed;
    for (size_t row = task * ROWS_IN_A_TASK;
         row < PHORL_MIN((task + 1) * ROWS_IN_A_TASK, table->rows); row++) {
        double *values = phorl_table_row(table, row);
        bool flawed = false;
        for (int i = 0; i < schema->width; i++)
            flawed |= isnan(values[i]);
        table->stamps[row].flawed = flawed;
        if (elapsed >= 0)
            values[elapsed] = schema->dt * table->stamps[row].time;
    }
}

/* Counts each bad cell among either the measurements or the action and reward, and returns the
 * first one's kind of loss, or 0. */
static int check_cells(phorl_table *table, size_t row, bool spanning)
{
    const double *values = phorl_table_row(table, row);
    int first = 0;
    for (int i = table->schema->width; i-- > 0;)
        if (isnan(values[i]) && phorl_table_is_dense(table, i) &&
            phorl_column_spans_interval(&table->schema->columns[i]) == spanning) {
            first = phorl_loss_of(i, phorl_flaw_of(values[i]));
            phorl_table_lose(table, first, table->stamps[row].line);
        }
    return first;
}

/* A log's bad cells are all the same NaN, whatever form the file had. */
static void forget_flaws(phorl_table *table, size_t row)
{
    double *values = phorl_table_row(table, row);
    for (int i = 0; i < table->schema->width; i++)
        values[i] = isnan(values[i]) ? NAN : values[i];
}

static void mark_row(phorl_table *table, size_t row, bool flawed)
{
    phorl_stamp *stamp = &table->stamps[row];
    int loss = flawed && !stamp->adrift ? check_cells(table, row, false) : 0;
    if (loss) {
        table->losses[loss].rows++;
        stamp->adrift = true;
    }
    stamp->last = !stamp->adrift &&
                  (stamp->last || stamp->terminal || row + 1 == table->rows || stamp[1].adrift ||
                   stamp[1].episode != stamp->episode || (flawed && check_cells(table, row, true)));
}

/* Afterwards `adrift` marks every row outside the segments, and `last` every end of one. Returns
 * their number. */
static size_t mark_segments(phorl_table *table)
{
    size_t count = 0, tasks = table->rows / ROWS_IN_A_TASK + 1;
    phorl_parallel_for(phorl_worker_count(table->threads, tasks), tasks, inspect_rows, table);
    for (size_t row = table->rows; row-- > 0;) {
        bool flawed = table->stamps[row].flawed;
        mark_row(table, row, flawed);
        if (flawed)
            forget_flaws(table, row);
        count += table->stamps[row].last;
    }
    return count;
}

static void fill_last_row(phorl_table *table, size_t row)
{
    double *values = phorl_table_row(table, row);
    for (int i = 0; i < table->schema->width; i++)
        if (isnan(values[i]) && phorl_table_is_dense(table, i))
            values[i] = values[i - table->schema->width];
}

static void add_segments(phorl_log *log, phorl_table *table)
{
    size_t episodes = log->segment_count ? log->segments[log->segment_count - 1].episode + 1 : 0;
    const phorl_stamp *stamps = table->stamps, *before = NULL;
    for (size_t first = 0, row = 0; row < table->rows; row++) {
        if (!stamps[row].adrift && !stamps[row].last)
            continue;
        if (!stamps[row].adrift) {
            episodes += !before || before->episode != stamps[row].episode;
            before = &stamps[row];
            log->segments[log->segment_count++] = (phorl_segment){
                .first = log->rows + first,
                .rows = row + 1 - first,
                .episode = episodes - 1,
                .terminal = stamps[row].terminal,
                .start = (size_t)stamps[first].time,
            };
            if (row > first)
                fill_last_row(table, row);
            else
                phorl_table_drop(table, PHORL_LOSS_ALONE, stamps[row]);
        }
        first = row + 1;
    }
}

/* The first table's values become the log's, so one file is never held twice. */
static phorl_status move_values(phorl_log *log, phorl_table *table, phorl_error *error)
{
    size_t row_size = (size_t)log->width * sizeof(double);
    bool first = !log->storage;
    double *values =
        reallocarray(first ? table->values : log->storage, log->rows + table->rows + 1, row_size);
    if (!values)
        return PHORL_OUT_OF_MEMORY(error);
    log->storage = log->values = values;
    if (first)
        table->values = NULL;
    else if (table->rows > 0)
        memcpy(phorl_log_row(log, log->rows), table->values, table->rows * row_size);
    log->rows += table->rows;
    return PHORL_OK;
}

/* Room comes in powers of two, so that many files do not copy the segments many times. */
static size_t room_for(size_t segments)
{
    size_t room = segments > 0;
    while (room < segments)
        room *= 2;
    return room;
}

phorl_status phorl_log_append(phorl_log *log, phorl_table *table, phorl_error *error)
{
    size_t room = room_for(log->segment_count + mark_segments(table));
    if (room > room_for(log->segment_count)) {
        phorl_segment *segments = PHORL_NEW(&log->arena, phorl_segment, room);
        PHORL_CHECK_MEMORY(&log->arena, error);
        log->segments = memcpy(segments, log->segments, log->segment_count * sizeof *segments);
    }
    memcpy(log->present, table->present, (size_t)log->width * sizeof(bool));
    add_segments(log, table);
    PHORL_TRY(phorl_log_account_for(log, table, error));
    return move_values(log, table, error);
}
