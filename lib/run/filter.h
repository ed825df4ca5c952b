/* A controller fed with lines of CSV: a header, then a row of measurements for each sample. */
#ifndef PHORL_RUN_FILTER_H
#define PHORL_RUN_FILTER_H

#include "data/csv.h"
#include "run/run.h"

/* The most samples that a gap counts for. */
enum { PHORL_LONGEST_GAP = 1000000 };

typedef struct phorl_filter {
    phorl_arena arena;
    const phorl_plant *plant;
    phorl_controller *controller;
    phorl_log_schema schema;
    phorl_column *columns; /* the observations, each action's `_applied` column, then lab values */
    phorl_csv csv;
    double *values; /* [schema.width] */
    double *unsent; /* [actions] the answers to samples that never came */
    long episode;
    double began, due; /* the times of the episode's first sample and its next; NaN if unknown */
    bool answered;     /* in this episode */
    bool early;        /* the last row came before it was due */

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
bool phorl_filter_is_blank(const char *line);
void phorl_filter_close(phorl_filter *filter);

#endif
