/* Telling the caller how far a stage has come. */
#ifndef PHORL_BASE_PROGRESS_H
#define PHORL_BASE_PROGRESS_H

#include "base/error.h"
#include "phorl/phorl.h"

/* Only the calling thread may report. */
static inline phorl_status phorl_report_progress(const phorl_options *options, const char *stage,
                                                 double done, phorl_error *error)
{
    if (!options->progress || options->progress(options->context, stage, done))
        return PHORL_OK;
    phorl_error_set(error, PHORL_CANCELLED, "cancelled while %s", stage);
    return PHORL_CANCELLED;
}

#endif
