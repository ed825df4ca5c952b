#include "data/tags.h"

#include "data/names.h"

enum { MOST_TAGS = 500000 };

static phorl_status find_condition(phorl_tags *tags, phorl_error *error)
{
    const phorl_keep *keep = tags->table->keep;
    int in_header = 0;
    for (int i = 0; keep && i < keep->count; i++)
        in_header += tags->csv->positions[keep->columns[i]] != PHORL_NO_CELL;
    if (in_header > 0 && in_header < keep->count)
        return PHORL_REFUSE(error,
                            "%s: log.keep may read the file's columns or its tags, but not both",
                            tags->table->path);
    tags->selects = in_header > 0;
    return PHORL_OK;
}

phorl_status phorl_tags_start(phorl_tags *tags, phorl_table *table, phorl_csv *csv,
                              phorl_error *error)
{
    size_t width = (size_t)table->schema->width;
    if (!tags->table)
        *tags = (phorl_tags){table, csv, json_object(), PHORL_NEW(&table->arena, bool, width),
                             .row = PHORL_NEW(&table->arena, double, width)};
    if (!tags->columns || table->arena.failed)
        return PHORL_OUT_OF_MEMORY(error);
    json_object_clear(tags->columns);
    memset(tags->exact, 0, width * sizeof(bool));
    memset(table->present, 0, width * sizeof(bool));
    tags->latest = 0;
    return find_condition(tags, error);
}

/* Tags that differ from the column's name in case or spaces give way to one that does not. */
static bool claims(phorl_tags *tags, int column, const char *tag)
{
    phorl_table *table = tags->table;
    phorl_likeness likeness =
        phorl_name_likeness(table->schema, &table->schema->columns[column], tag);
    if (likeness == PHORL_UNLIKE || tags->csv->positions[column] != PHORL_NO_CELL)
        return false;
    if (likeness == PHORL_EXACTLY && !tags->exact[column] && table->present[column]) {
        const char *other;
        json_t *columns;
        json_object_foreach(
            tags->columns, other,
            columns) for (size_t i = json_array_size(columns);
                          i-- > 0;) if (json_integer_value(json_array_get(columns, i)) == column)
            json_array_remove(columns, i);
        phorl_series_free(&table->series[column]);
    }
    tags->exact[column] |= likeness == PHORL_EXACTLY;
    table->present[column] = true;
    return likeness == PHORL_EXACTLY || !tags->exact[column];
}

static phorl_status look_up(phorl_tags *tags, const char *tag, json_t **columns, phorl_error *error)
{
    if ((*columns = json_object_get(tags->columns, tag)))
        return PHORL_OK;
    if (json_object_size(tags->columns) == MOST_TAGS)
        return PHORL_REFUSE(error, "%s has more tags than the limit of %d", tags->table->path,
                            MOST_TAGS);
    bool may_be_wanted = phorl_sieve_passes(tags->csv->sieve, tag);
    *columns = may_be_wanted ? json_array() : json_null(); /* which takes no memory */
    bool made = json_object_set_new_nocheck(tags->columns, tag, *columns) == 0;
    for (int i = 0; made && may_be_wanted && i < tags->table->schema->width; i++)
        if (claims(tags, i, tag))
            made = json_array_append_new(*columns, json_integer(i)) == 0;
    return made ? PHORL_OK : PHORL_OUT_OF_MEMORY(error);
}

static bool is_wanted(const phorl_tags *tags, const double *row)
{
    return !tags->selects || phorl_keep_try(tags->table->keep, row) == PHORL_KEEP;
}

static bool is_line_wanted(phorl_tags *tags)
{
    const phorl_keep *keep = tags->table->keep;
    for (int i = 0; tags->selects && i < keep->count; i++)
        tags->row[keep->columns[i]] = phorl_csv_number(tags->csv, keep->columns[i]);
    return is_wanted(tags, tags->row);
}

/* An unwanted reading still ends the one before it, but gives way to a wanted one of its time. */
static bool add_value(phorl_tags *tags, int column, phorl_stamp stamp, bool wanted, double value)
{
    phorl_series *series = &tags->table->series[column];
    tags->latest = column;
    if (!wanted && series->count > 0 && series->at[series->count - 1].stamp.time == stamp.time)
        return true;
    return phorl_series_add(series, stamp,
                            stamp.adrift ? phorl_flawed(PHORL_FLAW_DAMAGE)
                            : wanted     ? value
                                         : phorl_flawed(PHORL_FLAW_UNWANTED));
}

static bool add_reading(phorl_tags *tags, int column, phorl_stamp stamp, bool wanted)
{
    const char *cell = phorl_csv_cell(tags->csv, tags->csv->value);
    double value = wanted && !stamp.adrift ? phorl_csv_parse(tags->csv, column, cell) : 0;
    if (isnan(value))
        phorl_excerpt_keep(&tags->table->losses[phorl_loss_of(column, 0)].cell, stamp.line, cell);
    return add_value(tags, column, stamp, wanted, value);
}

int phorl_tags_column(const phorl_tags *tags, const char *tag, size_t length)
{
    const json_t *columns = json_object_getn(tags->columns, tag, length);
    if (columns && json_array_size(columns) == 0)
        return PHORL_UNUSED_TAG;
    int column = (int)json_integer_value(json_array_get(columns, 0));
    bool settled = json_array_size(columns) == 1 && tags->exact[column] &&
                   !tags->table->schema->columns[column].texts;
    return settled ? column : PHORL_UNSETTLED_TAG;
}

phorl_status phorl_tags_add_parsed(phorl_tags *tags, int column, phorl_stamp stamp, double value,
                                   const double *row, phorl_error *error)
{
    bool used = column != PHORL_UNUSED_TAG, wanted = used && is_wanted(tags, row);
    if (!wanted)
        phorl_table_drop(tags->table, used ? PHORL_LOSS_UNWANTED : PHORL_LOSS_OTHER_TAG, stamp);
    return !used || add_value(tags, column, stamp, wanted, value) ? PHORL_OK
                                                                  : PHORL_OUT_OF_MEMORY(error);
}

phorl_status phorl_tags_add(phorl_tags *tags, phorl_stamp stamp, phorl_error *error)
{
    phorl_table *table = tags->table;
    const char *tag = phorl_csv_cell(tags->csv, tags->csv->tag);
    json_t *columns = NULL;
    PHORL_TRY(look_up(tags, tag, &columns, error));
    size_t count = json_array_size(columns);
    bool wanted = count > 0 && is_line_wanted(tags);
    if (!wanted)
        phorl_table_drop(table, count ? PHORL_LOSS_UNWANTED : PHORL_LOSS_OTHER_TAG, stamp);
    if (count == 0)
        phorl_excerpt_keep(&table->losses[PHORL_LOSS_OTHER_TAG].cell, stamp.line, tag);
    for (size_t i = 0; i < count; i++)
        if (!add_reading(tags, (int)json_integer_value(json_array_get(columns, i)), stamp, wanted))
            return PHORL_OUT_OF_MEMORY(error);
    return PHORL_OK;
}

/* Its tag cannot be trusted, so it is laid to the last one read. */
phorl_status phorl_tags_add_damage(phorl_tags *tags, phorl_stamp stamp, phorl_error *error)
{
    bool added = !tags->table->present[tags->latest] ||
                 phorl_series_add(&tags->table->series[tags->latest], stamp,
                                  phorl_flawed(PHORL_FLAW_DAMAGE));
    return added ? PHORL_OK : PHORL_OUT_OF_MEMORY(error);
}

phorl_status phorl_tags_finish(phorl_tags *tags, phorl_error *error)
{
    phorl_table *table = tags->table;
    table->keep = tags->selects ? NULL : table->keep;
    for (int i = 0; i < table->schema->width && !table->record; i++) {
        if (table->present[i] || !phorl_column_must_be_logged(&table->schema->columns[i]) ||
            tags->csv->positions[i] != PHORL_NO_CELL)
            continue;
        phorl_absence absence = {table->schema, .wanted = &table->schema->columns[i]};
        for (void *at = json_object_iter(tags->columns); at;
             at = json_object_iter_next(tags->columns, at))
            phorl_absence_offer(&absence, json_object_iter_key(at));
        phorl_refuse_absence(&absence, "tag", error);
        phorl_error_prefix(error, "%s: ", table->path);
        return PHORL_BAD_INPUT;
    }
    return PHORL_OK;
}

void phorl_tags_free(phorl_tags *tags)
{
    json_decref(tags->columns);
}
