/* One sample of a plant's rates, integrated a lane at a time by GSL's adaptive methods. */
#ifndef PHORL_PLANT_REFERENCE_H
#define PHORL_PLANT_REFERENCE_H

#include "plant/evaluator.h"

/* Writes `reached` [states][PHORL_TILE], with NaN in each lane that GSL cannot finish. `accuracy`
 * is a share of `sizes` [states]. */
phorl_status phorl_integrate_reference(const phorl_plant *plant, const double *coefficients,
                                       const double *now, int lanes, const double *sizes,
                                       double accuracy, double *reached, phorl_error *error);

#endif
