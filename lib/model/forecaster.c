#include "model/forecaster.h"

#include "nn/gaussian.h"

#include <math.h>

/* The gate is a bell of this width, in the features' standard deviations beyond their range. */
static const float FADE_WIDTH = 1.5F;

#define TILES(arena, type, count) PHORL_NEW_GRID(arena, type, count, PHORL_TILE)

static phorl_viewpoint create_viewpoint(const phorl_model *model, int set, phorl_arena *arena)
{
    phorl_viewpoint view = {
        .stepper = phorl_stepper_create(model->plant, model->substeps, arena),
        .physics = TILES(arena, double, model->plant->states.count),
        .physics_adjoint = TILES(arena, double, model->plant->states.count),
        .features = TILES(arena, float, model->features.count),
        .features_adjoint = TILES(arena, float, model->features.count),
        .gate = TILES(arena, float, 1),
        .gate_adjoint = TILES(arena, float, 1),
    };
    if (!arena->failed)
        phorl_evaluator_use(&view.stepper.evaluator, phorl_coefficient_set(model, set));
    return view;
}

phorl_forecaster phorl_forecaster_create(const phorl_model *model, phorl_arena *arena)
{
    size_t scratch = PHORL_MAX(model->net.scratch_count, model->corrector.scratch_count);
    phorl_forecaster forecaster = {
        .model = model,
        .projector = phorl_projector_create(model, arena),
        .viewpoints = PHORL_NEW(arena, phorl_viewpoint, model->coefficient_sets),
        .opinions = PHORL_NEW(arena, phorl_opinion, model->members),
        .mean = TILES(arena, double, model->targets),
        .disagreement = TILES(arena, double, 1),
        .residual_adjoint = TILES(arena, double, model->targets),
        .direct = TILES(arena, float, model->targets),
        .correction_seed = TILES(arena, float, 2 * model->targets),
        .seed = TILES(arena, float, 2 * model->targets),
        .pulled = TILES(arena, float, model->features.count),
        .scratch = PHORL_NEW(arena, float, PHORL_MAX(scratch, model->linear.memory_count)),
    };
    for (int set = 0; set < model->coefficient_sets && !arena->failed; set++)
        forecaster.viewpoints[set] = create_viewpoint(model, set, arena);
    for (int member = 0; member < model->members && !arena->failed; member++)
        forecaster.opinions[member] = (phorl_opinion){
            PHORL_NEW(arena, float, model->net.memory_count),
            PHORL_NEW(arena, float, model->corrector.memory_count),
            TILES(arena, float, 2 * model->targets), TILES(arena, float, 2 * model->targets),
            TILES(arena, double, model->targets)};
    return forecaster;
}

static float beyond(float value, float low, float high)
{
    float inside = value < low ? low : value;
    return value - (inside > high ? high : inside);
}

static void look(const phorl_model *model, phorl_viewpoint *view, const double *now)
{
    phorl_physics_step(&view->stepper, now, view->physics);
    phorl_features_read(&model->features, model->plant->width, now, view->physics, view->features);
    float squares[PHORL_TILE] = {0};
    for (int i = 0; i < model->features.count; i++) {
        float low = model->low[i], high = model->high[i];
        for (int lane = 0; lane < PHORL_TILE; lane++) {
            float excess = beyond(view->features[i * PHORL_TILE + lane], low, high);
            squares[lane] += excess * excess;
        }
    }
    for (int lane = 0; lane < PHORL_TILE; lane++)
        view->gate[lane] =
            squares[lane] > 0 ? expf(-squares[lane] / (2 * FADE_WIDTH * FADE_WIDTH)) : 1;
}

/* Adds the corrector's outputs to the linear map's. */
static void correct(phorl_forecaster *forecaster, int member, bool remember)
{
    const phorl_model *model = forecaster->model;
    const phorl_viewpoint *view = phorl_viewpoint_of(forecaster, member);
    const phorl_opinion *opinion = &forecaster->opinions[member];
    (remember ? phorl_net_forward_f32 : phorl_net_infer_f32)(
        &model->corrector, phorl_member_corrector(model, member), view->features,
        opinion->corrector_memory, opinion->correction);
    int half = model->corrector.outputs / 2 * PHORL_TILE;
    for (int first = 0; first < half; first += PHORL_TILE) {
        const float *near = opinion->correction + first, *far = near + half;
        float *restrict sum = forecaster->direct + first;
        for (int lane = 0; lane < PHORL_TILE; lane++)
            sum[lane] += near[lane] + (1 - view->gate[lane]) * far[lane];
    }
}

static void opine(phorl_forecaster *forecaster, int member, bool remember)
{
    const phorl_model *model = forecaster->model;
    const phorl_viewpoint *view = phorl_viewpoint_of(forecaster, member);
    const phorl_opinion *opinion = &forecaster->opinions[member];
    (remember ? phorl_net_forward_f32
              : phorl_net_infer_f32)(&model->net, phorl_member_net(model, member), view->features,
                                     opinion->memory, opinion->output);
    phorl_net_infer_f32(&model->linear, phorl_member_linear(model, member), view->features,
                        forecaster->scratch, forecaster->direct);
    if (model->corrected)
        correct(forecaster, member, remember);
    for (int target = 0, at = 0; target < model->targets; target++, at += PHORL_TILE) {
        float offset = phorl_member_offsets(model, member)[target];
        double centre = model->centre[target], scale = model->scale[target];
        const float *direct = forecaster->direct + at, *output = opinion->output + at;
        double *restrict residual = opinion->residual + at;
        for (int lane = 0; lane < PHORL_TILE; lane++)
            residual[lane] = centre + scale * (direct[lane] + offset +
                                               view->gate[lane] * (output[lane] - offset));
    }
}

static void add_to_targets(const phorl_model *model, const double *values, bool noise, double *now)
{
    const phorl_plant *plant = model->plant;
    (noise ? phorl_add_surprise : phorl_add_residual)(model, values,
                                                      now + phorl_offset(plant->width, 0, 1));
    if (plant->logged_reward)
        phorl_lanes_add(now + plant->reward * PHORL_TILE,
                        values + (model->targets - 1) * PHORL_TILE, 1);
}

void phorl_forecaster_propose(phorl_forecaster *forecaster, int member, double *now)
{
    const phorl_plant *plant = forecaster->model->plant;
    phorl_viewpoint *view = phorl_viewpoint_of(forecaster, member);
    look(forecaster->model, view, now);
    phorl_lanes_copy(now + phorl_offset(plant->width, 0, 1), view->physics, plant->states.count);
    phorl_lanes_fill(now + plant->reward * PHORL_TILE, 0, 1);
    if (member == PHORL_PHYSICS_ALONE)
        return;
    opine(forecaster, member, false);
    add_to_targets(forecaster->model, forecaster->opinions[member].residual, false, now);
}

void phorl_forecaster_commit(phorl_forecaster *forecaster, int member, const double *noise,
                             double *now)
{
    if (noise)
        add_to_targets(forecaster->model, noise, true, now);
    if (member != PHORL_PHYSICS_ALONE)
        phorl_project(&forecaster->projector,
                      &phorl_viewpoint_of(forecaster, member)->stepper.evaluator, now,
                      now + phorl_offset(forecaster->model->plant->width, 0, 1));
}

const float *phorl_forecaster_variance(phorl_forecaster *forecaster, int member)
{
    const phorl_model *model = forecaster->model;
    phorl_gaussian_variance(&model->net, phorl_member_bounds(model, member),
                            forecaster->opinions[member].output, forecaster->direct);
    return forecaster->direct;
}

void phorl_forecaster_deviation(const phorl_forecaster *forecaster, int member, int target,
                                const double *minus, double *restrict lanes)
{
    const phorl_plant *plant = forecaster->model->plant;
    const double *residual = forecaster->opinions[member].residual + target * PHORL_TILE;
    for (int lane = 0; lane < PHORL_TILE; lane++)
        lanes[lane] = residual[lane] - minus[lane];
    int column = phorl_target_column(plant, target);
    if (column != plant->reward)
        phorl_lanes_add(lanes,
                        phorl_viewpoint_of(forecaster, member)->physics + column * PHORL_TILE, 1);
}

/* The weight of a target's squared deviations in the squared disagreement. */
static double spread_weight(const phorl_model *model, int target)
{
    return 1 / (model->typical[target] * model->typical[target] * model->targets *
                (model->members - 1));
}

static void measure_disagreement(phorl_forecaster *forecaster)
{
    static const double nothing[PHORL_TILE] = {0};
    const phorl_model *model = forecaster->model;
    double lanes[PHORL_TILE], squares[PHORL_TILE] = {0};
    phorl_lanes_fill(forecaster->mean, 0, model->targets);
    for (int target = 0; target < model->targets; target++) {
        double *mean = forecaster->mean + target * PHORL_TILE,
               weight = spread_weight(model, target);
        for (int member = 0; member < model->members; member++) {
            phorl_forecaster_deviation(forecaster, member, target, nothing, lanes);
            phorl_lanes_add_scaled(mean, lanes, 1.0 / model->members);
        }
        for (int member = 0; member < model->members; member++) {
            phorl_forecaster_deviation(forecaster, member, target, mean, lanes);
            for (int lane = 0; lane < PHORL_TILE; lane++)
                squares[lane] += weight * lanes[lane] * lanes[lane];
        }
    }
    for (int lane = 0; lane < PHORL_TILE; lane++)
        forecaster->disagreement[lane] = sqrt(squares[lane] + 1e-18);
}

void phorl_forecaster_consult(phorl_forecaster *forecaster, const double *now)
{
    const phorl_model *model = forecaster->model;
    for (int set = phorl_member_set(model, 0); set < model->coefficient_sets; set++)
        look(model, &forecaster->viewpoints[set], now);
    for (int member = 0; member < model->members; member++)
        opine(forecaster, member, true);
    measure_disagreement(forecaster);
}

/* Seeds a member's residual and physics from the disagreement. `weights` are divided by it. */
static void seed_from_disagreement(phorl_forecaster *forecaster, int member, const double *weights)
{
    const phorl_model *model = forecaster->model;
    for (int target = 0; target < model->targets; target++) {
        double *lanes = forecaster->residual_adjoint + target * PHORL_TILE;
        double weight = spread_weight(model, target);
        phorl_forecaster_deviation(forecaster, member, target,
                                   forecaster->mean + target * PHORL_TILE, lanes);
        for (int lane = 0; lane < PHORL_TILE; lane++)
            lanes[lane] *= weight * weights[lane];
        int column = phorl_target_column(model->plant, target);
        if (column != model->plant->reward && model->coefficient_sets > 1)
            phorl_lanes_add(phorl_viewpoint_of(forecaster, member)->physics_adjoint +
                                column * PHORL_TILE,
                            lanes, 1);
    }
}

static void seed_from_step(phorl_forecaster *forecaster, int member, const double *now,
                           double *adjoint)
{
    const phorl_model *model = forecaster->model;
    const phorl_plant *plant = model->plant;
    phorl_viewpoint *view = phorl_viewpoint_of(forecaster, member);
    ptrdiff_t next = phorl_offset(plant->width, 0, 1);
    phorl_project_adjoint(&forecaster->projector, &view->stepper.evaluator, now, now + next,
                          adjoint, adjoint + next);
    phorl_lanes_add(view->physics_adjoint, adjoint + next, plant->states.count);
    phorl_add_residual_adjoint(model, adjoint + next, forecaster->residual_adjoint);
    if (plant->logged_reward)
        phorl_lanes_add(forecaster->residual_adjoint + (model->targets - 1) * PHORL_TILE,
                        adjoint + plant->reward * PHORL_TILE, 1);
}

static void pull(phorl_forecaster *forecaster, const phorl_net *net, const float *weights,
                 const float *memory, const float *seed, phorl_viewpoint *view, float *gradient)
{
    phorl_net_backward_f32(net, weights, view->features, memory, seed, forecaster->scratch,
                           gradient, forecaster->pulled);
    float *restrict sum = view->features_adjoint;
    for (int i = 0; i < net->inputs * PHORL_TILE; i++)
        sum[i] += forecaster->pulled[i];
}

static void correct_adjoint(phorl_forecaster *forecaster, int member)
{
    const phorl_model *model = forecaster->model;
    phorl_viewpoint *view = phorl_viewpoint_of(forecaster, member);
    const phorl_opinion *opinion = &forecaster->opinions[member];
    int half = model->corrector.outputs / 2 * PHORL_TILE;
    for (int first = 0; first < half; first += PHORL_TILE) {
        float *restrict near = forecaster->correction_seed + first, *restrict gate_adjoint =
                                                                        view->gate_adjoint;
        for (int lane = 0; lane < PHORL_TILE; lane++) {
            near[lane] = forecaster->direct[first + lane];
            near[half + lane] = near[lane] * (1 - view->gate[lane]);
            gate_adjoint[lane] -= near[lane] * opinion->correction[half + first + lane];
        }
    }
    pull(forecaster, &model->corrector, phorl_member_corrector(model, member),
         opinion->corrector_memory, forecaster->correction_seed, view, NULL);
}

static void opine_adjoint(phorl_forecaster *forecaster, int member)
{
    const phorl_model *model = forecaster->model;
    phorl_viewpoint *view = phorl_viewpoint_of(forecaster, member);
    const phorl_opinion *opinion = &forecaster->opinions[member];
    for (int target = 0, at = 0; target < model->targets; target++, at += PHORL_TILE) {
        float offset = phorl_member_offsets(model, member)[target];
        double scale = model->scale[target];
        float *restrict direct = forecaster->direct + at, *restrict seed = forecaster->seed + at;
        float *restrict gate_adjoint = view->gate_adjoint;
        for (int lane = 0; lane < PHORL_TILE; lane++) {
            direct[lane] = (float)(scale * forecaster->residual_adjoint[at + lane]);
            seed[lane] = direct[lane] * view->gate[lane];
            gate_adjoint[lane] += direct[lane] * (opinion->output[at + lane] - offset);
        }
    }
    float *gradient = forecaster->gradient;
    pull(forecaster, &model->net, phorl_member_net(model, member), opinion->memory,
         forecaster->seed, view, gradient);
    pull(forecaster, &model->linear, phorl_member_linear(model, member), opinion->memory,
         forecaster->direct, view,
         gradient ? gradient + (phorl_member_linear(model, 0) - model->weights) : NULL);
    if (model->corrected)
        correct_adjoint(forecaster, member);
}

/* Leaves the viewpoint's own adjoints at zero, ready for the next step. */
static void look_adjoint(const phorl_model *model, phorl_viewpoint *view, const double *now,
                         double *adjoint)
{
    const phorl_plant *plant = model->plant;
    float slopes[PHORL_TILE];
    for (int lane = 0; lane < PHORL_TILE; lane++)
        slopes[lane] = -view->gate_adjoint[lane] * view->gate[lane] / (FADE_WIDTH * FADE_WIDTH);
    for (int i = 0; i < model->features.count; i++) {
        float low = model->low[i], high = model->high[i];
        float *restrict sum = view->features_adjoint + i * PHORL_TILE;
        for (int lane = 0; lane < PHORL_TILE; lane++)
            sum[lane] += slopes[lane] * beyond(view->features[i * PHORL_TILE + lane], low, high);
    }
    phorl_features_adjoint(&model->features, plant->width, view->features_adjoint, adjoint,
                           view->physics_adjoint);
    phorl_physics_adjoint(&view->stepper, now, view->physics_adjoint, adjoint);
    phorl_lanes_fill(view->physics_adjoint, 0, plant->states.count);
    memset(view->features_adjoint, 0, sizeof(float) * PHORL_TILE * (size_t)model->features.count);
    memset(view->gate_adjoint, 0, sizeof(float) * PHORL_TILE);
}

static void step_adjoint(phorl_forecaster *forecaster, int member, const double *now,
                         double *adjoint)
{
    phorl_viewpoint *view = phorl_viewpoint_of(forecaster, member);
    look(forecaster->model, view, now);
    opine(forecaster, member, true);
    phorl_lanes_fill(forecaster->residual_adjoint, 0, forecaster->model->targets);
    seed_from_step(forecaster, member, now, adjoint);
    opine_adjoint(forecaster, member);
    look_adjoint(forecaster->model, view, now, adjoint);
}

void phorl_forecaster_adjoint(phorl_forecaster *forecaster, int member, const double *now,
                              const double *weights, double *adjoint)
{
    const phorl_model *model = forecaster->model;
    if (!weights) {
        step_adjoint(forecaster, member, now, adjoint);
        return;
    }
    double shares[PHORL_TILE];
    for (int lane = 0; lane < PHORL_TILE; lane++)
        shares[lane] = weights[lane] / forecaster->disagreement[lane];
    for (int other = 0; other < model->members; other++) {
        seed_from_disagreement(forecaster, other, shares);
        if (other == member)
            seed_from_step(forecaster, member, now, adjoint);
        opine_adjoint(forecaster, other);
    }
    for (int set = phorl_member_set(model, 0); set < model->coefficient_sets; set++)
        look_adjoint(model, &forecaster->viewpoints[set], now, adjoint);
}
