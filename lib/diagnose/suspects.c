/* A one-step error holds the sensor noise of the row that it starts from. So do that row's states,
 * and the moves of an operator who reacted to them, and a plain regression would blame them even
 * where the physics is right. The suspects are therefore instruments: each loses the part that is
 * new in those measurements, and keeps what the past foretold and what the operator added. */
#include "diagnose/suspects.h"

#include <cblas.h>

enum { MOST_ROWS = 8192, MOST_PRODUCTS = 300, OBSERVER_MEMORY = 2 };

static bool formula_uses(const phorl_formula *formula, int column, int lag)
{
    for (int i = 0; i < formula->inputs.count; i++)
        if (formula->inputs.at[i].variable == column &&
            PHORL_MIN(formula->inputs.at[i].shift, 0) == -lag)
            return true;
    return false;
}

bool phorl_physics_uses(const phorl_plant *plant, int column, int lag)
{
    return formula_uses(&plant->rates, column, lag) || formula_uses(&plant->update, column, lag);
}

int phorl_suspects_find(const phorl_suspects *suspects, int column, int lag)
{
    for (int i = 0; i < suspects->count; i++)
        if (suspects->at[i].kind == PHORL_SUSPECT_VALUE && suspects->at[i].column == column &&
            suspects->at[i].lag == lag)
            return i;
    return -1;
}

static void add(phorl_suspects *suspects, phorl_suspect suspect)
{
    phorl_features_add(&suspects->scaling.features, suspect.column, -suspect.lag);
    suspects->at[suspects->count++] = suspect;
}

/* In the order in which they become known. Returns the index of the first current value. */
static int list_values(const phorl_plant *plant, phorl_history history, phorl_suspects *suspects)
{
    int current = 0;
    for (int lag = history.moves; lag >= 0; lag--) {
        current = suspects->count;
        for (int m = 0; m < phorl_measured_count(plant) && lag <= history.states; m++)
            add(suspects, (phorl_suspect){.column = plant->observed[m], .lag = lag});
        for (int h = 0; h < plant->hidden_count && lag == 0; h++)
            add(suspects, (phorl_suspect){.column = plant->hidden[h]});
        for (int column = plant->actions.first; column < plant->setpoints.first; column++)
            add(suspects, (phorl_suspect){.column = column, .lag = lag});
    }
    return current;
}

/* Powers come first, for a plant with too many pairs. */
static void list_products(int first, int end, phorl_suspects *suspects)
{
    for (int i = first; i < end && suspects->count < end + MOST_PRODUCTS / 2; i++)
        add(suspects, (phorl_suspect){PHORL_SUSPECT_CUBE, .factors = {i, i}});
    for (int apart = 0; apart < end - first; apart++)
        for (int i = first; i + apart < end && suspects->count < end + MOST_PRODUCTS; i++)
            add(suspects, (phorl_suspect){PHORL_SUSPECT_PRODUCT, .factors = {i, i + apart}});
}

static bool feeds_noise_in(const phorl_plant *plant, phorl_suspect value)
{
    return value.column < plant->states.count && !plant->quantities[value.column].hidden &&
           (value.lag <= (plant->hidden_count ? OBSERVER_MEMORY : 0) ||
            phorl_physics_uses(plant, value.column, value.lag));
}

/* With the values in time order, column `at` of their Cholesky factor holds each one's share of
 * what is new in value `at`, and that row of its inverse computes the news from a row. */
static void remove_news(const phorl_examples *rows, const phorl_regression *factor, int at,
                        double *news)
{
    int order = factor->count;
    const double *shares = factor->matrix + at * order;
    memset(news, 0, sizeof *news * (size_t)order);
    news[at] = 1;
    cblas_dtrsv(CblasColMajor, CblasLower, CblasTrans, CblasNonUnit, at + 1, factor->matrix, order,
                news, 1);
    /* The earlier values account for some of the news by chance; this makes up for it. */
    double excess = (double)rows->count / fmax((double)rows->count - at, 0.5 * (double)rows->count);
    for (size_t r = 0; r < rows->count; r++) {
        float *row = rows->rows + r * (size_t)rows->width;
        double amount = news[0];
        for (int i = 1; i <= at; i++)
            amount += news[i] * row[i - 1];
        for (int i = at; i < order; i++)
            row[i - 1] -= (float)(excess * amount * shares[i]);
    }
}

static phorl_status make_instruments(const phorl_fitting *fitting, const phorl_suspects *suspects,
                                     int values)
{
    phorl_gram gram =
        phorl_gram_create(&suspects->rows, NULL, suspects->rows.count, fitting->arena);
    phorl_regression factor = phorl_regression_create(gram.order, 1, fitting->arena);
    double *news = PHORL_NEW(fitting->arena, double, gram.order);
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    phorl_regression_choose(&factor, gram.order - 1, 0);
    for (int i = 0; i < values; i++)
        phorl_regression_choose(&factor, i, 1e-9 * phorl_gram_rows(&gram));
    phorl_regression_solve(&factor, &gram, values, 1);
    for (int i = 0; i < values; i++)
        if (feeds_noise_in(fitting->model->plant, suspects->at[i]))
            remove_news(&suspects->rows, &factor, i + 1, news);
    return PHORL_OK;
}

static void derive_the_rest(const phorl_suspects *suspects, phorl_places places, size_t log_rows)
{
    for (size_t r = 0; r < places.count; r++) {
        float *row = suspects->rows.rows + r * (size_t)suspects->rows.width;
        for (int i = 0; i < suspects->count; i++) {
            const phorl_suspect *suspect = &suspects->at[i];
            float first = row[suspect->factors[0]], second = row[suspect->factors[1]];
            if (suspect->kind == PHORL_SUSPECT_PRODUCT)
                row[i] = first * second;
            else if (suspect->kind == PHORL_SUSPECT_CUBE)
                row[i] = first * (first * first - 3);
            else if (suspect->kind == PHORL_SUSPECT_TIME)
                row[i] = (float)((double)places.at[r].row / (double)log_rows - 0.5);
        }
    }
}

static phorl_status make_room(const phorl_fitting *fitting, phorl_history history,
                              phorl_suspects *suspects)
{
    const phorl_model *model = fitting->model;
    phorl_arena *arena = fitting->arena;
    int most = (history.moves + 1) * model->plant->setpoints.first + MOST_PRODUCTS + 2;
    *suspects = (phorl_suspects){.at = PHORL_NEW(arena, phorl_suspect, most), .scaling = *model};
    phorl_model *scaling = &suspects->scaling;
    scaling->depth = PHORL_MAX(model->plant->depth, history.moves);
    scaling->features = (phorl_features){0, PHORL_NEW(arena, phorl_feature, most)};
    scaling->centre = PHORL_NEW(arena, double, model->targets);
    scaling->scale = PHORL_NEW(arena, double, model->targets);
    scaling->typical = PHORL_NEW(arena, double, model->targets);
    PHORL_CHECK_MEMORY(arena, fitting->error);
    return PHORL_OK;
}

phorl_status phorl_suspects_gather(const phorl_fitting *fitting, phorl_suspects *suspects)
{
    const phorl_plant *plant = fitting->model->plant;
    const phorl_log *log = fitting->log;
    phorl_history history = phorl_longest_history(fitting);
    PHORL_TRY(make_room(fitting, history, suspects));
    int current = list_values(plant, history, suspects), values = suspects->count;
    list_products(current, values, suspects);
    add(suspects, (phorl_suspect){.kind = PHORL_SUSPECT_TIME});
    if (log->segments[log->segment_count - 1].episode > log->segments->episode)
        add(suspects, (phorl_suspect){.column = plant->elapsed});
    phorl_places places = phorl_list_places(log, log->segments, log->segment_count,
                                            suspects->scaling.depth, MOST_ROWS, fitting->arena);
    PHORL_TRY(phorl_standardise(fitting, &suspects->scaling));
    PHORL_TRY(phorl_gather_examples(fitting, &suspects->scaling, 0, places, PHORL_STEP_TARGETS,
                                    fitting->arena, &suspects->rows));
    PHORL_TRY(make_instruments(fitting, suspects, values));
    derive_the_rest(suspects, places, log->rows);
    suspects->gram = phorl_gram_create(&suspects->rows, NULL, places.count, fitting->arena);
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    return PHORL_OK;
}
