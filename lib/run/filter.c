#include "run/filter.h"

#include "base/statistics.h"

#include <math.h>
#include <string.h>

/* In samples, from the time that a row is due. */
static const double TOO_EARLY = -0.4, BACKWARDS = -1.5, TOO_LATE = 0.5;

phorl_status phorl_filter_open(phorl_filter *filter, const phorl_run *run, phorl_error *error)
{
    const phorl_plant *plant = run->plant;
    *filter = (phorl_filter){.plant = plant, .schema = plant->schema, .began = NAN, .due = NAN};
    PHORL_TRY(phorl_controller_create(run, &filter->controller, error));
    int observations = plant->observation_count,
        labs = plant->gauge_count - phorl_measured_count(plant);
    int width = observations + plant->actions.count + labs;
    phorl_column *columns = filter->columns = PHORL_NEW(&filter->arena, phorl_column, width);
    filter->values = PHORL_NEW(&filter->arena, double, width);
    filter->action = PHORL_NEW(&filter->arena, double, plant->actions.count);
    filter->unsent = PHORL_NEW(&filter->arena, double, plant->actions.count);
    PHORL_CHECK_MEMORY(&filter->arena, error);
    for (int i = 0; i < observations; i++) {
        columns[i] = plant->schema.columns[plant->observed[i]];
        columns[i].need = PHORL_COLUMN_REQUIRED;
    }
    for (int i = 0; i < plant->actions.count; i++) {
        const char *name = phorl_arena_text(&filter->arena, "%s_applied",
                                            phorl_plant_name(plant, PHORL_ACTIONS, i));
        columns[observations + i] =
            (phorl_column){name, name, PHORL_COLUMN_ACTION, .need = PHORL_COLUMN_OPTIONAL};
    }
    for (int i = 1; i <= labs; i++) {
        columns[width - i] = plant->schema.columns[plant->gauges[plant->gauge_count - i]];
        columns[width - i].need = PHORL_COLUMN_OPTIONAL;
    }
    filter->schema.width = width;
    filter->schema.columns = columns;
    PHORL_CHECK_MEMORY(&filter->arena, error);
    return phorl_csv_start(&filter->csv, &filter->schema, &filter->arena, error);
}

/* A program that feeds the controller may well use the variables' names, and not the log's. */
phorl_status phorl_filter_header(phorl_filter *filter, const char *line, phorl_error *error)
{
    if (phorl_csv_try_header(&filter->csv, line) == 0)
        return phorl_csv_read_header(&filter->csv, line, error);
    phorl_status as_logged = phorl_csv_read_header(&filter->csv, line, error);
    for (int i = 0; i < filter->schema.width; i++)
        filter->columns[i].header = filter->columns[i].name;
    return phorl_csv_read_header(&filter->csv, line, NULL) == PHORL_OK ? PHORL_OK : as_logged;
}

/* Steps the controller with the row last split, or with no measurements. Whatever the row does not
 * report as applied is the last answer. */
static bool step(phorl_filter *filter, bool measured, double *action)
{
    double *applied = filter->values + filter->plant->observation_count;
    for (int i = 0; i < filter->schema.width; i++)
        filter->values[i] = measured ? phorl_csv_number(&filter->csv, i) : NAN;
    for (int i = 0; i < filter->plant->actions.count && filter->answered; i++)
        applied[i] = isfinite(applied[i]) ? applied[i] : filter->action[i];
    return phorl_controller_step(filter->controller, filter->values, applied, action);
}

/* They wait for the next sample, so a row that came early may bring one. */
static void take_lab_values(phorl_filter *filter)
{
    for (int i = filter->plant->observation_count + filter->plant->actions.count;
         i < filter->schema.width; i++)
        phorl_controller_lab(filter->controller, filter->columns[i].name,
                             phorl_csv_number(&filter->csv, i), NULL);
}

/* A gap clears the history, but time has passed and the actuators are where they were left. */
static void cross_gap(phorl_filter *filter, double late)
{
    for (long missed = lround(phorl_clamp(late, 1, PHORL_LONGEST_GAP)); missed > 0; missed--)
        step(filter, false, filter->unsent);
}

/* As in a log, an episode begins with a new label, or when time goes back to the last one's start.
 */
static void follow_episodes(phorl_filter *filter, double time)
{
    double period = filter->schema.sample_seconds;
    long episode = phorl_csv_episode(&filter->csv);
    bool rewound = time < filter->due + BACKWARDS * period && time < filter->began + period / 2;
    if (rewound || (episode >= 0 && episode != filter->episode)) {
        phorl_controller_reset(filter->controller);
        filter->answered = filter->early = false;
        filter->began = filter->due = NAN;
    }
    filter->episode = episode >= 0 ? episode : filter->episode;
    filter->began = isnan(filter->began) ? time : filter->began;
}

/* Says whether the row is a sample. Rows that come faster are passed over until one is due, and
 * then the samples keep to their own grid. */
static bool keep_time(phorl_filter *filter)
{
    double period = filter->schema.sample_seconds;
    double time = period > 0 ? phorl_csv_time(&filter->csv) : NAN;
    follow_episodes(filter, time);
    double late = (time - filter->due) / period;
    bool gap = late > TOO_LATE || late < BACKWARDS;
    bool on_grid = isnan(time) || (filter->early && !gap);
    if (gap)
        cross_gap(filter, late);
    filter->early = !gap && late < TOO_EARLY;
    if (!filter->early)
        filter->due = (on_grid ? filter->due : time) + period;
    return !filter->early;
}

bool phorl_filter_row(phorl_filter *filter, const char *line)
{
    if (phorl_filter_is_blank(line))
        return false;
    bool sound = phorl_csv_split(&filter->csv, line) == PHORL_ROW_SOUND;
    bool due = !sound || keep_time(filter);
    if (sound)
        take_lab_values(filter);
    else
        filter->due += filter->schema.sample_seconds;
    if (!due) {
        filter->reason = "the next sample is not due yet, so the last move is held";
        return true;
    }
    filter->known = step(filter, sound, filter->action);
    filter->answered = true;
    filter->reason =
        sound ? phorl_controller_reason(filter->controller) : "the row is empty or damaged";
    return true;
}

bool phorl_filter_is_blank(const char *line)
{
    return line[strspn(line, " \r\n")] == '\0';
}

void phorl_filter_close(phorl_filter *filter)
{
    phorl_controller_free(filter->controller);
    phorl_arena_free(&filter->arena);
}
