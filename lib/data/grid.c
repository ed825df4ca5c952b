/* The samples among evenly spaced rows. */
#include "data/grid.h"

typedef struct grid {
    phorl_table *table;
    double sample, spacing;   /* seconds between grid instants, and between rows */
    double tolerance;         /* how far a row may be from its instant */
    bool every_row;           /* there is no sample time to hold the rows to */
    size_t rows;              /* placed so far, over the rows already passed */
    unsigned pass;            /* of the last row */
    double instant, previous; /* the times of the last grid row, and of the last row */
    bool broken;              /* something is missing since the last grid row */
    bool excused;             /* log.keep left out the rows after the last one */
    const double *inner;      /* the last row passed over since the last grid row, or NULL */
    double inner_count;
    double *sums; /* [width] over the rows passed over */
} grid;

static double spacing_for(const phorl_pace *pace, double sample)
{
    return sample / fmax(1, round(sample / pace->usual.mean));
}

static bool divides_sample(const phorl_pace *pace, double sample)
{
    double spacing = spacing_for(pace, sample);
    double uncertainty =
        fmin(2 * phorl_tally_sd(&pace->usual) / sqrt(pace->usual.count), 0.1 * spacing);
    return fabs(pace->usual.mean - spacing) <= PHORL_DRIFT_ALLOWED * spacing + uncertainty;
}

/* An even log may have gaps. A fast one must also have all its rows in most samples. */
bool phorl_pace_is_even(const phorl_pace *pace, double sample)
{
    if (pace->usual.count == 0 || sample == 0)
        return true;
    double rows_per_sample = round(sample / pace->usual.mean);
    double jitter = phorl_tally_sd(&pace->usual) / pace->usual.mean;
    if (pace->steady + pace->multiples < 0.7 || (jitter > 0.1 && !divides_sample(pace, sample)))
        return false;
    return rows_per_sample <= 1 || (jitter <= 0.15 && pace->short_gaps * rows_per_sample <= 0.3);
}

static bool is_serial(const phorl_table *table, const phorl_pace *pace)
{
    return table->bare_time && pace->earliest > 20000 && pace->latest < 80000 &&
           table->schema->sample_seconds > 1000 * pace->median;
}

phorl_status phorl_refuse_spacing(const phorl_table *table, const phorl_pace *pace,
                                  phorl_error *error)
{
    if (is_serial(table, pace))
        return PHORL_REFUSE(error,
                            "%s: '%s' looks like a spreadsheet's serial days; set log.time_unit to "
                            "d, or to s if it is in seconds",
                            table->path, table->time_header);
    return PHORL_REFUSE(error,
                        "%s: by '%s' the rows are %.6g s apart, but sample_time is %.6g s; make "
                        "sample_time a whole multiple of the spacing, %sset log.max_gap to hold "
                        "each value until the next, or set log.time to none to take each row as "
                        "one sample",
                        table->path, table->time_header, pace->usual.mean,
                        table->schema->sample_seconds,
                        table->bare_time ? "set log.time_unit to the column's unit (ms, s, min, "
                                           "h or d), "
                                         : "");
}

/* Numbers taken as seconds for want of a unit can pass for a fast log. They give themselves away
 * by never adding up to one sample, or by looking like a spreadsheet's days since 1900. */
bool phorl_is_in_another_unit(const phorl_table *table, const phorl_pace *pace)
{
    if (!table->bare_time || pace->usual.count == 0)
        return false;
    double rows_per_sample = round(table->schema->sample_seconds / pace->usual.mean);
    bool brief = (double)(pace->forward + pace->backward) < rows_per_sample &&
                 pace->latest - pace->earliest < table->schema->sample_seconds;
    return brief || is_serial(table, pace);
}

static phorl_status choose_grid(grid *to, const phorl_pace *pace, phorl_error *error)
{
    to->sample = to->table->schema->sample_seconds;
    to->every_row = to->sample == 0;
    if (pace->usual.count == 0) {
        to->spacing = to->sample = to->every_row ? 1 : to->sample;
        return PHORL_OK;
    }
    if (to->every_row)
        to->sample = pace->usual.mean;
    to->spacing = spacing_for(pace, to->sample);
    if (!divides_sample(pace, to->sample) || phorl_is_in_another_unit(to->table, pace))
        return phorl_refuse_spacing(to->table, pace, error);
    to->tolerance =
        phorl_clamp(4 * phorl_tally_sd(&pace->usual), 0.25 * to->spacing, 0.45 * to->spacing);
    to->tolerance = fmax(to->tolerance, PHORL_DRIFT_ALLOWED * to->sample);
    return PHORL_OK;
}

static void keep_row(grid *to, size_t row, bool joined)
{
    if (to->rows > 0)
        to->table->stamps[to->rows - 1].last = !joined;
    phorl_table_move_row(to->table, row, to->rows++);
}

/* The grid starts afresh from each of its rows. */
static void move_on(grid *to, size_t row, bool joined)
{
    to->instant = to->table->stamps[row].time;
    to->broken = false;
    to->inner = NULL;
    keep_row(to, row, joined);
}

/* Counts the row last passed over, whose action was held for `held` seconds. Means are summed as
 * changes from the grid row's value, so that a steady one comes out unchanged. */
static void add_inner_row(grid *to, double held)
{
    const phorl_log_schema *schema = to->table->schema;
    const double *first = phorl_table_row(to->table, to->rows - 1);
    to->inner_count = to->inner ? to->inner_count + 1 : 0;
    for (int i = 0; i < schema->width; i++) {
        phorl_blend blend = phorl_column_blend(&schema->columns[i]);
        if (!to->inner)
            to->sums[i] = 0;
        else if (blend == PHORL_BLEND_AFTER)
            to->sums[i] += (to->inner[i] - first[i]) * held;
        else if (blend != PHORL_BLEND_NONE)
            to->sums[i] += to->inner[i];
    }
}

static void close_interval(grid *to, size_t row)
{
    const phorl_log_schema *schema = to->table->schema;
    double *first = phorl_table_row(to->table, to->rows - 1),
           *end = phorl_table_row(to->table, row);
    double time = to->table->stamps[row].time;
    add_inner_row(to, time - to->previous);
    for (int i = 0; i < schema->width; i++) {
        phorl_blend blend = phorl_column_blend(&schema->columns[i]);
        if (blend == PHORL_BLEND_AFTER)
            first[i] += to->sums[i] / (time - to->instant);
        else if (blend == PHORL_BLEND_SUM)
            first[i] += to->sums[i];
        else if (blend == PHORL_BLEND_BEFORE)
            end[i] = (end[i] + to->sums[i]) / (to->inner_count + 1);
    }
}

/* The time of the next row in the same pass, or NaN. */
static double following_time(const phorl_table *table, size_t row)
{
    const phorl_stamp *stamp = &table->stamps[row];
    return row + 1 < table->rows && stamp[1].episode == stamp->episode ? stamp[1].time : NAN;
}

static bool is_next_instant(const grid *to, size_t row)
{
    double target = to->instant + to->sample, off = to->table->stamps[row].time - target;
    if (to->every_row)
        return off < 0.5 * to->sample;
    return fabs(off) <= to->tolerance &&
           !(off < 0 && fabs(following_time(to->table, row) - target) < -off);
}

static bool is_on_a_later_instant(const grid *to, double since)
{
    return fabs(since - fmax(1, round(since / to->sample)) * to->sample) <= 0.501 * to->spacing;
}

static void place_later_row(grid *to, size_t row)
{
    phorl_stamp stamp = to->table->stamps[row];
    double since = stamp.time - to->instant;
    bool next = is_next_instant(to, row), overdue = !next && since > to->sample + to->tolerance;
    if (!to->broken && (overdue || stamp.time - to->previous >= 1.5 * to->spacing)) {
        if (!to->excused)
            phorl_table_lose(to->table, PHORL_LOSS_GAP, stamp.line);
        to->broken = true;
    }
    if (next && to->inner && !to->broken)
        close_interval(to, row);
    if (next || (overdue && is_on_a_later_instant(to, since))) {
        move_on(to, row, !to->broken);
        return;
    }
    phorl_table_drop(to->table, PHORL_LOSS_BETWEEN, stamp);
    add_inner_row(to, stamp.time - to->previous);
    to->inner = phorl_table_row(to->table, row);
}

static void place_timed_row(grid *to, size_t row)
{
    phorl_stamp stamp = to->table->stamps[row];
    if (isnan(to->previous) || stamp.episode != to->pass) {
        if (stamp.resumed)
            phorl_table_lose(to->table, PHORL_LOSS_BACKWARDS, stamp.line);
        move_on(to, row, false);
    } else {
        place_later_row(to, row);
    }
    to->pass = stamp.episode;
    to->previous = stamp.time;
    to->excused = stamp.last;
}

static void place_rows(grid *to)
{
    phorl_table *table = to->table;
    for (size_t row = 0; row < table->rows; row++) {
        phorl_stamp stamp = table->stamps[row];
        if (following_time(table, row) == stamp.time) {
            phorl_table_drop(table, PHORL_LOSS_REPEATED, stamp);
        } else if (!isnan(stamp.time)) {
            place_timed_row(to, row);
        } else if (to->spacing == to->sample) {
            to->broken = true;
            keep_row(to, row, false);
        }
    }
    table->rows = to->rows;
}

phorl_status phorl_table_pick_rows(phorl_table *table, const phorl_pace *pace, double *sample,
                                   phorl_error *error)
{
    grid to = {.table = table,
               .previous = NAN,
               .sums = PHORL_NEW(&table->arena, double, (size_t)table->schema->width)};
    PHORL_CHECK_MEMORY(&table->arena, error);
    PHORL_TRY(choose_grid(&to, pace, error));
    table->spacing = to.spacing;
    *sample = to.sample;
    place_rows(&to);
    return PHORL_OK;
}
