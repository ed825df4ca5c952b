#include "plant/plant.h"

#include "base/file.h"
#include "plant/reader.h"

#include <stdlib.h>
#include <string.h>

static phorl_status check_sections(phorl_reader *reader)
{
    PHORL_TRY(
        phorl_check_map(reader, reader->root,
                        "name sample_time time_unit states outputs actions inputs setpoints batch "
                        "parameters learned equations laws limits stop reward tables process log "
                        "model shaping policy evaluate"));
    return phorl_check_map(reader, phorl_item_find(reader->root, "tables"), NULL);
}

/* A list becomes its items with commas between. */
static const char *setting_text(phorl_reader *reader, const phorl_item *entry)
{
    const char *text = entry->text;
    PHORL_EACH (item, entry->count <= PHORL_MAX_HIDDEN_LAYERS + 1 ? entry : NULL)
        if (text)
            text = phorl_arena_text(reader->scratch, "%s%s%s", text, *text ? "," : "", item->text);
    return text;
}

phorl_status phorl_read_setting(phorl_reader *reader, const phorl_item *entry,
                                const phorl_setting *table, void *settings)
{
    const char *text = setting_text(reader, entry);
    PHORL_CHECK_MEMORY(reader->scratch, reader->error);
    if (entry->kind == PHORL_ITEM_MAP || entry->kind == PHORL_ITEM_EMPTY)
        return PHORL_MISTAKE(reader, entry->key, "'%s' needs a value", entry->key->text);
    phorl_status status = phorl_settings_assign(table, settings, entry->key->text, text,
                                                &reader->plant->arena, reader->error);
    if (status != PHORL_OK)
        phorl_item_locate(entry->source ? entry->key : entry, 0, reader->error);
    return status;
}

static phorl_status read_settings(phorl_reader *reader, const char *name,
                                  const phorl_setting *table, void *settings)
{
    const phorl_item *section = phorl_item_find(reader->root, name);
    PHORL_TRY(phorl_check_map(reader, section, NULL));
    PHORL_TRY(phorl_settings_reset(table, settings, &reader->plant->arena, reader->error));
    PHORL_EACH (entry, section)
        PHORL_TRY(phorl_read_setting(reader, entry, table, settings));
    return PHORL_OK;
}

static phorl_status read_document(phorl_reader *reader, const char *text, const char *name,
                                  const char *const *overrides)
{
    PHORL_TRY(phorl_document_parse(text, name, reader->scratch, &reader->root, reader->error));
    if (reader->root->kind != PHORL_ITEM_MAP)
        return PHORL_MISTAKE(reader, reader->root,
                             "this is not a plant file, which has sections such as `states:`");
    for (; overrides && *overrides; overrides++)
        PHORL_TRY(
            phorl_document_override(reader->root, *overrides, reader->scratch, reader->error));
    return check_sections(reader);
}

/* Those that no expression uses are checked too. */
static phorl_status read_listed_tables(phorl_reader *reader)
{
    PHORL_EACH (entry, phorl_item_find(reader->root, "tables")) {
        int table = 0;
        phorl_status status = phorl_read_table(reader, entry->key->text, &table);
        if (status != PHORL_OK && !reader->located)
            phorl_item_locate(entry->key, 0, reader->error);
        PHORL_TRY(status);
    }
    return PHORL_OK;
}

static phorl_status finish(phorl_reader *reader)
{
    phorl_plant *plant = reader->plant;
    const char *text = NULL;
    PHORL_TRY(phorl_check_graph(reader, reader->root));
    PHORL_TRY(phorl_check_overrides(reader, "parameters"));
    PHORL_TRY(phorl_check_overrides(reader, "equations"));
    if (plant->has_rates) /* last, since a plant can do without it if the graph has no room */
        PHORL_TRY(phorl_compile_implicit(reader));
    PHORL_TRY(phorl_document_write(reader->root, reader->scratch, &text, reader->error));
    plant->resolved = phorl_arena_text(&plant->arena, "%s", text);
    PHORL_CHECK_MEMORY(reader->scratch, reader->error);
    PHORL_CHECK_MEMORY(&plant->arena, reader->error);
    return PHORL_OK;
}

static phorl_status read_plant(phorl_reader *reader)
{
    phorl_plant *plant = reader->plant;
    plant->name = "plant";
    plant->tables = PHORL_NEW(&plant->arena, phorl_table, PHORL_MAX_TABLES);
    plant->callback_lock = PHORL_NEW(&plant->arena, pthread_mutex_t, 1);
    PHORL_TRY(phorl_graph_init(&plant->graph, &plant->arena, reader->error));
    pthread_mutex_init(plant->callback_lock, NULL);
    PHORL_TRY(phorl_reader_open_scope(reader));
    PHORL_TRY(phorl_read_text(reader, phorl_item_find(reader->root, "name"), &plant->name));
    PHORL_TRY(phorl_read_variables(reader));
    PHORL_TRY(phorl_read_equations(reader));
    PHORL_TRY(phorl_read_laws(reader));
    PHORL_TRY(phorl_read_shaping(reader));
    PHORL_TRY(phorl_split_limits(reader));
    PHORL_TRY(phorl_read_process(reader));
    PHORL_TRY(read_listed_tables(reader));
    PHORL_TRY(read_settings(reader, "log", phorl_log_setting_table, &plant->schema.settings));
    PHORL_TRY(phorl_read_log_rules(reader));
    PHORL_TRY(read_settings(reader, "model", phorl_model_setting_table, &plant->model));
    PHORL_TRY(read_settings(reader, "policy", phorl_policy_setting_table, &plant->policy));
    const phorl_item *evaluate = phorl_item_find(reader->root, "evaluate");
    if (evaluate && !plant->process)
        return PHORL_MISTAKE(reader, evaluate->key,
                             "`evaluate` belongs in the file of the process");
    PHORL_TRY(read_settings(reader, "evaluate", phorl_evaluate_setting_table, &plant->evaluate));
    return finish(reader);
}

phorl_status phorl_plant_read(const char *text, const char *name, const char *const *overrides,
                              phorl_plant **plant, phorl_error *error)
{
    phorl_arena arena = {0}, scratch = {0};
    if (!(*plant = PHORL_NEW(&arena, phorl_plant, 1)))
        return PHORL_OUT_OF_MEMORY(error);
    (*plant)->arena = arena;
    phorl_reader reader = {*plant, &(*plant)->graph, &scratch, .error = error};
    phorl_status status = read_document(&reader, text, name, overrides);
    if (status == PHORL_OK)
        status = read_plant(&reader);
    phorl_arena_free(&scratch);
    if (status != PHORL_OK) {
        phorl_plant_free(*plant);
        *plant = NULL;
    }
    return status;
}

phorl_status phorl_plant_parse(const char *text, const char *const *overrides, phorl_plant **plant,
                               phorl_error *error)
{
    return phorl_plant_read(text, "plant", overrides, plant, error);
}

static phorl_status load_black_box(const char *path, const char *const *overrides,
                                   phorl_plant **plant, phorl_error *error)
{
    char *text = NULL;
    PHORL_TRY(phorl_plant_starter(path, NULL, NULL, &text, error));
    phorl_status status = phorl_plant_read(text, path, overrides, plant, error);
    free(text);
    return status;
}

phorl_status phorl_plant_load(const char *path, const char *const *overrides, phorl_plant **plant,
                              phorl_error *error)
{
    phorl_arena scratch = {0};
    char *text = NULL;
    size_t size = 0;
    *plant = NULL;
    if (phorl_is_dataset(path))
        return load_black_box(path, overrides, plant, error);
    phorl_status status =
        phorl_file_read(path, PHORL_MAX_DOCUMENT_BYTES, &scratch, &text, &size, error);
    if (status == PHORL_OK && strlen(text) != size)
        status = PHORL_REFUSE(
            error, "%s is not UTF-8 text; if it is a plant file, save it as UTF-8", path);
    if (status == PHORL_OK)
        status = phorl_plant_read(text, path, overrides, plant, error);
    phorl_arena_free(&scratch);
    return status;
}

void phorl_plant_free(phorl_plant *plant)
{
    if (plant)
        phorl_arena_free(&plant->arena);
}

phorl_status phorl_plant_bind(phorl_plant *plant, const phorl_physics *physics, phorl_error *error)
{
    if (!physics || !physics->step)
        return PHORL_REFUSE(error, "physics in C needs a step function");
    if (plant->has_rates || plant->has_updates || plant->learned_count > 0)
        return PHORL_REFUSE(error, "physics in C cannot be mixed with d(x), next(x) or learned "
                                   "terms in the plant file");
    plant->callback = *physics;
    return PHORL_OK;
}

int phorl_plant_find(const phorl_plant *plant, const char *name)
{
    for (int column = 0; column < plant->width; column++)
        if (strcmp(plant->quantities[column].name, name) == 0)
            return column;
    return -1;
}

static phorl_span span_of(const phorl_plant *plant, phorl_group group)
{
    const phorl_span spans[] = {
        [PHORL_STATES] = plant->states,
        [PHORL_ACTIONS] = plant->actions,
        [PHORL_INPUTS] = plant->inputs,
        [PHORL_SETPOINTS] = plant->setpoints,
        [PHORL_OBSERVATIONS] = {0, plant->observation_count},
        [PHORL_PARAMETERS] = {0, plant->parameter_count},
    };
    return (unsigned)group < PHORL_COUNT(spans) ? spans[group] : (phorl_span){0};
}

int phorl_plant_count(const phorl_plant *plant, phorl_group group)
{
    return span_of(plant, group).count;
}

const char *phorl_plant_name(const phorl_plant *plant, phorl_group group, int index)
{
    phorl_span span = span_of(plant, group);
    if (index < 0 || index >= span.count)
        return NULL;
    if (group == PHORL_PARAMETERS)
        return plant->parameters[index].name;
    int column = group == PHORL_OBSERVATIONS ? plant->observed[index] : span.first + index;
    return plant->quantities[column].name;
}
