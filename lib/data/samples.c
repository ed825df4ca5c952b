/* From a reader's rows to samples. */
#include "data/grid.h"

static bool is_shifted(const phorl_table *table, int column)
{
    return table->present[column] && !table->is_clean && table->schema->columns[column].shift != 0;
}

/* The first column that is shifted by a part of a sample, or NULL. */
static const phorl_column *shifted_by_a_part(const phorl_table *table)
{
    for (int i = 0; i < table->schema->width; i++) {
        const phorl_column *column = &table->schema->columns[i];
        if (is_shifted(table, i) && column->shift != floor(column->shift) &&
            (phorl_table_is_dense(table, i) || !table->time_header))
            return column;
    }
    return NULL;
}

static bool asks_for_holding(const phorl_table *table)
{
    bool asks = table->schema->max_gap > 0 || shifted_by_a_part(table);
    for (int i = 0; i < table->schema->width; i++)
        asks |= table->present[i] && table->schema->columns[i].max_gap > 0;
    return asks;
}

static bool needs_holding(const phorl_table *table, const phorl_pace *pace)
{
    double sample = table->schema->sample_seconds;
    bool needs = asks_for_holding(table) || !phorl_pace_is_even(pace, sample);
    for (int i = 0; i < table->schema->width; i++)
        needs |= phorl_table_is_dense(table, i) && is_shifted(table, i) &&
                 pace->usual.mean < 0.75 * sample;
    return needs && sample > 0;
}

static phorl_clashes find_clashes(const phorl_table *table)
{
    phorl_clashes clashes = {0};
    size_t size = (size_t)table->schema->width * sizeof(double);
    for (size_t row = 1; row < table->rows; row++) {
        const phorl_stamp *stamp = &table->stamps[row];
        if (stamp->time == stamp[-1].time && stamp->episode == stamp[-1].episode &&
            !(stamp->aside || stamp[-1].aside || stamp->unwanted) &&
            memcmp(phorl_table_row(table, row), phorl_table_row(table, row - 1), size) != 0 &&
            clashes.count++ == 0)
            clashes.line = stamp->line;
    }
    return clashes;
}

static void finish_samples(phorl_table *table, double sample)
{
    phorl_table_place_sparse(table, sample);
    phorl_count_samples(phorl_table_stamps(table), sample);
}

static phorl_status hold_values(phorl_table *table, phorl_error *error)
{
    PHORL_TRY(phorl_table_hold(table, error));
    phorl_table_drop_unwanted(table);
    finish_samples(table, table->schema->sample_seconds);
    return PHORL_OK;
}

/* Under log.max_gap, rows of one time may well hold different columns. */
static phorl_status survey_rows(phorl_table *table, phorl_pace *pace, phorl_error *error)
{
    phorl_table_mark_rows(table);
    phorl_table_drop_twins(table);
    PHORL_TRY(
        phorl_survey_pace(phorl_table_stamps(table), table->schema->sample_seconds, pace, error));
    if (pace->repeats > 0 && table->schema->max_gap == 0)
        PHORL_TRY(phorl_table_check_clashes(table, find_clashes(table),
                                            pace->forward + pace->backward, error));
    if (pace->backward > pace->forward)
        phorl_table_reverse(table);
    return PHORL_OK;
}

static phorl_status sample_timed_rows(phorl_table *table, phorl_error *error)
{
    phorl_pace pace;
    PHORL_TRY(survey_rows(table, &pace, error));
    bool holds = needs_holding(table, &pace);
    if (!holds)
        phorl_table_drop_unwanted(table);
    phorl_number_passes(phorl_table_stamps(table), pace.usual.mean);
    PHORL_TRY(phorl_table_take_sparse(table, error));
    if (holds)
        return hold_values(table, error);
    double sample = 0;
    PHORL_TRY(phorl_table_pick_rows(table, &pace, &sample, error));
    finish_samples(table, sample);
    phorl_table_shift(table);
    return PHORL_OK;
}

static phorl_status sample_series(phorl_table *table, phorl_error *error)
{
    PHORL_TRY(phorl_table_order_series(table, error));
    if (!asks_for_holding(table) || table->schema->sample_seconds == 0)
        PHORL_TRY(phorl_table_pivot(table, error));
    if (!table->in_series)
        return sample_timed_rows(table, error);
    if (table->schema->sample_seconds == 0)
        return PHORL_REFUSE(error,
                            "%s: the columns are logged at different times, so the plant "
                            "file needs a sample_time",
                            table->path);
    return hold_values(table, error);
}

static phorl_status sample_untimed_rows(phorl_table *table, phorl_error *error)
{
    const phorl_column *between = shifted_by_a_part(table);
    if (between)
        return PHORL_REFUSE(error,
                            "%s has no time column, so '%s' can only be shifted by whole samples",
                            table->path, between->name);
    for (size_t row = 0; row < table->rows && !table->is_dataset; row++)
        table->stamps[row].time = (double)row;
    phorl_table_mark_rows(table);
    phorl_table_drop_unwanted(table);
    if (!table->is_dataset)
        phorl_count_samples(phorl_table_stamps(table), 1);
    phorl_table_shift(table);
    return PHORL_OK;
}

/* A dataset that phorl wrote has lost the columns that it was selected by. */
static phorl_status check_condition(phorl_table *table, phorl_error *error)
{
    for (int i = 0; table->keep && i < table->keep->count; i++) {
        int column = table->keep->columns[i];
        if (!table->present[column] && !table->is_clean)
            return PHORL_REFUSE(error, "%s has no '%s', which log.keep reads", table->path,
                                table->schema->columns[column].name);
        table->keep = table->present[column] ? table->keep : NULL;
    }
    return PHORL_OK;
}

phorl_status phorl_table_to_samples(phorl_table *table, phorl_error *error)
{
    PHORL_TRY(check_condition(table, error));
    phorl_table_screen(table);
    PHORL_TRY(table->in_series     ? sample_series(table, error)
              : table->time_header ? sample_timed_rows(table, error)
                                   : sample_untimed_rows(table, error));
    if (table->rows == 0 && table->losses[PHORL_LOSS_UNWANTED].count > 0)
        return PHORL_REFUSE(error, "%s: no row meets log.keep, which is '%s'", table->path,
                            table->schema->settings.keep);
    phorl_table_narrow(table);
    return PHORL_OK;
}
