#include "run/advice.h"

#include "run/filter.h"

phorl_status phorl_adviser_open(phorl_adviser *a, const phorl_run *run, phorl_log *log,
                                phorl_error *error)
{
    const phorl_plant *plant = run->plant;
    *a = (phorl_adviser){.plant = plant, .log = log};
    PHORL_TRY(phorl_controller_create(run, &a->controller, error));
    PHORL_TRY(phorl_check_log(plant, log, error));
    phorl_fill_setpoints(plant, log);
    a->observation = PHORL_NEW(&a->arena, double, plant->observation_count);
    a->nothing = PHORL_NEW(&a->arena, double, plant->observation_count);
    a->action = PHORL_NEW(&a->arena, double, plant->actions.count);
    PHORL_CHECK_MEMORY(&a->arena, error);
    for (int i = 0; i < plant->observation_count; i++)
        a->nothing[i] = NAN;
    return PHORL_OK;
}

/* A new episode starts afresh, and the samples that the log lacks pass without measurements. */
static void enter(phorl_adviser *a, const phorl_segment *segment)
{
    if (segment == a->log->segments || segment[-1].episode != segment->episode) {
        phorl_controller_reset(a->controller);
        a->logged = NULL;
        a->samples = 0;
    }
    for (size_t end = PHORL_MIN(segment->start, a->samples + PHORL_LONGEST_GAP); a->samples < end;
         a->samples++)
        phorl_controller_step(a->controller, a->nothing, a->logged, a->action);
    a->samples = segment->start;
}

bool phorl_adviser_next(phorl_adviser *a)
{
    const phorl_plant *plant = a->plant;
    if (a->row == a->log->rows)
        return false;
    if (a->segment < a->log->segment_count && a->log->segments[a->segment].first == a->row)
        enter(a, &a->log->segments[a->segment++]);
    const double *row = phorl_log_row(a->log, a->row++);
    for (int i = 0; i < plant->observation_count; i++)
        a->observation[i] = row[plant->observed[i]];
    for (int g = phorl_measured_count(plant); g < plant->gauge_count; g++)
        phorl_controller_lab(a->controller, plant->quantities[plant->gauges[g]].name,
                             row[plant->gauges[g]], NULL);
    a->known = phorl_controller_step(a->controller, a->observation, a->logged, a->action);
    a->reason = phorl_controller_reason(a->controller);
    a->logged = row + plant->actions.first;
    a->samples++;
    return true;
}

void phorl_adviser_close(phorl_adviser *a)
{
    phorl_controller_free(a->controller);
    phorl_arena_free(&a->arena);
}
