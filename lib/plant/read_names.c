/* What the names in a plant file's expressions mean. */
#include "plant/reader.h"

#include "base/random.h"

#include <math.h>
#include <string.h>

enum { MAX_SYMBOLS = 8192, BUCKETS = 2 * MAX_SYMBOLS };

static phorl_symbol **find_bucket(const phorl_reader *reader, const char *name)
{
    size_t at = phorl_hash(1, name, strlen(name)) % BUCKETS;
    while (reader->buckets[at] && strcmp(reader->buckets[at]->name, name) != 0)
        at = (at + 1) % BUCKETS;
    return &reader->buckets[at];
}

static phorl_symbol *find_symbol(const phorl_reader *reader, const char *name)
{
    return *find_bucket(reader, name);
}

static void add_symbol(phorl_reader *reader, phorl_symbol symbol)
{
    reader->symbols[reader->symbol_count] = symbol;
    *find_bucket(reader, symbol.name) = &reader->symbols[reader->symbol_count++];
}

static bool is_reserved(const char *name)
{
    return phorl_is_built_in(name) || strcmp(name, "next") == 0 || strcmp(name, "table") == 0 ||
           strcmp(name, "dt") == 0 || strcmp(name, "elapsed") == 0;
}

/* The states are declared first. */
static bool is_state(const phorl_reader *reader, const phorl_symbol *symbol)
{
    return symbol - reader->symbols < reader->plant->states.count;
}

phorl_status phorl_declare(phorl_reader *reader, const phorl_item *key, phorl_symbol symbol)
{
    if (!phorl_is_name(symbol.name))
        return PHORL_MISTAKE(reader, key,
                             "'%s' is not a name: use up to %d letters, digits and '_', and give a "
                             "log's own spelling as `column`",
                             symbol.name, PHORL_MAX_NAME);
    if (is_reserved(symbol.name))
        return PHORL_MISTAKE(reader, key, "'%s' is a built-in name; choose another", symbol.name);
    const phorl_symbol *earlier = find_symbol(reader, symbol.name);
    if (earlier)
        return PHORL_MISTAKE(
            reader, key, "'%s' is already declared on line %d%s", symbol.name, earlier->line,
            is_state(reader, earlier) ? "; a state's equation is written d(x) or next(x)" : "");
    if (reader->symbol_count == MAX_SYMBOLS)
        return PHORL_MISTAKE(reader, key, "a plant has at most %d names", MAX_SYMBOLS - 2);
    symbol.line = key->line + 1;
    add_symbol(reader, symbol);
    return PHORL_OK;
}

void phorl_declare_time(phorl_reader *reader)
{
    phorl_expr elapsed = phorl_variable(reader->graph, reader->plant->elapsed, 0);
    phorl_expr dt = phorl_constant(reader->graph, reader->plant->schema.dt);
    add_symbol(reader, (phorl_symbol){"elapsed", PHORL_SYMBOL_VALUE, .expr = elapsed});
    add_symbol(reader, (phorl_symbol){"dt", PHORL_SYMBOL_VALUE, .expr = dt});
}

/* Moves an expression in time. Knobs do not move. */
typedef struct move {
    const phorl_plant *plant;
    int samples; /* of a lag */
    bool out_of_reach;
} move;

static phorl_expr move_back(void *context, phorl_graph *graph, phorl_reference reference)
{
    move *m = context;
    if (reference.variable < m->plant->width)
        reference.shift -= m->samples;
    m->out_of_reach |= reference.shift < -PHORL_MAX_LAG;
    return phorl_variable(graph, reference.variable, reference.shift);
}

/* To the end of the interval: states and the time advance, while the rest is held. */
static phorl_expr move_ahead(void *context, phorl_graph *graph, phorl_reference reference)
{
    move *m = context;
    reference.shift += reference.variable < m->plant->states.count;
    m->out_of_reach |= reference.shift > 1;
    phorl_expr moved = phorl_variable(graph, reference.variable, reference.shift);
    double passed = reference.variable == m->plant->elapsed ? m->plant->schema.dt : 0;
    return phorl_binary(graph, PHORL_OP_ADD, moved, phorl_constant(graph, passed));
}

static phorl_status delay(void *context, int samples, phorl_expr *expr, phorl_error *error)
{
    phorl_reader *reader = context;
    move m = {reader->plant, .samples = samples};
    phorl_graph_rewrite(reader->graph, expr, 1, move_back, &m);
    return m.out_of_reach ? PHORL_REFUSE(error, "lags add up to more than %d", PHORL_MAX_LAG)
                          : PHORL_OK;
}

static phorl_status resolve_next(phorl_reader *reader, const phorl_mention *mention,
                                 phorl_expr *expr)
{
    if (mention->count != 1 || mention->text)
        return PHORL_REFUSE(reader->error, "next(...) takes one argument");
    move m = {.plant = reader->plant};
    *expr = mention->arguments[0];
    phorl_graph_rewrite(reader->graph, expr, 1, move_ahead, &m);
    if (m.out_of_reach)
        return PHORL_REFUSE(reader->error, "next(...) cannot look more than one sample ahead");
    if (*expr == mention->arguments[0] && !reader->graph->failed)
        return PHORL_REFUSE(reader->error, "next(...) needs a state; only their future is known");
    return PHORL_OK;
}

static phorl_status resolve_table(phorl_reader *reader, const phorl_mention *mention,
                                  phorl_expr *expr)
{
    if (mention->count != 1 || !mention->text)
        return PHORL_REFUSE(reader->error, "write table(x, \"file.csv\")");
    int table = 0;
    const char *file =
        phorl_arena_text(reader->scratch, "%.*s", mention->text_length, mention->text);
    PHORL_CHECK_MEMORY(reader->scratch, reader->error);
    PHORL_TRY(phorl_read_table(reader, file, &table));
    phorl_callee callee = {.function = reader->plant->learned_count + table};
    *expr = phorl_call(reader->graph, callee, mention->arguments, 1);
    return PHORL_OK;
}

/* log(1 + exp(x)), written so that it cannot overflow. */
static phorl_expr softplus(phorl_graph *graph, phorl_expr x)
{
    phorl_expr capped = phorl_binary(graph, PHORL_OP_MIN, x, phorl_constant(graph, 40));
    phorl_expr sum =
        phorl_binary(graph, PHORL_OP_ADD, PHORL_ONE, phorl_unary(graph, PHORL_OP_EXP, capped));
    return phorl_binary(graph, PHORL_OP_ADD, phorl_unary(graph, PHORL_OP_LOG, sum),
                        phorl_binary(graph, PHORL_OP_SUBTRACT, x, capped));
}

phorl_expr phorl_learned_value(phorl_reader *reader, int index, const phorl_expr *arguments)
{
    phorl_graph *graph = reader->graph;
    const phorl_plant *plant = reader->plant;
    const phorl_learned *term = &plant->learned[index];
    phorl_expr shape = phorl_call(graph, (phorl_callee){index, 0}, arguments, term->net.inputs);
    phorl_expr size = phorl_variable(graph, plant->width + phorl_knob_of_size(plant, index), 0);
    double base = 0;
    if (isfinite(term->low) && isfinite(term->high)) {
        base = (term->low + term->high) / 2;
        size = phorl_constant(graph, term->high - base);
        shape = phorl_unary(graph, PHORL_OP_TANH, shape);
    } else if (isfinite(term->low) || isfinite(term->high)) {
        base = isfinite(term->low) ? term->low : term->high;
        size = isfinite(term->low) ? size : phorl_unary(graph, PHORL_OP_NEGATE, size);
        shape = softplus(graph, shape);
    }
    return phorl_binary(graph, PHORL_OP_ADD, phorl_constant(graph, base),
                        phorl_binary(graph, PHORL_OP_MULTIPLY, size, shape));
}

phorl_status phorl_read_learned_arguments(phorl_reader *reader, const phorl_item *term,
                                          phorl_expr *arguments)
{
    PHORL_EACH (argument, phorl_item_find(term, "of"))
        PHORL_TRY(phorl_read_expression(reader, argument, arguments++));
    return PHORL_OK;
}

static phorl_status resolve_symbol(phorl_reader *reader, phorl_symbol *symbol, phorl_expr *expr)
{
    if (symbol->resolving)
        return PHORL_REFUSE(reader->error, "'%s' is defined in terms of itself", symbol->name);
    symbol->resolving = true;
    if (symbol->kind == PHORL_SYMBOL_DEFINITION) {
        PHORL_TRY(phorl_read_expression(reader, symbol->item, &symbol->expr));
        symbol->kind = PHORL_SYMBOL_VALUE;
    } else if (symbol->kind == PHORL_SYMBOL_LEARNED && symbol->expr == PHORL_ZERO) {
        phorl_expr arguments[PHORL_MAX_OPERANDS] = {0};
        PHORL_TRY(phorl_read_learned_arguments(reader, symbol->item, arguments));
        symbol->expr = phorl_learned_value(reader, symbol->learned, arguments);
    }
    symbol->resolving = false;
    *expr = symbol->expr;
    return PHORL_OK;
}

static phorl_status resolve_call(phorl_reader *reader, const phorl_symbol *symbol,
                                 const phorl_mention *mention, phorl_expr *expr)
{
    if (symbol->kind != PHORL_SYMBOL_LEARNED)
        return PHORL_REFUSE(reader->error, "'%s' is not a function; is a '*' missing?",
                            symbol->name);
    int count = reader->plant->learned[symbol->learned].net.inputs;
    if (mention->count != count || mention->text)
        return PHORL_REFUSE(reader->error, "%s(...) takes %d argument%s, as its `of` does",
                            symbol->name, count, count > 1 ? "s" : "");
    *expr = phorl_learned_value(reader, symbol->learned, mention->arguments);
    return PHORL_OK;
}

static phorl_status refuse_unknown(const phorl_reader *reader, const phorl_mention *mention)
{
    phorl_suggestion suggestion = {.wrong = mention->name};
    if (mention->called) {
        phorl_suggest_built_ins(&suggestion);
        phorl_suggestion_offer(&suggestion, "next");
        phorl_suggestion_offer(&suggestion, "table");
    }
    for (int i = 0; i < reader->symbol_count; i++)
        if (!mention->called || reader->symbols[i].kind == PHORL_SYMBOL_LEARNED)
            phorl_suggestion_offer(&suggestion, reader->symbols[i].name);
    return PHORL_REFUSE(reader->error, "unknown %s '%s'%s", mention->called ? "function" : "name",
                        mention->name, phorl_suggestion_hint(&suggestion));
}

static phorl_status resolve(void *context, const phorl_mention *mention, phorl_expr *expr,
                            phorl_error *error)
{
    (void)error; /* the same as the reader's */
    phorl_reader *reader = context;
    if (strcmp(mention->name, "next") == 0)
        return resolve_next(reader, mention, expr);
    if (strcmp(mention->name, "table") == 0)
        return resolve_table(reader, mention, expr);
    if (strcmp(mention->name, "slope") == 0 && mention->called)
        return phorl_resolve_slope(reader, mention, expr);
    phorl_symbol *symbol = find_symbol(reader, mention->name);
    if (!symbol)
        return refuse_unknown(reader, mention);
    symbol->mentioned = true;
    return mention->called ? resolve_call(reader, symbol, mention, expr)
                           : resolve_symbol(reader, symbol, expr);
}

phorl_status phorl_reader_open_scope(phorl_reader *reader)
{
    reader->scope = (phorl_scope){reader->graph, reader, resolve, delay, .nesting = 0};
    reader->symbols = PHORL_NEW(reader->scratch, phorl_symbol, MAX_SYMBOLS);
    reader->buckets = PHORL_NEW(reader->scratch, phorl_symbol *, BUCKETS);
    PHORL_CHECK_MEMORY(reader->scratch, reader->error);
    return PHORL_OK;
}

phorl_status phorl_resolve_all(phorl_reader *reader)
{
    phorl_expr expr = PHORL_ZERO;
    for (int i = 0; i < reader->symbol_count; i++)
        PHORL_TRY(resolve_symbol(reader, &reader->symbols[i], &expr));
    return PHORL_OK;
}

phorl_status phorl_check_overrides(phorl_reader *reader, const char *section)
{
    const phorl_item *entries = phorl_item_find(reader->root, section);
    PHORL_EACH (entry, entries) {
        const phorl_symbol *symbol = find_symbol(reader, entry->key->text);
        if (entry->key->source || !symbol || symbol->mentioned)
            continue;
        phorl_suggestion suggestion = {.wrong = symbol->name};
        PHORL_EACH (other, entries)
            if (other != entry)
                phorl_suggestion_offer(&suggestion, other->key->text);
        return PHORL_MISTAKE(reader, entry->key, "nothing in the plant uses '%s'%s", symbol->name,
                             phorl_suggestion_hint(&suggestion));
    }
    return PHORL_OK;
}

phorl_status phorl_read_expression(phorl_reader *reader, const phorl_item *item, phorl_expr *expr)
{
    if (item->kind != PHORL_ITEM_TEXT)
        return PHORL_MISTAKE(reader, item, "expected a number or an expression here");
    size_t fault = 0;
    phorl_status status = phorl_parse(&reader->scope, item->text, expr, &fault, reader->error);
    if (status != PHORL_OK && !reader->located) {
        phorl_item_locate(item, fault, reader->error);
        reader->located = true;
    }
    if (status == PHORL_OK && phorl_is_constant(reader->graph, *expr) &&
        !isfinite(reader->graph->nodes[*expr].value))
        return PHORL_MISTAKE(reader, item, "this is not a finite number");
    return status;
}

phorl_status phorl_read_column(phorl_reader *reader, const phorl_item *item, const char *name,
                               phorl_span span, const char *wanted, int *column)
{
    *column = phorl_plant_find(reader->plant, name);
    if (*column >= span.first && *column < span.first + span.count)
        return PHORL_OK;
    phorl_suggestion suggestion = {.wrong = name};
    PHORL_FOR_SPAN (candidate, span)
        phorl_suggestion_offer(&suggestion, reader->plant->quantities[candidate].name);
    return PHORL_MISTAKE(reader, item, "'%s' is not %s%s", name, wanted,
                         phorl_suggestion_hint(&suggestion));
}

phorl_status phorl_check_uses(phorl_reader *reader, const phorl_item *item, phorl_expr expr,
                              bool (*allowed)(const phorl_plant *, phorl_reference),
                              const char *rule)
{
    const phorl_plant *plant = reader->plant;
    phorl_references used = phorl_graph_references(reader->graph, &expr, 1, reader->scratch);
    for (int i = 0; i < used.count; i++) {
        phorl_reference reference = used.at[i];
        if (reference.variable >= plant->width || allowed(plant, reference))
            continue;
        const char *name = plant->quantities[reference.variable].name;
        if (reference.shift < 0)
            return PHORL_MISTAKE(reader, item, "this uses %s[%d], but %s", name, reference.shift,
                                 rule);
        return PHORL_MISTAKE(reader, item, "this uses %s%s%s, but %s",
                             reference.shift ? "next(" : "", name, reference.shift ? ")" : "",
                             rule);
    }
    return PHORL_OK;
}

phorl_status phorl_check_graph(phorl_reader *reader, const phorl_item *item)
{
    phorl_status status = phorl_graph_status(reader->graph, reader->error);
    if (status != PHORL_OK)
        phorl_item_locate(item, 0, reader->error);
    return status;
}

phorl_formula phorl_reader_compile(phorl_reader *reader, const phorl_expr *outputs, int count)
{
    phorl_plant *plant = reader->plant;
    phorl_formula formula = phorl_formula_compile(reader->graph, outputs, count, plant->width);
    for (int i = 0; i < formula.inputs.count; i++)
        plant->depth = PHORL_MAX(plant->depth, -formula.inputs.at[i].shift);
    return formula;
}
