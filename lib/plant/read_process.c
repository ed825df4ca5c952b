/* The `process` section, which makes a plant file a simulator. */
#include "plant/reader.h"

#include <math.h>

/* What gives each column its value; both arrays are [width]. */
typedef struct sources {
    const phorl_item **items; /* NULL where nothing does */
    phorl_visit *visits;
} sources;

static bool is_signal(const phorl_plant *plant, int column)
{
    return column >= plant->inputs.first && column < plant->elapsed;
}

static bool known_to_signals(const phorl_plant *plant, phorl_reference reference)
{
    return reference.shift == 0 &&
           (is_signal(plant, reference.variable) || reference.variable == plant->elapsed);
}

static bool present_only(const phorl_plant *plant, phorl_reference reference)
{
    (void)plant;
    return reference.shift == 0;
}

static bool seen_by_operator(const phorl_plant *plant, phorl_reference reference)
{
    bool action = plant->schema.columns[reference.variable].role == PHORL_COLUMN_ACTION;
    return reference.shift < 0 || (reference.shift == 0 && !action);
}

static phorl_status read_draw(phorl_reader *reader, const phorl_item *entry, phorl_source *source)
{
    const char *keys = source->is_signal ? "uniform normal within hold" : "uniform normal within";
    PHORL_TRY(phorl_check_map(reader, entry, keys));
    const phorl_item *uniform = phorl_item_find(entry, "uniform");
    const phorl_item *normal = phorl_item_find(entry, "normal");
    if (!uniform == !normal)
        return PHORL_MISTAKE(reader, entry, "give uniform: [low, high] or normal: [mean, sd]");
    source->kind = uniform ? PHORL_SOURCE_UNIFORM : PHORL_SOURCE_NORMAL;
    PHORL_TRY(phorl_read_pair(reader, uniform ? uniform : normal, &source->a, &source->b));
    if (uniform && source->a > source->b)
        return PHORL_MISTAKE(reader, uniform, "write uniform: [low, high], with the lower first");
    if (normal && source->b < 0)
        return PHORL_MISTAKE(reader, normal, "a standard deviation cannot be negative");
    PHORL_TRY(
        phorl_read_range(reader, phorl_item_find(entry, "within"), &source->low, &source->high));
    return phorl_read_count(reader, phorl_item_find(entry, "hold"), &source->hold);
}

static phorl_status read_source(phorl_reader *reader, const phorl_item *entry, phorl_source *source)
{
    if (entry->kind == PHORL_ITEM_MAP)
        return read_draw(reader, entry, source);
    phorl_expr expr = PHORL_ZERO;
    PHORL_TRY(phorl_read_expression(reader, entry, &expr));
    if (source->is_signal)
        PHORL_TRY(
            phorl_check_uses(reader, entry, expr, known_to_signals,
                             "a signal sees only `elapsed` and the present of other signals"));
    PHORL_TRY(
        phorl_check_uses(reader, entry, expr, present_only, "only the present is known here"));
    source->formula = phorl_reader_compile(reader, &expr, 1);
    return PHORL_OK;
}

/* Adds the column's source, after those that it uses. */
static phorl_status add_source(phorl_reader *reader, const sources *found, int column)
{
    const phorl_plant *plant = reader->plant;
    if (column >= plant->width || !found->items[column] || found->visits[column] == PHORL_FINISHED)
        return PHORL_OK;
    if (found->visits[column] == PHORL_ENTERED)
        return PHORL_MISTAKE(reader, found->items[column], "'%s' is defined in terms of itself",
                             plant->quantities[column].name);
    found->visits[column] = PHORL_ENTERED;
    phorl_source source = {column, is_signal(plant, column), .low = -INFINITY, .high = INFINITY};
    PHORL_TRY(read_source(reader, found->items[column], &source));
    for (int i = 0; i < source.formula.inputs.count; i++)
        PHORL_TRY(add_source(reader, found, source.formula.inputs.at[i].variable));
    plant->process->sources[plant->process->source_count++] = source;
    found->visits[column] = PHORL_FINISHED;
    return PHORL_OK;
}

static phorl_status require_all(phorl_reader *reader, const phorl_item *process, const char *key,
                                phorl_span span)
{
    const phorl_item *section = phorl_item_find(process, key);
    PHORL_FOR_SPAN (column, span)
        if (!phorl_item_find(section, reader->plant->quantities[column].name))
            return PHORL_MISTAKE(reader, section ? section->key : process->key, "`%s` lacks '%s'",
                                 key, reader->plant->quantities[column].name);
    return PHORL_OK;
}

static phorl_status find_starts(phorl_reader *reader, const phorl_item *section, sources *found)
{
    const phorl_plant *plant = reader->plant;
    int state = 0;
    PHORL_EACH (entry, phorl_item_find(reader->root, "states"))
        found->items[state++] = phorl_item_find(entry, "initial");
    PHORL_EACH (entry, phorl_item_find(reader->root, "outputs"))
        found->items[state++] = phorl_item_find(entry, "equals");
    PHORL_EACH (entry, phorl_item_find(section, "start")) {
        int column = phorl_plant_find(plant, entry->key->text);
        if (column < plant->process->memory.first)
            PHORL_TRY(phorl_read_column(reader, entry->key, entry->key->text,
                                        (phorl_span){0, plant->inputs.first},
                                        "a state or an action", &column));
        found->items[column] = entry;
    }
    PHORL_FOR_SPAN (column, plant->states)
        if (!found->items[column])
            PHORL_TRY(require_all(reader, section, "start", (phorl_span){column, 1}));
    return PHORL_OK;
}

static phorl_status find_signals(phorl_reader *reader, const phorl_item *section, sources *found)
{
    const phorl_plant *plant = reader->plant;
    phorl_span signals = {plant->inputs.first, plant->inputs.count + plant->setpoints.count};
    PHORL_EACH (entry, phorl_item_find(section, "signals")) {
        int column = 0;
        PHORL_TRY(phorl_read_column(reader, entry->key, entry->key->text, signals,
                                    "an input or a set point", &column));
        found->items[column] = entry;
    }
    return require_all(reader, section, "signals", signals);
}

static phorl_status read_sources(phorl_reader *reader, const phorl_item *section)
{
    int width = reader->plant->width;
    sources found = {PHORL_NEW(reader->scratch, const phorl_item *, width),
                     PHORL_NEW(reader->scratch, phorl_visit, width)};
    PHORL_CHECK_MEMORY(reader->scratch, reader->error);
    PHORL_TRY(find_starts(reader, section, &found));
    PHORL_TRY(find_signals(reader, section, &found));
    for (int column = 0; column < width; column++)
        PHORL_TRY(add_source(reader, &found, column));
    return PHORL_OK;
}

static phorl_status read_noise(phorl_reader *reader, const phorl_item *entry)
{
    const phorl_plant *plant = reader->plant;
    int column = phorl_plant_find(plant, entry->key->text);
    bool input = column >= 0 && plant->schema.columns[column].role == PHORL_COLUMN_INPUT;
    if (!input)
        PHORL_TRY(phorl_read_column(reader, entry->key, entry->key->text, plant->states,
                                    "a state or an input", &column));
    PHORL_TRY(
        phorl_check_map(reader, entry, input ? "sensor relative" : "process sensor relative"));
    PHORL_TRY(phorl_read_flag(reader, phorl_item_find(entry, "relative"),
                              &plant->process->relative_noise[column]));
    PHORL_TRY(phorl_read_number(reader, phorl_item_find(entry, "process"), 0,
                                &plant->process->process_noise[column]));
    return phorl_read_number(reader, phorl_item_find(entry, "sensor"), 0,
                             &plant->process->sensor_noise[column]);
}

/* Reads the dither, and finds the expression of the move. */
static phorl_status read_move(phorl_reader *reader, const phorl_item *entry, int column,
                              const phorl_item **move)
{
    phorl_process *process = reader->plant->process;
    if (!reader->plant->quantities[column].has_range)
        return PHORL_MISTAKE(reader, entry->key, "in a process, '%s' needs a range",
                             entry->key->text);
    process->dither_hold[column] = 1;
    if (entry->kind != PHORL_ITEM_MAP)
        return PHORL_OK;
    PHORL_TRY(phorl_check_map(reader, entry, "move dither hold"));
    if (!(*move = phorl_item_find(entry, "move")))
        return PHORL_MISTAKE(reader, entry, "the operator needs a `move` here");
    PHORL_TRY(
        phorl_read_number(reader, phorl_item_find(entry, "dither"), 0, &process->dither[column]));
    return phorl_read_count(reader, phorl_item_find(entry, "hold"), &process->dither_hold[column]);
}

static phorl_status read_operator(phorl_reader *reader, const phorl_item *section)
{
    const phorl_plant *plant = reader->plant;
    int count = plant->actions.count + plant->process->memory.count, memory = plant->actions.count;
    phorl_expr *outputs = PHORL_NEW(reader->scratch, phorl_expr, count);
    PHORL_CHECK_MEMORY(reader->scratch, reader->error);
    PHORL_EACH (entry, phorl_item_find(section, "operator")) {
        const phorl_item *move = entry;
        int output = memory, column = 0;
        if (phorl_key_argument(reader, entry->key, "next")) {
            memory++;
        } else {
            PHORL_TRY(phorl_read_column(reader, entry->key, entry->key->text, plant->actions,
                                        "an action", &column));
            PHORL_TRY(read_move(reader, entry, column, &move));
            output = column - plant->actions.first;
        }
        PHORL_TRY(phorl_read_expression(reader, move, &outputs[output]));
        PHORL_TRY(phorl_check_uses(reader, move, outputs[output], seen_by_operator,
                                   "the operator sees only measurements and earlier moves"));
    }
    plant->process->moves = phorl_reader_compile(reader, outputs, count);
    return require_all(reader, section, "operator", plant->actions);
}

static phorl_status create_process(phorl_reader *reader)
{
    phorl_plant *plant = reader->plant;
    phorl_arena *arena = &plant->arena;
    phorl_process process = {
        .steps = plant->batch.steps > 0 ? plant->batch.steps : 200,
        .sources = PHORL_NEW(arena, phorl_source, plant->width),
        .process_noise = PHORL_NEW(arena, double, plant->width),
        .sensor_noise = PHORL_NEW(arena, double, plant->width),
        .dither = PHORL_NEW(arena, double, plant->width),
        .relative_noise = PHORL_NEW(arena, bool, plant->width),
        .dither_hold = PHORL_NEW(arena, int, plant->width),
        .memory = {plant->reward + 1, plant->width - plant->reward - 1},
    };
    plant->process = phorl_arena_copy(arena, &process, 1, sizeof process);
    PHORL_CHECK_MEMORY(arena, reader->error);
    return PHORL_OK;
}

phorl_status phorl_read_process(phorl_reader *reader)
{
    const phorl_item *section = phorl_item_find(reader->root, "process");
    if (!section)
        return PHORL_OK;
    PHORL_TRY(phorl_check_map(reader, section, "steps start signals noise operator"));
    PHORL_EACH (entry, section)
        if (entry != phorl_item_find(section, "steps"))
            PHORL_TRY(phorl_check_map(reader, entry, NULL));
    if (reader->plant->learned_count > 0 || reader->plant->logged_reward)
        return PHORL_MISTAKE(reader, section->key,
                             "a process cannot have learned terms or a logged reward");
    PHORL_TRY(create_process(reader));
    const phorl_item *steps = phorl_item_find(section, "steps");
    if (steps && reader->plant->batch.steps > 0)
        return PHORL_MISTAKE(reader, steps->key, "a batch has its length in `batch.steps`");
    PHORL_TRY(phorl_read_count(reader, steps, &reader->plant->process->steps));
    PHORL_TRY(read_sources(reader, section));
    PHORL_EACH (entry, phorl_item_find(section, "noise"))
        PHORL_TRY(read_noise(reader, entry));
    return read_operator(reader, section);
}
