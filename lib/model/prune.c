/* A residual can gain a little at one step, by averaging out sensor noise, and lose far more over a
 * long run. Such a part is taken out again. Unless the physics gained from a fit to free runs, a
 * part that gains much at one step always stays: under feedback they can favour a wrong model. */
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
    cut *cuts;        /* [measured] the ones to apply */
    double *scores;   /* [CUTS + 1][measured] with each depth of cut, then with a mixture */
} pruner;

static void cut_target(const phorl_model *model, int target, cut what)
{
    const phorl_net *net = &model->net;
    int last = net->layers - 1;
    size_t units = (size_t)net->width[last];
    for (int member = 0; member < model->members && what >= NETWORK; member++) {
        float *weights = phorl_member_net(model, member);
        memset(weights + net->matrix[last] + (size_t)target * units, 0, units * sizeof *weights);
        weights[net->bias[last] + (size_t)target] = 0;
    }
    if (what != NETWORK_AND_MAP)
        return;
    phorl_centre_maps(model, target, NULL);
    for (int member = 0; member < model->members; member++)
        phorl_member_linear(model, member)[model->linear.bias[0] + (size_t)target] -=
            (float)(model->centre[target] / model->scale[target]);
}

/* Members that differed in their feedback from the states would each run away in its own time. */
void phorl_drop_residual(const phorl_model *model)
{
    /* Through the gains, any difference at all adds up in an unmeasured state. */
    bool drifts = model->plant->hidden_count > 0 && !model->filter_map;
    for (int target = 0; target < phorl_measured_count(model->plant); target++) {
        cut_target(model, target, NETWORK_AND_MAP);
        for (int i = 0; i <= model->features.count; i++) {
            bool bias = i == model->features.count;
            float none = bias ? (float)(-model->centre[target] / model->scale[target]) : 0;
            if (drifts || (!bias && model->features.at[i].column < model->plant->states.count))
                for (int member = 0; member < model->members; member++)
                    phorl_member_linear(model, member)[phorl_map_index(&model->linear, target, i)] =
                        none;
        }
    }
}

/* The deepest cut, up to `most`, that costs the target little at one step. */
static cut affordable(const pruner *p, int target, cut most)
{
    while (most > NOTHING && !p->fitting->multi_step &&
           !(p->one_step[(int)most * p->measured + target] < LITTLE_GAIN * p->one_step[target]))
        most--;
    return most;
}

static void apply(const pruner *p)
{
    memcpy(p->model->weights, p->whole,
           (size_t)p->model->members * p->model->member_size * sizeof(float));
    for (int target = 0; target < p->measured; target++)
        cut_target(p->model, target, p->cuts[target]);
}

static void plan_cuts(const pruner *p, cut most, bool regardless)
{
    for (int target = 0; target < p->measured; target++)
        p->cuts[target] = regardless ? most : affordable(p, target, most);
}

/* A target's score is the sum of the logarithms of both its errors. */
static phorl_status measure(const pruner *p, double *scores, double *total)
{
    apply(p);
    PHORL_TRY(phorl_measure_errors(p->model, &p->runs, p->fitting->options, p->free_run,
                                   p->fitting->error));
    *total = 0;
    for (int target = 0; target < p->measured; target++) {
        double floor = 1e-3 * p->model->typical[target];
        scores[target] = log(fmin(p->free_run[target], 1e300) + floor) +
                         (p->fitting->multi_step ? 0.25 : 1) *
                             log(p->one_step[(int)p->cuts[target] * p->measured + target] + floor);
        *total += scores[target];
    }
    return PHORL_OK;
}

/* A cut that wins for one target can take a sound part from another. That one gets it back, if the
 * whole is no worse for it. */
static phorl_status spare_losers(const pruner *p, cut best, double best_total)
{
    bool any = false;
    plan_cuts(p, best, false);
    for (int target = 0; target < p->measured; target++) {
        const double *scores = p->scores + target;
        for (cut less = p->cuts[target]; less-- > NOTHING;)
            if (scores[(int)less * p->measured] < scores[(int)best * p->measured]) {
                p->cuts[target] = less;
                any = true;
                break;
            }
    }
    double total = INFINITY;
    PHORL_TRY(any ? measure(p, p->scores + CUTS * p->measured, &total) : PHORL_OK);
    if (!(total <= best_total))
        plan_cuts(p, best, false);
    apply(p);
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
                PHORL_NEW(arena, double, measured),
                PHORL_NEW(arena, cut, measured),
                PHORL_NEW_GRID(arena, double, CUTS + 1, measured)};
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    for (cut what = NOTHING; what < CUTS; what++) {
        plan_cuts(&p, what, true);
        apply(&p);
        PHORL_TRY(phorl_measure_errors(model, &p.steps, fitting->options,
                                       p.one_step + (int)what * measured, fitting->error));
    }
    cut best = NOTHING;
    double best_score = INFINITY, score = 0;
    for (cut most = NOTHING; most < CUTS; most++) {
        plan_cuts(&p, most, false);
        PHORL_TRY(measure(&p, p.scores + (int)most * measured, &score));
        if (score < best_score - log(CLEAR_WIN)) {
            best = most;
            best_score = score;
        }
    }
    return spare_losers(&p, best, best_score);
}
