/* The residual's linear path: a sparse regression, which each member repeats on its own sample.
 * It is solved outright, so the network starts from a good model and only learns what is left. */
#include "model/fitting.h"

#include "base/parallel.h"

#include <math.h>

enum { MAX_ROWS = 1 << 16 };

typedef struct linear_fit {
    const phorl_model *model;
    const phorl_lesson *lessons;
    phorl_gram *grams; /* [members + 1] each member's sample, then the rows themselves */
    phorl_arena *arenas;
    phorl_regression *regressions; /* [workers] */
    double *remainders;            /* [targets] root mean square */
    bool doubts_moves;
} linear_fit;

static void gram_task(void *context, size_t index, int worker)
{
    const linear_fit *fit = context;
    bool shared = index == (size_t)fit->model->members;
    const phorl_lesson *lesson = &fit->lessons[shared ? 0 : index];
    /* Of a long log, any sample is a fair pick. */
    bool whole = shared && lesson->train.count <= MAX_ROWS;
    fit->grams[index] =
        phorl_gram_create(&lesson->train, whole ? NULL : lesson->sample,
                          PHORL_MIN(lesson->train.count, (size_t)MAX_ROWS), &fit->arenas[worker]);
}

static void free_moves(const phorl_model *model, phorl_regression *regression, double ridge)
{
    for (int i = 0; i < model->features.count; i++) {
        if (model->plant->schema.columns[model->features.at[i].column].role != PHORL_COLUMN_ACTION)
            continue;
        int at = 0;
        while (at < regression->count && regression->columns[at] != i)
            at++;
        if (at == regression->count)
            phorl_regression_choose(regression, i, ridge);
    }
}

void phorl_choose_regressors(const phorl_model *model, const phorl_gram *gram, int constant,
                             int target, bool doubts_moves, phorl_regression *regression)
{
    regression->count = 0;
    phorl_regression_choose(regression, constant, 0);
    /* Another state's physics may stand in for a move within the log, and then bend outside it. */
    for (int i = 0; i < model->features.count; i++)
        if (model->features.at[i].shift <= 0 ||
            model->features.at[i].column == phorl_target_column(model->plant, target))
            phorl_regression_choose(regression, i, 1e-3 * phorl_gram_rows(gram));
    phorl_regression_sparsify(regression, gram, model->features.count + target);
    if (doubts_moves)
        free_moves(model, regression, 1e-4 * phorl_gram_rows(gram));
}

static void target_task(void *context, size_t index, int worker)
{
    const linear_fit *fit = context;
    const phorl_model *model = fit->model;
    const phorl_gram *all = &fit->grams[model->members];
    phorl_regression *regression = &fit->regressions[worker];
    int target = (int)index, column = model->features.count + target;
    phorl_choose_regressors(model, all, all->order - 1, target, fit->doubts_moves, regression);
    phorl_regression_solve(regression, all, column, 1);
    double remainder = fmax(sqrt(phorl_regression_error(regression, all, column, 0)), 1e-4);
    fit->remainders[target] = remainder;
    for (int member = 0; member < model->members; member++) {
        phorl_regression_solve(regression, &fit->grams[member], column, 1);
        phorl_regression_store(regression, 0, PHORL_REMAINDER_SIZE / remainder, &model->linear,
                               target, phorl_member_linear(model, member));
    }
}

static void rescale(const phorl_model *model, const phorl_examples *examples, int target,
                    float gain)
{
    float *value = examples->rows + model->features.count + target;
    for (size_t row = 0; row < examples->count; row++, value += examples->width)
        *value *= gain;
}

static phorl_status fit_all(const phorl_fitting *fitting, linear_fit *fit, int workers)
{
    const phorl_model *model = fit->model;
    phorl_parallel_for(workers, (size_t)model->members + 1, gram_task, fit);
    for (int worker = 0; worker < workers; worker++) {
        fit->regressions[worker] =
            phorl_regression_create(fit->grams->order, 1, &fit->arenas[worker]);
        PHORL_CHECK_MEMORY(&fit->arenas[worker], fitting->error);
    }
    phorl_parallel_for(workers, (size_t)model->targets, target_task, fit);
    for (int target = 0; target < model->targets; target++) {
        double gain = PHORL_REMAINDER_SIZE / fit->remainders[target];
        model->scale[target] /= gain;
        for (int member = 0; member < PHORL_MAX(model->coefficient_sets - 1, 1); member++) {
            rescale(model, &fit->lessons[member].train, target, (float)gain);
            rescale(model, &fit->lessons[member].held, target, (float)gain);
        }
    }
    return PHORL_OK;
}

phorl_status phorl_fit_linear(const phorl_fitting *fitting, const phorl_lesson *lessons)
{
    const phorl_model *model = fitting->model;
    phorl_arena *arena = fitting->arena;
    int workers = phorl_worker_count(fitting->options->threads, (size_t)model->members + 1);
    linear_fit fit = {model,
                      lessons,
                      PHORL_NEW(arena, phorl_gram, model->members + 1),
                      PHORL_NEW(arena, phorl_arena, workers),
                      PHORL_NEW(arena, phorl_regression, workers),
                      PHORL_NEW(arena, double, model->targets),
                      fitting->doubts_moves};
    PHORL_CHECK_MEMORY(arena, fitting->error);
    phorl_status status = fit_all(fitting, &fit, workers);
    for (int worker = 0; worker < workers; worker++)
        phorl_arena_free(&fit.arenas[worker]);
    return status;
}
