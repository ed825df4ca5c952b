/* A controller fed with lines of CSV: first a header, then a row of measurements for each sample.
 */
#ifndef PHORL_RUN_FILTER_H
#define PHORL_RUN_FILTER_H

#include "data/csv.h"
#include "run/run.h"

typedef struct phorl_filter {
    phorl_arena arena;
    const phorl_plant *plant;
    phorl_controller *controller;
    phorl_log_schema schema; /* the observations, then each action's `_applied` column */
    phorl_csv csv;
    double *values; /* [schema.width] */
    long episode;
    double due; /* the time of the next sample; NaN if unknown */
    bool early; /* the last row came before it was due */

    /* The answer to the last row. */
    double *action; /* [actions] */
    bool known;
    const char *reason;
} phorl_filter;

/* The filter must stay where it is, and be closed even if this fails. */
phorl_status phorl_filter_open(phorl_filter *filter, const phorl_run *run, phorl_error *error);
phorl_status phorl_filter_header(phorl_filter *filter, const char *line, phorl_error *error);

/* Every row gets an answer, however bad it is. False for a blank line, which is no row. */
bool phorl_filter_row(phorl_filter *filter, const char *line);
void phorl_filter_close(phorl_filter *filter);

#endif
