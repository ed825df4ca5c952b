/* The parts of a diagnosis. Each writes its own keys of the report, in this order. */
#ifndef PHORL_DIAGNOSE_FINDINGS_H
#define PHORL_DIAGNOSE_FINDINGS_H

#include "base/json.h"
#include "model/fitting.h"

/* skill.c: "states", from pieces of a completed log. */
phorl_status phorl_report_skill(const phorl_fitting *fitting, const phorl_log *log,
                                const phorl_segment *pieces, size_t count, json_t *report);

/* hints.c: "hints", and each state's "structure". */
phorl_status phorl_report_hints(const phorl_fitting *fitting, json_t *report);

/* envelope.c: "envelope". */
phorl_status phorl_report_envelope(const phorl_fitting *fitting, const phorl_log *log,
                                   json_t *report);

/* excitation.c: "actions". */
phorl_status phorl_report_actions(const phorl_fitting *fitting, const phorl_log *log,
                                  json_t *report);

/* recommend.c: each state's "physics", and "recommendation", from the rest of the report. */
void phorl_recommend(const phorl_plant *plant, json_t *report);

#endif
