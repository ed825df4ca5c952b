/* Readings onto sample instants. No value at an instant comes from a reading after it. */
#include "data/grid.h"

#include <stdlib.h>

/* Moves along one column's readings. */
typedef struct follower {
    phorl_series series;
    const phorl_column *column;
    double sample, limit;
    const phorl_reading *latest; /* or NULL */
} follower;

static double slack_at(const follower *f, double time)
{
    return phorl_time_slack(f->sample, time);
}

/* A silence past the limit is unknown from its start. */
static double value_at(const follower *f, double time)
{
    if (!f->latest)
        return phorl_flawed(PHORL_FLAW_SILENT);
    const phorl_stamp *since = &f->latest->stamp;
    const phorl_reading *next = phorl_series_peek(&f->series);
    double until = next && next->stamp.episode == since->episode ? next->stamp.time : time;
    double slack = slack_at(f, time);
    bool expired = time > since->time + slack && until > since->time + f->limit + slack;
    return expired ? phorl_flawed(PHORL_FLAW_SILENT) : f->latest->value;
}

/* Nothing is carried into a new episode, and no measurement over a gap. */
static void forget_if_stale(follower *f, const phorl_table *table, size_t row)
{
    const phorl_stamp *stamp = &table->stamps[row];
    if (!f->latest || row == 0)
        return;
    bool earlier_pass = f->latest->stamp.episode != stamp->episode;
    if (earlier_pass ? stamp->resumed && isinf(f->limit)
                     : !stamp[-1].last || stamp[-1].episode != stamp->episode)
        return;
    if (earlier_pass || (phorl_column_is_sensor(f->column) && f->column->shift == 0 &&
                         f->latest->stamp.time < stamp[-1].time + f->sample))
        f->latest = NULL;
}

/* Moves to the time, and gives the mean of the readings in the sample that ends there. */
static phorl_tally advance(follower *f, unsigned pass, double time)
{
    phorl_tally recent = {0};
    double slack = slack_at(f, time);
    for (const phorl_reading *next; (next = phorl_series_next(&f->series, pass, time + slack));) {
        f->latest = next;
        if (next->stamp.episode == pass && next->stamp.time > time - f->sample + slack)
            phorl_tally_add(&recent, next->value);
    }
    return recent;
}

/* Summed as changes from the first value, so that a steady one comes out unchanged. */
static double mean_until(follower f, unsigned pass, double start, double end)
{
    double first = value_at(&f, start), sum = 0, slack = slack_at(&f, end);
    for (double from = start; from < end;) {
        follower before = f;
        f.latest = phorl_series_next(&f.series, pass, end - slack);
        double until = f.latest ? fmax(f.latest->stamp.time, from) : end;
        if (until > from)
            sum += (value_at(&before, (from + until) / 2) - first) * (until - from);
        from = until;
    }
    return first + sum / (end - start);
}

static double sum_until(follower f, unsigned pass, double start, double end)
{
    double slack = slack_at(&f, end);
    double sum = f.latest && f.latest->stamp.time > start - slack ? f.latest->value : 0;
    while ((f.latest = phorl_series_next(&f.series, pass, end - slack)))
        sum += f.latest->value;
    return sum;
}

static double sample_column(follower *f, const phorl_table *table, size_t row, double shift)
{
    const phorl_stamp *stamp = &table->stamps[row];
    double time = stamp->time - shift;
    phorl_tally recent = advance(f, stamp->episode, time);
    forget_if_stale(f, table, row);
    phorl_blend blend = phorl_column_blend(f->column);
    if (blend == PHORL_BLEND_BEFORE && recent.count > 0)
        return recent.mean;
    if (blend == PHORL_BLEND_AFTER && !stamp->last)
        return mean_until(*f, stamp->episode, time, stamp[1].time - shift);
    if (blend == PHORL_BLEND_SUM && !stamp->last)
        return sum_until(*f, stamp->episode, time, stamp[1].time - shift);
    return value_at(f, time);
}

/* Whether the log was alive at a time, which is no earlier than the last one asked about. */
static bool is_logged(const phorl_table *table, size_t *row, unsigned pass, double time)
{
    double slack = phorl_time_slack(table->schema->sample_seconds, time);
    while (*row + 1 < table->rows && phorl_is_by(&table->stamps[*row + 1], pass, time + slack))
        ++*row;
    const phorl_stamp *stamp = &table->stamps[*row];
    return stamp->episode == pass && stamp->time <= time + slack &&
           (!stamp->last || stamp->time >= time - slack);
}

static void fill_column(phorl_table *table, int column, double limit)
{
    follower f = {table->series[column], &table->schema->columns[column],
                  table->schema->sample_seconds, .limit = limit};
    double shift = f.column->shift * f.sample;
    for (size_t row = 0, source = 0; row < table->rows; row++) {
        phorl_stamp *stamp = &table->stamps[row];
        double value = sample_column(&f, table, row, shift);
        if (shift != 0 && !is_logged(table, &source, stamp->episode, stamp->time - shift))
            value = phorl_flawed(PHORL_FLAW_SHIFTED);
        if (f.latest && (isnan(value) || (column == 0 && f.latest->stamp.line > stamp->line)))
            stamp->line = f.latest->stamp.line;
        phorl_table_row(table, row)[column] = value;
    }
}

/* Damage says nothing of a mode, and cuts the other columns anyway. */
static void follow_operands(const phorl_keep *keep, phorl_series *operands, phorl_stamp moment,
                            double *values)
{
    for (int i = 0; i < keep->count; i++)
        for (const phorl_reading *next;
             (next = phorl_series_next(&operands[i], moment.episode, moment.time));)
            if (!next->stamp.adrift)
                values[keep->columns[i]] = next->value;
}

/* The condition is tried at each change of its columns, so a lapse between instants cuts too. */
static void apply_condition(phorl_table *table, double *values)
{
    phorl_keep *keep = table->keep;
    phorl_series operands[PHORL_MOST_KEEP_TERMS] = {0};
    for (int i = 0; i < keep->count; i++) {
        operands[i] = table->series[keep->columns[i]];
        values[keep->columns[i]] = NAN;
    }
    for (size_t row = 0; row < table->rows; row++) {
        phorl_stamp *stamp = &table->stamps[row];
        double until = stamp->time + phorl_time_slack(table->schema->sample_seconds, stamp->time);
        for (const phorl_reading *next; (next = phorl_series_earliest(operands, keep->count)) &&
                                        phorl_is_by(&next->stamp, stamp->episode, until);) {
            follow_operands(keep, operands, next->stamp, values);
            if (row > 0 && phorl_keep_try(keep, values) != PHORL_KEEP)
                stamp[-1].last = true;
        }
        stamp->unwanted = phorl_keep_try(keep, values) != PHORL_KEEP;
    }
}

static bool is_operand(const phorl_table *table, int column)
{
    for (int i = 0; table->keep && i < table->keep->count; i++)
        if (table->keep->columns[i] == column)
            return true;
    return false;
}

/* Rows give up their columns one at a time, which keeps the memory down. */
static phorl_status fill_columns(phorl_table *table, const phorl_table *source, phorl_error *error)
{
    double *limits = PHORL_NEW(&table->arena, double, (size_t)table->schema->width);
    double *values = PHORL_NEW(&table->arena, double, (size_t)table->schema->width);
    PHORL_CHECK_MEMORY(&table->arena, error);
    PHORL_TRY(phorl_table_lay_out(table, source, limits, error));
    for (int i = 0; i < table->schema->width; i++) {
        phorl_series *series = &table->series[i];
        if (!phorl_table_is_dense(table, i))
            continue;
        if (!source->in_series) {
            PHORL_TRY(phorl_table_take_column(source, i, series, error));
            phorl_series_fill_times(series);
            phorl_series_drop_repeats(series, table->schema->sample_seconds);
        }
        fill_column(table, i, limits[i]);
        if (!is_operand(table, i))
            phorl_series_free(series);
    }
    if (table->keep)
        apply_condition(table, values);
    return PHORL_OK;
}

phorl_status phorl_table_hold(phorl_table *table, phorl_error *error)
{
    const phorl_table source = *table;
    table->values = NULL;
    table->stamps = NULL;
    table->rows = table->capacity = 0;
    phorl_status status = fill_columns(table, &source, error);
    free(source.values);
    free(source.stamps);
    phorl_table_balance(table);
    return status;
}

/* A value whose own sample fell in a gap is dropped, and so is one that a later value overtakes. */
static void place_lab_values(phorl_table *table, int column, double sample)
{
    phorl_series series = table->series[column];
    double shift = table->schema->columns[column].shift * sample;
    const int lost = phorl_loss_of(column, PHORL_FLAW_SILENT);
    for (size_t row = 0; row < table->rows; row++) {
        const phorl_stamp *stamp = &table->stamps[row];
        double time = stamp->time - shift, slack = phorl_time_slack(sample, time);
        bool joined = row > 0 && !stamp[-1].last && stamp[-1].episode == stamp->episode;
        const phorl_reading *next = NULL, *placed = NULL;
        while ((next = phorl_series_next(&series, stamp->episode, time + slack))) {
            bool fits = next->stamp.episode == stamp->episode &&
                        (joined || next->stamp.time > time - sample + slack);
            if (!isnan(next->value) && (!fits || placed))
                phorl_table_lose(table, lost, (fits ? placed : next)->stamp.line);
            placed = fits && !isnan(next->value) ? next : placed;
        }
        phorl_table_row(table, row)[column] = placed ? placed->value : NAN;
    }
    for (; series.passed < series.count; series.passed++)
        if (!isnan(series.at[series.passed].value))
            phorl_table_lose(table, lost, series.at[series.passed].stamp.line);
}

void phorl_table_place_sparse(phorl_table *table, double sample)
{
    for (int i = 0; i < table->schema->width; i++)
        if (table->present[i] && !phorl_table_is_dense(table, i))
            place_lab_values(table, i, sample);
}
