/* From time stamps to the sample grid. */
#include "data/table.h"

#include "base/random.h"
#include "base/statistics.h"

#include <math.h>
#include <string.h>

enum { MOST_STEPS_SURVEYED = 1 << 16 };

/* How far a logger's mean spacing may be from what sample_time asks, as a share of it. */
static const double drift_allowed = 0.03;

/* The steps in time from row to row, within episodes. */
typedef struct survey {
    size_t forward, backward, clashes; /* a clash is one time with two sets of values */
    size_t clash_line;
    double earliest, latest;
    size_t count;
    double *sizes; /* [count] a fair sample of the steps that are not zero */
} survey;

typedef struct grid {
    phorl_table *table;
    double sample, spacing; /* seconds between grid instants, and between rows */
    double tolerance;       /* how far a row may be from its instant */
    bool every_row;         /* there is no sample time to hold the rows to */
    size_t rows;            /* placed so far, over the rows already passed */
    unsigned episode, label;
    double began, instant, previous; /* the times of the episode, the last grid row, the last row */
    double index;                    /* of the last grid row, in its episode */
    bool broken;                     /* something is missing since the last grid row */
    const double *inner;             /* the last row passed over since then, or NULL */
    double *sums;                    /* [width] over the rows passed over */
} grid;

static void survey_step(const phorl_table *table, size_t before, size_t row, survey *steps,
                        phorl_random *random)
{
    double step = table->stamps[row].time - table->stamps[before].time;
    if (step == 0) {
        size_t size = (size_t)table->schema->width * sizeof(double);
        if (memcmp(phorl_table_row(table, row), phorl_table_row(table, before), size) != 0 &&
            steps->clashes++ == 0)
            steps->clash_line = table->stamps[row].line;
        return;
    }
    ++*(step > 0 ? &steps->forward : &steps->backward);
    size_t slot = steps->count < MOST_STEPS_SURVEYED
                      ? steps->count++
                      : phorl_random_below(random, steps->forward + steps->backward);
    if (slot < MOST_STEPS_SURVEYED)
        steps->sizes[slot] = fabs(step) / (double)(row - before);
}

static void survey_steps(const phorl_table *table, survey *steps)
{
    phorl_random random = phorl_random_stream(0, "steps", 0);
    size_t before = SIZE_MAX;
    for (size_t row = 0; row < table->rows; row++) {
        if (isnan(table->stamps[row].time))
            continue;
        steps->earliest = PHORL_MIN(steps->earliest, table->stamps[row].time);
        steps->latest = PHORL_MAX(steps->latest, table->stamps[row].time);
        if (before != SIZE_MAX && table->stamps[before].episode == table->stamps[row].episode)
            survey_step(table, before, row, steps, &random);
        before = row;
    }
}

static void reverse_rows(phorl_table *table)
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

static phorl_tally tally_near(const survey *steps, double centre, double share)
{
    phorl_tally near = {0};
    for (size_t i = 0; i < steps->count; i++)
        if (fabs(steps->sizes[i] - centre) < share * centre)
            phorl_tally_add(&near, steps->sizes[i]);
    return near;
}

/* The usual steps: those of one sample if they are common, else those around the median. */
static phorl_tally usual_steps(const survey *steps, double sample)
{
    phorl_tally exact = tally_near(steps, sample, drift_allowed);
    phorl_tally middle = tally_near(steps, phorl_quantile(steps->sizes, steps->count, 0.499), 0.45);
    bool common = 3 * exact.count >= (double)steps->count;
    return common && fabs(middle.mean - sample) > drift_allowed * sample ? exact : middle;
}

static phorl_status refuse_spacing(const phorl_table *table, double spacing, phorl_error *error)
{
    return PHORL_REFUSE(error,
                        "%s: by '%s' the rows are %.6g s apart, but sample_time is %.6g s; make "
                        "sample_time a whole multiple of the spacing, %sor set log.time to none to "
                        "take each row as one sample",
                        table->path, table->time_header, spacing, table->schema->sample_seconds,
                        table->numeric_time ? "set log.time_unit to the column's unit (ms, s, min, "
                                              "h or d), "
                                            : "");
}

/* Numbers taken as seconds for want of a unit can pass for a fast log. They give themselves away
 * by never adding up to one sample, or by looking like a spreadsheet's days since 1900. */
static bool is_in_another_unit(const grid *to, const survey *steps)
{
    const phorl_table *table = to->table;
    if (!table->numeric_time || table->schema->settings.time_unit)
        return false;
    double rows_per_sample = round(to->sample / to->spacing);
    bool serial = steps->earliest > 20000 && steps->latest < 80000 && rows_per_sample > 1000;
    return serial || (double)(steps->forward + steps->backward) < rows_per_sample;
}

static phorl_status choose_grid(grid *to, const survey *steps, phorl_error *error)
{
    to->sample = to->table->schema->sample_seconds;
    to->every_row = to->sample == 0;
    if (steps->count == 0) {
        to->spacing = to->sample = to->every_row ? 1 : to->sample;
        return PHORL_OK;
    }
    phorl_tally usual = usual_steps(steps, to->sample);
    double jitter = phorl_tally_sd(&usual);
    if (to->every_row)
        to->sample = usual.mean;
    to->spacing = to->sample / fmax(1, round(to->sample / usual.mean));
    double uncertainty = fmin(2 * jitter / sqrt(usual.count), 0.1 * to->spacing);
    if (!(fabs(usual.mean - to->spacing) <= drift_allowed * to->spacing + uncertainty) ||
        is_in_another_unit(to, steps))
        return refuse_spacing(to->table, usual.mean, error);
    to->tolerance = phorl_clamp(4 * jitter, 0.25 * to->spacing, 0.45 * to->spacing);
    to->tolerance = fmax(to->tolerance, drift_allowed * to->sample);
    return PHORL_OK;
}

static void keep_row(grid *to, size_t row, double index, bool joined)
{
    phorl_table *table = to->table;
    if (to->rows > 0 && !joined)
        table->stamps[to->rows - 1].last = true;
    if (to->rows < row)
        memcpy(phorl_table_row(table, to->rows), phorl_table_row(table, row),
               (size_t)table->schema->width * sizeof(double));
    phorl_stamp stamp = table->stamps[row];
    stamp.time = phorl_clamp(index, 0, 0x1p53);
    stamp.episode = to->episode;
    table->stamps[to->rows++] = stamp;
}

/* The grid starts afresh from each of its rows, so a logger's drift never adds up. */
static void move_on(grid *to, size_t row, double index, bool joined)
{
    to->instant = to->table->stamps[row].time;
    to->index = index;
    to->broken = false;
    to->inner = NULL;
    keep_row(to, row, index, joined);
}

/* Counts the row last passed over, whose action was held for `held` seconds. Actions are summed as
 * changes from the grid row's, so that a steady one comes out unchanged. */
static void add_inner_row(grid *to, double held)
{
    const phorl_log_schema *schema = to->table->schema;
    const double *first = phorl_table_row(to->table, to->rows - 1);
    for (int i = 0; i < schema->width; i++)
        if (!to->inner)
            to->sums[i] = 0;
        else if (schema->columns[i].role == PHORL_COLUMN_ACTION)
            to->sums[i] += (to->inner[i] - first[i]) * held;
        else if (schema->columns[i].role == PHORL_COLUMN_REWARD)
            to->sums[i] += to->inner[i];
}

static void close_interval(grid *to, double time)
{
    const phorl_log_schema *schema = to->table->schema;
    double *first = phorl_table_row(to->table, to->rows - 1);
    add_inner_row(to, time - to->previous);
    for (int i = 0; i < schema->width; i++)
        if (schema->columns[i].role == PHORL_COLUMN_ACTION)
            first[i] += to->sums[i] / (time - to->instant);
        else if (schema->columns[i].role == PHORL_COLUMN_REWARD)
            first[i] += to->sums[i];
}

/* The time of the next row in the same episode, or NaN. */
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

static void place_later_row(grid *to, size_t row)
{
    phorl_stamp stamp = to->table->stamps[row];
    double since = stamp.time - to->instant, samples = fmax(1, round(since / to->sample));
    bool next = is_next_instant(to, row), overdue = !next && since > to->sample + to->tolerance;
    if (!to->broken && (overdue || stamp.time - to->previous >= 1.5 * to->spacing)) {
        phorl_table_lose(to->table, PHORL_LOSS_GAP, stamp.line);
        to->broken = true;
    }
    if (next && to->inner && !to->broken)
        close_interval(to, stamp.time);
    if (next || (overdue && fabs(since - samples * to->sample) <= 0.501 * to->spacing)) {
        move_on(to, row, to->index + samples, !to->broken);
        return;
    }
    phorl_table_lose(to->table, PHORL_LOSS_BETWEEN, stamp.line);
    add_inner_row(to, stamp.time - to->previous);
    to->inner = phorl_table_row(to->table, row);
}

/* Time that goes back to where the episode began starts another, with or without a new label. */
static void place_timed_row(grid *to, size_t row)
{
    phorl_stamp stamp = to->table->stamps[row];
    bool first = isnan(to->previous), back = stamp.time < to->previous;
    if (first || stamp.episode != to->label || (back && stamp.time < to->began + to->spacing / 2)) {
        to->episode += !first;
        to->label = stamp.episode;
        to->began = stamp.time;
        move_on(to, row, 0, false);
    } else if (back) {
        phorl_table_lose(to->table, PHORL_LOSS_BACKWARDS, stamp.line);
        move_on(to, row, to->index + round((stamp.time - to->instant) / to->sample), false);
    } else {
        place_later_row(to, row);
    }
    to->previous = stamp.time;
}

static void place_rows(grid *to)
{
    phorl_table *table = to->table;
    for (size_t row = 0; row < table->rows; row++) {
        phorl_stamp stamp = table->stamps[row];
        if (following_time(table, row) == stamp.time) {
            phorl_table_lose(table, PHORL_LOSS_REPEATED, stamp.line);
        } else if (!isnan(stamp.time)) {
            place_timed_row(to, row);
        } else if (to->spacing == to->sample) {
            to->broken = true;
            keep_row(to, row, isnan(to->previous) ? 0 : to->index + 1, false);
        }
    }
    table->rows = to->rows;
}

phorl_status phorl_table_resample(phorl_table *table, phorl_error *error)
{
    survey steps = {.earliest = INFINITY,
                    .latest = -INFINITY,
                    .sizes = PHORL_NEW(&table->arena, double, MOST_STEPS_SURVEYED)};
    grid to = {.table = table,
               .previous = NAN,
               .sums = PHORL_NEW(&table->arena, double, (size_t)table->schema->width)};
    PHORL_CHECK_MEMORY(&table->arena, error);
    survey_steps(table, &steps);
    if (steps.clashes > 2 && 3 * steps.clashes > 2 * (steps.forward + steps.backward))
        return PHORL_REFUSE(error,
                            "%s:%zu: '%s' stays the same while the values change, here and on %zu "
                            "more rows; save the times with more digits, or set log.time to none "
                            "to take each row as one sample",
                            table->path, steps.clash_line, table->time_header, steps.clashes - 1);
    PHORL_TRY(choose_grid(&to, &steps, error));
    table->spacing = to.spacing;
    if (steps.backward > steps.forward)
        reverse_rows(table);
    place_rows(&to);
    return PHORL_OK;
}
