/* The `shaping` section, and the terms that the limits and the laws give it. */
#include "plant/reader.h"

#include "base/text.h"
#include "expr/derive.h"

#include <math.h>
#include <string.h>

/* The share of steps that may be outside a limit, in the model. */
static const double USUAL_BUDGET = 0.003;

const char *const phorl_term_kind_names[] = {"limit", "law", "condition", "callback"};

phorl_term *phorl_find_term(const phorl_plant *plant, const char *name)
{
    for (int k = 0; k < plant->terms.count; k++)
        if (strcmp(plant->terms.at[k].name, name) == 0)
            return &plant->terms.at[k];
    return NULL;
}

static phorl_status add_term(phorl_reader *reader, const phorl_item *entry, phorl_term_kind kind,
                             phorl_term **term)
{
    phorl_terms *terms = &reader->plant->terms;
    const phorl_term *namesake = phorl_find_term(reader->plant, entry->key->text);
    if (namesake)
        return PHORL_MISTAKE(reader, entry->key, "'%s' is already the name of a %s%s",
                             namesake->name, phorl_term_kind_names[namesake->kind],
                             kind == PHORL_TERM_LAW ? "" : "; to adjust it, write {weight: 2}");
    *term = &terms->at[terms->count++];
    **term = (phorl_term){.kind = kind, .weight = PHORL_AUTO, .typical = PHORL_AUTO};
    return phorl_read_text(reader, entry->key, &(*term)->name);
}

/* A term's lags stay out of the plant's depth, so that shaping never changes the model. */
static phorl_status compile_term(phorl_reader *reader, const phorl_item *item, phorl_expr excess,
                                 phorl_term *term)
{
    phorl_terms *terms = &reader->plant->terms;
    term->excess = phorl_formula_compile(reader->graph, &excess, 1, reader->plant->width);
    for (int i = 0; i < term->excess.inputs.count; i++)
        terms->depth = PHORL_MAX(terms->depth, -term->excess.inputs.at[i].shift);
    return phorl_check_graph(reader, item);
}

static phorl_status add_limit(phorl_reader *reader, const phorl_item *entry, phorl_expr excess)
{
    const phorl_item *budget = phorl_item_find(entry, "budget");
    phorl_term *term = NULL;
    PHORL_TRY(add_term(reader, entry, PHORL_TERM_LIMIT, &term));
    term->logged = true;
    term->budget = USUAL_BUDGET;
    PHORL_TRY(phorl_read_number(reader, budget, -INFINITY, &term->budget));
    if (!(term->budget > 0 && term->budget < 1))
        return PHORL_MISTAKE(reader, budget,
                             "'budget' is a share of the steps, above 0 and below 1");
    return compile_term(reader, entry, excess, term);
}

static bool not_memory(const phorl_plant *plant, phorl_reference reference)
{
    return reference.variable < plant->reward;
}

/* A condition reads as a law does. Noise alone breaks one that is a balance. */
static phorl_status read_excess(phorl_reader *reader, const phorl_item *entry, phorl_expr *excess,
                                bool *is_balance)
{
    const phorl_item *holds = phorl_item_find(entry, "holds"), *item = holds ? holds : entry;
    phorl_expr condition = PHORL_ZERO;
    PHORL_TRY(phorl_read_expression(reader, item, &condition));
    PHORL_TRY(phorl_check_uses(reader, item, condition, not_memory, "that is the operator's own"));
    phorl_walk walk = phorl_graph_walk(reader->graph, &condition, 1, reader->scratch);
    bool looks_ahead = false;
    for (int i = 0; i < walk.count; i++) {
        const phorl_node *node = &reader->graph->nodes[walk.nodes[i]];
        looks_ahead |= node->kind == PHORL_NODE_VARIABLE && node->reference.shift > 0;
        *is_balance |= node->kind == PHORL_NODE_OPERATION && node->op == PHORL_OP_EQUAL;
    }
    if (!looks_ahead)
        phorl_lead_states(reader, &condition);
    if (!phorl_excess(reader->graph, condition, excess))
        return PHORL_MISTAKE(reader, item, "this must compare variables, as in next(h) >= 0");
    return PHORL_OK;
}

static phorl_status add_law(phorl_reader *reader, const phorl_item *entry, int law)
{
    phorl_graph *graph = reader->graph;
    phorl_term *term = NULL;
    phorl_expr excess = PHORL_ZERO;
    double own_tolerance = 0;
    PHORL_TRY(add_term(reader, entry, PHORL_TERM_LAW, &term));
    PHORL_TRY(read_excess(reader, entry, &excess, &(bool){false}));
    PHORL_TRY(phorl_read_number(reader, phorl_item_find(entry, "tolerance"), 0, &own_tolerance));
    term->law = law;
    term->tolerance = PHORL_AUTO;
    excess = phorl_binary(graph, PHORL_OP_SUBTRACT, excess, phorl_constant(graph, own_tolerance));
    return compile_term(reader, entry, excess, term);
}

static phorl_status add_condition(phorl_reader *reader, const phorl_item *entry, phorl_term **term)
{
    phorl_expr excess = PHORL_ZERO;
    bool is_balance = false;
    PHORL_TRY(add_term(reader, entry, PHORL_TERM_CONDITION, term));
    PHORL_TRY(read_excess(reader, entry, &excess, &is_balance));
    (*term)->tolerance = is_balance ? PHORL_AUTO : 0;
    return compile_term(reader, entry, excess, *term);
}

static phorl_status refuse_unknown(phorl_reader *reader, const phorl_item *key)
{
    const phorl_plant *plant = reader->plant;
    phorl_suggestion suggestion = {.wrong = key->text};
    if (phorl_item_find(phorl_item_find(reader->root, "laws"), key->text))
        return PHORL_MISTAKE(reader, key,
                             "the law '%s' has a slope, which one transition cannot show; a trend "
                             "can be a term, as in (next(y) - y) * (x - x[-1]) >= 0",
                             key->text);
    for (int k = 0; k < plant->terms.count; k++)
        phorl_suggestion_offer(&suggestion, plant->terms.at[k].name);
    return PHORL_MISTAKE(reader, key, "'%s' is no limit or law, and has no `holds`%s", key->text,
                         phorl_suggestion_hint(&suggestion));
}

/* The term that an entry adds, or else the limit or law that it adjusts. */
static phorl_status term_of(phorl_reader *reader, const phorl_item *entry, phorl_term **term)
{
    const phorl_item *holds = phorl_item_find(entry, "holds");
    bool in_c = false;
    PHORL_TRY(phorl_read_flag(reader, phorl_item_find(entry, "callback"), &in_c));
    if (in_c && holds)
        return PHORL_MISTAKE(reader, holds->key, "a term has `holds` or a `callback`, not both");
    if (in_c)
        return add_term(reader, entry, PHORL_TERM_CALLBACK, term);
    if (holds || entry->kind != PHORL_ITEM_MAP)
        return add_condition(reader, entry, term);
    *term = phorl_find_term(reader->plant, entry->key->text);
    return *term ? PHORL_OK : refuse_unknown(reader, entry->key);
}

static phorl_status read_amount(phorl_reader *reader, const phorl_item *item, double *amount)
{
    if (!item || strcmp(item->text, "auto") != 0)
        return phorl_read_number(reader, item, 0, amount);
    *amount = PHORL_AUTO;
    return PHORL_OK;
}

static phorl_status read_term(phorl_reader *reader, const phorl_item *entry)
{
    const phorl_item *tolerance = phorl_item_find(entry, "tolerance");
    const phorl_item *typical = phorl_item_find(entry, "typical");
    phorl_term *term = NULL;
    PHORL_TRY(phorl_check_map(reader, entry->kind == PHORL_ITEM_MAP ? entry : NULL,
                              "holds callback tolerance weight typical logged"));
    PHORL_TRY(term_of(reader, entry, &term));
    if (tolerance && term->kind == PHORL_TERM_LIMIT)
        return PHORL_MISTAKE(reader, tolerance->key,
                             "a limit has no tolerance; move its bound, or give it a `budget`");
    PHORL_TRY(read_amount(reader, tolerance, &term->tolerance));
    PHORL_TRY(read_amount(reader, phorl_item_find(entry, "weight"), &term->weight));
    PHORL_TRY(read_amount(reader, typical, &term->typical));
    if (term->typical == 0)
        return PHORL_MISTAKE(reader, typical, "'typical' must be above 0");
    return phorl_read_flag(reader, phorl_item_find(entry, "logged"), &term->logged);
}

static phorl_status add_limits_and_laws(phorl_reader *reader)
{
    const phorl_plant *plant = reader->plant;
    PHORL_EACH (entry, phorl_item_find(reader->root, "limits"))
        PHORL_TRY(add_limit(reader, entry, reader->limit_excesses[plant->terms.count]));
    int law = 0;
    PHORL_EACH (entry, phorl_item_find(reader->root, "laws")) {
        if (plant->laws.at[law].direction < 0)
            PHORL_TRY(add_law(reader, entry, law));
        law++;
    }
    return PHORL_OK;
}

phorl_status phorl_read_shaping(phorl_reader *reader)
{
    phorl_plant *plant = reader->plant;
    const phorl_setting *table = phorl_shaping_setting_table;
    const phorl_item *section = phorl_item_find(reader->root, "shaping");
    PHORL_TRY(phorl_check_map(reader, section, "limits scale cost terms"));
    PHORL_TRY(phorl_settings_reset(table, &plant->shaping, &plant->arena, reader->error));
    PHORL_EACH (entry, section)
        if (strcmp(entry->key->text, "terms") != 0)
            PHORL_TRY(phorl_read_setting(reader, entry, table, &plant->shaping));
    const phorl_item *terms = phorl_item_find(section, "terms");
    PHORL_TRY(phorl_check_map(reader, terms, NULL));
    int most = plant->limit_count + plant->laws.count + (terms ? terms->count : 0);
    plant->terms.at = PHORL_NEW(&plant->arena, phorl_term, most);
    PHORL_CHECK_MEMORY(&plant->arena, reader->error);
    PHORL_TRY(add_limits_and_laws(reader));
    PHORL_EACH (entry, terms)
        PHORL_TRY(read_term(reader, entry));
    return PHORL_OK;
}

phorl_status phorl_plant_bind_term(phorl_plant *plant, const char *name,
                                   const phorl_term_callback *callback, phorl_error *error)
{
    phorl_term *term = phorl_find_term(plant, name);
    if (!term || term->kind != PHORL_TERM_CALLBACK)
        return PHORL_REFUSE(error, "the plant file has no `%s: {callback: true}` in shaping.terms",
                            name);
    if (!callback || !callback->violations)
        return PHORL_REFUSE(error, "the term '%s' needs a function", name);
    term->callback = *callback;
    return PHORL_OK;
}
