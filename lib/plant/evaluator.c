#include "plant/evaluator.h"

phorl_evaluator phorl_evaluator_create(const phorl_plant *plant, phorl_arena *arena)
{
    int knobs = phorl_knob_of_nudge(plant, plant->laws.direction_count);
    phorl_evaluator evaluator = {plant, .knobs = PHORL_NEW_GRID(arena, double, knobs, PHORL_TILE),
                                 .lanes = PHORL_TILE};
    size_t memory = 0, scratch = 0;
    for (int term = 0; term < plant->learned_count; term++) {
        memory = PHORL_MAX(memory, plant->learned[term].net.memory_count);
        scratch = PHORL_MAX(scratch, plant->learned[term].net.scratch_count);
    }
    evaluator.net.input = PHORL_NEW_GRID(arena, double, PHORL_MAX_OPERANDS, PHORL_TILE);
    evaluator.net.input_adjoint = PHORL_NEW_GRID(arena, double, PHORL_MAX_OPERANDS, PHORL_TILE);
    evaluator.net.memory = PHORL_NEW(arena, double, memory);
    evaluator.net.scratch = PHORL_NEW(arena, double, scratch);
    evaluator.net.seed = PHORL_NEW(arena, double, PHORL_TILE);
    if (evaluator.net.seed)
        phorl_lanes_fill(evaluator.net.seed, 1, 1);
    return evaluator;
}

phorl_binding phorl_binding_create(const phorl_formula *formula, phorl_arena *arena)
{
    return (phorl_binding){formula, phorl_frame_create(&formula->value, arena),
                           phorl_frame_create(&formula->adjoint, arena)};
}

void phorl_evaluator_use(phorl_evaluator *evaluator, const double *coefficients)
{
    evaluator->coefficients = coefficients;
    for (int knob = 0; knob < phorl_knob_of_substep(evaluator->plant); knob++)
        phorl_lanes_fill(evaluator->knobs + knob * PHORL_TILE, coefficients[knob], 1);
}

double *phorl_plant_coefficients(const phorl_plant *plant, phorl_arena *arena)
{
    double *coefficients = PHORL_NEW(arena, double, plant->coefficient_count);
    for (int i = 0; coefficients && i < plant->parameter_count; i++)
        coefficients[i] = plant->parameters[i].value;
    for (int i = 0; coefficients && i < plant->learned_count; i++) {
        const phorl_learned *term = &plant->learned[i];
        for (int k = 0; k < term->net.inputs; k++)
            coefficients[term->first_coefficient + term->net.inputs + k] = 1;
    }
    return coefficients;
}

/* The value or a first derivative. */
static void evaluate_learned(phorl_evaluator *evaluator, phorl_callee callee,
                             const double *const *arguments, double *result)
{
    const phorl_learned *term = &evaluator->plant->learned[callee.function];
    const phorl_net *net = &term->net;
    const double *centres = evaluator->coefficients + term->first_coefficient;
    const double *widths = centres + net->inputs, *weights = widths + net->inputs;
    for (int k = 0; k < net->inputs; k++) {
        double centre = centres[k], scale = 1 / widths[k];
        for (int lane = 0; lane < PHORL_TILE; lane++)
            evaluator->net.input[k * PHORL_TILE + lane] = (arguments[k][lane] - centre) * scale;
    }
    if (callee.slope == 0) {
        phorl_net_infer_f64(net, weights, evaluator->net.input, evaluator->net.memory, result);
        return;
    }
    phorl_net_forward_f64(net, weights, evaluator->net.input, evaluator->net.memory, result);
    phorl_net_backward_f64(net, weights, evaluator->net.input, evaluator->net.memory,
                           evaluator->net.seed, evaluator->net.scratch, NULL,
                           evaluator->net.input_adjoint);
    int k = callee.slope - 1;
    for (int lane = 0; lane < PHORL_TILE; lane++)
        result[lane] = evaluator->net.input_adjoint[k * PHORL_TILE + lane] / widths[k];
}

/* The adjoint of an implicit step needs second derivatives: central differences of the first. */
static void curve_learned(phorl_evaluator *evaluator, phorl_callee callee,
                          const double *const *arguments, double *result)
{
    const phorl_learned *term = &evaluator->plant->learned[callee.function];
    int inputs = term->net.inputs, k = callee.slope % (PHORL_MAX_OPERANDS + 1) - 1;
    double nudge = 1e-5 * evaluator->coefficients[term->first_coefficient + inputs + k];
    double moved[PHORL_TILE], behind[PHORL_TILE];
    const double *nudged[PHORL_MAX_OPERANDS] = {0};
    for (int i = 0; i < PHORL_MAX_OPERANDS; i++)
        nudged[i] = i < inputs && i != k ? arguments[i] : moved;
    callee.slope /= PHORL_MAX_OPERANDS + 1;
    for (int side = -1; side <= 1; side += 2) {
        for (int lane = 0; lane < PHORL_TILE; lane++)
            moved[lane] = arguments[k][lane] + side * nudge;
        evaluate_learned(evaluator, callee, nudged, result);
        if (side < 0)
            phorl_lanes_copy(behind, result, 1);
    }
    for (int lane = 0; lane < PHORL_TILE; lane++)
        result[lane] = (result[lane] - behind[lane]) / (2 * nudge);
}

/* Straight between rows, and level beyond the ends. */
static double look_up(const phorl_table *table, int slope, double x)
{
    const double *low = table->pairs, *high = low + 2 * (table->count - 1);
    if (slope > 1 || x < low[0] || x > high[0])
        return slope ? 0 : x < low[0] ? low[1] : high[1];
    while (high - low > 2) {
        const double *middle = low + (high - low) / 4 * 2;
        *(x < middle[0] ? &high : &low) = middle;
    }
    double rise = (high[1] - low[1]) / (high[0] - low[0]);
    return slope ? rise : low[1] + rise * (x - low[0]);
}

static void evaluate_function(void *context, phorl_callee callee, const double *const *arguments,
                              double *result, int lanes)
{
    phorl_evaluator *evaluator = context;
    int table = callee.function - evaluator->plant->learned_count;
    if (table < 0 && callee.slope > PHORL_MAX_OPERANDS)
        curve_learned(evaluator, callee, arguments, result);
    else if (table < 0)
        evaluate_learned(evaluator, callee, arguments, result);
    else
        for (int lane = 0; lane < lanes; lane++)
            result[lane] =
                look_up(&evaluator->plant->tables[table], callee.slope, arguments[0][lane]);
}

static void run(phorl_evaluator *evaluator, const phorl_formula *formula, const phorl_frame *frame,
                const double *now, const double *next)
{
    int width = evaluator->plant->width;
    for (int i = 0; i < formula->inputs.count; i++) {
        phorl_reference input = formula->inputs.at[i];
        if (input.variable >= width)
            frame->input[i] = evaluator->knobs + (input.variable - width) * PHORL_TILE;
        else if (input.shift > 0)
            frame->input[i] = next + phorl_offset(width, input.variable, input.shift - 1);
        else
            frame->input[i] = now + phorl_offset(width, input.variable, input.shift);
    }
    phorl_frame_run(frame, &(phorl_functions){evaluate_function, evaluator}, evaluator->lanes);
}

const double *const *phorl_evaluate(phorl_evaluator *evaluator, const phorl_binding *binding,
                                    const double *now, const double *next)
{
    run(evaluator, binding->formula, &binding->value, now, next);
    return binding->value.output;
}

void phorl_evaluate_adjoint(phorl_evaluator *evaluator, const phorl_binding *binding,
                            const double *now, const double *next, const double *seeds,
                            double *now_adjoint, double *next_adjoint)
{
    const phorl_formula *formula = binding->formula;
    for (int k = 0; k < formula->output_count; k++)
        binding->adjoint.input[formula->inputs.count + k] = seeds + k * PHORL_TILE;
    run(evaluator, formula, &binding->adjoint, now, next);
    for (int i = 0; i < formula->varying; i++) {
        phorl_reference input = formula->inputs.at[i];
        bool ahead = input.shift > 0;
        double *sum = (ahead ? next_adjoint : now_adjoint) +
                      phorl_offset(evaluator->plant->width, input.variable, input.shift - ahead);
        phorl_lanes_add(sum, binding->adjoint.output[i], 1);
    }
}
