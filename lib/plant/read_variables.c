/* The sections that declare names: time, variables, parameters and learned terms. */
#include "plant/reader.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { LEARNED_UNITS = 8 };

typedef struct section {
    const char *name, *keys;
    phorl_column_role role;
} section;

static const section sections[] = {
    {"states", "unit measured initial spread range " PHORL_LOGGING_KEYS, PHORL_COLUMN_STATE},
    {"outputs", "unit range equals " PHORL_LOGGING_KEYS, PHORL_COLUMN_STATE},
    {"actions", "unit range max_change fallback " PHORL_LOGGING_KEYS, PHORL_COLUMN_ACTION},
    {"inputs", "unit range " PHORL_LOGGING_KEYS, PHORL_COLUMN_INPUT},
    {"setpoints", "unit range " PHORL_LOGGING_KEYS, PHORL_COLUMN_SETPOINT},
};

phorl_status phorl_read_duration(phorl_reader *reader, const phorl_item *item, double low,
                                 double *number, double *unit_seconds)
{
    size_t length = strlen(item->text);
    while (length > 0 && isalpha((unsigned char)item->text[length - 1]))
        length--;
    const char *unit = item->text + length;
    *unit_seconds = phorl_unit_seconds(unit);
    if (length == 0 || (*unit && *unit_seconds == 0))
        return PHORL_MISTAKE(reader, item, "write %s as in '30 s', in ms, s, min or h",
                             strcmp(item->key->text, "sample_time") == 0 ? "the sample time"
                                                                         : "this time");
    phorl_item amount = *item;
    amount.text = phorl_arena_text(reader->scratch, "%.*s", (int)length, item->text);
    PHORL_CHECK_MEMORY(reader->scratch, reader->error);
    return phorl_read_number(reader, &amount, low, number);
}

static phorl_status read_time(phorl_reader *reader)
{
    phorl_log_schema *schema = &reader->plant->schema;
    const phorl_item *sample = phorl_item_find(reader->root, "sample_time");
    const phorl_item *unit = phorl_item_find(reader->root, "time_unit");
    double sample_unit = 0, rate_unit = unit ? phorl_unit_seconds(unit->text) : 0;
    schema->dt = 1;
    if (unit && rate_unit == 0)
        return PHORL_MISTAKE(reader, unit, "the time unit must be ms, s, min or h");
    if (!sample)
        return unit ? PHORL_MISTAKE(reader, unit, "a time unit needs a sample_time") : PHORL_OK;
    PHORL_TRY(phorl_read_duration(reader, sample, 1e-12, &schema->dt, &sample_unit));
    if (sample_unit == 0 && unit && rate_unit != 1)
        return PHORL_MISTAKE(reader, sample, "is this '%s s' or '%s %s'? Write its unit",
                             sample->text, sample->text, unit->text);
    schema->sample_seconds = schema->dt * (sample_unit > 0 ? sample_unit : 1);
    if (unit && rate_unit != sample_unit)
        schema->dt = schema->sample_seconds / rate_unit;
    return PHORL_OK;
}

/* A section maps names to their details, or just lists names. */
static const phorl_item *name_of(const phorl_item *entry)
{
    return entry->key ? entry->key : entry;
}

static const phorl_item *operator_section(const phorl_reader *reader)
{
    const phorl_item *found = phorl_item_find(phorl_item_find(reader->root, "process"), "operator");
    return found && found->kind == PHORL_ITEM_MAP ? found : NULL;
}

static phorl_status lay_out_columns(phorl_reader *reader)
{
    phorl_plant *plant = reader->plant;
    phorl_span *spans[] = {&plant->states, &plant->outputs, &plant->actions, &plant->inputs,
                           &plant->setpoints};
    for (int s = 0; s < PHORL_COUNT(sections); s++) {
        const phorl_item *entries = phorl_item_find(reader->root, sections[s].name);
        if (entries && entries->kind != PHORL_ITEM_LIST)
            PHORL_TRY(phorl_check_map(reader, entries, NULL));
        *spans[s] = (phorl_span){plant->width, entries ? entries->count : 0};
        plant->width += spans[s]->count;
    }
    plant->states.count += plant->outputs.count;
    plant->elapsed = plant->width++;
    plant->reward = plant->width++;
    PHORL_EACH (entry, operator_section(reader))
        plant->width += phorl_key_argument(reader, entry->key, "next") != NULL;
    if (plant->width > PHORL_MAX_VARIABLES)
        return PHORL_MISTAKE(reader, reader->root, "a plant has at most %d variables",
                             PHORL_MAX_VARIABLES - 2);
    plant->schema.width = plant->width;
    plant->schema.columns = PHORL_NEW(&plant->arena, phorl_column, plant->width);
    plant->quantities = PHORL_NEW(&plant->arena, phorl_quantity, plant->width);
    plant->observed = PHORL_NEW(&plant->arena, int, plant->width);
    plant->hidden = PHORL_NEW(&plant->arena, int, plant->width);
    plant->gauges = PHORL_NEW(&plant->arena, int, plant->width);
    PHORL_CHECK_MEMORY(&plant->arena, reader->error);
    return PHORL_OK;
}

static phorl_column *schema_column(const phorl_reader *reader, int column)
{
    return (phorl_column *)&reader->plant->schema.columns[column];
}

static void name_column(phorl_reader *reader, int column, const char *name, phorl_column_role role)
{
    name = phorl_arena_text(&reader->plant->arena, "%s", name);
    reader->plant->quantities[column] = (phorl_quantity){.name = name,
                                                         .unit = "",
                                                         .max_change = INFINITY,
                                                         .fallback = NAN,
                                                         .spread = NAN,
                                                         .floor = -INFINITY,
                                                         .ceiling = INFINITY,
                                                         .least_limit = NAN,
                                                         .most_limit = NAN};
    *schema_column(reader, column) = (phorl_column){name, name, role, .need = PHORL_COLUMN_UNREAD};
}

static phorl_status declare_column(phorl_reader *reader, const phorl_item *key, const char *name,
                                   int column, phorl_column_role role)
{
    if (key->kind != PHORL_ITEM_TEXT)
        return PHORL_MISTAKE(reader, key,
                             "a list holds only names; to give details, leave out each '- '");
    if (strcmp(name, "reward") == 0)
        return PHORL_MISTAKE(reader, key, "'reward' is a column of every log; choose another name");
    name_column(reader, column, name, role);
    reader->plant->quantities[column].place = phorl_place_of(reader, key);
    PHORL_CHECK_MEMORY(&reader->plant->arena, reader->error);
    phorl_expr expr = phorl_variable(reader->graph, column, 0);
    return phorl_declare(reader, key, (phorl_symbol){name, PHORL_SYMBOL_VALUE, .expr = expr});
}

static phorl_status declare_columns(phorl_reader *reader)
{
    phorl_plant *plant = reader->plant;
    int column = 0;
    for (int s = 0; s < PHORL_COUNT(sections); s++)
        PHORL_EACH (entry, phorl_item_find(reader->root, sections[s].name))
            PHORL_TRY(declare_column(reader, name_of(entry), name_of(entry)->text, column++,
                                     sections[s].role));
    name_column(reader, column++, "elapsed", PHORL_COLUMN_ELAPSED);
    name_column(reader, column++, "reward", PHORL_COLUMN_REWARD);
    PHORL_EACH (entry, operator_section(reader)) {
        const char *name = phorl_key_argument(reader, entry->key, "next");
        if (name)
            PHORL_TRY(declare_column(reader, entry->key, name, column++, PHORL_COLUMN_STATE));
    }
    phorl_declare_time(reader);
    PHORL_CHECK_MEMORY(&plant->arena, reader->error);
    return PHORL_OK;
}

static phorl_status declare_parameter(phorl_reader *reader, const phorl_item *entry)
{
    phorl_plant *plant = reader->plant;
    phorl_symbol symbol = {entry->key->text, PHORL_SYMBOL_DEFINITION, .item = entry};
    if (entry->kind == PHORL_ITEM_MAP) {
        PHORL_TRY(phorl_check_map(reader, entry, "value fit unit"));
        symbol.item = phorl_item_find(entry, "value");
        if (phorl_item_find(entry, "fit")) {
            symbol.kind = PHORL_SYMBOL_VALUE;
            symbol.expr = phorl_variable(reader->graph, plant->width + plant->parameter_count++, 0);
        } else if (!symbol.item) {
            return PHORL_MISTAKE(reader, entry, "'%s' needs a value or a fit range", symbol.name);
        }
    }
    return phorl_declare(reader, entry->key, symbol);
}

static phorl_status declare_learned(phorl_reader *reader, const phorl_item *entry, int index)
{
    phorl_plant *plant = reader->plant;
    PHORL_TRY(phorl_check_map(reader, entry, "of min max unit increasing decreasing"));
    const phorl_item *of = phorl_item_find(entry, "of");
    if (!of || of->kind != PHORL_ITEM_LIST || of->count < 1 || of->count > PHORL_MAX_OPERANDS)
        return PHORL_MISTAKE(reader, of ? of : entry->key,
                             "a learned term needs 1 to %d arguments, as in {of: [T, h]}",
                             PHORL_MAX_OPERANDS);
    phorl_learned *term = &plant->learned[index];
    *term = (phorl_learned){
        .net = phorl_net_shape(of->count, (phorl_widths){1, {LEARNED_UNITS}}, 1, PHORL_TANH),
        .first_coefficient = plant->coefficient_count,
        .low = -INFINITY,
        .high = INFINITY};
    plant->coefficient_count += 2 * of->count + (int)term->net.weight_count;
    PHORL_TRY(phorl_read_text(reader, entry->key, &term->name));
    return phorl_declare(reader, entry->key,
                         (phorl_symbol){term->name, PHORL_SYMBOL_LEARNED, entry, .learned = index});
}

/* A term with only a `max` is its network upside down. */
static phorl_status read_trend(phorl_reader *reader, const phorl_item *named, int sign,
                               phorl_learned *term)
{
    if (named && named->kind != PHORL_ITEM_LIST)
        return PHORL_MISTAKE(reader, named, "list the arguments, as in %s: [%s]", named->key->text,
                             term->arguments[0]);
    PHORL_EACH (argument, named) {
        int k = 0;
        while (k < term->net.inputs && strcmp(term->arguments[k], argument->text) != 0)
            k++;
        if (k == term->net.inputs || term->trends[k] != 0)
            return PHORL_MISTAKE(reader, argument,
                                 "'%s' must be in the term's `of`, and have one trend",
                                 argument->text);
        term->trends[k] = isfinite(term->high) && !isfinite(term->low) ? -sign : sign;
    }
    return PHORL_OK;
}

static phorl_status read_learned_bounds(phorl_reader *reader)
{
    phorl_learned *term = reader->plant->learned;
    PHORL_EACH (entry, phorl_item_find(reader->root, "learned")) {
        PHORL_TRY(phorl_read_number(reader, phorl_item_find(entry, "min"), -INFINITY, &term->low));
        PHORL_TRY(phorl_read_number(reader, phorl_item_find(entry, "max"), term->low, &term->high));
        const char **text = term->arguments;
        PHORL_EACH (argument, phorl_item_find(entry, "of"))
            PHORL_TRY(phorl_read_text(reader, argument, text++));
        PHORL_TRY(read_trend(reader, phorl_item_find(entry, "increasing"), 1, term));
        PHORL_TRY(read_trend(reader, phorl_item_find(entry, "decreasing"), -1, term));
        term++;
    }
    return PHORL_OK;
}

static phorl_status declare_coefficients(phorl_reader *reader)
{
    phorl_plant *plant = reader->plant;
    const phorl_item *parameters = phorl_item_find(reader->root, "parameters");
    const phorl_item *learned = phorl_item_find(reader->root, "learned");
    PHORL_TRY(phorl_check_map(reader, parameters, NULL));
    PHORL_TRY(phorl_check_map(reader, learned, NULL));
    PHORL_EACH (entry, parameters)
        PHORL_TRY(declare_parameter(reader, entry));
    plant->learned_count = learned ? learned->count : 0;
    plant->coefficient_count = plant->parameter_count + plant->learned_count;
    plant->parameters = PHORL_NEW(&plant->arena, phorl_parameter, plant->parameter_count);
    plant->learned = PHORL_NEW(&plant->arena, phorl_learned, plant->learned_count);
    PHORL_CHECK_MEMORY(&plant->arena, reader->error);
    int index = 0;
    PHORL_EACH (entry, learned)
        PHORL_TRY(declare_learned(reader, entry, index++));
    return PHORL_OK;
}

static phorl_status declare_definitions(phorl_reader *reader)
{
    const phorl_item *equations = phorl_item_find(reader->root, "equations");
    PHORL_TRY(phorl_check_map(reader, equations, NULL));
    PHORL_EACH (entry, equations) {
        phorl_symbol symbol = {entry->key->text, PHORL_SYMBOL_DEFINITION, .item = entry};
        if (phorl_is_name(symbol.name))
            PHORL_TRY(phorl_declare(reader, entry->key, symbol));
    }
    return PHORL_OK;
}

static phorl_status read_parameter(phorl_reader *reader, const phorl_item *entry,
                                   phorl_parameter *parameter)
{
    PHORL_TRY(phorl_read_text(reader, entry->key, &parameter->name));
    PHORL_TRY(
        phorl_read_range(reader, phorl_item_find(entry, "fit"), &parameter->low, &parameter->high));
    double low = parameter->low, high = parameter->high;
    parameter->value = low > 0 ? sqrt(low * high) : (low + high) / 2;
    const phorl_item *value = phorl_item_find(entry, "value");
    PHORL_TRY(phorl_read_number(reader, value, -INFINITY, &parameter->value));
    if (value && (parameter->value < low || parameter->value > high))
        return PHORL_MISTAKE(reader, value, "the value of '%s' is outside its fit range",
                             parameter->name);
    return PHORL_OK;
}

static phorl_status read_details(phorl_reader *reader, const phorl_item *entry, int column)
{
    phorl_quantity *quantity = &reader->plant->quantities[column];
    const phorl_item *range = phorl_item_find(entry, "range");
    const phorl_item *fallback = phorl_item_find(entry, "fallback");
    const phorl_item *when = phorl_item_find(entry, "measured");
    bool sometimes = when && strcmp(when->text, "sometimes") == 0, measured = !sometimes;
    if (sometimes)
        schema_column(reader, column)->need = PHORL_COLUMN_SPARSE;
    else if (phorl_read_flag(reader, when, &measured) != PHORL_OK)
        return PHORL_MISTAKE(reader, when, "'measured' must be true or false, or sometimes");
    PHORL_TRY(phorl_read_text(reader, phorl_item_find(entry, "unit"), &quantity->unit));
    PHORL_TRY(phorl_read_logging(reader, entry, schema_column(reader, column)));
    PHORL_TRY(phorl_read_range(reader, range, &quantity->low, &quantity->high));
    PHORL_TRY(phorl_read_number(reader, phorl_item_find(entry, "max_change"), 1e-30,
                                &quantity->max_change));
    quantity->hidden = !measured;
    const phorl_item *spread = phorl_item_find(entry, "spread");
    if (spread && !quantity->hidden)
        return PHORL_MISTAKE(reader, spread->key, "`spread` needs `measured: false`");
    PHORL_TRY(phorl_read_number(reader, spread, 0, &quantity->spread));
    quantity->has_range = range != NULL;
    if (!fallback || strcmp(fallback->text, "hold") == 0)
        return PHORL_OK;
    PHORL_TRY(phorl_read_number(reader, fallback, -INFINITY, &quantity->fallback));
    if (!range || quantity->fallback < quantity->low || quantity->fallback > quantity->high)
        return PHORL_MISTAKE(reader, fallback, "the fallback of '%s' must lie in its `range`",
                             quantity->name);
    return PHORL_OK;
}

static void classify(phorl_reader *reader, int column)
{
    phorl_plant *plant = reader->plant;
    const phorl_quantity *quantity = &plant->quantities[column];
    phorl_column *logged = schema_column(reader, column);
    if (quantity->hidden) {
        plant->hidden[plant->hidden_count++] = column;
        return;
    }
    bool optional = logged->role == PHORL_COLUMN_SETPOINT && quantity->has_range;
    logged->need = optional ? PHORL_COLUMN_OPTIONAL : PHORL_COLUMN_REQUIRED;
    if (logged->role != PHORL_COLUMN_ACTION)
        plant->observed[plant->observation_count++] = column;
}

static void list_gauges(phorl_plant *plant)
{
    for (int m = 0; m < phorl_measured_count(plant); m++)
        plant->gauges[plant->gauge_count++] = plant->observed[m];
    for (int h = 0; h < plant->hidden_count; h++)
        if (plant->schema.columns[plant->hidden[h]].need != PHORL_COLUMN_UNREAD)
            plant->gauges[plant->gauge_count++] = plant->hidden[h];
}

static phorl_status read_all_details(phorl_reader *reader)
{
    int column = 0, parameter = 0;
    for (int s = 0; s < PHORL_COUNT(sections); s++)
        PHORL_EACH (entry, phorl_item_find(reader->root, sections[s].name)) {
            PHORL_TRY(phorl_check_map(reader, entry->key ? entry : NULL, sections[s].keys));
            PHORL_TRY(read_details(reader, entry, column));
            classify(reader, column++);
        }
    PHORL_EACH (entry, phorl_item_find(reader->root, "parameters"))
        if (phorl_item_find(entry, "fit"))
            PHORL_TRY(read_parameter(reader, entry, &reader->plant->parameters[parameter++]));
    list_gauges(reader->plant);
    if (phorl_measured_count(reader->plant) == 0)
        return PHORL_MISTAKE(reader, reader->root,
                             "a plant needs a measured state under `states`, or an output");
    return PHORL_OK;
}

phorl_status phorl_read_variables(phorl_reader *reader)
{
    PHORL_TRY(read_time(reader));
    PHORL_TRY(lay_out_columns(reader));
    PHORL_TRY(declare_columns(reader));
    PHORL_TRY(declare_coefficients(reader));
    PHORL_TRY(declare_definitions(reader));
    PHORL_TRY(read_learned_bounds(reader));
    PHORL_TRY(phorl_resolve_all(reader));
    return read_all_details(reader);
}
