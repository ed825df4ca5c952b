/* Numbers, ranges, tables and the other small forms of a plant file. */
#include "plant/reader.h"

#include "data/csv.h"

#include <math.h>
#include <string.h>

enum { MAX_TABLE_ROWS = 50000 }; /* which, once embedded, leave room in a document */

static const char *key_of(const phorl_item *item)
{
    return item->key ? item->key->text : "this value";
}

phorl_status phorl_read_text(phorl_reader *reader, const phorl_item *item, const char **text)
{
    if (!item)
        return PHORL_OK;
    if (item->kind != PHORL_ITEM_TEXT)
        return PHORL_MISTAKE(reader, item, "'%s' must be a text; try quotes", key_of(item));
    *text = phorl_arena_text(&reader->plant->arena, "%s", item->text);
    PHORL_CHECK_MEMORY(&reader->plant->arena, reader->error);
    return PHORL_OK;
}

phorl_status phorl_read_flag(phorl_reader *reader, const phorl_item *item, bool *flag)
{
    static const char *const spellings[] = {"false", "true", "no", "yes"};
    if (!item)
        return PHORL_OK;
    for (int i = 0; i < PHORL_COUNT(spellings); i++)
        if (strcasecmp(item->text, spellings[i]) == 0) {
            *flag = i % 2;
            return PHORL_OK;
        }
    return PHORL_MISTAKE(reader, item, "'%s' must be true or false", key_of(item));
}

phorl_status phorl_read_number(phorl_reader *reader, const phorl_item *item, double low,
                               double *number)
{
    if (!item)
        return PHORL_OK;
    phorl_expr expr = PHORL_ZERO;
    PHORL_TRY(phorl_read_expression(reader, item, &expr));
    if (!phorl_is_constant(reader->graph, expr))
        return PHORL_MISTAKE(reader, item, "this must be a constant: numbers and fixed parameters");
    *number = reader->graph->nodes[expr].value;
    if (*number < low)
        return PHORL_MISTAKE(reader, item, "'%s' must be at least %g", key_of(item), low);
    return PHORL_OK;
}

phorl_status phorl_read_count(phorl_reader *reader, const phorl_item *item, int *count)
{
    double number = *count;
    PHORL_TRY(phorl_read_number(reader, item, 1, &number));
    if (item && (number != floor(number) || number > 1e6))
        return PHORL_MISTAKE(reader, item, "'%s' must be a whole number up to a million",
                             key_of(item));
    *count = (int)number;
    return PHORL_OK;
}

phorl_status phorl_read_pair(phorl_reader *reader, const phorl_item *item, double *a, double *b)
{
    if (!item)
        return PHORL_OK;
    if (item->kind != PHORL_ITEM_LIST || item->count != 2)
        return PHORL_MISTAKE(reader, item, "'%s' must be two numbers, as in [0, 1.5]",
                             key_of(item));
    PHORL_TRY(phorl_read_number(reader, item->first, -INFINITY, a));
    return phorl_read_number(reader, item->first->next, -INFINITY, b);
}

phorl_status phorl_read_range(phorl_reader *reader, const phorl_item *item, double *low,
                              double *high)
{
    PHORL_TRY(phorl_read_pair(reader, item, low, high));
    if (item && *low >= *high)
        return PHORL_MISTAKE(reader, item, "'%s' must go from a lower number to a higher one",
                             key_of(item));
    return PHORL_OK;
}

phorl_status phorl_check_map(phorl_reader *reader, const phorl_item *item, const char *keys)
{
    if (!item || item->kind == PHORL_ITEM_EMPTY)
        return PHORL_OK;
    if (item->kind != PHORL_ITEM_MAP)
        return PHORL_MISTAKE(reader, item, "'%s' must hold entries of the form key: value",
                             key_of(item));
    PHORL_EACH (entry, keys ? item : NULL) {
        phorl_suggestion suggestion = {.wrong = entry->key->text};
        char *rest = phorl_arena_text(reader->scratch, "%s", keys);
        PHORL_CHECK_MEMORY(reader->scratch, reader->error);
        const char *key = NULL;
        while ((key = strsep(&rest, " ")) && strcmp(key, suggestion.wrong) != 0)
            phorl_suggestion_offer(&suggestion, key);
        if (!key)
            return PHORL_MISTAKE(reader, entry->key, "unknown key '%s'%s%s", suggestion.wrong,
                                 suggestion.nearest ? "" : "; the keys here are: ",
                                 suggestion.nearest ? phorl_suggestion_hint(&suggestion) : keys);
    }
    return PHORL_OK;
}

const char *phorl_key_argument(phorl_reader *reader, const phorl_item *key, const char *function)
{
    const char *at = key->text;
    if (strncmp(at, function, strlen(function)) != 0)
        return NULL;
    at += strlen(function);
    at += strspn(at, " ");
    if (*at++ != '(')
        return NULL;
    at += strspn(at, " ");
    size_t length = strcspn(at, " )");
    if (strcmp(at + length + strspn(at + length, " "), ")") != 0)
        return NULL;
    return phorl_arena_text(reader->scratch, "%.*s", (int)length, at);
}

const char *phorl_place_of(phorl_reader *reader, const phorl_item *item)
{
    phorl_error place = {0};
    phorl_item start = *item;
    start.text = ""; /* which spares a search through the file */
    phorl_item_locate(&start, 0, &place);
    return phorl_arena_text(&reader->plant->arena, "%s", place.message);
}

static phorl_status check_room(const phorl_reader *reader, size_t rows)
{
    if ((size_t)reader->table_rows + rows > MAX_TABLE_ROWS)
        return PHORL_REFUSE(reader->error, "a plant's tables have at most %d rows in all",
                            MAX_TABLE_ROWS);
    return PHORL_OK;
}

/* Reads the file into the document's `tables` section, so that the resolved plant stands alone. */
static phorl_status embed_table(phorl_reader *reader, const char *file)
{
    const char *plant_path = reader->root->origin, *slash = strrchr(plant_path, '/');
    int folder = slash && file[0] != '/' ? (int)(slash + 1 - plant_path) : 0;
    const char *path = phorl_arena_text(reader->scratch, "%.*s%s", folder, plant_path, file);
    PHORL_CHECK_MEMORY(reader->scratch, reader->error);
    double *pairs = NULL;
    size_t count = 0;
    PHORL_TRY(phorl_csv_read_pairs(path, reader->scratch, &pairs, &count, reader->error));
    PHORL_TRY(check_room(reader, count));
    json_t *rows = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(rows, json_pack("[ff]", pairs[2 * i], pairs[2 * i + 1]));
    char *yaml = json_array_size(rows) == count ? json_dumps(rows, 0) : NULL;
    json_decref(rows);
    phorl_item *tables = phorl_item_enter(reader->root, "tables", reader->scratch);
    phorl_item *table = tables ? phorl_item_enter(tables, file, reader->scratch) : NULL;
    phorl_status status = yaml && table
                              ? phorl_item_assign(table, yaml, path, reader->scratch, reader->error)
                              : PHORL_OUT_OF_MEMORY(reader->error);
    free(yaml);
    return status;
}

static int compare_x(const void *a, const void *b)
{
    double x = *(const double *)a, other = *(const double *)b;
    return (x > other) - (x < other);
}

static phorl_status read_rows(phorl_reader *reader, const phorl_item *rows, phorl_table *table)
{
    if (rows->kind != PHORL_ITEM_LIST || rows->count < 2)
        return PHORL_MISTAKE(reader, rows, "a table needs at least two rows of [x, y]");
    PHORL_TRY(check_room(reader, (size_t)rows->count));
    reader->table_rows += rows->count;
    double *pairs = PHORL_NEW(&reader->plant->arena, double, 2 * rows->count), *pair = pairs;
    PHORL_CHECK_MEMORY(&reader->plant->arena, reader->error);
    PHORL_EACH (row, rows) {
        PHORL_TRY(phorl_read_pair(reader, row, &pair[0], &pair[1]));
        pair += 2;
    }
    qsort(pairs, (size_t)rows->count, 2 * sizeof *pairs, compare_x);
    for (int i = 1; i < rows->count; i++)
        if (pairs[2 * i] == pairs[2 * i - 2])
            return PHORL_MISTAKE(reader, rows, "the table has two rows for x = %g", pairs[2 * i]);
    table->count = (size_t)rows->count;
    table->pairs = pairs;
    return PHORL_OK;
}

phorl_status phorl_read_table(phorl_reader *reader, const char *file, int *table)
{
    phorl_plant *plant = reader->plant;
    for (*table = 0; *table < plant->table_count; ++*table)
        if (strcmp(plant->tables[*table].file, file) == 0)
            return PHORL_OK;
    if (*table == PHORL_MAX_TABLES)
        return PHORL_REFUSE(reader->error, "a plant has at most %d tables", PHORL_MAX_TABLES);
    plant->tables[plant->table_count++].file = phorl_arena_text(&plant->arena, "%s", file);
    PHORL_CHECK_MEMORY(&plant->arena, reader->error);
    if (!phorl_item_find(phorl_item_find(reader->root, "tables"), file))
        PHORL_TRY(embed_table(reader, file));
    return read_rows(reader, phorl_item_find(phorl_item_find(reader->root, "tables"), file),
                     &plant->tables[*table]);
}
