/* The `process` section, which makes a plant file a simulator. */
#include "plant/reader.h"

#include <math.h>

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

static phorl_status read_draw(phorl_reader *reader, const phorl_item *entry, const char *keys,
                              phorl_source *source)
{
    PHORL_TRY(phorl_check_map(reader, entry, keys));
    const phorl_item *uniform = phorl_item_find(entry, "uniform");
    const phorl_item *normal = phorl_item_find(entry, "normal");
    if (!uniform == !normal)
        return PHORL_MISTAKE(reader, entry, "give uniform: [low, high] or normal: [mean, sd]");
    source->kind = uniform ? PHORL_SOURCE_UNIFORM : PHORL_SOURCE_NORMAL;
    PHORL_TRY(phorl_read_pair(reader, uniform ? uniform : normal, &source->a, &source->b));
    PHORL_TRY(
        phorl_read_range(reader, phorl_item_find(entry, "within"), &source->low, &source->high));
    return phorl_read_count(reader, phorl_item_find(entry, "hold"), &source->hold);
}

static phorl_status read_source(phorl_reader *reader, const phorl_item *entry, const char *keys,
                                phorl_source *source)
{
    source->low = -INFINITY;
    source->high = INFINITY;
    if (entry->kind == PHORL_ITEM_MAP)
        return read_draw(reader, entry, keys, source);
    phorl_expr expr = PHORL_ZERO;
    PHORL_TRY(phorl_read_expression(reader, entry, &expr));
    PHORL_TRY(
        phorl_check_uses(reader, entry, expr, present_only, "only the present is known here"));
    source->formula = phorl_reader_compile(reader, &expr, 1);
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

static phorl_status read_starts(phorl_reader *reader, const phorl_item *section)
{
    const phorl_plant *plant = reader->plant;
    phorl_process *process = plant->process;
    PHORL_EACH (entry, phorl_item_find(section, "start")) {
        phorl_source *source = &process->starts[process->start_count++];
        source->column = phorl_plant_find(plant, entry->key->text);
        if (source->column < process->memory.first)
            PHORL_TRY(phorl_read_column(reader, entry->key, entry->key->text,
                                        (phorl_span){0, plant->inputs.first},
                                        "a state or an action", &source->column));
        PHORL_TRY(read_source(reader, entry, "uniform normal within", source));
    }
    PHORL_FOR_SPAN (state, plant->states)
        if (!plant->quantities[state].has_initial)
            PHORL_TRY(require_all(reader, section, "start", (phorl_span){state, 1}));
    return PHORL_OK;
}

static phorl_status read_signals(phorl_reader *reader, const phorl_item *section)
{
    const phorl_plant *plant = reader->plant;
    phorl_span signals = {plant->inputs.first, plant->inputs.count + plant->setpoints.count};
    PHORL_EACH (entry, phorl_item_find(section, "signals")) {
        phorl_source *source = &plant->process->signals[plant->process->signal_count++];
        PHORL_TRY(phorl_read_column(reader, entry->key, entry->key->text, signals,
                                    "an input or a set point", &source->column));
        PHORL_TRY(read_source(reader, entry, "uniform normal within hold", source));
    }
    return require_all(reader, section, "signals", signals);
}

static phorl_status read_noise(phorl_reader *reader, const phorl_item *entry)
{
    const phorl_plant *plant = reader->plant;
    int column = phorl_plant_find(plant, entry->key->text);
    bool input = column >= 0 && plant->schema.columns[column].role == PHORL_COLUMN_INPUT;
    if (!input)
        PHORL_TRY(phorl_read_column(reader, entry->key, entry->key->text, plant->states,
                                    "a state or an input", &column));
    PHORL_TRY(phorl_check_map(reader, entry, input ? "sensor" : "process sensor"));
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
        .steps = 200,
        .starts = PHORL_NEW(arena, phorl_source, plant->width + 1),
        .signals = PHORL_NEW(arena, phorl_source, plant->width + 1),
        .process_noise = PHORL_NEW(arena, double, plant->width),
        .sensor_noise = PHORL_NEW(arena, double, plant->width),
        .dither = PHORL_NEW(arena, double, plant->width),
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
    PHORL_TRY(phorl_read_count(reader, phorl_item_find(section, "steps"),
                               &reader->plant->process->steps));
    PHORL_TRY(read_starts(reader, section));
    PHORL_TRY(read_signals(reader, section));
    PHORL_EACH (entry, phorl_item_find(section, "noise"))
        PHORL_TRY(read_noise(reader, entry));
    return read_operator(reader, section);
}
