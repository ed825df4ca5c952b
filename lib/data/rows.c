/* Changes to a table's rows that need no grid. */
#include "data/grid.h"

#include "data/decimal.h"

static void screen_value(phorl_table *table, int column, size_t line, double *value)
{
    double screened = phorl_screen(table->schema, column, *value);
    if (!isnan(screened) || isnan(*value))
        return;
    phorl_excerpt *kept = &table->losses[phorl_loss_of(column, phorl_flaw_of(screened))].cell;
    char text[PHORL_DECIMAL_SIZE];
    if (!kept->line && phorl_decimal_format(*value, text))
        phorl_excerpt_keep(kept, line, text);
    *value = screened;
}

void phorl_table_screen(phorl_table *table)
{
    for (int i = 0; i < table->schema->width; i++) {
        const phorl_column *column = &table->schema->columns[i];
        if (!table->present[i] || (table->schema->codes.count + column->codes.count == 0 &&
                                   column->least == column->most))
            continue;
        for (size_t row = 0; row < table->rows; row++)
            screen_value(table, i, table->stamps[row].line, &phorl_table_row(table, row)[i]);
        phorl_reading *readings = table->series[i].at;
        for (size_t k = 0; k < table->series[i].count; k++)
            screen_value(table, i, readings[k].stamp.line, &readings[k].value);
    }
}

static bool holds_only_lab_values(const phorl_table *table, const double *row)
{
    bool any = false;
    for (int i = 0; i < table->schema->width; i++) {
        if (!table->present[i] || phorl_is_empty(row[i]) ||
            table->schema->columns[i].role == PHORL_COLUMN_CONDITION)
            continue;
        if (phorl_table_is_dense(table, i))
            return false;
        any = true;
    }
    return any;
}

/* The row that ends a dataset's episode has no action for the condition to read. */
static bool is_unwanted(const phorl_table *table, size_t row)
{
    const phorl_stamp *stamp = &table->stamps[row];
    if (!table->keep || stamp->adrift)
        return false;
    phorl_keeping answer = phorl_keep_try(table->keep, phorl_table_row(table, row));
    bool excused = stamp->aside || (table->is_dataset && stamp->last) ||
                   (table->time_header && table->schema->max_gap > 0);
    return answer == PHORL_LEAVE || (answer == PHORL_UNDECIDED && !excused);
}

void phorl_table_mark_rows(phorl_table *table)
{
    bool has_lab = false;
    for (int i = 0; i < table->schema->width; i++)
        has_lab |= table->present[i] && !phorl_table_is_dense(table, i) && table->time_header;
    for (size_t row = 0; row < table->rows && (has_lab || table->keep); row++) {
        phorl_stamp *stamp = &table->stamps[row];
        stamp->aside =
            has_lab && !stamp->adrift && holds_only_lab_values(table, phorl_table_row(table, row));
        stamp->unwanted = is_unwanted(table, row);
    }
}

static bool is_wanted(const phorl_table *table, size_t row)
{
    return !table->stamps[row].unwanted &&
           phorl_keep_try(table->keep, phorl_table_row(table, row)) == PHORL_KEEP;
}

void phorl_table_drop_twins(phorl_table *table)
{
    if (!table->keep)
        return;
    size_t kept = 0;
    for (size_t row = 0, end = 1; row < table->rows; end = row + 1) {
        while (end < table->rows && table->stamps[end].time == table->stamps[row].time)
            end++;
        bool wanted = false;
        for (size_t twin = row; twin < end && end > row + 1; twin++)
            wanted |= is_wanted(table, twin);
        for (; row < end; row++)
            if (wanted && table->stamps[row].unwanted)
                phorl_table_drop(table, PHORL_LOSS_UNWANTED, table->stamps[row]);
            else
                phorl_table_move_row(table, row, kept++);
    }
    table->rows = kept;
}

void phorl_table_drop_unwanted(phorl_table *table)
{
    if (!table->keep)
        return;
    size_t kept = 0;
    for (size_t row = 0; row < table->rows; row++) {
        if (!table->stamps[row].unwanted) {
            phorl_table_move_row(table, row, kept++);
            continue;
        }
        phorl_table_drop(table, PHORL_LOSS_UNWANTED, table->stamps[row]);
        if (kept > 0)
            table->stamps[kept - 1].last = true;
    }
    table->rows = kept;
}

void phorl_table_reverse(phorl_table *table)
{
    for (size_t low = 0, high = table->rows - 1; low < high; low++, high--) {
        phorl_stamp stamp = table->stamps[low];
        table->stamps[low] = table->stamps[high];
        table->stamps[high] = stamp;
        double *a = phorl_table_row(table, low), *b = phorl_table_row(table, high);
        for (int i = 0; i < table->schema->width; i++) {
            double value = a[i];
            a[i] = b[i];
            b[i] = value;
        }
    }
}

/* Each row is written after every row that takes its value from it. */
static void shift_column(phorl_table *table, int column, double shift)
{
    const phorl_stamp *stamps = table->stamps;
    for (size_t done = 0; done < table->rows; done++) {
        size_t row = shift > 0 ? table->rows - 1 - done : done;
        double place = (double)row - shift;
        size_t from = place >= 0 && place < (double)table->rows ? (size_t)place : row;
        bool logged = !stamps[from].adrift && stamps[from].episode == stamps[row].episode &&
                      stamps[from].time + shift == stamps[row].time;
        phorl_table_row(table, row)[column] =
            logged ? phorl_table_row(table, from)[column] : phorl_flawed(PHORL_FLAW_SHIFTED);
    }
}

/* Lab values that have a time were shifted when they were placed. */
void phorl_table_shift(phorl_table *table)
{
    for (int i = 0; i < table->schema->width && !table->is_clean; i++)
        if (table->schema->columns[i].shift != 0 &&
            (table->time_header ? phorl_table_is_dense(table, i) : table->present[i]))
            shift_column(table, i, table->schema->columns[i].shift);
}

void phorl_table_narrow(phorl_table *table)
{
    size_t width = (size_t)table->plain->width;
    for (size_t row = 1; row < table->rows && table->plain->width < table->schema->width; row++)
        memmove(table->values + row * width, phorl_table_row(table, row), width * sizeof(double));
    for (int i = 0; i < table->schema->width; i++)
        phorl_series_free(&table->series[i]);
    table->schema = table->plain;
}
