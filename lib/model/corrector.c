/* Trains each member's corrector, through the primal-dual trainer:
 *
 *     minimise the correction's square   subject to the laws, at points all over the envelope
 *
 * The rest of the member is the best fit to the log, so the least change to it, counted mostly on
 * logged rows, costs the least likelihood. The rest is also frozen, so its steps from the points
 * are worked out once, and an update runs only the small corrector.
 *
 * The corrector has two outputs for each state. The second acts only as the gate closes, so that a
 * law that is broken far from the data is mended without touching the fit. */
#include "model/fitting.h"

#include "base/json.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "model/pool.h"
#include "optim/adam.h"
#include "optim/dual.h"

#include <cblas.h>

enum { SWEEPS = 24 };
static const double RATE = 0.01, OUTSIDE_WEIGHT = 0.01;

typedef struct verdict {
    phorl_dual_outcome outcome;
    phorl_dual_summary *parts; /* [parts] */
    bool trained, failed;
} verdict;

/* One member's training. */
typedef struct lesson {
    const phorl_model *model;
    const phorl_laws *laws;
    int member, targets;
    phorl_arena arena;
    phorl_pool pool;
    phorl_examiner *examiner;
    phorl_evaluator *evaluator;
    double *margins; /* [parts] how far inside it is aimed, outside the data */
    double *gains;   /* [outputs] the correction that an output of 1 stands for, in plant units */
    phorl_dual *dual;
    phorl_adam adam;
    float *weights, *gradient, *memory, *output, *scratch; /* memory and output for each variant */
    double *correction, *seeds, *next_adjoint;
    phorl_track ignored; /* adjoints of the points themselves */
} lesson;

static void correct_variant(lesson *l, const phorl_pool_tile *tile, int variant)
{
    const phorl_model *model = l->model;
    const phorl_net *net = &model->corrector;
    ptrdiff_t row = phorl_offset(model->plant->width, 0, variant);
    float *output = l->output + variant * net->outputs * PHORL_TILE;
    double *now = phorl_track_at(&tile->track, 0, 0);
    phorl_net_forward_f32(net, l->weights, tile->features + variant * net->inputs * PHORL_TILE,
                          l->memory + (size_t)variant * net->memory_count, output);
    for (int at = 0, far = l->targets * PHORL_TILE; at < l->targets * PHORL_TILE; at++, far++)
        l->correction[at] = l->gains[at / PHORL_TILE] * output[at] +
                            l->gains[far / PHORL_TILE] * output[far] *
                                (1 - tile->gates[variant * PHORL_TILE + at % PHORL_TILE]);
    phorl_lanes_copy(l->examiner->next + row, tile->next + row, model->plant->states.count);
    phorl_add_residual(model, l->correction, l->examiner->next + row);
    phorl_examiner_nudge(l->examiner, variant, now);
    phorl_project(&l->examiner->forecaster.projector, l->evaluator, now, l->examiner->next + row);
    phorl_examiner_restore(l->examiner, variant, now);
}

/* Takes the seeds of the residuals back to the next states of every variant. */
static void pull_residuals(lesson *l, const phorl_pool_tile *tile)
{
    phorl_lanes_fill(l->next_adjoint, 0, l->examiner->variants * l->model->plant->width);
    phorl_evaluate_adjoint(l->evaluator, &l->examiner->residuals,
                           phorl_track_at(&tile->track, 0, 0), l->examiner->next, l->seeds,
                           phorl_track_at(&l->ignored, 0, 0), l->next_adjoint);
}

/* And on through the projection, which leaves the adjoint of one variant's correction in its place.
 */
static void pull_variant(lesson *l, const phorl_pool_tile *tile, int variant)
{
    ptrdiff_t row = phorl_offset(l->model->plant->width, 0, variant);
    double *now = phorl_track_at(&tile->track, 0, 0);
    phorl_examiner_nudge(l->examiner, variant, now);
    phorl_project_adjoint(&l->examiner->forecaster.projector, l->evaluator, now,
                          l->examiner->next + row, phorl_track_at(&l->ignored, 0, 0),
                          l->next_adjoint + row);
    phorl_examiner_restore(l->examiner, variant, now);
    phorl_lanes_fill(l->correction, 0, l->targets);
    phorl_add_residual_adjoint(l->model, l->next_adjoint + row, l->correction);
    for (int at = 0; at < l->targets * PHORL_TILE; at++)
        l->correction[at] = isfinite(l->correction[at]) ? l->correction[at] : 0;
}

/* Finds the least correction that would mend each part, and sizes the outputs by the largest. A
 * slope is mended over one spread of its variable. A state that no broken law involves is left be.
 */
static void find_gains(lesson *l)
{
    const phorl_model *model = l->model;
    int targets = l->targets;
    for (int variant = 0; variant < l->examiner->variants; variant++)
        correct_variant(l, l->pool.tiles, variant);
    for (int part = 0; part < l->laws->part_count; part++) {
        int variant = l->laws->at[l->laws->parts[part].law].direction + 1;
        phorl_lanes_fill(l->seeds + part * PHORL_TILE, variant > 0 ? PHORL_NUDGE : 1, 1);
        pull_residuals(l, l->pool.tiles);
        pull_variant(l, l->pool.tiles, variant);
        phorl_lanes_fill(l->seeds + part * PHORL_TILE, 0, 1);
        phorl_need need = l->pool.needs[part];
        double says[PHORL_MAX_VARIABLES], squares = 0, usual = 0;
        for (int target = 0; target < targets; target++) {
            says[target] = cblas_dasum(PHORL_TILE, l->correction + target * PHORL_TILE, 1) /
                           PHORL_TILE * model->scale[target];
            squares += says[target] * says[target];
            usual += says[target] * model->typical[target] / model->scale[target];
        }
        if (variant > 0 && !l->laws->parts[part].equality)
            l->margins[part] = fmin(need.worst, usual / 2);
        for (int target = 0; target < targets && squares > 0; target++) {
            double each = says[target] / squares * model->scale[target];
            l->gains[target] = fmax(l->gains[target], need.near * need.worst * each);
            l->gains[targets + target] = fmax(l->gains[targets + target], need.worst * each);
        }
    }
}

static void store_gains(const lesson *l)
{
    const phorl_net *net = &l->model->corrector;
    int last = net->layers - 1, units = net->width[last];
    for (int target = 0; target < net->outputs; target++) {
        float gain = (float)(l->gains[target] / l->model->scale[target % l->targets]);
        cblas_sscal(units, gain, l->weights + net->matrix[last] + target * units, 1);
        l->weights[net->bias[last] + (size_t)target] *= gain;
    }
}

/* On logged rows, a correction that is large beside the noise costs more. */
static double logged_weight(const lesson *l, int target)
{
    return phorl_clamp(10 * pow(l->gains[target] / l->model->scale[target], 2), 3, 300);
}

static void learn_variant(lesson *l, const phorl_pool_tile *tile, int variant)
{
    const phorl_net *net = &l->model->corrector;
    float *output = l->output + variant * net->outputs * PHORL_TILE;
    pull_variant(l, tile, variant);
    for (int near = 0, far = l->targets * PHORL_TILE; near < l->targets * PHORL_TILE;
         near++, far++) {
        int lane = near % PHORL_TILE, target = near / PHORL_TILE;
        double weight = lane < PHORL_LOGGED_LANES ? logged_weight(l, target) : OUTSIDE_WEIGHT;
        double pull = l->correction[near], reach = 1 - tile->gates[variant * PHORL_TILE + lane];
        output[near] = (float)((variant == 0) * weight * output[near] + l->gains[target] * pull);
        output[far] = (float)((variant == 0) * OUTSIDE_WEIGHT * output[far] +
                              l->gains[far / PHORL_TILE] * reach * pull);
    }
    phorl_net_backward_f32(net, l->weights, tile->features + variant * net->inputs * PHORL_TILE,
                           l->memory + (size_t)variant * net->memory_count, output, l->scratch,
                           l->gradient, NULL);
}

/* Stray slopes come mostly from where the gate closes. A margin there costs no fit, and protects
 * the points between those in the pool; further out it would only bend the prediction. A slope of
 * exactly zero is a state held at a bound, which no correction moves. */
static void add_margin(const lesson *l, const phorl_pool_tile *tile, int part,
                       const double *residuals, double *aimed)
{
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        double gate = tile->gates[lane], margin = l->margins[part] * (1 - gate) * (0.1 + 4 * gate);
        aimed[lane] = residuals[lane] + (fabs(residuals[lane]) > 1e-6 * margin ? margin : 0);
    }
}

static void update(lesson *l, int index, double pace)
{
    const phorl_pool_tile *tile = &l->pool.tiles[index];
    size_t first = (size_t)index * PHORL_TILE;
    for (int variant = 0; variant < l->examiner->variants; variant++)
        correct_variant(l, tile, variant);
    const double *const *residuals =
        phorl_evaluate(l->evaluator, &l->examiner->residuals, phorl_track_at(&tile->track, 0, 0),
                       l->examiner->next);
    for (int part = 0; part < l->laws->part_count; part++) {
        if (l->pool.needs[part].scale == 0)
            continue;
        double aimed[PHORL_TILE];
        add_margin(l, tile, part, residuals[part], aimed);
        phorl_dual_slopes(l->dual, part, first, PHORL_TILE, aimed, l->seeds + part * PHORL_TILE);
        if (pace > 0.05) /* below that, the weights no longer answer the multipliers */
            phorl_dual_ascend(l->dual, part, first, PHORL_TILE, aimed);
    }
    pull_residuals(l, tile);
    for (int variant = 0; variant < l->examiner->variants; variant++)
        learn_variant(l, tile, variant);
    phorl_adam_step(&l->adam, l->weights, l->gradient, 1.0 / PHORL_TILE, pace * RATE);
}

static phorl_dual *create_dual(lesson *l)
{
    const phorl_model_settings *given = &l->model->plant->model;
    phorl_constraint constraints[PHORL_MAX_LAW_PARTS];
    for (int part = 0; part < l->laws->part_count; part++) {
        bool fixed = l->model->enforcement[l->laws->parts[part].law] == PHORL_PENALTY;
        constraints[part] = (phorl_constraint){
            .equality = l->laws->parts[part].equality,
            .points = PHORL_POOL_SIZE,
            .scale = l->pool.needs[part].scale > 0 ? l->pool.needs[part].scale : 1,
            .tolerance = 0.01 * l->pool.needs[part].scale,
            .method = fixed ? PHORL_DUAL_FIXED_PENALTY : (phorl_dual_method)given->method,
            .penalty = fmax(given->penalty, 0),
            .dimensions = l->model->features.count,
            .coordinates = l->pool.coordinates,
        };
    }
    phorl_dual_settings settings = phorl_dual_defaults();
    return phorl_dual_create(&l->arena, constraints, l->laws->part_count, &settings,
                             l->model->seed + (uint64_t)l->member);
}

static void equip(lesson *l)
{
    const phorl_model *model = l->model;
    const phorl_net *net = &model->corrector;
    phorl_arena *arena = &l->arena;
    int width = model->plant->width, variants = l->examiner->variants;
    l->margins = PHORL_NEW(arena, double, l->laws->part_count);
    l->gains = PHORL_NEW(arena, double, net->outputs);
    l->adam = phorl_adam_create(arena, net->weight_count);
    l->adam.square_memory = 0.99;
    l->gradient = PHORL_NEW(arena, float, net->weight_count);
    l->memory = PHORL_NEW_GRID(arena, float, variants, net->memory_count);
    l->output = PHORL_NEW_GRID(arena, float, variants, (net->outputs * PHORL_TILE));
    l->scratch = PHORL_NEW(arena, float, net->scratch_count);
    l->correction = PHORL_NEW_GRID(arena, double, net->outputs, PHORL_TILE);
    l->seeds = PHORL_NEW_GRID(arena, double, l->laws->part_count, PHORL_TILE);
    l->next_adjoint = PHORL_NEW(arena, double, phorl_offset(width, 0, variants));
    l->ignored = phorl_track_create(width, model->depth, 0, arena);
}

static void teach(lesson *l, const phorl_collocation *points, verdict *result)
{
    if (!phorl_pool_gather(&l->pool, points, l->member, &l->arena))
        return;
    l->examiner = &l->pool.examiner;
    l->evaluator = &phorl_viewpoint_of(&l->examiner->forecaster, l->member)->stepper.evaluator;
    equip(l);
    if (!(l->dual = create_dual(l)))
        return;
    find_gains(l);
    phorl_random random = phorl_random_stream(l->model->seed, "corrector", (uint64_t)l->member);
    phorl_net_randomise_f32(&l->model->corrector, l->weights, 0, &random);
    for (size_t i = 0; i < l->model->corrector.bias[0];
         i++) /* the envelope is wider than the log */
        l->weights[i] /= 3;
    for (int step = 0, steps = SWEEPS * PHORL_POOL_TILES; step < steps; step++) {
        update(l, step % PHORL_POOL_TILES,
               fmin(step / 8.0 + 0.1, (1 + cos(M_PI * step / steps)) / 2));
        if ((step + 1) % PHORL_POOL_TILES == 0)
            result->outcome = phorl_dual_review(l->dual);
    }
    for (int part = 0; part < l->laws->part_count; part++)
        result->parts[part] = phorl_dual_summarise(l->dual, part);
    store_gains(l);
    result->trained = true;
}

typedef struct course {
    phorl_collocation points;
    verdict verdicts[PHORL_MAX_MEMBERS];
} course;

static void teach_member(void *context, size_t member, int worker)
{
    (void)worker;
    course *c = context;
    const phorl_model *model = c->points.model;
    phorl_collocation points = c->points;
    points.key = phorl_random_stream(model->seed, "collocation", member).state;
    lesson l = {model, &model->plant->laws, (int)member, phorl_measured_count(model->plant),
                .weights = phorl_member_corrector(model, (int)member)};
    teach(&l, &points, &c->verdicts[member]);
    c->verdicts[member].failed = l.arena.failed;
    phorl_arena_free(&l.arena);
}

static void report_law(const phorl_model *model, const verdict *verdicts, int index)
{
    const phorl_law *law = &model->plant->laws.at[index];
    double active = 0, multiplier = 0;
    bool infeasible = false;
    for (const verdict *v = verdicts; v < verdicts + model->members; v++)
        PHORL_FOR_SPAN (part, law->parts) {
            active += v->parts[part].active / (model->members * law->parts.count);
            multiplier += fabs(v->parts[part].mean_multiplier) / model->members;
            infeasible |=
                v->outcome.state == PHORL_DUAL_INFEASIBLE && v->outcome.constraint == part;
        }
    json_t *entry = phorl_json_enter(phorl_json_enter(model->report, "laws"), law->name);
    phorl_json_set(entry, "active", active);
    phorl_json_set(entry, "multiplier", multiplier);
    if (infeasible)
        PHORL_NOTE(model->report,
                   "the law '%s' looks infeasible: it stays broken however hard it is pressed",
                   law->name);
}

phorl_status phorl_train_corrector(const phorl_fitting *fitting)
{
    phorl_model *model = fitting->model;
    const phorl_laws *laws = &model->plant->laws;
    bool any = false;
    for (int part = 0; part < laws->part_count; part++)
        any |= phorl_is_trained_for(model, part);
    if (!any)
        return PHORL_OK;
    PHORL_TRY(phorl_report_progress(fitting->options, "training for the laws", 0, fitting->error));
    phorl_places places =
        phorl_list_places(fitting->log, fitting->split.train, fitting->split.train_count,
                          model->depth, 16384, fitting->arena);
    course c = {.points = {model, fitting->log, fitting->profiles, .places = places}};
    for (int member = 0; member < model->members; member++)
        c.verdicts[member].parts = PHORL_NEW(fitting->arena, phorl_dual_summary, laws->part_count);
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    phorl_parallel_for(phorl_worker_count(fitting->options->threads, (size_t)model->members),
                       (size_t)model->members, teach_member, &c);
    for (int member = 0; member < model->members; member++) {
        if (c.verdicts[member].failed)
            return PHORL_OUT_OF_MEMORY(fitting->error);
        model->corrected |= c.verdicts[member].trained;
    }
    for (int law = 0; law < laws->count; law++)
        if (phorl_is_trained_for(model, laws->at[law].parts.first))
            report_law(model, c.verdicts, law);
    return PHORL_OK;
}
