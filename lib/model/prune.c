/* A residual can gain a little at one step, by averaging out sensor noise, and lose far more over a
 * long run. Such a part is taken out again. A part that gains much at one step always stays: in a
 * log made under feedback, free runs can favour a wrong model. */
#include "model/fitting.h"

#include "model/predict.h"

#include <math.h>

enum { RUN = 200, MOST_ROWS = 6400 };

/* As ratios of root-mean-square errors. */
static const double LITTLE_GAIN = 1.08, CLEAR_WIN = 1.02;

typedef enum cut { NOTHING, NETWORK, NETWORK_AND_MAP, CUTS } cut;

typedef struct pruner {
    const phorl_fitting *fitting;
    const phorl_model *model;
    int measured;
    float *whole; /* the weights as trained */
    phorl_forecast_request steps, runs;
    double *one_step; /* [CUTS][measured] */
    double *free_run; /* [measured] */
} pruner;

/* The members keep their differences in the linear map, and with them their doubt. */
static void centre_weight(const phorl_model *model, size_t index)
{
    float mean = 0;
    for (int member = 0; member < model->members; member++)
        mean += phorl_member_linear(model, member)[index] / (float)model->members;
    for (int member = 0; member < model->members; member++)
        phorl_member_linear(model, member)[index] -= mean;
}

static void cut_target(const phorl_model *model, int target, cut what)
{
    const phorl_net *net = &model->net, *map = &model->linear;
    int last = net->layers - 1;
    size_t units = (size_t)net->width[last];
    for (int member = 0; member < model->members && what >= NETWORK; member++) {
        float *weights = phorl_member_net(model, member);
        memset(weights + net->matrix[last] + (size_t)target * units, 0, units * sizeof *weights);
        weights[net->bias[last] + (size_t)target] = 0;
    }
    for (int i = 0; i <= map->inputs && what == NETWORK_AND_MAP; i++)
        centre_weight(model, i < map->inputs ? (size_t)(target * map->inputs + i)
                                             : map->bias[0] + (size_t)target);
}

/* The deepest cut, up to `most`, that costs the target little at one step. */
static cut affordable(const pruner *p, int target, cut most)
{
    while (most > NOTHING &&
           !(p->one_step[(int)most * p->measured + target] < LITTLE_GAIN * p->one_step[target]))
        most--;
    return most;
}

static void apply(const pruner *p, cut most, bool regardless)
{
    memcpy(p->model->weights, p->whole,
           (size_t)p->model->members * p->model->member_size * sizeof(float));
    for (int target = 0; target < p->measured; target++)
        cut_target(p->model, target, regardless ? most : affordable(p, target, most));
}

/* The sum over the targets of the logarithms of both errors. */
static phorl_status measure(const pruner *p, cut most, double *score)
{
    apply(p, most, false);
    PHORL_TRY(phorl_measure_errors(p->model, &p->runs, p->fitting->options, p->free_run,
                                   p->fitting->error));
    *score = 0;
    for (int target = 0; target < p->measured; target++) {
        double floor = 1e-3 * p->model->typical[target];
        *score += log(fmin(p->free_run[target], 1e300) + floor) +
                  log(p->one_step[(int)affordable(p, target, most) * p->measured + target] + floor);
    }
    return PHORL_OK;
}

phorl_status phorl_prune_residual(const phorl_fitting *fitting)
{
    const phorl_model *model = fitting->model;
    int measured = phorl_measured_count(model->plant);
    const phorl_log *data = fitting->log;
    phorl_arena *arena = fitting->arena;
    phorl_runs steps = phorl_cut_runs(data, fitting->split.held, fitting->split.held_count,
                                      model->depth, RUN, MOST_ROWS, arena);
    /* Nothing was fitted to free runs, so those from the training rows are fair evidence too. */
    phorl_runs runs = phorl_cut_runs(data, data->segments, data->segment_count, model->depth, RUN,
                                     MOST_ROWS, arena);
    pruner p = {fitting,
                model,
                measured,
                phorl_arena_copy(arena, model->weights, (size_t)model->members,
                                 model->member_size * sizeof(float)),
                {data, steps.at, steps.count, .horizon = 1},
                {data, runs.at, runs.count, .horizon = PHORL_FREE_RUN},
                PHORL_NEW_GRID(arena, double, CUTS, measured),
                PHORL_NEW(arena, double, measured)};
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    for (cut what = NOTHING; what < CUTS; what++) {
        apply(&p, what, true);
        PHORL_TRY(phorl_measure_errors(model, &p.steps, fitting->options,
                                       p.one_step + (int)what * measured, fitting->error));
    }
    cut best = NOTHING;
    double best_score = INFINITY, score = 0;
    for (cut most = NOTHING; most < CUTS; most++) {
        PHORL_TRY(measure(&p, most, &score));
        if (score < best_score - log(CLEAR_WIN)) {
            best = most;
            best_score = score;
        }
    }
    apply(&p, best, false);
    return PHORL_OK;
}
