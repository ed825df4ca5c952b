/* The published measures of an ensemble's uncertainty about a step.
 *
 * Each is a root mean square over the targets, in typical steps. Their sizes differ a great deal,
 * so a gauge scales one to have the model's own threshold as its 99th percentile on held-out data.
 */
#ifndef PHORL_MODEL_DOUBT_H
#define PHORL_MODEL_DOUBT_H

#include "model/forecaster.h"
#include "model/survey.h"

typedef struct phorl_gauge {
    phorl_uncertainty measure;
    double scale;
} phorl_gauge;

/* The caller checks the arena for failure. */
phorl_gauge phorl_gauge_calibrate(const phorl_model *model, phorl_uncertainty measure,
                                  const phorl_log *log, phorl_places held, phorl_arena *arena);

/* Consults the members about the step from `now`, and writes doubt [PHORL_TILE]. */
void phorl_gauge_read(const phorl_gauge *gauge, phorl_forecaster *forecaster, const double *now,
                      double *doubt);

#endif
