/* The sample instants of a log whose readings come at any time. They lie a sample apart from each
 * pass's first reading, and are left out where the whole log falls silent. */
#include "data/grid.h"

static const double most_values = 0x1p31;

/* Without log.max_gap, readings that are further apart than so many samples suggest a mistake. */
static const double most_samples_held = 4;

typedef struct planner {
    phorl_table *table;
    double sample;
    int count;
    phorl_series *timeline; /* [count] */
    int pacer_count;
    phorl_series *pacers; /* those that are read once a sample */
    phorl_pace busiest;

    /* The stretch of readings in hand. */
    phorl_stamp first, last;
    double origin, next; /* the instants are origin + next * sample, and on */
} planner;

static bool is_steady(const phorl_pace *pace)
{
    return pace->steady >= 0.9 && pace->forward >= 8;
}

/* The silence that says that something is missing. */
static double patience(const phorl_pace *pace, double sample)
{
    return fmax(is_steady(pace) ? 1.5 * pace->usual.mean : 3 * pace->long_step, 1.5 * sample);
}

/* A column that reports only its changes may be silent for as long as the log lives. So may a move
 * or a set point under log.max_gap. */
static double limit_of(const phorl_log_schema *schema, int index, const phorl_pace *pace)
{
    const phorl_column *column = &schema->columns[index];
    if (column->max_gap > 0)
        return column->max_gap;
    if (schema->max_gap > 0)
        return phorl_column_is_sensor(column) ? schema->max_gap : INFINITY;
    return pace && is_steady(pace) ? patience(pace, schema->sample_seconds) : INFINITY;
}

static phorl_status follow(planner *plan, const phorl_series *series, phorl_pace *pace,
                           phorl_error *error)
{
    PHORL_TRY(phorl_survey_pace(phorl_series_stamps(series), plan->sample, pace, error));
    plan->timeline[plan->count++] = *series;
    if (is_steady(pace) && fabs(pace->usual.mean / plan->sample - 1) <= PHORL_DRIFT_ALLOWED)
        plan->pacers[plan->pacer_count++] = *series;
    if (pace->forward > plan->busiest.forward)
        plan->busiest = *pace;
    return PHORL_OK;
}

static phorl_status follow_columns(planner *plan, const phorl_table *source, double *limits,
                                   phorl_error *error)
{
    for (int i = 0; i < source->schema->width; i++) {
        phorl_pace pace;
        bool followed = source->in_series && phorl_table_is_dense(source, i);
        if (followed)
            PHORL_TRY(follow(plan, &source->series[i], &pace, error));
        limits[i] = limit_of(source->schema, i, followed ? &pace : NULL);
    }
    return PHORL_OK;
}

static phorl_status choose_longest_hold(planner *plan, phorl_error *error)
{
    phorl_table *table = plan->table;
    const phorl_pace *pace = &plan->busiest;
    double given = table->schema->max_gap;
    if ((given == 0 && pace->median > most_samples_held * plan->sample) ||
        phorl_is_in_another_unit(table, pace))
        return phorl_refuse_spacing(table, pace, error);
    table->longest_hold = given > 0 ? given : patience(pace, plan->sample);
    return PHORL_OK;
}

/* Moves on to the next readings that have no long silence among them. False at the end. */
static bool next_stretch(planner *plan)
{
    const phorl_reading *reading = phorl_series_earliest(plan->timeline, plan->count);
    if (!reading)
        return false;
    if (isnan(plan->origin) || reading->stamp.episode != plan->first.episode)
        plan->origin = reading->stamp.time;
    plan->first = plan->last = reading->stamp;
    double slack = phorl_time_slack(plan->sample, plan->first.time), reached = NAN;
    plan->next = ceil((plan->first.time - slack - plan->origin) / plan->sample);
    while (reached != plan->last.time) {
        reached = plan->last.time;
        double until = reached + plan->table->longest_hold + slack;
        for (int i = 0; i < plan->count; i++)
            while ((reading = phorl_series_next(&plan->timeline[i], plan->first.episode, until)))
                plan->last = reading->stamp.time >= plan->last.time ? reading->stamp : plan->last;
    }
    return true;
}

static phorl_status check_size(planner *plan, phorl_error *error)
{
    double rows = 0;
    for (plan->origin = NAN; next_stretch(plan);)
        rows += (plan->last.time - plan->first.time) / plan->sample + 1;
    for (int i = 0; i < plan->count; i++)
        plan->timeline[i].passed = 0;
    if (!(rows * plan->table->schema->width <= most_values))
        return PHORL_REFUSE(error,
                            "%s: holding its values would make %.3g samples, past the limit of "
                            "2147483648 values; check sample_time, log.time_unit and log.max_gap",
                            plan->table->path, rows);
    return PHORL_OK;
}

/* Where a logger keeps to the sample time, the grid follows its jitter and drift, and waits for the
 * rest of its scan. Otherwise a reading that came a moment late would be a whole sample old. */
static double next_instant(planner *plan)
{
    double due = plan->origin + plan->next++ * plan->sample, reach = 0.25 * plan->sample;
    double instant = NAN;
    for (int i = 0; i < plan->pacer_count; i++) {
        const phorl_reading *reading = NULL, *latest = NULL;
        while ((reading = phorl_series_next(&plan->pacers[i], plan->first.episode, due + reach)))
            latest = reading;
        if (!latest || latest->stamp.episode != plan->first.episode ||
            latest->stamp.time < due - reach)
            continue;
        if (isnan(instant)) {
            plan->origin = due = latest->stamp.time;
            plan->next = 1;
        }
        instant = fmax(instant, latest->stamp.time);
    }
    return isnan(instant) ? due : instant;
}

static phorl_status add_stretch(planner *plan, phorl_error *error)
{
    phorl_table *table = plan->table;
    size_t first = table->rows;
    double end = plan->last.time + phorl_time_slack(plan->sample, plan->last.time);
    if (first > 0 && table->stamps[first - 1].episode == plan->first.episode)
        phorl_table_lose(table, PHORL_LOSS_GAP, plan->first.line);
    else if (plan->first.resumed)
        phorl_table_lose(table, PHORL_LOSS_BACKWARDS, plan->first.line);
    phorl_stamp stamp = {
        .line = plan->first.line, .episode = plan->first.episode, .resumed = plan->first.resumed};
    for (double before = -INFINITY; (stamp.time = next_instant(plan)) <= end && stamp.time > before;
         before = stamp.time)
        if (!phorl_table_add(table, stamp))
            return PHORL_OUT_OF_MEMORY(error);
    if (table->rows > first) {
        table->stamps[table->rows - 1].last = true;
        table->stamps[table->rows - 1].terminal = plan->last.terminal;
    }
    return PHORL_OK;
}

static phorl_status follow_rows(planner *plan, const phorl_table *source, phorl_series *rows,
                                phorl_error *error)
{
    for (size_t row = 0; row < source->rows; row++) {
        phorl_stamp stamp = source->stamps[row];
        stamp.unwanted = false;
        if (!isnan(stamp.time) && !phorl_series_add(rows, stamp, 0))
            return PHORL_OUT_OF_MEMORY(error);
    }
    phorl_pace pace;
    return follow(plan, rows, &pace, error);
}

static phorl_status add_instants(planner *plan, const phorl_table *source, phorl_series *rows,
                                 double *limits, phorl_error *error)
{
    PHORL_CHECK_MEMORY(&plan->table->arena, error);
    if (!source->in_series)
        PHORL_TRY(follow_rows(plan, source, rows, error));
    PHORL_TRY(follow_columns(plan, source, limits, error));
    PHORL_TRY(choose_longest_hold(plan, error));
    PHORL_TRY(check_size(plan, error));
    for (plan->origin = NAN; next_stretch(plan);)
        PHORL_TRY(add_stretch(plan, error));
    return PHORL_OK;
}

phorl_status phorl_table_lay_out(phorl_table *table, const phorl_table *source, double *limits,
                                 phorl_error *error)
{
    size_t width = (size_t)table->schema->width;
    planner plan = {.table = table,
                    .sample = table->schema->sample_seconds,
                    .timeline = PHORL_NEW(&table->arena, phorl_series, width),
                    .pacers = PHORL_NEW(&table->arena, phorl_series, width)};
    phorl_series rows = {0};
    phorl_status status = add_instants(&plan, source, &rows, limits, error);
    phorl_series_free(&rows);
    return status;
}
