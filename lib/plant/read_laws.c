/* The `laws` section. */
#include "plant/reader.h"

#include "expr/derive.h"

#include <math.h>
#include <string.h>

const char *const phorl_enforcement_names[] = {"exact", "dual", "penalty", "none", NULL};

typedef struct law_reader {
    phorl_reader *reader;
    phorl_laws *laws;
    phorl_expr residuals[PHORL_MAX_LAW_PARTS];
    const phorl_item *item;
    double tolerance;
    bool smooth; /* so far, the law has no `or` and no `not` */
} law_reader;

typedef struct nudge {
    const phorl_plant *plant;
    int direction;
} nudge;

static phorl_expr step_of(phorl_graph *graph, const phorl_plant *plant, int direction)
{
    return phorl_variable(graph, plant->width + phorl_knob_of_nudge(plant, direction), 0);
}

static phorl_expr nudge_reference(void *context, phorl_graph *graph, phorl_reference reference)
{
    nudge *n = context;
    phorl_reference by = n->plant->laws.directions[n->direction];
    phorl_expr value = phorl_variable(graph, reference.variable,
                                      reference.shift == 1 ? 2 + n->direction : reference.shift);
    return reference.variable == by.variable && reference.shift == by.shift
               ? phorl_binary(graph, PHORL_OP_ADD, value, step_of(graph, n->plant, n->direction))
               : value;
}

static int latest_shift(phorl_reader *reader, phorl_expr expr)
{
    phorl_references used = phorl_graph_references(reader->graph, &expr, 1, reader->scratch);
    int latest = 0;
    for (int i = 0; i < used.count; i++)
        latest = PHORL_MAX(latest, used.at[i].shift);
    return latest;
}

/* A slope is a difference over a small nudge. That sees through everything in a step: learned
 * terms, physics in C, and the projection onto other laws. */
phorl_status phorl_resolve_slope(phorl_reader *reader, const phorl_mention *mention,
                                 phorl_expr *expr)
{
    phorl_plant *plant = reader->plant;
    phorl_laws *laws = &plant->laws;
    if (!reader->in_law)
        return PHORL_REFUSE(reader->error, "slope(...) belongs in a law");
    phorl_node by = reader->graph->nodes[mention->arguments[1]];
    if (mention->count != 2 || by.kind != PHORL_NODE_VARIABLE || by.reference.shift > 0 ||
        by.reference.variable >= plant->setpoints.first ||
        latest_shift(reader, mention->arguments[0]) != 1)
        return PHORL_REFUSE(reader->error,
                            "this slope is zero by construction, or is none: write "
                            "slope(next(y), x), with x a state, an action or an input");
    int direction = 0;
    while (direction < laws->direction_count &&
           memcmp(&laws->directions[direction], &by.reference, sizeof by.reference) != 0)
        direction++;
    if (direction == PHORL_MAX_DIRECTIONS)
        return PHORL_REFUSE(reader->error, "slopes are taken by at most %d variables",
                            PHORL_MAX_DIRECTIONS);
    laws->directions[direction] = by.reference;
    laws->direction_count = PHORL_MAX(laws->direction_count, direction + 1);
    plant->depth = PHORL_MAX(plant->depth, -by.reference.shift);
    laws->at[laws->count].direction = direction;
    phorl_expr nudged = mention->arguments[0];
    phorl_graph_rewrite(reader->graph, &nudged, 1, nudge_reference, &(nudge){plant, direction});
    phorl_expr rise = phorl_binary(reader->graph, PHORL_OP_SUBTRACT, nudged, mention->arguments[0]);
    *expr = phorl_binary(reader->graph, PHORL_OP_DIVIDE, rise,
                         step_of(reader->graph, plant, direction));
    return PHORL_OK;
}

static phorl_status add_part(law_reader *r, phorl_expr residual, bool equality)
{
    phorl_laws *laws = r->laws;
    phorl_graph *graph = r->reader->graph;
    if (laws->part_count == PHORL_MAX_LAW_PARTS)
        return PHORL_MISTAKE(r->reader, r->item, "the laws hold at most %d comparisons",
                             PHORL_MAX_LAW_PARTS);
    if (latest_shift(r->reader, residual) == 0)
        return PHORL_MISTAKE(r->reader, r->item,
                             "each comparison in a law must say something about the next "
                             "state; what is wanted of the actions is a limit");
    r->residuals[laws->part_count] =
        phorl_binary(graph, PHORL_OP_SUBTRACT, residual, phorl_constant(graph, r->tolerance));
    laws->parts[laws->part_count++] = (phorl_law_part){laws->count, equality};
    return PHORL_OK;
}

/* Each side of an `and` is a part of its own, and so is each side of an equality's tolerance. */
static phorl_status add_parts(law_reader *r, phorl_expr condition, int depth)
{
    phorl_graph *graph = r->reader->graph;
    phorl_node node = graph->nodes[condition];
    phorl_op op = node.kind == PHORL_NODE_OPERATION ? node.op : PHORL_OP_COUNT;
    if (op == PHORL_OP_AND && depth < PHORL_MAX_LAW_PARTS) {
        PHORL_TRY(add_parts(r, node.operand[0], depth + 1));
        return add_parts(r, node.operand[1], depth + 1);
    }
    phorl_expr residual = phorl_binary(graph, PHORL_OP_SUBTRACT, node.operand[0], node.operand[1]);
    if (op == PHORL_OP_EQUAL && r->tolerance > 0)
        PHORL_TRY(add_part(r, phorl_unary(graph, PHORL_OP_NEGATE, residual), false));
    if (op == PHORL_OP_EQUAL || op == PHORL_OP_LESS || op == PHORL_OP_LESS_EQUAL) {
        phorl_note_bound(r->reader, condition, true, r->tolerance);
        return add_part(r, residual, op == PHORL_OP_EQUAL && r->tolerance == 0);
    }
    r->smooth = false;
    if (!phorl_excess(graph, condition, &residual))
        return PHORL_MISTAKE(r->reader, r->item,
                             "a law must compare variables, as in next(h) >= 0");
    return add_part(r, residual, false);
}

static bool within_dynamics(const phorl_plant *plant, phorl_reference reference)
{
    return reference.variable < plant->setpoints.first || reference.variable == plant->elapsed;
}

static phorl_status read_enforcement(law_reader *r, const phorl_item *enforce, phorl_law *law)
{
    phorl_enforcement strongest = r->smooth && law->direction < 0 ? PHORL_EXACT : PHORL_DUAL;
    law->enforcement = enforce ? PHORL_EXACT : strongest;
    while (enforce && strcmp(enforce->text, phorl_enforcement_names[law->enforcement]) != 0)
        if (!phorl_enforcement_names[++law->enforcement])
            return PHORL_MISTAKE(r->reader, enforce,
                                 "`enforce` must be exact, dual, penalty or none");
    if (enforce && law->enforcement < strongest)
        return PHORL_MISTAKE(r->reader, enforce,
                             "a law with a slope, an `or` or a `not` cannot be exact");
    return PHORL_OK;
}

static phorl_status read_law(law_reader *r, const phorl_item *entry)
{
    phorl_reader *reader = r->reader;
    phorl_law *law = &r->laws->at[r->laws->count];
    *law = (phorl_law){.place = phorl_place_of(reader, entry->key),
                       .direction = -1,
                       .parts = {r->laws->part_count, 0}};
    const phorl_item *holds = phorl_item_find(entry, "holds");
    r->item = holds ? holds : entry;
    r->tolerance = 0;
    r->smooth = true;
    PHORL_TRY(phorl_check_map(reader, entry->kind == PHORL_ITEM_MAP ? entry : NULL,
                              "holds tolerance enforce"));
    PHORL_TRY(phorl_read_text(reader, entry->key, &law->name));
    PHORL_TRY(phorl_read_number(reader, phorl_item_find(entry, "tolerance"), 0, &r->tolerance));
    phorl_expr condition = PHORL_ZERO;
    PHORL_TRY(phorl_read_expression(reader, r->item, &condition));
    PHORL_TRY(phorl_check_uses(reader, r->item, condition, within_dynamics,
                               "a law sees only states, actions and inputs"));
    if (latest_shift(reader, condition) == 0) /* what is always true is true of the next state */
        phorl_lead_states(reader, &condition);
    PHORL_TRY(add_parts(r, condition, 0));
    law->parts.count = r->laws->part_count - law->parts.first;
    PHORL_TRY(read_enforcement(r, phorl_item_find(entry, "enforce"), law));
    r->laws->count++;
    return phorl_check_graph(reader, r->item);
}

/* The parts without a slope, and their gradients by the next states. */
static phorl_status compile_plain(law_reader *r)
{
    phorl_reader *reader = r->reader;
    phorl_laws *laws = r->laws;
    int states = reader->plant->states.count;
    phorl_expr *next = PHORL_NEW(reader->scratch, phorl_expr, states), seed = PHORL_ONE;
    phorl_expr *normals = PHORL_NEW_GRID(reader->scratch, phorl_expr, laws->part_count, states);
    PHORL_CHECK_MEMORY(reader->scratch, reader->error);
    for (int state = 0; state < states; state++)
        next[state] = phorl_variable(reader->graph, state, 1);
    for (int part = 0; part < laws->part_count; part++) {
        phorl_law *law = &laws->at[laws->parts[part].law];
        phorl_expr *normal = normals + part * states;
        r->residuals[part] = law->direction < 0 ? r->residuals[part] : PHORL_ZERO;
        phorl_pull_back(reader->graph, &r->residuals[part], &seed, 1, next, normal, states);
        for (int state = 0; state < states; state++)
            law->curved |= latest_shift(reader, normal[state]) > 0;
    }
    laws->plain = phorl_reader_compile(reader, r->residuals, laws->part_count);
    laws->normals = phorl_formula_compile(reader->graph, normals, laws->part_count * states, 0);
    return PHORL_OK;
}

phorl_status phorl_read_laws(phorl_reader *reader)
{
    phorl_plant *plant = reader->plant;
    const phorl_item *section = phorl_item_find(reader->root, "laws");
    PHORL_TRY(phorl_check_map(reader, section, NULL));
    law_reader r = {.reader = reader, .laws = &plant->laws};
    plant->laws.at = PHORL_NEW(&plant->arena, phorl_law, section ? section->count : 0);
    plant->laws.parts = PHORL_NEW(&plant->arena, phorl_law_part, section ? PHORL_MAX_LAW_PARTS : 0);
    PHORL_CHECK_MEMORY(&plant->arena, reader->error);
    reader->in_law = true;
    PHORL_EACH (entry, section)
        PHORL_TRY(read_law(&r, entry));
    reader->in_law = false;
    plant->laws.residuals = phorl_reader_compile(reader, r.residuals, plant->laws.part_count);
    return compile_plain(&r);
}
