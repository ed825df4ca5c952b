/* What a plant's physics is worth on a log, and what the log can teach. No network is trained. */
#ifndef PHORL_DIAGNOSE_DIAGNOSE_H
#define PHORL_DIAGNOSE_DIAGNOSE_H

#include "model/fitting.h"

/* Both add to `report`. `test` is NULL, or takes the place of the held-out rows in the scores. */
phorl_status phorl_diagnose_log(const phorl_plant *plant, const phorl_log *log,
                                const phorl_log *test, const phorl_options *options, json_t *report,
                                phorl_error *error);

/* Follows phorl_fit_begin, and changes nothing of the fit. Its log is `whole`, or a part of it. */
phorl_status phorl_diagnose_fitting(const phorl_fitting *fitting, const phorl_log *whole,
                                    const phorl_log *test, json_t *report);

#endif
