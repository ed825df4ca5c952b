/* Whether the logged moves answered the plant. If they did, they carry news of its disturbances,
 * and a wrong model that reads that news can run free better than the right one. */
#include "model/fitting.h"

enum { LAGS = 3, MOST_ROWS = 4096, MOST_COLUMNS = 400 };

/* A row has the moves' past and the signals from outside, then the readings, then the moves. */
static void list_columns(const phorl_plant *plant, int lags, phorl_features *columns, int *blind)
{
    for (int column = plant->actions.first; column < plant->elapsed; column++)
        for (int lag = column < plant->inputs.first; lag <= lags; lag++)
            phorl_features_add(columns, column, -lag);
    *blind = columns->count;
    for (int m = 0; m < phorl_measured_count(plant); m++)
        for (int lag = 0; lag <= 1; lag++)
            phorl_features_add(columns, plant->observed[m], -lag);
    PHORL_FOR_SPAN (action, plant->actions)
        phorl_features_add(columns, action, 0);
}

static phorl_gram sum_rows(const phorl_fitting *fitting, const phorl_features *columns, int lags)
{
    const phorl_log *log = fitting->log;
    phorl_places places =
        phorl_list_places(log, log->segments, log->segment_count, lags, MOST_ROWS, fitting->arena);
    phorl_examples examples = {places.count, columns->count,
                               PHORL_NEW_GRID(fitting->arena, float, places.count, columns->count)};
    float *value = examples.rows;
    for (size_t i = 0; i < places.count && !fitting->arena->failed; i++)
        for (const phorl_feature *f = columns->at; f < columns->at + columns->count; f++) {
            const phorl_profile *profile = &fitting->profiles[f->column];
            double logged = phorl_log_row(log, phorl_place_row(places.at[i], f->shift))[f->column];
            *value++ = (float)((logged - profile->level.mean) / profile->size);
        }
    return phorl_gram_create(&examples, NULL, examples.count, fitting->arena);
}

/* By generalised cross-validation, from the first `count` columns. */
static double error_from(phorl_regression *regression, const phorl_gram *gram, int count,
                         int target)
{
    double rows = phorl_gram_rows(gram);
    regression->count = 0;
    phorl_regression_choose(regression, gram->order - 1, 0);
    for (int i = 0; i < count; i++)
        phorl_regression_choose(regression, i, 1e-6 * rows);
    phorl_regression_solve(regression, gram, target, 1);
    return (phorl_regression_error(regression, gram, target, 0) + 1e-4) /
           pow(1 - fmin(count / rows, 0.9), 2);
}

phorl_status phorl_look_for_feedback(phorl_fitting *fitting)
{
    const phorl_plant *plant = fitting->model->plant;
    int lags = plant->elapsed * LAGS < MOST_COLUMNS ? LAGS : 1, blind = 0;
    phorl_features counted = {0};
    list_columns(plant, lags, &counted, &blind);
    phorl_features columns = {0, PHORL_NEW(fitting->arena, phorl_feature, counted.count)};
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    list_columns(plant, lags, &columns, &blind);
    phorl_gram gram = sum_rows(fitting, &columns, lags);
    phorl_regression regression = phorl_regression_create(gram.order, 1, fitting->arena);
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    int first_move = columns.count - plant->actions.count;
    /* A short log cannot rule it out. */
    fitting->feedback = phorl_gram_rows(&gram) < 10.0 * columns.count;
    for (int move = first_move; move < columns.count; move++)
        fitting->feedback =
            fmax(fitting->feedback, 1 - 2 / phorl_gram_rows(&gram) -
                                        error_from(&regression, &gram, first_move, move) /
                                            error_from(&regression, &gram, blind, move));
    return PHORL_OK;
}
