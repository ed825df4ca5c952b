/* A controller's advice along a log, in which the operator's moves were the ones applied. */
#ifndef PHORL_RUN_ADVICE_H
#define PHORL_RUN_ADVICE_H

#include "run/run.h"

typedef struct phorl_adviser {
    phorl_arena arena;
    const phorl_plant *plant;
    const phorl_log *log;
    phorl_controller *controller;
    double *observation, *nothing; /* [observations] */
    size_t row, segment;           /* the next of each */
    size_t samples;                /* of the episode so far */

    /* The answer to the last row. */
    double *action;       /* [actions] */
    const double *logged; /* [actions] NaN in a bad cell */
    bool known;
    const char *reason;
} phorl_adviser;

/* Fills in the set points that the log lacks. The adviser must be closed even if this fails. */
phorl_status phorl_adviser_open(phorl_adviser *adviser, const phorl_run *run, phorl_log *log,
                                phorl_error *error);

/* Answers the next row. False if there is none. */
bool phorl_adviser_next(phorl_adviser *adviser);
void phorl_adviser_close(phorl_adviser *adviser);

#endif
