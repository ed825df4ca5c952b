/* Trains each member's corrector, through the primal-dual trainer:
 *
 *     minimise the correction's square   subject to the laws, at points all over the envelope
 *
 * The rest of the member is the best fit to the log, so the least change to it, counted mostly on
 * logged rows, costs the least likelihood. The rest is also frozen, so its steps from the points
 * are worked out once, and an update runs only the small corrector. */
#include "model/fitting.h"

#include "base/json.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "model/collocation.h"
#include "optim/adam.h"
#include "optim/dual.h"

#include <cblas.h>
#include <stdlib.h>

/* In each tile of the pool, the first lanes are logged rows and the others are from the envelope.
 */
enum { POOL_TILES = 16, POOL = POOL_TILES * PHORL_TILE, LOGGED_LANES = 24 };
enum { CANDIDATES = 3072, SWEEPS = 24 };
static const double RATE = 0.01, OUTSIDE_WEIGHT = 0.01, NEGLIGIBLE = 1e-4;

typedef struct candidate {
    double badness;
    size_t index;
} candidate;

typedef struct pool_tile {
    phorl_track track;
    float *features;               /* [variants][features][PHORL_TILE] */
    double remoteness[PHORL_TILE]; /* from 0 within the data to 1 */
    double *next;                  /* [variants] rows, before correction and projection */
} pool_tile;

typedef struct verdict {
    phorl_dual_outcome outcome;
    phorl_dual_summary *parts; /* [parts] */
    bool trained, failed;
} verdict;

/* One member's training. */
typedef struct lesson {
    const phorl_model *model;
    const phorl_laws *laws;
    const phorl_collocation *points;
    int member;
    phorl_arena arena;
    phorl_examiner examiner;
    phorl_evaluator *evaluator;
    double *scales;  /* [parts]; 0 for one that is not trained for */
    double *needs;   /* [parts] the size of its violations */
    double *margins; /* [parts] how far inside it is aimed, outside the data */
    double *gains;   /* [measured] the correction that an output of 1 stands for, in plant units */
    candidate *candidates;
    pool_tile pool[POOL_TILES];
    float *coordinates; /* [POOL][features] */
    phorl_dual *dual;
    phorl_adam adam;
    float *weights, *gradient, *memory, *output, *scratch; /* memory and output for each variant */
    double *correction, *seeds, *next_adjoint;
    phorl_track ignored; /* adjoints of the points themselves */
} lesson;

static bool is_soft(const phorl_model *model, int part)
{
    int enforcement = model->enforcement[model->plant->laws.parts[part].law];
    return enforcement == PHORL_DUAL || enforcement == PHORL_PENALTY;
}

static bool is_outside(size_t index)
{
    return index % 8 != 0;
}

static int worst_first(const void *a, const void *b)
{
    const candidate *x = a, *y = b;
    return x->badness != y->badness ? (x->badness < y->badness) - (x->badness > y->badness)
                                    : (x->index > y->index) - (x->index < y->index);
}

/* A part is scaled by its violations, so that small ones are mended with as small a change. */
static void find_scales(lesson *l, const double *residuals)
{
    for (int part = 0; part < l->laws->part_count; part++, residuals += CANDIDATES) {
        phorl_tally logged = {0};
        double worst = 0;
        for (size_t i = 0; i < CANDIDATES && is_soft(l->model, part); i++) {
            if (!isfinite(residuals[i]))
                continue;
            worst = fmax(worst, phorl_violation(l->laws, part, residuals[i]));
            if (!is_outside(i))
                phorl_tally_add(&logged, residuals[i]);
        }
        l->needs[part] = worst > NEGLIGIBLE * phorl_tally_rms(&logged) ? worst : 0;
        l->scales[part] = fmax(l->needs[part], 0.03 * phorl_tally_rms(&logged));
    }
}

/* Sorts the candidates by their worst scaled residual, so that those nearest to breaking a law
 * follow those that break one. Says whether any does. */
static bool rank_candidates(lesson *l, double *residuals)
{
    int parts = l->laws->part_count;
    for (size_t first = 0; first < CANDIDATES; first += PHORL_TILE) {
        for (int lane = 0; lane < PHORL_TILE; lane++)
            phorl_collocation_load(l->points, first + (size_t)lane,
                                   is_outside(first + (size_t)lane), &l->examiner.track, lane);
        const double *const *found = phorl_examine(&l->examiner, l->member);
        for (int part = 0; part < parts; part++)
            phorl_lanes_copy(residuals + (size_t)part * CANDIDATES + first, found[part], 1);
    }
    find_scales(l, residuals);
    for (size_t i = 0; i < CANDIDATES; i++) {
        l->candidates[i] = (candidate){-INFINITY, i};
        for (int part = 0; part < parts; part++) {
            double residual = residuals[(size_t)part * CANDIDATES + i];
            if (l->scales[part] > 0 && isfinite(residual))
                l->candidates[i].badness = fmax(
                    l->candidates[i].badness,
                    (l->laws->parts[part].equality ? fabs(residual) : residual) / l->scales[part]);
        }
    }
    qsort(l->candidates, CANDIDATES, sizeof *l->candidates, worst_first);
    double need = 0;
    for (int part = 0; part < parts; part++)
        need += l->needs[part];
    return need > 0;
}

static void freeze_tile(lesson *l, int index)
{
    const phorl_plant *plant = l->model->plant;
    pool_tile *tile = &l->pool[index];
    double *now = phorl_track_at(&tile->track, 0, 0);
    int count = l->model->features.count;
    for (int variant = 0; variant < l->examiner.variants; variant++) {
        phorl_examiner_nudge(&l->examiner, variant, now);
        phorl_forecaster_propose(&l->examiner.forecaster, l->member, now);
        phorl_examiner_restore(&l->examiner, variant, now);
        phorl_lanes_copy(tile->next + phorl_offset(plant->width, 0, variant),
                         phorl_track_at(&tile->track, 1, 0), plant->states.count);
        const float *features = phorl_viewpoint_of(&l->examiner.forecaster, l->member)->features;
        for (int at = 0; at < count * PHORL_TILE;
             at++) /* where the physics fails, so do the laws */
            tile->features[variant * count * PHORL_TILE + at] =
                fabsf(features[at]) < 1e6F ? features[at] : 0;
    }
    for (int lane = 0; lane < PHORL_TILE; lane++)
        tile->remoteness[lane] =
            fmin(3 * (1 - phorl_viewpoint_of(&l->examiner.forecaster, l->member)->gate[lane]), 1);
    for (int at = 0; at < count * PHORL_TILE; at++)
        l->coordinates[(index * PHORL_TILE + at % PHORL_TILE) * count + at / PHORL_TILE] =
            tile->features[at] / 3;
}

/* Half of the points outside are the worst candidates, and the rest are new. */
static void fill_pool(lesson *l)
{
    const candidate *worst = l->candidates;
    for (int lane = 0; lane < PHORL_TILE; lane++)
        for (int tile = 0; tile < POOL_TILES; tile++) {
            bool chosen = lane >= LOGGED_LANES && lane % 2 == 0;
            size_t index =
                chosen ? worst++->index : CANDIDATES + (size_t)(tile * PHORL_TILE + lane);
            phorl_collocation_load(l->points, index,
                                   chosen ? is_outside(index) : lane >= LOGGED_LANES,
                                   &l->pool[tile].track, lane);
        }
    for (int tile = 0; tile < POOL_TILES; tile++)
        freeze_tile(l, tile);
}

static void correct_variant(lesson *l, const pool_tile *tile, int variant)
{
    const phorl_model *model = l->model;
    const phorl_net *net = &model->corrector;
    ptrdiff_t row = phorl_offset(model->plant->width, 0, variant);
    float *output = l->output + variant * net->outputs * PHORL_TILE;
    double *now = phorl_track_at(&tile->track, 0, 0);
    phorl_net_forward_f32(net, l->weights, tile->features + variant * net->inputs * PHORL_TILE,
                          l->memory + (size_t)variant * net->memory_count, output);
    for (int at = 0; at < net->outputs * PHORL_TILE; at++)
        l->correction[at] = l->gains[at / PHORL_TILE] * output[at];
    phorl_lanes_copy(l->examiner.next + row, tile->next + row, model->plant->states.count);
    phorl_add_surprise(model, l->correction, l->examiner.next + row);
    phorl_examiner_nudge(&l->examiner, variant, now);
    phorl_project(&l->examiner.forecaster.projector, l->evaluator, now, l->examiner.next + row);
    phorl_examiner_restore(&l->examiner, variant, now);
}

/* Takes the seeds of the residuals back to the next states of every variant. */
static void pull_residuals(lesson *l, const pool_tile *tile)
{
    phorl_lanes_fill(l->next_adjoint, 0, l->examiner.variants * l->model->plant->width);
    phorl_evaluate_adjoint(l->evaluator, &l->examiner.residuals, phorl_track_at(&tile->track, 0, 0),
                           l->examiner.next, l->seeds, phorl_track_at(&l->ignored, 0, 0),
                           l->next_adjoint);
}

/* And on through the projection, which leaves the adjoint of one variant's correction in its place.
 */
static void pull_variant(lesson *l, const pool_tile *tile, int variant)
{
    ptrdiff_t row = phorl_offset(l->model->plant->width, 0, variant);
    double *now = phorl_track_at(&tile->track, 0, 0);
    phorl_examiner_nudge(&l->examiner, variant, now);
    phorl_project_adjoint(&l->examiner.forecaster.projector, l->evaluator, now,
                          l->examiner.next + row, phorl_track_at(&l->ignored, 0, 0),
                          l->next_adjoint + row);
    phorl_examiner_restore(&l->examiner, variant, now);
    phorl_lanes_fill(l->correction, 0, l->model->corrector.outputs);
    phorl_add_surprise_adjoint(l->model, l->next_adjoint + row, l->correction);
    for (int at = 0; at < l->model->corrector.outputs * PHORL_TILE; at++)
        l->correction[at] = isfinite(l->correction[at]) ? l->correction[at] : 0;
}

/* Finds the least correction that would mend each part, and sizes the outputs by the largest. A
 * slope is mended over one spread of its variable. A state that no broken law involves is left be.
 */
static void find_gains(lesson *l)
{
    const phorl_model *model = l->model;
    int targets = model->corrector.outputs;
    for (int variant = 0; variant < l->examiner.variants; variant++)
        correct_variant(l, l->pool, variant);
    for (int part = 0; part < l->laws->part_count; part++) {
        int variant = l->laws->at[l->laws->parts[part].law].direction + 1;
        phorl_lanes_fill(l->seeds + part * PHORL_TILE, variant > 0 ? PHORL_NUDGE : 1, 1);
        pull_residuals(l, l->pool);
        pull_variant(l, l->pool, variant);
        phorl_lanes_fill(l->seeds + part * PHORL_TILE, 0, 1);
        double says[PHORL_MAX_VARIABLES], squares = 0, usual = 0;
        for (int target = 0; target < targets; target++) {
            says[target] = cblas_dasum(PHORL_TILE, l->correction + target * PHORL_TILE, 1) /
                           PHORL_TILE * model->scale[target];
            squares += says[target] * says[target];
            usual += says[target] * model->typical[target] / model->scale[target];
        }
        if (variant > 0 && !l->laws->parts[part].equality)
            l->margins[part] = fmin(3 * l->needs[part], usual / 2);
        for (int target = 0; target < targets && squares > 0; target++)
            l->gains[target] = fmax(l->gains[target],
                                    l->needs[part] * says[target] / squares * model->scale[target]);
    }
}

static void store_gains(const lesson *l)
{
    const phorl_net *net = &l->model->corrector;
    int last = net->layers - 1, units = net->width[last];
    for (int target = 0; target < net->outputs; target++) {
        float gain = (float)(l->gains[target] / l->model->scale[target]);
        cblas_sscal(units, gain, l->weights + net->matrix[last] + target * units, 1);
        l->weights[net->bias[last] + (size_t)target] *= gain;
    }
}

/* On logged rows, a correction that is large beside the noise costs more. */
static double logged_weight(const lesson *l, int target)
{
    return phorl_clamp(10 * pow(l->gains[target] / l->model->scale[target], 2), 3, 300);
}

static void learn_variant(lesson *l, const pool_tile *tile, int variant)
{
    const phorl_net *net = &l->model->corrector;
    float *output = l->output + variant * net->outputs * PHORL_TILE;
    pull_variant(l, tile, variant);
    for (int at = 0; at < net->outputs * PHORL_TILE; at++) {
        double weight = variant > 0                      ? 0
                        : at % PHORL_TILE < LOGGED_LANES ? logged_weight(l, at / PHORL_TILE)
                                                         : OUTSIDE_WEIGHT;
        output[at] = (float)(weight * output[at] + l->gains[at / PHORL_TILE] * l->correction[at]);
    }
    phorl_net_backward_f32(net, l->weights, tile->features + variant * net->inputs * PHORL_TILE,
                           l->memory + (size_t)variant * net->memory_count, output, l->scratch,
                           l->gradient, NULL);
}

/* Outside the data a margin costs no fit, and protects the points between those in the pool. A
 * slope of exactly zero is a state held at a bound, which no correction moves. */
static void add_margin(const lesson *l, const pool_tile *tile, int part, const double *residuals,
                       double *aimed)
{
    double margin = l->margins[part];
    for (int lane = 0; lane < PHORL_TILE; lane++)
        aimed[lane] = residuals[lane] +
                      (fabs(residuals[lane]) > 1e-6 * margin ? margin * tile->remoteness[lane] : 0);
}

static void update(lesson *l, int index, double pace)
{
    const pool_tile *tile = &l->pool[index];
    size_t first = (size_t)index * PHORL_TILE;
    for (int variant = 0; variant < l->examiner.variants; variant++)
        correct_variant(l, tile, variant);
    const double *const *residuals = phorl_evaluate(
        l->evaluator, &l->examiner.residuals, phorl_track_at(&tile->track, 0, 0), l->examiner.next);
    for (int part = 0; part < l->laws->part_count; part++) {
        if (l->scales[part] == 0)
            continue;
        double aimed[PHORL_TILE];
        add_margin(l, tile, part, residuals[part], aimed);
        phorl_dual_slopes(l->dual, part, first, PHORL_TILE, aimed, l->seeds + part * PHORL_TILE);
        if (pace > 0.05) /* below that, the weights no longer answer the multipliers */
            phorl_dual_ascend(l->dual, part, first, PHORL_TILE, aimed);
    }
    pull_residuals(l, tile);
    for (int variant = 0; variant < l->examiner.variants; variant++)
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
            .points = POOL,
            .scale = l->scales[part] > 0 ? l->scales[part] : 1,
            .tolerance = 0.01 * l->scales[part],
            .method = fixed ? PHORL_DUAL_FIXED_PENALTY : (phorl_dual_method)given->method,
            .penalty = fmax(given->penalty, 0),
            .dimensions = l->model->features.count,
            .coordinates = l->coordinates,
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
    int width = model->plant->width, variants = l->examiner.variants;
    for (pool_tile *tile = l->pool; tile < l->pool + POOL_TILES; tile++)
        *tile = (pool_tile){phorl_track_create(width, model->depth, 1, arena),
                            PHORL_NEW_GRID(arena, float, variants, (net->inputs * PHORL_TILE)),
                            .next = PHORL_NEW(arena, double, phorl_offset(width, 0, variants))};
    l->coordinates = PHORL_NEW_GRID(arena, float, POOL, net->inputs);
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

static void teach(lesson *l, verdict *result)
{
    l->examiner = phorl_examiner_create(l->points, &l->arena);
    l->scales = PHORL_NEW(&l->arena, double, l->laws->part_count);
    l->needs = PHORL_NEW(&l->arena, double, l->laws->part_count);
    l->margins = PHORL_NEW(&l->arena, double, l->laws->part_count);
    l->gains = PHORL_NEW(&l->arena, double, l->model->corrector.outputs);
    l->candidates = PHORL_NEW(&l->arena, candidate, CANDIDATES);
    double *residuals = PHORL_NEW_GRID(&l->arena, double, l->laws->part_count, CANDIDATES);
    equip(l);
    if (l->arena.failed || !rank_candidates(l, residuals))
        return;
    l->evaluator = &phorl_viewpoint_of(&l->examiner.forecaster, l->member)->stepper.evaluator;
    fill_pool(l);
    find_gains(l);
    if (!(l->dual = create_dual(l)))
        return;
    phorl_random random = phorl_random_stream(l->model->seed, "corrector", (uint64_t)l->member);
    phorl_net_randomise_f32(&l->model->corrector, l->weights, 0, &random);
    for (size_t i = 0; i < l->model->corrector.bias[0];
         i++) /* the envelope is wider than the log */
        l->weights[i] /= 3;
    for (int step = 0, steps = SWEEPS * POOL_TILES; step < steps; step++) {
        update(l, step % POOL_TILES, fmin(step / 8.0 + 0.1, (1 + cos(M_PI * step / steps)) / 2));
        if ((step + 1) % POOL_TILES == 0)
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
    lesson l = {model, &model->plant->laws, &points, (int)member,
                .weights = phorl_member_corrector(model, (int)member)};
    teach(&l, &c->verdicts[member]);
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
        any |= is_soft(model, part);
    if (!any)
        return PHORL_OK;
    PHORL_TRY(phorl_report_progress(fitting->options, "training for the laws", 0, fitting->error));
    course c = {
        .points = {model, fitting->log, fitting->profiles,
                   phorl_list_places(fitting->log, fitting->split.train, fitting->split.train_count,
                                     model->depth, 16384, fitting->arena)}};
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
        if (is_soft(model, laws->at[law].parts.first))
            report_law(model, c.verdicts, law);
    return PHORL_OK;
}
