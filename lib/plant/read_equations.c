/* The sections that hold expressions: the dynamics, first guesses, reward, stop and limits. */
#include "plant/reader.h"

#include "expr/derive.h"

#include <math.h>
#include <string.h>

/* An equation for each state, and the item that it came from. */
typedef struct equations {
    phorl_expr *exprs;
    const phorl_item **items;
} equations;

static bool outside_task(const phorl_plant *plant, phorl_reference reference)
{
    return reference.variable < plant->setpoints.first || reference.variable == plant->elapsed;
}

static bool not_ahead(const phorl_plant *plant, phorl_reference reference)
{
    (void)plant;
    return reference.shift <= 0;
}

static bool not_memory(const phorl_plant *plant, phorl_reference reference)
{
    return reference.variable < plant->reward;
}

static bool logged_now(const phorl_plant *plant, phorl_reference reference)
{
    return reference.shift == 0 && outside_task(plant, reference) &&
           !plant->quantities[reference.variable].hidden;
}

static phorl_status read_equation(phorl_reader *reader, const phorl_item *entry, equations *found)
{
    phorl_plant *plant = reader->plant;
    const char *rate = phorl_key_argument(reader, entry->key, "d");
    const char *name = rate ? rate : phorl_key_argument(reader, entry->key, "next");
    if (!name)
        return PHORL_MISTAKE(reader, entry->key, "the left side must be a name, d(x) or next(x)");
    int state = 0;
    PHORL_TRY(phorl_read_column(reader, entry->key, name, plant->states, "a state", &state));
    if (state >= plant->outputs.first)
        return PHORL_MISTAKE(reader, entry->key, "'%s' is an output, so `equals` is its equation",
                             name);
    if (found->items[state])
        return PHORL_MISTAKE(reader, entry->key, "'%s' already has an equation, on line %d", name,
                             found->items[state]->line + 1);
    if (rate && plant->schema.sample_seconds == 0)
        return PHORL_MISTAKE(reader, entry->key, "a rate needs a sample_time, such as '30 s'");
    found->items[state] = entry;
    plant->quantities[state].dynamics = rate ? PHORL_RATE : PHORL_UPDATE;
    plant->quantities[state].place = phorl_place_of(reader, entry->key);
    *(rate ? &plant->has_rates : &plant->has_updates) = true;
    PHORL_TRY(phorl_read_expression(reader, entry, &found->exprs[state]));
    plant->quantities[state].constant =
        found->exprs[state] == (rate ? PHORL_ZERO : phorl_variable(reader->graph, state, 0));
    PHORL_TRY(phorl_check_uses(reader, entry, found->exprs[state], outside_task,
                               "the dynamics see only states, actions and inputs"));
    return rate ? phorl_check_uses(reader, entry, found->exprs[state], not_ahead,
                                   "a rate cannot look ahead")
                : PHORL_OK;
}

/* The rates at the state that is being advanced, moved by `step` along `along`. */
static void rates_at(phorl_reader *reader, const phorl_expr *rates, phorl_expr step,
                     const phorl_expr *along, phorl_expr *point, phorl_expr *result)
{
    const phorl_plant *plant = reader->plant;
    phorl_graph *graph = reader->graph;
    for (int column = 0; column < plant->width; column++) {
        point[column] = phorl_variable(graph, column, 0);
        if (plant->quantities[column].dynamics == PHORL_RATE)
            point[column] =
                phorl_add_product(graph, phorl_variable(graph, column, 1), step, along[column]);
    }
    point[plant->elapsed] =
        phorl_add_product(graph, phorl_variable(graph, plant->elapsed, 1), step, PHORL_ONE);
    memmove(result, rates, (size_t)plant->states.count * sizeof *rates);
    phorl_substitute(graph, result, plant->states.count, point, plant->width, 0);
}

/* The classical Runge-Kutta step, as one expression: its stages then share whatever does not
 * depend on the state, and its adjoint needs no code of its own. */
static phorl_status compile_rates(phorl_reader *reader, const equations *found)
{
    static const double stage_time[] = {0, 0.5, 0.5, 1}, stage_weight[] = {1, 2, 2, 1};
    phorl_plant *plant = reader->plant;
    phorl_graph *graph = reader->graph;
    int states = plant->states.count;
    phorl_expr *rates = PHORL_NEW(reader->scratch, phorl_expr, states);
    phorl_expr *stage = PHORL_NEW(reader->scratch, phorl_expr, states);
    phorl_expr *sums = PHORL_NEW(reader->scratch, phorl_expr, states + 1);
    phorl_expr *point = PHORL_NEW(reader->scratch, phorl_expr, plant->width);
    reader->rates = PHORL_NEW(reader->scratch, phorl_expr, states);
    PHORL_CHECK_MEMORY(reader->scratch, reader->error);
    for (int i = 0; i < states; i++)
        rates[i] = plant->quantities[i].dynamics == PHORL_RATE ? found->exprs[i] : PHORL_ZERO;
    phorl_expr step = phorl_variable(graph, plant->width + phorl_knob_of_substep(plant), 0);
    for (int k = 0; k < PHORL_COUNT(stage_time); k++) {
        phorl_expr time =
            phorl_add_product(graph, PHORL_ZERO, phorl_constant(graph, stage_time[k]), step);
        rates_at(reader, rates, time, stage, point, stage);
        if (k == 0)
            memcpy(reader->rates, stage, (size_t)states * sizeof *stage);
        for (int i = 0; i < states; i++)
            sums[i] =
                phorl_add_product(graph, sums[i], phorl_constant(graph, stage_weight[k]), stage[i]);
    }
    phorl_expr sixth = phorl_add_product(graph, PHORL_ZERO, phorl_constant(graph, 1.0 / 6), step);
    for (int i = 0; i < states; i++)
        sums[i] = phorl_add_product(graph, phorl_variable(graph, i, 1), sixth, sums[i]);
    sums[states] = point[plant->elapsed];
    plant->rates = phorl_reader_compile(reader, reader->rates, states);
    plant->substep = phorl_reader_compile(reader, sums, states + 1);
    return PHORL_OK;
}

/* A process's noise enters the update, so that what is computed from next(y) carries y's noise. */
static phorl_status disturb(phorl_reader *reader, int state, phorl_expr *value)
{
    const phorl_plant *plant = reader->plant;
    const phorl_item *process = phorl_item_find(reader->root, "process");
    const phorl_item *entry =
        phorl_item_find(phorl_item_find(process, "noise"), plant->quantities[state].name);
    if (!process)
        return PHORL_OK;
    bool relative = false;
    PHORL_TRY(phorl_read_flag(reader, phorl_item_find(entry, "relative"), &relative));
    phorl_expr noise =
        phorl_variable(reader->graph, plant->width + phorl_knob_of_disturbance(plant, state), 0);
    *value = phorl_add_product(reader->graph, *value, noise, relative ? *value : PHORL_ONE);
    return PHORL_OK;
}

/* An update may use next(y), so y's is put in first. */
static phorl_status resolve_update(phorl_reader *reader, const equations *found, int state,
                                   phorl_visit *visits, phorl_expr *next)
{
    const phorl_plant *plant = reader->plant;
    phorl_graph *graph = reader->graph;
    if (visits[state] == PHORL_ENTERED)
        return PHORL_MISTAKE(reader, found->items[state], "next(%s) is defined in terms of itself",
                             plant->quantities[state].name);
    if (visits[state] == PHORL_FINISHED)
        return PHORL_OK;
    visits[state] = PHORL_ENTERED;
    phorl_expr value = phorl_variable(graph, state, 1);
    if (plant->quantities[state].dynamics == PHORL_UPDATE) {
        value = found->exprs[state];
        phorl_references used = phorl_graph_references(graph, &value, 1, reader->scratch);
        for (int i = 0; i < used.count; i++)
            if (used.at[i].shift == 1)
                PHORL_TRY(resolve_update(reader, found, used.at[i].variable, visits, next));
        phorl_substitute(graph, &value, 1, next, plant->states.count, 1);
    }
    visits[state] = PHORL_FINISHED;
    next[state] = value;
    return disturb(reader, state, &next[state]);
}

static bool is_corner(const phorl_node *node)
{
    return node->kind == PHORL_NODE_OPERATION &&
           ((node->op >= PHORL_OP_MIN && node->op <= PHORL_OP_EQUAL) || node->op == PHORL_OP_ABS ||
            node->op == PHORL_OP_SIGN);
}

static void find_corners(phorl_reader *reader, const equations *found)
{
    phorl_plant *plant = reader->plant;
    phorl_graph *graph = reader->graph;
    phorl_walk walk = phorl_graph_walk(graph, found->exprs, plant->states.count, reader->scratch);
    bool *fitted = PHORL_NEW(reader->scratch, bool, walk.count);
    for (int i = 0; i < walk.count && fitted; i++) {
        const phorl_node *node = &graph->nodes[walk.nodes[i]];
        fitted[i] = node->kind == PHORL_NODE_VARIABLE && node->reference.variable >= plant->width &&
                    node->reference.variable < plant->width + plant->parameter_count;
        for (int k = 0; k < node->count; k++)
            fitted[i] |= fitted[graph->places[node->operand[k]]];
        plant->has_corners |= fitted[i] && is_corner(node);
    }
}

static phorl_status read_dynamics(phorl_reader *reader)
{
    phorl_plant *plant = reader->plant;
    int states = plant->states.count;
    equations found = {PHORL_NEW(reader->scratch, phorl_expr, states),
                       PHORL_NEW(reader->scratch, const phorl_item *, states)};
    phorl_expr *next = PHORL_NEW(reader->scratch, phorl_expr, states);
    phorl_visit *visits = PHORL_NEW(reader->scratch, phorl_visit, states);
    PHORL_CHECK_MEMORY(reader->scratch, reader->error);
    PHORL_EACH (entry, phorl_item_find(reader->root, "equations"))
        if (!phorl_is_name(entry->key->text))
            PHORL_TRY(read_equation(reader, entry, &found));
    PHORL_TRY(phorl_read_outputs(reader, found.exprs));
    find_corners(reader, &found);
    int output = plant->outputs.first;
    PHORL_EACH (entry, phorl_item_find(reader->root, "outputs"))
        found.items[output++] = entry;
    for (int state = 0; state < states; state++)
        PHORL_TRY(resolve_update(reader, &found, state, visits, next));
    plant->update = phorl_reader_compile(reader, next, states);
    return compile_rates(reader, &found);
}

static phorl_status read_initial(phorl_reader *reader)
{
    phorl_plant *plant = reader->plant;
    phorl_expr *guesses = PHORL_NEW(reader->scratch, phorl_expr, plant->states.count);
    PHORL_CHECK_MEMORY(reader->scratch, reader->error);
    int state = 0;
    PHORL_EACH (entry, phorl_item_find(reader->root, "states")) {
        const phorl_item *initial = phorl_item_find(entry, "initial");
        if (initial && !plant->quantities[state].hidden)
            return PHORL_MISTAKE(reader, initial->key, "`initial` needs `measured: false`");
        if (initial) {
            plant->quantities[state].has_initial = true;
            PHORL_TRY(phorl_read_expression(reader, initial, &guesses[state]));
            PHORL_TRY(phorl_check_uses(reader, initial, guesses[state], logged_now,
                                       "a first guess sees only one row of measurements"));
        }
        state++;
    }
    plant->initial = phorl_reader_compile(reader, guesses, plant->states.count);
    return PHORL_OK;
}

static phorl_status read_learned(phorl_reader *reader)
{
    phorl_plant *plant = reader->plant;
    phorl_expr *arguments =
        PHORL_NEW(reader->scratch, phorl_expr, plant->learned_count * PHORL_MAX_OPERANDS);
    PHORL_CHECK_MEMORY(reader->scratch, reader->error);
    int count = 0, term = 0;
    PHORL_EACH (entry, phorl_item_find(reader->root, "learned")) {
        PHORL_TRY(phorl_read_learned_arguments(reader, entry, arguments + count));
        count += plant->learned[term++].net.inputs;
    }
    plant->learned_arguments = phorl_reader_compile(reader, arguments, count);
    phorl_expr knobs[PHORL_MAX_OPERANDS];
    for (int k = 0; k < PHORL_MAX_OPERANDS; k++)
        knobs[k] =
            phorl_variable(reader->graph, plant->width + phorl_knob_of_argument(plant, k), 0);
    for (term = 0; term < plant->learned_count; term++)
        arguments[term] = phorl_learned_value(reader, term, knobs);
    plant->learned_values = phorl_reader_compile(reader, arguments, plant->learned_count);
    return PHORL_OK;
}

static phorl_expr lead_states(void *context, phorl_graph *graph, phorl_reference reference)
{
    bool leads = reference.variable < ((const phorl_plant *)context)->states.count;
    return phorl_variable(graph, reference.variable, PHORL_MIN(reference.shift + leads, 1));
}

void phorl_lead_states(phorl_reader *reader, phorl_expr *expr)
{
    phorl_graph_rewrite(reader->graph, expr, 1, lead_states, reader->plant);
}

void phorl_note_bound(phorl_reader *reader, phorl_expr comparison, bool of_law, double tolerance)
{
    const phorl_node *nodes = reader->graph->nodes, *node = &nodes[comparison];
    if (node->kind != PHORL_NODE_OPERATION ||
        (node->op != PHORL_OP_LESS && node->op != PHORL_OP_LESS_EQUAL))
        return;
    bool above = nodes[node->operand[1]].kind == PHORL_NODE_CONSTANT;
    const phorl_node *variable = &nodes[node->operand[!above]],
                     *number = &nodes[node->operand[above]];
    if (variable->kind != PHORL_NODE_VARIABLE || number->kind != PHORL_NODE_CONSTANT ||
        variable->reference.variable >= reader->plant->width)
        return;
    phorl_quantity *quantity = &reader->plant->quantities[variable->reference.variable];
    if (!of_law) {
        quantity->least_limit = fmin(quantity->least_limit, number->value);
        quantity->most_limit = fmax(quantity->most_limit, number->value);
    } else if (above) {
        quantity->ceiling = fmin(quantity->ceiling, number->value + tolerance);
    } else {
        quantity->floor = fmax(quantity->floor, number->value - tolerance);
    }
}

phorl_status phorl_read_outcome(phorl_reader *reader, const phorl_item *item, phorl_expr *expr)
{
    phorl_graph *graph = reader->graph;
    PHORL_TRY(phorl_read_expression(reader, item, expr));
    PHORL_TRY(phorl_check_uses(reader, item, *expr, not_memory, "that is the operator's own"));
    int before = phorl_graph_references(graph, expr, 1, reader->scratch).count;
    phorl_lead_states(reader, expr);
    int after = phorl_graph_references(graph, expr, 1, reader->scratch).count;
    PHORL_TRY(phorl_check_graph(reader, item));
    if (after < before)
        return PHORL_MISTAKE(reader, item,
                             "here x already means next(x); write a change as x - x[-1]");
    return PHORL_OK;
}

static phorl_status read_condition(phorl_reader *reader, const phorl_item *item, bool wanted,
                                   phorl_expr *excess)
{
    phorl_graph *graph = reader->graph;
    phorl_expr condition = PHORL_ZERO;
    PHORL_TRY(phorl_read_outcome(reader, item, &condition));
    phorl_walk walk = phorl_graph_walk(graph, &condition, 1, reader->scratch);
    for (int i = 0; i < walk.count; i++)
        phorl_note_bound(reader, walk.nodes[i], false, 0);
    if (!phorl_excess(graph, wanted ? condition : phorl_unary(graph, PHORL_OP_NOT, condition),
                      excess))
        return PHORL_MISTAKE(reader, item, "this must compare variables, as in 0.3 <= h <= 1.8");
    return PHORL_OK;
}

static phorl_status read_reward(phorl_reader *reader, phorl_expr *reward)
{
    phorl_plant *plant = reader->plant;
    const phorl_item *item = phorl_item_find(reader->root, "reward");
    plant->has_reward = item != NULL;
    plant->logged_reward = item && strcmp(item->text, "logged") == 0;
    if (plant->logged_reward) {
        ((phorl_column *)plant->schema.columns)[plant->reward].need = PHORL_COLUMN_REQUIRED;
        *reward = phorl_variable(reader->graph, plant->reward, 0);
    } else if (item) {
        PHORL_TRY(phorl_read_expression(reader, item, reward));
        return phorl_check_uses(reader, item, *reward, not_memory, "that is the operator's own");
    }
    return PHORL_OK;
}

static phorl_status read_task(phorl_reader *reader)
{
    phorl_plant *plant = reader->plant;
    const phorl_item *limits = phorl_item_find(reader->root, "limits");
    const phorl_item *stop = phorl_item_find(reader->root, "stop");
    PHORL_TRY(phorl_check_map(reader, limits, NULL));
    int count = PHORL_TASK_LIMITS + (limits ? limits->count : 0);
    phorl_expr *outputs = PHORL_NEW(&plant->arena, phorl_expr, count);
    plant->limit_names = PHORL_NEW(&plant->arena, const char *, count);
    PHORL_CHECK_MEMORY(&plant->arena, reader->error);
    PHORL_TRY(read_reward(reader, &outputs[PHORL_TASK_REWARD]));
    plant->has_stop = stop != NULL;
    outputs[PHORL_TASK_STOP] = phorl_constant(reader->graph, -1);
    if (stop)
        PHORL_TRY(read_condition(reader, stop, false, &outputs[PHORL_TASK_STOP]));
    PHORL_TRY(phorl_read_batch(reader, outputs));
    PHORL_EACH (entry, limits) {
        const phorl_item *holds = phorl_item_find(entry, "holds");
        PHORL_TRY(
            phorl_check_map(reader, entry->kind == PHORL_ITEM_MAP ? entry : NULL, "holds budget"));
        PHORL_TRY(phorl_read_text(reader, entry->key, &plant->limit_names[plant->limit_count]));
        PHORL_TRY(read_condition(reader, holds ? holds : entry, true,
                                 &outputs[PHORL_TASK_LIMITS + plant->limit_count++]));
    }
    reader->limit_excesses = outputs + PHORL_TASK_LIMITS;
    plant->task = phorl_reader_compile(reader, outputs, count);
    return PHORL_OK;
}

phorl_status phorl_read_equations(phorl_reader *reader)
{
    PHORL_TRY(read_dynamics(reader));
    PHORL_TRY(read_initial(reader));
    PHORL_TRY(read_learned(reader));
    return read_task(reader);
}
