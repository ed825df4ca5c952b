#include "run/filter.h"

#include <math.h>

phorl_status phorl_filter_open(phorl_filter *filter, const phorl_run *run, phorl_error *error)
{
    const phorl_plant *plant = run->plant;
    *filter = (phorl_filter){.plant = plant, .schema = plant->schema, .due = NAN};
    PHORL_TRY(phorl_controller_create(run, &filter->controller, error));
    int observations = plant->observation_count, width = observations + plant->actions.count;
    phorl_column *columns = PHORL_NEW(&filter->arena, phorl_column, width);
    filter->values = PHORL_NEW(&filter->arena, double, width);
    filter->action = PHORL_NEW(&filter->arena, double, plant->actions.count);
    PHORL_CHECK_MEMORY(&filter->arena, error);
    for (int i = 0; i < observations; i++) {
        columns[i] = plant->schema.columns[plant->observed[i]];
        columns[i].need = PHORL_COLUMN_REQUIRED;
    }
    for (int i = 0; i < plant->actions.count; i++) {
        const char *name = phorl_arena_text(&filter->arena, "%s_applied",
                                            phorl_plant_name(plant, PHORL_ACTIONS, i));
        columns[observations + i] =
            (phorl_column){name, name, PHORL_COLUMN_ACTION, PHORL_COLUMN_OPTIONAL};
    }
    filter->schema.width = width;
    filter->schema.columns = columns;
    PHORL_CHECK_MEMORY(&filter->arena, error);
    return phorl_csv_start(&filter->csv, &filter->schema, &filter->arena, error);
}

phorl_status phorl_filter_header(phorl_filter *filter, const char *line, phorl_error *error)
{
    if (phorl_csv_try_header(&filter->csv, line) == 0)
        return phorl_csv_read_header(&filter->csv, line, error);
    /* A program that feeds the controller may well use the variables' names, and not the log's. */
    phorl_status as_logged = phorl_csv_read_header(&filter->csv, line, error);
    for (int i = 0; i < filter->schema.width; i++)
        ((phorl_column *)filter->schema.columns)[i].header = filter->schema.columns[i].name;
    return phorl_csv_read_header(&filter->csv, line, NULL) == PHORL_OK ? PHORL_OK : as_logged;
}

/* Says whether the row is the next sample. A new episode, a gap or a step back in time starts
 * afresh; rows that come faster than the samples are passed over until one is due. */
static bool keep_time(phorl_filter *filter)
{
    double period = filter->schema.sample_seconds,
           time = period > 0 ? phorl_csv_time(&filter->csv) : NAN;
    long episode = phorl_csv_episode(&filter->csv);
    double late = (time - filter->due) / period;
    bool afresh = (episode >= 0 && episode != filter->episode) || late > 0.5 || late < -1.5;
    bool was_early = filter->early;
    filter->early = !afresh && late < -0.4;
    if (afresh)
        phorl_controller_reset(filter->controller);
    filter->episode = episode >= 0 ? episode : filter->episode;
    if (!filter->early)
        filter->due = (isnan(time) || (was_early && !afresh) ? filter->due : time) + period;
    return !filter->early;
}

bool phorl_filter_row(phorl_filter *filter, const char *line)
{
    if (line[strspn(line, " \r\n")] == '\0')
        return false;
    bool sound = phorl_csv_split(&filter->csv, line) == PHORL_ROW_SOUND;
    if (!sound) {
        filter->due += filter->schema.sample_seconds;
    } else if (!keep_time(filter)) {
        filter->reason = "the next sample is not due yet, so the last move is held";
        return true;
    }
    for (int i = 0; i < filter->schema.width; i++)
        filter->values[i] = sound ? phorl_csv_number(&filter->csv, i) : NAN;
    filter->known =
        phorl_controller_step(filter->controller, filter->values,
                              filter->values + filter->plant->observation_count, filter->action);
    filter->reason =
        sound ? phorl_controller_reason(filter->controller) : "the row is empty or damaged";
    return true;
}

void phorl_filter_close(phorl_filter *filter)
{
    phorl_controller_free(filter->controller);
    phorl_arena_free(&filter->arena);
}
