/* Predictions over a log, some samples ahead or running free. */
#ifndef PHORL_MODEL_PREDICT_H
#define PHORL_MODEL_PREDICT_H

#include "model/model.h"

typedef enum phorl_predictor {
    PHORL_BY_MODEL,
    PHORL_BY_PHYSICS,
    PHORL_BY_NO_CHANGE /* only for measuring errors */
} phorl_predictor;

typedef struct phorl_forecast_request {
    const phorl_log *log; /* completed */
    const phorl_segment *pieces;
    size_t piece_count;
    int horizon, warmup; /* as for phorl_run_predict, in each piece */
    phorl_predictor predictor;
} phorl_forecast_request;

/* Writes only the rows of the pieces. `mean` is needed; `epistemic` and `aleatoric` are both NULL
 * or both given, and `sd` is left alone. */
phorl_status phorl_predict(const phorl_model *model, const phorl_forecast_request *request,
                           const phorl_options *options, const phorl_prediction *prediction,
                           phorl_error *error);

/* score.c: errors [measured], each state's root mean square. The horizon is 1 or a free run. */
phorl_status phorl_measure_errors(const phorl_model *model, const phorl_forecast_request *request,
                                  const phorl_options *options, double *errors, phorl_error *error);

/* For each measured state, the errors of the model, of the physics alone and of "no
 * change", at one step and running free through each piece. Adds them to `report`. */
phorl_status phorl_score(const phorl_model *model, const phorl_log *log,
                         const phorl_segment *pieces, size_t count, const phorl_options *options,
                         json_t *report, phorl_error *error);

#endif
