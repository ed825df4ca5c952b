/* Between rows and series: for the long form, for joined files and for lab values. */
#include "data/grid.h"

enum { HOUR = 3600, MOST_CLOCK_CHANGES = 256 };

phorl_status phorl_table_take_column(const phorl_table *table, int column, phorl_series *series,
                                     phorl_error *error)
{
    const phorl_column *logged = &table->schema->columns[column];
    bool sparse = phorl_column_is_sparse(logged), damaged = false;
    bool holds = table->schema->max_gap > 0 || logged->max_gap > 0;
    double held = phorl_flawed(PHORL_FLAW_SILENT), time = NAN;
    for (size_t row = 0; row < table->rows; row++) {
        phorl_stamp stamp = table->stamps[row];
        stamp.time = time = isnan(stamp.time) ? time : stamp.time;
        double value = phorl_table_row(table, row)[column];
        if (stamp.adrift)
            value = phorl_flawed(PHORL_FLAW_DAMAGE);
        bool silent = holds && phorl_is_empty(value);
        if (sparse ? isnan(value) : (silent && !damaged) || stamp.aside)
            continue;
        damaged = stamp.adrift;
        held = silent || damaged ? held : value;
        if (!phorl_series_add(series, stamp, silent ? held : value))
            return PHORL_OUT_OF_MEMORY(error);
    }
    return PHORL_OK;
}

phorl_status phorl_table_take_sparse(phorl_table *table, phorl_error *error)
{
    bool any = false;
    for (int i = 0; i < table->schema->width; i++)
        if (table->present[i] && !phorl_table_is_dense(table, i)) {
            PHORL_TRY(phorl_table_take_column(table, i, &table->series[i], error));
            phorl_series_sort(&table->series[i]);
            any = true;
        }
    if (!any)
        return PHORL_OK;
    size_t kept = 0;
    for (size_t row = 0; row < table->rows; row++)
        if (!table->stamps[row].aside)
            phorl_table_move_row(table, row, kept++);
    table->rows_merged += table->rows - kept;
    table->rows = kept;
    return PHORL_OK;
}

static void join_losses(phorl_table *whole, const phorl_table *part)
{
    for (int kind = 0; kind < phorl_loss_of(whole->schema->width, 0); kind++) {
        phorl_loss *sum = &whole->losses[kind], loss = part->losses[kind];
        if (sum->count == 0 && loss.count > 0)
            sum->line = whole->lines + loss.line;
        if (sum->cell.line == 0 && loss.cell.line > 0) {
            sum->cell = loss.cell;
            sum->cell.line += whole->lines;
        }
        sum->count += loss.count;
        sum->rows += loss.rows;
    }
}

static phorl_status join_column(phorl_table *whole, phorl_table *part, int column,
                                phorl_error *error)
{
    phorl_series *series = &part->series[column];
    if (!part->in_series)
        PHORL_TRY(phorl_table_take_column(part, column, series, error));
    whole->present[column] = true;
    for (size_t i = 0; i < series->count; i++) {
        series->at[i].stamp.line += (uint32_t)whole->lines;
        series->at[i].stamp.aside = series->at[i].stamp.unwanted = false;
        if (!phorl_series_add(&whole->series[column], series->at[i].stamp, series->at[i].value))
            return PHORL_OUT_OF_MEMORY(error);
    }
    phorl_series_free(series);
    return PHORL_OK;
}

static void join_findings(phorl_table *whole, const phorl_table *part)
{
    whole->time_header = phorl_arena_text(&whole->arena, "%s", part->time_header);
    whole->has_headers = whole->in_series = true;
    whole->has_labels = part->has_labels;
    whole->numeric_time |= part->numeric_time;
    whole->bare_time |= part->bare_time;
    whole->keep = part->keep ? whole->keep : NULL;
    whole->rows_read += part->rows_read;
    whole->lines += part->lines;
    whole->record->first_lines[++whole->record->count] = whole->lines;
}

phorl_status phorl_table_join(phorl_table *whole, phorl_table *part, phorl_error *error)
{
    if (whole->record->count > 0 && whole->has_labels != part->has_labels)
        return PHORL_REFUSE(error,
                            "only one of %s and %s has an episode column; give it in every joined "
                            "file, or set log.episode to none",
                            whole->path, part->path);
    bool selects = part->keep != NULL;
    for (int i = 0; selects && i < part->keep->count; i++)
        selects = part->present[part->keep->columns[i]];
    if (selects) {
        phorl_table_mark_rows(part);
        phorl_table_drop_twins(part);
    }
    for (int i = 0; i < whole->schema->width; i++)
        if (part->present[i])
            PHORL_TRY(join_column(whole, part, i, error));
    join_losses(whole, part);
    join_findings(whole, part);
    PHORL_CHECK_MEMORY(&whole->arena, error);
    return PHORL_OK;
}

/* Finds the direction of time from all the series, and turns them round if it is backwards. */
static phorl_status orient_series(phorl_table *table, phorl_error *error)
{
    size_t forward = 0, backward = 0;
    for (int i = 0; i < table->schema->width; i++) {
        phorl_pace pace;
        PHORL_TRY(phorl_survey_pace(phorl_series_stamps(&table->series[i]), 0, &pace, error));
        forward += pace.forward;
        backward += pace.backward;
    }
    for (int i = 0; i < table->schema->width; i++) {
        phorl_series *series = &table->series[i];
        if (backward > 3 * forward) {
            phorl_series_reverse(series);
            for (size_t k = 0; k < series->count; k++)
                series->at[k].stamp.episode =
                    ((1U << PHORL_EPISODE_BITS) - 1) ^ series->at[k].stamp.episode;
        }
        phorl_series_fill_times(series);
    }
    return PHORL_OK;
}

/* The places at which time steps back in one series or another. */
typedef struct folds {
    bool shared; /* every series has as many, and few */
    int count;   /* of those that look like a change of the clocks */
    const phorl_reading *after[MOST_CLOCK_CHANGES];
} folds;

static size_t find_folds(const phorl_series *series, folds *found)
{
    size_t count = 0;
    int known = found->count;
    for (const phorl_reading *at = series->at, *end = at + series->count; at && ++at < end;) {
        double back =
            at->stamp.episode == at[-1].stamp.episode ? at[-1].stamp.time - at->stamp.time : 0;
        count += back > 0;
        if (back > 0.5 * HOUR && back < HOUR && found->count < MOST_CLOCK_CHANGES)
            found->after[found->count++] = at;
    }
    if (4 * count > series->count) {
        found->count = known;
        found->shared = false;
    }
    return count;
}

static folds survey_folds(const phorl_table *table)
{
    folds found = {.shared = !table->has_labels && !table->record};
    size_t each = SIZE_MAX;
    for (int i = 0; i < table->schema->width; i++) {
        if (table->series[i].count == 0)
            continue;
        size_t count = find_folds(&table->series[i], &found);
        found.shared &= each == SIZE_MAX || count == each;
        each = count;
    }
    return found;
}

/* Sorting would interleave the two readings of an hour that came twice. */
static void spoil_fold(phorl_table *table, const phorl_reading *after)
{
    const phorl_stamp from = after->stamp, to = after[-1].stamp;
    phorl_table_lose(table, PHORL_LOSS_BACKWARDS, from.line);
    for (int i = 0; i < table->schema->width; i++)
        for (size_t k = 0; k < table->series[i].count; k++) {
            phorl_reading *reading = &table->series[i].at[k];
            if (reading->stamp.episode == from.episode && reading->stamp.time >= from.time &&
                reading->stamp.time <= to.time)
                reading->value = phorl_flawed(PHORL_FLAW_SILENT);
        }
}

phorl_status phorl_table_check_clashes(const phorl_table *table, phorl_clashes clashes,
                                       size_t steps, phorl_error *error)
{
    if (clashes.count <= 2 || 3 * clashes.count <= 2 * steps)
        return PHORL_OK;
    const char *path = phorl_table_locate(table, &clashes.line);
    return PHORL_REFUSE(error,
                        "%s:%zu: '%s' stays the same while the values change, here and on %zu "
                        "more rows; save the times with more digits, %s",
                        path, clashes.line, table->time_header, clashes.count - 1,
                        table->in_series ? "or name the column that tells such rows apart in "
                                           "log.episode or log.keep"
                                         : "choose among such rows with log.keep, or set log.time "
                                           "to none to take each row as one sample");
}

phorl_status phorl_table_order_series(phorl_table *table, phorl_error *error)
{
    double sample = table->schema->sample_seconds;
    PHORL_TRY(orient_series(table, error));
    folds found = survey_folds(table);
    for (int i = 0; i < found.count && !found.shared && !table->numeric_time; i++)
        if (!isnan(found.after[i]->value))
            spoil_fold(table, found.after[i]);
    for (int i = 0; i < table->schema->width; i++) {
        phorl_series *series = &table->series[i];
        if (found.shared)
            phorl_number_passes(phorl_series_stamps(series), sample);
        else
            phorl_series_sort(series);
        phorl_clashes clashes = phorl_series_drop_repeats(series, sample);
        if (phorl_table_is_dense(table, i) && table->schema->max_gap == 0)
            PHORL_TRY(phorl_table_check_clashes(table, clashes, series->count, error));
    }
    return PHORL_OK;
}

/* Takes from each series a reading within the window, and stamps the row with the latest time. */
static bool add_scan(phorl_table *table, phorl_series *cursors, phorl_stamp stamp, double window)
{
    double *row = phorl_table_add(table, stamp), until = stamp.time + window;
    if (!row)
        return false;
    phorl_stamp *own = &table->stamps[table->rows - 1];
    for (int i = 0; i < table->schema->width; i++) {
        const phorl_reading *reading = phorl_series_next(&cursors[i], stamp.episode, until);
        if (!phorl_table_is_dense(table, i))
            continue;
        row[i] = reading ? reading->value : phorl_flawed(PHORL_FLAW_SILENT);
        if (reading && reading->stamp.time > own->time)
            own->time = reading->stamp.time;
        if (reading && isnan(row[i]))
            own->line = reading->stamp.line;
    }
    return true;
}

/* The earliest reading to come. Damage needs no row, since it shows as a reading that is missing.
 */
static const phorl_reading *next_sound(phorl_series *cursors, int count)
{
    for (int i = 0; i < count; i++)
        for (const phorl_reading *next;
             (next = phorl_series_peek(&cursors[i])) && next->stamp.adrift;)
            cursors[i].passed++;
    return phorl_series_earliest(cursors, count);
}

static phorl_status add_scans(phorl_table *table, phorl_series *cursors, size_t most, double window,
                              phorl_error *error)
{
    const phorl_reading *first = NULL;
    while ((first = next_sound(cursors, table->schema->width)) && table->rows < most)
        if (!add_scan(table, cursors, first->stamp, window))
            return PHORL_OUT_OF_MEMORY(error);
    table->in_series = first != NULL;
    table->rows = first ? 0 : table->rows;
    return PHORL_OK;
}

phorl_status phorl_table_pivot(phorl_table *table, phorl_error *error)
{
    double sample = table->schema->sample_seconds;
    phorl_series *cursors = PHORL_NEW(&table->arena, phorl_series, (size_t)table->schema->width);
    PHORL_CHECK_MEMORY(&table->arena, error);
    const phorl_series *shortest = NULL;
    for (int i = 0; i < table->schema->width; i++)
        if (phorl_table_is_dense(table, i)) {
            cursors[i] = table->series[i];
            shortest = !shortest || cursors[i].count < shortest->count ? &cursors[i] : shortest;
        }
    if (!shortest)
        return PHORL_REFUSE(error, "%s has none of the plant's measurements", table->path);
    phorl_pace pace;
    PHORL_TRY(phorl_survey_pace(phorl_series_stamps(shortest), sample, &pace, error));
    double window = 0.25 * (sample > 0 ? fmin(pace.median, sample) : pace.median);
    PHORL_TRY(add_scans(table, cursors, shortest->count + shortest->count / 8 + 1, window, error));
    if (table->in_series)
        return PHORL_OK;
    for (int i = 0; i < table->schema->width; i++)
        if (phorl_table_is_dense(table, i))
            phorl_series_free(&table->series[i]);
    phorl_table_balance(table);
    return PHORL_OK;
}
